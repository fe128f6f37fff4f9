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
    /// What the listing said of it, in a form that only its kind reads. It does not survive a queue.
    pub listed: Option<Rc<dyn Any>>,
}

impl Target {
    pub fn named(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }
}

/// What only the creation event knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Creation {
    pub creator: Option<String>,
    pub time: Option<DateTime<Utc>>,
}
