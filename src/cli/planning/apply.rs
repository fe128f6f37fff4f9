//! `apply`: shows a plan, asks, and makes the changes that were shown.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use crate::calls::Deadline;
use crate::cli::Failure;
use crate::cli::args::{Applying, Detail};
use crate::cli::plan::{planned, preview, shown, unless_failed, within_overwrites};
use crate::cli::session::Options;
use crate::cli::terminal::{confirm, print_json, render, say, show, stop_on_interrupt};
use crate::engine::{Invocation, Progress, Request};
use crate::model::{Note, Outcome, Report, Status};
use crate::reconcile::Approval;

pub async fn run(options: &Options, args: &Applying) -> Result<(), Failure> {
    let &Applying { ref targets, detail, max_overwrites, yes } = args;
    let mut session = options.session().await?;
    let approval = RefCell::new(Approval::default());
    let to_do = RefCell::new(BTreeMap::new());
    let watch = |progress: Progress| match progress {
        Progress::Reported { outcome, work: Some(work), .. } if !outcome.changes.is_empty() => {
            approval.borrow_mut().add(outcome);
            let again = work.again();
            let mut to_do = to_do.borrow_mut();
            let place = outcome.place.with_profile(None);
            to_do.insert((place.clone(), again.kind(), again.subject().1.to_owned()), (place, again));
        }
        _ => {}
    };
    let mut report =
        planned(&mut session, targets, Invocation { watch: &watch, ..Invocation::until(Deadline::distant()) }).await?;
    preview(options, &shown(&session, &report, detail))?;
    within_overwrites(&report, max_overwrites)?;
    let named = Vec::from_iter(to_do.into_inner().into_values());
    let loaded = session.pin_table().await?;
    report.dry_run = options.settings.dry_run || loaded.table.terms.dry_run;
    if named.is_empty() || report.dry_run {
        if options.flags.json {
            print_json(&report)?;
        }
        return unless_failed(&report);
    }
    session.keep_journal().await?;
    confirm("Make these changes?", yes)?;
    if loaded.version.is_some() && loaded.version != Some(session.stored().await?.1) {
        return Err(Failure::message(
            "the stored table has changed since the plan; nothing was written, so run `apply` again",
        ));
    }
    // Read and plan each resource again, since it may have changed while the prompt was waiting.
    let stop = stop_on_interrupt()?;
    let approval = approval.into_inner();
    let invocation =
        Invocation { stop: Some(&stop), approval: Some(&approval), ..Invocation::until(Deadline::distant()) };
    let done = session.serve(Request { named, ..Request::default() }, invocation).await?;
    let interrupted = stop.load(std::sync::atomic::Ordering::Relaxed);
    let written = done.resources.iter().filter(|outcome| interrupted && !outcome.changes.is_empty());
    let written = done.of_only(written.cloned().collect());
    let surprises = update(&mut report, done);
    if options.flags.json {
        print_json(&report)?;
    } else {
        if surprises.resources.iter().any(|outcome| outcome.status != Status::Unchanged) {
            show(&format!(
                "\nThese did not go as planned:\n{}",
                render::sections(&surprises, Detail { summary: false, ..detail })
            ))?;
        }
        if interrupted {
            show(&format!(
                "\nThese were written before the interruption:\n{}",
                render::sections(&written, Detail { summary: false, full: true })
            ))?;
        }
        show(&format!("\nApplied: {}\n", render::summary(&report)))?;
    }
    if session.offline.is_some() {
        say("The offline account was changed only in memory. To save such changes, use `invoke --save FILE`.");
    }
    if interrupted { Err(Failure::Interrupted) } else { unless_failed(&report) }
}

/// Replaces each outcome in `planned` with the actual outcome from `done`. Returns a report of the actual outcomes that
/// differ from the plan.
fn update(planned: &mut Report, done: Report) -> Report {
    let key = |outcome: &Outcome| (outcome.place.clone(), outcome.kind, outcome.id.clone());
    let indexes: HashMap<_, _> = planned.resources.iter().map(key).zip(0..).collect();
    let mut surprises = done.of_only(Vec::new());
    for outcome in done.resources {
        let shown = indexes.get(&key(&outcome)).map(|index: &usize| &mut planned.resources[*index]);
        let as_shown = shown
            .as_ref()
            .is_some_and(|shown| (shown.status, shown.changes.len()) == (outcome.status, outcome.changes.len()));
        if !as_shown && !outcome.notes.contains(&Note::Interrupted) {
            surprises.resources.push(outcome.clone());
        }
        match shown {
            Some(shown) => *shown = outcome,
            None => planned.resources.push(outcome),
        }
    }
    surprises
}
