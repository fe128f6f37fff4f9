//! Finds the table's account patterns that match no account in the organization. Such a pattern is probably a typo.

use std::fmt;

use crate::calls::CallResult;
use crate::document::quoted;
use crate::engine::Engine;
use crate::rules::{ACCOUNT_NAME, Condition, Facts, Known, Matcher, OU, REGION, Source};
use crate::table::{Accounts, Choice, Table};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct IdlePattern {
    line: u32,
    fact: String,
    pattern: String,
    /// True if the pattern excludes accounts by OU or by name. A typo in such a pattern makes the table apply to
    /// accounts that were meant to be excluded.
    pub lets_accounts_in: bool,
}

impl fmt::Display for IdlePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on line {}, the pattern {} for {} matches no account", self.line, quoted(&self.pattern), self.fact)
    }
}

fn is_fact(condition: &Condition, names: &[&str]) -> bool {
    matches!(condition.source, Source::Fact(fact) if names.contains(&fact.name))
}

/// Returns every `exclude` condition on an OU or account name, from the `accounts` section, the rules and the policies.
fn exclusions(table: &Table) -> impl Iterator<Item = &Condition> {
    let of_rules = table.taggables().flat_map(|(_, pass)| &pass.list).map(|rule| &rule.matcher);
    let of_policies = table.policies().iter().map(|policy| &policy.matcher);
    let matchers = table.accounts.iter().filter_map(Accounts::matcher).chain(of_rules).chain(of_policies);
    matchers
        .flat_map(|matcher| matcher.exclude.iter().flatten())
        .filter(|each| is_fact(each, &[OU.name, ACCOUNT_NAME.name]))
}

/// True if `accounts.exclude` in `table` has a new OU or account name pattern, compared with the table `before`.
pub fn has_new_exclusions(table: &Table, before: Option<&Table>) -> bool {
    let patterns = |table| -> Vec<String> {
        exclusions(table)
            .flat_map(|each| each.any.iter().map(move |pattern| format!("{} {pattern}", each.source)))
            .collect()
    };
    let known = before.map(patterns).unwrap_or_default();
    patterns(table).iter().any(|pattern| !known.contains(pattern))
}

/// Returns the account patterns that match no account. Fails if any account's details cannot be read, because a pattern
/// might match that account.
pub async fn idle_patterns(engine: &Engine, table: &Table) -> CallResult<Vec<IdlePattern>> {
    let choosing = table.accounts.iter().filter_map(Accounts::matcher).flat_map(Matcher::conditions);
    let mut conditions: Vec<_> = exclusions(table).map(|condition| (condition, true)).collect();
    conditions.extend(choosing.filter(|each| !is_fact(each, &[REGION.name])).map(|condition| (condition, false)));
    conditions.sort_by_key(|(condition, _)| condition.span);
    conditions.dedup_by_key(|(condition, _)| condition.span);
    if conditions.is_empty() {
        return Ok(Vec::new());
    }

    let regions = vec![engine.account.place().region.clone()];
    let every_account = Accounts { regions, choice: Choice::Matching(Matcher::default()) };
    let accounts = engine.candidates(&every_account, table.profile_parts).await?;
    if let Some(error) = accounts.iter().find_map(|each| each.failure.clone()) {
        return Err(error);
    }
    let mut idle = Vec::new();
    for (condition, lets_accounts_in) in conditions {
        for pattern in &condition.any {
            let fits = |known| matches!(known, Known::Is(value) if pattern.matches(value));
            if !accounts.iter().any(|each| fits(each.place.read(&condition.source))) {
                let fact = condition.source.to_string();
                idle.push(IdlePattern {
                    line: condition.span.line,
                    fact,
                    pattern: pattern.to_string(),
                    lets_accounts_in,
                });
            }
        }
    }
    Ok(idle)
}
