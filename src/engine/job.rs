//! One piece of work, and where it is done: now, on a queue, or not at all.

use std::rc::Rc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::calls::{CallError, CallResult, MAX_PAGES};
use crate::model::{Group, Note, Place, Target};
use crate::reconcile::{Spec, Stage};
use crate::table::store::pointer::sha256;
use crate::table::{KindId, Table, depends_on_managed_backups};

/// After this many follow-ups, a resource is left to the sweeps.
pub const MAX_FOLLOW_UPS: u32 = 5;
/// The `type` in a report of what concerns a whole account.
pub const ACCOUNT: &str = "account";
const MAX_RESTARTS: usize = 3;
/// AWS gives no bound. What has been seen is seconds to minutes.
const INDEX_LAG: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone)]
pub struct Job {
    pub origin: Rc<Origin>,
    pub place: Rc<Place>,
    pub turn: Turn,
    /// It must not be done with an older table.
    pub rules_version: Option<i64>,
    /// A follow-up that has been passed to the sweep queue, to let other accounts' go first.
    pub gave_way: bool,
    pub work: Work,
}

/// What all the jobs that stem from one payload or message share.
#[derive(Clone)]
pub struct Origin {
    /// The event or sweep that they come from.
    pub trigger: String,
    pub cause: Cause,
    pub dry_run: bool,
    /// The payload asks for a sweep. On a queue, a job's turn says so instead.
    pub is_sweep: bool,
    /// The index of the payload or message in its batch.
    pub item: usize,
}

/// Short enough to type, and the same for all that one event, sweep or command leads to.
pub fn run_of(trigger: &str) -> String {
    sha256(trigger)[..12].into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    Manual,
    Creation,
    Drift,
    TableChange,
    Schedule,
}

impl Cause {
    /// The schedule finds the drift whose event was lost.
    pub fn finds_drift(self) -> bool {
        matches!(self, Self::Drift | Self::Schedule)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// In the invocation that got the payload.
    First,
    Sweep,
    /// Counted from 1.
    FollowUp(u32),
}

#[derive(Clone, Debug)]
pub enum Work {
    Resource(KindId, Target),
    Listing(KindId, Listing),
    /// Sweeps if the table is newer than the job's: the read after a change event can be stale.
    CheckTable,
    /// Starts a sweep of each selected account in one page of them.
    Accounts(Extent, Roster),
    /// Starts a sweep of each region of the job's account.
    Account(Extent),
}

/// How much of each account a sweep takes in.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// Default: every kind that the table manages.
    pub kinds: Option<Vec<KindId>>,
    /// Default: every region that the table lists.
    pub region: Option<String>,
    pub is_new_table: bool,
}

/// How far the listing of accounts has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    pub cursor: Option<String>,
    pub trail: Trail,
    pub has_selected: bool,
}

impl Extent {
    pub fn whole(is_new_table: bool) -> Self {
        Self { is_new_table, ..Self::default() }
    }

    /// What starts the sweep, however many places the table has.
    pub fn start(self, table: &Table) -> Vec<Work> {
        if table.accounts.is_some() { vec![Work::Accounts(self, Roster::default())] } else { self.steps(table) }
    }

    /// What starts it in one place.
    pub fn steps(&self, table: &Table) -> Vec<Work> {
        let Some(kinds) = &self.kinds else { return first_steps(table, self.is_new_table) };
        let is_wanted = |work: &Work| work.kind().is_some_and(|kind| kinds.contains(&kind));
        first_steps(table, self.is_new_table).into_iter().filter(is_wanted).collect()
    }
}

/// One page of a kind's resources, or of a group of them.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub group: Option<Group>,
    pub cursor: Option<String>,
    pub trail: Trail,
    /// The rest of the sweep starts once this is done. Only messages that version 0.1 queued have this.
    pub leads: bool,
    /// The index may still show tags from before the last table wrote over them, and they may look right again.
    pub doubts_index_until: Option<DateTime<Utc>>,
}

impl Listing {
    pub fn of(group: Group) -> Self {
        Self { group: Some(group), ..Self::default() }
    }
}

