//! Refuses a `match` or `exclude` that looks for a key or value which an earlier rule renames or removes.
//!
//! Each rule sees the tags as the earlier rules leave them. So if an earlier rule renames `prod` to `production`, an
//! `exclude` for `prod` matches nothing, and its rule changes the very resources that it was meant to leave alone.

use std::collections::HashMap;

use super::renames::loose;
use super::{Condition, Glob, KeyRename, Meant, Pattern, Reader, Rewrite, Rule, Source, TagAction, ValueRename};
use crate::document::quoted;
use crate::model::tags::folded;

/// How the resource types that two rules apply to are related.
#[derive(Clone, Copy)]
pub enum Relation {
    SameType,
    /// The first rule is for the parent type, such as `ec2:instance`. The second is for its child, such as
    /// `ec2:volume`.
    Parent,
}

/// The way in which a rule changes one tag key.
enum KeyChange<'a> {
    Moves(&'a KeyRename),
    RenamesValues(&'a ValueRename),
    RewritesValues(&'a Rewrite),
    Removes(&'a str),
    /// The rule sets the key on every resource, so an earlier removal no longer matters.
    AlwaysSets(&'a str),
}

struct Stale {
    message: String,
    fix: String,
    meant: Meant,
}

impl Reader<'_> {
    /// Reports conditions that look for a tag after an earlier rule has renamed or removed it.
    ///
    /// - `own` holds the rules to check.
    /// - `earlier` holds the rules that run before them. These are not checked.
    /// - `are_related` says whether two rules have the given relation. Its indexes count through `earlier` first, and
    ///   then `own`.
    pub fn check_stale_conditions(
        &mut self,
        earlier: &[&Rule],
        own: &mut [Rule],
        are_related: impl Fn(Relation, usize, usize) -> bool,
    ) {
        let rules: Vec<&Rule> = earlier.iter().copied().chain(own.iter()).collect();
        let changes = changes_by_key(&rules);
        let mut found = Vec::new();
        for (index, rule) in rules.iter().enumerate().skip(earlier.len()) {
            for condition in rule.matcher.conditions() {
                let (Source::Tag(key) | Source::ParentTag(key)) =
                    condition.other_source.as_ref().unwrap_or(&condition.source)
                else {
                    found.push(None);
                    continue;
                };
                // The rules for a parent resource all run before those for its children, whatever their order in the
                // table.
                let comes_first = |other: usize| match condition.source {
                    Source::Tag(_) => other < index && are_related(Relation::SameType, other, index),
                    _ => are_related(Relation::Parent, other, index),
                };
                let of_key = changes.get(&loose(key)).into_iter().flatten();
                let of_key =
                    of_key.filter(|(other, _)| comes_first(*other)).map(|(other, change)| (rules[*other], change));
                found.push(first_stale(condition, key, of_key));
            }
        }
        for (condition, stale) in own.iter_mut().flat_map(|rule| rule.matcher.conditions_mut()).zip(found) {
            if let Some(Stale { message, fix, meant }) = stale {
                self.forbid(condition.span, message, fix);
                condition.meant.push(meant);
            }
        }
    }
}

/// Groups the rules' changes by tag key, ignoring case and outer spaces. Each change comes with its rule's index.
/// Dry-run rules change nothing, so they are skipped.
fn changes_by_key<'a>(rules: &[&'a Rule]) -> HashMap<String, Vec<(usize, KeyChange<'a>)>> {
    let mut changes = HashMap::<String, Vec<_>>::new();
    for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| !rule.dry_run) {
        let mut add = |key: &str, change| changes.entry(loose(key)).or_default().push((index, change));
        for rename in rule.renames.keys.iter().filter(|rename| !rename.keep_old) {
            for key in rename.from.iter().chain([&rename.to]) {
                add(key, KeyChange::Moves(rename));
            }
        }
        for rename in &rule.renames.values {
            add(&rename.tag, KeyChange::RenamesValues(rename));
        }
        for rewrite in &rule.renames.rewrites {
            add(&rewrite.tag, KeyChange::RewritesValues(rewrite));
        }
        for (key, action) in &rule.tags {
            match action {
                TagAction::Remove => add(key, KeyChange::Removes(key)),
                TagAction::Enforce(_) if rule.always_applies() => add(key, KeyChange::AlwaysSets(key)),
                _ => {}
            }
        }
    }
    changes
}

