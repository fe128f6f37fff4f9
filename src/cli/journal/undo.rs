//! `undo`: shows the plan, asks for confirmation, and prints the result. `operations/undo` makes the changes.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};

use super::versions::list_recent;
use crate::calls::Deadline;
use crate::cli::args::{self, Detail};
use crate::cli::plan::{preview, shown, unless_failed};
use crate::cli::session::{OpenJournal, Options, Session, with_progress};
use crate::cli::terminal::{
    BOLD, Failure, TextFile, confirm, counted, files, paint, print_json, render, say, show, stop_on_interrupt,
};
use crate::document::quoted;
use crate::engine::{Invocation, Request};
use crate::model::{Change, NotRestored, Note, Outcome, Report, Status};
use crate::operations::undo::target::{UndoSubject, command_for};
use crate::operations::undo::{Stored, Undo, UndoPlan, UndoTarget};
use crate::table::store::versions::Versions;
use crate::table::{Loaded, Table};

pub async fn run(options: &Options, asked: &args::UndoArguments) -> Result<(), Failure> {
    files::check_save(asked.save.as_deref(), options.is_offline())?;
    let (mut session, open) = super::session(options).await?;
    session.learn_from_the_stack().await;
    let parameters = session.parameters.clone();
    let versions = Versions::new(&*parameters, options.settings.rules_name());
    if !options.settings.rules_are_in(session.engine.account.place()) {
        return Err(Failure::message(
            "the table's ARN names another account or region; run `undo` with credentials for that account and region",
        ));
    }
    let target = choose_target(options, asked, &versions, &open).await?;
    let source = TextFile::new(versions.name, target.table_afterwards());
    let undo = Undo::new(&session.engine, &versions, &open.journal, &session.within, target).map_err(|mistakes| {
        source.show(&mistakes);
        Failure::message(
            "the stored table is invalid, so tagwright cannot check whether that table would repeat the undone \
             changes; run `tagwright rollback` first",
        )
    })?;
    let result = plan_and_undo(options, &session, &undo, asked).await;
    session.save(asked.save.as_deref())?;
    result?;
    match (&undo.target.wanted, &open.only_local) {
        (UndoSubject::Version { number, .. }, Some((why, _))) if why.may_exist => Err(Failure::message(format!(
            "changes that the Lambda function made under version {number} were not undone, because {}; \
             set TAGWRIGHT_JOURNAL_TABLE, and run this again",
            why.reason
        ))),
        _ => Ok(()),
    }
}

async fn choose_target(
    options: &Options,
    asked: &args::UndoArguments,
    versions: &Versions<'_>,
    open: &OpenJournal,
) -> Result<UndoTarget, Failure> {
    let journal = &open.journal;
    let owner = &options.settings.owner;
    if let Some(run) = &asked.run {
        return Ok(UndoTarget::of_run(versions, run, asked.since).await?);
    }
    let Some(number) = asked.version else {
        list_recent(versions, journal, owner, options.flags.json).await?;
        return Err(Failure::Usage(
            "name a version, as in `tagwright undo 7`, or a run with --run; \
             `tagwright log` shows the runs, such as those of `apply --rules`"
                .into(),
        ));
    };
    let target = UndoTarget::of_version(versions, journal, (number, asked.since), owner).await?;
    if target.stored_at.is_some_and(|time| time + journal.keeps() < journal.store.now()) {
        let days = journal.days;
        say(&format!(
            "warning: version {number} was stored over {days} days ago, so the journal's records of its earliest \
             changes have expired, and those changes cannot be undone"
        ));
    }
    Ok(target)
}

