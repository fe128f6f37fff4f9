//! Lists what a table's rules may do to each tag key, judging by the table alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Place;
use crate::model::tags::same_letters;
use crate::rules::{
    Facts, Gap, Glob, Input, Known, Part, Pipe, REGION, Rule, Source, TYPE, TagAction, TagRules, Template, own_fact,
};
use crate::table::{KindId, Table};

/// A rule that changes tags, with the types that it applies to.
pub struct ChangingRule<'a> {
    pub rule: &'a Rule,
    pub kinds: Vec<KindId>,
    /// The rules of its first type, whose renames also apply to the values that this rule computes.
    pass: &'a TagRules,
}

/// The rules that can change a tag, in the table's order.
pub fn changing_rules(table: &Table) -> Vec<ChangingRule<'_>> {
    let mut by_position = BTreeMap::new();
    for (kind, section) in table.sections.iter().filter(|_| !table.terms.dry_run) {
        let Some(pass) = section.tag_rules() else { continue };
        for rule in pass.list.iter().filter(|rule| rule.changes_tags() && !rule.dry_run) {
            by_position.entry(rule.span).or_insert(ChangingRule { rule, kinds: Vec::new(), pass }).kinds.push(*kind);
        }
    }
    by_position.into_values().collect()
}

/// The keys that `old` enforces and `new` no longer mentions. tagwright removes those wherever it added them.
pub fn pruned_keys(old: &Table, new: &Table) -> BTreeSet<String> {
    let keys_of = |rules: &TagRules, is_wanted: fn(&TagAction) -> bool| -> BTreeSet<String> {
        let all = rules.list.iter().flat_map(|rule| &rule.tags);
        all.filter(|(_, action)| is_wanted(action)).map(|(key, _)| key.clone()).collect()
    };
    let mut pruned = BTreeSet::new();
    for kind in old.sections.keys().filter(|_| new.terms.prune && !new.terms.dry_run) {
        if let Some((before, after)) =
            old.tag_rules(*kind).zip(new.tag_rules(*kind).filter(|rules| !rules.only_requires))
        {
            pruned
                .extend(&keys_of(before, |action| matches!(action, TagAction::Enforce(_))) - &keys_of(after, |_| true));
        }
    }
    pruned
}

impl<'a> ChangingRule<'a> {
    /// The rule's types, without those that its conditions on the type, account or region rule out in this place.
    pub fn kinds_in(&self, place: &Place) -> impl Iterator<Item = KindId> {
        self.kinds.iter().copied().filter(move |kind| {
            self.rule.matcher.verdict(&NoResource { place, type_name: kind.type_name() }).may_match()
        })
    }

    pub fn reads_the_region(&self) -> bool {
        self.rule.reads.iter().any(|(source, _)| matches!(source, Source::Fact(fact) if fact.name == REGION.name))
    }

    /// Each key that the rule may add, change or remove, with a verb for that. A rename that changes only a key's case
    /// is left out.
    pub fn touched_keys(&self) -> Vec<(&'a str, &'static str)> {
        let Rule { tags, renames, .. } = self.rule;
        let verb = |action: &TagAction| if matches!(action, TagAction::Remove) { "removes" } else { "sets" };
        let mut keys = Vec::from_iter(tags.iter().map(|(key, action)| (key.as_str(), verb(action))));
        for rename in &renames.keys {
            let others = Vec::from_iter(rename.from.iter().filter(|old| !same_letters(old, &rename.to)));
            keys.extend(others.first().map(|_| (rename.to.as_str(), "copies values into")));
            keys.extend(rename.keeps_new.then_some((rename.to.as_str(), "drops conflicting values of")));
            keys.extend(others.into_iter().filter(|_| !rename.keep_old).map(|old| (old.as_str(), "renames")));
        }
        let of_values =
            renames.values.iter().map(|rename| &*rename.tag).chain(renames.rewrites.iter().map(|each| &*each.tag));
        keys.extend(of_values.map(|key| (key, "changes the values of")));
        keys
    }

    /// Each key that the rule may write, with those of its values that the table and the place show.
    pub fn written(&self, place: &Place) -> BTreeMap<&'a str, BTreeSet<String>> {
        let mut written =
            BTreeMap::<_, BTreeSet<_>>::from_iter(self.rule.renames.written().map(|key| (key, BTreeSet::new())));
        for rename in &self.rule.renames.values {
            written.entry(&rename.tag).or_default().insert(rename.to.clone());
        }
        for (key, action) in &self.rule.tags {
            if let TagAction::Enforce(values) | TagAction::IfMissing(values, _) = action {
                let values = values.0.iter().flat_map(|template| known_values(template, place));
                let values = values.map(|value| self.renamed(key, value));
                written.entry(key).or_default().extend(values);
            }
        }
        written
    }

    fn renamed(&self, key: &str, value: String) -> String {
        let all = || self.pass.list.iter().filter(|rule| !rule.dry_run).map(|rule| &rule.renames);
        let exact = all().flat_map(|renames| &renames.values).find(|rename| {
            rename.tag == key
                && rename.from.iter().chain([&rename.to]).any(|old| same_letters(old.trim(), value.trim()))
        });
        let rewritten = || {
            all()
                .flat_map(|renames| &renames.rewrites)
                .filter(|each| each.tag == key)
                .find_map(|each| each.apply(&value))
        };
        exact.map(|rename| rename.to.clone()).or_else(rewritten).unwrap_or(value)
    }
}

/// A fixed text, the result for a fact of this place, or the results that come from a lookup's entries and from defaults.
fn known_values(template: &Template, place: &Place) -> Vec<String> {
    let [expression] = Vec::from_iter(template.expressions())[..] else { return Vec::from_iter(template.constant()) };
    let facts = NoResource { place, type_name: None };
    let values = if let Input::Source(source) = &expression.input
        && let Known::Is(text) = facts.read(source)
    {
        Vec::from_iter(expression.filtered(Ok(text.to_owned())).ok())
    } else {
        results_for_any_input(&expression.filters)
    };
    let with_its_text = |value: String| {
        template.0.iter().map(|part| if let Part::Text(text) = part { text.as_str() } else { &value }).collect()
    };
    values.into_iter().map(with_its_text).collect()
}

fn results_for_any_input(filters: &[Pipe]) -> Vec<String> {
    let mut values = Vec::new();
    let mut follows_a_lookup = false;
    for filter in filters {
        match filter {
            Pipe::Lookup(lookup) if !follows_a_lookup => {
                values = lookup.entries.values().cloned().collect();
                follows_a_lookup = true;
            }
            Pipe::Default(text) => values.push(text.clone()),
            _ => values = values.into_iter().filter_map(|value| filter.apply(Ok(value)).ok()).collect(),
        }
    }
    values
}

/// Knows the facts of an account, a region and perhaps a type, but nothing about any one resource.
struct NoResource<'a> {
    place: &'a Place,
    type_name: Option<&'a str>,
}

impl Facts for NoResource<'_> {
    fn read(&self, source: &Source) -> Known<'_> {
        match source {
            Source::Fact(fact) if fact.name == TYPE.name => {
                self.type_name.map_or(Known::Unknown(Gap::READ_FAILED), Known::Is)
            }
            Source::Fact(fact) if own_fact::<Place>(fact.name).is_some() => self.place.read(source),
            Source::AccountTag(_) => self.place.read(source),
            _ => Known::Unknown(Gap::READ_FAILED),
        }
    }

    fn may_have_key(&self, _: &Source, _: &Glob) -> bool {
        true
    }
}
