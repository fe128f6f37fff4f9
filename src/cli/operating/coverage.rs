//! What a table asks that a stack cannot do, and what a new table stops managing.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::aws::operator::stack::Stack;
use crate::document::quoted;
use crate::engine::key_list;
use crate::model::{Place, Taggable};
use crate::rules::{KeyRename, Rule, TagAction};
use crate::table::{Choice, Table};

pub const BUCKET: &str = "s3:bucket";
pub const NODE: &str = "ssm:managed-instance";
const MOST_NAMES: usize = 10;

pub struct StackGap {
    pub finding: String,
    pub fix: String,
}

/// The stack's `Reach`. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    None,
    Ec2,
    All,
}

impl Reach {
    /// A stack from before the parameter reaches as far as `none`.
    fn of(stack: &Stack) -> Self {
        let given = stack.parameters.get("Reach");
        [Self::Ec2, Self::All].into_iter().find(|each| given.is_some_and(|it| it == each.word())).unwrap_or(Self::None)
    }

    fn needed_for(kind: &Taggable) -> Self {
        match kind.name {
            BUCKET | NODE => Self::None,
            _ if kind.service == "ec2" => Self::Ec2,
            _ => Self::All,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Ec2 => "ec2",
            Self::All => "all",
        }
    }
}

/// Where the stack's role would be refused what the table asks of it.
pub fn gaps(table: &Table, stack: &Stack) -> Vec<StackGap> {
    out_of_reach(table, stack)
        .into_iter()
        .chain(apis_out_of_reach(table, stack))
        .chain(denied_keys(table, stack))
        .collect()
}

/// The stack's own reach counts only if the table may select its account.
pub fn gaps_of_the_hub(table: &Table, stack: &Stack, home: &Place) -> Vec<StackGap> {
    let is_left_out = table.accounts.as_ref().is_some_and(|accounts| accounts.places_in_account(home).is_empty());
    let mut all = if is_left_out { Vec::new() } else { gaps(table, stack) };
    let names_other_accounts = table.accounts.as_ref().is_some_and(|accounts| match &accounts.choice {
        Choice::Ids(ids) => ids.iter().any(|id| *id != home.account_id),
        Choice::Matching(_) => true,
    });
    let names_other_regions = table.accounts.as_ref().is_some_and(|all| all.regions.iter().ne([&home.region]));
    let mut deny = |what: &str, parameter: &str| {
        let finding = format!("the stack is not a hub, so the function is denied {what}");
        all.push(StackGap { finding, fix: format!("deploy with {parameter}") });
    };
    match stack.parameter("OrganizationId") {
        Some(_) => {}
        None if names_other_accounts || !table.profile_parts.is_empty() => {
            deny("Organizations and every other account", "OrganizationId");
        }
        None if names_other_regions && stack.parameter("OtherRegions") != Some("true") => {
            deny("every other region", "OtherRegions=true");
        }
        None => {}
    }
    all
}

fn out_of_reach(table: &Table, stack: &Stack) -> Option<StackGap> {
    let reach = Reach::of(stack);
    let beyond: Vec<_> =
        table.taggables().map(|(kind, _)| kind).filter(|kind| Reach::needed_for(kind) > reach).collect();
    let needed = beyond.iter().map(Reach::needed_for).max()?;
    let types = listed(beyond.iter().map(|kind| kind.name).collect());
    Some(StackGap {
        finding: format!("the stack's Reach is {}, so the function is denied {types}", reach.word()),
        fix: format!("deploy with Reach={}, or name fewer types", needed.word()),
    })
}

/// A glob such as `"*"` names the APIs by the way, and the function then skips them without a failure.
fn apis_out_of_reach(table: &Table, stack: &Stack) -> Option<StackGap> {
    let (apis, others): (Vec<_>, Vec<_>) = table.taggables().partition(|(kind, _)| kind.needs_tag_apis);
    let is_only_for_apis =
        |rule: &&Rc<Rule>| !others.iter().any(|(_, pass)| pass.list.iter().any(|each| Rc::ptr_eq(each, rule)));
    let rule =
        apis.iter().flat_map(|(_, pass)| &pass.list).filter(|rule| rule.changes_tags()).find(is_only_for_apis)?;
    (stack.parameter("TagApis") != Some("true")).then(|| StackGap {
        finding: format!(
            "the stack's TagApis is false, so the function skips the APIs that the rule {} is for",
            quoted(&rule.name)
        ),
        fix: "deploy with TagApis=true, which also lets the role edit APIs, or tag them with `tagwright apply`".into(),
    })
}

fn denied_keys(table: &Table, stack: &Stack) -> Vec<StackGap> {
    let denied = key_list(stack.parameter("DeniedTagKeys").unwrap_or_default());
    let marker = table.terms.owner.marker_key();
    let gap = |key: &str| {
        // The role's policy ignores case.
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
            fix: "take the key out of the table or out of DeniedTagKeys; until then that change is held".into(),
        })
    };
    denied.iter().map(String::as_str).filter_map(gap).collect()
}

/// The types that only the first table manages.
pub fn dropped(before: &Table, after: &Table) -> Option<StackGap> {
    let names = |table: &Table| {
        let managed = table.taggables().filter(|(_, rules)| !rules.only_requires);
        managed.map(|(kind, _)| kind.name).collect::<BTreeSet<_>>()
    };
    let dropped = &names(before) - &names(after);
    let first = *dropped.first()?;
    Some(StackGap {
        finding: format!("this table stops managing {}, whose tags will stay and no longer be pruned", listed(dropped)),
        fix: format!(
            "to prune them first, push a rule in `resources` that names the type and gives nothing, such as \
             {{name: prune, types: [\"{first}\"]}}"
        ),
    })
}

fn listed(names: BTreeSet<&str>) -> String {
    let shown = names.iter().take(MOST_NAMES).copied().collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MOST_NAMES) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