async fn plan_and_undo(
    options: &Options,
    session: &Session,
    undo: &Undo<'_>,
    asked: &args::UndoArguments,
) -> Result<(), Failure> {
    let plan =
        with_progress("Planning", Invocation::until(Deadline::distant()), async |each| undo.plan(each).await).await?;
    let plan = plan.ok_or_else(|| no_entries_error(&undo.target, !session.within.is_empty()))?;
    preview(options, &shown(session, &plan.report, asked.detail))?;
    show_the_replacement(options, session, undo, &plan.report, asked).await?;
    let has_nothing_to_do = undo.target.replacement.is_none() && plan.report.changes().next().is_none();
    if options.settings.dry_run || has_nothing_to_do {
        if options.flags.json {
            print_json(&plan.report)?;
        }
        return unless_incomplete(&undo.target, &plan.report);
    }
    confirm(&format!("Undo {}?", undo.target.name()), asked.yes)?;
    carry_out(options, undo, &plan, asked.detail).await
}

async fn carry_out(options: &Options, undo: &Undo<'_>, plan: &UndoPlan, detail: Detail) -> Result<(), Failure> {
    let command = command_for(&undo.target.name());
    let replacement = undo.target.replacement.as_ref();
    let name = replacement.map_or("", |replacement| &replacement.name);
    let is_marked = Cell::new(replacement.is_some_and(|replacement| replacement.is_half_stored));
    let announce = |stored| match stored {
        Stored::Marked(version) => {
            is_marked.set(true);
            say(&format!(
                "Stored {name} as version {version}. That table is paused until `{command}` has finished. \
                 Meanwhile, tagwright makes no changes except those that stop data from being deleted. \
                 Waiting ten seconds for the Lambda function to load the table."
            ));
        }
        Stored::Final(version) => {
            is_marked.set(false);
            say(&format!("The old values are restored. Stored {name} as version {version}, which now takes effect."));
        }
    };
    let stop = stop_on_interrupt()?;
    let invocation = Invocation { stop: Some(&stop), ..Invocation::until(Deadline::distant()) };
    let undone = with_progress("Undoing", invocation, async |each| undo.carry_out(plan, each, &announce).await).await;
    if let Ok(undone) = &undone {
        show_result(options, &plan.report, undone, detail)?;
    }
    if is_marked.get() {
        say(&format!(
            "The undo is unfinished, so tagwright will make no changes except those that stop data from being deleted. \
             To finish the undo, run `{command}`. To abandon it, use `push` or `rollback` with --abandon-undo."
        ));
    } else if invocation.is_stopped() {
        say(&format!("The undo was interrupted. To finish it, run `{command}`."));
    }
    let report = undone?;
    if invocation.is_stopped() { Err(Failure::Interrupted) } else { unless_incomplete(&undo.target, &report) }
}

/// Fails if a resource failed, or if a value was not restored because a later table still sets it. Held changes, and
/// values that someone has edited since, do not count as failures.
fn unless_incomplete(target: &UndoTarget, report: &Report) -> Result<(), Failure> {
    unless_failed(report)?;
    let notes = report.resources.iter().flat_map(|outcome| &outcome.notes);
    let changed_again: BTreeSet<&str> = notes
        .filter_map(|note| match note {
            Note::NotRestored { what, why: NotRestored::TableWouldChangeIt } => Some(what.as_str()),
            _ => None,
        })
        .collect();
    if changed_again.is_empty() || target.restores_earlier_rules {
        return Ok(());
    }
    Err(Failure::message(format!(
        "these values were not restored, because a rule in the stored table would change them again: {}; \
         push a table without that rule, and then run `{}` again",
        Vec::from_iter(changed_again.into_iter().take(10)).join(", "),
        command_for(&target.name())
    )))
}

fn no_entries_error(target: &UndoTarget, is_narrowed: bool) -> Failure {
    let there = if is_narrowed { " where --in points" } else { "" };
    let then = if target.since.is_some() { " after the --since time" } else { "" };
    Failure::message(match &target.wanted {
        UndoSubject::Version { number, .. } => format!(
            "the journal has no change by version {number}{there}{then}: either that version made no \
             changes, or they have expired, or the journal was off; \
             `tagwright undo` lists the recent versions"
        ),
        UndoSubject::Run(run) => format!(
            "the journal has no change made by run {}{there}{then}; `tagwright log` shows each change's run",
            quoted(run)
        ),
    })
}

