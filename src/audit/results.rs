//! The results of an audit: the findings, and compliance counts by account, type, tag key and group.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::backups::Source;
use crate::model::terraform::Managed;
use crate::model::{Assessment, Breach, Check, Checked, Place, Problem, Taggable, Tags, UnavailableType};
use crate::table::KindId;

const NO_VALUE: &str = "(none)";

/// A resource in an audit. A listing that failed counts as one resource, with the id `*`.
#[derive(Clone)]
pub struct Audited {
    pub place: Rc<Place>,
    /// The kind's name in reports, such as `bucket`. It is `account` for an account that could not be read.
    pub kind: &'static str,
    pub kind_id: Option<KindId>,
    pub id: String,
    /// The value of the `Name` tag.
    pub name: Option<String>,
    pub account_name: Option<String>,
    pub terraform: Managed,
    /// The resource's usage in the bill. `None` if no bill was read.
    pub cost: Cell<Option<f64>>,
}

impl Audited {
    pub fn new(place: Rc<Place>, kind: &'static str, kind_id: Option<KindId>, id: &str) -> Self {
        Self {
            place,
            kind,
            kind_id,
            id: id.into(),
            name: None,
            account_name: None,
            terraform: Managed::default(),
            cost: Cell::new(None),
        }
    }

    pub fn taggable(&self) -> Option<Taggable> {
        self.kind_id.filter(|_| self.id != "*")?.spec().taggable
    }

    pub fn arn(&self) -> Option<String> {
        self.taggable().map(|taggable| taggable.arn(&self.place, &self.id))
    }

    /// The account's id, with its name if that is known.
    pub fn account(&self) -> String {
        let id = &self.place.account_id;
        self.account_name.as_ref().map_or(id.clone(), |name| format!("{id} ({name})"))
    }

    fn order(&self) -> impl Ord {
        (&self.place, self.kind, &self.id)
    }
}

pub struct Finding {
    pub resource: Rc<Audited>,
    pub rule: Option<Rc<str>>,
    pub subject: Checked,
    pub breach: Breach,
    /// Whether the baseline lacks this finding. `None` if there is no baseline.
    pub is_new: Option<bool>,
}

impl Finding {
    /// Where the tag is set in Terraform's source, if Terraform manages it.
    pub fn terraform_address(&self) -> Option<&str> {
        let managed = &self.resource.terraform;
        Some(&self.subject.key().and_then(|key| managed.single_tag(key)).or(managed.all_tags())?.address)
    }
}

/// How one resource did against its requirements.
pub struct Judged {
    pub resource: Rc<Audited>,
    /// `None` if no requirement applies to the resource.
    pub result: Option<Compliance>,
    /// The result for each tag key, rename or backup that was checked.
    pub subjects: Vec<(Checked, Compliance)>,
    /// The resource's value for each fact that the audit groups by.
    pub groups: Vec<Option<String>>,
    /// The tags, kept only if the resource has a finding that a person must fix.
    pub tags: Tags,
    pub unique_id: Option<String>,
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compliance {
    Compliant,
    CompliantAfterApply,
    NotCompliant,
    Unknown,
}

impl Compliance {
    fn of(checks: &[Check]) -> Self {
        let each = checks.iter().filter_map(|check| check.breach.as_ref()).map(|breach| match breach {
            Breach { problem: Problem::Unknown, .. } => Self::Unknown,
            Breach { apply_mends: true, .. } => Self::CompliantAfterApply,
            _ => Self::NotCompliant,
        });
        each.max().unwrap_or(Self::Compliant)
    }
}

/// The newest backup of a resource that `require_backup` applies to.
pub struct Evidence {
    pub resource: Rc<Audited>,
    pub ok: bool,
    pub source: Option<Source>,
    pub time: Option<DateTime<Utc>>,
}

/// A type that was not listed in one place, or a whole place if `kind` is `None`.
pub struct Unlisted {
    pub place: Rc<Place>,
    pub kind: Option<KindId>,
    /// False if the listing was skipped on purpose.
    pub is_a_failure: bool,
}

/// The usage in one month's bill, split by what the audit found.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub month: String,
    pub currency: String,
    /// The sum of the five parts from `compliant` to `no_resource`.
    pub total: f64,
    pub compliant: f64,
    pub noncompliant: f64,
    pub unknown: f64,
    pub not_audited: f64,
    pub no_resource: f64,
    pub compliant_after_apply: f64,
    /// Tax, credits, discounts, fees and unused commitments. This is not part of `total`.
    pub other: f64,
    pub by_key: BTreeMap<String, KeySpend>,
    pub not_audited_by_service: BTreeMap<String, f64>,
    pub no_resource_by_service: BTreeMap<String, f64>,
}

