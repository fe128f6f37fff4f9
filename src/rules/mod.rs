//! The rule language: reading, matching, templates and the planning of tags. It knows no kind of resource.

pub mod accents;
pub mod backups;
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
mod read_renames;
pub mod reader;
pub mod renames;
pub mod requirements;
pub mod restoring;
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

#[rustfmt::skip]
pub use {backups::*, dictionary::*, evaluate::*, explain::*, facts::*, grammar::*, marker::*, matching::*, never_matches::NeverMatches, stale_conditions::Relation, pass::*, pattern::*, reader::*, renames::*, requirements::*, restoring::*, rule::*, selectors::*, tag_plan::*, template::*, terms::*};
