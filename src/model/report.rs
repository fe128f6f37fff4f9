//! The report of what a run did, or would do. The Lambda function returns it as JSON, and the CLI prints it as text.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, json};

use super::dependent::Dependent;
use super::terraform::SourceEdits;
use super::{Assessment, Change, Note, Place, Skip, TagCounts, Urgency, Wait};
use crate::log;

/// A resource's overall result. If several statuses apply, the resource gets the one that is listed first.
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
        match self {
            Self::Failed => "failed",
            Self::Deferred => "deferred",
            Self::Held => "held",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
            Self::Skipped => "skipped",
        }
    }
}

/// The result for one resource. An event or a sweep that is skipped or fails as a whole also gets an outcome.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The kind of resource, such as `bucket`. If the outcome is not about a resource, this is `event`, `sweep` or
    /// `account`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub id: String,
    #[serde(flatten)]
    pub place: Rc<Place>,
    pub status: Status,
    pub changes: Vec<Change>,
    pub notes: Vec<Note>,
    /// The changes that are left to Terraform's source. They do not affect the status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terraform: Option<Box<SourceEdits>>,
    /// The results of checking `require_tags` and `require_backup`. An audit reads them in the progress callback. They
    /// are dropped before the outcome goes into the report.
    #[serde(skip)]
    pub assessment: Option<Box<Assessment>>,
}

impl Outcome {
    pub fn new(place: &Rc<Place>, (kind, id): (&'static str, &str), changes: Vec<Change>, notes: Vec<Note>) -> Self {
        let status = status_of(&changes, &notes);
        Self { place: place.clone(), kind, id: id.into(), status, changes, notes, terraform: None, assessment: None }
    }

    /// An outcome with one note and no changes.
    pub fn noted(place: &Rc<Place>, subject: (&'static str, &str), note: impl Into<Note>) -> Self {
        Self::new(place, subject, Vec::new(), vec![note.into()])
    }

    pub fn add(&mut self, note: impl Into<Note>) {
        self.notes.push(note.into());
        self.status = status_of(&self.changes, &self.notes);
    }

    /// Reports throttled calls as deferred instead of failed. Use this only if a follow-up job is certain to retry
    /// them.
    pub fn defer_throttling(&mut self) {
        for note in &mut self.notes {
            if let Some(error) = note.throttling() {
                *note = Note::Awaited(Wait::Throttled(error.clone()));
            }
        }
        self.status = status_of(&self.changes, &self.notes);
    }

    /// True if any note has this urgency, even if a more urgent note decides the status.
    pub fn has(&self, urgency: Urgency) -> bool {
        self.notes.iter().any(|note| note.urgency() == urgency)
    }

    pub fn stops_a_backup(&self) -> bool {
        self.notes.iter().any(|note| matches!(note, Note::BackupStops(_)))
    }

    pub fn deletes_data(&self) -> bool {
        self.changes.iter().any(|change| change.deletes_data)
    }
}

fn status_of(changes: &[Change], notes: &[Note]) -> Status {
    match notes.iter().map(Note::urgency).filter(|urgency| *urgency != Urgency::Warning).min() {
        Some(Urgency::Failed) => Status::Failed,
        Some(Urgency::Deferred) => Status::Deferred,
        Some(Urgency::Held) => Status::Held,
        _ if !changes.is_empty() => Status::Changed,
        Some(Urgency::Skipped) => Status::Skipped,
        _ => Status::Unchanged,
    }
}

/// An outcome's `kind` as it is written in a sentence, such as "managed instance".
pub fn noun(kind: &str) -> String {
    kind.replace('_', " ")
}

/// The outcomes of one invocation or CLI command.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub dry_run: bool,
    /// The version of the table's SSM parameter. None if the table came from a file, or was not needed.
    pub rules_version: Option<i64>,
    /// True if the output must show each resource's account and region. For example, this is set when the table has an
    /// `accounts` section.
    pub spans_places: bool,
    pub resources: Vec<Outcome>,
    /// One `(status, has an undecided rule)` pair for each resource that `shorten` dropped, so that totals stay
    /// correct.
    pub omitted: Vec<(Status, bool)>,
    /// Counts the tag changes of the resources that `shorten` dropped from the report.
    pub omitted_tags: TagCounts,
    /// The names of the rules that matched no resource. Filled in only by a plan that covers the whole region.
    pub unmatched_rules: Vec<Rc<str>>,
    /// Resource types that a wildcard in the table selects, but that AWS does not offer in an account and region. There
    /// is one entry for each type and place.
    pub unavailable: Vec<UnavailableType>,
    /// What depends on the tags that the table changes. Only the CLI fills this in.
    pub dependents: Vec<Dependent>,
    pub signals: Signals,
    /// For an SQS batch, the ids of the messages that SQS must deliver again.
    pub failed_items: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct UnavailableType {
    #[serde(rename = "type")]
    pub name: String,
    #[serde(flatten)]
    pub place: Rc<Place>,
    /// The error that AWS returned when tagwright tried to list resources of this type.
    pub reason: String,
}

impl UnavailableType {
    /// If the outcome says that AWS does not offer a resource type, returns that type with its place and AWS's error.
    pub fn of(outcome: &Outcome) -> Option<Self> {
        let [Note::Skipped(Skip::Unavailable(error))] = &outcome.notes[..] else { return None };
        Some(Self { name: outcome.id.clone(), place: outcome.place.clone(), reason: error.to_string() })
    }

    /// Counts the distinct types in `all`. A type that is unavailable in several places counts once.
    pub fn count(all: &[Self]) -> usize {
        all.iter().map(|each| &each.name).collect::<BTreeSet<_>>().len()
    }
}

/// The values for CloudWatch metrics, other than the counts of statuses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signals {
    pub drift_repaired: usize,
    pub invalid_table: bool,
    /// The number of creation events that did not say which resource was created.
    pub creations_without_id: usize,
    /// The number of resources that still violate `require_tags` after a sweep.
    pub noncompliant: usize,
    /// Counts `Note::Contested`: tags that something else keeps changing.
    pub contested: usize,
    /// Counts `Note::LostRace`: writes that may have overwritten someone else's.
    pub lost_races: usize,
}

fn status_and_undecided(outcome: &Outcome) -> (Status, bool) {
    (outcome.status, outcome.notes.iter().any(|note| matches!(note, Note::Undecided(_))))
}

impl Report {
    /// Creates a report that contains only `resources`. It copies this report's display settings, `dry_run` and
    /// `spans_places`.
    pub fn of_only(&self, resources: Vec<Outcome>) -> Self {
        Self { dry_run: self.dry_run, spans_places: self.spans_places, resources, ..Self::default() }
    }

