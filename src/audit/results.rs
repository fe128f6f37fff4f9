//! The results of an audit: the findings, and compliance counts by account, type, tag key and group.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::model::{Assessment, Breach, Check, Checked, Place, Problem, UnavailableType};

const NO_VALUE: &str = "(none)";

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Audited {
    #[serde(flatten)]
    pub place: Rc<Place>,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub id: String,
}

pub struct Finding {
    pub resource: Rc<Audited>,
    pub rule: Option<Rc<str>>,
    pub subject: Checked,
    pub breach: Breach,
}

/// Counts of the resources to which at least one requirement applies.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub resources: usize,
    pub compliant: usize,
    pub unknown: usize,
}

#[derive(Default)]
pub struct Audit {
    pub time: DateTime<Utc>,
    pub total: Tally,
    pub backups: Tally,
    pub without_parent: usize,
    /// The `--group-by` argument, as the user typed it.
    pub grouped_by: Option<String>,
    by_account: Tallies,
    by_type: Tallies,
    by_key: Tallies,
    by_group: Tallies,
    pub findings: Vec<Finding>,
    /// The resources that the audit did not check, or did not check fully, grouped by the reason.
    pub left_out: BTreeMap<String, Vec<Audited>>,
    pub unavailable: Vec<UnavailableType>,
}

#[derive(Default, Serialize)]
struct Tallies(BTreeMap<String, Tally>);

/// Compliance grouped by one attribute, such as the account. Rows with the most noncompliant resources come first.
pub struct Breakdown<'a> {
    pub title: String,
    pub rows: Vec<(&'a str, Tally)>,
}

impl Tally {
    fn add<'a>(&mut self, checks: impl Iterator<Item = &'a Check>) {
        let mut problems = checks.filter_map(|check| check.breach.as_ref()).map(|breach| breach.problem).peekable();
        self.resources += 1;
        self.compliant += usize::from(problems.peek().is_none());
        self.unknown += usize::from(problems.any(|problem| problem == Problem::Unknown));
    }

    pub fn breaking(&self) -> usize {
        self.resources - self.compliant - self.unknown
    }

    /// Returns the percentage of compliant resources. It is rounded down, so 100 is shown only if every resource
    /// complies.
    pub fn percent(&self) -> usize {
        (100 * self.compliant).checked_div(self.resources).unwrap_or_default()
    }
}

impl Tallies {
    fn of(&mut self, name: &str) -> &mut Tally {
        self.0.entry(name.into()).or_default()
    }

    fn breakdown(&self, by: &str) -> Breakdown<'_> {
        let mut rows: Vec<_> = self.0.iter().map(|(name, tally)| (name.as_str(), *tally)).collect();
        rows.sort_by_key(|(_, tally)| Reverse(tally.resources - tally.compliant));
        Breakdown { title: format!("By {by}"), rows }
    }
}

impl Audit {
    pub fn new(time: DateTime<Utc>, grouped_by: Option<String>) -> Self {
        Self { time, grouped_by, ..Self::default() }
    }

    pub fn add(
        &mut self,
        resource: Audited,
        Assessment { mut checks, mut unchecked, lacks_parent, group, .. }: Assessment,
    ) {
        self.without_parent += usize::from(lacks_parent);
        if checks.iter().any(|check| !matches!(check.subject, Checked::Rename(_))) {
            self.total.add(checks.iter());
            self.by_account.of(&resource.place.account_id).add(checks.iter());
            self.by_type.of(resource.kind).add(checks.iter());
            self.by_group.of(group.as_deref().unwrap_or(NO_VALUE)).add(checks.iter());
        }
        checks.sort_by(|one, other| one.subject.cmp(&other.subject));
        for same_subject in checks.chunk_by(|one, other| one.subject == other.subject) {
            // Several rules may have requirements for the same tag key. If one is met but another could not be checked,
            // leave the key in `unchecked`, so that it is counted as unknown and not as compliant.
            let subject = &same_subject[0].subject;
            if same_subject.iter().any(|check| check.breach.is_some()) || !unchecked.contains(subject) {
                unchecked.retain(|other| other != subject);
                if let Some(tally) = self.tally_of(subject) {
                    tally.add(same_subject.iter());
                }
            }
        }
        unchecked.sort();
        unchecked.dedup();
        for subject in &unchecked {
            if let Some(tally) = self.tally_of(subject) {
                tally.resources += 1;
                tally.unknown += 1;
            }
        }
        let resource = Rc::new(resource);
        self.findings.extend(checks.into_iter().filter_map(|Check { rule, subject, breach }| {
            Some(Finding { resource: resource.clone(), rule, subject, breach: breach? })
        }));
    }