/// The cost of the resources that meet the requirements for one tag key.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct KeySpend {
    pub now: f64,
    pub after_apply: f64,
}

/// Counts of the resources to which at least one requirement applies.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub resources: usize,
    pub compliant: usize,
    pub unknown: usize,
    /// The cost of all these resources, and of the compliant ones. `None` if no bill was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spend: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compliant_spend: Option<f64>,
}

#[derive(Default)]
pub struct Audit {
    pub time: DateTime<Utc>,
    /// The kinds of resource that the audit checks.
    pub kinds: Vec<KindId>,
    pub total: Tally,
    pub backups: Tally,
    pub without_parent: usize,
    /// The `--group-by` argument, as the user typed it. Its value is the first of each resource's `groups`.
    pub grouped_by: Option<String>,
    pub by_account: Tallies,
    pub by_type: Tallies,
    pub by_key: Tallies,
    pub by_group: Tallies,
    pub resources: Vec<Judged>,
    pub evidence: Vec<Evidence>,
    pub unlisted: Vec<Unlisted>,
    pub spend: Option<Spend>,
    pub findings: Vec<Finding>,
    /// The resources that the audit did not check, or did not check fully, grouped by the reason.
    pub left_out: BTreeMap<String, Vec<Audited>>,
    pub unavailable: Vec<UnavailableType>,
}

#[derive(Default, Serialize)]
pub struct Tallies(BTreeMap<String, Tally>);

/// Compliance grouped by one attribute, such as the account. The worst rows come first: by money if there is a bill,
/// and otherwise by the number of noncompliant resources.
pub struct Breakdown {
    pub title: String,
    pub rows: Vec<(String, Tally)>,
}

impl Tally {
    fn add(&mut self, result: Compliance, cost: Option<f64>) {
        let is_compliant = result == Compliance::Compliant;
        self.resources += 1;
        self.compliant += usize::from(is_compliant);
        self.unknown += usize::from(result == Compliance::Unknown);
        if let Some(cost) = cost {
            self.spend = Some(rounded(self.spend.unwrap_or(0.0) + cost));
            self.compliant_spend =
                Some(rounded(self.compliant_spend.unwrap_or(0.0) + if is_compliant { cost } else { 0.0 }));
        }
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

    fn breakdown(&self, by: &str) -> Breakdown {
        let mut rows: Vec<_> = self.0.iter().map(|(name, tally)| (name.clone(), *tally)).collect();
        let at_fault = |tally: &Tally| tally.spend.unwrap_or(0.0) - tally.compliant_spend.unwrap_or(0.0);
        rows.sort_by_key(|(_, tally)| Reverse(tally.resources - tally.compliant));
        rows.sort_by(|(_, one), (_, other)| at_fault(other).total_cmp(&at_fault(one)));
        Breakdown { title: format!("By {by}"), rows }
    }
}

/// Rounds money to ten decimal places, as bills do, so that JSON shows 0.3 and not 0.30000000000000004.
pub fn rounded(money: f64) -> f64 {
    (money * 1e10).round() / 1e10 + 0.0
}

impl Audit {
    pub fn new(time: DateTime<Utc>, kinds: Vec<KindId>, grouped_by: Option<String>) -> Self {
        Self { time, kinds, grouped_by, ..Self::default() }
    }

    pub fn add(&mut self, resource: Audited, assessment: Assessment) -> Rc<Audited> {
        let Assessment { mut checks, unchecked, lacks_parent, groups, tags, unique_id, .. } = assessment;
        self.without_parent += usize::from(lacks_parent);
        let has_a_requirement = checks.iter().any(|check| !matches!(check.subject, Checked::Rename(_)));
        let result = Compliance::of(&checks);
        checks.sort_by(|one, other| one.subject.cmp(&other.subject));
        let same_subjects = checks.chunk_by(|one, other| one.subject == other.subject);
        let mut subjects: BTreeMap<_, _> =
            same_subjects.map(|same| (same[0].subject.clone(), Compliance::of(same))).collect();
        // Several rules may have requirements for one tag key. If one is met but another could not be checked, the key
        // counts as unknown and not as compliant.
        for subject in unchecked {
            let result = subjects.entry(subject).or_insert(Compliance::Unknown);
            if *result == Compliance::Compliant {
                *result = Compliance::Unknown;
            }
        }
        let resource = Rc::new(resource);
        self.resources.push(Judged {
            resource: resource.clone(),
            result: has_a_requirement.then_some(result),
            subjects: subjects.into_iter().collect(),
            groups,
            tags: tags.filter(|_| result >= Compliance::NotCompliant).unwrap_or_default(),
            unique_id,
        });
        self.findings.extend(checks.into_iter().filter_map(|Check { rule, subject, breach }| {
            Some(Finding { resource: resource.clone(), rule, subject, breach: breach?, is_new: None })
        }));
        resource
    }

