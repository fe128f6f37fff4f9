//! Finds the parts of a rules table that the deployed stack has no permission for, and the resource types that a new
//! table stops managing.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::aws::Aws;
use crate::aws::operator::stack::Stack;
use crate::document::quoted;
use crate::engine::key_list;
use crate::kinds::resources::Type;
use crate::rules::{KeyRename, Rule, TagAction};
use crate::stack::{Deployed, Needs, Reach};
use crate::table::{Account, Choice, Table, type_names};

pub const NODE: &str = "ssm:managed-instance";

pub struct StackGap {
    pub finding: String,
    pub fix: String,
}

/// Lists the table's tag changes that IAM would deny to the stack's role. `beside` holds the extra stacks, deployed
/// from the output of `tagwright stack`, that give the role more rights.
pub fn gaps(table: &Table, stack: &Stack, beside: &[Stack]) -> Vec<StackGap> {
    out_of_reach(table, stack, beside)
        .into_iter()
        .chain(apis_out_of_reach(table, stack))
        .chain(denied_keys(table, stack))
        .collect()
}

/// Lists the permissions that the hub (the stack that runs the function) lacks for this table, including access to
/// other accounts and regions. The hub's own tagging permissions are checked only if the table may cover the hub's
/// account.
pub async fn gaps_of_the_hub(table: &Table, stack: &Stack, aws: &Aws) -> Vec<StackGap> {
    let home = aws.place();
    let is_left_out = table.accounts.as_ref().is_some_and(|accounts| accounts.places_in_account(home).is_empty());
    let mut all = Vec::new();
    if !is_left_out {
        // Listing every stack takes time and another permission, so it is done only if `Reach` is not enough.
        let mut beside = Vec::new();
        if out_of_reach(table, stack, &[]).is_some() {
            beside = aws.stacks().await.unwrap_or_else(|error| {
                let finding = format!("could not search for stacks made with `tagwright stack` ({error})");
                all.push(StackGap { finding, fix: "allow cloudformation:ListStacks and DescribeStacks".into() });
                Vec::new()
            });
            beside.retain(|other| other.parameter("MainStackName") == Some(&stack.name));
        }
        all.extend(gaps(table, stack, &beside));
    }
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

fn out_of_reach(table: &Table, stack: &Stack, beside: &[Stack]) -> Option<StackGap> {
    let reach = Reach::parse(stack.parameter("Reach")?)?;
    let needs = Needs::of(table);
    let added: Vec<_> =
        beside.iter().filter_map(|other| Some((other, Deployed::from_outputs(&other.outputs)?))).collect();
    let tags_apis = |stack: &Stack| stack.parameter("TagApis") == Some("true");
    let is_allowed = |kind: &Type| {
        let needed = Reach::needed_for(&kind.taggable);
        let is_added = |(other, deployed): &(&Stack, Deployed)| {
            let allowed = if needs.is_written(kind) { &deployed.written } else { &deployed.read };
            allowed.contains(kind.taggable.name) && (tags_apis(other) || !kind.taggable.needs_tag_apis)
        };
        // Without TagApis the function skips API Gateway, so it needs no rights there.
        let is_skipped = kind.taggable.needs_tag_apis && !tags_apis(stack) && (needed.is_none() || !added.is_empty());
        needed.is_some_and(|needed| needed <= reach) || added.iter().any(is_added) || is_skipped
    };
    let beyond: Vec<_> = needs.read.iter().filter(|kind| !is_allowed(kind)).map(|kind| &kind.taggable).collect();
    beyond.first()?;
    let types = type_names::abridged(beyond.iter().map(|kind| kind.name).collect());
    let flag = if stack.parameter("HubAccountId").is_some() { " --member" } else { "" };
    let command = format!("the template that `tagwright stack --rules FILE{flag}` prints");
    let wider: Option<Vec<_>> = beyond.iter().map(|kind| Reach::needed_for(kind)).collect();
    let (cause, fix) = match (added.first(), wider.into_iter().flatten().max()) {
        (Some((other, _)), _) => {
            let parameter = if tags_apis(stack) { ", and TagApis=true" } else { "" };
            (format!("the stack {} is for another table", other.name), format!("update it with {command}{parameter}"))
        }
        (None, Some(wider)) => (
            format!("the stack's Reach is {}", reach.as_str()),
            format!("deploy with Reach={}, or deploy {command}", wider.as_str()),
        ),
        (None, None) => (format!("the stack's Reach is {}", reach.as_str()), format!("deploy {command}")),
    };
    Some(StackGap { finding: format!("{cause}, so the function has no permission to tag {types}"), fix })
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
            type_names::abridged(Vec::from_iter(dropped))
        ),
        fix: format!(
            "to remove tagwright's tags, first push a `resources` rule that names the type but has no `tags`, such as \
             {{name: prune, types: [\"{first}\"]}}"
        ),
    })
}
