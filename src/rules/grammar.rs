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
    /// Tags in which a value may be a list of values to try in order.
    TagValues,
    /// Tags in which a key may have several values.
    TagPairs,
    /// A map from tag key to value patterns, as in `match`.
    TagPatterns,
    /// Lookup tables. Each has a name, and maps input text to output text.
    Lookups,
    /// A map from names that the user chooses to blocks.
    NamedBlocks(&'static Block),
    /// One pattern, as in `match`.
    Pattern,
    Match(fn() -> Vocabulary),
    Block(&'static Block),
    List(&'static Shape),
}

use Shape::{Boolean, List, TagValues, Text};

use super::Vocabulary;

pub const fn may(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, required: false, shape, meaning }
}

pub const fn must(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, required: true, shape, meaning }
}

pub const NAME: Field = must("name", Text, "The rule's name in reports and logs. It must be unique in its section.");
pub const DRY_RULE: Field = may("dry_run", Boolean, "Report what this rule would do, without making its changes.");
pub const TAGS: Field = may(
    "tags",
    TagValues,
    "Tags to set and keep set. A value may use a fact, such as ${region}. In a list, the first entry with a value wins.",
);
pub const IF_MISSING: Field = may(
    "tags_if_missing",
    TagValues,
    "Tags to add if they are missing. They stay if the rule is deleted. In a list, the first entry with a value wins.",
);
pub const TREAT_AS_MISSING: Field = may(
    "treat_as_missing",
    Shape::TagPatterns,
    "Placeholder values, such as unknown. This rule's `tags_if_missing` replaces them, and its `require_tags` reports them.",
);
pub const ALLOW_VALUES: Field = may(
    "allow_values",
    Shape::TagPatterns,
    "Like `require_tags`, but the tag may be absent. An empty list forbids the key. This changes no tags.",
);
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
        may(
            "on_conflict",
            Shape::Word(&["leave", "keep_new"]),
            "What to do if the old and new keys have different values. `keep_new` removes the old key. Default: leave.",
        ),
    ],
};

const VALUE_RENAME: Block = Block {
    name: "rename of a value",
    fields: &[
        must("tag", Text, "The key of the tag. If `rename_tags` renames the key, use the new key."),
        may(
            "from",
            List(&Shape::Pattern),
            "The old values, ignoring case and surrounding spaces, or {regex: …}. A value that differs from the new \
             value only in case or surrounding spaces is renamed even if not listed.",
        ),
        may("to", Text, "The new value. It may use a regex's named group as ${captures.NAME}."),
        may(
            "case",
            Shape::Word(&["lower", "upper"]),
            "Changes every value to this case. Use it without `from` and `to`.",
        ),
    ],
};

pub static PATTERN: Block = Block {
    name: "pattern",
    fields: &[
        may("regex", Text, "A regex for the whole value. Tags can use a named group as ${captures.NAME}."),
        may("in", Text, "The name of a lookup. The value must be one of its keys, ignoring case."),
        may("not_in", Text, "The name of a lookup. The value must not be one of its keys, ignoring case."),
    ],
};

pub static LOOKUP_FILE: Block = Block {
    name: "lookup file",
    fields: &[
        must("path", Text, "The CSV file's path, relative to the table."),
        must("key", Text, "The header of the column that has the keys."),
        may("value", Text, "The header of the column that has the values. Without it, only `in` and `not_in` work."),
    ],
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
