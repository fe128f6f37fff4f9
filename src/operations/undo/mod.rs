//! Undoes a bad version of the table. The values that it changed are restored before the earlier table takes effect.
//!
//! 1. Store the earlier table, marked "undo in progress". While the mark is there, the function makes only changes that
//!    prevent data loss, such as disabling a lifecycle rule that deletes objects.
//! 2. Wait until every running instance of the function has loaded the marked table.
//! 3. Restore the values that the journal lists. Repeat until the journal shows no new writes by the bad table.
//! 4. Store the earlier table without the mark.
//!
//! Without the mark, the function would apply the earlier table to the tags that the bad table wrote. It could start
//! deleting in a bucket that was wrongly tagged `Env=dev`. If the undo is interrupted, the mark stays, and running the
//! undo again finishes the job.

pub mod reversals;
pub mod target;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
pub use target::UndoTarget;
use tokio::time::sleep;

use super::OperationError;
use crate::calls::Deadline;
use crate::document::Diagnostics;
use crate::engine::{Engine, Invocation};
use crate::model::{JournalEntry, Note, Outcome, Place, Report, Within};
use crate::reconcile::{Approval, Journal, Search, Topic, Undoing};
use crate::rules::Purpose;
use crate::table::store::undo_mark;
use crate::table::store::versions::Versions;
use crate::table::{KindId, Loaded, Table};

/// After a new table is stored, the function can keep writing under the old table for at most this long.
const TABLE_PROPAGATION: Duration = Duration::from_secs(10);
/// The pause before the journal is read again. Its DynamoDB indexes are eventually consistent, so a new entry can take
/// a moment to appear.
const JOURNAL_READ_PAUSE: Duration = Duration::from_secs(1);
/// How long a write can take. A journal entry that has no result and is newer than this may still be in progress.
const LONGEST_WRITE: TimeDelta = TimeDelta::seconds(15);
const READS_AT_ONCE: usize = 20;

pub struct Undo<'a> {
    engine: &'a Engine,
    versions: &'a Versions<'a>,
    journal: &'a Journal,
    /// The places to restore values in. Empty means everywhere.
    within: &'a [Within],
    pub target: UndoTarget,
    pub table_afterwards: Rc<Table>,
    /// The same table as `table_afterwards`, but parsed so that it covers every kind and ignores no resource. The undo
    /// must restore everything that the bad table changed, even resources that the earlier table does not manage.
    table_for_undoing: Rc<Table>,
}

pub struct UndoPlan {
    pub report: Report,
    /// The `serial` of each journal entry whose writes had finished when the plan was made.
    known_entries: HashSet<String>,
}

/// A progress report from `carry_out`: the undo has stored a table, under this version number.
pub enum Stored {
    /// The earlier table was stored with the "undo in progress" mark.
    Marked(i64),
    Final(i64),
}

/// One list of journal entries for each resource, oldest first.
type Histories = Vec<Vec<JournalEntry>>;

impl<'a> Undo<'a> {
    /// Fails if the table that would be in force after the undo is invalid.
    pub fn new(
        engine: &'a Engine,
        versions: &'a Versions<'a>,
        journal: &'a Journal,
        within: &'a [Within],
        target: UndoTarget,
    ) -> Result<Self, Diagnostics> {
        let read_for = |purpose| Table::parse_for(target.table_afterwards(), &engine.settings.owner, purpose);
        let table_afterwards = read_for(Purpose::Applying)?.into();
        let table_for_undoing = read_for(Purpose::Undoing)?.into();
        Ok(Self { engine, versions, journal, within, target, table_afterwards, table_for_undoing })
    }

    /// Plans the undo without writing anything. Returns `None` if there is nothing to undo.
    pub async fn plan(&self, invocation: Invocation<'_>) -> Result<Option<UndoPlan>, OperationError> {
        let entries = self.entries_in_scope().await?;
        if entries.is_empty() && (self.target.replacement.is_none() || !self.within.is_empty()) {
            return Ok(None);
        }
        let histories = self.histories(&entries).await?;
        let now = self.journal.store.now();
        let known_entries = histories
            .iter()
            .flatten()
            .filter(|entry| !is_under_way(entry, now))
            .map(|entry| entry.serial.clone())
            .collect();
        let report = self.run(&histories, None, true, invocation).await?;
        Ok(Some(UndoPlan { report, known_entries }))
    }

