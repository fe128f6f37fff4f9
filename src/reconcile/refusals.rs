//! Finds out which tag keys AWS refuses, so that the others can still be written.
//!
//! A tag policy or an IAM condition makes AWS refuse a whole call for one key, and the error need not name it. So
//! the keys of a refused call are tried again one at a time. Each try is a new plan in which the other keys are held.
//! That keeps the marker, the journal and the backup guard right for whichever keys are written in the end.

use std::collections::{BTreeMap, VecDeque};

use crate::calls::CallError;
use crate::model::Note;

/// Keys that cannot be tried apart, such as the old keys of one rename, are given up together after this many calls.
const MOST_TRIES: usize = 3;

/// A call that AWS refused.
pub struct RefusedCall {
    /// At least one. The marker is not among them.
    pub keys: Vec<String>,
    pub error: CallError,
    /// The marker's key, if the call also changed the marker.
    pub suspect_marker: Option<String>,
}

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
        // Other keys came along because their rules read the key on trial, so that one goes first.
        call.keys.sort_by_key(|key| Some(key) != self.on_trial.as_ref());
        self.untried.extend(call.keys);
    }

    pub fn has_untried_keys(&self) -> bool {
        !self.untried.is_empty()
    }

    /// Puts the next key on trial, and returns the keys that the next plan must leave as they are.
    pub fn keys_to_keep(&mut self) -> Vec<String> {
        self.on_trial = self.untried.pop_front();
        self.refused.iter().flat_map(|call| &call.keys).chain(&self.untried).cloned().collect()
    }

    /// One failure for each distinct error, with the keys that it was for.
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
                    "; the call also changed the marker {marker}, so if only certain keys are allowed, allow that one \
                     too or add `prune: false` to the table"
                );
            }
            Note::CallFailed(CallError { cause, ..error })
        };
        self.refused.into_iter().map(failure).collect()
    }
}