fn first_stale<'a>(
    condition: &Condition,
    key: &str,
    changes: impl Iterator<Item = (&'a Rule, &'a KeyChange<'a>)>,
) -> Option<Stale> {
    let with_key = |key: &str| match condition.source {
        Source::Tag(_) => Source::Tag(key.into()),
        _ => Source::ParentTag(key.into()),
    };
    let mut remover = None;
    for (rule, change) in changes {
        let which_rule = || format!("which the rule {} renames first", quoted(&rule.name));
        match change {
            KeyChange::Moves(rename) if rename.moves(key) => {
                return Some(Stale {
                    message: format!("this looks for the tag {}, {}", quoted(key), which_rule()),
                    fix: format!("look for {}", quoted(&rename.to)),
                    meant: Meant::Value(with_key(&rename.to), vec![Glob::with_stars("*")]),
                });
            }
            KeyChange::RenamesValues(rename) if rename.tag == key => {
                if let Some(pattern) = pattern_for_old_value(condition, rename) {
                    return Some(Stale {
                        message: format!("this looks for the value {}, {}", quoted(&pattern.to_string()), which_rule()),
                        fix: format!("look for {}", quoted(&rename.to)),
                        meant: Meant::Value(with_key(key), vec![Glob::exactly(&rename.to)]),
                    });
                }
            }
            KeyChange::RewritesValues(rewrite) if rewrite.tag == key => {
                if let Some((old, new)) = value_lost_to(condition, rewrite) {
                    return Some(Stale {
                        message: format!("this looks for the value {}, {}", quoted(&old), which_rule()),
                        fix: format!("look for the renamed value, {}", quoted(&new)),
                        meant: Meant::Value(with_key(key), vec![Glob::exactly(&new)]),
                    });
                }
            }
            KeyChange::Removes(removed) if *removed == key => remover = Some(rule),
            KeyChange::AlwaysSets(set) if *set == key => remover = None,
            _ => {}
        }
    }
    let remover = remover?;
    // Record which resources lose the tag: those that match the removing rule. For a parent's tag, that rule's
    // conditions are about the parent, so they cannot be tested on the child. In that case, assume that every parent
    // loses the tag. The default matcher matches everything.
    let matcher = if matches!(condition.source, Source::Tag(_)) { remover.matcher.clone() } else { Default::default() };
    Some(Stale {
        message: format!(
            "this looks for the tag {}, which the rule {} removes first",
            quoted(key),
            quoted(&remover.name)
        ),
        fix: "keep that tag, or match on a different one; to move its value to a new key, use `rename_tags`".into(),
        meant: Meant::RemovedBy(matcher),
    })
}

/// Finds a pattern in the condition that matches a value which the rename replaces. Returns `None` if the condition
/// also matches the new value, since it then still works.
fn pattern_for_old_value<'c>(condition: &'c Condition, rename: &ValueRename) -> Option<&'c Pattern> {
    // A rename of `prod` also replaces `Prod` and `PROD`, so look for patterns that match those spellings too.
    let fits_an_old_value = |pattern: &&Pattern| {
        let mut spellings = rename.from.iter().chain([&rename.to]).map(|value| value.trim());
        match pattern {
            Pattern::Glob(glob) if glob.is_plain() => spellings.any(|value| loose(value) == loose(glob.text())),
            Pattern::Glob(glob) => {
                Glob::new(&folded(glob.text())).is_ok_and(|glob| spellings.any(|value| glob.matches(&folded(value))))
            }
            Pattern::Regex(_) | Pattern::In(_) => spellings.flat_map(usual_cases).any(|value| pattern.matches(&value)),
            // Renaming a value so that it is in a lookup, and no longer matches `not_in`, is the purpose of the rename.
            Pattern::NotIn(_) => false,
        }
    };
    let fits_the_new_value = || condition.any.iter().any(|pattern| pattern.matches(&rename.to));
    condition.any.iter().find(fits_an_old_value).filter(|_| !fits_the_new_value())
}

/// Finds a value that the condition matches before the rewrite, but not after it. Returns the old and the new value.
fn value_lost_to(condition: &Condition, rewrite: &Rewrite) -> Option<(String, String)> {
    let rewritten =
        condition.any.iter().flat_map(Pattern::examples).filter_map(|old| Some((rewrite.apply(&old)?, old)));
    let lost = rewritten.filter(|(new, _)| !condition.any.iter().any(|pattern| pattern.matches(new)));
    lost.map(|(new, old)| (old, new)).min()
}

fn usual_cases(value: &str) -> [String; 4] {
    let lower = value.to_lowercase();
    let (first, rest) = lower.split_at(lower.ceil_char_boundary(1));
    [value.into(), value.to_uppercase(), first.to_uppercase() + rest, lower.clone()]
}
