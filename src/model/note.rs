//! Notes in a report: why a resource's changes were not made, and anything else that a user should know about it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Absence, Obstacle, Skip, Wait};
use crate::calls::{CallError, Fault};

/// One message about a resource. The most urgent of a resource's notes decides its status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    CallFailed(CallError),
    /// The work failed, but not because an AWS call failed. For example, the resource would have too many tags.
    Impossible(Obstacle),
    /// The resource now needs a change that was not in the plan that the user approved.
    NotApproved,
    /// A cell of a worksheet is not written. The text has the file, the row and the reason.
    Rejected(String),
    /// AWS did not find the resource, which may be too new to be visible.
    NotVisible(CallError),
    /// The work must wait. For example, the resource is not ready, or a rule needs a fact that is not available yet.
    Awaited(Wait),
    Queued,
    /// A newer table was stored during the run.
    TableChanged,
    /// An undo is in progress. Until it finishes, the table's changes wait, except those that prevent data loss, such
    /// as disabling a lifecycle rule that deletes objects.
    UndoInProgress,
    Interrupted,
    /// A change was not made, because it would do harm.
    Held(Hold),
    /// A change stops a backup, and the table's `stop_backups` allows that.
    BackupStops(String),
    /// An undo did not restore the tag or setting that `what` names.
    NotRestored {
        what: String,
        why: NotRestored,
    },
    /// S3 will keep deleting objects under the lifecycle rule with this ID. tagwright is leaving that rule enabled, for
    /// example because the table is a dry run.
    LeftRunning(String),
    /// The change to this tag key is held, because something else keeps changing the tag.
    Contested(String),
    Warning(String),
    /// tagwright may have overwritten a change that someone else made at about the same time.
    LostRace(String),
    Skipped(Skip),
    /// The resource was skipped, because it was not found.
    Missing(Absence),
    /// A rule could not be applied, because it needs a fact that is not available.
    Undecided(String),
    Info(String),
}

/// How serious a note is, from the most urgent to the least.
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
    /// The harm that the change would do.
    pub danger: String,
    /// Advice on how to avoid the harm, as a sentence that starts with a capital letter.
    pub safe_way: String,
    /// How to allow the change anyway. None if it cannot be allowed, and the user must correct the table instead.
    pub release: Option<Release>,
}

impl Hold {
    pub fn for_denied_key(key: &str) -> Self {
        Self {
            danger: format!("{key} is in the stack's DeniedTagKeys, so changing it could change who has access"),
            safe_way: "Remove this tag key from the table".into(),
            release: Some(Release::Line(format!("deploy the stack without `{key}` in DeniedTagKeys"))),
        }
    }

    pub fn for_abac(key: &str) -> Self {
        Self {
            danger: format!(
                "the bucket's tags decide access (ABAC), so a renamed or copied value in {key} could change who has access"
            ),
            safe_way: "Check the policies that read this key".into(),
            release: Some(Release::Line(format!("add {key} to the table's `allow_access_changes`"))),
        }
    }

    /// A hold caused by a mistake in the stored table. `validate` and `push` would refuse such a table.
    pub fn for_mistake(danger: String) -> Self {
        let safe_way = "Correct the table: `tagwright doctor` shows the line and the fix".into();
        Self { danger, safe_way, release: None }
    }
}

/// Why an undo leaves a tag or setting as it is.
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
            Self::UnknownForm => "this version of tagwright cannot read its journal entry",
        }
    }
}

/// Tells the user how to allow a held change, usually by adding a line to the table. The text completes a sentence that
/// starts with "To allow it, ".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Release {
    Line(String),
    /// An instruction that contains the resource's name, such as "add `stop_backups: [vol-123]` to the table". The text
    /// is split around the name, so that a plan can group holds that differ only by name.
    WithName {
        before: String,
        name: String,
        after: String,
    },
}

impl Note {
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::CallFailed(_) | Self::Impossible(_) | Self::NotApproved | Self::Rejected(_) => Urgency::Failed,
            Self::NotVisible(_) | Self::Awaited(_) | Self::Queued => Urgency::Deferred,
            Self::TableChanged | Self::UndoInProgress | Self::Interrupted => Urgency::Deferred,
            Self::Held(_) | Self::Contested(_) => Urgency::Held,
            Self::Warning(_) | Self::LostRace(_) | Self::BackupStops(_) | Self::LeftRunning(_) => Urgency::Warning,
            Self::Skipped(_) | Self::Missing(_) => Urgency::Skipped,
            Self::Undecided(_) | Self::Info(_) | Self::NotRestored { .. } => Urgency::Info,
        }
    }

    /// The error, if this note is about a call that AWS throttled.
    pub fn throttling(&self) -> Option<&CallError> {
        if let Self::CallFailed(error) = self { Some(error).filter(|_| error.fault == Fault::Throttled) } else { None }
    }

    /// A copy with the word `NAME` in place of the resource's name, so that notes that differ only by name can be
    /// grouped.
    pub fn for_any_resource(&self) -> Self {
        let mut note = self.clone();
        if let Self::Held(Hold { release: Some(Release::WithName { name, .. }), .. }) = &mut note {
            *name = "NAME".into();
        }
        note
    }

    /// The message without the prefix, such as "failed: ", that `Display` adds.
    pub fn text(&self) -> String {
        match self {
            Self::CallFailed(error) => error.to_string(),
            Self::NotApproved => "it now needs a change that the plan did not show; run the command again".into(),
            Self::NotVisible(error) => format!("it is not visible yet ({error})"),
            Self::Queued => "it is queued".into(),
            Self::TableChanged => {
                "the table has just changed, so this run makes no more changes with the old version".into()
            }
            Self::UndoInProgress => "changes wait until the undo finishes, unless they prevent data loss".into(),
            Self::Interrupted => "the run was interrupted before it reached this resource".into(),
            Self::Held(Hold { danger, safe_way, release }) => match release {
                None => format!("{danger}. {safe_way}"),
                Some(Release::Line(line)) => format!("{danger}. {safe_way}. To allow it, {line}"),
                Some(Release::WithName { before, name, after }) => {
                    format!("{danger}. {safe_way}. To allow it, {before}{name}{after}")
                }
            },
            Self::BackupStops(text) | Self::Rejected(text) => text.clone(),
            Self::NotRestored { what, why } => format!("{what} stays as it is, because {}", why.reason()),
            Self::LeftRunning(id) => format!("the lifecycle rule {id} stays, and goes on deleting objects"),
            Self::Contested(key) => format!(
                "{key} is contested: something else keeps changing this tag. tagwright restored it five times within \
                 an hour, and will leave it alone until that hour is over. Stop whatever changes the tag, or exclude \
                 this resource"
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
        let prefix = match self.urgency() {
            Urgency::Failed => "failed: ",
            Urgency::Deferred => "deferred: ",
            Urgency::Held => "held: ",
            Urgency::Warning => "warning: ",
            Urgency::Skipped => "skipped: ",
            Urgency::Info => "",
        };
        write!(f, "{prefix}{}", self.text())
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
