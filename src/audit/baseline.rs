//! Compares an audit with the JSON of an earlier one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::results::{Audit, Audited, Compliance, Judged, Spend};
use crate::model::{Checked, Place, Problem};
use crate::table::{KindId, Table};

/// The parts of an earlier audit that are needed. Release 0.1 wrote neither `time` nor `spend`.
#[derive(Deserialize)]
pub struct Baseline {
    pub time: Option<DateTime<Utc>>,
    pub resources: usize,
    pub compliant: usize,
    pub spend: Option<Spend>,
    pub findings: Vec<EarlierFinding>,
}

#[derive(Serialize, Deserialize)]
pub struct EarlierFinding {
    pub account_id: String,
    pub region: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub rule: Option<String>,
    pub problem: Problem,
    pub key: Option<String>,
    #[serde(default)]
    pub detail: String,
    pub arn: Option<String>,
    pub name: Option<String>,
    pub account_name: Option<String>,
}

/// A resource's account, region, type and id.
type ResourceKey<'a> = [&'a str; 4];

fn key_of(resource: &Audited) -> ResourceKey<'_> {
    [&resource.place.account_id, &resource.place.region, resource.kind, &resource.id]
}

impl EarlierFinding {
    fn resource(&self) -> ResourceKey<'_> {
        [&self.account_id, &self.region, &self.kind, &self.id]
    }

    fn identity(&self) -> (ResourceKey<'_>, &str, Option<&str>) {
        (self.resource(), self.problem.word(), self.key.as_deref())
    }

    /// True if this audit has checked what the finding was about. A requirement that was dropped is not a fix.
    fn was_checked_in(&self, judged: &Judged, table: &Table) -> bool {
        let is_known = |wanted: &dyn Fn(&Checked) -> bool| {
            judged.subjects.iter().any(|(subject, result)| wanted(subject) && *result != Compliance::Unknown)
        };
        match self.problem {
            Problem::Missing | Problem::WrongValue => {
                is_known(&|subject| matches!(subject, Checked::Tag(_)) && subject.key() == self.key.as_deref())
            }
            Problem::NoBackup => is_known(&|subject| *subject == Checked::Backup),
            Problem::Conflict if !self.is_still_renamed(judged, table) => false,
            Problem::Conflict | Problem::Unknown => judged.result != Some(Compliance::Unknown),
        }
    }

    fn is_still_renamed(&self, judged: &Judged, table: &Table) -> bool {
        let rules = judged.resource.kind_id.and_then(|kind| table.tag_rules(kind));
        let mut keys = rules.into_iter().flat_map(|rules| &rules.list).flat_map(|rule| rule.renames.written());
        keys.any(|key| self.key.as_deref() == Some(key))
    }
}

impl Audit {
    /// Marks each finding as new or not, and returns the earlier findings that are fixed. `swept` has the places in
    /// which this audit listed every resource, so that a resource which it did not see there is gone.
    pub fn compare_with(
        &mut self,
        mut earlier: Vec<EarlierFinding>,
        swept: &BTreeSet<Rc<Place>>,
        table: &Table,
    ) -> Vec<EarlierFinding> {
        let before: HashSet<_> = earlier.iter().map(EarlierFinding::identity).collect();
        for finding in &mut self.findings {
            let identity = (key_of(&finding.resource), finding.breach.problem.word(), finding.subject.key());
            finding.is_new = Some(!before.contains(&identity));
        }
        let each =
            self.findings.iter().map(|each| (key_of(&each.resource), each.breach.problem.word(), each.subject.key()));
        let now: HashSet<_> = each.collect();
        let judged: HashMap<_, _> = self.resources.iter().map(|each| (key_of(&each.resource), each)).collect();
        let left_out: HashSet<_> = self.left_out.values().flatten().map(key_of).collect();
        let mut listed = HashMap::new();
        earlier.retain(|finding| match judged.get(&finding.resource()) {
            _ if now.contains(&finding.identity()) => false,
            Some(judged) => finding.was_checked_in(judged, table),
            None if left_out.contains(&finding.resource()) => false,
            None => {
                let place = Place::new(&finding.account_id, &finding.region);
                let Some(kind) = KindId::of_word(&finding.kind) else { return false };
                *listed.entry((place, kind)).or_insert_with_key(|(place, kind)| self.has_listed(place, *kind, swept))
            }
        });
        earlier
    }

    fn has_listed(&self, place: &Place, kind: KindId, swept: &BTreeSet<Rc<Place>>) -> bool {
        let is_global = kind.spec().taggable.is_some_and(|taggable| taggable.is_global);
        let in_account = |other: &Place| other.account_id == place.account_id;
        let is_here = |other: &Place| in_account(other) && (is_global || other.region == place.region);
        let was_missed = self.unlisted.iter().any(|unlisted| match unlisted.kind {
            Some(other) => other == kind && is_here(&unlisted.place),
            None => in_account(&unlisted.place),
        });
        let is_unavailable = self.unavailable.iter().any(|each| each.name == kind.spec().word && is_here(&each.place));
        // An audit reads global types in just one of the table's regions, which `--in` may have left out.
        let has_seen_global =
            || self.resources.iter().any(|each| each.resource.kind_id == Some(kind) && is_here(&each.resource.place));
        let was_swept = swept.contains(place) || is_global && has_seen_global();
        self.kinds.contains(&kind) && was_swept && !was_missed && !is_unavailable
    }
}
