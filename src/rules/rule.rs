//! Tag rules in their parsed form.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Form, Matcher, Placeholders, Readings, Renames, Requirements, Source, Values};
use crate::document::Span;
use crate::model::{Note, Owner};

/// All the tag rules for one resource type, in the order in which they run (a "pass"). The rules in `resources` that
/// name the type come first, then those in the type's own section, such as `buckets`.
#[derive(Debug)]
pub struct TagRules {
    /// Tag keys that one rule removes, although a later rule matches on them. This set is normally empty, because
    /// `push` rejects such a table. But the table may have been stored another way, such as by an older release.
    pub removed_by_mistake: BTreeSet<String>,
    pub list: Vec<Rc<Rule>>,
    /// The names of the facts that the rules read. Other facts are not fetched from AWS.
    pub facts: BTreeSet<&'static str>,
    pub reads_tags: bool,
    pub reads_parent: bool,
    /// The tag keys that are set or removed by `dry_run` rules and by no other rule. Each key maps to the index of the
    /// first rule that sets or removes it.
    pub dry_keys: HashMap<String, usize>,
    /// True if the rules only state requirements for the audit. No tags are then changed, and tags that tagwright added
    /// earlier are not removed.
    pub only_requires: bool,
    pub group_by: Vec<Source>,
    /// True if at least one rule sets, renames or removes a tag.
    pub changes_tags: bool,
}

impl TagRules {
    /// True if editing a resource's tag `key` could affect the plan for that resource.
    pub fn minds(&self, owner: &Owner, key: &str) -> bool {
        let is_written = self.list.iter().any(|rule| {
            rule.tags.iter().any(|(written, _)| written == key)
                || rule.renames.written().any(|written| written == key)
                || rule.renames.moving(key).next().is_some()
        });
        is_written || key == owner.marker_key() || owner.is_ignore_key(key) || self.reads(key)
    }

    /// True if a rule matches on this tag, or takes a value from it.
    pub fn reads(&self, key: &str) -> bool {
        self.sources().any(|source| match source {
            Source::Tag(read) => read == key,
            Source::Fact(fact) => matches!(fact.form, Form::FollowsTag(read) if read == key),
            Source::AccountTag(_) | Source::ParentId | Source::ParentTag(_) => false,
        })
    }

    /// True if `audit` has anything to check. It checks requirements, and also renames, because the old and new keys
    /// may have different values, or another tool may keep reverting them.
    pub fn is_audited(&self) -> bool {
        self.list.iter().any(|rule| !rule.requirements.is_empty() || !rule.renames.is_empty())
    }

    pub fn reads_of_parent(&self, key: &str) -> bool {
        self.sources().any(|source| matches!(source, Source::ParentTag(read) if read == key))
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.list.iter().flat_map(|rule| &rule.reads).map(|(source, _)| source)
    }
}

#[derive(Debug)]
pub struct Rule {
    pub name: Rc<str>,
    pub matcher: Matcher,
    pub dry_run: bool,
    pub renames: Renames,
    pub tags: Vec<(String, TagAction)>,
    pub requirements: Requirements,
    pub reads: Readings,
    /// How many entries at the start of `reads` come from `match` and `exclude`. Those are evaluated before the rule's
    /// renames.
    pub reads_to_match: usize,
    pub span: Span,
    /// True if the rule is in the table's `resources` section, and false if it is in a kind's own section such as
    /// `buckets`.
    pub is_shared: bool,
}

#[derive(Debug)]
pub enum TagAction {
    Enforce(Values),
    IfMissing(Values, Placeholders),
    Remove,
}

impl Rule {
    pub fn always_applies(&self) -> bool {
        self.matcher.is_empty() && !self.dry_run
    }

    pub fn enforces(&self, key: &str) -> bool {
        self.tags.iter().any(|(own, action)| own == key && matches!(action, TagAction::Enforce(_)))
    }

    pub fn changes_tags(&self) -> bool {
        !self.tags.is_empty() || !self.renames.is_empty()
    }

    pub fn only_requires(&self) -> bool {
        !self.changes_tags() && !self.requirements.is_empty()
    }

    /// Each tag key that the rule may write, with its value. The value is `None` if it depends on the resource.
    pub fn gives(&self) -> impl Iterator<Item = (&str, Option<String>)> {
        let given = self.tags.iter().filter_map(|(key, action)| match action {
            TagAction::Enforce(values) | TagAction::IfMissing(values, _) => Some((key.as_str(), values.constant())),
            TagAction::Remove => None,
        });
        let keys = self.renames.keys.iter().map(|rename| (&*rename.to, None));
        let rewritten = self.renames.rewrites.iter().map(|rewrite| (&*rewrite.tag, None));
        given
            .chain(keys)
            .chain(rewritten)
            .chain(self.renames.values.iter().map(|rename| (&*rename.tag, Some(rename.to.clone()))))
    }

    pub fn dry_note(&self, would: &str) -> Note {
        Note::Info(format!("rule {} is a dry run; it would {would}", self.name))
    }
}

/// Finds the names (tag keys or lifecycle rule IDs) that only `dry_run` rules use. Maps each name to the index of the
/// first rule that uses it. `names_of(i)` lists the names that rule `i` uses.
pub fn only_dry<'a, I>(rules: &[Rc<Rule>], names_of: impl Fn(usize) -> I) -> HashMap<String, usize>
where
    I: Iterator<Item = &'a str>,
{
    let (dry, live): (Vec<_>, Vec<_>) = (0..rules.len()).rev().partition(|index| rules[*index].dry_run);
    let given = dry.into_iter().flat_map(|index| names_of(index).map(move |name| (name.to_owned(), index)));
    let mut found: HashMap<_, _> = given.collect();
    for name in live.into_iter().flat_map(&names_of) {
        found.remove(name);
    }
    found
}
