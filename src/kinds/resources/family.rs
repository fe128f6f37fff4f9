//! The tag rules of one resource type. If they use a parent's tags, the parent type's rules are included too. For
//! example, rules for volumes may need the rules for instances.

use std::rc::Rc;

use super::Type;
use super::seen::SeenResource;
use crate::rules::{Reader, Sections, TagRules};

pub struct Family {
    pub kind: &'static Type,
    /// The rules for this type. A type that is here only as another type's parent may have no rules. Its tags are then
    /// read, but not changed.
    pub rules: Rc<TagRules>,
    /// The parent type and its rules. This is set only if one of `rules` uses the parent's tags or id.
    pub parent: Option<Box<Family>>,
}

impl Family {
    pub fn read(kind: &'static Type, reader: &mut Reader, sections: &Sections) -> Self {
        let rules = sections.shared.pass::<SeenResource>(reader, kind.taggable.name, sections.terms.prune);
        let parent = kind.parent.filter(|_| rules.reads_parent);
        let parent = parent.and_then(|parent| parent.in_edition(sections.terms.edition)).and_then(Type::named);
        Self { kind, rules, parent: parent.map(|parent| Box::new(Self::read(parent, reader, sections))) }
    }
}
