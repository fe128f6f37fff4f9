//! Builds the "pass" for a resource type: the ordered list of all the rules that apply to that type.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::Condition;
use super::{
    ACCOUNT_TAGS, Named, Purpose, Reader, Resource, Rule, Source, TagAction, TagRules, Terms, Vocabulary, only_dry,
};
use crate::model::tags;

/// The rules in the table's `resources` section, each with the resource types that it applies to.
#[derive(Default)]
pub struct SharedRules {
    /// Each rule, with an index into `type_lists` that says which resource types the rule applies to.
    pub list: Vec<(Rc<Rule>, usize)>,
    /// One entry for each distinct `types` list in the section. An entry holds the selected types' names, sorted.
    pub type_lists: Vec<Vec<&'static str>>,
    /// A cache of passes, keyed by the indexes of the type lists that have the type. Most types have the same rules, and
    /// so share a pass.
    passes: RefCell<BTreeMap<Vec<usize>, Rc<TagRules>>>,
}

impl SharedRules {
    /// Each rule with the names of its types.
    pub fn iter(&self) -> impl Iterator<Item = (&Rc<Rule>, &[&'static str])> {
        self.list.iter().map(|(rule, types)| (rule, &self.type_lists[*types][..]))
    }

    fn lists_with(&self, type_name: &str) -> Vec<usize> {
        (0..self.type_lists.len()).filter(|index| self.type_lists[*index].binary_search(&type_name).is_ok()).collect()
    }

    fn naming(&self, type_name: &str) -> Vec<Rc<Rule>> {
        let lists = self.lists_with(type_name);
        self.list.iter().filter(|(_, list)| lists.binary_search(list).is_ok()).map(|(rule, _)| rule.clone()).collect()
    }

    /// Collects and checks the rules for a type that has no section of its own in the table, such as `ec2:volume`. The
    /// result is empty if no rule names the type.
    pub fn pass<R: Resource>(&self, reader: &mut Reader, type_name: &str, prune: bool) -> Rc<TagRules> {
        let mut passes = self.passes.borrow_mut();
        let pass = passes.entry(self.lists_with(type_name));
        pass.or_insert_with(|| reader.pass(self.naming(type_name), &R::vocabulary(), prune).into()).clone()
    }
}

/// The parts of the table that apply to one kind of resource.
pub struct Sections<'a> {
    /// The rules in the kind's own section, such as `buckets`, or `None` if the table has no such section.
    pub own: Option<&'a [Named<'a>]>,
    pub shared: &'a SharedRules,
    pub terms: &'a Terms,
}

impl Reader<'_> {
    /// Collects and checks the tag rules for a type that has its own section in the table, such as `buckets`.
    /// `has_other_actions(i)` is true if rule `i` of that section does something besides tagging, such as setting
    /// lifecycle rules.
    pub fn tag_rules<R: Resource>(
        &mut self,
        sections: &Sections,
        type_name: &str,
        has_other_actions: impl Fn(usize) -> bool,
    ) -> TagRules {
        let vocabulary = R::vocabulary();
        let prune = sections.terms.prune;
        let blocks = sections.own.unwrap_or_default();
        let shared = sections.shared.naming(type_name);
        let mut own: Vec<_> = blocks.iter().map(|block| self.tag_rule(block, &vocabulary, prune)).collect();
        self.check_stale_conditions(&Vec::from_iter(shared.iter().map(|rule| &**rule)), &mut own, |_, _, _| true);
        let own: Vec<_> = own.into_iter().map(Rc::new).collect();
        let mut rules = self.pass([shared, own.clone()].concat(), &vocabulary, prune);
        // While `only_requires` is set, no tags are pruned. A user writes an empty section, such as `buckets: []`, in
        // order to prune, so an empty section clears the flag.
        rules.only_requires &=
            sections.own.is_none_or(|own| !own.is_empty()) && !(0..own.len()).any(&has_other_actions);
        // After an error, a rule may look empty only because its tags could not be parsed, so do not warn.
        if self.found.errors_raised() == 0 {
            let is_idle =
                |index, rule: &Rule| !rule.changes_tags() && rule.requirements.is_empty() && !has_other_actions(index);
            for (_, idle) in own.iter().enumerate().filter(|(index, rule)| is_idle(*index, rule)) {
                let fix = "add an action such as `tags`, at the same indentation as the rule's name";
                self.found.warn(idle.span, "this rule does nothing", fix);
            }
        }
        rules
    }

    fn pass(&mut self, list: Vec<Rc<Rule>>, vocabulary: &Vocabulary, prune: bool) -> TagRules {
        self.check_renames(&list);
        self.check_order(&list, vocabulary);
        self.check_spaced_keys(&list, vocabulary);
        if self.found.errors_raised() == 0 {
            self.warn_of_too_many_tags(&list, prune);
        }
        let group_by = if let Purpose::Grouping(sources) = &self.purpose { sources.clone() } else { Vec::new() };
        let mut facts = BTreeSet::new();
        let mut reads_tags = false;
        let mut reads_parent = false;
        for source in list.iter().flat_map(|rule| &rule.reads).map(|(source, _)| source).chain(&group_by) {
            match source {
                Source::Fact(fact) => facts.extend(vocabulary.fact(fact.name).map(|own| own.name)),
                Source::Tag(_) => reads_tags = true,
                Source::AccountTag(_) => {
                    facts.insert(ACCOUNT_TAGS);
                }
                Source::ParentId | Source::ParentTag(_) => reads_parent = true,
            }
        }
        let dry_keys = only_dry(&list, |index| list[index].tags.iter().map(|(key, _)| key.as_str()));
        let only_requires = !list.is_empty() && list.iter().all(|rule| rule.only_requires());
        let changes_tags = list.iter().any(|rule| rule.changes_tags());
        let conditions = list.iter().flat_map(|rule| rule.matcher.conditions());
        let removed_by_mistake = conditions.filter_map(Condition::key_removed_by_mistake).map(String::from).collect();
        TagRules {
            list,
            removed_by_mistake,
            facts,
            reads_tags,
            reads_parent,
            dry_keys,
            only_requires,
            group_by,
            changes_tags,
        }
    }

    fn warn_of_too_many_tags(&mut self, rules: &[Rc<Rule>], prune: bool) {
        let mut keys = HashSet::new();
        let mut marked = false;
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
                    format!("the rules up to this one put {count} tags on every resource, counting any marker tag");
                let fix = format!("AWS's limit is {}; set fewer tags, or narrow a rule with `match`", tags::MAX_TAGS);
                return self.found.warn(rule.span, message, fix);
            }
        }
    }
}
