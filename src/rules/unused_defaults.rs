//! Finds `tags_if_missing` values that can never be used, because a later rule always replaces them.
//!
//! People expect the first `tags_if_missing` value to win, but the last rule wins. So a rule that inherits `Team`,
//! followed by a rule that falls back to `unallocated`, would permanently tag everything `unallocated`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Input, Pipe, Reader, Rule, Source, TagAction, TagRules, Template, Values};
use crate::document::{Span, quoted};

/// Each `tags_if_missing` value is compared with only about this many later rules that set the same key. The limit
/// keeps large tables quick to validate.
const MOST_COMPARED: usize = 50;

impl Reader<'_> {
    /// Reports the `tags_if_missing` values that a later rule always replaces. Returns the rule's position and the tag
    /// key for each of them.
    ///
    /// `passes` has the rules for each resource type. If a rule applies to several types, its value is reported only if
    /// it is replaced for all of them.
    pub fn check_defaults<'r>(&mut self, passes: impl Iterator<Item = &'r TagRules>) -> BTreeSet<(Span, String)> {
        let mut replaced_by = BTreeMap::<(Span, &str), Option<&Rule>>::new();
        let mut passes: Vec<&TagRules> = passes.collect();
        passes.sort_by_key(|pass| std::ptr::from_ref(*pass));
        passes.dedup_by_key(|pass| std::ptr::from_ref(*pass));
        for pass in passes {
            for (rule, key, replacer) in defaults_of(pass) {
                let known = replaced_by.entry((rule.span, key)).or_insert(replacer);
                *known = known.and(replacer);
            }
        }
        let mut unused = BTreeSet::new();
        for ((span, key), replacer) in replaced_by {
            let Some(replacer) = replacer else { continue };
            let later = quoted(&replacer.name);
            self.forbid(
                span,
                format!(
                    "this rule's value for {} is never used, because the later rule {later} replaces it",
                    quoted(key)
                ),
                format!("move {later} above this rule: the last rule that has a value wins; or list both values in one rule, where the first wins"),
            );
            unused.insert((span, key.to_owned()));
        }
        unused
    }
}

/// Returns `(rule, key, replacer)` for each key in a rule's `tags_if_missing`. `replacer` is a later rule that always
/// replaces the key's value, if there is one.
fn defaults_of(pass: &TagRules) -> Vec<(&Rule, &str, Option<&Rule>)> {
    let mut later = HashMap::<&str, Vec<(&Rule, &Values)>>::new();
    let mut defaults = Vec::new();
    for rule in pass.list.iter().rev().filter(|rule| !rule.dry_run) {
        for (key, action) in &rule.tags {
            let (TagAction::Enforce(values) | TagAction::IfMissing(values, _)) = action else { continue };
            let setters = later.entry(key).or_default();
            let has_placeholders =
                matches!(action, TagAction::IfMissing(_, placeholders) if !placeholders.0.is_empty());
            // A value that replaces placeholders is used even if a later rule fills the key where it is absent.
            if matches!(action, TagAction::IfMissing(..)) && !has_placeholders {
                let replaces = |(other, value): &&(&Rule, &Values)| {
                    let is_same_text = values.constant().is_some() && values.constant() == value.constant();
                    other.matcher.includes(&rule.matcher) && !is_same_text
                };
                defaults.push((&**rule, key.as_str(), setters.iter().find(replaces).map(|(other, _)| *other)));
            }
            if values.0.iter().any(always_has_a_value) && (setters.len() < MOST_COMPARED || rule.matcher.is_empty()) {
                setters.truncate(MOST_COMPARED);
                setters.push((rule, values));
            }
        }
    }
    defaults
}

fn always_has_a_value(template: &Template) -> bool {
    template.expressions().all(|expression| {
        let last_filter_that_decides =
            expression.filters.iter().rfind(|pipe| matches!(pipe, Pipe::Default(_) | Pipe::Lookup(_)));
        match (&expression.input, last_filter_that_decides) {
            // A resource may have no parent, and then the expression has no value, even with a `default` filter.
            (Input::Source(Source::ParentId | Source::ParentTag(_)), _) => false,
            (_, Some(filter)) => matches!(filter, Pipe::Default(_)),
            (Input::Source(Source::Fact(fact)), None) => {
                ["region", "account_id", "type", "id", "arn"].contains(&fact.name)
            }
            (_, None) => false,
        }
    })
}