    /// Makes the changes that the plan showed, and undoes whatever the bad table has written since.
    pub async fn carry_out(
        &self,
        plan: &UndoPlan,
        invocation: Invocation<'_>,
        on_stored: &dyn Fn(Stored),
    ) -> Result<Report, OperationError> {
        let mut version = self.target.stored.as_ref().map(|(version, _)| *version);
        match &self.target.replacement {
            Some(replacement) if !replacement.is_half_stored => {
                let stored = self.store(&undo_mark::add(&replacement.text, &self.target.name()), version).await?;
                on_stored(Stored::Marked(stored));
                version = Some(stored);
            }
            _ if self.versions.current().await?.map(|current| current.version) != version => {
                let cause = "the stored table has changed since the plan; nothing was written, so run `undo` again";
                return Err(OperationError::Refused(cause.into()));
            }
            _ => {}
        }
        let Some(replacement) = &self.target.replacement else {
            return self.restore(plan, version, invocation).await;
        };

        wait(TABLE_PROPAGATION, &invocation).await;
        let report = self.restore(plan, version, invocation).await?;
        let is_unfinished = invocation.is_stopped() || report.failure().is_some() || self.has_more_elsewhere().await?;
        if !is_unfinished {
            on_stored(Stored::Final(self.store(&replacement.text, version).await?));
        }
        Ok(report)
    }

    async fn store(&self, text: &str, planned: Option<i64>) -> Result<i64, OperationError> {
        let stored = self.versions.store(text, planned).await;
        stored.map(|(version, _)| version).map_err(|error| OperationError::Refused(error.to_string()))
    }

    /// Restores the old values. Runs that started under the bad table can still add journal entries for a while, so
    /// this repeats until the journal has no new ones.
    async fn restore(
        &self,
        plan: &UndoPlan,
        version: Option<i64>,
        invocation: Invocation<'_>,
    ) -> Result<Report, OperationError> {
        let mut approval = Approval::default();
        for outcome in &plan.report.resources {
            approval.add(outcome);
        }
        let mut report = Report::default();
        let mut handled = HashSet::new();
        while !invocation.is_stopped() {
            let mut entries = self.entries_in_scope().await?;
            let now = self.journal.store.now();
            let must_wait = entries.iter().any(|entry| is_under_way(entry, now));
            // The key includes whether the write is still running. So an entry that is first seen during its write is
            // handled again after the write finishes.
            let new = entries.iter().filter(|entry| handled.insert((entry.serial.clone(), is_under_way(entry, now))));
            let resources: HashSet<_> = new.map(JournalEntry::resource_key).collect();
            if resources.is_empty() && !must_wait {
                break;
            }
            entries.retain(|entry| resources.contains(&entry.resource_key()));
            let histories = self.histories(&entries).await?;
            for entry in histories.iter().flatten().filter(|entry| !plan.known_entries.contains(&entry.serial)) {
                for change in &entry.changes {
                    approval.allow_key(&entry.place(), (&entry.kind, &entry.id), &change.key);
                }
            }
            let done =
                self.run(&histories, version, false, Invocation { approval: Some(&approval), ..invocation }).await?;
            merge(&mut report, done);
            sleep(JOURNAL_READ_PAUSE).await;
        }
        Ok(report)
    }

    async fn entries_in_scope(&self) -> Result<Vec<JournalEntry>, OperationError> {
        let mut entries = self.target.entries(self.journal).await?;
        entries.retain(|entry| entry.place().is_within(self.within));
        Ok(entries)
    }

    /// True if the undo is limited to some places (`self.within`), and other places still have values to restore.
    async fn has_more_elsewhere(&self) -> Result<bool, OperationError> {
        if self.within.is_empty() {
            return Ok(false);
        }
        let mut entries = self.target.entries(self.journal).await?;
        entries.retain(|entry| !entry.place().is_within(self.within));
        let rest =
            self.run(&self.histories(&entries).await?, None, true, Invocation::until(Deadline::distant())).await?;
        Ok(rest.changes().next().is_some() || rest.failure().is_some())
    }

