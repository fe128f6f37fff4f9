//! Reads the rules that give tags, and proves that they settle in one pass.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Fact, Fields, Form, Input, Matcher, Named, Pipe, Reader, Readings, Resource, Rule, Source, TagAction, TagRules,
    Template, Vocabulary, only_dry,
};
use crate::document::{Node, Span, quoted};
use crate::model::tags;

const MAX_EXPRESSIONS: usize = 25_000;
const TWO_PUSHES: &str =
    "to keep the value, push a table that copies it with `tags_if_missing`, and then one that only removes the old key";

impl Reader<'_> {
    /// `gives_more` says whether the rule with this index has something of its kind's own to do.
    pub fn tag_rules<R: Resource>(
        &mut self,
        blocks: &[Named],
        prune: bool,
        gives_more: impl Fn(usize) -> bool,
    ) -> TagRules {
        let vocabulary = R::vocabulary();
        let (mut list, mut all_reads) = (Vec::with_capacity(blocks.len()), Vec::with_capacity(blocks.len()));
        for (name, fields) in blocks {
            let mut reads = Readings::new();
            let matcher = self.matcher(*fields, &vocabulary, &mut reads);
            let tags = self.tag_actions(*fields, &vocabulary, prune, &matcher, &mut reads);
            let dry_run = self.boolean(*fields, "dry_run").unwrap_or(false);
            list.push(Rule { name: name.as_str().into(), matcher, dry_run, tags });
            all_reads.push(reads);
        }
        self.check_order(&list, &all_reads);
        // After an error, what a rule gives may only have been unreadable.
        if self.found.errors_raised() == 0 {
            for index in (0..list.len()).filter(|index| list[*index].tags.is_empty() && !gives_more(*index)) {
                let mend = "give it `tags` or the like, at the same indentation as its name";
                self.found.warn(blocks[index].1.node.span, "this rule does nothing", mend);
            }
            self.warn_of_too_many_tags(&list, blocks, prune);
        }
        let dry_keys = only_dry(&list, |index| list[index].tags.iter().map(|(key, _)| key.as_str()));
        let mut rules = TagRules { list, dry_keys, facts: BTreeSet::new(), reads_tags: false };
        for (source, _) in all_reads.iter().flatten() {
            match source {
                Source::Fact(_, fact) => _ = rules.facts.insert(fact.name),
                Source::Tag(_) => rules.reads_tags = true,
            }
        }
        rules
    }

    fn warn_of_too_many_tags(&mut self, rules: &[Rule], blocks: &[Named], prune: bool) {
        let (mut keys, mut marked) = (HashSet::new(), false);
        for (rule, (_, fields)) in rules.iter().zip(blocks).filter(|(rule, _)| rule.always_applies()) {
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
                return self.found.warn(fields.node.span, message, mend);
            }
        }
    }

    fn tag_actions(
        &mut self,
        rule: Fields,
        vocabulary: &Vocabulary,
        prune: bool,
        matcher: &Matcher,
        reads: &mut Readings,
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
                let template = self.template(key, value, vocabulary);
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

    fn template(&mut self, key: &Node, value: &Node, vocabulary: &Vocabulary) -> Option<Template> {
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
        let parsed = Template::parse(text, vocabulary).and_then(|template| {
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
        reads: &mut Readings,
    ) {
        for expression in template.expressions() {
            match &expression.input {
                Input::Capture(name) => {
                    if !groups.contains(name.as_str()) {
                        let message = format!("no regex in this rule's `match` has a group {}", quoted(name));
                        self.error(span, message, "name a group with `(?P<name>…)`");
                    }
                }
                Input::Source(Source::Fact(_, fact)) if fact.form == Form::AtCreation => {
                    let message = format!("`${{{}}}` is known only when the resource is created", fact.name);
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
    fn check_order(&mut self, rules: &[Rule], reads: &[Readings]) {
        let mut last_writer = HashMap::new();
        for (index, rule) in rules.iter().enumerate() {
            last_writer.extend(rule.tags.iter().map(|(key, action)| (key.as_str(), (index, action))));
        }
        let marker = self.owner.marker_key();
        for (index, reads) in reads.iter().enumerate() {
            for (source, span) in reads {
                let key = match source {
                    Source::Tag(key) => key.as_str(),
                    Source::Fact(_, Fact { form: Form::FollowsTag(key), .. }) => key,
                    Source::Fact(..) => continue,
                };
                let reading = || match source {
                    Source::Tag(_) => format!("this rule reads the tag {}", quoted(key)),
                    Source::Fact(..) => {
                        format!("this rule reads the tag {} (`{source}` counts as that tag)", quoted(key))
                    }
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
                        let mend = if removes { TWO_PUSHES.into() } else { format!("move this rule below {other}") };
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
