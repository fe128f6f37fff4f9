//! Works out from a resource's journal entries which values an undo must restore, and builds the request for the
//! engine.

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
    /// True if an earlier run of this undo already reverted the change. The change is not reverted twice: if the bad
    /// value is back, someone set it on purpose.
    is_restored: bool,
}

fn same_key(one: &JournalChange, other: &JournalChange) -> bool {
    one.subject == other.subject && one.key == other.key
}

/// Works out which changes to revert on one resource. `history` holds all of the resource's journal entries since
/// `target` first changed it, oldest first.
pub fn reversal(target: &UndoTarget, history: &[JournalEntry], marker: &str) -> Reversal {
    let own_run = run_of(&target.trigger());
    let undo_of_own_run = format!("run {own_run}");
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
                // Ignore later writes to the marker. One marker lists all the tags that tagwright added, so a later
                // write may have restored only part of it.
            } else if entry.run == own_run {
                // An earlier run of this undo wrote this entry. A change counts as restored only if it finished before
                // the undo's write began. A change that was still running may have overwritten the restored value.
                let restored =
                    of_key.filter(|earlier| change.result == WriteResult::Made && earlier.ended <= entry.time);
                restored.for_each(|earlier| earlier.is_restored = true);
            } else if entry.undoes.as_ref() == Some(&undo_of_own_run) {
                of_key.for_each(|earlier| earlier.is_restored = false);
            } else if let Some(last) = of_key.last()
                && !last.is_restored
                && last.change.after == change.before
                && may_be_consequence(entry, change)
            {
                recorded.push(ChangeToUndo { change, ended, is_restored: false });
            }
        }
    }
    let changes = recorded.into_iter().filter(|each| !each.is_restored).map(|each| each.change.clone()).collect();
    Reversal { changes, creation, ..Reversal::default() }
}

/// True if a later change by tagwright may have happened only because of the change being undone. For example, the bad
/// table removed a tag, and `tags_if_missing` then filled in a default. The undo reverts such a change too.
///
/// If a later table's rule overwrote or removed a value, that was deliberate. It is treated like a person's edit, and
/// is kept.
fn may_be_consequence(entry: &JournalEntry, change: &JournalChange) -> bool {
    if !change.is_of_tag() {
        return !change.deletes_data;
    }
    let fills_a_gap = change.before.is_null() && !change.renames;
    let prunes = change.after.is_null() && change.rule.is_none();
    let renames_the_value = change.renames && !change.before.is_null() && !change.after.is_null();
    entry.undoes.is_none() && (fills_a_gap || prunes || renames_the_value)
}

/// Builds the engine request for an undo. The invocation that runs it must carry `undoing`, and a table parsed with
/// `Purpose::Undoing`.
pub fn request(undoing: &Undoing, trigger: Option<String>, dry_run: bool) -> Request {
    let each = undoing.reversals.keys().filter_map(|(place, word, id)| {
        Some((Rc::new(place.clone()), Work::Resource(KindId::of_word(word)?, Target::named(id)).again()))
    });
    let mut named: Vec<_> = each.collect();
    named.dedup_by(|(there, next), (here, one)| here == there && one.runs_as_a_whole() && one.kind() == next.kind());
    Request { named, dry_run, trigger, ..Request::default() }
}

/// Corrects the report of an undo. The engine processes all of a place's snapshot policies together, which leaves two
/// things to fix. The report lists policies that the undo does not touch, so those are dropped unless they have notes.
/// It also omits policies that no longer exist, so a note is added for each of those.
pub fn corrected_report(undoing: &Undoing, home: &Place, mut report: Report) -> Report {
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
