//! Parses a rule's renames, and rejects renames that conflict with each other or that another rule would keep undoing.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{
    Fields, Input, KeyRename, Pattern, Reader, Renames, Rewrite, RewriteMethod, Rule, Source, TagAction, ValueRename,
    Vocabulary,
};
use crate::document::{Node, Span, quoted};
use crate::model::{Characters, tags};

/// The changes that one entry of `rename_values` asks for.
struct ValueChanges {
    /// The old values and the new one, if the new value is fixed.
    exact: Option<(Vec<String>, String)>,
    computed: Vec<RewriteMethod>,
}

impl Reader<'_> {
    pub fn renames(&mut self, rule: Fields, vocabulary: &Vocabulary) -> Renames {
        let keys = self.blocks(rule, "rename_tags").into_iter().filter_map(|block| self.key_rename(block)).collect();
        let mut values = Vec::new();
        let mut rewrites = Vec::new();
        for block in self.blocks(rule, "rename_values") {
            let span = block.node.span;
            let tags = self.tags_to_rename(block).unwrap_or_default();
            let Some(ValueChanges { exact, computed }) = self.value_changes(block, vocabulary) else { continue };
            for tag in tags {
                values.extend(exact.clone().map(|(from, to)| ValueRename { tag: tag.clone(), from, to, span }));
                rewrites.extend(computed.iter().cloned().map(|method| Rewrite { tag: tag.clone(), method, span }));
            }
        }
        Renames::new(keys, values, rewrites)
    }

    fn key_rename(&mut self, block: Fields) -> Option<KeyRename> {
        let mut from = Vec::new();
        for node in self.list(block, "from") {
            let Some(typed) = self.literal(node) else { continue };
            // Allow any character in an old key, even one that some of the rule's resource types refuse. That is safe
            // because tagwright never adds a tag with an old key.
            from.extend(self.renamed_key(typed.into_owned(), node.span, Characters::Any));
        }
        let keep_old = self.boolean(block, "keep_old").unwrap_or(false);
        let keeps_new = self.word(block, "on_conflict") == Some("keep_new");
        if keep_old && keeps_new {
            let message = "`on_conflict: keep_new` removes the old key, so it cannot go with `keep_old`";
            self.error(block.span("on_conflict"), message, "remove one of the two");
        }
        let node = block.get("to")?;
        let typed = self.literal(node)?;
        let to = self.accents.compose(&typed);
        let to = self.renamed_key(to, node.span, self.characters)?;
        let from = self.old_spellings(from, &typed, &to);
        let mut rename =
            KeyRename { from, to, keep_old, keeps_new, span: block.node.span, ignores_spaces: Cell::new(true) };
        // A rename normally ignores spaces around a key, so `from: ' tagwright:managed'` would rename the marker.
        // Protected keys must never be renamed, so such a rename must match the spaces exactly.
        if rename.spellings().any(|spelling| self.is_protected(spelling.trim())) {
            rename.ignores_spaces = Cell::new(false);
        }
        Some(rename)
    }

    fn is_protected(&self, key: &str) -> bool {
        tags::is_reserved(key) || self.owner.is_own_key(key) || tags::is_a_controllers(key)
    }

    /// All the old spellings that a rename replaces. Each old name is listed both as typed and in Unicode NFC. The new
    /// name is always written in NFC. So if the user typed the new name in another form, that form counts as an old
    /// spelling too.
    fn old_spellings(&self, from: Vec<String>, typed_to: &str, to: &str) -> Vec<String> {
        let composed: Vec<_> = from.iter().filter_map(|text| self.accents.other_form(text)).collect();
        let typed_to = (typed_to != to).then(|| typed_to.to_owned());
        from.into_iter().chain(composed).chain(typed_to).collect()
    }

    /// Reads the `tag` of a `rename_values` entry. A key with accents has two Unicode spellings, so it may give two keys.
    fn tags_to_rename(&mut self, block: Fields) -> Option<Vec<String>> {
        let node = block.get("tag")?;
        let typed = self.literal(node)?;
        let keys = self.accents.keys_to_change(&typed, self.characters);
        keys.into_iter().map(|key| self.renamed_key(key, node.span, self.characters)).collect()
    }

    fn value_changes(&mut self, block: Fields, vocabulary: &Vocabulary) -> Option<ValueChanges> {
        if block.get("case").is_some() {
            if block.get("from").or(block.get("to")).is_some() {
                let message = "`case` changes every value, so it cannot go with `from` or `to`";
                self.error(block.span("case"), message, "write two entries in `rename_values`");
            }
            let method = if self.word(block, "case")? == "lower" { RewriteMethod::Lower } else { RewriteMethod::Upper };
            return Some(ValueChanges { exact: None, computed: vec![method] });
        }
        let Some(to_node) = block.get("to") else {
            if block.all_known {
                self.error(block.node.span, "this rename of a value needs `to`", "add `to`, or `case: lower`");
            }
            return None;
        };
        let tag = block.get("tag").map_or("", Node::key);
        let (regexes, texts): (Vec<_>, Vec<_>) =
            self.list(block, "from").into_iter().partition(|node| node.entries().is_some());
        let from: Vec<String> = texts.iter().filter_map(|node| self.literal(node).map(Into::into)).collect();
        if from.iter().any(|value| value.contains('*')) {
            let fix = "list each value, or use `{regex: …}`";
            self.found.warn(block.span("from"), "`from` takes exact values, not globs", fix);
        }
        let mut changes = ValueChanges { exact: None, computed: Vec::new() };
        if !regexes.is_empty() {
            let to = self.template(tag, to_node, vocabulary)?;
            for node in regexes {
                let regex = self.regex_to_rename(node, to.expressions().map(|each| &each.input), to_node.span)?;
                changes.computed.push(RewriteMethod::Regex { from: regex, to: to.clone() });
            }
            if to.constant().is_none() {
                if let Some(text) = texts.first() {
                    let message = "`to` uses a regex's group, so every entry of `from` must be a regex";
                    self.error(text.span, message, "move this value to another entry of `rename_values`");
                }
                return Some(changes);
            }
        }
        let typed = self.literal(to_node)?;
        let to = self.accents.compose(&typed);
        if let Err((message, fix)) = tags::check_value(tag, &to, self.characters) {
            self.error(block.span("to"), message, fix);
        }
        changes.exact = Some((self.old_spellings(from, &typed, &to), to));
        Some(changes)
    }

    /// Reads a regex in `from`, and checks that `to` uses nothing but that regex's groups.
    fn regex_to_rename<'t>(
        &mut self,
        node: &Node,
        inputs: impl Iterator<Item = &'t Input>,
        to_span: Span,
    ) -> Option<Pattern> {
        let regex = self.pattern_in_a_map(node, &Source::Tag(String::new()))?;
        if !matches!(regex, Pattern::Regex(_)) {
            let fix = "to replace the values that are or are not in a lookup, use `treat_as_missing`";
            self.error(node.span, "`from` takes exact values and regexes", fix);
            return None;
        }
        for input in inputs {
            match input {
                Input::Capture(name) if regex.capture_names().any(|group| group == name) => {}
                Input::Capture(name) => {
                    let message = format!("the regex in `from` has no group {}", quoted(name));
                    self.error(to_span, message, "name a group with `(?P<name>…)`");
                }
                Input::Source(source) => {
                    let message = format!("`to` can use only the regex's groups, not {}", quoted(&source.to_string()));
                    self.error(to_span, message, "to set a value from other facts, use `tags`");
                }
            }
        }
        Some(regex)
    }

    /// Validates a key in a rename. Reports it and returns `None` if it is invalid, or belongs to tagwright or to a
    /// controller such as Kubernetes.
    fn renamed_key(&mut self, key: String, span: Span, characters: Characters) -> Option<String> {
        if let Err((message, fix)) = tags::check_key(&key, characters) {
            self.error(span, message, fix);
        } else if self.owner.is_own_key(&key) {
            self.error(
                span,
                format!("{} is tagwright's own key, and is never renamed", quoted(&key)),
                "use another key",
            );
        } else if tags::is_a_controllers(&key) {
            let message = format!("a controller owns the tag {}, so it is never renamed", quoted(&key));
            self.found.warn(span, message, "remove that key from the rename");
        } else {
            if key.contains('*') {
                self.found.warn(span, "a rename takes exact keys, not globs", "list each key; case does not matter");
            }
            return Some(key);
        }
        None
    }

    /// Rejects chains of renames (`a` to `b`, and `b` to `c`), and two renames of one key or value that disagree. Also
    /// rejects a rule that sets a key or value which is renamed.
    pub(super) fn check_renames(&mut self, rules: &[Rc<Rule>]) {
        let mut keys = RenameTargets::default();
        let mut values = HashMap::<&str, RenameTargets>::new();
        for rule in rules {
            for KeyRename { from, to, span, .. } in &rule.renames.keys {
                keys.add(self, (from, to), rule, *span);
            }
        }
        for rule in rules {
            for ValueRename { tag, from, to, span } in &rule.renames.values {
                values.entry(tag).or_insert(RenameTargets { trims: true, ..RenameTargets::default() }).add(
                    self,
                    (from, to),
                    rule,
                    *span,
                );
            }
            let rewritten = rule.renames.rewrites.iter().map(|rewrite| (&rewrite.tag, rewrite.span));
            for (tag, span) in rule.renames.values.iter().map(|rename| (&rename.tag, rename.span)).chain(rewritten) {
                if let Some((new, renamer)) = keys.renamed_to(tag) {
                    let message = format!("the rule {} renames the tag {}", quoted(&renamer.name), quoted(tag));
                    self.error(span, message, format!("rename the values of {}", quoted(new)));
                }
            }
            for (key, action) in &rule.tags {
                self.check_against_keys(rule, (key, action), &keys);
                let (TagAction::Enforce(given) | TagAction::IfMissing(given, _)) = action else { continue };
                let Some(targets) = values.get(key.as_str()) else { continue };
                for value in given.0.iter().filter_map(|template| template.constant()) {
                    if let Some((new, renamer)) = targets.renamed_to(&value) {
                        let tag = quoted(&format!("{key}={value}"));
                        let renamer = quoted(&renamer.name);
                        let message = format!("this rule sets {tag}, a value that the rule {renamer} renames");
                        self.error(rule.span, message, format!("set {} instead", quoted(new)));
                    }
                }
            }
        }
    }

    fn check_against_keys(&mut self, rule: &Rule, (key, action): (&str, &TagAction), keys: &RenameTargets) {
        let Some((new, renamer)) = keys.result_of(key) else { return };
        let key_shown = quoted(key);
        let new_shown = quoted(new);
        let renamer = quoted(&renamer.name);
        let (message, fix) = match (action, key == new) {
            (TagAction::Remove, true) => (
                format!("this rule removes the tag {key_shown}, but the rule {renamer} renames others to that key"),
                "remove the old keys instead of renaming them, or `exclude` those resources from the rename".into(),
            ),
            (TagAction::Remove, false) => (
                format!("this rule removes the tag {key_shown}, which the rule {renamer} renames"),
                "take the key out of `remove_tags`: the rename removes it after copying its value".into(),
            ),
            (_, false) => (
                format!(
                    "this rule sets the tag {key_shown}, which the rule {renamer} renames, so the two rules would \
                     undo each other on every run"
                ),
                format!("set {new_shown} instead"),
            ),
            (_, true) => return,
        };
        self.error(rule.span, message, fix);
    }
}

