//! The tag rules of a resource type, linked to those of its parent type if the rules read the parent's tags.

use std::rc::Rc;

use super::Type;
use super::seen::SeenResource;
use crate::rules::{Reader, Sections, TagRules};

pub struct Family {
    pub kind: &'static Type,
    /// The rules for this type. They are empty for a parent type that no rule names, whose tags then stay unchanged.
    pub rules: Rc<TagRules>,
    /// The parent type and its rules. This is set only if one of `rules` reads the parent.
    pub parent: Option<Box<Family>>,
}

impl Family {
    pub fn read(kind: &'static Type, reader: &mut Reader, sections: &Sections) -> Self {
        let rules = sections.shared.pass::<SeenResource>(reader, kind.taggable.name, sections.terms.prune);
        let parent = kind.parent.filter(|_| rules.reads_parent).and_then(Type::named);
        Self { kind, rules, parent: parent.map(|parent| Box::new(Self::read(parent, reader, sections))) }
    }
}
