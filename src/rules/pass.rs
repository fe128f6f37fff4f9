//! Joins rules into the one pass over a type of resource, and proves that it settles.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::{Fact, Form, Named, Reader, Resource, Rule, Source, TagAction, TagRules, Terms, Vocabulary, only_dry};
use crate::document::quoted;
use crate::model::tags;

const TWO_PUSHES: &str =
    "to keep the value, push a table that copies it with `tags_if_missing`, and then one that only removes the old key";

/// The rules of `resources`, each with the types that it names.
#[derive(Default)]
pub struct SharedRules {
    pub list: Vec<(Rc<Rule>, Vec<&'static str>)>,
    /// By the indexes of their rules. Most types have the same ones, and then they share one pass.
    passes: RefCell<HashMap<Vec<usize>, Rc<TagRules>>>,
}

impl SharedRules {
    fn indexes(&self, type_name: &str) -> Vec<usize> {
        (0..self.list.len()).filter(|index| self.list[*index].1.contains(&type_name)).collect()
    }

    pub fn names(&self, type_name: &str) -> bool {
        self.list.iter().any(|(_, types)| types.contains(&type_name))
    }

    fn naming(&self, type_name: &str) -> Vec<Rc<Rule>> {
        self.indexes(type_name).into_iter().map(|index| self.list[index].0.clone()).collect()
    }

    /// For types that have no section of their own. It has no rules if none names the type.
    pub fn pass<R: Resource>(&self, reader: &mut Reader, type_name: &str, prune: bool) -> Rc<TagRules> {
        let mut passes = self.passes.borrow_mut();
        let pass = passes.entry(self.indexes(type_name));
        pass.or_insert_with(|| reader.pass(self.naming(type_name), &R::vocabulary(), prune).into()).clone()
    }
}

/// What the table has for one kind.
pub struct Sections<'a> {
    /// None if it lacks the kind's own section.
    pub own: Option<&'a [Named<'a>]>,
    pub shared: &'a SharedRules,
    pub terms: &'a Terms,
}

impl Reader<'_> {
    /// For a type that has a section of its own. `gives_more` says whether the rule with this index in that
    /// section has something of its kind's own to do.
    pub fn tag_rules<R: Resource>(
        &mut self,
        given: &Sections,
        type_name: &str,
        gives_more: impl Fn(usize) -> bool,
    ) -> TagRules {
        let (vocabulary, prune) = (R::vocabulary(), given.terms.prune);
        let blocks = given.own.unwrap_or_default();
        let own: Vec<_> = blocks.iter().map(|block| Rc::new(self.tag_rule(block, &vocabulary, prune))).collect();
        let rules = self.pass([given.shared.naming(type_name), own.clone()].concat(), &vocabulary, prune);
        // After an error, what a rule gives may only have been unreadable.
        if self.found.errors_raised() == 0 {
            for (_, idle) in own.iter().enumerate().filter(|(index, rule)| rule.tags.is_empty() && !gives_more(*index))
            {
                let mend = "give it `tags` or the like, at the same indentation as its name";
                self.found.warn(idle.span, "this rule does nothing", mend);
            }
        }
        rules
    }

    fn pass(&mut self, list: Vec<Rc<Rule>>, vocabulary: &Vocabulary, prune: bool) -> TagRules {
        self.check_order(&list, vocabulary);
        if self.found.errors_raised() == 0 {
            self.warn_of_too_many_tags(&list, prune);
        }
        let (mut facts, mut reads_tags, mut reads_parent) = (BTreeSet::new(), false, false);
        for (source, _) in list.iter().flat_map(|rule| &rule.reads) {
            match source {
                Source::Fact(fact) => facts.extend(vocabulary.fact(fact.name).map(|own| own.name)),
                Source::Tag(_) => reads_tags = true,
                Source::ParentId | Source::ParentTag(_) => reads_parent = true,
            }
        }
        let dry_keys = only_dry(&list, |index| list[index].tags.iter().map(|(key, _)| key.as_str()));
        TagRules { list, facts, reads_tags, reads_parent, dry_keys }
    }

    fn warn_of_too_many_tags(&mut self, rules: &[Rc<Rule>], prune: bool) {
        let (mut keys, mut marked) = (HashSet::new(), false);
        for rule in rules.iter().filter(|rule| rule.always_applies()) {
            for (key, action) in &rule.tags {
                marked |= prune && matches!(action, TagAction::Enforce(_));
                match action {
                    TagAction::Remove => keys.remove(key),
                    _ => keys.insert(key),
                };
            }
            let count = keys.len() + usize::from(marked);
            if count > tags::MAX_TAGS {
                let message =
                    format!("with the rules above it, this gives every resource {count} tags, any marker included");
                let mend = format!("AWS's limit is {}; give fewer, or narrow a rule with `match`", tags::MAX_TAGS);
                return self.found.warn(rule.span, message, mend);
            }
        }
    }

    /// If every key is final before it is read, a second pass sees what the first saw and changes nothing.
    fn check_order(&mut self, rules: &[Rc<Rule>], vocabulary: &Vocabulary) {
        let mut last_writer = HashMap::new();
        for (index, rule) in rules.iter().enumerate() {
            last_writer.extend(rule.tags.iter().map(|(key, action)| (key.as_str(), (index, action))));
        }
        let marker = self.owner.marker_key();
        for (index, rule) in rules.iter().enumerate() {
            for (source, span) in &rule.reads {
                let key = match source {
                    Source::Tag(key) => key.as_str(),
                    Source::Fact(fact) => match vocabulary.fact(fact.name) {
                        Some(Fact { form: Form::FollowsTag(key), .. }) => key,
                        _ => continue,
                    },
                    // The parent's tags are final before its children's pass begins.
                    Source::ParentId | Source::ParentTag(_) => continue,
                };
                let reading = || match source {
                    Source::Tag(_) => format!("this rule reads the tag {}", quoted(key)),
                    _ => format!("this rule reads the tag {} (`{source}` counts as that tag)", quoted(key)),
                };
                if key == marker {
                    self.error(*span, format!("{}, which is the marker", reading()), "read another tag");
                }
                let Some(&(writer, action)) = last_writer.get(key) else { continue };
                let (other, removes) = (quoted(&rules[writer].name), matches!(action, TagAction::Remove));
                match writer.cmp(&index) {
                    Ordering::Equal => {
                        let message = format!("{} and also writes or removes it, so it would never settle", reading());
                        let mend = "read one key and write another; `tags_if_missing` and `remove_tags` need no match \
                                    on their key";
                        self.error(*span, message, mend);
                    }
                    Ordering::Greater => {
                        let message = format!("{}, which the later rule {other} writes or removes", reading());
                        let mend = if removes {
                            TWO_PUSHES.into()
                        } else if rule.is_shared && !rules[writer].is_shared {
                            format!("`resources` runs first, so move the tags of {other} into it, above this rule")
                        } else {
                            format!("move this rule below {other}")
                        };
                        self.error(*span, message, mend);
                    }
                    Ordering::Less if removes && matches!(source, Source::Tag(_)) && rules[writer].always_applies() => {
                        let message = format!("{}, which the earlier rule {other} always removes", reading());
                        self.found.warn(*span, format!("{message}, so its value is lost"), TWO_PUSHES);
                    }
                    Ordering::Less => {}
                }
            }
        }
    }
}
