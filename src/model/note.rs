//! What stood in the way of a resource's plan, and what else a person would want to know of it.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::calls::{CallError, Fault};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    CallFailed(CallError),
    /// What the table or the payload asks cannot be done. It has the cause and the mend.
    Impossible(String),
    NotApproved,
    NotVisible(CallError),
    /// The resource, or a fact that a rule needs, is on its way.
    Awaited(String),
    Queued,
    TableChanged,
    Interrupted,
    Held(Hold),
    /// Held, because something else keeps changing this key.
    Contested(String),
    Warning(String),
    /// A write of tagwright's may have replaced someone else's.
    LostRace(String),
    Skipped(String),
    /// Skipped, because there is no such resource.
    Missing(String),
    /// A rule needs a fact that cannot be had.
    Undecided(String),
    Info(String),
}

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Failed,
    Deferred,
    Held,
    Warning,
    Skipped,
    Info,
}

/// A change that waits for the table's consent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub danger: String,
    pub release: Release,
}

/// What to add to the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Release {
    Line(String),
    /// A line with the resource's name in it.
    WithName {
        before: String,
        name: String,
        after: String,
    },
}

impl Note {
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::CallFailed(_) | Self::Impossible(_) | Self::NotApproved => Urgency::Failed,
            Self::NotVisible(_) | Self::Awaited(_) | Self::Queued | Self::TableChanged | Self::Interrupted => {
                Urgency::Deferred
            }
            Self::Held(_) | Self::Contested(_) => Urgency::Held,
            Self::Warning(_) | Self::LostRace(_) => Urgency::Warning,
            Self::Skipped(_) | Self::Missing(_) => Urgency::Skipped,
            Self::Undecided(_) | Self::Info(_) => Urgency::Info,
        }
    }

    pub fn throttling(&self) -> Option<&CallError> {
        if let Self::CallFailed(error) = self { Some(error).filter(|_| error.fault == Fault::Throttled) } else { None }
    }

    /// The note as it holds for any resource that is in the same position.
    pub fn for_any_resource(&self) -> Self {
        let mut note = self.clone();
        if let Self::Held(Hold { release: Release::WithName { name, .. }, .. }) = &mut note {
            *name = "NAME".into();
        }
        note
    }

    /// The words alone. `Display` puts the urgency before them.
    pub fn text(&self) -> String {
        match self {
            Self::CallFailed(error) => error.to_string(),
            Self::NotApproved => "it now needs a change that the plan did not show; run `apply` again".into(),
            Self::NotVisible(error) => format!("it is not visible yet ({error})"),
            Self::Queued => "it is queued".into(),
            Self::TableChanged => "the table has just changed, so no deletion starts under the old one".into(),
            Self::Interrupted => "the run was interrupted before its turn".into(),
            Self::Held(Hold { danger, release }) => match release {
                Release::Line(line) => format!("{danger}; to allow that, {line}"),
                Release::WithName { before, name, after } => format!("{danger}; to allow that, {before}{name}{after}"),
            },
            Self::Contested(key) => format!(
                "{key} is contested: it had to be put back five times within an hour, so it is left until that hour \
                 has passed; stop whatever changes it, or `exclude` this resource"
            ),
            Self::Impossible(text) | Self::Awaited(text) | Self::Warning(text) | Self::Skipped(text) => text.clone(),
            Self::Missing(text) | Self::Undecided(text) | Self::Info(text) | Self::LostRace(text) => text.clone(),
        }
    }
}

impl From<CallError> for Note {
    fn from(error: CallError) -> Self {
        match error.fault {
            Fault::NotReady => Self::Awaited(format!("it is still being created or changed ({error})")),
            _ => Self::CallFailed(error),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lead = match self.urgency() {
            Urgency::Failed => "failed: ",
            Urgency::Deferred => "deferred: ",
            Urgency::Held => "held: ",
            Urgency::Warning => "warning: ",
            Urgency::Skipped => "skipped: ",
            Urgency::Info => "",
        };
        write!(f, "{lead}{}", self.text())
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
