//! Finds the parts of a rules table that the deployed stack has no permission for, and the resource types that a new
//! table stops managing.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::aws::operator::stack::Stack;
use crate::cli::reach::Reach;
use crate::document::quoted;
use crate::engine::key_list;
use crate::model::Place;
use crate::rules::{KeyRename, Rule, TagAction};
use crate::table::{Choice, Table};

pub const NODE: &str = "ssm:managed-instance";
const MAX_LISTED_TYPES: usize = 10;

pub struct StackGap {
    pub finding: String,
    pub fix: String,
}

/// Lists the table's tag changes that IAM would deny to the stack's role.
pub fn gaps(table: &Table, stack: &Stack) -> Vec<StackGap> {
    out_of_reach(table, stack)
        .into_iter()
        .chain(apis_out_of_reach(table, stack))
        .chain(denied_keys(table, stack))
        .collect()
}

/// Lists the permissions that the hub (the stack that runs the function) lacks for this table, including access to
/// other accounts and regions. The hub's own tagging permissions are checked only if the table may cover the hub's
/// account.
pub fn gaps_of_the_hub(table: &Table, stack: &Stack, home: &Place) -> Vec<StackGap> {
    let is_left_out = table.accounts.as_ref().is_some_and(|accounts| accounts.places_in_account(home).is_empty());
    let mut all = if is_left_out { Vec::new() } else { gaps(table, stack) };
    let names_other_accounts = table.accounts.as_ref().is_some_and(|accounts| match &accounts.choice {
        Choice::Ids(ids) => ids.iter().any(|id| *id != home.account_id),
        Choice::Matching(_) => true,
    });
    let names_other_regions = table.accounts.as_ref().is_some_and(|all| all.regions.iter().ne([&home.region]));
    let mut deny = |what: &str, parameter: &str| {
        let finding = format!("the stack is not a hub, so the function has no access to {what}");
        all.push(StackGap { finding, fix: format!("deploy with {parameter}") });
    };
    match stack.parameter("OrganizationId") {
        Some(_) => {}
        None if names_other_accounts || !table.profile_parts.is_empty() => {
            deny("AWS Organizations or to other accounts", "OrganizationId");
        }
        None if names_other_regions && stack.parameter("OtherRegions") != Some("true") => {
            deny("other regions", "OtherRegions=true");
        }
        None => {}
    }
    all
}

fn out_of_reach(table: &Table, stack: &Stack) -> Option<StackGap> {
    let reach = Reach::parse(stack.parameter("Reach")?)?;
    let beyond: Vec<_> =
        table.taggables().map(|(kind, _)| kind).filter(|kind| Reach::needed_for(kind) > reach).collect();
    let needed = beyond.iter().map(Reach::needed_for).max()?;
    let types = abbreviated_list(beyond.iter().map(|kind| kind.name).collect());
    Some(StackGap {
        finding: format!("the stack's Reach is {}, so the function has no permission to tag {types}", reach.as_str()),
        fix: format!("deploy with Reach={}, or remove those types from the table", needed.as_str()),
    })
}

/// Reports a rule that covers only API Gateway types, if the stack has no permission to tag them. A broader rule, such
/// as `types: "*"`, is not reported, because it was not written for APIs in particular. The function skips the APIs in
/// that case, and does not fail.
fn apis_out_of_reach(table: &Table, stack: &Stack) -> Option<StackGap> {
    let (apis, others): (Vec<_>, Vec<_>) = table.taggables().partition(|(kind, _)| kind.needs_tag_apis);
    let is_only_for_apis =
        |rule: &&Rc<Rule>| !others.iter().any(|(_, pass)| pass.list.iter().any(|each| Rc::ptr_eq(each, rule)));
    let rule =
        apis.iter().flat_map(|(_, pass)| &pass.list).filter(|rule| rule.changes_tags()).find(is_only_for_apis)?;
    (stack.parameter("TagApis") != Some("true")).then(|| StackGap {
        finding: format!(
            "the stack's TagApis is false, so the function skips the API Gateway APIs that the rule {} should tag",
            quoted(&rule.name)
        ),
        fix: "deploy with TagApis=true, which also lets the role edit APIs, or tag them with `tagwright apply`".into(),
    })
}

fn denied_keys(table: &Table, stack: &Stack) -> Vec<StackGap> {
    let denied = key_list(stack.parameter("DeniedTagKeys").unwrap_or_default());
    let marker = table.terms.owner.marker_key();
    let gap = |key: &str| {
        // The role's IAM policy compares tag keys without regard to case.
        let is_denied = |written: &str| written.to_lowercase() == key.to_lowercase();
        let changes = |(written, action): &(String, TagAction)| {
            is_denied(written) || table.terms.prune && matches!(action, TagAction::Enforce(_)) && is_denied(&marker)
        };
        let mut rules = table.taggables().flat_map(|(_, pass)| &pass.list);
        let renames = |rule: &Rule| {
            let removes = |rename: &KeyRename| !rename.keep_old && rename.moves(key);
            rule.renames.written().any(is_denied) || rule.renames.keys.iter().any(removes)
        };
        let rule = rules.find(|rule| !rule.dry_run && (rule.tags.iter().any(changes) || renames(rule)))?;
        let rule = quoted(&rule.name);
        let key = quoted(key);
        Some(StackGap {
            finding: format!("the rule {rule} changes the tag {key}, which the stack's DeniedTagKeys forbids"),
            fix: "remove the key from the table or from DeniedTagKeys; until then, the tag is left as it is".into(),
        })
    };
    denied.iter().map(String::as_str).filter_map(gap).collect()
}

/// Reports the resource types that `before` manages and `after` does not.
pub fn dropped(before: &Table, after: &Table) -> Option<StackGap> {
    let names = |table: &Table| {
        let managed = table.taggables().filter(|(_, rules)| !rules.only_requires);
        managed.map(|(kind, _)| kind.name).collect::<BTreeSet<_>>()
    };
    let dropped = &names(before) - &names(after);
    let first = *dropped.first()?;
    Some(StackGap {
        finding: format!(
            "this table stops managing {}, whose tags will stay even if tagwright added them",
            abbreviated_list(dropped)
        ),
        fix: format!(
            "to remove tagwright's tags, first push a `resources` rule that names the type but has no `tags`, such as \
             {{name: prune, types: [\"{first}\"]}}"
        ),
    })
}

fn abbreviated_list(names: BTreeSet<&str>) -> String {
    let shown = names.iter().take(MAX_LISTED_TYPES).copied().collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MAX_LISTED_TYPES) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
