//! The traits that each kind of resource implements, and the context that the loop passes to them.
//!
//! A kind is a sort of resource that tagwright manages: S3 buckets, SSM managed instances, snapshot policies, or one
//! taggable type such as `ec2:volume`. The implementations are in `crate::kinds`.

use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

use async_trait::async_trait;

use super::{Approval, Event, EventMeaning, Journal, Plan, Records, Undoing};
use crate::calls::{CallResult, Deadline, Page};
use crate::model::answers::{AllAnswers, Answers};
use crate::model::{Change, Creation, Group, Note, ParentType, Place, Reversal, Taggable, Tags, Target};
use crate::rules::{Backups, Dialect, Explanation, Field, Reader, Sections, TagRules, Terms, Vocabulary};

/// The fixed description of a kind. The names in it appear in reports, payloads and queue messages, so they must never
/// change.
#[derive(Clone, Copy)]
pub struct Spec {
    /// The kind's name, such as `bucket`. Reports and queue messages show it as `type`.
    pub word: &'static str,
    /// The kind's own key in the table and in a manual payload, such as `buckets`. None if the kind's rules can only be
    /// in the `resources` section.
    pub section: Option<Field>,
    /// The kind's ARN format and tag limits. None if rules in the `resources` section cannot name the kind.
    pub taggable: Option<Taggable>,
    pub parent: Option<ParentType>,
    /// YAML keys from other tools that users may type by mistake, each with the key that tagwright uses instead. The
    /// error for an unknown key suggests tagwright's key.
    pub dialects: &'static [Dialect],
    /// How users name one resource of this kind. None if they cannot ask for just one. Snapshot policies, for example,
    /// are always listed together and then handled one after another.
    pub individual: Option<Individual>,
    /// None if the kind's resources cannot be listed by group.
    pub groups: Option<Groups>,
    /// The most resources that are passed to one call of `Kind::observe`.
    pub batch: usize,
    /// How many resources are worked on concurrently.
    pub at_once: usize,
}

/// How users name a single resource of a kind.
#[derive(Clone, Copy)]
pub struct Individual {
    /// Describes a valid name for error messages, such as "a bucket's name or ARN".
    pub wanted: &'static str,
    /// True if the id alone shows the kind, as `vol-…` does, so that users need not write the whole ARN.
    pub id_is_distinct: bool,
    /// Help text for the JSON Schema. It describes this kind's list under `ignore`, such as `ignore.buckets`.
    pub ignore: &'static str,
}

/// Describes how to list just one group of a kind's resources, such as the managed instances of one SSM activation. If
/// the kind has a parent, a group is the children of one parent, such as an instance's volumes.
#[derive(Clone, Copy)]
pub struct Groups {
    /// The name for such a group in reports, such as `activation`.
    pub word: &'static str,
    /// Returns true if the text is a valid id for such a group.
    pub fits: fn(&str) -> bool,
    /// How a hand-written Lambda payload names such a group. None if only an AWS event can ask for a group.
    pub manual: Option<ManualGroups>,
}

/// How a manual payload (the JSON with which a user invokes the Lambda function) names groups of resources.
#[derive(Clone, Copy)]
pub struct ManualGroups {
    /// The payload's key, such as `activations`.
    pub key: &'static str,
    /// A description of a valid group id, for use in error messages.
    pub wanted: &'static str,
    /// The message for a group that has no resources.
    pub empty: &'static str,
}

/// The result of parsing a resource's name, id or ARN.
pub enum ParsedName {
    /// The id of the resource.
    Resource(String),
    /// The id of a resource that tagwright does not manage, such as a directory bucket, and the note that says why.
    Skipped(String, Note),
}

/// The methods of a kind that need neither a rules table nor access to AWS. They are separate from `Kind` so that they
/// can be called through `dyn KindInfo`.
pub trait KindInfo {
    fn spec(&self) -> Spec;
    /// The facts that rules for this kind can match on and use in values.
    fn vocabulary(&self) -> Vocabulary;
    /// Interprets an EventBridge event. The result is empty if the event is not about this kind.
    fn meanings(&self, event: &Event) -> Vec<EventMeaning>;
    /// Parses a name, id or ARN. None if the text cannot name a resource of this kind.
    fn named(&self, text: &str, place: &Place) -> Option<ParsedName>;
    /// The API calls that create a resource of this kind, as CloudTrail records them in this region.
    fn creating_calls(&self, region: &str) -> Vec<CreatingCall>;
}

