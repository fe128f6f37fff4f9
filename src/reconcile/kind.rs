//! What a kind of resource must provide, and what it is given.

use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

use async_trait::async_trait;

use super::{Approval, Event, EventMeaning, Journal, Plan, Undoing};
use crate::calls::{CallResult, Deadline, Page};
use crate::model::{Change, Creation, Group, Note, Place, Reversal, Taggable, Tags, Target};
use crate::rules::{Backups, Dialect, Explanation, Field, Reader, Sections, TagRules, Terms, Vocabulary};

/// A kind's constants. Its words stand in reports, payloads and queue messages, so they never change.
#[derive(Clone, Copy)]
pub struct Spec {
    /// The `type` of its resources in reports and queue messages.
    pub word: &'static str,
    /// Its own key in the table and in a manual payload, if it has one.
    pub section: Option<Field>,
    /// None if `resources` cannot name it.
    pub taggable: Option<Taggable>,
    /// The name of its parent's type.
    pub parent: Option<&'static str>,
    pub dialects: &'static [Dialect],
    /// None if its resources are only ever done all together, and one after another.
    pub individual: Option<Individual>,
    pub groups: Option<Groups>,
    /// How many resources are observed together, and how many are in hand at once.
    pub batch: usize,
    pub at_once: usize,
}

/// How one resource is named.
#[derive(Clone, Copy)]
pub struct Individual {
    /// What a manual payload must give.
    pub wanted: &'static str,
    /// An id cannot be taken for another kind's, so it needs no ARN.
    pub id_is_distinct: bool,
    /// The meaning of its section's list in `ignore`.
    pub ignore: &'static str,
}

/// A way to list some of a kind's resources. For a kind that has a parent, a group is the children of one.
#[derive(Clone, Copy)]
pub struct Groups {
    pub word: &'static str,
    pub fits: fn(&str) -> bool,
    /// None if only events name a group.
    pub manual: Option<ManualGroups>,
}

#[derive(Clone, Copy)]
pub struct ManualGroups {
    pub key: &'static str,
    pub wanted: &'static str,
    /// What to say of a group that has no resources.
    pub empty: &'static str,
}

/// A name that a person gave.
pub enum ParsedName {
    Resource(String),
    /// It is of the right form, but there is nothing to be done for it.
    Skipped(String, Note),
}

/// The part of a kind that needs neither a table nor an account.
pub trait KindInfo {
    fn spec(&self) -> Spec;
    fn vocabulary(&self) -> Vocabulary;
    /// None if the event is not about this kind.
    fn meanings(&self, event: &Event) -> Vec<EventMeaning>;
    /// None if the text cannot name a resource of this kind.
    fn named(&self, text: &str, place: &Place) -> Option<ParsedName>;
    /// The calls that create one, as CloudTrail records them in this region.
    fn creating_calls(&self, region: &str) -> Vec<CreatingCall>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CreatingCall {
    pub name: &'static str,
    /// The call also succeeds if the resource exists, so only the oldest call shows who created it.
    pub is_repeatable: bool,
}

pub trait Kind: KindInfo + Sized + 'static {
    /// The two halves of its port. Only `write` gets the second, so observing and planning cannot write.
    type Reads: ?Sized;
    type Writes: ?Sized;
    type Rules;
    /// What it keeps for each place between invocations.
    type Cache: Default;
    type Seen;
    type Write;

