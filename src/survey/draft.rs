//! Writes a survey's findings as a commented rules table.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::{Effect, Group, Key, MOST_EXCLUDED, Survey};
use crate::document::emit::{escaped, flow};
use crate::document::{Limits, printable};
use crate::model::Characters;
use crate::model::tags::{check_key, check_value, folded};
use crate::rules::Glob;
use crate::table::type_names::NEWEST_EDITION;

/// The most guesses that are written as comments, for keys and again for values.
const MOST_GUESSES: usize = 100;
const CONFLICTS_NAMED: usize = 3;

/// The types, accounts and regions that were surveyed.
pub struct Scope {
    /// Entries for a rule's `types`.
    pub types: Vec<String>,
    /// The table's `accounts` section, if the survey went beyond the current account and region.
    pub accounts: Option<Json>,
    /// Sentences for the top of the file, such as what could not be read.
    pub remarks: Vec<String>,
}

/// The lines of one rule's `rename_tags` and `rename_values`.
#[derive(Default)]
struct Renames {
    keys: Entries,
    values: Entries,
}

#[derive(Default)]
struct Entries {
    lines: Vec<String>,
    active: usize,
    guesses: usize,
}

impl Survey {
    pub fn draft(&self, scope: &Scope, effects: &[Effect]) -> String {
        let mut text = comment(0, &format!("Drafted by `tagwright survey` from {} resources.", self.resources.len()));
        text +=
            &comment(0, "It merges the spellings that are certainly the same, and deletes no data and no tag's value.");
        text += &comment(0, "Lines that start with `# -` are guesses. Remove the `#` from those that are right.");
        text.extend(scope.remarks.iter().map(|remark| comment(0, remark)));
        text += &format!("version: 1\ncatalogue: {NEWEST_EDITION}\n");
        if self.has_markers {
            text +=
                &comment(0, "Another table has added tags here. Keep this line until this table has its rules too.");
            text += "prune: false\n";
        }
        if let Some(accounts) = &scope.accounts {
            text += &crate::document::emit::yaml(&json!({"accounts": accounts}));
        }
        let [common, for_some_types] = self.renames(effects, Limits::TYPED.bytes() * 3 / 4);
        let permissive: BTreeSet<_> = (self.resources.iter().filter_map(|resource| resource.taggable()))
            .filter(|taggable| taggable.limits.characters == Characters::Any)
            .map(|taggable| taggable.name.to_owned())
            .collect();
        let mut rules = self.renaming_rule("spelling", &scope.types, &common);
        if for_some_types.is_active() && !permissive.is_empty() {
            rules += &comment(2, "These spellings have characters that only some services allow.");
            rules +=
                &self.renaming_rule("spelling with special characters", &Vec::from_iter(permissive), &for_some_types);
        }
        rules += &self.requiring_rule(&scope.types);
        let has_a_rule = rules.lines().any(|line| !line.trim_start().starts_with('#') && !line.is_empty());
        if !has_a_rule {
            text += &comment(0, "The survey found nothing that is certain enough for a rule.");
        }
        text + if has_a_rule { "\nresources:\n" } else { "# resources:\n" } + rules.trim_end() + "\n"
    }

