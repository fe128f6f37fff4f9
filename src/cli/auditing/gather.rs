//! Makes an audit from a dry run, whose plans each say how their resource stands.

use std::cell::RefCell;

use super::backups::{Policies, Snapshots};
use super::results::{Audit, Audited};
use crate::calls::Deadline;
use crate::cli::session::Session;
use crate::cli::terminal::Failure;
use crate::engine::{Invocation, Progress, Request, Work};
use crate::model::{Assessment, BackupNeed, Breach, Check, Checked, Note, Outcome, Problem, Urgency};
use crate::table::shared::VOLUME;
use crate::table::{KindId, Table};

pub fn is_audited(table: &Table, kind: KindId) -> bool {
    table.tag_rules(kind).is_some_and(|rules| rules.is_audited())
}

struct Gathering<'a> {
    table: &'a Table,
    snapshots: Snapshots,
    audit: Audit,
    /// Volumes that lack a recent snapshot. The policies are read only if there are any.
    in_doubt: Vec<(Audited, Assessment, Box<BackupNeed>)>,
    /// A resource that was asked for by name and does not exist.
    missing: Option<String>,
}

pub async fn gather(
    session: &Session,
    table: &Table,
    mut request: Request,
    grouped_by: Option<String>,
) -> Result<Audit, Failure> {
    let (account, now, is_sweep) = (&*session.engine.account, session.time(), request.sweep);
    let mut kinds = request.only.take().unwrap_or_else(|| KindId::all().collect());
    kinds.retain(|kind| {
        is_audited(table, *kind) && (is_sweep || request.named.iter().any(|work| work.kind() == Some(*kind)))
    });
    let has_volumes = kinds.iter().any(|kind| kind.type_name() == Some(VOLUME));
    let snapshots = match has_volumes && table.requires_backups() {
        true => Snapshots::read(account, now).await,
        false => Snapshots::none(now),
    };
    let gathering = RefCell::new(Gathering {
        table,
        snapshots,
        audit: Audit::new(now, grouped_by),
        in_doubt: Vec::new(),
        missing: None,
    });
    let watch = |progress: Progress| {
        if let Progress::Reported { outcome, work: Some(work), .. } = progress {
            gathering.borrow_mut().take(outcome, work);
        }
    };
    let invocation = Invocation { watch: &watch, room: Some(0), ..Invocation::until(Deadline::distant()) };
    session.serve(Request { only: Some(kinds), dry_run: true, ..request }, invocation).await?;

    let Gathering { snapshots, mut audit, in_doubt, missing, .. } = gathering.into_inner();
    if let Some(id) = missing.filter(|_| !is_sweep) {
        return Err(Failure::message(format!("{id} was not found; check its name and the region")));
    }
    if !in_doubt.is_empty() {
        let instances = in_doubt.iter().filter_map(|(.., need)| need.instance.as_deref()).collect();
        let policies = Policies::read(account, table, instances).await;
        for (volume, mut assessment, need) in in_doubt {
            let breach = snapshots.judge(&volume.id, &need, &policies);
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
        let Some(kind) = work.kind().filter(|kind| is_audited(self.table, *kind)) else { return };
        let Some(mut assessment) = outcome.assessment.as_deref().cloned().or_else(|| unread(outcome)) else { return };
        // How many resources a failed listing hides is not known, so it counts as one.
        let id = work.target().map_or("*", |target| &target.id).into();
        let resource = Audited { place: outcome.place.clone(), kind: kind.spec().word, id };
        match assessment.backup.take().filter(|_| kind.type_name() == Some(VOLUME)) {
            Some(need) if self.snapshots.satisfy(&resource.id, &need) => {
                assessment.checks.push(Check { rule: Some(need.rule), subject: Checked::Backup, breach: None });
                self.audit.add(resource, assessment);
            }
            Some(need) => self.in_doubt.push((resource, assessment, need)),
            None => self.audit.add(resource, assessment),
        }
    }
}

/// None for a resource that was skipped, which is outside an audit.
fn unread(outcome: &Outcome) -> Option<Assessment> {
    let obstacle = outcome.notes.iter().find(|note| note.urgency() <= Urgency::Deferred)?;
    let breach = Some(Breach::lasting(Problem::Unknown, obstacle.text()));
    Some(Assessment {
        checks: vec![Check { rule: None, subject: Checked::Everything, breach }],
        ..Assessment::default()
    })
}
