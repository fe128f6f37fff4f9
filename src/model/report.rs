//! What a run did, or would do: the function's reply and the source of all that the CLI prints.

use std::fmt;
use std::mem::take;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// In order of precedence: a resource has the first that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    Deferred,
    Held,
    Changed,
    Unchanged,
    Skipped,
}

impl Status {
    pub const ALL: [Status; 6] =
        [Self::Failed, Self::Deferred, Self::Held, Self::Changed, Self::Unchanged, Self::Skipped];

    pub fn word(self) -> &'static str {
        ["failed", "deferred", "held", "changed", "unchanged", "skipped"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Bucket,
    ManagedInstance,
    SnapshotPolicy,
    Activation,
    Event,
    Sweep,
}

impl Kind {
    pub fn word(self) -> &'static str {
        ["bucket", "managed_instance", "snapshot_policy", "activation", "event", "sweep"][self as usize]
    }

    pub fn noun(self) -> &'static str {
        ["bucket", "managed instance", "snapshot policy", "activation", "event", "sweep"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Tag,
    Lifecycle,
    Policy,
}

impl Subject {
    pub fn word(self) -> &'static str {
        ["tag", "lifecycle", "policy"][self as usize]
    }
}

/// `before` and `after` are null for "absent", and otherwise in the AWS CLI's shape.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub kind: Subject,
    pub key: String,
    pub before: Value,
    pub after: Value,
    /// Null when the change is pruning, which no rule asks for.
    pub rule: Option<String>,
    /// The change starts or widens the deletion of objects or snapshots.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deletes_data: bool,
}

impl Change {
    pub fn new<T: Serialize>(
        kind: Subject,
        key: &str,
        before: Option<T>,
        after: Option<T>,
        rule: Option<&str>,
    ) -> Self {
        let (before, after) = (serde_json::json!(before), serde_json::json!(after));
        Self { kind, key: key.into(), before, after, rule: rule.map(Into::into), deletes_data: false }
    }
}

/// Obstacles are values. In the report each is a line of text that starts with its kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    Failed(String),
    Deferred(String),
    Held(String),
    Warning(String),
    Skipped(String),
    /// Skipped, because there is no such resource.
    Missing(String),
    /// A rule needs a fact that cannot be had.
    Undecided(String),
    Info(String),
}

impl Note {
    pub fn interrupted() -> Self {
        Self::Deferred("the run was interrupted before its turn".into())
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(text) => write!(f, "failed: {text}"),
            Self::Deferred(text) => write!(f, "deferred: {text}"),
            Self::Held(text) => write!(f, "held: {text}"),
            Self::Warning(text) => write!(f, "warning: {text}"),
            Self::Skipped(text) | Self::Missing(text) => write!(f, "skipped: {text}"),
            Self::Undecided(text) | Self::Info(text) => f.write_str(text),
        }
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What happened to one resource.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub id: String,
    pub status: Status,
    pub changes: Vec<Change>,
    pub notes: Vec<Note>,
}

impl Outcome {
    pub fn new(kind: Kind, id: impl Into<String>, changes: Vec<Change>, notes: Vec<Note>) -> Self {
        let implied = notes.iter().filter_map(|note| match note {
            Note::Failed(_) => Some(Status::Failed),
            Note::Deferred(_) => Some(Status::Deferred),
            Note::Held(_) => Some(Status::Held),
            Note::Skipped(_) | Note::Missing(_) => Some(Status::Skipped),
            Note::Warning(_) | Note::Undecided(_) | Note::Info(_) => None,
        });
        let status = implied.chain((!changes.is_empty()).then_some(Status::Changed)).min().unwrap_or(Status::Unchanged);
        Self { kind, id: id.into(), status, changes, notes }
    }

    pub fn noted(kind: Kind, id: impl Into<String>, note: Note) -> Self {
        Self::new(kind, id, Vec::new(), vec![note])
    }

    pub fn skipped(kind: Kind, id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::noted(kind, id, Note::Skipped(reason.into()))
    }

    pub fn failed(kind: Kind, id: impl Into<String>, cause: impl fmt::Display) -> Self {
        Self::noted(kind, id, Note::Failed(cause.to_string()))
    }

    /// Even if a more urgent status hides it.
    pub fn is_held(&self) -> bool {
        self.notes.iter().any(|note| matches!(note, Note::Held(_)))
    }

    pub fn add(&mut self, note: Note) {
        self.notes.push(note);
        *self = Self::new(self.kind, take(&mut self.id), take(&mut self.changes), take(&mut self.notes));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub dry_run: bool,
    /// The parameter's version; none for a table from a file, or if the table was not needed.
    pub rules_version: Option<i64>,
    pub resources: Vec<Outcome>,
    pub signals: Signals,
    /// For an SQS batch, the ids of the items to deliver again.
    pub failed_items: Option<Vec<String>>,
}

/// What the metrics count besides statuses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signals {
    pub drift_repaired: usize,
    pub invalid_table: bool,
    pub registrations_without_id: usize,
}

impl Signals {
    pub fn count_repairs(&mut self, of_drift: bool, outcomes: &[Outcome]) {
        self.drift_repaired += outcomes.iter().filter(|outcome| of_drift && !outcome.changes.is_empty()).count();
    }
}

impl Report {
    /// Takes over what a report on one item of a batch says of the whole, and returns its resources.
    pub fn absorb(&mut self, part: Report) -> Vec<Outcome> {
        self.rules_version = part.rules_version.or(self.rules_version);
        self.signals.drift_repaired += part.signals.drift_repaired;
        self.signals.registrations_without_id += part.signals.registrations_without_id;
        part.resources
    }

    pub fn count(&self, status: Status) -> usize {
        self.resources.iter().filter(|outcome| outcome.status == status).count()
    }

    /// How many resources have a rule that is undecided. Their status does not show it.
    pub fn undecided(&self) -> usize {
        let is_undecided = |note: &Note| matches!(note, Note::Undecided(_));
        self.resources.iter().filter(|outcome| outcome.notes.iter().any(is_undecided)).count()
    }

    /// Names each failed resource with its call and cause, if any failed.
    pub fn failure(&self) -> Option<String> {
        const SHOWN: usize = 25;
        let causes = self.resources.iter().flat_map(|outcome| {
            let failures = outcome.notes.iter().filter(|note| matches!(note, Note::Failed(_)));
            failures.map(|note| format!("{} {} {note}", outcome.kind.noun(), outcome.id))
        });
        let mut causes: Vec<_> = causes.collect();
        if causes.len() > SHOWN {
            let more = causes.drain(SHOWN..).count();
            causes.push(format!("and {more} more, which the log names"));
        }
        (!causes.is_empty()).then(|| causes.join(" | "))
    }

    pub fn to_json(&self) -> Value {
        self.to_json_with(&self.resources)
    }

    /// The summary is of the whole report, whichever resources are shown.
    pub fn to_json_with(&self, resources: impl Serialize) -> Value {
        let mut summary: serde_json::Map<_, _> =
            Status::ALL.into_iter().map(|status| (status.word().into(), self.count(status).into())).collect();
        if self.undecided() > 0 {
            summary.insert("undecided".into(), self.undecided().into());
        }
        let mut json = serde_json::json!({
            "dry_run": self.dry_run,
            "rules_version": self.rules_version,
            "summary": summary,
            "resources": resources,
        });
        if let Some(ids) = &self.failed_items {
            json["batchItemFailures"] = ids.iter().map(|id| serde_json::json!({"itemIdentifier": id})).collect();
        }
        json
    }
}
