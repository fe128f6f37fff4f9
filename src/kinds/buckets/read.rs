//! Reads the `buckets` section.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::read_lifecycle::{Lifecycle, forms};
use super::{Expiry, MAX_RULES, SeenBucket, TAGGABLE};
use crate::document::Span;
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
    /// The form of a rule that is undecided because of a hold, if no earlier rule has this ID. Whether or not the
    /// rule matches, the bucket must not delete more than this.
    pub at_most: Option<&'a Lifecycle>,
}

impl BucketRules {
    pub fn has_dry_lifecycle(&self) -> bool {
        self.tags.list.iter().zip(&self.lifecycle).any(|(rule, forms)| rule.dry_run && !forms.is_empty())
    }

    pub fn deletes(&self) -> bool {
        self.lifecycle.iter().flatten().any(|form| form.rule.deletes())
    }

    /// By ID in S3.
    pub fn given(&self, evaluation: &Evaluation) -> BTreeMap<&str, Given<'_>> {
        let mut given = BTreeMap::new();
        for (index, standing) in &evaluation.in_play {
            for form in &self.lifecycle[*index] {
                let id = form.rule.id();
                let at_most = (*standing == Standing::Held && !given.contains_key(id)).then_some(form);
                let form = (*standing == Standing::Live).then_some(form);
                given.insert(id, Given { rule: &self.tags.list[*index], form, at_most });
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
        check_undercuts(reader, &rules);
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

/// One of the table's expiries, and the index of its rule.
struct TableExpiry<'a> {
    expiry: Expiry<'a>,
    span: Span,
    rule: usize,
}

/// Refuses an expiry that cuts a longer one short, where the two are sure to meet on a bucket. The plan for each
/// bucket holds the others.
fn check_undercuts(reader: &mut Reader, rules: &BucketRules) {
    let mut by_match = HashMap::<_, Vec<_>>::new();
    for (index, rule) in rules.tags.list.iter().enumerate().filter(|(_, rule)| !rule.dry_run) {
        for form in &rules.lifecycle[index] {
            let expiry = Expiry::of(&form.rule).map(|expiry| TableExpiry { expiry, span: form.span, rule: index });
            by_match.entry(spelling(&rule.matcher)).or_default().extend(expiry);
        }
    }
    // No bucket holds more than S3's limit, which keeps this quick.
    by_match.values_mut().for_each(|group| group.truncate(MAX_RULES));
    let everywhere = by_match.get("").map_or(&[][..], Vec::as_slice);
    for (matching, group) in &by_match {
        let shared = if matching.is_empty() { &[] } else { everywhere };
        for one in group {
            let as_shorter = group.iter().chain(shared).map(|other| (one, other));
            let as_longer = shared.iter().map(|other| (other, one));
            let is_a_mistake = |(short, long): &(&TableExpiry, &TableExpiry)| {
                short.expiry.undercuts_by_mistake(&long.expiry) && surely_meet(rules, short, long)
            };
            if let Some((short, long)) = as_shorter.chain(as_longer).find(is_a_mistake) {
                reader.forbid(
                    one.span,
                    format!("the expiry of {} undercuts the longer one of {}", short.expiry, long.expiry),
                    "S3 applies the earlier expiry, so narrow that rule's filter or remove the longer rule",
                );
            }
        }
    }
}

fn surely_meet(rules: &BucketRules, one: &TableExpiry, other: &TableExpiry) -> bool {
    let (first, second) = if one.rule <= other.rule { (one, other) } else { (other, one) };
    if first.rule == second.rule {
        return true;
    }
    let first_matcher = &rules.tags.list[first.rule].matcher;
    let second_matcher = &rules.tags.list[second.rule].matcher;
    let narrower = if first_matcher.includes(second_matcher) {
        second_matcher
    } else if second_matcher.includes(first_matcher) {
        first_matcher
    } else {
        return false;
    };
    // A later rule with the same ID takes an expiry's place.
    let is_replaced = |each: &TableExpiry| {
        let mut later = rules.tags.list.iter().zip(&rules.lifecycle).skip(each.rule + 1);
        later.any(|(rule, forms)| {
            forms.iter().any(|form| form.rule.id == each.expiry.rule.id) && rule.matcher.includes(narrower)
        })
    };
    !is_replaced(first) && !is_replaced(second)
}

/// Equal for rules whose `match` is written alike, and empty for a rule that has none.
fn spelling(matcher: &Matcher) -> String {
    let patterns = matcher.all.iter().flat_map(|each| each.any.iter().map(move |pattern| (&each.source, pattern)));
    patterns.map(|(source, pattern)| format!("{source}\0{pattern}\0")).collect()
}
