//! A resource that has been nominated for a look.

use std::any::Any;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub id: String,
    /// Where to look first, for a resource that can be reached from any region.
    pub region: Option<String>,
    pub creation: Option<Creation>,
    /// Someone's write that the event tells of, if one of tagwright's could have replaced it.
    pub their_write: Option<Rc<TheirWrite>>,
    /// What the listing said of it, in a form that only its kind reads. It does not survive a queue.
    pub listed: Option<Rc<dyn Any>>,
    /// What the listing said includes its tags.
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TheirWrite {
    pub time: DateTime<Utc>,
    pub who: Option<String>,
    /// In a form that only its kind reads. Null if the event left it out.
    pub content: serde_json::Value,
}

/// What several resources belong to, such as a parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    /// Its own, which some of them may share.
    pub creation: Option<Creation>,
}

/// What only the creation event knows.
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
