//! Builds an audit from a dry run. The dry run produces one `Outcome` for each resource, which says whether the
//! resource meets the rules table's requirements, such as `require_tags`.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::backups::{Needing, Verdict};
use super::results::{Audit, Audited, Evidence, Unlisted};
use crate::engine::{ACCOUNT, Work};
use crate::model::{Assessment, Breach, Check, Checked, GLOBAL_REGION, Note, Outcome, Place, Problem, Urgency};
use crate::table::shared::BACKED_UP_TYPES;
use crate::table::{KindId, Table};

pub fn is_audited(table: &Table, kind: KindId) -> bool {
    table.tag_rules(kind).is_some_and(|rules| rules.is_audited())
}

/// Like `is_audited`, but a backup requirement counts only if AWS Backup supports the type.
pub fn can_have_findings(table: &Table, kind: KindId) -> bool {
    let mut rules = table.tag_rules(kind).into_iter().flat_map(|rules| &rules.list);
    rules.any(|rule| {
        let needs_a_backup = can_be_backed_up(kind) && rule.requirements.backup_within_hours.is_some();
        needs_a_backup || !rule.requirements.tags.is_empty() || !rule.renames.is_empty()
    })
}

fn can_be_backed_up(kind: KindId) -> bool {
    kind.spec().taggable.is_some_and(|taggable| BACKED_UP_TYPES.contains(&taggable.name))
}

pub struct Judge<'a> {
    table: &'a Table,
    audit: Audit,
    /// The names of the accounts that the outcomes do not name, by id.
    pub account_names: BTreeMap<String, String>,
    /// The resources that `require_backup` applies to. `finish` adds them to the audit, once their backups are read.
    waiting: BTreeMap<Rc<Place>, Vec<(Audited, Assessment)>>,
    /// The ID of the first resource that was not found.
    pub missing: Option<String>,
    /// The first error on a resource that was audited but could not be fully planned. After such an error, the audit
    /// may understate how many findings `apply` would fix.
    pub unplanned: Option<String>,
}

impl<'a> Judge<'a> {
    pub fn new(table: &'a Table, audit: Audit) -> Self {
        Self { table, audit, account_names: BTreeMap::new(), waiting: BTreeMap::new(), missing: None, unplanned: None }
    }

    pub fn places_needing_backups(&self) -> impl Iterator<Item = &Rc<Place>> {
        self.waiting.keys()
    }

    pub fn needing_backups(&self, place: &Rc<Place>) -> Vec<Needing<'_>> {
        let each = self.waiting[place].iter().filter_map(|(resource, assessment)| {
            Some(Needing { taggable: resource.taggable()?, id: &resource.id, need: assessment.backup.as_ref()? })
        });
        each.collect()
    }

    /// Returns the finished audit. `verdicts` has a verdict for each resource that `needing_backups` returned.
    pub fn finish(mut self, mut verdicts: HashMap<Rc<Place>, Vec<Verdict>>) -> Audit {
        for (place, resources) in self.waiting {
            for ((resource, mut assessment), verdict) in
                resources.into_iter().zip(verdicts.remove(&place).unwrap_or_default())
            {
                let Verdict { source, time, breach } = verdict;
                let ok = breach.is_none();
                let rule = assessment.backup.take().map(|need| need.rule);
                assessment.checks.push(Check { rule, subject: Checked::Backup, breach });
                let resource = self.audit.add(resource, assessment);
                self.audit.evidence.push(Evidence { resource, ok, source, time });
            }
        }
        self.audit.count();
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
        if id == "*" || kind.is_none() {
            self.audit.unlisted.push(Unlisted {
                place: place.clone(),
                kind,
                is_a_failure: outcome.has(Urgency::Failed) || outcome.has(Urgency::Deferred),
            });
        }
        let account_name = place.account_name().or(self.account_names.get(&place.account_id).map(String::as_str));
        let name = outcome.assessment.as_ref().and_then(|assessment| assessment.tags.as_ref()?.get("Name")).cloned();
        let terraform = outcome.assessment.as_ref().map(|assessment| assessment.terraform.clone()).unwrap_or_default();
        let resource = Audited {
            account_name: account_name.map(Into::into),
            name,
            terraform,
            ..Audited::new(place, word, kind, id)
        };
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
        let can_be_backed_up = kind.is_some_and(can_be_backed_up);
        if assessment.backup.take_if(|_| !can_be_backed_up).is_some() {
            let reason = "`require_backup` does not apply, since AWS Backup does not support its type";
            self.audit.leave_out(reason, resource.clone());
        }
        if assessment.backup.is_some() {
            return self.waiting.entry(outcome.place.clone()).or_default().push((resource, assessment));
        }
        let is_backup_unknown = can_be_backed_up && id != "*" && assessment.unchecked.contains(&Checked::Backup);
        let resource = self.audit.add(resource, assessment);
        if is_backup_unknown {
            self.audit.evidence.push(Evidence { resource, ok: false, source: None, time: None });
        }
    }

    /// Builds an "unknown" assessment for a resource that could not be read. Returns `None` if nothing went wrong, for
    /// example because the resource was skipped on purpose. `kind` is `None` when a whole account could not be read.
    fn assess_unread(&self, outcome: &Outcome, kind: Option<KindId>) -> Option<Assessment> {
        let obstacle = outcome.notes.iter().find(|note| note.urgency() <= Urgency::Deferred)?;
        let breach = Some(Breach::lasting(Problem::Unknown, obstacle.text()));
        let kinds = kind.as_ref().map_or(&self.audit.kinds[..], std::slice::from_ref);
        let rules = kinds.iter().filter_map(|kind| self.table.tag_rules(*kind)).flat_map(|pass| &pass.list);
        Some(Assessment {
            checks: vec![Check { rule: None, subject: Checked::Everything, breach }],
            unchecked: rules.flat_map(|rule| rule.requirements.subjects()).collect(),
            ..Assessment::default()
        })
    }
}
