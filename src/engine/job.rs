//! A job is one piece of work in one account and region. `routing.rs` decides where and when it runs.

use std::rc::Rc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::page_guard::PageGuard;
use crate::clock;
use crate::model::{Group, Note, Place, Target};
use crate::reconcile::{Spec, Stage};
use crate::table::store::pointer::sha256;
use crate::table::{KindId, Table};

/// The `type` in a report for an outcome that concerns a whole account.
pub const ACCOUNT: &str = "account";
/// How long the Tagging API may show stale tags. AWS gives no limit, and reports range from seconds to minutes.
const INDEX_LAG: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone)]
pub struct Job {
    pub origin: Rc<Origin>,
    pub place: Rc<Place>,
    pub work: Work,
    pub turn: Turn,
    /// The job must run with this version of the table, or a newer one.
    pub rules_version: Option<i64>,
    /// A queue has just delivered this job, so its wait is over.
    pub is_delivered: bool,
    /// This follow-up was moved to the sweep queue, so that other accounts' follow-ups could go first.
    pub has_yielded: bool,
}

/// Shared by all the jobs that one payload or queue message leads to.
#[derive(Clone)]
pub struct Origin {
    /// The id of the event or sweep that started it all.
    pub trigger: String,
    pub cause: Cause,
    pub dry_run: bool,
    /// The payload asked for a sweep. For a job from a queue, `Turn::Sweep` says so instead.
    pub is_sweep: bool,
    /// The index of the payload or message in its SQS batch.
    pub item: usize,
}

/// The run id that the journal shows for a trigger. It is short enough to type.
pub fn run_of(trigger: &str) -> String {
    sha256(trigger)[..12].into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    Manual,
    Creation,
    /// Someone else changed a resource.
    Drift,
    TableChange,
    Schedule,
}

impl Cause {
    /// Whether a write with this cause repairs drift. A scheduled sweep finds drift whose event was lost.
    pub fn finds_drift(self) -> bool {
        matches!(self, Self::Drift | Self::Schedule)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// A payload has just asked for the job, and it has not been through a queue.
    Requested,
    /// The job is part of a sweep that runs through the sweep queue.
    Sweep,
    /// A delayed second look, counted from 1.
    FollowUp(u32),
}

#[derive(Clone, Debug)]
pub enum Work {
    /// Bring one resource in line with the table.
    Resource(KindId, Target),
    /// List one page of a kind, and make a job for each resource on it.
    Listing(KindId, Listing),
    /// Start another sweep if the stored table is newer than the job's. The first read after a change can be stale.
    CheckTable,
    /// List one page of the organization's accounts, and make an `Account` job for each that the table selects.
    Accounts(SweepScope, AccountCursor),
    /// Make a `Listing` job for each kind in each region of the job's account.
    Account(SweepScope),
}

/// What a sweep covers in each account.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SweepScope {
    /// None means every kind that the table manages.
    pub kinds: Option<Vec<KindId>>,
    /// None means every region that the table lists.
    pub region: Option<String>,
    /// A change of the table started the sweep.
    pub is_new_table: bool,
}

/// How far the listing of accounts has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AccountCursor {
    pub cursor: Option<String>,
    pub guard: PageGuard,
    /// The table has selected an account on an earlier page.
    pub has_selected: bool,
}

/// One page of a kind's resources.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Limits the listing to one group, such as an instance's volumes.
    pub group: Option<Group>,
    pub cursor: Option<String>,
    pub guard: PageGuard,
    /// Just after a table change, the Tagging API may still show tags that the previous table has since overwritten.
    /// They could look correct, so until this time every resource is read directly.
    pub skip_index_until: Option<DateTime<Utc>>,
}

impl SweepScope {
    pub fn everything(is_new_table: bool) -> Self {
        Self { is_new_table, ..Self::default() }
    }

    /// The work that starts the sweep in every place that the table covers.
    pub fn start(self, table: &Table) -> Vec<Work> {
        if table.accounts.is_some() {
            vec![Work::Accounts(self, AccountCursor::default())]
        } else {
            self.listings(table)
        }
    }

    /// The work that starts the sweep in one place: the first page of each kind.
    pub fn listings(&self, table: &Table) -> Vec<Work> {
        let skip_index_until = self.is_new_table.then(|| clock::now() + INDEX_LAG);
        let first_page = Listing { skip_index_until, ..Listing::default() };
        let kinds = table.sections.keys().filter(|kind| self.kinds.as_ref().is_none_or(|only| only.contains(kind)));
        let mut listings: Vec<_> = kinds.map(|kind| Work::Listing(*kind, first_page.clone())).collect();
        // Snapshot policies go first, because the backup guard reads them.
        listings.sort_by_key(|work| !work.runs_as_a_whole());
        listings
    }
}

