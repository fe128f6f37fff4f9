//! What a lifecycle rule does to the objects that it covers, in the table's terms.

use serde_json::Value;

use super::Import;
use super::notation::{KeyNames, Notation};
use super::strict::{TableFields, present};
use super::value::{Data, Val};

impl Import<'_> {
    pub(super) fn actions(&mut self, rule: &Val, notation: Notation) -> TableFields {
        let names = notation.names();
        present([
            ("transition", Some(self.transitions(rule, notation).into())),
            ("expiration", self.expiration(rule, notation).map(Into::into)),
            ("noncurrent_version_transition", Some(self.noncurrent_transitions(rule, names).into())),
            ("noncurrent_version_expiration", self.noncurrent_expiration(rule, names).map(Into::into)),
            ("abort_incomplete_multipart_upload_days", self.abort_days(rule, names).map(Into::into)),
        ])
    }

    fn transitions(&mut self, rule: &Val, notation: Notation) -> Vec<TableFields> {
        let names = notation.names();
        let key = self.spelling(rule, names.transitions);
        let known = [names.transition_days, names.transition_date, names.storage_class];
        let mut transitions = Vec::new();
        for step in self.each(rule, key) {
            let Some(step) = self.block(step, &format!("`{key}`"), &known) else { continue };
            let date = self.date(step, names.transition_date);
            let days = match date {
                Some(_) => self.positive(step, names.transition_days),
                // Terraform sends day 0 for a transition with no time.
                None if notation.is_terraform() => self.number(step, names.transition_days).or(Some(0)),
                None => self.number(step, names.transition_days),
            };
            transitions.push(present([
                ("days", days.map(Into::into)),
                ("date", date),
                ("storage_class", self.text(step, names.storage_class).map(Into::into)),
            ]));
        }
        transitions
    }

    fn expiration(&mut self, rule: &Val, notation: Notation) -> Option<TableFields> {
        let names = notation.names();
        let place = match names.expiration {
            Some(key) => self.inner(rule, key, &names.expiration_keys())?,
            None => rule,
        };
        let days = self.number(place, names.expiration_days).filter(|days| !(notation.is_terraform() && *days == 0));
        let date = self.date(place, names.expiration_date);
        // S3 takes no marker beside a time, so there a plan's "known after apply" can only be false.
        let marker_is_moot = self.from_state
            && (days.is_some() || date.is_some())
            && place.get(names.delete_markers).is_some_and(Val::is_unresolved);
        let mut fields = present([("days", days.map(Into::into)), ("date", date)]);
        if !marker_is_moot && self.boolean(place, names.delete_markers) == Some(true) {
            fields.insert("expired_object_delete_marker".into(), true.into());
        }
        Some(fields)
    }

    fn noncurrent_transitions(&mut self, rule: &Val, names: &KeyNames) -> Vec<TableFields> {
        let key = self.spelling(rule, names.noncurrent_transitions);
        let known =
            [names.noncurrent_transition_days, names.newer_versions.as_slice(), &[names.storage_class]].concat();
        let mut transitions = Vec::new();
        for step in self.each(rule, key) {
            let Some(step) = self.block(step, &format!("`{key}`"), &known) else { continue };
            let mut fields = self.noncurrent(step, names.noncurrent_transition_days, names.newer_versions);
            if let Some(class) = self.text(step, names.storage_class) {
                fields.insert("storage_class".into(), class.into());
            }
            transitions.push(fields);
        }
        transitions
    }

    fn noncurrent_expiration(&mut self, rule: &Val, names: &KeyNames) -> Option<TableFields> {
        if let Some(shorthand) = names.noncurrent_expiration_shorthand
            && self.spelling(rule, &[names.noncurrent_expiration, shorthand]) == shorthand
        {
            return Some(self.noncurrent(rule, &[shorthand], None));
        }
        let known = [names.noncurrent_expiration_days, names.newer_versions.as_slice()].concat();
        let block = self.inner(rule, names.noncurrent_expiration, &known)?;
        Some(self.noncurrent(block, names.noncurrent_expiration_days, names.newer_versions))
    }

    fn noncurrent(&mut self, place: &Val, days: &[&str], newer_versions: Option<&str>) -> TableFields {
        let days = self.spelling(place, days);
        present([
            ("days", self.number(place, days).map(Into::into)),
            ("newer_noncurrent_versions", newer_versions.and_then(|key| self.positive(place, key)).map(Into::into)),
        ])
    }

    fn abort_days(&mut self, rule: &Val, names: &KeyNames) -> Option<i64> {
        let Some(days) = names.abort_days else {
            // 0 is how these notations say "none".
            return self.number(rule, names.abort).filter(|days| *days != 0);
        };
        let block = self.inner(rule, names.abort, &[days])?;
        if self.child(block, days).is_none() {
            self.refuse(block, &format!("`{}`", names.abort), &format!("a block with `{days}`"));
        }
        self.number(block, days)
    }

    fn date(&mut self, parent: &Val, key: &str) -> Option<Value> {
        const MIDNIGHT: [&str; 3] = ["T00:00:00Z", "T00:00:00.000Z", "T00:00:00+00:00"];
        let text = match &self.child(parent, key)?.data {
            Data::Retyped(text, None) => text.to_string(),
            _ => self.text(parent, key)?,
        };
        let day = MIDNIGHT.into_iter().find_map(|time| text.strip_suffix(time));
        Some(day.unwrap_or(&text).into())
    }
}
