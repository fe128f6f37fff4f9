//! Parses and validates one tag rule.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{
    Fields, Form, Input, Matcher, Named, Pipe, Placeholders, Reader, Readings, RequiredTag, Requirements, Rule, Source,
    TagAction, Template, Values, Vocabulary,
};
use crate::document::{Node, Span, quoted};
use crate::model::tags;

const MAX_EXPRESSIONS: usize = 25_000;
const MAX_ENTRIES_TO_TRY: usize = 20;

impl Reader<'_> {
    pub fn tag_rule(&mut self, (name, fields): &Named, vocabulary: &Vocabulary, prune: bool) -> Rule {
        let mut reads = Readings::new();
        let mut matcher = self.matcher(*fields, vocabulary, &mut reads);
        self.match_both_forms(&mut matcher);
        let others = reads.iter().filter_map(|(source, span)| Some((self.accents.other_source(source)?, *span)));
        reads.extend(others.collect::<Vec<_>>());
        let reads_to_match = reads.len();
        let renames = self.renames(*fields, vocabulary);
        let mut tags = self.tag_actions(*fields, vocabulary, prune, &matcher, &mut reads);
        let mut requirements = self.requirements(*fields);
        self.read_placeholders(*fields, &mut tags, &mut requirements);
        let dry_run = self.boolean(*fields, "dry_run").unwrap_or(false);
        reads.shrink_to_fit();
        Rule {
            name: name.as_str().into(),
            matcher,
            dry_run,
            renames,
            tags,
            requirements,
            reads,
            reads_to_match,
            span: fields.node.span,
            is_shared: false,
        }
    }

    fn requirements(&mut self, rule: Fields) -> Requirements {
        let mut tags = Vec::new();
        for (field, may_be_absent) in [("require_tags", false), ("allow_values", true)] {
            for (key, any, _) in self.tag_patterns(rule, field) {
                tags.push(RequiredTag { key: key.into(), any, may_be_absent, placeholders: Placeholders::default() });
            }
        }
        Requirements { tags, backup_within_hours: None }
    }

    /// Reads `treat_as_missing`, and gives each key's patterns to the rule's `tags_if_missing` and `require_tags`.
    fn read_placeholders(&mut self, rule: Fields, actions: &mut [(String, TagAction)], required: &mut Requirements) {
        let entries = self.tag_patterns(rule, "treat_as_missing");
        if entries.is_empty() {
            return;
        }
        let mut users = BTreeMap::<String, Vec<&mut Placeholders>>::new();
        for (key, action) in actions {
            if let TagAction::IfMissing(_, placeholders) = action {
                users.entry(key.clone()).or_default().push(placeholders);
            }
        }
        for tag in required.tags.iter_mut().filter(|tag| !tag.may_be_absent) {
            users.entry(self.accents.compose(&tag.key)).or_default().push(&mut tag.placeholders);
        }
        for (key, patterns, span) in entries {
            match users.get_mut(&self.accents.compose(&key)) {
                Some(users) => users.iter_mut().for_each(|placeholders| placeholders.0.clone_from(&patterns)),
                None if self.found.errors_raised() > 0 => {}
                None => self.found.warn(
                    span,
                    format!(
                        "`treat_as_missing` has no effect on {}, because it works only in its own rule",
                        quoted(&key)
                    ),
                    "add that key to this rule's `tags_if_missing` or `require_tags`",
                ),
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
                let is_if_missing = field == "tags_if_missing";
                let mut templates = Vec::new();
                for entry in self.entries_to_try(value) {
                    let Some(template) = self.template(key.key(), entry, vocabulary) else { continue };
                    self.check_inputs(&template, entry.span, is_if_missing, &groups, reads);
                    if templates.last().is_some_and(|last: &Template| last.constant().is_some()) {
                        let message = "this entry is never used, because the entry before it always has a value";
                        self.found.warn(entry.span, message, "put the fixed value last in the list");
                    }
                    templates.push(template);
                }
                let values = (!templates.is_empty()).then(|| Values(templates.into()));
                let action = values.map(|values| {
                    if is_if_missing {
                        TagAction::IfMissing(values, Placeholders::default())
                    } else {
                        TagAction::Enforce(values)
                    }
                });
                let Some(typed) = self.key(key) else { continue };
                let written = self.accents.compose(&typed);
                self.check_written_key(&written, key.span, true);
                actions.extend(action.map(|action| ((written, action), key.span)));
            }
        }
        let marked = prune && actions.iter().any(|((_, action), _)| matches!(action, TagAction::Enforce(_)));
        let room = tags::MAX_TAGS - usize::from(marked);
        if let Some((_, span)) = actions.get(room) {
            let message = format!("this rule exceeds the limit of {room} tags");
            self.error(
                *span,
                message,
                format!("AWS allows {} tags on a resource, including tagwright's marker", tags::MAX_TAGS),
            );
        }
        for node in self.list(rule, "remove_tags") {
            let Some(typed) = self.literal(node) else { continue };
            for key in self.accents.keys_to_change(&typed, self.characters) {
                self.check_written_key(&key, node.span, false);
                actions.push(((key, TagAction::Remove), node.span));
            }
        }
        let mut seen = HashSet::new();
        for ((key, _), span) in &actions {
            if !seen.insert(key) {
                let fix = "keep it in just one of `tags`, `tags_if_missing` and `remove_tags`";
                self.error(*span, format!("this rule names the tag {} twice", quoted(key)), fix);
            }
        }
        actions.into_iter().map(|(action, _)| action).collect()
    }

    fn check_written_key(&mut self, key: &str, span: Span, adding: bool) {
        if let Err((message, fix)) = tags::check_key(key, self.characters) {
            let fix =
                if !adding && key.contains('*') { "`remove_tags` takes exact keys, not globs".into() } else { fix };
            self.error(span, message, fix);
        } else if key == self.owner.marker_key() {
            self.error(span, format!("`{key}` is the marker tag, which rules cannot change"), "use another key");
        } else if adding && self.owner.is_ignore_key(key) {
            let message =
                format!("once `{key}` is set, tagwright stops changing the resource, and cannot remove that tag");
            self.found.warn(span, message, "use `ignore` or `exclude` instead");
        }
    }

    fn entries_to_try<'n>(&mut self, value: &'n Node) -> Vec<&'n Node> {
        let mut entries = value.items();
        if entries.is_empty() {
            self.error(value.span, "an empty list gives the tag no value", "add a value, or use `remove_tags`");
        } else if let Some(extra) = entries.get(MAX_ENTRIES_TO_TRY) {
            let message = format!("this list exceeds the limit of {MAX_ENTRIES_TO_TRY} values");
            self.error(extra.span, message, "to choose among many values, use a lookup");
            entries.clear();
        }
        entries
    }

    pub(super) fn template(&mut self, key: &str, value: &Node, vocabulary: &Vocabulary) -> Option<Template> {
        let text = self.raw(value)?;
        let before = self.expressions;
        self.expressions += text.matches("${").count();
        if self.expressions > MAX_EXPRESSIONS {
            if before <= MAX_EXPRESSIONS {
                let message = format!("the table exceeds the limit of {MAX_EXPRESSIONS} uses of `${{…}}`");
                self.error(value.span, message, "set shared tags in one rule that matches many resources");
            }
            return None;
        }
        let parsed = Template::parse(text, vocabulary, &self.dictionaries).and_then(|mut template| {
            self.accents.compose_template(&mut template);
            template.check_fixed_texts(key, self.characters)?;
            Ok(template)
        });
        let template = parsed.map_err(|(message, fix)| self.error(value.span, message, fix)).ok()?;
        if let Some(fact) = template.mistyped_fact(vocabulary) {
            let message = format!("{} is not filled in, so the tag would contain that literal text", quoted(fact));
            self.found.warn(value.span, message, format!("did you mean {}?", quoted(&format!("${{{fact}}}"))));
        }
        Some(template)
    }

    fn check_inputs(
        &mut self,
        template: &Template,
        span: Span,
        is_if_missing: bool,
        groups: &BTreeSet<&str>,
        reads: &mut Readings,
    ) {
        for expression in template.expressions() {
            reads.extend(expression.other_source.clone().map(|source| (source, span)));
            match &expression.input {
                Input::Capture(name) => {
                    if !groups.contains(name.as_str()) {
                        let message = format!("no regex in this rule's `match` has a group {}", quoted(name));
                        self.error(span, message, "name a group with `(?P<name>…)`");
                    }
                }
                Input::Source(source @ Source::Fact(fact)) if fact.form == Form::AtCreation => {
                    reads.push((source.clone(), span));
                    let message = format!("`${{{}}}` is known only when the resource is created", fact.name);
                    if !is_if_missing {
                        self.error(span, message, "move this tag to `tags_if_missing`");
                    } else if expression.filters.iter().any(|filter| matches!(filter, Pipe::Default(_))) {
                        self.error(
                            span,
                            message,
                            "replace `default` with a list, as in [\"${creator}\", nobody], which waits for the creation event",
                        );
                    }
                }
                Input::Source(source) => reads.push((source.clone(), span)),
            }
        }
    }
}
