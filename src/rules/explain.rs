//! Builds the rows that `tagwright explain` prints to show how the rules treat one resource.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Condition, Decision, Evaluation, Facts, Known, Matcher, Resource, TagRules, Verdict};
use crate::document::quoted;
use crate::model::{Check, Owner, Tags, tags};

/// One line of the explanation: the name of a rule, tag or setting, its state (such as "matched") and the reason.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub state: &'static str,
    pub detail: String,
}

pub const THEIRS: &str = "someone else's";
pub const NO_MATCH: &str = "no match";

/// The sections of an explanation. Each has a lower-case title and its rows.
pub type Explanation = Vec<(&'static str, Vec<Row>)>;

pub fn explain(owner: &Owner, rules: &TagRules, evaluation: &Evaluation, resource: &impl Resource) -> Explanation {
    let keys: BTreeSet<_> =
        evaluation.current.keys().map(String::as_str).chain(evaluation.tags.keys().copied()).collect();
    vec![
        (
            "rules",
            rules
                .list
                .iter()
                .map(|rule| rule_row(&rule.name, &rule.matcher, rule.dry_run, &evaluation.view(resource)))
                .collect(),
        ),
        ("tags", keys.into_iter().map(|key| tag_row(owner, evaluation, key)).collect()),
        (
            "requirements",
            evaluation.assess(rules, resource, Tags::new).checks.into_iter().filter_map(check_row).collect(),
        ),
    ]
}

fn check_row(Check { rule, subject, breach }: Check) -> Option<Row> {
    let name = subject.key()?.into();
    let rule = rule?;
    Some(match breach {
        Some(breach) => Row { name, state: breach.problem.word(), detail: format!("rule {rule}: {}", breach.detail) },
        None => Row { name, state: "met", detail: format!("rule {rule}") },
    })
}

pub fn rule_row(name: &str, matcher: &Matcher, dry_run: bool, facts: &impl Facts) -> Row {
    let is = |condition: &Condition| match condition.read(facts) {
        Known::Is(value) => format!("{} is {}", condition.source, quoted(value)),
        _ => format!("{} is absent", condition.source),
    };
    let all = |conditions: &[Condition]| conditions.iter().map(is).collect::<Vec<_>>().join(" and ");
    let (state, detail) = match matcher.verdict(facts) {
        Verdict::Matched if matcher.all.is_empty() => ("matched", "it has no `match`".into()),
        Verdict::Matched => ("matched", all(&matcher.all)),
        Verdict::Missed(condition) => {
            let wanted: Vec<_> = condition.any.iter().take(5).map(|pattern| quoted(&pattern.to_string())).collect();
            let more = if condition.any.len() > wanted.len() { " or another" } else { "" };
            (NO_MATCH, format!("{}, not {}{more}", is(condition), wanted.join(" or ")))
        }
        Verdict::Excluded(conditions) => ("excluded", all(conditions)),
        Verdict::Undecided(source, gap) => ("undecided", format!("{source} {}", gap.reason())),
    };
    Row { name: name.into(), state, detail: detail + if dry_run { " (a dry run)" } else { "" } }
}

fn tag_row(owner: &Owner, evaluation: &Evaluation, key: &str) -> Row {
    let value = evaluation.current.get(key);
    let marker = key == owner.marker_key();
    let ours = marker || evaluation.ours.contains(key);
    let state = match value {
        None => "absent",
        Some(_) if ours => "tagwright's",
        Some(_) if tags::is_reserved(key) => "AWS's",
        Some(_) => THEIRS,
    };
    let mut detail = match evaluation.tags.get(key) {
        Some((Decision::Enforce(wanted), rule)) if value.is_some() && !ours => {
            format!("rule {} enforces {}; the key was there before, so it is never pruned", rule.name, quoted(wanted))
        }
        Some((Decision::Enforce(wanted), rule)) => format!("rule {} enforces {}", rule.name, quoted(wanted)),
        Some((Decision::IfMissing(wanted), rule)) if value.is_none() => {
            format!("rule {} adds {} once", rule.name, quoted(wanted))
        }
        Some((Decision::IfMissing(wanted), rule)) if value != Some(wanted) => {
            format!("rule {} treats this value as missing, and replaces it with {}", rule.name, quoted(wanted))
        }
        Some((Decision::IfMissing(_), rule)) => format!("rule {} writes it only when it is missing", rule.name),
        Some((Decision::Renamed(wanted), rule)) => {
            format!("a rename in rule {} sets it to {}", rule.name, quoted(wanted))
        }
        Some((Decision::Remove, rule)) if evaluation.drops_in_a_conflict(key) => {
            format!("rule {} removes it, and keeps the new key's value", rule.name)
        }
        Some((Decision::Remove, rule)) if rule.renames.keys.iter().any(|rename| rename.moves(key)) => {
            format!("rule {} moves its value to another key", rule.name)
        }
        Some((Decision::Remove, rule)) => format!("rule {} removes it", rule.name),
        Some((Decision::Leave | Decision::Undecided, rule)) => format!("rule {} leaves it as it is", rule.name),
        None if marker => "the marker, which records the keys that tagwright added".into(),
        None if ours => "no rule sets this tag any more, so it is pruned".into(),
        None => "no rule touches it".into(),
    };
    if let Some(entry @ 1..) = evaluation.chosen_entries.get(key) {
        detail += &format!("; that is entry {} of its list, because no earlier entry has a value", entry + 1);
    }
    Row { name: value.filter(|_| !marker).map_or(key.into(), |value| format!("{key}={value}")), state, detail }
}
