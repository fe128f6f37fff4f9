//! Checks for conflicts between rules that arise because a rename ignores spaces at the start and end of a key.
//!
//! A rename of `Team` also renames `Team ` (with a trailing space), but the table's other checks treat those as
//! different keys. They would miss that one rule sets `Team ` while another renames it on every run, so this check
//! rejects such a table. If the table is already stored, it still loads, and the rename then matches spaces exactly.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::renames::loose;
use super::{Fact, Form, KeyRename, Reader, Rule, Source, Vocabulary};
use crate::document::{Span, quoted};
use crate::model::tags::folded;

/// All the renames that name the same key, ignoring case and outer spaces.
struct KeyGroup<'a> {
    first_rule: &'a Rule,
    to: &'a str,
    renames: Vec<&'a KeyRename>,
    /// The spellings of the key that these renames list, with case ignored but spaces kept.
    named: HashSet<String>,
    /// The spellings in `named` that a rename removes from the resource. A rename with `keep_old` removes nothing.
    removed: HashSet<String>,
}

/// One use of a tag key by a rule.
struct Use<'a> {
    key: &'a str,
    span: Span,
    way: Usage<'a>,
}

enum Usage<'a> {
    Reads,
    Changes,
    RenamesTo(&'a str),
}

impl KeyGroup<'_> {
    fn clashes_with(&self, used: &Use) -> bool {
        match used.way {
            Usage::Reads => !self.removed.is_empty() && !self.removed.contains(&folded(used.key)),
            Usage::Changes => !self.named.contains(&folded(used.key)),
            Usage::RenamesTo(to) => to != self.to,
        }
    }
}

impl Reader<'_> {
    pub(super) fn check_spaced_keys(&mut self, rules: &[Rc<Rule>], vocabulary: &Vocabulary) {
        // Skip this check if there are already errors. It could report a conflict that another check has reported.
        if self.found.errors_raised() > 0 {
            return;
        }
        let mut groups = groups(rules);
        for used in rules.iter().flat_map(|rule| uses(rule, vocabulary)) {
            let spelling = loose(used.key);
            if !groups.get(&spelling).is_some_and(|group| group.clashes_with(&used)) {
                continue;
            }
            let Some(group) = groups.remove(&spelling) else { continue };
            for rename in &group.renames {
                rename.ignores_spaces.set(false);
            }
            let message = format!(
                "this rule uses the tag {}, which the rule {} renames to {}, because a rename ignores outer spaces",
                quoted(used.key),
                quoted(&group.first_rule.name),
                quoted(group.to)
            );
            let fix = format!("use {} here, or remove this use of the key", quoted(group.to));
            // Do not use `self.refuse` here. It also saves the error for the next lifecycle rule or snapshot policy
            // that is parsed, which would then fail for no reason.
            self.refusals.error(used.span, message, fix);
        }
    }
}

/// Groups the key renames by each key that they name, ignoring case and outer spaces.
fn groups(rules: &[Rc<Rule>]) -> HashMap<String, KeyGroup<'_>> {
    let mut groups = HashMap::new();
    for rule in rules {
        for rename in &rule.renames.keys {
            for spelling in rename.spellings() {
                let group = groups.entry(loose(spelling)).or_insert_with(|| KeyGroup {
                    first_rule: rule,
                    to: &rename.to,
                    renames: Vec::new(),
                    named: HashSet::new(),
                    removed: HashSet::new(),
                });
                group.renames.push(rename);
                group.named.insert(folded(spelling));
                if !rename.keep_old {
                    group.removed.insert(folded(spelling));
                }
            }
        }
    }
    groups
}

fn uses<'a>(rule: &'a Rule, vocabulary: &Vocabulary) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    for rename in &rule.renames.keys {
        uses.extend(rename.spellings().map(|key| Use { key, span: rename.span, way: Usage::RenamesTo(&rename.to) }));
    }
    for rename in &rule.renames.values {
        uses.push(Use { key: &rename.tag, span: rename.span, way: Usage::Changes });
    }
    for rewrite in &rule.renames.rewrites {
        uses.push(Use { key: &rewrite.tag, span: rewrite.span, way: Usage::Changes });
    }
    for (key, _) in &rule.tags {
        uses.push(Use { key, span: rule.span, way: Usage::Changes });
    }
    for (source, span) in &rule.reads {
        let key = match source {
            Source::Tag(key) => key.as_str(),
            Source::Fact(fact) => match vocabulary.fact(fact.name) {
                Some(Fact { form: Form::FollowsTag(key), .. }) => key,
                _ => continue,
            },
            Source::AccountTag(_) | Source::ParentId | Source::ParentTag(_) => continue,
        };
        uses.push(Use { key, span: *span, way: Usage::Reads });
    }
    uses
}
