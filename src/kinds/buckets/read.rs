//! Reads the `buckets` section.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::read_lifecycle::{Lifecycle, forms};
use super::{Expiry, MAX_RULES, SeenBucket, TAGGABLE};
use crate::rules::{Evaluation, Matcher, Reader, Rule, Sections, Standing, TagRules, only_dry};

pub struct BucketRules {
    pub tags: TagRules,
    /// False if only `resources` names buckets.
    pub manages_lifecycle: bool,
    /// For each rule, in order.
    pub lifecycle: Vec<Vec<Lifecycle>>,
    /// The IDs in S3 that dry rules give and no live rule does.
    pub dry_ids: HashMap<String, usize>,
}

/// The last word on one lifecycle ID. Without a form, the rule in S3 stays as it is.
pub struct Given<'a> {
    pub rule: &'a Rule,
    pub form: Option<&'a Lifecycle>,
}

impl BucketRules {
    /// By ID in S3.
    pub fn given(&self, evaluation: &Evaluation) -> BTreeMap<&str, Given<'_>> {
        let mut given = BTreeMap::new();
        for (index, standing) in &evaluation.in_play {
            for form in &self.lifecycle[*index] {
                let (id, form) = (form.rule.id(), (*standing == Standing::Live).then_some(form));
                given.insert(id, Given { rule: &self.tags.list[*index], form });
            }
        }
        given
    }
}

pub fn rules(reader: &mut Reader, sections: &Sections) -> BucketRules {
    let own: Vec<_> = sections.own.unwrap_or_default().iter().map(|(_, fields)| forms(reader, *fields)).collect();
    let tags = reader.tag_rules::<SeenBucket>(sections, TAGGABLE.name, |index| !own[index].is_empty());
    let shared = tags.list.iter().filter(|rule| rule.is_shared);
    let lifecycle: Vec<_> = shared.map(|_| Vec::new()).chain(own).collect();
    let dry_ids = only_dry(&tags.list, |index| lifecycle[index].iter().map(|form| form.rule.id()));
    let rules = BucketRules { tags, manages_lifecycle: sections.own.is_some(), lifecycle, dry_ids };
    if reader.found.errors_raised() == 0 {
        warn_of_too_many(reader, &rules);
        warn_of_undercuts(reader, &rules);
    }
    rules
}

fn warn_of_too_many(reader: &mut Reader, rules: &BucketRules) {
    let everywhere = rules.tags.list.iter().zip(&rules.lifecycle).filter(|(rule, _)| rule.always_applies());
    let mut ids = HashSet::new();
    let mut distinct = everywhere.flat_map(|(_, forms)| forms).filter(|form| ids.insert(form.rule.id()));
    if let Some(extra) = distinct.nth(MAX_RULES) {
        let message = format!("with those above it, this gives every bucket {} lifecycle rules", MAX_RULES + 1);
        reader.found.warn(
            extra.span,
            message,
            format!("S3's limit is {MAX_RULES}; give fewer, or narrow a rule with `match`"),
        );
    }
}

/// For rules that surely meet on a bucket. The plan for each bucket finds the others.
fn warn_of_undercuts(reader: &mut Reader, rules: &BucketRules) {
    let mut by_match = HashMap::<_, Vec<_>>::new();
    for (rule, forms) in rules.tags.list.iter().zip(&rules.lifecycle) {
        let expiries = forms.iter().filter_map(|form| Some((Expiry::of(&form.rule)?, form.span)));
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
            if let Some((short, long)) = longer.chain(shorter).find(|(short, long)| short.undercuts_by_mistake(long)) {
                let message = format!("the expiry of {short} undercuts the longer one of {long}");
                reader.found.warn(*span, message, "S3 applies the earlier expiry, so narrow that rule's filter");
            }
        }
    }
}

/// Equal for rules whose `match` is written alike, and empty for a rule that has none.
fn spelling(matcher: &Matcher) -> String {
    let patterns = matcher.all.iter().flat_map(|each| each.any.iter().map(move |pattern| (&each.source, pattern)));
    patterns.map(|(source, pattern)| format!("{source}\0{pattern}\0")).collect()
}