async fn show_the_replacement(
    options: &Options,
    session: &Session,
    undo: &Undo<'_>,
    plan: &Report,
    asked: &args::UndoArguments,
) -> Result<(), Failure> {
    let Some(replacement) = &undo.target.replacement else { return Ok(()) };
    let name = &replacement.name;
    let undone = undo.target.name();
    let everywhere = if session.within.is_empty() { "" } else { ", in every account and region" };
    let line = if replacement.is_half_stored {
        format!("An earlier undo of {undone} did not finish. Once it does, {name} takes effect.")
    } else {
        format!("The stored table still has the rules of {undone}, so {name} replaces it{everywhere}.")
    };
    preview(options, &(paint(BOLD, &line) + "\n"))?;
    let stored =
        undo.target.stored.as_ref().and_then(|(_, text)| Table::parse_stored(text, &options.settings.owner).ok());
    if stored.is_some_and(|stored| stored.terms.dry_run) && !undo.table_afterwards.terms.dry_run {
        say(&format!("warning: the stored table says `dry_run: true`, but {name} does not, so it will act for real"));
    }
    if asked.yes {
        // Skip the preview of the replacement table's other changes. With --yes nobody would review it, and the bad
        // table would stay active while every resource was read.
        return preview(options, &format!("Afterwards, `tagwright plan` shows what else {name} will do.\n"));
    }
    let more = further_changes(session, undo, plan).await?;
    if more.resources.is_empty() {
        return Ok(());
    }
    preview(options, &format!("\nOnce stored, {name} also does this:\n{}", render::sections(&more, asked.detail)))
}

/// Returns the changes that the replacement table will make beyond the undo itself. Storing a table starts a sweep,
/// which may change other things too.
async fn further_changes(session: &Session, undo: &Undo<'_>, plan: &Report) -> Result<Report, Failure> {
    let loaded = Loaded { table: undo.table_afterwards.clone(), version: None };
    let request = Request { sweep: true, dry_run: true, ..Request::default() };
    let sweep =
        session.serve(request, Invocation { table: Some(&loaded), ..Invocation::until(Deadline::distant()) }).await?;

    let key_of = |each: &Outcome, change: &Change| (each.place.clone(), each.kind, each.id.clone(), change.key.clone());
    let undone: HashSet<_> =
        plan.resources.iter().flat_map(|each| each.changes.iter().map(|change| key_of(each, change))).collect();
    let mut more = sweep.of_only(Vec::new());
    for each in &sweep.resources {
        let changes =
            Vec::from_iter(each.changes.iter().filter(|change| !undone.contains(&key_of(each, change))).cloned());
        if !changes.is_empty() {
            more.resources.push(Outcome::new(&each.place, (each.kind, &each.id), changes, Vec::new()));
        }
    }
    Ok(more)
}

fn show_result(options: &Options, plan: &Report, done: &Report, detail: Detail) -> Result<(), Failure> {
    if options.flags.json {
        return print_json(done);
    }
    let fingerprint =
        |each: &Outcome| (each.place.clone(), each.kind, each.id.clone(), each.status, each.changes.len());
    let planned: BTreeSet<_> = plan.resources.iter().map(fingerprint).collect();
    // Do not report a resource that turned out to need no change. The Lambda function may have made the change first:
    // even during an undo, the function makes changes that stop objects from being deleted.
    let differs_from_plan = |each: &&Outcome| {
        (each.status != Status::Unchanged || !each.notes.is_empty()) && !planned.contains(&fingerprint(each))
    };
    let differing = done.of_only(done.resources.iter().filter(differs_from_plan).cloned().collect());
    if !differing.resources.is_empty() {
        let count = counted(differing.resources.len(), "resource");
        show(&format!("\nWhat was done differs from the plan for {count}:\n{}", render::sections(&differing, detail)))?;
    }
    show(&format!("\nUndone: {}\n", render::summary(done)))
}