    /// Reads the journal history of each resource in `entries`. A history starts at the resource's oldest entry in that
    /// list, and includes every later entry, whichever run wrote it.
    async fn histories(&self, entries: &[JournalEntry]) -> Result<Histories, OperationError> {
        let mut first_changes = BTreeMap::<String, DateTime<Utc>>::new();
        for entry in entries {
            kind_of(entry)?;
            let first = first_changes.entry(entry.resource_key()).or_insert(entry.time);
            *first = entry.time.min(*first);
        }
        let reads = stream::iter(&first_changes)
            .map(|(key, since)| self.journal.read(Search::of(Topic::Resource(key), Some(*since))));
        Ok(reads.buffered(READS_AT_ONCE).try_collect().await?)
    }

    async fn run(
        &self,
        histories: &Histories,
        version: Option<i64>,
        dry_run: bool,
        invocation: Invocation<'_>,
    ) -> Result<Report, OperationError> {
        let undoing = self.undoing(histories).await?;
        let request = reversals::request(&undoing, Some(self.target.trigger()), dry_run);
        let loaded = Loaded { table: self.table_for_undoing.clone(), version };
        let invocation = Invocation { table: Some(&loaded), undoing: Some(&undoing), ..invocation };
        let report = self.engine.handle_request(request, &invocation).await?;
        Ok(Report { dry_run, ..reversals::corrected_report(&undoing, self.engine.account.place(), report) })
    }

    async fn undoing(&self, histories: &Histories) -> Result<Undoing, OperationError> {
        let marker = self.engine.settings.owner.marker_key();
        let mut undoing = Undoing { what: self.target.name(), reversals: BTreeMap::new() };
        let mut covered = HashMap::new();
        for history in histories {
            let Some(first) = history.first() else { continue };
            let kind = kind_of(first)?;
            let place = first.place();
            if !covered.contains_key(&place) {
                covered.insert(place.clone(), self.is_covered(&place).await);
            }
            let mut reversal = reversals::reversal(&self.target, history, &marker);
            reversal.is_managed = covered[&place] && self.table_afterwards.exemption(kind, &place, &first.id).is_none();
            undoing.reversals.insert(((*place).clone(), kind.spec().word, first.id.clone()), reversal);
        }
        Ok(undoing)
    }

    /// True if `table_afterwards` covers `place`. If the check fails, the place counts as covered. The undo then avoids
    /// restoring values that the table might immediately change again.
    async fn is_covered(&self, place: &Rc<Place>) -> bool {
        let selected = self.engine.select(&self.table_afterwards, place, Deadline::distant()).await;
        !matches!(selected, Err(Note::Skipped(_) | Note::Missing(_)))
    }
}

fn kind_of(entry: &JournalEntry) -> Result<KindId, OperationError> {
    KindId::of_word(&entry.kind).ok_or_else(|| {
        let kind = &entry.kind;
        OperationError::Refused(format!(
            "the journal names the type {kind}, which this release does not know about; upgrade tagwright"
        ))
    })
}

fn is_under_way(entry: &JournalEntry, now: DateTime<Utc>) -> bool {
    entry.finished.is_none() && now - entry.time < LONGEST_WRITE
}

/// Sleeps for `time`, or until the user presses Ctrl-C.
async fn wait(time: Duration, invocation: &Invocation<'_>) {
    const STEPS: u32 = 100;
    for _ in (0..STEPS).take_while(|_| !invocation.is_stopped()) {
        sleep(time / STEPS).await;
    }
}

/// Adds the report of a later pass to `all`. A resource that is in both reports keeps the changes from both.
fn merge(all: &mut Report, later: Report) {
    let key = |outcome: &Outcome| (outcome.place.clone(), outcome.kind, outcome.id.clone());
    let positions: HashMap<_, _> = all.resources.iter().map(key).zip(0..).collect();
    all.rules_version = later.rules_version.or(all.rules_version);
    all.spans_places |= later.spans_places;
    for outcome in later.resources {
        match positions.get(&key(&outcome)).map(|index: &usize| &mut all.resources[*index]) {
            Some(earlier) => {
                let changes = [std::mem::take(&mut earlier.changes), outcome.changes].concat();
                *earlier = Outcome::new(&outcome.place, (outcome.kind, &outcome.id), changes, outcome.notes);
            }
            None => all.resources.push(outcome),
        }
    }
}