    /// Works out every tally from the resources. Call this again once the resources have their costs.
    pub fn count(&mut self) {
        self.total = Tally::default();
        self.backups = Tally::default();
        for tallies in [&mut self.by_account, &mut self.by_type, &mut self.by_key, &mut self.by_group] {
            tallies.0.clear();
        }
        for Judged { resource, result, subjects, groups, .. } in &self.resources {
            let cost = resource.cost.get();
            if let Some(result) = *result {
                let group = groups.first().and_then(Option::as_deref).unwrap_or(NO_VALUE);
                self.total.add(result, cost);
                self.by_account.of(&resource.place.account_id).add(result, cost);
                self.by_type.of(resource.kind).add(result, cost);
                self.by_group.of(group).add(result, cost);
            }
            for (subject, result) in subjects {
                match subject {
                    Checked::Tag(key) => self.by_key.of(key).add(*result, cost),
                    Checked::Backup => self.backups.add(*result, cost),
                    Checked::Rename(_) | Checked::Everything => {}
                }
            }
        }
    }

    pub fn leave_out(&mut self, reason: &str, resource: Audited) {
        self.left_out.entry(reason.into()).or_default().push(resource);
    }

    pub fn left_out_count(&self) -> usize {
        self.left_out.values().map(Vec::len).sum()
    }

    /// Sorts the findings with the dearest first, and otherwise with the most serious first.
    pub fn put_the_worst_first(&mut self) {
        fn order(finding: &Finding) -> impl Ord {
            (finding.breach.problem, finding.resource.order())
        }
        let cost = |finding: &Finding| finding.resource.cost.get().unwrap_or(0.0);
        self.findings
            .sort_by(|one, other| cost(other).total_cmp(&cost(one)).then_with(|| order(one).cmp(&order(other))));
        self.evidence.sort_by(|one, other| (one.ok, one.resource.order()).cmp(&(other.ok, other.resource.order())));
        for resources in self.left_out.values_mut() {
            resources.sort_by(|one, other| one.order().cmp(&other.order()));
        }
    }

    /// The dearest resources that `apply` will not fix, each with the findings that a person must fix.
    pub fn to_fix_first(&self, limit: usize) -> Vec<(&Audited, Vec<&Finding>)> {
        let mut dearest: Vec<(&Audited, Vec<&Finding>)> = Vec::new();
        let lasting =
            self.findings.iter().filter(|each| !each.breach.apply_mends && each.breach.problem != Problem::Unknown);
        for finding in lasting.take_while(|finding| finding.resource.cost.get() > Some(0.0)) {
            match dearest.iter().position(|(resource, _)| std::ptr::eq(*resource, &*finding.resource)) {
                Some(known) => dearest[known].1.push(finding),
                None if dearest.len() < limit => dearest.push((&finding.resource, vec![finding])),
                None => {}
            }
        }
        dearest
    }

    pub fn breakdowns(&self) -> Vec<Breakdown> {
        let mut accounts = self.by_account.breakdown("account");
        let named: BTreeMap<_, _> =
            self.resources.iter().map(|each| (&each.resource.place.account_id, &each.resource)).collect();
        for (id, _) in &mut accounts.rows {
            *id = named[id].account();
        }
        let mut all = vec![accounts, self.by_type.breakdown("type"), self.by_key.breakdown("key")];
        if let Some(fact) = &self.grouped_by {
            all.push(self.by_group.breakdown(fact));
        }
        if self.backups.resources > 0 {
            all.push(Breakdown { title: "Backups".into(), rows: vec![("resources".into(), self.backups)] });
        }
        all.retain(|breakdown| !breakdown.rows.is_empty());
        all
    }

    pub fn fixed_by_apply(&self) -> usize {
        self.findings.iter().filter(|finding| finding.breach.apply_mends).count()
    }
}

impl Finding {
    /// The problem in a few words, such as "Team is missing".
    pub fn headline(&self) -> String {
        self.breach.problem.headline(self.subject.key())
    }
}
