//! The rules of a type, and of the ancestors whose tags they read.

use std::rc::Rc;

use super::Type;
use super::seen::SeenResource;
use crate::rules::{Reader, Sections, TagRules};

pub struct Family {
    pub kind: &'static Type,
    /// An ancestor has none if no rule names its type, and then its tags stay as they are.
    pub rules: Rc<TagRules>,
    /// Only if a rule reads the parent.
    pub parent: Option<Box<Family>>,
}

impl Family {
    pub fn read(kind: &'static Type, reader: &mut Reader, sections: &Sections) -> Self {
        let rules = sections.shared.pass::<SeenResource>(reader, kind.taggable.name, sections.terms.prune);
        let parent = kind.parent.filter(|_| rules.reads_parent).and_then(Type::named);
        Self { kind, rules, parent: parent.map(|parent| Box::new(Self::read(parent, reader, sections))) }
    }
}
