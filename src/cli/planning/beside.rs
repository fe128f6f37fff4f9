//! `plan --against-stored`: compares a new table with the stored one, and hides the changes that both would make.

use std::collections::HashMap;

use crate::calls::Deadline;
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, counted};
use crate::engine::{Invocation, Request};
use crate::model::{Change, Outcome, Report, Urgency};
use crate::table::{Freshness, TableError};

/// Makes a second plan, using the stored table, and removes from `report` the changes and notes that both plans have.
/// Returns a sentence that tells the user what was left out.
pub async fn subtract_stored_plan(
    session: &mut Session,
    request: Request,
    report: &mut Report,
) -> Result<String, Failure> {
    session.engine.table = None;
    let stored = match session.engine.load(Freshness::Now, Deadline::distant()).await {
        Ok(stored) if !stored.table.terms.dry_run => stored,
        // A stored table with `dry_run: true` makes no changes, so there are none to subtract.
        Ok(_) => return Ok("The stored table is a dry run, so nothing is left out.".into()),
        Err(TableError::Missing(_)) => return Ok("No table is stored, so nothing is left out.".into()),
        Err(TableError::Invalid(..)) => return Ok("The stored table is invalid, so nothing is left out.".into()),
        Err(error) => return Err(error.into()),
    };
    let version = stored.version.unwrap_or_default();
    session.engine.table = Some(stored);
    let baseline = session.serve(request, Invocation::until(Deadline::distant())).await?;
    let by_resource: HashMap<_, _> =
        baseline.resources.iter().map(|old| ((&*old.place, old.kind, &*old.id), old)).collect();
    let before = report.changes().count();
    for outcome in &mut report.resources {
        if let Some(old) = by_resource.get(&(&*outcome.place, outcome.kind, &*outcome.id)) {
            *outcome = without(outcome, old);
        }
    }
    let left_out = counted(before - report.changes().count(), "change");
    Ok(format!("Left out: {left_out} that the stored table, version {version}, would make too."))
}

fn without(new: &Outcome, old: &Outcome) -> Outcome {
    let is_old =
        |change: &&Change| old.changes.iter().any(|other| other.key == change.key && other.lines() == change.lines());
    let changes = new.changes.iter().filter(|change| !is_old(change));
    // Keep a failure even if both plans have it, because the user must know that this resource's plan may be
    // incomplete. Also keep the reason why a resource is skipped.
    let notes = new
        .notes
        .iter()
        .filter(|note| matches!(note.urgency(), Urgency::Failed | Urgency::Skipped) || !old.notes.contains(note));
    let mut terraform = new.terraform.clone();
    if let Some((edits, old)) = terraform.as_mut().zip(old.terraform.as_ref()) {
        edits.changes.retain(|edit| old.changes.iter().all(|other| other.change.lines() != edit.change.lines()));
    }
    Outcome {
        terraform: terraform.filter(|edits| !edits.changes.is_empty()),
        ..Outcome::new(&new.place, (new.kind, &new.id), changes.cloned().collect(), notes.cloned().collect())
    }
}