/// An API call that creates a resource. `--find-creators` searches CloudTrail's history for these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CreatingCall {
    pub name: &'static str,
    /// True if the call also succeeds when the resource already exists. CloudTrail may then have several such calls for
    /// one resource, and only the oldest shows who created it.
    pub is_repeatable: bool,
}

/// A kind of resource: how to read its rules, and how to list, read, plan and write its resources.
pub trait Kind: KindInfo + Sized + 'static {
    /// The trait with the AWS calls that read this kind.
    type Reads: ?Sized;
    /// The trait with the AWS calls that change this kind. Only `write` receives it, so reading and planning cannot
    /// change anything.
    type Writes: ?Sized;
    /// The kind's rules, parsed from the table.
    type Rules;
    /// Data that the kind keeps between invocations, separately for each account and region.
    type Cache: Default;
    /// The state of one resource, as read from AWS.
    type Seen;
    /// One write call, described as data.
    type Write;

    /// Parses the kind's rules from the table. Mistakes are reported to `reader`.
    fn read(&'static self, reader: &mut Reader, sections: &Sections) -> Self::Rules;
    /// The tag rules among the kind's rules. None if the kind is not taggable.
    fn tag_rules(rules: &Self::Rules) -> Option<&TagRules>;
    /// Lists one page of the kind's resources, or of those in `group`.
    async fn list(
        &self,
        reading: &ReadContext<Self>,
        group: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>>;
    /// Reads the resources' current state from AWS. Returns one result for each task, in order.
    async fn observe(&self, reading: &ReadContext<Self>, tasks: &[Task]) -> Vec<Result<Self::Seen, Note>>;
    /// Reads one resource again, or reads more about it, so that it can be planned again.
    async fn observe_again(
        &self,
        reading: &ReadContext<Self>,
        task: &Task,
        seen: Self::Seen,
        reason: Reread,
    ) -> Result<Self::Seen, Note>;
    /// Works out the writes that bring the resource in line with the rules. It must not call AWS or read the clock.
    fn plan(&self, terms: &Terms, rules: &Self::Rules, seen: &Self::Seen) -> Plan<Self::Write>;
    /// Works out the writes that set the tags which people entered in a worksheet. Like `plan`, this must not call AWS
    /// or read the clock. A kind that has no tag rules never gets answers.
    fn plan_fill(&self, _: &Terms, _: &Self::Rules, _: &Self::Seen, _: &Answers) -> Plan<Self::Write> {
        Plan::of_notes(Vec::new())
    }
    /// Works out the writes that undo the changes in `reversal`. An old value is not restored if someone has edited the
    /// value since tagwright wrote it, or if `rules` would overwrite the old value again. Like `plan`, this must not
    /// call AWS or read the clock.
    fn plan_undo(
        &self,
        terms: &Terms,
        rules: &Self::Rules,
        seen: &Self::Seen,
        reversal: &Reversal,
    ) -> Plan<Self::Write>;
    /// Makes one write call, without retries. If the call created something, returns its id.
    async fn write(
        &self,
        reading: &ReadContext<Self>,
        port: &Self::Writes,
        seen: &Self::Seen,
        write: &Self::Write,
    ) -> CallResult<Option<String>>;

    /// Says how each rule applies to the resource, for `tagwright explain`.
    fn explain(&self, terms: &Terms, rules: &Self::Rules, seen: &Self::Seen) -> Explanation;
}

/// Why a resource is observed again.
pub enum Reread {
    /// The plan asked for these facts in `Plan::wants`. The next plan must not ask for them again, or the loop would
    /// never end.
    ExtraFacts(Vec<&'static str>),
    /// The earlier reads may be stale, for example after a wait. Everything that a write depends on must be read again.
    Everything,
    /// A write has created something with this id.
    Created(String),
}

/// One resource for the loop to handle, with the options for handling it.
pub struct Task<'a> {
    pub target: &'a Target,
    pub stage: Stage,
    pub dry_run: bool,
    /// The changes that the user confirmed. If this is set, other changes are refused.
    pub approval: Option<&'a Approval>,
    /// The id of the run, for the journal.
    pub run: &'a str,
    /// True if the task comes from an event about someone's change to the resource, such as a new tag.
    pub follows_a_change: bool,
    /// Tags from the Tagging API, which may be stale. Only `Task::screening` sets this, and that is always a dry run,
    /// so stale tags never cause a write.
    indexed_tags: Option<&'a Tags>,
}

impl<'a> Task<'a> {
    pub fn new(target: &'a Target, stage: Stage, dry_run: bool, approval: Option<&'a Approval>) -> Self {
        Self { target, stage, dry_run, approval, run: "", follows_a_change: false, indexed_tags: None }
    }

    /// A dry run that cheaply checks whether a resource needs a change, often using tags from the Tagging API. A sweep
    /// uses it to choose which resources to read afresh.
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

/// How recently a resource was created. This matters because AWS may answer "not found" for a new resource that is not
/// visible yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The creation event has just arrived. No follow-up will be queued, so all the work is done now.
    JustCreated,
    /// The creation event has just arrived. A queued follow-up will do the work that can wait.
    JustCreatedWithFollowUp,
    /// This is the follow-up itself: the queued job that checks a new resource again after a delay.
    CreationFollowUp,
    /// The resource is not known to be new.
    Existing,
}

impl Stage {
    pub fn is_just_created(self) -> bool {
        matches!(self, Self::JustCreated | Self::JustCreatedWithFollowUp)
    }
}

/// Who created each resource and when, according to CloudTrail's history. The map's key is the kind's `Spec::word` and
/// the resource's id.
pub type History = HashMap<(&'static str, String), Creation>;

/// The data that all the tasks in one account and region share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub place: &'a Rc<Place>,
    /// The table's settings that apply to every rule, such as `prune` and `stop_backups`.
    pub terms: &'a Terms,
    pub rules_version: Option<i64>,
    /// The SHA-256 of the table's text, for the journal.
    pub rules_hash: &'a str,
    pub journal: Option<&'a Journal>,
    pub records: &'a Records,
    /// True if the run only shows a person what would happen. It then goes on if the records cannot be read.
    pub is_a_preview: bool,
    /// True while a sweep chooses the resources that need a job of their own.
    pub is_screening: bool,
    /// True if the run is an audit.
    pub is_audit: bool,
    /// Set during an undo. The loop then restores earlier values instead of applying the table.
    pub undoing: Option<&'a Undoing>,
    /// Set during `fill`. The loop then writes people's answers instead of applying the table.
    pub answers: Option<&'a AllAnswers>,
    /// True if this region also handles the types that have no region, such as hosted zones. Only one region does so.
    pub covers_global_types: bool,
    pub deadline: Deadline,
    pub history: &'a History,
    pub hooks: &'a dyn RunHooks,
}

impl Context<'_> {
    /// Who created the resource and when, taken from the event, CloudTrail's history or the journal, in that order.
    pub fn creation(&self, word: &'static str, target: &Target) -> Option<Creation> {
        let in_history = || self.history.get(&(word, target.id.clone()));
        let in_journal = || self.reversal(word, &target.id)?.creation.as_ref();
        target.creation.as_ref().or_else(in_history).or_else(in_journal).cloned()
    }

    /// The changes to undo on this resource. None if this run is not an undo, or has nothing to undo there.
    pub fn reversal(&self, word: &'static str, id: &str) -> Option<&Reversal> {
        self.undoing?.reversal(self.place, (word, id))
    }

    pub fn is_marker(&self, change: &Change) -> bool {
        change.is_of_tag() && change.key == self.terms.owner.marker_key()
    }
}

/// The shared `Context`, plus one kind's rules, its cache and its read-only AWS calls (`port`).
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

/// The callbacks through which the loop asks the engine questions and reports progress.
#[async_trait(?Send)]
pub trait RunHooks {
    /// Reads the stored rules table again. Fails if the read fails, or if the version differs from the one that this
    /// run is using.
    async fn check_table(&self) -> Result<(), Note>;
    /// True if a newer rules table has been stored. This uses a cached copy, so it rarely calls AWS, but the answer may
    /// be ten seconds out of date.
    async fn table_was_replaced(&self) -> bool;
    /// Returns a note if ordinary changes to this resource must wait, for example because an undo is unfinished. Only
    /// steps that prevent harm (see `Step::is_stop`) may then run, and the note tells the user why.
    fn only_stops(&self, id: &str) -> Option<Note>;
    /// The snapshot policies, AWS Backup selections and Recycle Bin rules that can select this type by its tags in
    /// `region`.
    async fn backups(&self, taggable: &Taggable, region: &str) -> Backups;
    /// True if the run has been interrupted, so that no further resource should be started.
    fn is_stopped(&self) -> bool;
    /// Reports that one more resource is done, for the progress bar.
    fn advance(&self);
}
