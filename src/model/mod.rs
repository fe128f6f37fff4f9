//! The data types that every layer shares: accounts and regions, tags, changes, notes and the report.

#[macro_use]
pub mod shapes;

pub mod answers;
pub mod arn;
pub mod assessment;
pub mod causes;
pub mod change;
pub mod dependent;
pub mod identity;
pub mod journal;
pub mod metrics;
pub mod note;
pub mod owner;
mod partition;
pub mod place;
pub mod profile;
mod regions;
pub mod report;
pub mod reversal;
pub mod taggable;
pub mod tags;
pub mod target;
pub mod terraform;

pub use arn::Arn;
pub use assessment::{Assessment, BackupNeed, Breach, Check, Checked, Problem};
pub use causes::{Absence, Obstacle, Skip, Wait};
pub use change::{Change, DiffLine, Effect, Setting, Side, TAG, TagCounts};
pub use journal::{JOURNAL_FORMAT, JournalChange, JournalEntry, UnreadableEntry, WriteResult, journal_key, order_of};
pub use note::{Hold, NotRestored, Note, Release, Urgency};
pub use owner::Owner;
pub use place::{ALWAYS_ENABLED_REGIONS, GLOBAL_REGION, Place, Within, is_account_id, is_region};
pub use profile::{Profile, ProfileParts};
pub use regions::REGIONS;
pub use report::{Outcome, Report, Signals, Status, UnavailableType, noun};
pub use reversal::{Lineage, Return, Reversal, stays};
pub use taggable::{ParentType, TagLimits, Taggable};
pub use tags::{Characters, MAX_TAGS, Tag, Tags, is_reserved};
pub use target::{Creation, Group, Target, TheirWrite};
