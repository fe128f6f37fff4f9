//! What stood in the way of a resource's plan, and what else a person would want to know of it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Absence, Obstacle, Skip, Wait};
use crate::calls::{CallError, Fault};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    CallFailed(CallError),
    Impossible(Obstacle),
    NotApproved,
    NotVisible(CallError),
    /// The resource, or a fact that a rule needs, is on its way.
    Awaited(Wait),
    Queued,
    TableChanged,
    /// An undo is restoring values, so the table only stops deletions for now.
    UndoInProgress,
    Interrupted,
    Held(Hold),
    /// A change stops a backup, and the table consents to that.
    BackupStops(String),
    /// An undo leaves this as it is.
    NotRestored {
        what: String,
        why: NotRestored,
    },
    /// The table leaves the deleting lifecycle rule with this ID enabled, though it does not ask for the rule.
    LeftRunning(String),
    /// Held, because something else keeps changing this key.
    Contested(String),
    Warning(String),
    /// A write of tagwright's may have replaced someone else's.
    LostRace(String),
    Skipped(Skip),
    /// Skipped, because there is no such resource.
    Missing(Absence),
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

/// A change that is not made, because it would do harm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// What would happen.
    pub danger: String,
    /// How to get on without the harm, as a sentence that starts with a capital.
    pub safe_way: String,
    /// How to make the change anyway. None if the table must be corrected.
    pub release: Option<Release>,
}

impl Hold {
    pub fn for_denied_key(key: &str) -> Self {
        Self {
            danger: format!("{key} is in the stack's DeniedTagKeys, so changing it could change who has access"),
            safe_way: "Take the key out of the table".into(),
            release: Some(Release::Line(format!("deploy the stack without `{key}` in DeniedTagKeys"))),
        }
    }

    /// For a mistake in a stored table, which `validate` would refuse.
    pub fn for_mistake(danger: String) -> Self {
        let safe_way = "Correct the table: `tagwright doctor` shows the line and the fix".into();
        Self { danger, safe_way, release: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotRestored {
    ChangedSince,
    TableWouldChangeIt,
    OldKeyCannotReturn,
    SourceKeyIsGone,
    UnknownForm,
}

impl NotRestored {
    fn reason(self) -> &'static str {
        match self {
            Self::ChangedSince => "it has been changed since",
            Self::TableWouldChangeIt => "the stored table would change it again",
            Self::OldKeyCannotReturn => "the key that it was renamed from cannot be restored",
            Self::SourceKeyIsGone => "the key that it was copied from is gone",
            Self::UnknownForm => "the journal holds it in a form that this version does not know",
        }
    }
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
            Self::NotVisible(_) | Self::Awaited(_) | Self::Queued => Urgency::Deferred,
            Self::TableChanged | Self::UndoInProgress | Self::Interrupted => Urgency::Deferred,
            Self::Held(_) | Self::Contested(_) => Urgency::Held,
            Self::Warning(_) | Self::LostRace(_) | Self::BackupStops(_) | Self::LeftRunning(_) => Urgency::Warning,
            Self::Skipped(_) | Self::Missing(_) => Urgency::Skipped,
            Self::Undecided(_) | Self::Info(_) | Self::NotRestored { .. } => Urgency::Info,
        }
    }

    pub fn throttling(&self) -> Option<&CallError> {
        if let Self::CallFailed(error) = self { Some(error).filter(|_| error.fault == Fault::Throttled) } else { None }
    }

    /// The note as it holds for any resource that is in the same position.
    pub fn for_any_resource(&self) -> Self {
        let mut note = self.clone();
        if let Self::Held(Hold { release: Some(Release::WithName { name, .. }), .. }) = &mut note {
            *name = "NAME".into();
        }
        note
    }

    /// The words alone. `Display` puts the urgency before them.
    pub fn text(&self) -> String {
        match self {
            Self::CallFailed(error) => error.to_string(),
            Self::NotApproved => "it now needs a change that the plan did not show; run the command again".into(),
            Self::NotVisible(error) => format!("it is not visible yet ({error})"),
            Self::Queued => "it is queued".into(),
            Self::TableChanged => "the table has just changed, so the old one makes no more changes".into(),
            Self::UndoInProgress => "an undo is in progress, so only deletions are stopped until it finishes".into(),
            Self::Interrupted => "the run was interrupted before its turn".into(),
            Self::Held(Hold { danger, safe_way, release }) => match release {
                None => format!("{danger}. {safe_way}"),
                Some(Release::Line(line)) => format!("{danger}. {safe_way}. To allow it, {line}"),
                Some(Release::WithName { before, name, after }) => {
                    format!("{danger}. {safe_way}. To allow it, {before}{name}{after}")
                }
            },
            Self::BackupStops(text) => text.clone(),
            Self::NotRestored { what, why } => format!("{what} stays as it is, because {}", why.reason()),
            Self::LeftRunning(id) => format!("the lifecycle rule {id} stays, and goes on deleting"),
            Self::Contested(key) => format!(
                "{key} is contested: it had to be put back five times within an hour, so it is left until that hour \
                 has passed; stop whatever changes it, or exclude this resource"
            ),
            Self::Impossible(obstacle) => obstacle.to_string(),
            Self::Awaited(wait) => wait.to_string(),
            Self::Skipped(skip) => skip.to_string(),
            Self::Missing(absence) => absence.to_string(),
            Self::Warning(text) | Self::Undecided(text) | Self::Info(text) | Self::LostRace(text) => text.clone(),
        }
    }
}

impl From<CallError> for Note {
    fn from(error: CallError) -> Self {
        match error.fault {
            Fault::NotReady => Self::Awaited(Wait::NotReady(error)),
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