    /// The renames that every type accepts, and those that only services such as EC2 accept.
    fn renames(&self, effects: &[Effect], mut room: usize) -> [Renames; 2] {
        let mut all = [Renames::default(), Renames::default()];
        for (key, effect) in self.keys.iter().zip(effects).filter(|(key, _)| !key.is_owned) {
            let winner = &key.group.winner;
            let is_special_key = check_key(winner, Characters::Common).is_err();
            let own = &mut all[usize::from(is_special_key)].keys;
            own.lines.extend(key.cautions.iter().map(|caution| comment(6, &format!("{winner}: {caution}"))));
            if key.renames_the_key() {
                own.lines.extend(self.conflict_comment(key, effect));
                let (kept, moved): (Vec<_>, Vec<_>) = key.group.losers().cloned().partition(|(old, _)| key.keeps(old));
                for (olds, keep_old) in [(moved, false), (kept, true)].into_iter().filter(|(olds, _)| !olds.is_empty())
                {
                    let mut entry = rename(None, olds.iter().map(|(old, _)| old), winner);
                    if keep_old {
                        entry["keep_old"] = true.into();
                    }
                    own.add(&entry, &olds, &mut room);
                }
            }
            own.add_guess(None, &key.group);
            for value in key.values.iter().map(|value| &value.group) {
                let is_special = is_special_key || check_value(winner, &value.winner, Characters::Common).is_err();
                let own = &mut all[usize::from(is_special)].values;
                let olds =
                    Vec::from_iter(value.losers().filter(|(old, _)| key.renamed_values.contains_key(old)).cloned());
                if !olds.is_empty() && !key.is_left_alone {
                    own.add(&rename(Some(winner), olds.iter().map(|(old, _)| old), &value.winner), &olds, &mut room);
                }
                own.add_guess(Some(winner), value);
            }
        }
        if room == 0 {
            all[0].keys.lines.push(comment(6, "More spellings did not fit in one table. Apply it, and survey again."));
        }
        all
    }

    fn conflict_comment(&self, key: &Key, effect: &Effect) -> Option<String> {
        let ids =
            Vec::from_iter(effect.conflicts.iter().take(CONFLICTS_NAMED).map(|index| &*self.resources[*index].id));
        let more = if effect.conflicts.len() > ids.len() {
            format!(" and {} more", effect.conflicts.len() - ids.len())
        } else {
            String::new()
        };
        let text = format!(
            "{}: its spellings have different values on {}{more}. The draft keeps both keys there.",
            key.group.winner,
            ids.join(", ")
        );
        (!ids.is_empty()).then(|| comment(6, &text))
    }

    fn renaming_rule(&self, name: &str, types: &[String], renames: &Renames) -> String {
        let fields = [("rename_tags", &renames.keys), ("rename_values", &renames.values)];
        if fields.iter().all(|(_, entries)| entries.lines.is_empty()) {
            return String::new();
        }
        // A field with nothing but comments below it would be an error, so its name becomes a comment too.
        let lead = |is_active: bool| if is_active { "" } else { "# " };
        let rule_lead = lead(renames.is_active());
        let mut text = format!("  {rule_lead}- name: {name}\n  {rule_lead}  types: {}\n", flow(&one_or_list(types)));
        let full = Vec::from_iter(self.too_full().take(MOST_EXCLUDED));
        let refused = Vec::from_iter(self.refused_by_policy.iter().map(|position| &self.resources[*position]));
        let with_abac = Vec::from_iter(self.with_abac.iter().map(|position| &self.resources[*position]));
        let reasons = [
            (with_abac, "On some buckets, tags decide access (ABAC). Check their policies, and correct those by hand."),
            (full, "Some resources have no room for another tag, which a rename needs for a moment."),
            (refused, "On some resources, the tag policy would refuse a renamed tag's value. Correct those by hand."),
        ];
        let mut excluded = BTreeSet::new();
        for (resources, why) in reasons.iter().filter(|(resources, _)| !resources.is_empty() && renames.is_active()) {
            text += &comment(4, why);
            excluded.extend(resources.iter().map(|resource| pattern(&resource.arn())));
        }
        if !excluded.is_empty() {
            text += &format!("    exclude: {}\n", flow(&json!({"arn": excluded})));
        }
        for (field, entries) in fields.into_iter().filter(|(_, entries)| !entries.lines.is_empty()) {
            text += &format!("    {}{field}:\n{}", lead(entries.active > 0), entries.lines.concat());
        }
        text + "\n"
    }

