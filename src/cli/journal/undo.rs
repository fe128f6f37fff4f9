//! `undo`: stops the table that did the harm, and puts back what it changed.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::sleep;

use super::target::{UndoTarget, list_recent};
use crate::calls::Deadline;
use crate::cli::args::{Detail, Undo};
use crate::cli::places::in_each;
use crate::cli::planning::plan::{preview, shown, unless_failed};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{
    BOLD, Failure, TextFile, confirm, counted, files, paint, print_json, render, say, show, stop_on_interrupt,
};
use crate::engine::{Invocation, Request, undo};
use crate::model::{Change, JournalEntry, Note, Outcome, Place, Report, Status};
use crate::reconcile::Journal;
use crate::rules::Purpose;
use crate::table::store::versions::Versions;
use crate::table::{Loaded, Table};

/// A function keeps a table for this long at most.
const FUNCTIONS_SEE: Duration = Duration::from_secs(10);
/// For the journal's indexes, which lag.
const BETWEEN_READS: Duration = Duration::from_secs(1);

struct Undoer<'a> {
    options: &'a Options,
    session: Session,
    journal: Journal,
    target: UndoTarget,
    /// The table that is in force afterwards.
    table: Rc<Table>,
    earlier_undos: Vec<JournalEntry>,
}

pub async fn run(options: &Options, asked: &Undo) -> Result<(), Failure> {
    files::check_save(asked.save.as_deref(), options.is_offline())?;
    let (mut session, journal) = super::session(options).await?;
    let (parameters, owner) = (session.parameters.clone(), &options.settings.owner);
    let versions = Versions::new(&*parameters, options.settings.rules_name());
    if !options.settings.rules_are_in(session.engine.account.place()) {
        return Err(Failure::message("that ARN names another account or region; undo with its credentials and region"));
    }
    let target = match (asked.version, &asked.run) {
        (Some(number), _) => UndoTarget::of_version(&versions, &journal, (number, asked.since), owner).await?,
        (_, Some(run)) => UndoTarget::of_run(&versions, run, asked.since).await?,
        _ => {
            list_recent(&versions, &journal, owner, options.flags.json).await?;
            return Err(Failure::Usage("name a version, as in `tagwright undo 7`, or a run with --run; `tagwright log` shows the runs, such as those of `apply --rules`".into()));
        }
    };
    let source = TextFile::new(versions.name, target.table_afterwards());
    let read_for = |purpose| {
        Table::parse_for(&source.text, owner, purpose).map_err(|mistakes| {
            source.show(&mistakes);
            Failure::message(
                "the stored table is invalid, so what it would change again is not known; roll it back first",
            )
        })
    };
    let table = read_for(Purpose::Applying)?.into();
    session.engine.table = Some(Loaded { table: read_for(Purpose::Undoing)?.into(), version: None });
    let earlier_undos = target.earlier_undos(&journal).await?;
    let mut undoer = Undoer { options, session, journal, target, table, earlier_undos };
    let result = undoer.undo(&versions, asked).await;
    undoer.session.save(asked.save.as_deref())?;
    result
}

