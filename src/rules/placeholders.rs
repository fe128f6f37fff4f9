//! Replaces placeholder values, for rules that have the same key in `treat_as_missing` and `tags_if_missing`.
//!
//! A later rule may rename a value into a placeholder, or set one as its default. If the placeholder were looked for
//! only when its own rule runs, the next run would find it and write again. So, like a rename, a replacement stays in
//! force for the rest of the rules. It is laid over the other decisions, and becomes a decision itself only at the end.

use super::{Candidate, Decision, Evaluation, Move, Placeholders, Rule};

/// One matching rule's placeholders for a key, and the values that it can put in their place.
pub(super) struct Replacement<'a> {
    pub rule: &'a Rule,
    pub placeholders: &'a Placeholders,
    pub candidates: Vec<Candidate>,
}

impl<'a> Evaluation<'a> {
    /// The first candidate that is not a placeholder, either as it is or after the renames so far.
    pub(super) fn first_usable<'c>(
        &self,
        key: &str,
        candidates: &'c [Candidate],
        placeholders: &Placeholders,
    ) -> Option<&'c Candidate> {
        let counts_as_missing = |value: &str| placeholders.include(&self.renamed_value(key, value));
        candidates.iter().find(|each| !placeholders.include(&each.value) && !counts_as_missing(&each.value))
    }

    /// Works out again which value replaces the placeholder in `key`, if it has one. Call this whenever the key's
    /// decision or its renames have changed.
    pub(super) fn replace_placeholder(&mut self, key: &'a str) {
        if self.replacements.is_empty() {
            return;
        }
        match self.find_replacement(key) {
            Some(found) => self.replaced.insert(key, found),
            None => self.replaced.remove(key),
        };
    }

    fn find_replacement(&self, key: &str) -> Option<(Candidate, &'a Rule)> {
        let all = self.replacements.get(key)?;
        let is_enforced = matches!(self.tags.get(key), Some((Decision::Enforce(_), _)));
        let is_in_conflict = matches!(self.moves.get(key), Some(Move::Conflict { .. }));
        if is_enforced || is_in_conflict {
            return None;
        }
        let value = self.value_before_replacement(key)?;
        // The new value must satisfy every rule, or another rule would replace it on the next run.
        let of_every_rule = Placeholders(all.iter().flat_map(|each| each.placeholders.0.clone()).collect());
        all.iter().rev().filter(|each| each.placeholders.include(value)).find_map(|each| {
            let candidate = self.first_usable(key, &each.candidates, &of_every_rule)?;
            let value = self.renamed_value(key, &candidate.value).into_owned();
            Some((Candidate { value, ..candidate.clone() }, each.rule))
        })
    }

    pub(super) fn turn_replacements_into_decisions(&mut self) {
        for (key, (candidate, rule)) in std::mem::take(&mut self.replaced) {
            self.chosen_entries.insert(key, candidate.entry);
            self.tags.insert(key, (Decision::IfMissing(candidate.value), rule));
            if let Some(Move::Made { is_carried, .. }) = self.moves.get_mut(key) {
                *is_carried = false;
            }
        }
    }
}
