//! Reads the fields that hold patterns: `match`, `exclude`, `require_tags`, `allow_values` and `treat_as_missing`.

use super::template::unknown_lookup;
use super::{
    ACCOUNT_TAGS, Condition, Fields, Form, Glob, Matcher, Meant, NeverMatches, PATTERN, Pattern, Reader, Source,
    Vocabulary,
};
use crate::document::{Node, Span, quoted, suggestion};
use crate::model::tags::folded;

/// The facts and tags that a rule reads, each with the position in the table that refers to it.
pub type Readings = Vec<(Source, Span)>;

/// A condition whose patterns are not parsed yet: (the fact or tag to test, its YAML key, its YAML value).
type TypedCondition<'n> = (Source, &'n Node, &'n Node);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Match,
    Exclude,
}

impl Reader<'_> {
    pub fn matcher(&mut self, rule: Fields, vocabulary: &Vocabulary, reads: &mut Readings) -> Matcher {
        let all =
            rule.get("match").map(|node| self.conditions(node, vocabulary, reads, Role::Match)).unwrap_or_default();
        let mut exclude = Vec::new();
        for node in self.list(rule, "exclude") {
            match self.cleanly(|reader| reader.conditions(node, vocabulary, reads, Role::Exclude)) {
                Some(conditions) if conditions.is_empty() => {
                    self.error(
                        node.span,
                        "an empty `exclude` would exclude everything",
                        "add a condition such as `tags`, or remove the `exclude`",
                    );
                }
                conditions => exclude.extend(conditions),
            }
        }
        Matcher { all, exclude }
    }

    fn conditions(&mut self, node: &Node, vocabulary: &Vocabulary, reads: &mut Readings, role: Role) -> Vec<Condition> {
        let mut wanted = Vec::new();
        for (key, value) in self.entries(node, "the facts to match") {
            match vocabulary.source(key.key()) {
                Some(Source::Fact(fact)) if fact.form == Form::AtCreation => {
                    let message = format!("`{}` is known only at creation, so it cannot be matched", fact.name);
                    self.error(
                        key.span,
                        message,
                        "record it with `tags_if_missing`, and match that tag in a later rule",
                    );
                }
                Some(source) => wanted.push((source, key, value)),
                None if vocabulary.has_tags && key.key() == "tags" => {
                    wanted.extend(self.wanted_tags(key, value, Source::Tag));
                }
                None if key.key() == ACCOUNT_TAGS => wanted.extend(self.wanted_tags(key, value, Source::AccountTag)),
                None if vocabulary.has_parent && key.key() == "parent" => wanted.extend(self.wanted_parent(key, value)),
                None => {
                    let mut known: Vec<_> = vocabulary.matchable().map(|fact| fact.name).collect();
                    if vocabulary.has_tags {
                        known.push("tags");
                    }
                    if vocabulary.has_parent {
                        known.push("parent");
                    }
                    known.push(ACCOUNT_TAGS);
                    let is_like_a_tag = vocabulary.has_tags && key.key().starts_with(char::is_uppercase);
                    if is_like_a_tag && suggestion(key.key(), known.iter().copied()).is_none() {
                        let fix = format!("match a tag as {}", quoted(&format!("tags: {{{}: …}}", key.key())));
                        self.error(key.span, format!("unknown key {} in this set of facts", quoted(key.key())), fix);
                    } else {
                        self.unknown_key(key, "set of facts", &known);
                    }
                }
            }
        }
        reads.extend(wanted.iter().map(|(source, key, _)| (source.clone(), key.span)));
        wanted.into_iter().map(|wanted| self.condition(wanted, role)).collect()
    }

    fn condition(&mut self, (source, key, value): TypedCondition, role: Role) -> Condition {
        let mut condition =
            Condition { source, other_source: None, any: Vec::new(), span: key.span, meant: Vec::new() };
        let is_a_tag = matches!(condition.source, Source::Tag(_) | Source::ParentTag(_) | Source::AccountTag(_));
        if is_a_tag && key.key().contains('*') {
            let message = format!("a tag's key is literal, so this matches only a key spelled {}", quoted(key.key()));
            self.report_never_matches(role, key.span, message, "list each key; `*` works only in values".into());
            if role == Role::Exclude {
                condition.meant.push(Meant::KeyLike(Glob::with_stars(key.key())));
            }
        }
        if value.items().is_empty() {
            self.error(value.span, "an empty list matches nothing", "list at least one value");
        }
        for node in value.items() {
            let Some(pattern) = self.pattern(node, &condition.source) else { continue };
            if let Some(NeverMatches { message, fix, meant }) = never_matches(&condition.source, &pattern) {
                self.report_never_matches(role, node.span, message, fix);
                if role == Role::Exclude {
                    condition.meant.push(Meant::Value(condition.source.clone(), meant));
                }
            }
            condition.any.push(pattern);
        }
        condition
    }

    fn report_never_matches(&mut self, role: Role, span: Span, message: String, fix: String) {
        match role {
            Role::Match => self.found.warn(span, message, fix),
            Role::Exclude => self.forbid(span, message, fix),
        }
    }

    /// Reads a map from tag key to patterns, such as `require_tags`. Each result is (key, patterns, position of the key).
    pub fn tag_patterns(&mut self, rule: Fields, field: &str) -> Vec<(String, Vec<Pattern>, Span)> {
        let Some(node) = rule.get(field) else { return Vec::new() };
        if node.items().into_iter().all(|item| item.entries().is_none_or(<[_]>::is_empty)) {
            let fix = "give each key a pattern, as in `{Owner: \"*\", Environment: [production, staging]}`";
            self.error(node.span, format!("`{field}` must be a map with at least one key"), fix);
            return Vec::new();
        }
        let mut all = Vec::new();
        for (source, key, value) in self.wanted_tags(node, node, Source::Tag) {
            let Source::Tag(text) = source.clone() else { continue };
            let mut patterns = Vec::new();
            let forbids_the_key = field == "allow_values" && value.items().is_empty();
            if !forbids_the_key {
                patterns = self.condition((source, key, value), Role::Match).any;
                self.add_composed_patterns(&mut patterns);
            }
            all.push((text, patterns, key.span));
        }
        all
    }

    fn wanted_tags<'n>(&mut self, key: &Node, tags: &'n Node, source: fn(String) -> Source) -> Vec<TypedCondition<'n>> {
        if tags.entries().is_some_and(<[_]>::is_empty) {
            let message = "an empty `tags` tests nothing, and does not mean untagged";
            self.error(key.span, message, "name a tag, or remove `tags`");
        }
        let mut wanted = Vec::new();
        for (key, value) in self.tag_entries(tags, "the tags to match") {
            wanted.extend(self.key(key).map(|text| (source(text.into_owned()), key, value)));
        }
        wanted
    }

    fn wanted_parent<'n>(&mut self, key: &Node, parent: &'n Node) -> Vec<TypedCondition<'n>> {
        if parent.entries().is_some_and(<[_]>::is_empty) {
            self.error(key.span, "an empty `parent` asks for nothing", "add `tags`, or `id: \"*\"` for any parent");
        }
        let mut wanted = Vec::new();
        for (key, value) in self.entries(parent, "the parent to match") {
            match key.key() {
                "id" => wanted.push((Source::ParentId, key, value)),
                "tags" => wanted.extend(self.wanted_tags(key, value, Source::ParentTag)),
                _ => {
                    self.unknown_key(key, "parent", &["id", "tags"]);
                }
            }
        }
        wanted
    }

    /// Reads `{regex: …}`, `{in: …}` or `{not_in: …}`.
    pub(super) fn pattern_in_a_map(&mut self, node: &Node, source: &Source) -> Option<Pattern> {
        let fields = self.fields(node, &PATTERN).filter(|fields| fields.all_known)?;
        let [(field, node)] = fields.node.entries()? else {
            let message = "a pattern takes exactly one of `regex`, `in` and `not_in`";
            self.error(node.span, message, "for several patterns, use a list");
            return None;
        };
        let text = self.pattern_text(node)?;
        if field.key() != "regex" {
            let Some(lookup) = self.dictionaries.get(&*text).cloned() else {
                let (message, fix) = unknown_lookup(&text, &self.dictionaries);
                self.error(node.span, message, fix);
                return None;
            };
            if lookup.keys().next().is_none() && self.found.errors_raised() == 0 {
                let message = format!("the lookup {} is empty, so no value is in it", quoted(&text));
                self.error(node.span, message, "add its keys, or remove this pattern");
            }
            return Some(if field.key() == "in" { Pattern::In(lookup) } else { Pattern::NotIn(lookup) });
        }
        if matches!(source, Source::Tag(_) | Source::ParentTag(_) | Source::AccountTag(_)) && text.contains(r"\w") {
            self.found.warn(
                node.span,
                r"`\w` matches only ASCII, so it misses tag values with letters such as `é`",
                "use `.`, `\\S` or a glob",
            );
        }
        let compiled = self.regexes.compile(&text).map_err(|reason| {
            let fix = "correct or simplify the regex; look-around and back-references are not supported";
            self.error(node.span, format!("this regex cannot be used: {reason}"), fix);
        });
        compiled.ok()
    }

    fn pattern(&mut self, node: &Node, source: &Source) -> Option<Pattern> {
        if node.entries().is_some() {
            return self.pattern_in_a_map(node, source);
        }
        let glob = self.glob(node)?;
        let typed = node.key();
        let Source::Fact(fact) = *source else { return Some(Pattern::Glob(glob)) };
        if let Some(word) = fact.words().iter().find(|word| word.eq_ignore_ascii_case(typed)) {
            return Glob::new(word).ok().map(Pattern::Glob);
        }
        if let Form::Words(words) = fact.form
            && !words.iter().any(|word| glob.matches(word))
        {
            let message = format!("`{}` is never {}", fact.name, quoted(typed));
            self.error(node.span, message, format!("use one of {}", words.join(", ")));
        }
        Some(Pattern::Glob(glob))
    }
}

