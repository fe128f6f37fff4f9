//! One piece of work, and where it is done: now, on a queue, or not at all.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::calls::{CallError, CallResult, MAX_PAGES};
use crate::model::{Note, Place, Target};
use crate::reconcile::Stage;
use crate::table::store::pointer::sha256;
use crate::table::{KindId, Table};

/// After this many follow-ups, a resource is left to the sweeps.
pub const MAX_FOLLOW_UPS: u32 = 5;

#[derive(Clone)]
pub struct Job {
    pub origin: Rc<Origin>,
    pub place: Rc<Place>,
    pub turn: Turn,
    /// It must not be done with an older table.
    pub rules_version: Option<i64>,
    pub work: Work,
}

/// What all the jobs that stem from one payload or message share.
#[derive(Clone)]
pub struct Origin {
    /// The event or sweep that they come from.
    pub trigger: String,
    pub cause: Cause,
    pub dry_run: bool,
    /// The index of the payload or message in its batch.
    pub item: usize,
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
}

/// One page of a kind's resources, or of a group of them.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub group: Option<String>,
    pub cursor: Option<String>,
    pub trail: Trail,
}

/// How far a listing has come. It keeps the token of each page whose number is a power of two, so tokens that
/// go round in a circle meet the kept one before long.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail {
    pub page: usize,
    kept: String,
}

impl Trail {
    pub fn follow(&self, token: &str) -> CallResult<Self> {
        let (page, hash) = (self.page + 1, sha256(token));
        if hash == self.kept || page > MAX_PAGES {
            return Err(CallError::repeated_page());
        }
        Ok(Self { page, kept: if page.is_power_of_two() { hash } else { self.kept.clone() } })
    }
}

impl Work {
    pub fn all_of(kind: KindId) -> Self {
        Self::Listing(kind, Listing::default())
    }

    pub fn kind(&self) -> Option<KindId> {
        if let Self::Resource(kind, _) | Self::Listing(kind, _) = self { Some(*kind) } else { None }
    }

    /// Whether its kind is only ever done all together.
    pub fn is_indivisible(&self) -> bool {
        self.kind().is_some_and(|kind| kind.spec().single.is_none())
    }

    /// The least work that does this again.
    pub fn again(&self) -> Self {
        match self {
            Self::Resource(kind, _) if self.is_indivisible() => Self::all_of(*kind),
            Self::Resource(kind, target) => Self::Resource(*kind, Target { listed: None, ..target.clone() }),
            other => other.clone(),
        }
    }

    /// What the report calls it.
    pub fn subject(&self) -> (&'static str, &str) {
        match self {
            Self::Resource(kind, target) => (kind.spec().word, &target.id),
            Self::Listing(kind, listing) => match (&kind.spec().groups, &listing.group) {
                (Some(groups), Some(id)) => (groups.word, id),
                _ => ("sweep", kind.spec().section.name),
            },
            Self::CheckTable => ("sweep", "table"),
        }
    }

    /// Why the table leaves this unread, if it does.
    pub fn exemption(&self, table: &Table) -> Option<Note> {
        let id = if let Self::Resource(_, target) = self { Some(target.id.as_str()) } else { None };
        table.covering(self.kind()?, id).err()
    }
}

/// The first step of a sweep for each kind that the table manages, the indivisible ones first.
pub fn sweep(table: &Table) -> Vec<Work> {
    let mut steps: Vec<_> = table.sections.keys().copied().map(Work::all_of).collect();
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
        Self { work, origin: self.origin.clone(), place: self.place.clone(), ..*self }
    }

    pub fn follow_up(&self) -> Self {
        let earlier = if let Turn::FollowUp(count) = self.turn { count } else { 0 };
        Self { turn: Turn::FollowUp(earlier + 1), ..self.with(self.work.again()) }
    }

    pub fn route(&self, table: &Table, has_queue: bool) -> Route {
        // Found by a listing that holds its kind's one message group.
        let is_part_of_a_whole = matches!(self.work, Work::Resource(..)) && self.work.is_indivisible();
        match self.turn {
            Turn::First => Route::Memory,
            _ if is_part_of_a_whole => Route::Memory,
            Turn::Sweep if !has_queue => Route::Memory,
            _ if !has_queue || self.work.exemption(table).is_some() => Route::Nowhere,
            Turn::Sweep => Route::Queue(Lane::Sweep),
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