/// Maps each name in a rename (a tag key or value) to the new name and the rule that renames it. For example, a rename
/// of `env` to `Stage` maps both `env` and `Stage` to `Stage`.
#[derive(Default)]
struct RenameTargets<'a> {
    by_spelling: HashMap<String, (&'a str, &'a Rule)>,
    trims: bool,
}

impl<'a> RenameTargets<'a> {
    fn folded(&self, text: &str) -> String {
        tags::folded(if self.trims { text.trim() } else { text })
    }

    fn add(&mut self, reader: &mut Reader, (from, to): (&'a [String], &'a String), rule: &'a Rule, span: Span) {
        for spelling in from.iter().chain([to]) {
            let (earlier, other) = *self.by_spelling.entry(self.folded(spelling)).or_insert((to, rule));
            if earlier == to {
                continue;
            }
            let is_a_result = [earlier, to].iter().any(|result| self.folded(result) == self.folded(spelling));
            let spelling = quoted(spelling);
            let to = quoted(to);
            let earlier = quoted(earlier);
            let other = quoted(&other.name);
            let message = if is_a_result {
                format!(
                    "two renames form a chain or a circle, because {spelling} is both an old name and a new one: \
                     this rule renames to {to}, and the rule {other} renames to {earlier}"
                )
            } else {
                format!("this rule renames {spelling} to {to}, but the rule {other} renames it to {earlier}")
            };
            return reader.error(span, message, "rename each spelling straight to its final form; renames ignore case");
        }
    }

    fn result_of(&self, text: &str) -> Option<(&'a str, &'a Rule)> {
        self.by_spelling.get(&self.folded(text)).copied()
    }

    fn renamed_to(&self, text: &str) -> Option<(&'a str, &'a Rule)> {
        self.result_of(text).filter(|(result, _)| *result != text)
    }
}