impl Listing {
    pub fn of(group: Group) -> Self {
        Self { group: Some(group), ..Self::default() }
    }
}

impl Work {
    pub fn all_of(kind: KindId) -> Self {
        Self::Listing(kind, Listing::default())
    }

    pub fn kind(&self) -> Option<KindId> {
        if let Self::Resource(kind, _) | Self::Listing(kind, _) = self { Some(*kind) } else { None }
    }

    pub fn target(&self) -> Option<&Target> {
        if let Self::Resource(_, target) = self { Some(target) } else { None }
    }

    /// Whether all the resources of its kind are always handled together, one after another, as snapshot policies are.
    pub fn runs_as_a_whole(&self) -> bool {
        self.kind().is_some_and(|kind| kind.spec().individual.is_none())
    }

    /// The smallest work that repeats this with fresh reads.
    pub fn again(&self) -> Self {
        match self {
            Self::Resource(kind, _) if self.runs_as_a_whole() => Self::all_of(*kind),
            Self::Resource(kind, target) => Self::Resource(*kind, target.without_its_listing()),
            other => other.clone(),
        }
    }

    /// Its `type` and `id` in the report.
    pub fn subject(&self) -> (&'static str, &str) {
        match self {
            Self::Resource(kind, target) => (kind.spec().word, &target.id),
            Self::Listing(kind, listing) => match (kind.spec(), &listing.group) {
                (Spec { groups: Some(groups), .. }, Some(group)) => (groups.word, &group.id),
                (Spec { section, word, .. }, _) => ("sweep", section.map_or(word, |section| section.name)),
            },
            Self::CheckTable => ("sweep", "table"),
            Self::Accounts(..) => ("sweep", "accounts"),
            Self::Account(_) => ("sweep", "account"),
        }
    }

    /// The reason to skip this work, if the table ignores the resource or does not manage its kind.
    pub fn exemption(&self, table: &Table, place: &Place) -> Option<Note> {
        match self {
            Self::Resource(kind, target) => table.exemption(*kind, place, &target.id),
            Self::Listing(kind, _) => table.covering(*kind).err(),
            Self::CheckTable | Self::Accounts(..) | Self::Account(_) => None,
        }
    }
}

impl Job {
    /// A new job that this one leads to, in the same place and turn.
    pub fn with(&self, work: Work) -> Self {
        Self {
            work,
            origin: self.origin.clone(),
            place: self.place.clone(),
            is_delivered: false,
            has_yielded: false,
            ..*self
        }
    }

    pub fn follow_up(&self) -> Self {
        let earlier = if let Turn::FollowUp(count) = self.turn { count } else { 0 };
        Self { turn: Turn::FollowUp(earlier + 1), ..self.with(self.work.again()) }
    }

    /// Its `type` and `id` in the report.
    pub fn subject(&self) -> (&'static str, &str) {
        if let Work::Account(_) = self.work { (ACCOUNT, &self.place.account_id) } else { self.work.subject() }
    }

    /// The `type` and `id` to report if the job fails. A kind that runs as a whole fails under the kind's own name.
    pub fn subject_of_failure(&self) -> (&'static str, &str) {
        match &self.work {
            Work::Listing(kind, _) if self.work.runs_as_a_whole() => (kind.spec().word, "*"),
            _ => self.subject(),
        }
    }

    pub fn exemption(&self, table: &Table) -> Option<Note> {
        self.work.exemption(table, &self.place)
    }

    /// Whether this is work on resources that has come, or will come, through the follow-up queue.
    pub fn is_on_follow_up_queue(&self) -> bool {
        matches!(self.turn, Turn::FollowUp(_)) && !self.has_yielded && self.work.kind().is_some()
    }

    pub fn stage(&self, has_queue: bool) -> Stage {
        match (self.origin.cause, self.turn) {
            (Cause::Creation, Turn::Requested) if has_queue => Stage::JustCreatedWithFollowUp,
            (Cause::Creation, Turn::Requested) => Stage::JustCreated,
            (Cause::Creation, _) => Stage::CreationFollowUp,
            _ => Stage::Existing,
        }
    }
}