impl Undoer<'_> {
    async fn undo(&mut self, versions: &Versions<'_>, asked: &Undo) -> Result<(), Failure> {
        let (options, name) = (self.options, self.target.name());
        let entries = self.entries().await?;
        if entries.is_empty() && (self.target.replacement.is_none() || !self.session.within.is_empty()) {
            return Err(self.target.has_no_entries(!self.session.within.is_empty()));
        }
        let plan = self.serve(&entries, true, Invocation::until(Deadline::distant())).await?;
        preview(options, &shown(&self.session, &plan, asked.detail))?;
        if let Some((replacement, _)) = self.target.replacement.clone() {
            let everywhere = if self.session.within.is_empty() { "" } else { ", for every place" };
            let first =
                format!("The stored table has the rules of {name}, so {replacement} is stored first{everywhere}.");
            preview(options, &(paint(BOLD, &first) + "\n"))?;
            self.warn_of_an_ended_dry_run(&replacement);
            if asked.yes {
                // With no one to ask, a plan of every resource would only keep the bad table in force for longer.
                preview(options, &format!("Afterwards, `tagwright plan` shows what else {replacement} will do.\n"))?;
            } else {
                self.show_what_follows(&replacement, &plan, asked.detail).await?;
            }
        }
        if options.settings.dry_run || self.target.replacement.is_none() && plan.changes().next().is_none() {
            if options.flags.json {
                print_json(&plan)?;
            }
            return unless_failed(&plan);
        }
        confirm(&format!("Undo {name}?"), asked.yes)?;
        self.settle_the_table(versions).await?;

        let stop = stop_on_interrupt()?;
        let (mut report, mut done) = (Report::default(), HashSet::new());
        // Work that began under the old table can go on recording for a while.
        while !stop.load(Ordering::Relaxed) {
            let mut entries = self.entries().await?;
            let fresh = entries.iter().filter(|entry| done.insert(entry.serial.clone()));
            let resources: HashSet<_> = fresh.map(JournalEntry::resource_key).collect();
            if resources.is_empty() {
                break;
            }
            entries.retain(|entry| resources.contains(&entry.resource_key()));
            let invocation = Invocation { stop: Some(&stop), ..Invocation::until(Deadline::distant()) };
            merge(&mut report, self.serve(&entries, false, invocation).await?);
            sleep(BETWEEN_READS).await;
        }
        self.tell(&plan, &report, asked.detail)?;
        if stop.load(Ordering::Relaxed) { Err(Failure::Interrupted) } else { unless_failed(&report) }
    }

    async fn entries(&self) -> Result<Vec<JournalEntry>, Failure> {
        let mut entries = self.target.entries(&self.journal).await?;
        entries.retain(|entry| entry.place().is_within(&self.session.within));
        Ok(entries)
    }

    /// The stored table changes nothing there. One that is in doubt counts as covered, so that the undo never fights it.
    async fn uncovered(&self, entries: &[JournalEntry]) -> HashSet<Rc<Place>> {
        let places = BTreeSet::from_iter(entries.iter().map(JournalEntry::place));
        let is_left_out = async |place: &Rc<Place>| {
            let selected = self.session.engine.select(&self.table, place, Deadline::distant()).await;
            matches!(selected, Err(Note::Skipped(_) | Note::Missing(_)))
        };
        let each = in_each(&places, "Reading accounts", is_left_out).await.into_iter();
        each.filter(|(_, is_left_out)| *is_left_out).map(|(place, _)| place).collect()
    }

    async fn serve(
        &self,
        entries: &[JournalEntry],
        dry_run: bool,
        invocation: Invocation<'_>,
    ) -> Result<Report, Failure> {
        let uncovered = self.uncovered(entries).await;
        let resources: HashSet<_> = entries.iter().map(JournalEntry::resource_key).collect();
        let undone = self.earlier_undos.iter().filter(|entry| resources.contains(&entry.resource_key()));
        let mut entries: Vec<_> = entries.iter().chain(undone).collect();
        entries.sort_by_key(|entry| entry.time);
        let undoing = undo::undoing(&self.target.name(), entries, (&self.table, &uncovered))?;
        let request = undo::request(&undoing, &self.target.trigger(), dry_run);
        let report = self.session.serve(request, Invocation { undoing: Some(&undoing), ..invocation }).await?;
        Ok(Report { dry_run, ..undo::tidied(&undoing, self.session.engine.account.place(), report) })
    }

    fn warn_of_an_ended_dry_run(&self, replacement: &str) {
        let stored = self.target.stored.as_ref().map(|(_, text)| Table::parse(text, &self.options.settings.owner));
        if stored.and_then(Result::ok).is_some_and(|stored| stored.terms.dry_run) && !self.table.terms.dry_run {
            say(&format!("warning: the stored table says `dry_run: true`, and {replacement} does not, so it will act"));
        }
    }

    /// Storing a table starts a sweep, which may do more than the undo does.
    async fn show_what_follows(&mut self, replacement: &str, undo: &Report, detail: Detail) -> Result<(), Failure> {
        let for_undoing = self.session.engine.table.replace(Loaded { table: self.table.clone(), version: None });
        let request = Request { sweep: true, dry_run: true, ..Request::default() };
        let sweep = self.session.serve(request, Invocation::until(Deadline::distant())).await;
        self.session.engine.table = for_undoing;

        let key_of =
            |each: &Outcome, change: &Change| (each.place.clone(), each.kind, each.id.clone(), change.key.clone());
        let undone: HashSet<_> =
            undo.resources.iter().flat_map(|each| each.changes.iter().map(|change| key_of(each, change))).collect();
        let sweep = sweep?;
        let mut more = sweep.of_only(Vec::new());
        for each in &sweep.resources {
            let changes =
                Vec::from_iter(each.changes.iter().filter(|change| !undone.contains(&key_of(each, change))).cloned());
            if !changes.is_empty() {
                more.resources.push(Outcome::new(&each.place, (each.kind, &each.id), changes, Vec::new()));
            }
        }
        if more.resources.is_empty() {
            return Ok(());
        }
        preview(
            self.options,
            &format!("\nOnce stored, {replacement} also does this:\n{}", render::sections(&more, detail)),
        )
    }

    /// Stores the replacement, or else makes sure that the table is still the one that the plan rested on.
    async fn settle_the_table(&mut self, versions: &Versions<'_>) -> Result<(), Failure> {
        let mut version = self.target.stored.as_ref().map(|(version, _)| *version);
        if let Some((replacement, text)) = &self.target.replacement {
            let (stored, _) = versions.store(text, version).await.map_err(Failure::message)?;
            say(&format!("Stored {replacement} as version {stored}. Giving functions ten seconds to see that."));
            sleep(FUNCTIONS_SEE).await;
            version = Some(stored);
        } else if versions.current().await?.map(|current| current.version) != version {
            return Err(Failure::message(
                "the stored table has changed since the plan; nothing was written, so run `undo` again",
            ));
        }
        self.session.engine.table.iter_mut().for_each(|loaded| loaded.version = version);
        Ok(())
    }

    fn tell(&self, plan: &Report, done: &Report, detail: Detail) -> Result<(), Failure> {
        if self.options.flags.json {
            return print_json(done);
        }
        let standing =
            |each: &Outcome| (each.place.clone(), each.kind, each.id.clone(), each.status, each.changes.len());
        let planned: BTreeSet<_> = plan.resources.iter().map(standing).collect();
        // A function that sees the new table may put the same things back first.
        let is_news = |each: &&Outcome| {
            (each.status != Status::Unchanged || !each.notes.is_empty()) && !planned.contains(&standing(each))
        };
        let news = done.of_only(done.resources.iter().filter(is_news).cloned().collect());
        if !news.resources.is_empty() {
            let count = counted(news.resources.len(), "resource");
            show(&format!("\nWhat was done differs from the plan for {count}:\n{}", render::sections(&news, detail)))?;
        }
        show(&format!("\nUndone: {}\n", render::summary(done)))
    }
}

/// A resource that was done again keeps the changes of both times.
fn merge(all: &mut Report, later: Report) {
    let is_first = all.resources.is_empty();
    (all.rules_version, all.spans_places) = (later.rules_version, all.spans_places || later.spans_places);
    for outcome in later.resources {
        let is_it =
            |each: &&mut Outcome| (&each.place, each.kind, &each.id) == (&outcome.place, outcome.kind, &outcome.id);
        match (!is_first).then(|| all.resources.iter_mut().find(is_it)).flatten() {
            Some(earlier) => {
                let changes = [std::mem::take(&mut earlier.changes), outcome.changes].concat();
                *earlier = Outcome::new(&outcome.place, (outcome.kind, &outcome.id), changes, outcome.notes);
            }
            None => all.resources.push(outcome),
        }
    }
}
