//! Builds an audit from a dry run. The dry run produces one `Outcome` for each resource, which says whether the
//! resource meets the rules table's requirements, such as `require_tags`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::backups::{PolicyCoverage, Snapshots};
use super::results::{Audit, Audited};
use crate::calls::CallResult;
use crate::engine::{ACCOUNT, Work};
use crate::model::{
    Assessment, BackupNeed, Breach, Check, Checked, GLOBAL_REGION, Note, Outcome, Place, Problem, Urgency,
};
use crate::table::shared::VOLUME;
use crate::table::{KindId, Table};

pub fn is_audited(table: &Table, kind: KindId) -> bool {
    table.tag_rules(kind).is_some_and(|rules| rules.is_audited())
}

struct VolumeWithoutSnapshot {
    volume: Audited,
    assessment: Assessment,
    need: Box<BackupNeed>,
}

pub struct Judge<'a> {
    table: &'a Table,
    /// The kinds of resource that this audit checks.
    kinds: Vec<KindId>,
    pub snapshots: HashMap<Rc<Place>, Snapshots>,
    audit: Audit,
    /// Volumes that lack a recent snapshot, by account and region. `finish` judges them, once the snapshot policies of
    /// that account and region have been read.
    waiting: BTreeMap<Rc<Place>, Vec<VolumeWithoutSnapshot>>,
    /// The ID of the first resource that was not found.
    pub missing: Option<String>,
    /// The first error on a resource that was audited but could not be fully planned. After such an error, the audit
    /// may understate how many findings `apply` would fix.
    pub unplanned: Option<String>,
}

impl<'a> Judge<'a> {
    pub fn new(table: &'a Table, kinds: Vec<KindId>, audit: Audit) -> Self {
        Self {
            table,
            kinds,
            snapshots: HashMap::new(),
            audit,
            waiting: BTreeMap::new(),
            missing: None,
            unplanned: None,
        }
    }

    /// Returns the accounts and regions whose snapshot policies must be read, because they have volumes with no recent
    /// snapshot. Each maps to the IDs of the instances that those volumes are attached to.
    pub fn policies_needed(&self) -> BTreeMap<Rc<Place>, BTreeSet<String>> {
        let instances =
            |volumes: &[VolumeWithoutSnapshot]| volumes.iter().filter_map(|each| each.need.instance.clone()).collect();
        self.waiting.iter().map(|(place, volumes)| (place.clone(), instances(volumes))).collect()
    }

    /// Judges the volumes that have no recent snapshot, and returns the finished audit. `self.snapshots` and `policies`
    /// must both have an entry for every place that `policies_needed` returned.
    pub fn finish(mut self, policies: &HashMap<Rc<Place>, CallResult<PolicyCoverage>>) -> Audit {
        for (place, volumes) in self.waiting {
            for VolumeWithoutSnapshot { volume, mut assessment, need } in volumes {
                let breach = self.snapshots[&place].judge(&volume.id, &need, &policies[&place]);
                assessment.checks.push(Check { rule: Some(need.rule), subject: Checked::Backup, breach });
                self.audit.add(volume, assessment);
            }
        }
        self.audit.put_the_worst_first();
        self.audit
    }

    pub fn take(&mut self, outcome: &Outcome, work: &Work) {
        if outcome.notes.iter().any(|note| matches!(note, Note::Missing(_))) {
            self.missing.get_or_insert_with(|| outcome.id.clone());
        }
        let kind = work.kind().filter(|_| outcome.kind != ACCOUNT);
        if kind.is_some_and(|kind| !is_audited(self.table, kind)) {
            return;
        }
        if outcome.assessment.is_some() && self.unplanned.is_none() {
            self.unplanned = outcome.notes.iter().find(|note| note.urgency() == Urgency::Failed).map(Note::text);
        }
        // If a call that lists resources failed, the number of resources that were missed is unknown. The audit counts
        // them as one resource, with the ID `*`.
        let id = work.target().map_or("*", |target| &target.id);
        let (word, id) = kind.map_or((outcome.kind, &*outcome.id), |kind| (kind.spec().word, id));
        let taggable = kind.and_then(|kind| kind.spec().taggable);
        let is_read_outside_global_region =
            taggable.is_some_and(|taggable| taggable.is_global) && outcome.place.region != GLOBAL_REGION;
        let place =
            if is_read_outside_global_region { outcome.place.in_region(GLOBAL_REGION) } else { outcome.place.clone() };
        let resource = Audited { place, kind: word, id: id.into() };
        let Some(mut assessment) = outcome.assessment.as_deref().cloned().or_else(|| self.assess_unread(outcome, kind))
        else {
            // The audit lists a skipped resource under "Left out". It does not mention a resource that was deleted
            // while the audit ran.
            if let Some(Note::Skipped(reason)) = outcome.notes.first() {
                self.audit.leave_out(&reason.to_string(), resource);
            }
            return;
        };
        if is_read_outside_global_region {
            // This is a global resource, such as a Route 53 zone, and the rules table does not cover us-east-1. `apply`
            // tags global resources only in us-east-1, so it will not fix these findings.
            for breach in assessment.checks.iter_mut().filter_map(|check| check.breach.as_mut()) {
                breach.apply_mends = false;
            }
        }
        if let Some(need) = assessment.backup.take_if(|_| word != VOLUME) {
            if taggable.is_some_and(|taggable| taggable.can_be_backed_up) {
                let detail =
                    "tagwright can check backups only for volumes; use `require_backup` in a rule for just ec2:volume";
                let breach = Some(Breach::lasting(Problem::Unknown, detail));
                assessment.checks.push(Check { rule: Some(need.rule), subject: Checked::Backup, breach });
            } else {
                let unchecked = Audited { place: resource.place.clone(), kind: word, id: id.into() };
                self.audit.leave_out(
                    "`require_backup` does not apply, since AWS Backup does not support its type",
                    unchecked,
                );
            }
        }
        let snapshots = self.snapshots.get(&outcome.place);
        match assessment.backup.take() {
            Some(need) if snapshots.is_some_and(|snapshots| snapshots.satisfy(&resource.id, &need)) => {
                assessment.checks.push(Check { rule: Some(need.rule), subject: Checked::Backup, breach: None });
                self.audit.add(resource, assessment);
            }
            Some(need) => self.waiting.entry(outcome.place.clone()).or_default().push(VolumeWithoutSnapshot {
                volume: resource,
                assessment,
                need,
            }),
            None => self.audit.add(resource, assessment),
        }
    }

    /// Builds an "unknown" assessment for a resource that could not be read. Returns `None` if nothing went wrong, for
    /// example because the resource was skipped on purpose. `kind` is `None` when a whole account could not be read.
    fn assess_unread(&self, outcome: &Outcome, kind: Option<KindId>) -> Option<Assessment> {
        let obstacle = outcome.notes.iter().find(|note| note.urgency() <= Urgency::Deferred)?;
        let breach = Some(Breach::lasting(Problem::Unknown, obstacle.text()));
        let kinds = kind.as_ref().map_or(&self.kinds[..], std::slice::from_ref);
        let rules = kinds.iter().filter_map(|kind| self.table.tag_rules(*kind)).flat_map(|pass| &pass.list);
        Some(Assessment {
            checks: vec![Check { rule: None, subject: Checked::Everything, breach }],
            unchecked: rules.flat_map(|rule| rule.requirements.subjects()).collect(),
            ..Assessment::default()
        })
    }
}
