//! Warnings about rules that are each valid, and together do what their author hardly meant.

use std::collections::{HashMap, HashSet};

use super::lifecycle::{Expiry, MAX_RULES};
use crate::kinds::policies::model::MAX_TAGS;
use crate::rules::matching::Matcher;
use crate::rules::reader::{Fields, Reader};
use crate::table::{Rule, TagAction};

impl Reader<'_> {
    pub fn warn_of_full_resources(&mut self, rules: &[Rule], blocks: &[(String, Fields)], prune: bool) {
        let (mut keys, mut ids, mut marked) = (HashSet::new(), HashSet::new(), false);
        for (rule, (_, fields)) in rules.iter().zip(blocks).filter(|(rule, _)| rule.always_applies()) {
            for (key, action) in &rule.tags {
                marked |= prune && matches!(action, TagAction::Enforce(_));
                match action {
                    TagAction::Remove => keys.remove(key),
                    _ => keys.insert(key),
                };
            }
            ids.extend(rule.lifecycle.iter().map(|form| form.rule.id()));
            let tags = keys.len() + usize::from(marked);
            let excess = if tags > MAX_TAGS {
                format!("{tags} tags, any marker included, and AWS's limit is {MAX_TAGS}")
            } else if ids.len() > MAX_RULES {
                format!("{} lifecycle rules, and S3's limit is {MAX_RULES}", ids.len())
            } else {
                continue;
            };
            let message = format!("with the rules above it, this gives every resource {excess}");
            return self.found.warn(fields.node.span, message, "give fewer, or narrow a rule with `match`");
        }
    }

    /// For rules that surely meet on a bucket. The plan for each bucket finds the others.
    pub fn warn_of_undercuts(&mut self, rules: &[Rule]) {
        let mut by_match = HashMap::<_, Vec<_>>::new();
        for rule in rules {
            let expiries = rule.lifecycle.iter().filter_map(|form| Some((Expiry::of(&form.rule)?, form.span)));
            for expiry in expiries {
                by_match.entry(spelling(&rule.matcher)).or_default().push(expiry);
            }
        }
        // No bucket holds more than S3's limit, which keeps this quick.
        by_match.values_mut().for_each(|group| group.truncate(MAX_RULES));
        let everywhere = by_match.get("").map_or(&[][..], Vec::as_slice);
        for (matching, group) in &by_match {
            let shared = if matching.is_empty() { &[] } else { everywhere };
            for (one, span) in group {
                let longer = group.iter().chain(shared).map(|(other, _)| (one, other));
                let shorter = shared.iter().map(|(other, _)| (other, one));
                if let Some((short, long)) =
                    longer.chain(shorter).find(|(short, long)| short.undercuts_by_mistake(long))
                {
                    let message = format!("the expiry of {short} undercuts the longer one of {long}");
                    self.found.warn(*span, message, "S3 applies the earlier expiry, so narrow that rule's filter");
                }
            }
        }
    }
}

/// Equal for rules whose `match` is written alike, and empty for a rule that has none.
fn spelling(matcher: &Matcher) -> String {
    let patterns = matcher.all.iter().flat_map(|each| each.any.iter().map(move |pattern| (&each.source, pattern)));
    patterns.map(|(source, pattern)| format!("{source}\0{pattern}\0")).collect()
}