    fn requiring_rule(&self, types: &[String]) -> String {
        let mut required = String::new();
        let mut placeholders = BTreeMap::new();
        for key in self.keys.iter().filter(|key| !key.is_owned && !key.group.winner.contains('*')) {
            let Group { winner, resources, spellings, .. } = &key.group;
            let as_spelled =
                || spellings.iter().find(|(spelling, _)| spelling == winner).map_or(0, |(_, count)| *count);
            let count = if key.is_left_alone { as_spelled() } else { *resources };
            if 2 * count <= self.resources.len() {
                continue;
            }
            let share = 100 * count / self.resources.len();
            required += &format!("      {}: \"*\"  # on {share}% of the resources\n", flow(&escaped(winner).into()));
            let found = key.values.iter().filter(|value| value.is_placeholder).flat_map(|value| &value.group.spellings);
            let patterns = Vec::from_iter(found.map(|(spelling, _)| pattern(spelling)));
            if !patterns.is_empty() {
                placeholders.insert(escaped(winner), patterns);
            }
        }
        if required.is_empty() {
            return required;
        }
        let mut text =
            comment(2, "Most resources have these keys. This rule changes nothing: `tagwright audit` lists the gaps.");
        text += &format!("  - name: standard\n    types: {}\n    require_tags:\n{required}", flow(&one_or_list(types)));
        if !placeholders.is_empty() {
            text +=
                &comment(4, "The audit reports these placeholders as missing. To replace them, add `tags_if_missing`.");
            text += &format!("    treat_as_missing: {}\n", flow(&json!(placeholders)));
        }
        text
    }
}

impl Renames {
    fn is_active(&self) -> bool {
        self.keys.active + self.values.active > 0
    }
}

impl Entries {
    /// Adds an active entry, if `room` has the bytes for it. Otherwise sets `room` to zero.
    fn add(&mut self, entry: &Json, spellings: &[(String, usize)], room: &mut usize) {
        let verb = if entry["keep_old"] == true { "copies" } else { "renames" };
        let line = format!("      - {}  {}", flow(entry), comment(0, &format!("{verb} {}", with_counts(spellings))));
        *room = room.saturating_sub(line.len());
        if *room > 0 {
            self.lines.push(line);
            self.active += 1;
        }
    }

    fn add_guess(&mut self, tag: Option<&String>, group: &Group) {
        if !group.similar.is_empty() && self.guesses < MOST_GUESSES {
            let entry = rename(tag, group.similar.iter().map(|(typo, _)| typo), &group.winner);
            self.lines.push(comment(6, &format!("- {}  # a guess: {}", flow(&entry), with_counts(&group.similar))));
            self.guesses += 1;
        }
    }
}

/// An entry of `rename_tags`, or of `rename_values` for the key `tag`. A rename ignores case and outer spaces, so the
/// old spellings that differ only in that way are not listed.
fn rename<'a>(tag: Option<&String>, olds: impl Iterator<Item = &'a String>, to: &str) -> Json {
    let mut covered = BTreeSet::from([folded(to.trim())]);
    let from = Vec::from_iter(olds.filter(|old| covered.insert(folded(old.trim()))).map(|old| escaped(old.trim())));
    let mut entry = json!({});
    if let Some(tag) = tag {
        entry["tag"] = escaped(tag).into();
    }
    if !from.is_empty() {
        entry["from"] = one_or_list(&from);
    }
    entry["to"] = escaped(to).into();
    entry
}

fn with_counts(spellings: &[(String, usize)]) -> String {
    const MOST_SHOWN: usize = 8;
    let each =
        spellings.iter().take(MOST_SHOWN).map(|(text, count)| format!("{} {count}", flow(&text.as_str().into())));
    Vec::from_iter(each).join(", ")
}

/// Users' text may contain line breaks, which `printable` escapes so that they cannot end the comment.
fn comment(indent: usize, text: &str) -> String {
    format!("{:indent$}# {}\n", "", printable(text))
}

fn pattern(text: &str) -> String {
    escaped(&Glob::escape(text))
}

fn one_or_list(texts: &[String]) -> Json {
    if let [only] = texts { only.as_str().into() } else { texts.into() }
}