/// How far a listing has come. It keeps the token of each page whose number is a power of two, so tokens that
/// go round in a circle meet the kept one before long.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail {
    pub page: usize,
    kept: String,
    #[serde(default, skip_serializing_if = "is_zero")]
    restarts: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Trail {
    pub fn follow(&self, token: &str) -> CallResult<Self> {
        let (page, hash) = (self.page + 1, sha256(token));
        if hash == self.kept || page > MAX_PAGES {
            return Err(CallError::repeated_page());
        }
        Ok(Self { page, kept: if page.is_power_of_two() { hash } else { self.kept.clone() }, ..*self })
    }

    /// For a listing whose token has expired. None once it has started again too often.
    pub fn restart(&self) -> Option<Self> {
        (self.page > 0 && self.restarts < MAX_RESTARTS).then(|| Self { restarts: self.restarts + 1, ..Self::default() })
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

    /// Whether its kind is only ever done all together.
    pub fn is_indivisible(&self) -> bool {
        self.kind().is_some_and(|kind| kind.spec().single.is_none())
    }

    /// The least work that does this again.
    pub fn again(&self) -> Self {
        match self {
            Self::Resource(kind, _) if self.is_indivisible() => Self::all_of(*kind),
            Self::Resource(kind, target) => Self::Resource(*kind, target.without_its_listing()),
            other => other.clone(),
        }
    }

    /// What the report calls it.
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

    /// Why the table leaves this unread, if it does.
    pub fn exemption(&self, table: &Table, place: &Place) -> Option<Note> {
        match self {
            Self::Resource(kind, target) => table.exemption(*kind, place, &target.id),
            Self::Listing(kind, _) => table.covering(*kind).err(),
            Self::CheckTable | Self::Accounts(..) | Self::Account(_) => None,
        }
    }

    /// Whether its plan depends on what backs it up, which the indivisible kinds may be about to change.
    pub fn comes_second(&self) -> bool {
        self.kind().and_then(|kind| kind.spec().taggable).is_some_and(|taggable| depends_on_managed_backups(&taggable))
    }
}

/// The first step for each kind that the table manages, the indivisible ones first.
pub fn first_steps(table: &Table, is_new_table: bool) -> Vec<Work> {
    let listing = Listing { doubts_index_until: is_new_table.then(|| Utc::now() + INDEX_LAG), ..Listing::default() };
    let mut steps: Vec<_> = table.sections.keys().map(|kind| Work::Listing(*kind, listing.clone())).collect();
    steps.sort_by_key(|work| !work.is_indivisible());
    steps
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Delayed, so that a resource's creator can finish and stale reads can pass.
    FollowUp,
    /// Not delayed, and served by few functions at once.
    Sweep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Memory,
    Queue(Lane),
    Nowhere,
}

impl Job {
    pub fn with(&self, work: Work) -> Self {
        Self { work, origin: self.origin.clone(), place: self.place.clone(), gave_way: false, ..*self }
    }

    /// What the report calls it.
    pub fn subject(&self) -> (&'static str, &str) {
        if let Work::Account(_) = self.work { (ACCOUNT, &self.place.account_id) } else { self.work.subject() }
    }

    /// As `subject`, for a failure. A kind that is done all together has no sweep of its own to blame.
    pub fn culprit(&self) -> (&'static str, &str) {
        match &self.work {
            Work::Listing(kind, _) if self.work.is_indivisible() => (kind.spec().word, "*"),
            _ => self.subject(),
        }
    }

    pub fn follow_up(&self) -> Self {
        let earlier = if let Turn::FollowUp(count) = self.turn { count } else { 0 };
        Self { turn: Turn::FollowUp(earlier + 1), ..self.with(self.work.again()) }
    }

    pub fn exemption(&self, table: &Table) -> Option<Note> {
        self.work.exemption(table, &self.place)
    }

    pub fn route(&self, table: &Table, has_queue: bool) -> Route {
        // Found by a listing that holds its kind's one message group.
        let is_part_of_a_whole = matches!(self.work, Work::Resource(..)) && self.work.is_indivisible();
        match self.turn {
            Turn::First => Route::Memory,
            _ if is_part_of_a_whole => Route::Memory,
            Turn::Sweep if !has_queue => Route::Memory,
            _ if !has_queue || self.exemption(table).is_some() => Route::Nowhere,
            Turn::Sweep => Route::Queue(Lane::Sweep),
            Turn::FollowUp(_) if self.gave_way => Route::Queue(Lane::Sweep),
            Turn::FollowUp(_) => Route::Queue(Lane::FollowUp),
        }
    }

    pub fn stage(&self, has_queue: bool) -> Stage {
        match (self.origin.cause, self.turn) {
            (Cause::Creation, Turn::First) if has_queue => Stage::AnnouncedWithFollowUp,
            (Cause::Creation, Turn::First) => Stage::Announced,
            (Cause::Creation, _) => Stage::Settling,
            _ => Stage::Established,
        }
    }
}
