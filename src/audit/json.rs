//! An audit's JSON. Users store it and pass it back as a baseline, so fields may be added but never changed.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};

use super::backups::Source;
use super::baseline::EarlierFinding;
use super::results::{Audit, Audited, Evidence, Finding, Spend, Tallies, Tally};
use crate::model::{Place, Problem, UnavailableType};

#[derive(Serialize)]
pub struct AuditJson<'a> {
    time: DateTime<Utc>,
    resources: usize,
    compliant: usize,
    unknown: usize,
    without_parent: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    spend: Option<&'a Spend>,
    coverage: BTreeMap<&'static str, &'a Tallies>,
    backups: Backups<'a>,
    left_out: Vec<LeftOut<'a>>,
    unavailable: &'a [UnavailableType],
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    fixed: Option<&'a [EarlierFinding]>,
}

#[derive(Serialize)]
struct Backups<'a> {
    #[serde(flatten)]
    tally: Tally,
    evidence: &'a [Evidence],
}

#[derive(Serialize)]
struct LeftOut<'a> {
    reason: &'a str,
    count: usize,
    resources: Vec<Identity<'a>>,
}

#[derive(Serialize)]
struct Identity<'a> {
    #[serde(flatten)]
    place: &'a Place,
    #[serde(rename = "type")]
    kind: &'a str,
    id: &'a str,
}

impl<'a> Identity<'a> {
    fn of(resource: &'a Audited) -> Self {
        Self { place: &resource.place, kind: resource.kind, id: &resource.id }
    }
}

impl<'a> AuditJson<'a> {
    /// `fixed` is `None` if there is no baseline.
    pub fn new(audit: &'a Audit, fixed: Option<&'a [EarlierFinding]>) -> Self {
        let mut coverage =
            BTreeMap::from([("account", &audit.by_account), ("type", &audit.by_type), ("key", &audit.by_key)]);
        if audit.grouped_by.is_some() {
            coverage.insert("group", &audit.by_group);
        }
        let left_out = audit.left_out.iter().map(|(reason, resources)| LeftOut {
            reason,
            count: resources.len(),
            resources: resources.iter().map(Identity::of).collect(),
        });
        Self {
            time: audit.time,
            resources: audit.total.resources,
            compliant: audit.total.compliant,
            unknown: audit.total.unknown,
            without_parent: audit.without_parent,
            spend: audit.spend.as_ref(),
            coverage,
            backups: Backups { tally: audit.backups, evidence: &audit.evidence },
            left_out: left_out.collect(),
            unavailable: &audit.unavailable,
            findings: &audit.findings,
            fixed,
        }
    }
}

#[derive(Serialize)]
struct FindingJson<'a> {
    #[serde(flatten)]
    identity: Identity<'a>,
    rule: Option<&'a str>,
    problem: Problem,
    key: Option<&'a str>,
    detail: &'a str,
    apply_mends: bool,
    arn: Option<String>,
    name: Option<&'a str>,
    account_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    terraform_address: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<bool>,
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = FindingJson {
            identity: Identity::of(&self.resource),
            rule: self.rule.as_deref(),
            problem: self.breach.problem,
            key: self.subject.key(),
            detail: &self.breach.detail,
            apply_mends: self.breach.apply_mends,
            arn: self.resource.arn(),
            name: self.resource.name.as_deref(),
            account_name: self.resource.account_name.as_deref(),
            terraform_address: self.terraform_address(),
            cost: self.resource.cost.get(),
            new: self.is_new,
        };
        json.serialize(serializer)
    }
}

#[derive(Serialize)]
struct EvidenceJson<'a> {
    arn: Option<String>,
    ok: bool,
    source: Option<Source>,
    time: Option<DateTime<Utc>>,
    #[serde(flatten)]
    identity: Identity<'a>,
}

impl Serialize for Evidence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { resource, ok, source, time } = self;
        let json = EvidenceJson {
            arn: resource.arn(),
            ok: *ok,
            source: *source,
            time: *time,
            identity: Identity::of(resource),
        };
        json.serialize(serializer)
    }
}