    fn read(&'static self, reader: &mut Reader, sections: &Sections) -> Self::Rules;
    /// None if it is not taggable.
    fn tag_rules(rules: &Self::Rules) -> Option<&TagRules>;
    async fn list(
        &self,
        reading: &ReadContext<Self>,
        group: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>>;
    /// One result for each task, in order.
    async fn observe(&self, reading: &ReadContext<Self>, tasks: &[Task]) -> Vec<Result<Self::Seen, Note>>;
    async fn observe_again(
        &self,
        reading: &ReadContext<Self>,
        task: &Task,
        seen: Self::Seen,
        look: Reread,
    ) -> Result<Self::Seen, Note>;
    /// Pure: no clock, no calls.
    fn plan(&self, terms: &Terms, rules: &Self::Rules, seen: &Self::Seen) -> Plan<Self::Write>;
    /// Puts back what is still as the changes left it, and what `rules` would not change again. As pure as `plan`.
    fn plan_undo(
        &self,
        terms: &Terms,
        rules: &Self::Rules,
        seen: &Self::Seen,
        reversal: &Reversal,
    ) -> Plan<Self::Write>;
    /// Makes one call, once. Returns the id of what it created, if it created something.
    async fn write(
        &self,
        reading: &ReadContext<Self>,
        port: &Self::Writes,
        seen: &Self::Seen,
        write: &Self::Write,
    ) -> CallResult<Option<String>>;

    fn explain(&self, terms: &Terms, rules: &Self::Rules, seen: &Self::Seen) -> Explanation;
}

/// Why a resource is observed again.
pub enum Reread {
    /// To add what its plan `wants`. The next plan must not want the same again.
    ExtraFacts(Vec<&'static str>),
    /// After a wait. All that a write rests on must be new when this ends.
    Everything,
    /// A write has created something with this id.
    Created(String),
}

pub struct Task<'a> {
    pub target: &'a Target,
    pub stage: Stage,
    pub dry_run: bool,
    pub approval: Option<&'a Approval>,
    /// What the journal calls the run.
    pub run: &'a str,
    /// An index's word for its tags. Only `screening` sets it, so no write rests on it.
    indexed_tags: Option<&'a Tags>,
}

impl<'a> Task<'a> {
    pub fn new(target: &'a Target, stage: Stage, dry_run: bool, approval: Option<&'a Approval>) -> Self {
        Self { target, stage, dry_run, approval, run: "", indexed_tags: None }
    }

    /// A dry run that finds out whether the resource is worth a direct read.
    pub fn screening(target: &'a Target, indexed_tags: Option<&'a Tags>) -> Self {
        Self { indexed_tags, ..Self::new(target, Stage::Existing, true, None) }
    }

    pub fn in_run(self, run: &'a str) -> Self {
        Self { run, ..self }
    }

    pub fn indexed_tags(&self) -> Option<&'a Tags> {
        self.indexed_tags
    }
}

/// How new a resource is, which decides what its absence means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its creation event has just come, and all the work is done now.
    JustCreated,
    /// Its creation event has just come, and a follow-up will do what can wait.
    JustCreatedWithFollowUp,
    /// This is a follow-up of its creation.
    CreationFollowUp,
    Existing,
}

impl Stage {
    pub fn is_just_created(self) -> bool {
        matches!(self, Self::JustCreated | Self::JustCreatedWithFollowUp)
    }
}

/// Creations that were found in CloudTrail's history, by the kind's word and the id.
pub type History = HashMap<(&'static str, String), Creation>;

/// What all the tasks for one place share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub place: &'a Rc<Place>,
    pub terms: &'a Terms,
    pub rules_version: Option<i64>,
    pub rules_hash: &'a str,
    pub journal: Option<&'a Journal>,
    /// With this, it is what is done instead of the table.
    pub undoing: Option<&'a Undoing>,
    /// Global types are read from one region only, and this is that region.
    pub covers_global_types: bool,
    pub deadline: Deadline,
    pub history: &'a History,
    pub hooks: &'a dyn RunHooks,
}

impl Context<'_> {
    pub fn creation(&self, word: &'static str, target: &Target) -> Option<Creation> {
        let in_history = || self.history.get(&(word, target.id.clone()));
        let in_journal = || self.reversal(word, &target.id)?.creation.as_ref();
        target.creation.as_ref().or_else(in_history).or_else(in_journal).cloned()
    }

    pub fn reversal(&self, word: &'static str, id: &str) -> Option<&Reversal> {
        self.undoing?.reversal(self.place, (word, id))
    }

    pub fn is_marker(&self, change: &Change) -> bool {
        change.is_of_tag() && change.key == self.terms.owner.marker_key()
    }
}

/// The context, with a kind's rules and the half of its port that reads.
pub struct ReadContext<'a, K: Kind> {
    pub context: &'a Context<'a>,
    pub port: &'a K::Reads,
    pub rules: &'a K::Rules,
    pub cache: &'a K::Cache,
}

impl<'a, K: Kind> Deref for ReadContext<'a, K> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        self.context
    }
}

/// Whoever runs the loop.
#[async_trait(?Send)]
pub trait RunHooks {
    /// Whether the table in hand is still the stored one.
    async fn check_table(&self) -> Result<(), Note>;
    /// Whether another table has been stored. The answer may be ten seconds old, so it rarely costs a call.
    async fn table_was_replaced(&self) -> bool;
    /// Why this resource may only have deletions stopped, if that is so.
    fn only_stops(&self, id: &str) -> Option<Note>;
    /// What can choose resources of this type by their tags, in this region of the account.
    async fn backups(&self, taggable: &Taggable, region: &str) -> Backups;
    fn is_stopped(&self) -> bool;
    /// One more resource is done.
    fn advance(&self);
}
