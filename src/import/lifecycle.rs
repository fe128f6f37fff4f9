//! One lifecycle rule in the table's terms: whether it is enabled, and which objects it covers.

use serde_json::{Value, json};

use super::Import;
use super::consent::soonest_deletion;
use super::notation::{KeyNames, Notation};
use super::strict::{TableFields, literal, present};
use super::value::Val;
use crate::table::store::pointer::sha256;

/// A null or an empty list at or below `key`.
fn hollow<'v>(parent: &'v Val, key: &str) -> Option<&'v Val> {
    fn within(value: &Val) -> Option<&Val> {
        if value.is_empty_list() || value.is_null() {
            return Some(value);
        }
        value.entries().iter().find_map(|(_, child)| within(child))
    }
    parent.entries().iter().find(|(name, _)| name == key).and_then(|(_, value)| within(value))
}

impl Import<'_> {
    /// None if the rule has a mistake, which is then on record.
    pub(super) fn lifecycle_rule(&mut self, source: &Val, notation: Notation) -> Option<TableFields> {
        let names = notation.names();
        let errors_before = self.errors;
        let rule = self.block(source, "this lifecycle rule", &names.rule_keys())?;
        let enabled = self.enabled(rule, notation);
        let scope = self.scope(rule, notation);
        let actions = self.actions(rule, notation);
        let unfiltered = scope.iter().all(|(key, value)| key == "object_size_greater_than" && *value == 0);
        let deletes_throughout = unfiltered && soonest_deletion(&actions).is_some();
        if deletes_throughout
            && notation == Notation::Api
            && let Some(blank) = names.scope.iter().find_map(|key| hollow(rule, key))
        {
            let message = "this is null or an empty list, and the rule would delete throughout the bucket";
            self.error(blank.at, message, "give it a value, or write `\"Filter\": {}`");
        }

        let mut fields = TableFields::new();
        if !enabled? {
            fields.insert("enabled".into(), false.into());
        }
        fields.extend(scope);
        if deletes_throughout {
            fields.insert("all_objects".into(), true.into());
        }
        fields.extend(actions);
        let id = match self.text(rule, names.id) {
            Some(id) if !id.is_empty() => id,
            // From the rule's meaning, so that importing again gives the same id wherever the rule stands.
            _ => format!("rule-{}", &sha256(&json!(fields).to_string())[..8]),
        };
        if self.errors > errors_before {
            return None;
        }
        fields.shift_insert(0, "id".into(), literal(&id));
        Some(fields)
    }

    fn enabled(&mut self, rule: &Val, notation: Notation) -> Option<bool> {
        let names = notation.names();
        let keys: Vec<_> = [names.status, names.enabled].into_iter().flatten().collect();
        if keys.iter().all(|key| self.child(rule, key).is_none()) {
            let mend = format!("add `{}`", keys.join("` or `"));
            self.error(rule.at, "this lifecycle rule does not say whether it is enabled", mend);
            return None;
        }
        let by_status = names.status.and_then(|key| self.status(rule, key, notation));
        let by_flag = names.enabled.and_then(|key| self.boolean(rule, key));
        if by_status.zip(by_flag).is_some_and(|(one, other)| one != other) {
            self.error(rule.place_of("enabled"), "`status` and `enabled` disagree", "keep one");
            return None;
        }
        by_status.or(by_flag)
    }

    fn status(&mut self, rule: &Val, key: &str, notation: Notation) -> Option<bool> {
        let value = self.child(rule, key)?;
        match (value.as_text().as_deref(), notation) {
            (Some("Enabled"), _) | (Some("enabled" | "true"), Notation::Module) => Some(true),
            (Some("Disabled"), _) | (Some("disabled" | "false"), Notation::Module) => Some(false),
            _ => {
                self.refuse(value, &format!("`{key}`"), "Enabled or Disabled");
                None
            }
        }
    }

    /// The conditions that stand directly in `place`.
    fn conditions(&mut self, place: &Val, names: &KeyNames, tags: Value) -> TableFields {
        let prefix = self.text(place, names.prefix).filter(|prefix| !prefix.is_empty());
        present([
            ("prefix", prefix.map(|prefix| literal(&prefix))),
            ("tags", Some(tags)),
            ("object_size_greater_than", self.positive(place, names.larger_than).map(Into::into)),
            ("object_size_less_than", self.positive(place, names.smaller_than).map(Into::into)),
        ])
    }

    fn scope(&mut self, rule: &Val, notation: Notation) -> TableFields {
        let names = notation.names();
        let own_tags = self.tags(rule, names.tags, notation.tag_list());
        let own = self.conditions(rule, names, own_tags);
        match notation {
            Notation::Inline | Notation::CloudFormation => own,
            Notation::Module => self.module_scope(rule, &own),
            Notation::Resource | Notation::Api => self.prefix_or_filter(rule, own, notation),
        }
    }

    fn module_scope(&mut self, rule: &Val, own: &TableFields) -> TableFields {
        let names = Notation::Module.names();
        for key in ["prefix", "tags"].into_iter().filter(|key| own.contains_key(*key)) {
            let message = format!(
                "a top-level `{key}` is ambiguous: some versions of the module ignore it, and cover the whole bucket"
            );
            self.error(rule.place_of(key), message, "see what is deployed, then move it into `filter` or remove it");
        }
        let tag_spellings = [names.tags, names.tag];
        let Some(filter) = self.inner(rule, names.filter, &names.filter_keys(&tag_spellings)) else {
            return TableFields::new();
        };
        let key = self.spelling(filter, &tag_spellings);
        let tags = self.tags(filter, key, None);
        self.conditions(filter, names, tags)
    }

    fn prefix_or_filter(&mut self, rule: &Val, own: TableFields, notation: Notation) -> TableFields {
        let names = notation.names();
        let Some(filter) = self.filter(rule, notation) else {
            if notation == Notation::Api && rule.get(names.prefix).is_none() && rule.get(names.filter).is_none() {
                let mend = "add `\"Filter\": {}` if it is for every object";
                self.error(rule.at, "this rule has neither `Filter` nor `Prefix`", mend);
            }
            return own;
        };
        // Terraform's JSON shows a filter beside a legacy prefix, empty or the same.
        let is_echo = self.from_state && (filter.is_empty() || filter == own);
        if !own.is_empty() && !is_echo {
            self.error(
                rule.place_of(names.prefix),
                "the scope is given twice, as a prefix and as a filter",
                "keep one",
            );
        }
        if filter.is_empty() { own } else { filter }
    }

    fn filter(&mut self, rule: &Val, notation: Notation) -> Option<TableFields> {
        let names = notation.names();
        let and = names.and;
        let filter = self.inner(rule, names.filter, &names.filter_keys(&[names.tag, and]))?;
        let tags = self.tags(filter, names.tag, Some(names.tag_keys));
        let further_tags = tags.as_object().map_or(0, |tags| tags.len().saturating_sub(1));
        let mut fields = self.conditions(filter, names, tags);
        let mut outside_and = fields.len() + further_tags;
        if let Some(joined) = self.inner(filter, and, &names.filter_keys(&[names.tags])) {
            let tags = self.tags(joined, names.tags, notation.tag_list());
            fields = self.conditions(joined, names, tags);
            outside_and += 1;
        }
        if outside_and > 1 {
            let message = format!(
                "the scope is ambiguous: this filter has several conditions outside `{and}`, and only one would take effect"
            );
            self.error(filter.at, message, format!("put them all inside `{and}`"));
        }
        Some(fields)
    }
}
