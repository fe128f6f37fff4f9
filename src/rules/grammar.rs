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
    /// Lookup tables. Each has a name, and maps input text to output text.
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

pub const NAME: Field = must("name", Text, "The rule's name in reports and logs. It must be unique in its section.");
pub const DRY_RULE: Field = may("dry_run", Boolean, "Report what this rule would do, without making its changes.");
pub const TAGS: Field = may("tags", Tags, "Tags to set and keep set. A value may use a fact, such as ${region}.");
pub const IF_MISSING: Field =
    may("tags_if_missing", Tags, "Tags to add if they are missing. They are never overwritten or removed afterwards.");
pub const REMOVE_TAGS: Field = may("remove_tags", List(&Text), "Exact tag keys to remove, whoever added them.");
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
    "The rule applies to resources that meet all these conditions. If there are none, every resource matches.";
pub const EXCLUDE: &str = "Sets of conditions. The rule skips a resource that meets all the conditions of any one set.";

const KEY_RENAME: Block = Block {
    name: "rename of a key",
    fields: &[
        may(
            "from",
            List(&Text),
            "The old keys, ignoring case. A key that differs from `to` only in case is renamed even if not listed.",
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
            "The old values, ignoring case and surrounding spaces. A value that differs from the new value only in \
             case or surrounding spaces is renamed even if not listed.",
        ),
        must("to", Text, "The new value."),
    ],
};

pub static REGEX: Block = Block {
    name: "regex",
    fields: &[must("regex", Text, "A regex for the whole value. Tags can use a named group as ${captures.NAME}.")],
};

pub static PAIR: Block = Block {
    name: "tag",
    fields: &[must("key", Text, "The tag's key."), must("value", List(&Text), "The tag's value or values.")],
};

/// A YAML key from another tool that users may type by mistake, such as `Status` for `enabled`. The three strings are:
///
/// 1. The other tool's key, in lower case and without `_` or `-`.
/// 2. The key that tagwright uses.
/// 3. The advice that follows "in tagwright, write" in the error message.
pub type Dialect = (&'static str, &'static str, &'static str);
