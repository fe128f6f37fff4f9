//! The data that every taggable resource has, whatever its kind.

use std::rc::Rc;

use chrono::{DateTime, TimeDelta, Utc};

use crate::calls::{CallError, CallResult};
use crate::clock;
use crate::model::{Creation, Place, Taggable, Tags};
use crate::reconcile::{Context, Stage, Task};
use crate::rules::{Backups, CreationEvent, Resource, Terms};

/// A resource counts as new for this long after it was created. Receiving its creation event is not enough, because
/// someone may redrive that event from the dead-letter queue days later.
const NEW_FOR: TimeDelta = TimeDelta::hours(1);
/// The longest that a resource can appear to predate the call that created it. If the resource is older than that, it
/// already existed when the call was made.
const CREATION_TAKES: TimeDelta = TimeDelta::minutes(2);

/// A plan adds this to `Plan::wants` to ask for `Tagged::has_abac`.
pub const ABAC: &str = "abac";

pub struct Tagged {
    pub taggable: Taggable,
    pub id: String,
    pub arn: String,
    pub place: Rc<Place>,
    /// The resource's own region. This is usually `place.region`, but some resources can be reached from other regions
    /// too.
    pub region: String,
    pub stage: Stage,
    pub tags: Tags,
    /// Who created the resource and when, taken from the creation event, CloudTrail's history or the journal.
    pub creation: Option<Creation>,
    created: Option<String>,
    /// True if this run handles the resource's creation event (or its follow-up), and the resource is younger than
    /// `NEW_FOR`.
    pub is_new: bool,
    follows_a_change: bool,
    creation_event: CreationEvent,
    /// True if the resource is an EC2 instance that has tags in instance metadata turned on. EC2 then allows fewer
    /// characters in tag keys.
    pub tags_in_metadata: bool,
    /// Whether the resource is a bucket whose tags decide access. For a bucket, this is `None` until a plan asks for
    /// `ABAC`.
    pub has_abac: Option<CallResult<bool>>,
    /// The backup policies that may select this resource. This is `None` until a plan asks for them in `Plan::wants`.
    pub backups: Option<Backups>,
    /// Errors from reading other details of the resource. The tags themselves were read successfully.
    pub failures: Vec<CallError>,
}

pub trait TaggedResource: Resource {
    fn tagged(&self) -> &Tagged;

    /// The resource name that is hashed into the marker tag. A kind must never change which name it returns, or the
    /// markers already on resources would stop matching, and tagwright would forget which tags it added.
    fn marker_name(&self) -> &str;
}

impl Tagged {
    pub fn new(place: &Rc<Place>, taggable: Taggable, id: &str, tags: Tags, creation: Option<Creation>) -> Self {
        Self {
            taggable,
            id: id.into(),
            arn: taggable.arn(place, id),
            place: place.clone(),
            region: place.region.clone(),
            stage: Stage::Existing,
            tags,
            created: creation.as_ref().and_then(Creation::date),
            creation,
            is_new: false,
            follows_a_change: false,
            creation_event: CreationEvent::AgeNotRead,
            tags_in_metadata: false,
            has_abac: Some(Ok(false)),
            backups: None,
            failures: Vec::new(),
        }
    }

    /// Copies the stage and region from the task, and records whether the task is for a recent creation event.
    pub fn for_task(mut self, task: &Task) -> Self {
        let is_recent = |creation: &Creation| creation.time.is_none_or(|time| clock::now() - time < NEW_FOR);
        self.is_new = task.target.creation.as_ref().is_some_and(is_recent);
        self.stage = task.stage;
        self.follows_a_change = task.follows_a_change;
        if let Some(region) = &task.target.region {
            self.region.clone_from(region);
        }
        self
    }

    /// Discards the creation details if the resource is older than the create call. Some AWS create calls also succeed
    /// on an existing resource, and their caller must not be recorded as its creator.
    pub fn check_creation(&mut self, really_created: Option<DateTime<Utc>>) {
        let called = self.creation.as_ref().and_then(|creation| creation.time);
        if called.zip(really_created).is_some_and(|(called, created)| called - created > CREATION_TAKES) {
            self.creation = None;
            self.created = None;
            self.is_new = false;
        }
    }

    pub fn creation_event(&self, terms: &Terms) -> CreationEvent {
        if terms.creation_window.is_none() || self.creation.is_some() {
            return CreationEvent::NotExpected;
        }
        self.creation_event
    }

    /// Uses the time at which AWS says the resource was created to decide whether its creation event may still arrive.
    ///
    /// For many types, AWS does not show that time. A resource that is created with tags also causes a tag change
    /// event, which races its creation event. So without a time, a tag change waits, and a sweep does not.
    pub fn learn_age(&mut self, terms: &Terms, created: CallResult<Option<DateTime<Utc>>>) {
        let may_be_new = match created {
            Ok(Some(created)) => terms.creation_window.is_some_and(|window| clock::now() - created < window),
            Ok(None) => self.follows_a_change,
            Err(error) => {
                self.failures.push(error);
                true
            }
        };
        self.creation_event = if may_be_new { CreationEvent::Expected } else { CreationEvent::NotExpected };
    }

    pub async fn read_backups(&mut self, context: &Context<'_>) {
        self.backups = Some(context.hooks.backups(&self.taggable, &self.region).await);
    }
}

/// The facts that all kinds of resource share. Each kind lists these in its `Resource::FACTS`.
pub mod facts {
    use super::TaggedResource;
    use crate::rules::{self, Fact, Getter, Known};

    pub const fn region<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::REGION, |seen| Known::Is(&seen.tagged().region))
    }

    pub const fn account_id<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::ACCOUNT_ID, |seen| Known::Is(&seen.tagged().place.account_id))
    }

    pub const fn account_name<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::ACCOUNT_NAME, rules::account_name)
    }

    pub const fn ou<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::OU, rules::ou)
    }

    pub const fn type_name<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::TYPE, |seen| Known::Is(seen.tagged().taggable.name))
    }

    /// Builds the `id` fact. Each kind describes its ids differently, so the caller supplies the `Fact`.
    pub const fn id<R: TaggedResource>(fact: Fact) -> (Fact, Getter<R>) {
        (fact, |seen| Known::Is(&seen.tagged().id))
    }

    pub const fn arn<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::ARN, |seen| Known::Is(&seen.tagged().arn))
    }

    pub const fn creator<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::CREATOR, |seen| seen.tagged().creation.as_ref().and_then(|creation| creation.creator.as_deref()).into())
    }

    pub const fn created<R: TaggedResource>() -> (Fact, Getter<R>) {
        (rules::CREATED, |seen| seen.tagged().created.as_deref().into())
    }
}
