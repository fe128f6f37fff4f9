//! What is known of any resource that takes tags.

use std::rc::Rc;

use chrono::{DateTime, TimeDelta, Utc};

use crate::calls::CallError;
use crate::clock;
use crate::model::{Creation, Place, Taggable, Tags};
use crate::reconcile::{Context, Stage, Task};
use crate::rules::{Backups, Resource};

/// A resource counts as new for this long after its creation event, which may be redriven days later.
const NEW_FOR: TimeDelta = TimeDelta::hours(1);
/// A resource that is this much older than a creating call was not created by that call.
const CREATION_TAKES: TimeDelta = TimeDelta::minutes(2);

pub struct Tagged {
    pub taggable: Taggable,
    pub id: String,
    pub arn: String,
    pub place: Rc<Place>,
    /// Usually the place's region. Some resources can be reached from other regions too.
    pub region: String,
    pub stage: Stage,
    pub tags: Tags,
    /// From the creation event, CloudTrail's history or the journal.
    pub creation: Option<Creation>,
    created: Option<String>,
    /// This run is for the resource's creation event, or for that event's follow-up.
    pub is_new: bool,
    /// An instance that shows its tags in its metadata takes fewer characters in a key.
    pub tags_in_metadata: bool,
    /// Read only once a plan asks for them.
    pub backups: Option<Backups>,
    /// The reads that failed, though the tags could be read.
    pub failures: Vec<CallError>,
}

pub trait TaggedResource: Resource {
    fn tagged(&self) -> &Tagged;

    /// What the marker hashes. Markers are stored data, so this must never change for a kind.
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
            tags_in_metadata: false,
            backups: None,
            failures: Vec::new(),
        }
    }

    /// Adds what the task says of the resource.
    pub fn for_task(mut self, task: &Task) -> Self {
        let is_recent = |creation: &Creation| creation.time.is_none_or(|time| clock::now() - time < NEW_FOR);
        self.is_new = task.target.creation.as_ref().is_some_and(is_recent);
        self.stage = task.stage;
        if let Some(region) = &task.target.region {
            self.region.clone_from(region);
        }
        self
    }

    /// Some creating calls also succeed on a resource that exists. Their caller did not create it.
    pub fn check_creation(&mut self, really_created: Option<DateTime<Utc>>) {
        let called = self.creation.as_ref().and_then(|creation| creation.time);
        if called.zip(really_created).is_some_and(|(called, created)| called - created > CREATION_TAKES) {
            self.creation = None;
            self.created = None;
            self.is_new = false;
        }
    }

    pub async fn read_backups(&mut self, context: &Context<'_>) {
        self.backups = Some(context.hooks.backups(&self.taggable, &self.region).await);
    }
}

/// The facts that every kind has, for its list in `Resource::FACTS`.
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

    /// Each kind describes its id in its own words.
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
