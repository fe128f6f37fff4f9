//! Reads the rules for buckets and nodes, and proves that they settle in one pass.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::facts::{Fact, Section, Source};
use super::matching::Matcher;
use super::reader::{Fields, Reader};
use super::selectors::Reads;
use super::template::{Input, Pipe, Template};
use crate::document::{Node, Span, quoted};
use crate::model::tags;
use crate::table::{Rule, Rules, TagAction};

const MAX_EXPRESSIONS: usize = 25_000;
const TWO_PUSHES: &str =
    "to keep the value, push a table that copies it with `tags_if_missing`, and then one that only removes the old key";

/// What dry rules give and no live rule does, with the index of the first that gives it.
fn only_dry<'a, I>(rules: &'a [Rule], gives: impl Fn(&'a Rule) -> I) -> HashMap<String, usize>
where
    I: Iterator<Item = &'a str>,
{
    let mut found = HashMap::new();
    for (index, rule) in rules.iter().enumerate().rev().filter(|(_, rule)| rule.dry_run) {
        found.extend(gives(rule).map(|name| (name.to_owned(), index)));
    }
    for name in rules.iter().filter(|rule| !rule.dry_run).flat_map(gives) {
        found.remove(name);
    }
    found
}

impl Reader<'_> {
    pub fn rules(&mut self, blocks: &[(String, Fields)], section: Section, prune: bool) -> Rules {
        let (mut rules, mut all_reads) = (Vec::with_capacity(blocks.len()), Vec::with_capacity(blocks.len()));
        for (name, fields) in blocks {
            let mut reads = Reads::new();
            let matcher = self.matcher(*fields, section, &mut reads);
            rules.push(Rule {
                name: name.clone(),
                dry_run: self.boolean(*fields, "dry_run").unwrap_or(false),
                tags: self.tag_actions(*fields, section, prune, &matcher, &mut reads),
                lifecycle: if section == Section::Buckets { self.lifecycle(*fields) } else { Vec::new() },
                matcher,
            });
            all_reads.push(reads);
        }
        self.check_order(&rules, &all_reads);
        // After an error, what a rule gives may only have been unreadable.
        if self.found.errors_raised() == 0 {
            for (_, (_, fields)) in
                rules.iter().zip(blocks).filter(|(rule, _)| rule.tags.is_empty() && rule.lifecycle.is_empty())
            {
                self.found.warn(
                    fields.node.span,
                    "this rule does nothing",
                    "give it tags or a lifecycle rule, at the same indentation as its name",
                );
            }
            self.warn_of_full_resources(&rules, blocks, prune);
            self.warn_of_undercuts(&rules);
        }
        let facts = all_reads
            .iter()
            .flatten()
            .map(|(source, _)| if let Source::Fact(fact) = source { Some(*fact) } else { None });
        let facts: BTreeSet<_> = facts.collect();
        Rules {
            dry_keys: only_dry(&rules, |rule| rule.tags.iter().map(|(key, _)| key.as_str())),
            dry_ids: only_dry(&rules, |rule| rule.lifecycle.iter().map(|form| form.rule.id())),
            list: rules,
            ignore: Vec::new(),
            reads_tags: facts.contains(&None),
            facts: facts.into_iter().flatten().collect(),
        }
    }

    fn tag_actions(
        &mut self,
        rule: Fields,
        section: Section,
        prune: bool,
        matcher: &Matcher,
        reads: &mut Reads,
    ) -> Vec<(String, TagAction)> {
        let groups = matcher
            .all
            .iter()
            .flat_map(|condition| &condition.any)
            .flat_map(|pattern| pattern.capture_names())
            .collect();
        let mut actions = Vec::new();
        for field in ["tags", "tags_if_missing"] {
            let entries = rule.get(field).map(|node| self.tag_entries(node, field)).unwrap_or_default();
            for (key, value) in entries {
                let once = field == "tags_if_missing";
                let template = self.template(key, value, section);
                if let Some(template) = &template {
                    self.check_inputs(template, value.span, once, &groups, reads);
                }
                let action = template.map(if once { TagAction::IfMissing } else { TagAction::Enforce });
                actions.extend(self.written_key(key, true).zip(action).map(|action| (action, key.span)));
            }
        }
        let marked = prune && actions.iter().any(|((_, action), _)| matches!(action, TagAction::Enforce(_)));
        let room = tags::MAX_TAGS - usize::from(marked);
        if let Some((_, span)) = actions.get(room) {
            let message = format!("this rule passes the limit of {room} tags");
            self.error(*span, message, format!("a resource holds {} tags, the marker included", tags::MAX_TAGS));
        }
        for key in self.list(rule, "remove_tags") {
            let text = self.raw(key).and_then(|_| self.written_key(key, false));
            actions.extend(text.map(|text| ((text, TagAction::Remove), key.span)));
        }
        let mut seen = HashSet::new();
        for ((key, _), span) in &actions {
            if !seen.insert(key) {
                let mend = "keep it in just one of `tags`, `tags_if_missing` and `remove_tags`";
                self.error(*span, format!("this rule names the tag {} twice", quoted(key)), mend);
            }
        }
        actions.into_iter().map(|(action, _)| action).collect()
    }

    fn written_key(&mut self, node: &Node, adding: bool) -> Option<String> {
        let key = self.key(node)?.into_owned();
        if let Err((message, mend)) = tags::check_key(&key) {
            let mend =
                if !adding && key.contains('*') { "`remove_tags` takes exact keys, not globs".into() } else { mend };
            self.error(node.span, message, mend);
        } else if key == self.owner.marker_key() {
            self.error(node.span, format!("`{key}` is the marker, which no rule may write"), "use another key");
        } else if adding && self.owner.is_ignore_key(&key) {
            let message = format!("once `{key}` is set, nothing on the resource is changed again, that tag included");
            self.found.warn(node.span, message, "use `ignore` or `exclude` instead");
        }
        Some(key)
    }

    fn template(&mut self, key: &Node, value: &Node, section: Section) -> Option<Template> {
        let text = self.raw(value)?;
        let before = self.expressions;
        self.expressions += text.matches("${").count();
        if self.expressions > MAX_EXPRESSIONS {
            if before <= MAX_EXPRESSIONS {
                let message = format!("the table passes the limit of {MAX_EXPRESSIONS} uses of `${{…}}`");
                self.error(value.span, message, "give shared tags in one rule that matches many resources");
            }
            return None;
        }
        let parsed = Template::parse(text, section).and_then(|template| {
            template.literal_texts().try_for_each(|text| tags::check_value(key.key(), &text))?;
            Ok(template)
        });
        parsed.map_err(|(message, mend)| self.error(value.span, message, mend)).ok()
    }

    fn check_inputs(
        &mut self,
        template: &Template,
        span: Span,
        once: bool,
        groups: &BTreeSet<&str>,
        reads: &mut Reads,
    ) {
        for expression in template.expressions() {
            match &expression.input {
                Input::Capture(name) => {
                    if !groups.contains(name.as_str()) {
                        let message = format!("no regex in this rule's `match` has a group {}", quoted(name));
                        self.error(span, message, "name a group with `(?P<name>…)`");
                    }
                }
                Input::Source(Source::Fact(fact)) if fact.only_at_creation() => {
                    let message = format!("`${{{}}}` is known only when the bucket is created", fact.name());
                    if !once {
                        self.error(span, message, "move this tag to `tags_if_missing`");
                    } else if expression.filters.iter().any(|filter| matches!(filter, Pipe::Default(_))) {
                        self.error(
                            span,
                            message,
                            "remove `default`: a sweep could write it before the real value comes",
                        );
                    }
                }
                Input::Source(source) => reads.push((source.clone(), span)),
            }
        }
    }

    /// If every key is final before it is read, a second pass sees what the first saw and changes nothing.
    fn check_order(&mut self, rules: &[Rule], reads: &[Reads]) {
        let mut last_writer = HashMap::new();
        for (index, rule) in rules.iter().enumerate() {
            last_writer.extend(rule.tags.iter().map(|(key, action)| (key.as_str(), (index, action))));
        }
        let marker = self.owner.marker_key();
        for (index, reads) in reads.iter().enumerate() {
            for (source, span) in reads {
                let (key, aside) = match source {
                    Source::Tag(key) => (key.as_str(), ""),
                    Source::Fact(Fact::NodeName) => ("Name", " (a node's `name` counts as that tag)"),
                    Source::Fact(_) => continue,
                };
                let reading = || format!("this rule reads the tag {}{aside}", quoted(key));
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
                        let mend = if removes { TWO_PUSHES.into() } else { format!("move this rule below {other}") };
                        self.error(*span, message, mend);
                    }
                    Ordering::Less if removes && aside.is_empty() && rules[writer].always_applies() => {
                        let message = format!("{}, which the earlier rule {other} always removes", reading());
                        self.found.warn(*span, format!("{message}, so its value is lost"), TWO_PUSHES);
                    }
                    Ordering::Less => {}
                }
            }
        }
    }
}
