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
    /// True if this job has just arrived from a queue, and so has already had any delay that it needed.
    pub is_delivered: bool,
    /// True if this follow-up was moved to the sweep queue, so that other accounts' follow-ups could go first.
    pub has_yielded: bool,
    /// True if this job is a listing that arrived in the same queue message as other listings.
    pub shares_its_message: bool,
}

/// Where a job came from. All the jobs that result from one payload or queue message share one `Origin`.
#[derive(Clone)]
pub struct Origin {
    /// The id of the event or sweep that led to these jobs.
    pub trigger: String,
    pub cause: Cause,
    pub dry_run: bool,
    /// True if the payload asked for a sweep. Queue messages do not store this flag, so it is false for a job that came
    /// from a queue. Such a job is part of a sweep if it has `Turn::Sweep`.
    pub is_sweep: bool,
    /// The index of the payload or message in its SQS batch.
    pub item: usize,
}

/// Hashes `Origin::trigger` into the run id that the journal shows, which is short enough to type.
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
    /// True if a write with this cause counts as repairing drift, which is someone else's change to a resource.
    /// Scheduled sweeps count, because they catch the changes whose events were lost.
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
    /// The job is a follow-up, which checks a resource again after a delay. The first follow-up has the number 1.
    FollowUp(u32),
}

#[derive(Clone, Debug)]
pub enum Work {
    /// Bring one resource in line with the table.
    Resource(KindId, Target),
    /// List one page of a kind, and make a job for each resource on it.
    Listing(KindId, Listing),
    /// Start another sweep if the stored table is newer than this job's `rules_version`. Just after a table change,
    /// Parameter Store can still return the old table, so the first sweep may have used that.
    CheckTable,
    /// List one page of the organization's accounts, and make an `Account` job for each that the table selects.
    Accounts(SweepScope, AccountCursor),
    /// Make a `Listing` job for each kind in each region of the job's account.
    Account(SweepScope),
}

/// What a sweep covers in each account.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SweepScope {
    /// The kinds to sweep. `None` means every kind that the table manages.
    pub kinds: Option<Vec<KindId>>,
    /// The one region to sweep. `None` means every region that the table lists.
    pub region: Option<String>,
    /// True if the sweep was started by a change of the table.
    pub is_new_table: bool,
}

/// The position in the paginated list of accounts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AccountCursor {
    pub cursor: Option<String>,
    pub guard: PageGuard,
    /// True if the table selected at least one account on an earlier page.
    pub has_selected: bool,
}

/// Says which page of a kind's resources to list.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Limits the listing to one group, such as an instance's volumes.
    pub group: Option<Group>,
    pub cursor: Option<String>,
    pub guard: PageGuard,
    /// Until this time, tags are read from each resource and not from the Tagging API, which can be stale. This is set
    /// after a table change. Say the old table has just changed `Env` from `a` to `b`, and the new table wants `a`. The
    /// Tagging API may still show `a`, so the resource would wrongly look correct.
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
        // Snapshot policies go first. Tag changes on volumes and instances are checked against the policies, to be sure
        // that no backup stops, so the policies must be up to date by then.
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

    /// True if this work is for a kind whose resources never get separate queued jobs. All the snapshot policies of a
    /// place, for example, are listed together and then handled one after another.
    pub fn runs_as_a_whole(&self) -> bool {
        self.kind().is_some_and(|kind| kind.spec().individual.is_none())
    }

    /// Returns the work for another attempt. Data kept from a listing is dropped, so the attempt reads the resource
    /// afresh. A snapshot policy cannot be read by itself, so its next attempt is a listing of all the policies.
    pub fn again(&self) -> Self {
        match self {
            Self::Resource(kind, _) if self.runs_as_a_whole() => Self::all_of(*kind),
            Self::Resource(kind, target) => Self::Resource(*kind, target.without_its_listing()),
            other => other.clone(),
        }
    }

    /// The `type` and `id` under which the report lists this work.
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
    /// Returns a new job for `work`, with this job's origin, place and `turn`.
    pub fn with(&self, work: Work) -> Self {
        Self {
            work,
            origin: self.origin.clone(),
            place: self.place.clone(),
            is_delivered: false,
            has_yielded: false,
            shares_its_message: false,
            ..*self
        }
    }

    pub fn follow_up(&self) -> Self {
        let earlier = if let Turn::FollowUp(count) = self.turn { count } else { 0 };
        Self { turn: Turn::FollowUp(earlier + 1), ..self.with(self.work.again()) }
    }

    /// The `type` and `id` under which the report lists this job.
    pub fn subject(&self) -> (&'static str, &str) {
        if let Work::Account(_) = self.work { (ACCOUNT, &self.place.account_id) } else { self.work.subject() }
    }

    /// The `type` and `id` to report if the job fails. This is `subject()`, except for a listing that
    /// `runs_as_a_whole`, such as a listing of snapshot policies. There the `type` is the kind, and the `id` is `*`.
    pub fn subject_of_failure(&self) -> (&'static str, &str) {
        match &self.work {
            Work::Listing(kind, _) if self.work.runs_as_a_whole() => (kind.spec().word, "*"),
            _ => self.subject(),
        }
    }

    pub fn exemption(&self, table: &Table) -> Option<Note> {
        self.work.exemption(table, &self.place)
    }

    /// True if the job lists the first page of a kind for a sweep. Such jobs can share a queue message.
    pub fn is_first_page(&self) -> bool {
        let is_first = |listing: &Listing| listing.group.is_none() && listing.guard == PageGuard::default();
        matches!(&self.work, Work::Listing(_, listing) if is_first(listing))
            && self.turn == Turn::Sweep
            && !self.work.runs_as_a_whole()
    }

    /// True if this is a `Resource` or `Listing` job that came from the follow-up queue or is about to be sent there.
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
