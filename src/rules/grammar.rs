//! How a key of the table is described. The reader and the JSON Schema both follow these descriptions.

pub struct Block {
    pub name: &'static str,
    pub fields: &'static [Field],
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub required: bool,
    pub shape: Shape,
    pub meaning: &'static str,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Boolean,
    Number(i64, i64),
    Date,
    Word(&'static [&'static str]),
    Tags,
    /// Tags in which a key may have several values.
    TagPairs,
    /// For each key, patterns as in `match`.
    TagPatterns,
    /// Named maps of text to text.
    Lookups,
    Match(fn() -> Vocabulary),
    Block(&'static Block),
    List(&'static Shape),
}

use Shape::{Boolean, List, Tags, Text};

use super::Vocabulary;

pub const fn may(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, required: false, shape, meaning }
}

pub const fn must(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, required: true, shape, meaning }
}

pub const NAME: Field = must("name", Text, "Names the rule in reports and logs. Unique in its section.");
pub const DRY_RULE: Field = may("dry_run", Boolean, "Report what this rule would do, and change nothing for it.");
pub const TAGS: Field = may("tags", Tags, "Tags to enforce. Values may hold ${fact}.");
pub const IF_MISSING: Field = may("tags_if_missing", Tags, "Tags written when absent, then left to people.");
pub const REMOVE_TAGS: Field = may("remove_tags", List(&Text), "Exact keys to remove, whoever added them.");
pub const RENAME_TAGS: Field =
    may("rename_tags", List(&Shape::Block(&KEY_RENAME)), "Moves values from other spellings of a key.");
pub const RENAME_VALUES: Field =
    may("rename_values", List(&Shape::Block(&VALUE_RENAME)), "Gives a tag's value one spelling.");
pub const REQUIRE_TAGS: Field =
    may("require_tags", Shape::TagPatterns, "What `audit` requires of each key's value. Writes nothing.");
pub const MATCH: &str = "Facts that must all hold. With none, the rule covers everything of its kind.";
pub const EXCLUDE: &str = "Sets of facts; a resource that fits any set is left out.";

const KEY_RENAME: Block = Block {
    name: "rename of a key",
    fields: &[
        may("from", List(&Text), "The old keys, in any case. `to` in another case is always one."),
        must("to", Text, "The new key."),
        may("keep_old", Boolean, "Only copy the value, and leave the old keys."),
    ],
};

const VALUE_RENAME: Block = Block {
    name: "rename of a value",
    fields: &[
        must("tag", Text, "The key, after any rename."),
        may("from", List(&Text), "The old values, in any case and with any outer spaces. `to` so spelt is always one."),
        must("to", Text, "The new value."),
    ],
};

pub static REGEX: Block = Block {
    name: "regex",
    fields: &[must("regex", Text, "Matches the whole value. Named groups become ${captures.name}.")],
};

pub static PAIR: Block = Block {
    name: "tag",
    fields: &[must("key", Text, "The tag's key."), must("value", List(&Text), "The tag's value or values.")],
};

/// A key from another tool, in lower case without `_`; the key that stands for it here; and how to write that.
pub type Dialect = (&'static str, &'static str, &'static str);
