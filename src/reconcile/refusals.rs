//! Finds out which tag keys AWS refuses, so that the others can still be written.
//!
//! A tag policy or an IAM condition can make AWS refuse a whole call because of one tag key, and the error may not say
//! which. So the keys of a refused call are tried again one at a time. For each try, the resource is planned again with
//! the other keys left unchanged. Planning again keeps the marker, the journal and the backup guard in step with the
//! keys that are really written.

use std::collections::{BTreeMap, VecDeque};

use crate::calls::CallError;
use crate::model::Note;

/// The most refused calls that one key can be part of. At this limit, every key in the latest call is reported as
/// refused. The limit is needed because some keys cannot be tried alone, such as the old keys of one rename. The search
/// would retry those forever.
const MOST_TRIES: usize = 3;

/// A call that AWS refused.
pub struct RefusedCall {
    /// The tag keys that the call tried to change, not counting the marker tag. Never empty.
    pub keys: Vec<String>,
    pub error: CallError,
    /// The marker's key, if the call also changed the marker.
    pub suspect_marker: Option<String>,
}

/// The state of the search for the tag keys that AWS refuses on one resource.
#[derive(Default)]
pub struct KeySearch {
    refused: Vec<RefusedCall>,
    untried: VecDeque<String>,
    on_trial: Option<String>,
    tries: BTreeMap<String, usize>,
}

impl KeySearch {
    pub fn learn(&mut self, mut call: RefusedCall) {
        for key in &call.keys {
            *self.tries.entry(key.clone()).or_default() += 1;
        }
        if call.keys.len() == 1 || call.keys.iter().any(|key| self.tries[key] >= MOST_TRIES) {
            self.refused.push(call);
            return;
        }
        // Trying one key can change other keys too, because their rules may read it. Queue the key on trial ahead of
        // those others, so that it is retried first.
        call.keys.sort_by_key(|key| Some(key) != self.on_trial.as_ref());
        self.untried.extend(call.keys);
    }

    pub fn has_untried_keys(&self) -> bool {
        !self.untried.is_empty()
    }

    /// Moves the search on to the next untried key. Returns the keys that the next plan must not change: the keys that
    /// AWS has refused, and the keys that are still waiting for their turn.
    pub fn keys_to_keep(&mut self) -> Vec<String> {
        self.on_trial = self.untried.pop_front();
        self.refused.iter().flat_map(|call| &call.keys).chain(&self.untried).cloned().collect()
    }

    /// Returns one failure note for each distinct error. Each note lists the keys that could not be changed.
    pub fn failures(mut self, marker_was_written: bool) -> Vec<Note> {
        self.refused.dedup_by(|next, first| {
            let is_same = next.error == first.error && next.suspect_marker == first.suspect_marker;
            if is_same {
                first.keys.append(&mut next.keys);
            }
            is_same
        });
        let failure = |RefusedCall { keys, error, suspect_marker }| {
            let mut cause = format!("{}; not changed: {}", error.cause, keys.join(", "));
            if let Some(marker) = suspect_marker.filter(|_| !marker_was_written) {
                cause += &format!(
                    "; the call also included the marker tag {marker}, which may be the key that AWS refused; \
                     if so, allow that key, or set `prune: false` in the table so that no marker is written"
                );
            }
            Note::CallFailed(CallError { cause, ..error })
        };
        self.refused.into_iter().map(failure).collect()
    }
}
