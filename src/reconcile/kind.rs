//! What a kind of resource must provide, and what it is given.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use async_trait::async_trait;

use super::{Approval, Event, Plan, Sighting};
use crate::calls::{CallResult, Deadline, Page};
use crate::model::{Change, Note, Place, Target};
use crate::rules::{Dialect, Explanation, Field, Named, Reader, Terms};

/// A kind's constants. Its words stand in reports, payloads and queue messages, so they never change.
pub struct Spec {
    /// The `type` of its resources in reports and queue messages.
    pub word: &'static str,
    /// Its key in the table, and in a manual payload.
    pub section: Field,
    pub dialects: &'static [Dialect],
    /// The `type` of a queue message that lists it.
    pub listing: &'static str,
    /// None if its resources are only ever done all together, and one after another.
    pub single: Option<Single>,
    pub groups: Option<Groups>,
    /// How many resources are observed together, and how many are in hand at once.
    pub batch: usize,
    pub at_once: usize,
}

/// How one resource is named.
pub struct Single {
    /// What a manual payload must give.
    pub wanted: &'static str,
    /// The meaning of the kind's list in `ignore`.
    pub ignore: &'static str,
    /// The key of the id in a queue message, and the start of its message group.
    pub id_field: &'static str,
    pub queue_group: &'static str,
}

/// A way to name several resources at once in a manual payload.
pub struct Groups {
    pub word: &'static str,
    pub key: &'static str,
    pub wanted: &'static str,
    pub fits: fn(&str) -> bool,
    /// What to say of a group that has no resources.
    pub empty: &'static str,
}

/// A name that a person gave.
pub enum Naming {
    Resource(String),
    /// It is of the right form, but there is nothing to be done for it.
    PassedOver(String, Note),
}

/// The part of a kind that needs neither a table nor an account.
pub trait Recognise {
    fn spec(&self) -> &'static Spec;
    /// None if the event is not about this kind.
    fn sighting(&self, event: &Event) -> Option<Sighting>;
    /// None if the text cannot name a resource of this kind.
    fn named(&self, text: &str, place: &Place) -> Option<Naming>;
}

pub trait Kind: Recognise + Sized + 'static {
    /// The two halves of its port. Only `write` gets the second, so observing and planning cannot write.
    type Reads: ?Sized;
    type Writes: ?Sized;
    type Rules;
    type Seen;
    type Write;

    fn read(&self, reader: &mut Reader, blocks: &[Named], terms: &Terms) -> Self::Rules;
    async fn list(
        &self,
        survey: &Survey<Self>,
        group: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>>;
    /// One result for each task, in order.
    async fn observe(&self, survey: &Survey<Self>, tasks: &[Task]) -> Vec<Result<Self::Seen, Note>>;
    async fn observe_again(
        &self,
        survey: &Survey<Self>,
        task: &Task,
        seen: Self::Seen,
        look: Look,
    ) -> Result<Self::Seen, Note>;
    /// Pure: no clock, no calls.
    fn plan(&self, terms: &Terms, rules: &Self::Rules, seen: &Self::Seen) -> Plan<Self::Write>;
    /// Makes one call, once. Returns the id of what it created, if it created something.
    async fn write(
        &self,
        context: &Context,
        port: &Self::Writes,
        seen: &Self::Seen,
        write: &Self::Write,
    ) -> CallResult<Option<String>>;

    fn explain(&self, _terms: &Terms, _rules: &Self::Rules, _seen: &Self::Seen) -> Explanation {
        Explanation::new()
    }
}

/// Why a resource is observed again.
pub enum Look {
    /// To add what its plan `wants`. The next plan must not want the same again.
    Closer(Vec<&'static str>),
    /// After a wait. All that a write rests on must be new when this ends.
    Afresh,
    /// A write has created something with this id.
    Created(String),
}

pub struct Task<'a> {
    pub target: &'a Target,
    pub stage: Stage,
    pub dry_run: bool,
    pub approval: Option<&'a Approval>,
}

/// How new a resource is, which decides what its absence means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its creation event has just come, and all the work is done now.
    Announced,
    /// Its creation event has just come, and a follow-up will do what can wait.
    AnnouncedWithFollowUp,
    /// This is a follow-up of its creation.
    Settling,
    Established,
}

impl Stage {
    pub fn announced(self) -> bool {
        matches!(self, Self::Announced | Self::AnnouncedWithFollowUp)
    }
}

/// What all the tasks for one place share.
pub struct Context<'a> {
    pub place: &'a Rc<Place>,
    pub terms: &'a Terms,
    pub rules_version: Option<i64>,
    pub deadline: Deadline,
    pub warm: &'a Warm,
    pub supervisor: &'a dyn Supervisor,
}

impl Context<'_> {
    pub fn is_marker(&self, change: &Change) -> bool {
        change.is_of_tag() && change.key == self.terms.owner.marker_key()
    }
}

/// The context, with a kind's rules and the half of its port that reads.
pub struct Survey<'a, K: Kind> {
    pub context: &'a Context<'a>,
    pub port: &'a K::Reads,
    pub rules: &'a K::Rules,
}

impl<'a, K: Kind> Deref for Survey<'a, K> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        self.context
    }
}

/// Whoever runs the loop.
#[async_trait(?Send)]
pub trait Supervisor {
    /// Whether the table in hand is still the stored one.
    async fn check_table(&self) -> Result<(), Note>;
    fn is_stopped(&self) -> bool;
    /// One more resource is done.
    fn advance(&self);
}

/// What kinds keep between invocations: one value of each type.
#[derive(Default)]
pub struct Warm(RefCell<Vec<Rc<dyn Any>>>);

impl Warm {
    pub fn get<T: Default + 'static>(&self) -> Rc<T> {
        let mut all = self.0.borrow_mut();
        all.iter().find_map(|kept| kept.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Rc::new(T::default());
            all.push(new.clone());
            new
        })
    }
}