    fn tally_of(&mut self, subject: &Checked) -> Option<&mut Tally> {
        match subject {
            Checked::Tag(key) => Some(self.by_key.of(key)),
            Checked::Backup => Some(&mut self.backups),
            Checked::Rename(_) | Checked::Everything => None,
        }
    }

    pub fn leave_out(&mut self, reason: &str, resource: Audited) {
        self.left_out.entry(reason.into()).or_default().push(resource);
    }

    pub fn left_out_count(&self) -> usize {
        self.left_out.values().map(Vec::len).sum()
    }

    pub fn put_the_worst_first(&mut self) {
        fn order(Finding { resource, breach, .. }: &Finding) -> impl Ord {
            (breach.problem, &resource.place, resource.kind, &resource.id)
        }
        self.findings.sort_by(|one, other| order(one).cmp(&order(other)));
        self.left_out.values_mut().for_each(|resources| resources.sort());
    }

    pub fn breakdowns(&self) -> Vec<Breakdown<'_>> {
        let mut all =
            vec![self.by_account.breakdown("account"), self.by_type.breakdown("type"), self.by_key.breakdown("key")];
        if let Some(fact) = &self.grouped_by {
            all.push(self.by_group.breakdown(fact));
        }
        if self.backups.resources > 0 {
            all.push(Breakdown { title: "Backups".into(), rows: vec![("resources", self.backups)] });
        }
        all.retain(|breakdown| !breakdown.rows.is_empty());
        all
    }

    pub fn fixed_by_apply(&self) -> usize {
        self.findings.iter().filter(|finding| finding.breach.apply_mends).count()
    }
}

/// The fields of a finding in JSON and CSV output.
#[derive(Serialize)]
struct FindingRow<'a> {
    account_id: &'a str,
    region: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    id: &'a str,
    rule: Option<&'a str>,
    problem: Problem,
    key: Option<&'a str>,
    detail: &'a str,
    apply_mends: bool,
}

impl Finding {
    pub const COLUMNS: [&str; 9] =
        ["account_id", "region", "type", "id", "rule", "problem", "key", "detail", "apply_mends"];

    /// Returns the finding's cells, in the order of `COLUMNS`.
    pub fn cells(&self) -> [&str; 9] {
        let FindingRow { account_id, region, kind, id, rule, problem, key, detail, apply_mends } = self.row();
        let fixes = if apply_mends { "true" } else { "false" };
        [account_id, region, kind, id, rule.unwrap_or_default(), problem.word(), key.unwrap_or_default(), detail, fixes]
    }

    fn row(&self) -> FindingRow<'_> {
        let Audited { place, kind, id } = &*self.resource;
        let Breach { problem, detail, apply_mends } = &self.breach;
        FindingRow {
            account_id: &place.account_id,
            region: &place.region,
            kind,
            id,
            rule: self.rule.as_deref(),
            problem: *problem,
            key: self.subject.key(),
            detail,
            apply_mends: *apply_mends,
        }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.row().serialize(serializer)
    }
}

impl Serialize for Audit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut coverage =
            BTreeMap::from([("account", &self.by_account), ("type", &self.by_type), ("key", &self.by_key)]);
        if self.grouped_by.is_some() {
            coverage.insert("group", &self.by_group);
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("resources", &self.total.resources)?;
        map.serialize_entry("compliant", &self.total.compliant)?;
        map.serialize_entry("unknown", &self.total.unknown)?;
        map.serialize_entry("without_parent", &self.without_parent)?;
        map.serialize_entry("coverage", &coverage)?;
        map.serialize_entry("backups", &self.backups)?;
        let left_out = self.left_out.iter().map(|(reason, resources)| {
            let count = resources.len();
            serde_json::json!({"reason": reason, "count": count, "resources": resources})
        });
        map.serialize_entry("left_out", &Vec::from_iter(left_out))?;
        map.serialize_entry("unavailable", &self.unavailable)?;
        map.serialize_entry("findings", &self.findings)?;
        map.end()
    }
}