fn never_matches(source: &Source, pattern: &Pattern) -> Option<NeverMatches> {
    let Source::Fact(fact) = source else { return None };
    match pattern {
        Pattern::Glob(glob) => NeverMatches::for_fact(fact, glob),
        Pattern::Regex(_) => {
            let written = pattern.to_string();
            let text = written.trim_start_matches("regex ").trim_start_matches('^');
            let is_a_name = ["name", "id"].contains(&fact.name);
            (is_a_name && NeverMatches::is_an_address(text)).then(|| NeverMatches::not_a_name(text))
        }
        // A long list may have some stray keys, so it is a mistake only if none of its keys can match.
        Pattern::In(lookup) => {
            let mut keys = Vec::from_iter(lookup.keys().map(folded));
            keys.sort();
            let ignores_case = |key: &String| fact.words().iter().any(|word| word.eq_ignore_ascii_case(key));
            let mistake =
                |key: &String| NeverMatches::for_fact(fact, &Glob::exactly(key)).filter(|_| !ignores_case(key));
            // A spreadsheet drops the leading zeros of an account id, and one such id would let that account in.
            if fact.form == Form::AccountId {
                return keys.iter().find_map(mistake);
            }
            keys.iter().map(mistake).collect::<Option<Vec<_>>>()?.into_iter().next()
        }
        Pattern::NotIn(_) => None,
    }
}
