//! Works out from a resource's history in the journal what an undo is to restore, and makes the engine's request.

use std::collections::BTreeSet;
use std::rc::Rc;

use chrono::{DateTime, Utc};

use super::UndoTarget;
use crate::engine::{Request, Work, run_of};
use crate::model::Absence;
use crate::model::{JournalChange, JournalEntry, Note, Outcome, Place, Report, Reversal, Target, WriteResult};
use crate::reconcile::Undoing;
use crate::table::KindId;

struct ChangeToUndo<'a> {
    change: &'a JournalChange,
    ended: DateTime<Utc>,
    /// An earlier run of this undo has restored it. If the value is back, then someone wants that.
    is_restored: bool,
}

fn same_key(one: &JournalChange, other: &JournalChange) -> bool {
    one.subject == other.subject && one.key == other.key
}

/// `history` is all that the journal has of one resource since the target first changed it, oldest first.
pub fn reversal(target: &UndoTarget, history: &[JournalEntry], marker: &str) -> Reversal {
    let own_run = run_of(&target.trigger());
    let taking_back_own_run = format!("run {own_run}");
    let mut recorded: Vec<ChangeToUndo> = Vec::new();
    let mut creation = None;
    for entry in history {
        let ended = entry.finished.unwrap_or(entry.time);
        for change in &entry.changes {
            let of_key = recorded.iter_mut().filter(|earlier| same_key(earlier.change, change));
            if target.includes(entry) {
                creation = creation.or(entry.creation.clone());
                recorded.push(ChangeToUndo { change, ended, is_restored: false });
            } else if change.key == marker {
                // The marker is shared with the keys that may be left to do.
            } else if entry.run == own_run {
                // A write that was still under way may have landed after the undo's own.
                let restored =
                    of_key.filter(|earlier| change.result == WriteResult::Made && earlier.ended <= entry.time);
                restored.for_each(|earlier| earlier.is_restored = true);
            } else if entry.undoes.as_ref() == Some(&taking_back_own_run) {
                of_key.for_each(|earlier| earlier.is_restored = false);
            } else if let Some(last) = of_key.last()
                && !last.is_restored
                && last.change.after == change.before
                && only_followed(entry, change)
            {
                recorded.push(ChangeToUndo { change, ended, is_restored: false });
            }
        }
    }
    let changes = recorded.into_iter().filter(|each| !each.is_restored).map(|each| each.change.clone()).collect();
    Reversal { changes, creation, ..Reversal::default() }
}

/// Whether a later write of tagwright's may only have followed from the change that is undone, so that the undo goes
/// back through it. A later table that overwrote or removed a value meant to, and that write counts as someone's own.
fn only_followed(entry: &JournalEntry, change: &JournalChange) -> bool {
    if !change.is_of_tag() {
        return !change.deletes_data;
    }
    let fills_a_gap = change.before.is_null() && !change.renames;
    let prunes = change.after.is_null() && change.rule.is_none();
    let respells_the_value = change.renames && !change.before.is_null() && !change.after.is_null();
    entry.undoes.is_none() && (fills_a_gap || prunes || respells_the_value)
}

/// It must be served with a table that was read for undoing, and with `undoing` in its invocation.
pub fn request(undoing: &Undoing, trigger: Option<String>, dry_run: bool) -> Request {
    let each = undoing.reversals.keys().filter_map(|(place, word, id)| {
        Some((Rc::new(place.clone()), Work::Resource(KindId::of_word(word)?, Target::named(id)).again()))
    });
    let mut named: Vec<_> = each.collect();
    named.dedup_by(|(there, next), (here, one)| here == there && one.runs_as_a_whole() && one.kind() == next.kind());
    Request { named, dry_run, trigger, ..Request::default() }
}

/// A kind that is done all together reports on what is not undone, and not on what is gone.
pub fn tidied(undoing: &Undoing, home: &Place, mut report: Report) -> Report {
    report
        .resources
        .retain(|each| !each.notes.is_empty() || undoing.reversal(&each.place, (each.kind, &each.id)).is_some());
    let reached: BTreeSet<_> =
        report.resources.iter().map(|each| ((*each.place).clone(), each.kind, each.id.clone())).collect();
    for (place, kind, id) in undoing.reversals.keys().filter(|key| !reached.contains(key)) {
        if !reached.contains(&(place.clone(), kind, "*".into())) {
            let note = Note::Missing(Absence::DeletedBeforeUndo);
            report.resources.push(Outcome::noted(&Rc::new(place.clone()), (kind, id), note));
        }
    }
    report.spans_places |= undoing.reversals.keys().any(|(place, ..)| place != home);
    report
}
