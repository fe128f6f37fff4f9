//! An undo is a run of the one loop, for the resources that the journal names.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::{Request, Work};
use crate::model::{Fate, JournalEntry, Note, Outcome, Place, Report, Reversal, Target};
use crate::reconcile::Undoing;
use crate::table::{KindId, Table};

#[derive(Debug, thiserror::Error)]
#[error("the journal names the type {0}, which this tagwright does not know; upgrade it")]
pub struct UnknownType(String);

/// `stored` is the table that is in force afterwards, with the places that it leaves out.
/// `entries` are oldest first. What an earlier undo
/// among them has put back is left out: if it has the same value again, then someone wants that.
pub fn undoing<'e>(
    what: &str,
    entries: impl IntoIterator<Item = &'e JournalEntry>,
    (stored, uncovered): (&Table, &HashSet<Rc<Place>>),
) -> Result<Undoing, UnknownType> {
    let (mut reversals, marker) = (BTreeMap::new(), stored.terms.owner.marker_key());
    for entry in entries {
        let (kind, place) =
            (KindId::of_word(&entry.kind).ok_or_else(|| UnknownType(entry.kind.clone()))?, entry.place());
        let is_managed = !uncovered.contains(&place) && stored.exemption(kind, &place, &entry.id).is_none();
        let reversal = reversals.entry(((*place).clone(), kind.spec().word, entry.id.clone()));
        let changes = &mut reversal.or_insert(Reversal { changes: Vec::new(), is_managed }).changes;
        if entry.undoes.as_deref() != Some(what) {
            changes.extend_from_slice(&entry.changes);
            continue;
        }
        // The marker is shared with the keys that may be left to do.
        for back in entry.changes.iter().filter(|back| back.result == Fate::Made && back.key != marker) {
            changes.retain(|change| (&change.subject, &change.key) != (&back.subject, &back.key));
        }
    }
    Ok(Undoing { what: what.into(), reversals })
}

/// It must be served with a table that was read for undoing, and with `undoing` in its invocation.
pub fn request(undoing: &Undoing, trigger: &str, dry_run: bool) -> Request {
    let each = undoing.reversals.keys().filter_map(|(place, word, id)| {
        Some((Rc::new(place.clone()), Work::Resource(KindId::of_word(word)?, Target::named(id)).again()))
    });
    let mut named: Vec<_> = each.collect();
    named.dedup_by(|(there, next), (here, one)| here == there && one.is_indivisible() && one.kind() == next.kind());
    Request { named, dry_run, trigger: Some(trigger.into()), ..Request::default() }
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
            let note = Note::Missing("it no longer exists, and cannot return".into());
            report.resources.push(Outcome::noted(&Rc::new(place.clone()), (kind, id), note));
        }
    }
    report.spans_places |= undoing.reversals.keys().any(|(place, ..)| place != home);
    report
}
