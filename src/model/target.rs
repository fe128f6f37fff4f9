//! Identifies a resource to reconcile, and carries what an event or a listing already said about it.

use std::any::Any;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// One resource to read and bring in line with the table.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub id: String,
    /// The region to try first, for a resource such as a bucket that can be reached from any region.
    pub region: Option<String>,
    /// Who created the resource and when, if it is being checked because of its creation event.
    pub creation: Option<Creation>,
    /// Someone's change to the bucket's lifecycle rules, if the event reported one. tagwright checks whether it
    /// overwrote that change by writing at about the same time.
    pub their_write: Option<Rc<TheirWrite>>,
    /// The data that the listing returned for this resource, in a type that only its kind knows. Queue messages do not
    /// carry it.
    pub listed: Option<Rc<dyn Any>>,
    /// True if `listed` includes the resource's tags.
    pub is_listed_with_tags: bool,
}

impl Target {
    pub fn named(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub fn without_its_listing(&self) -> Self {
        Self { listed: None, is_listed_with_tags: false, ..self.clone() }
    }
}

/// A write by someone else, such as a new lifecycle configuration, as CloudTrail recorded it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TheirWrite {
    pub time: DateTime<Utc>,
    pub who: Option<String>,
    /// The data that was written. Its format depends on the kind of resource. Null if the event did not include the
    /// data.
    pub content: serde_json::Value,
}

/// Something that several resources belong to, such as the instance of some volumes, or an SSM activation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    /// Who created the group and when. A member that was created together with the group, such as an instance's root
    /// volume, may be given the same creator and time.
    pub creation: Option<Creation>,
}

/// Who created a resource, and when. These facts come from the creation event, and not from reading the resource.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Creation {
    pub creator: Option<String>,
    pub time: Option<DateTime<Utc>>,
}

impl Creation {
    pub fn date(&self) -> Option<String> {
        self.time.map(|time| time.date_naive().to_string())
    }
}
