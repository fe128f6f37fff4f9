//! Adds up a bill's usage for each audited resource, and splits the total by what the audit found.

use foldhash::HashMap;

use super::bill_ids::{BillIds, Match};
use super::results::{Audit, Compliance, Spend, rounded};
use crate::bills::{Month, Sink, Usage};
use crate::model::Checked;

/// The sums so far. They take memory for each audited resource and each service, however many lines the bill has.
pub struct Sums {
    ids: BillIds,
    /// One sum for each of `Audit::resources`.
    by_resource: Vec<f64>,
    unlisted: f64,
    not_audited: ByService,
    no_resource: ByService,
}

#[derive(Default)]
struct ByService(HashMap<String, f64>);

impl ByService {
    fn add(&mut self, service: &str, cost: f64) {
        match self.0.get_mut(service) {
            Some(sum) => *sum += cost,
            None => drop(self.0.insert(service.into(), cost)),
        }
    }

    /// Merges a service's product code with its name in ARNs, such as `AmazonEC2` with `ec2`.
    fn by_short_name(self) -> std::collections::BTreeMap<String, f64> {
        let mut sums = std::collections::BTreeMap::new();
        for (service, cost) in std::collections::BTreeMap::from_iter(self.0) {
            let short = service.trim_start_matches("Amazon").trim_start_matches("AWS").trim().to_lowercase();
            *sums.entry(if short == "datatransfer" { "data transfer".into() } else { short }).or_default() += cost;
        }
        sums.values_mut().for_each(|sum| *sum = rounded(*sum));
        sums
    }
}

impl Sums {
    pub fn new(audit: &Audit) -> Self {
        Self {
            ids: BillIds::new(audit),
            by_resource: vec![0.0; audit.resources.len()],
            unlisted: 0.0,
            not_audited: ByService::default(),
            no_resource: ByService::default(),
        }
    }
}

impl Sink for Sums {
    fn add(&mut self, usage: Usage) {
        match usage.resource.map(|id| self.ids.find(usage, id)) {
            Some(Match::Resource(position)) => self.by_resource[position] += usage.cost,
            Some(Match::Unlisted) => self.unlisted += usage.cost,
            Some(Match::Other(service)) => self.not_audited.add(service, usage.cost),
            None => self.no_resource.add(usage.service, usage.cost),
        }
    }

    fn clear(&mut self) {
        self.by_resource.fill(0.0);
        self.unlisted = 0.0;
        self.not_audited.0.clear();
        self.no_resource.0.clear();
    }
}

impl Audit {
    pub fn add_costs(&mut self, Month { name, currency, other, usage: mut sums }: Month<Sums>) {
        let mut spend = Spend { month: name, currency, other, unknown: sums.unlisted, ..Spend::default() };
        for (judged, &cost) in self.resources.iter().zip(&sums.by_resource) {
            let Some(taggable) = judged.resource.taggable() else { continue };
            judged.resource.cost.set(Some(rounded(cost)));
            match judged.result {
                Some(Compliance::Compliant) => spend.compliant += cost,
                Some(Compliance::CompliantAfterApply | Compliance::NotCompliant) => spend.noncompliant += cost,
                Some(Compliance::Unknown) => spend.unknown += cost,
                None => sums.not_audited.add(taggable.service, cost),
            }
            if judged.result.is_some_and(|result| result <= Compliance::CompliantAfterApply) {
                spend.compliant_after_apply += cost;
            }
            for (subject, result) in &judged.subjects {
                let Checked::Tag(key) = subject else { continue };
                let of_key = spend.by_key.entry(key.to_string()).or_default();
                of_key.now += if *result == Compliance::Compliant { cost } else { 0.0 };
                of_key.after_apply += if *result <= Compliance::CompliantAfterApply { cost } else { 0.0 };
            }
        }
        spend.not_audited_by_service = sums.not_audited.by_short_name();
        spend.no_resource_by_service = sums.no_resource.by_short_name();
        spend.not_audited = spend.not_audited_by_service.values().sum();
        spend.no_resource = spend.no_resource_by_service.values().sum();
        spend.total = spend.compliant + spend.noncompliant + spend.unknown + spend.not_audited + spend.no_resource;
        spend.round();
        self.spend = Some(spend);
        self.count();
        self.put_the_worst_first();
    }
}

impl Spend {
    fn round(&mut self) {
        let parts = [
            &mut self.compliant,
            &mut self.noncompliant,
            &mut self.unknown,
            &mut self.not_audited,
            &mut self.no_resource,
        ];
        let others = [&mut self.total, &mut self.other, &mut self.compliant_after_apply];
        let of_keys = self.by_key.values_mut().flat_map(|each| [&mut each.now, &mut each.after_apply]);
        for money in parts.into_iter().chain(others).chain(of_keys) {
            *money = rounded(*money);
        }
    }

    /// An amount as a percentage of the total, rounded down so that 100 means all of it.
    pub fn percent(&self, amount: f64) -> f64 {
        if self.total > 0.0 { (100.0 * amount / self.total + 1e-9).floor() + 0.0 } else { 0.0 }
    }
}
