//! Rejects rules that could change a resource again on a second run. That cannot happen if every rule reads only tags
//! that neither it nor a later rule changes.
//!
//! Three fields look at a tag that their own rule changes. They settle for these reasons:
//! - `rename_values` writes a result only if no rename would change it again (`renames.rs`).
//! - `treat_as_missing` writes only a value that no matching rule counts as missing (`placeholders.rs`).
//! - `on_conflict: keep_new` removes the old key, so the next run has no conflict to resolve.
//!
//! Every entry in a list of values counts as read, whichever entry is used.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Fact, Form, Reader, Rule, Source, TagAction, Vocabulary};
use crate::document::{Span, quoted};
use crate::model::tags::folded;

const MAY_NEVER_SETTLE: &str = " and also writes or removes it, so the tag might change on every run and never settle";
const USE_RENAME_TAGS: &str = "to move its value to another key, use `rename_tags` instead of copying and removing the \
    tag, with `on_conflict: keep_new` if the new key's value should win";

/// The way in which a rule changes a key. Within one rule, renames happen first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Renames,
    Writes,
    Removes,
}

/// For each key, the index of the last rule that changes it, and how that rule changes it.
#[derive(Default)]
struct LastWriters<'a> {
    by_key: HashMap<&'a str, (usize, Act)>,
    /// Maps each old key of a rename, case-folded, to its new key.
    moved_to: HashMap<String, &'a str>,
}

impl<'a> LastWriters<'a> {
    fn of(rules: &'a [Rc<Rule>]) -> Self {
        let mut all = Self::default();
        for (index, rule) in rules.iter().enumerate() {
            all.by_key.extend(rule.renames.written().map(|key| (key, (index, Act::Renames))));
            for (key, action) in &rule.tags {
                all.by_key
                    .insert(key, (index, if let TagAction::Remove = action { Act::Removes } else { Act::Writes }));
            }
            for rename in rule.renames.keys.iter().filter(|rename| !rename.keep_old) {
                all.moved_to.extend(rename.from.iter().chain([&rename.to]).map(|old| (folded(old), &*rename.to)));
            }
        }
        all
    }

    /// The last rule that changes `key`. For the old key of a rename, this is the last rule that changes the new key.
    ///
    /// Suppose that `env` is renamed to `Stage`. `env` is removed only if the two tags' values agree. So a rule that
    /// changes `Stage` can also decide whether `env` is removed.
    fn of_key(&self, key: &str) -> Option<(usize, Act)> {
        self.by_key.get(self.moved_to.get(&folded(key)).copied().unwrap_or(key)).copied()
    }
}

/// One read of a tag by a rule.
struct Reading<'a> {
    rule: usize,
    source: &'a Source,
    key: &'a str,
    span: Span,
    is_to_match: bool,
}

impl Reading<'_> {
    fn in_words(&self) -> String {
        match self.source {
            Source::Tag(_) => format!("this rule reads the tag {}", quoted(self.key)),
            source => format!("this rule reads the tag {} (`{source}` counts as that tag)", quoted(self.key)),
        }
    }
}

impl Reader<'_> {
    pub(super) fn check_order(&mut self, rules: &[Rc<Rule>], vocabulary: &Vocabulary) {
        let writers = LastWriters::of(rules);
        let marker = self.owner.marker_key();
        for (index, rule) in rules.iter().enumerate() {
            for (number, (source, span)) in rule.reads.iter().enumerate() {
                let key = match source {
                    Source::Tag(key) => key.as_str(),
                    Source::Fact(fact) => match vocabulary.fact(fact.name) {
                        Some(Fact { form: Form::FollowsTag(key), .. }) => key,
                        _ => continue,
                    },
                    Source::AccountTag(_) => continue,
                    // A parent's tags are final before the rules run for its children.
                    Source::ParentId | Source::ParentTag(_) => continue,
                };
                let reading =
                    Reading { rule: index, source, key, span: *span, is_to_match: number < rule.reads_to_match };
                if key == marker {
                    self.error(*span, format!("{}, which is the marker tag", reading.in_words()), "read another tag");
                }
                if let Some(writer) = writers.of_key(key) {
                    self.check_reading(&reading, writer, rules);
                }
            }
        }
    }

    fn check_reading(&mut self, reading: &Reading, (writer, act): (usize, Act), rules: &[Rc<Rule>]) {
        let other = || quoted(&rules[writer].name);
        let (rest, fix) = match (writer.cmp(&reading.rule), act) {
            (Ordering::Less, Act::Removes)
                if matches!(reading.source, Source::Tag(_))
                    && !reading.is_to_match
                    && rules[writer].always_applies() =>
            {
                let message = format!("{}, which the earlier rule {} always removes", reading.in_words(), other());
                return self.found.warn(reading.span, format!("{message}, so its value is lost"), USE_RENAME_TAGS);
            }
            (Ordering::Less, _) => return,
            (Ordering::Equal, Act::Renames) if !reading.is_to_match => return,
            (Ordering::Equal, Act::Renames) => (
                " and also renames it, so the next run could give a different result".into(),
                "remove the condition, since a rename needs no match on its key; to match the renamed tag, use a \
                 later rule"
                    .into(),
            ),
            (Ordering::Equal, Act::Writes) => {
                let fix = if reading.is_to_match {
                    "to replace placeholders such as `unknown`, or values that are not in a lookup, use \
                     `treat_as_missing` with `tags_if_missing`; to change a value's spelling, use `rename_values`, \
                     which also takes a regex; to add the tag only where it is missing, use `tags_if_missing` without \
                     a condition on that key"
                } else {
                    "to change a value's case or form, use `rename_values` with `case` or a regex; to keep a value \
                     and fill the gaps, use `tags_if_missing`, with a list of values to try and `treat_as_missing` for \
                     placeholders"
                };
                (MAY_NEVER_SETTLE.into(), fix.into())
            }
            (Ordering::Equal, Act::Removes) => (
                MAY_NEVER_SETTLE.into(),
                format!("{USE_RENAME_TAGS}; to just remove it, use `remove_tags` with no condition on it"),
            ),
            (Ordering::Greater, _) => {
                let fix = if act == Act::Removes {
                    USE_RENAME_TAGS.into()
                } else if rules[reading.rule].is_shared && !rules[writer].is_shared {
                    format!("`resources` runs first, so move the tags of {} to that section, above this rule", other())
                } else {
                    format!("move this rule below {}", other())
                };
                let does = if act == Act::Renames { "renames" } else { "writes or removes" };
                (format!(", which the later rule {} {does}", other()), fix)
            }
        };
        self.error(reading.span, reading.in_words() + &rest, fix);
    }
}
