//! Makes an audit from a dry run, whose plans each say how their resource stands.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::backups::{Policies, Snapshots};
use super::results::{Audit, Audited};
use crate::calls::Deadline;
use crate::cli::places::in_each;
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, say};
use crate::document::printable;
use crate::engine::{ACCOUNT, Invocation, Progress, Request, Work};
use crate::model::{
    Assessment, BackupNeed, Breach, Check, Checked, GLOBAL_REGION, Note, Outcome, Place, Problem, Urgency,
};
use crate::table::shared::VOLUME;
use crate::table::{KindId, Table};

pub fn is_audited(table: &Table, kind: KindId) -> bool {
    table.tag_rules(kind).is_some_and(|rules| rules.is_audited())
}

type InDoubt = (Audited, Assessment, Box<BackupNeed>);

struct Gathering<'a> {
    table: &'a Table,
    /// The kinds that are audited.
    kinds: Vec<KindId>,
    snapshots: HashMap<Rc<Place>, Snapshots>,
    audit: Audit,
    /// Volumes that lack a recent snapshot. A place's policies are read only if it has any.
    in_doubt: BTreeMap<Rc<Place>, Vec<InDoubt>>,
    /// A resource that was asked for by name and does not exist.
    missing: Option<String>,
    /// The first failure that left a resource judged, but its plan short of what `apply` would do.
    unplanned: Option<String>,
}

pub async fn gather(
    session: &Session,
    table: &Table,
    mut request: Request,
    grouped_by: Option<String>,
) -> Result<Audit, Failure> {
    let (now, is_sweep) = (session.time(), request.sweep);
    let mut kinds = request.only.take().unwrap_or_else(|| KindId::all().collect());
    kinds.retain(|kind| is_audited(table, *kind) && (is_sweep || request.kinds_named().any(|named| named == *kind)));
    let has_volumes = kinds.iter().any(|kind| kind.type_name() == Some(VOLUME));
    let read_snapshots = async |place: &Rc<Place>| match session.account_at(place).await {
        Ok(account) => Snapshots::read(&*account, now).await,
        Err(error) => Snapshots::unread(now, error),
    };
    let mut snapshots = HashMap::new();
    if has_volumes && table.requires_backups() {
        // If the places cannot be told, the run below finds that too, and says so.
        let places = session.places_asked(table, &request).await.unwrap_or_default();
        snapshots.extend(in_each(&places, "Reading snapshots", read_snapshots).await);
    }
    let gathering = RefCell::new(Gathering {
        table,
        kinds: kinds.clone(),
        snapshots,
        audit: Audit::new(now, grouped_by),
        in_doubt: BTreeMap::new(),
        missing: None,
        unplanned: None,
    });
    let watch = |progress: Progress| {
        if let Progress::Reported { outcome, work: Some(work), .. } = progress {
            gathering.borrow_mut().take(outcome, work);
        }
    };
    let invocation =
        Invocation { watch: &watch, room: Some(0), is_audit: true, ..Invocation::until(Deadline::distant()) };
    session.serve(Request { only: Some(kinds), dry_run: true, ..request }, invocation).await?;

    let Gathering { mut snapshots, mut audit, mut in_doubt, missing, unplanned, .. } = gathering.into_inner();
    if let Some(id) = missing.filter(|_| !is_sweep) {
        return Err(Failure::message(format!("{id} was not found; check its name and the region")));
    }
    if let Some(cause) = unplanned {
        say(&printable(&format!("warning: not every change could be planned, so `apply` may mend more: {cause}")));
    }
    let late: Vec<_> = in_doubt.keys().filter(|place| !snapshots.contains_key(*place)).collect();
    snapshots.extend(in_each(late, "Reading snapshots", read_snapshots).await);
    let read_policies = async |place: &Rc<Place>| {
        let instances = in_doubt[place].iter().filter_map(|(.., need)| need.instance.as_deref()).collect();
        Policies::read(&*session.account_at(place).await?, place, table, instances).await
    };
    for (place, policies) in in_each(in_doubt.keys(), "Reading policies", read_policies).await {
        for (volume, mut assessment, need) in in_doubt.remove(&place).unwrap_or_default() {
            let breach = snapshots[&place].judge(&volume.id, &need, &policies);
            assessment.checks.push(Check { rule: Some(need.rule), subject: Checked::Backup, breach });
            audit.add(volume, assessment);
        }
    }
    audit.put_the_worst_first();
    Ok(audit)
}

impl Gathering<'_> {
    fn take(&mut self, outcome: &Outcome, work: &Work) {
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
        // How many resources a failed listing hides is not known, so it counts as one.
        let id = work.target().map_or("*", |target| &target.id);
        let (word, id) = kind.map_or((outcome.kind, &*outcome.id), |kind| (kind.spec().word, id));
        let taggable = kind.and_then(|kind| kind.spec().taggable);
        let is_read_from_afar =
            taggable.is_some_and(|taggable| taggable.is_global) && outcome.place.region != GLOBAL_REGION;
        let place = if is_read_from_afar { outcome.place.in_region(GLOBAL_REGION) } else { outcome.place.clone() };
        let resource = Audited { place, kind: word, id: id.into() };
        let Some(mut assessment) = outcome.assessment.as_deref().cloned().or_else(|| self.unread(outcome, kind)) else {
            // One that was deleted since the listing is not there to be audited.
            if let Some(Note::Skipped(reason)) = outcome.notes.first() {
                self.audit.leave_out(reason, resource);
            }
            return;
        };
        if is_read_from_afar {
            // This table is not applied to global types.
            assessment
                .checks
                .iter_mut()
                .filter_map(|check| check.breach.as_mut())
                .for_each(|breach| breach.apply_mends = false);
        }
        if let Some(need) = assessment.backup.take_if(|_| word != VOLUME) {
            if taggable.is_some_and(|taggable| taggable.can_be_backed_up) {
                let detail =
                    "only volumes' backups can be checked; put `require_backup` in a rule for ec2:volume alone";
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
            Some(need) => self.in_doubt.entry(outcome.place.clone()).or_default().push((resource, assessment, need)),
            None => self.audit.add(resource, assessment),
        }
    }

    /// None for a resource that was skipped. With no kind, a whole account could not be read.
    fn unread(&self, outcome: &Outcome, kind: Option<KindId>) -> Option<Assessment> {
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
