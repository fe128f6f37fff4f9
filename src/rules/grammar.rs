//! Types that describe the keys allowed in a rules table. Both the parser and the JSON Schema are driven by these
//! descriptions.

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
    /// A map from tag key to value patterns, as in `match`.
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
pub const DRY_RULE: Field = may("dry_run", Boolean, "Report what this rule would do, without making its changes.");
pub const TAGS: Field = may("tags", Tags, "Tags to enforce. Values may hold ${fact}.");
pub const IF_MISSING: Field =
    may("tags_if_missing", Tags, "Tags to add if they are missing. They are never overwritten or removed afterwards.");
pub const REMOVE_TAGS: Field = may("remove_tags", List(&Text), "Exact keys to remove, whoever added them.");
pub const RENAME_TAGS: Field =
    may("rename_tags", List(&Shape::Block(&KEY_RENAME)), "Renames tag keys, and keeps their values.");
pub const RENAME_VALUES: Field = may(
    "rename_values",
    List(&Shape::Block(&VALUE_RENAME)),
    "Replaces other spellings of a tag's value with the standard one.",
);
pub const REQUIRE_TAGS: Field = may(
    "require_tags",
    Shape::TagPatterns,
    "Tags that `audit` requires, as a map from key to value patterns. This changes no tags.",
);
pub const MATCH: &str =
    "Conditions that a resource must all meet. Without any, the rule covers every resource of its kind.";
pub const EXCLUDE: &str = "Sets of conditions. The rule skips a resource that meets all the conditions of any one set.";

const KEY_RENAME: Block = Block {
    name: "rename of a key",
    fields: &[
        may(
            "from",
            List(&Text),
            "The old keys. Case is ignored. A key that differs from `to` only in case is always renamed.",
        ),
        must("to", Text, "The new key."),
        may("keep_old", Boolean, "Copy the value to the new key, and keep the old keys."),
    ],
};

const VALUE_RENAME: Block = Block {
    name: "rename of a value",
    fields: &[
        must("tag", Text, "The key of the tag. If `rename_tags` renames the key, use the new key."),
        may(
            "from",
            List(&Text),
            "The old values. Case and outer spaces are ignored, so such variants of `to` are always renamed too.",
        ),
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

/// A key from another tool that users may type by mistake. The fields are that key in lower case without `_`,
/// tagwright's equivalent key, and advice on how to write it.
pub type Dialect = (&'static str, &'static str, &'static str);
