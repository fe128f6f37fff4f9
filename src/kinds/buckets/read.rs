//! Reads the `buckets` section.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::read_lifecycle::{Lifecycle, forms};
use super::{Expiry, MAX_RULES, SeenBucket, TAGGABLE};
use crate::document::Span;
use crate::rules::{Evaluation, Matcher, Reader, Rule, Sections, Standing, TagRules, only_dry};

pub struct BucketRules {
    pub tags: TagRules,
    /// True if the table has a `buckets` section. Without one, lifecycle rules are left alone, although rules in the
    /// `resources` section may still tag buckets.
    pub manages_lifecycle: bool,
    /// The lifecycle rules that each table rule defines. `lifecycle[i]` belongs to the table rule `tags.list[i]`.
    pub lifecycle: Vec<Vec<Lifecycle>>,
    /// The IDs of the lifecycle rules that appear only in table rules with `dry_run: true`. Each ID maps to the index
    /// in `tags.list` of the first table rule that has it.
    pub dry_ids: HashMap<String, usize>,
}

/// What the table says that one lifecycle rule of one bucket should be.
pub struct Given<'a> {
    /// The table rule that defines the ID. If several such rules apply to the bucket, the last one wins.
    pub rule: &'a Rule,
    /// The lifecycle rule to write. None if the table rule is a dry run, or if its match is undecided. The bucket's
    /// current lifecycle rule is then not replaced.
    pub form: Option<&'a Lifecycle>,
    /// The lifecycle rule that the bucket would get if the table rule matched. Set only when the match depends on a
    /// held change, and no earlier table rule gives the bucket this ID.
    ///
    /// The bucket should then have either this lifecycle rule or none. A current rule that deletes more is wrong either
    /// way, so the planner disables it.
    pub at_most: Option<&'a Lifecycle>,
}

impl BucketRules {
    pub fn has_dry_lifecycle(&self) -> bool {
        self.tags.list.iter().zip(&self.lifecycle).any(|(rule, forms)| rule.dry_run && !forms.is_empty())
    }

    pub fn deletes(&self) -> bool {
        self.lifecycle.iter().flatten().any(|form| form.rule.deletes())
    }

    /// Returns the lifecycle rules that the table gives to one bucket, keyed by their IDs in S3.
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
        let message =
            format!("together with the rules above, this puts {} lifecycle rules on every bucket", MAX_RULES + 1);
        reader.found.warn(
            extra.span,
            message,
            format!("S3's limit is {MAX_RULES}; remove some, or narrow a rule with `match`"),
        );
    }
}

/// A lifecycle rule in the table that deletes objects. `rule` is the index of the table rule that defines it.
struct TableExpiry<'a> {
    expiry: Expiry<'a>,
    span: Span,
    rule: usize,
}

/// Reports an error for two lifecycle rules that conflict, such as 7-day and 30-day expiries on the same prefix. This
/// covers only rules that are sure to share a bucket, judging by the table alone. The planner finds the other conflicts
/// bucket by bucket, and holds those changes.
fn check_undercuts(reader: &mut Reader, rules: &BucketRules) {
    let mut by_match = HashMap::<_, Vec<_>>::new();
    for (index, rule) in rules.tags.list.iter().enumerate().filter(|(_, rule)| !rule.dry_run) {
        for form in &rules.lifecycle[index] {
            let expiry = Expiry::of(&form.rule).map(|expiry| TableExpiry { expiry, span: form.span, rule: index });
            by_match.entry(match_key(&rule.matcher)).or_default().extend(expiry);
        }
    }
    // Comparing every pair takes quadratic time, so check only the first `MAX_RULES` lifecycle rules of each group. S3
    // allows no more than that on one bucket anyway.
    by_match.values_mut().for_each(|group| group.truncate(MAX_RULES));
    let everywhere = by_match.get("").map_or(&[][..], Vec::as_slice);
    for (matching, group) in &by_match {
        let shared = if matching.is_empty() { &[] } else { everywhere };
        for one in group {
            let as_shorter = group.iter().chain(shared).map(|other| (one, other));
            let as_longer = shared.iter().map(|other| (other, one));
            let is_a_mistake = |(short, long): &(&TableExpiry, &TableExpiry)| {
                short.expiry.undercuts_by_mistake(&long.expiry) && always_share_a_bucket(rules, short, long)
            };
            if let Some((short, long)) = as_shorter.chain(as_longer).find(is_a_mistake) {
                reader.forbid(
                    one.span,
                    format!("the lifecycle rule {} expires objects that {} keeps longer", short.expiry, long.expiry),
                    "S3 applies the earlier expiry, so narrow the shorter rule's filter or remove the longer rule",
                );
            }
        }
    }
}

fn always_share_a_bucket(rules: &BucketRules, one: &TableExpiry, other: &TableExpiry) -> bool {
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
    // An expiry never reaches the bucket if a later rule redefines the same lifecycle ID.
    let is_replaced = |each: &TableExpiry| {
        let mut later = rules.tags.list.iter().zip(&rules.lifecycle).skip(each.rule + 1);
        later.any(|(rule, forms)| {
            forms.iter().any(|form| form.rule.id == each.expiry.rule.id) && rule.matcher.includes(narrower)
        })
    };
    !is_replaced(first) && !is_replaced(second)
}

/// Returns a key for grouping rules whose `match` is written the same way. The key is empty if there is no `match`.
fn match_key(matcher: &Matcher) -> String {
    let patterns = matcher.all.iter().flat_map(|each| each.any.iter().map(move |pattern| (&each.source, pattern)));
    patterns.map(|(source, pattern)| format!("{source}\0{pattern}\0")).collect()
}
