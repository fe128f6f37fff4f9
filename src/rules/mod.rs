//! The rule language: parsing, matching, templates and the planning of tag changes. Nothing here is specific to one
//! kind of resource.

pub mod accents;
pub mod backups;
mod choosing;
pub mod dictionary;
pub mod evaluate;
pub mod explain;
pub mod facts;
pub mod grammar;
pub mod marker;
pub mod matching;
mod never_matches;
pub mod pass;
pub mod pattern;
mod placeholders;
mod read_renames;
pub mod reader;
pub mod renames;
pub mod requirements;
pub mod restoring;
mod rewrites;
pub mod rule;
pub mod schema;
pub mod selectors;
mod settling;
mod spaced_keys;
mod stale_conditions;
pub mod tag_plan;
pub mod tag_rules;
pub mod template;
pub mod terms;
mod unused_defaults;
mod values;

pub use backups::{BACKUPS, Backups, Harm, Retagging, Selection};
pub use dictionary::{AllLookupRows, Dictionaries, Dictionary};
pub use evaluate::{Decision, Evaluation, Standing};
pub use explain::{Explanation, NO_MATCH, Row, THEIRS, rule_row};
pub use facts::{
    ACCOUNT_ID, ACCOUNT_NAME, ACCOUNT_TAGS, ARN, CREATED, CREATOR, Fact, Facts, Form, Gap, Getter, Known, OU, REGION,
    Resource, Source, TYPE, Vocabulary, WithTags, account_name, fact, ou, own_fact,
};
pub use grammar::{
    ALLOW_VALUES, Block, DRY_RULE, Dialect, EXCLUDE, Field, IF_MISSING, LOOKUP_FILE, MATCH, NAME, PAIR, PATTERN,
    REMOVE_TAGS, RENAME_TAGS, RENAME_VALUES, REQUIRE_TAGS, Shape, TAGS, TREAT_AS_MISSING, may, must,
};
pub use marker::Ownership;
pub use matching::{Captures, Condition, Matcher, Meant, Verdict};
pub use never_matches::NeverMatches;
pub use pass::{Sections, SharedRules};
pub use pattern::{Glob, Pattern, Regexes};
pub use reader::{Fields, Named, Reader};
pub use renames::{ActiveRenames, KeyRename, Move, RenameOutcome, Renames, ValueRename};
pub use requirements::{RequiredTag, Requirements};
pub use restoring::Restoration;
pub use rewrites::{Rewrite, RewriteMethod};
pub use rule::{Rule, TagAction, TagRules, only_dry};
pub use selectors::Readings;
pub use stale_conditions::Relation;
pub use tag_plan::{TagPlan, TagWrite};
pub use template::{Input, Lacking, Part, Pipe, Template};
pub use terms::{GivenUp, OtherTools, Purpose, Terms, names};
pub use values::{AGE, Candidate, CreationEvent, Placeholders, Values};