    fn all_statuses(&self) -> impl Iterator<Item = (Status, bool)> {
        self.resources.iter().map(status_and_undecided).chain(self.omitted.iter().copied())
    }

    pub fn count(&self, wanted: Status) -> usize {
        self.all_statuses().filter(|(status, _)| *status == wanted).count()
    }

    /// The number of resources for which a rule is undecided, because it needs a fact that is not available. This is
    /// not one of the statuses, so it is counted separately.
    pub fn undecided(&self) -> usize {
        self.all_statuses().filter(|(_, undecided)| *undecided).count()
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.resources.iter().flat_map(|outcome| &outcome.changes)
    }

    pub fn tag_counts(&self) -> TagCounts {
        let mut counts = self.omitted_tags;
        self.changes().for_each(|change| counts.add(change));
        counts
    }

    /// Drops the least urgent resources until the rest fit in `max_bytes`. The totals still include the dropped ones.
    pub fn shorten(&mut self, max_bytes: usize) {
        self.resources.sort_by_key(|outcome| outcome.status);
        let mut used = 0;
        let dropped = self.resources.extract_if(.., |outcome| {
            used += log::size(outcome) + 1;
            used > max_bytes
        });
        for outcome in dropped {
            outcome.changes.iter().for_each(|change| self.omitted_tags.add(change));
            self.omitted.push(status_and_undecided(&outcome));
        }
    }

    /// An error message that lists the failed resources by cause. None if no resource failed.
    pub fn failure(&self) -> Option<String> {
        const SHOWN: usize = 25;
        let failed = self.count(Status::Failed);
        let shown = self.resources.iter().filter(|outcome| outcome.status == Status::Failed).take(SHOWN);
        let mut by_cause: Vec<(String, Vec<String>)> = Vec::new();
        for outcome in shown.clone() {
            let place = if self.spans_places { format!(" in {}", outcome.place) } else { String::new() };
            let resource = format!("{} {}{place}", noun(outcome.kind), outcome.id);
            for cause in
                outcome.notes.iter().filter(|note| note.urgency() == Urgency::Failed).take(3).map(Note::to_string)
            {
                match by_cause.iter_mut().find(|(known, _)| *known == cause) {
                    Some((_, resources)) => resources.push(resource.clone()),
                    None => by_cause.push((cause, vec![resource.clone()])),
                }
            }
        }
        let mut causes =
            Vec::from_iter(by_cause.iter().map(|(cause, resources)| format!("{} {cause}", resources.join(", "))));
        if let more @ 1.. = failed - shown.count() {
            causes.push(format!("and {more} more, which are listed in the log"));
        }
        (failed > 0).then(|| causes.join(" | "))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut summary: Map<_, _> =
            Status::ALL.iter().map(|each| (each.word().into(), self.count(*each).into())).collect();
        if self.undecided() > 0 {
            summary.insert("undecided".into(), self.undecided().into());
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("dry_run", &self.dry_run)?;
        map.serialize_entry("rules_version", &self.rules_version)?;
        map.serialize_entry("summary", &summary)?;
        map.serialize_entry("tag_changes", &self.tag_counts())?;
        map.serialize_entry("resources", &self.resources)?;
        map.serialize_entry("unavailable", &self.unavailable)?;
        if !self.unmatched_rules.is_empty() {
            map.serialize_entry("unmatched_rules", &self.unmatched_rules)?;
        }
        if !self.dependents.is_empty() {
            map.serialize_entry("dependents", &self.dependents)?;
        }
        if !self.omitted.is_empty() {
            map.serialize_entry("resources_omitted", &self.omitted.len())?;
        }
        if let Some(ids) = &self.failed_items {
            let items: Vec<_> = ids.iter().map(|id| json!({"itemIdentifier": id})).collect();
            map.serialize_entry("batchItemFailures", &items)?;
        }
        map.end()
    }
}
