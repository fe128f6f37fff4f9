//! `apply`: shows a plan, asks, and makes the changes that were shown.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::calls::Deadline;
use crate::cli::Failure;
use crate::cli::args::{Applying, Detail};
use crate::cli::dependents::unless_refused;
use crate::cli::plan::{add_dependents, planned, preview, shown, unless_failed, within_overwrites};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{confirm, files, print_json, render, say, show, stop_on_interrupt};
use crate::engine::{Invocation, Progress, Request, Work};
use crate::model::{Note, Outcome, Place, Report, Status};
use crate::reconcile::Approval;
use crate::table::KindId;

/// The changes that a plan showed, and the work that makes them.
#[derive(Default)]
pub struct Shown {
    approval: Approval,
    work: BTreeMap<(Rc<Place>, Option<KindId>, String), Work>,
}

impl Shown {
    /// Call this with each update of the dry run.
    pub fn watch(&mut self, progress: Progress) {
        if let Progress::Reported { outcome, work: Some(work), .. } = progress
            && !outcome.changes.is_empty()
        {
            self.approval.add(outcome);
            let again = work.again();
            self.work.insert((outcome.place.with_profile(None), again.kind(), again.subject().1.to_owned()), again);
        }
    }
}

pub async fn run(options: &Options, args: &Applying) -> Result<(), Failure> {
    let &Applying { ref targets, detail, max_overwrites, yes, ref save } = args;
    files::check_save(save.as_deref(), options.is_offline())?;
    let mut session = options.session().await?;
    let changes = RefCell::new(Shown::default());
    let watch = |progress: Progress| changes.borrow_mut().watch(progress);
    let invocation = Invocation::until(Deadline::distant());
    let mut report = planned(&mut session, targets, Invocation { watch: &watch, ..invocation }).await?;
    add_dependents(&mut session, targets, &mut report).await?;
    preview(options, &shown(&session, &report, detail))?;
    unless_refused(&report.dependents, "nothing was changed")?;
    within_overwrites(&report, max_overwrites)?;
    let has_written =
        ask_and_write(options, &mut session, (&mut report, changes.take()), invocation, (detail, yes)).await?;
    session.save(save.as_deref())?;
    if has_written && session.offline.is_some() && save.is_none() {
        say("The offline account was changed only in memory. To keep such changes, add `--save FILE`.");
    }
    unless_failed(&report)
}

/// Asks, makes the changes that the plan showed, and prints the result, which replaces the plan in `report`. Returns
/// false if there was nothing to write.
pub async fn ask_and_write(
    options: &Options,
    session: &mut Session,
    (report, Shown { approval, work }): (&mut Report, Shown),
    invocation: Invocation<'_>,
    (detail, yes): (Detail, bool),
) -> Result<bool, Failure> {
    let named = Vec::from_iter(work.into_iter().map(|((place, ..), work)| (place, work)));
    let loaded = session.pin_table().await?;
    report.dry_run = options.settings.dry_run || loaded.table.terms.dry_run;
    if named.is_empty() || report.dry_run {
        if options.flags.json {
            print_json(report)?;
        }
        return Ok(false);
    }
    session.keep_journal().await?;
    confirm("Make these changes?", yes)?;
    if loaded.version.is_some() && loaded.version != Some(session.stored().await?.1) {
        return Err(Failure::message(
            "the stored table has changed since the plan; nothing was written, so run the command again",
        ));
    }
    // Read and plan each resource again, since it may have changed while the prompt was waiting.
    let stop = stop_on_interrupt()?;
    let invocation = Invocation { stop: Some(&stop), approval: Some(&approval), ..invocation };
    let done = session.serve(Request { named, ..Request::default() }, invocation).await?;
    let interrupted = stop.load(std::sync::atomic::Ordering::Relaxed);
    let written = done.resources.iter().filter(|outcome| interrupted && !outcome.changes.is_empty());
    let written = done.of_only(written.cloned().collect());
    let surprises = update(report, done);
    if options.flags.json {
        print_json(report)?;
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
        show(&format!("\nApplied: {}\n", render::summary(report)))?;
    }
    if interrupted { Err(Failure::Interrupted) } else { Ok(true) }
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
