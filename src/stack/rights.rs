//! Builds the IAM policies for a set of types, as tightly scoped as IAM's limits on size allow.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::cloudformation::{choose, packed, reference, substituted};
use crate::kinds::resources::Type;
use crate::kinds::resources::catalogue::TYPES;
use crate::kinds::resources::catalogue::permissions::Grant;
use crate::rules::Glob;

/// IAM's limit for a managed policy, in characters, not counting white space.
const LIMIT: usize = 6144;
/// The most ARNs in one statement. Twice as many actions are allowed. A statement of that size always fits in a policy,
/// and short statements leave less room unused at a policy's end.
const MOST_IN_A_STATEMENT: usize = 40;
const FEWEST_FOR_A_WILDCARD: usize = 4;
const EVERYTHING: &str = "*";

/// The region and account in a policy's ARNs.
#[derive(Clone, Copy, PartialEq)]
pub enum Places {
    OwnRegion,
    EveryRegion,
    /// Decided by the template's condition `IsHub`.
    EveryRegionInAHub,
    /// Any region and any account, which makes for the shortest ARNs.
    Anywhere,
}

/// How exactly a policy names the resources. Each step down is less exact, and takes less room.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precision {
    /// Every action is limited to the ARNs of the types that need it.
    Exact,
    /// Reads are allowed on everything.
    ExactWrites,
    /// If the table writes most of a service's types, the writes are allowed on everything except the service's other
    /// types in the catalogue. This uses `NotResource`.
    AllButOthers,
    /// A service's `List…` actions are written as `List*`, unless one of its listings returns secrets.
    AnyListing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Allow,
    AllowAllBut,
    Deny,
}

#[derive(Clone)]
pub struct Statement {
    sort: Sort,
    actions: Vec<&'static str>,
    resources: Vec<String>,
}

/// Turns grants into statements. Actions share a statement only if they have the same resources, so nothing extra is
/// allowed.
pub fn exactly(grants: impl IntoIterator<Item = Grant>) -> Vec<Statement> {
    let mut by_action = BTreeMap::<_, BTreeSet<_>>::new();
    for Grant { actions, resources } in grants {
        for action in actions {
            by_action.entry(action).or_default().extend(resources.iter().cloned());
        }
    }
    let mut by_resources = BTreeMap::<_, Vec<_>>::new();
    for (action, resources) in by_action {
        let resources =
            if resources.contains(EVERYTHING) { vec![EVERYTHING.into()] } else { Vec::from_iter(resources) };
        by_resources.entry(resources).or_default().push(action);
    }
    by_resources.iter().flat_map(|(resources, actions)| split(Sort::Allow, actions, resources)).collect()
}

fn split(sort: Sort, actions: &[&'static str], resources: &[String]) -> Vec<Statement> {
    let pairs = actions
        .chunks(2 * MOST_IN_A_STATEMENT)
        .flat_map(|actions| resources.chunks(MOST_IN_A_STATEMENT).map(move |resources| (actions, resources)));
    pairs.map(|(actions, resources)| Statement { sort, actions: actions.into(), resources: resources.into() }).collect()
}

pub fn reads(grants: Vec<Grant>, precision: Precision) -> Vec<Statement> {
    if precision == Precision::Exact {
        return exactly(grants);
    }
    let mut actions: BTreeSet<_> = grants.into_iter().flat_map(|grant| grant.actions).collect();
    if precision == Precision::AnyListing {
        actions = with_wildcards(&actions);
    }
    actions.into_iter().map(on_everything).collect()
}

/// Replaces a service's `List…` actions with `List*`, if it has enough of them for that to save much room.
fn with_wildcards(actions: &BTreeSet<&'static str>) -> BTreeSet<&'static str> {
    let mut shortened = actions.clone();
    for service in actions.iter().filter_map(|action| Some(action.split_once(":List")?.0)).collect::<BTreeSet<_>>() {
        let start = format!("{service}:List");
        // Run Command's history, which `ssm:ListCommands` returns, often has passwords in it.
        let has_secrets =
            service == "ssm" || TYPES.iter().any(|kind| kind.taggable.by_name_only && kind.taggable.service == service);
        if !has_secrets && actions.iter().filter(|action| action.starts_with(&start)).count() >= FEWEST_FOR_A_WILDCARD {
            shortened.retain(|action| !action.starts_with(&start));
            shortened.insert((start + "*").leak());
        }
    }
    shortened
}

fn on_everything(action: &'static str) -> Statement {
    Statement { sort: Sort::Allow, actions: vec![action], resources: vec![EVERYTHING.into()] }
}

pub fn writes(written: &[&Type], precision: Precision) -> Vec<Statement> {
    let mut statements = Vec::new();
    for of_service in written.chunk_by(|one, next| one.taggable.service == next.taggable.service) {
        let is_written = |kind: &Type| of_service.iter().any(|each| std::ptr::eq(*each, kind));
        let service = of_service[0].taggable.service;
        let others: Vec<_> =
            TYPES.iter().filter(|kind| kind.taggable.service == service && !is_written(kind)).collect();
        let includes_a_written = |other: &Type| of_service.iter().any(|kind| includes(other, kind));
        let grants = || of_service.iter().flat_map(|kind| kind.write_grants());
        let is_shorter = precision >= Precision::AllButOthers && others.len() < of_service.len();
        if is_shorter && !others.iter().any(|other| includes_a_written(other)) {
            statements.extend(all_but(grants(), &others));
            continue;
        }
        statements.extend(exactly(grants()));
        // A right on `mesh/*` also covers `mesh/*/virtualNode/*`, so deny the nested types that the table does not
        // write.
        let is_inside = |other: &&&Type| of_service.iter().any(|kind| includes(kind, other));
        for other in others.iter().filter(is_inside).filter(|other| !includes_a_written(other)) {
            let on_itself = other.write_grants().into_iter().filter(|grant| grant.resources == [other.arn_pattern()]);
            statements.extend(on_itself.flat_map(|grant| split(Sort::Deny, &grant.actions, &grant.resources)));
        }
    }
    statements
}

/// Allows the actions on everything but the ARNs of `others`, with `NotResource`. An Allow on `*` plus a Deny would
/// list each action twice, and then some tables would not fit.
fn all_but(grants: impl Iterator<Item = Grant>, others: &[&Type]) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut scoped = BTreeSet::new();
    for statement in exactly(grants) {
        if others.is_empty() || statement.resources == [EVERYTHING] {
            statements.extend(statement.actions.into_iter().map(on_everything));
        } else {
            scoped.extend(statement.actions);
        }
    }
    // Never split this list across statements. Each statement would allow the ARNs that the other one excludes.
    let resources = others.iter().map(|other| other.arn_pattern()).collect();
    statements.extend((!scoped.is_empty()).then(|| Statement {
        sort: Sort::AllowAllBut,
        actions: Vec::from_iter(scoped),
        resources,
    }));
    statements
}

/// True if a right on the ARNs of `outer` also covers those of `inner`.
fn includes(outer: &Type, inner: &Type) -> bool {
    Glob::with_stars(&outer.arn_pattern()).matches(&inner.arn_pattern().replace('*', "x"))
}

/// Packs the statements into managed policies, and keeps each statement as it is.
pub fn policies(statements: &[Statement], places: Places) -> Vec<Value> {
    packed(statements, LIMIT, |some| policy(some, places))
}

/// Like `policies`, but merges the statements of different services, which saves room. That allows nothing extra,
/// because an action has no effect on another service's ARNs. Reads must already be on everything.
pub fn merged_policies(statements: &[Statement]) -> Vec<Value> {
    packed(statements, LIMIT, |some| {
        let mut merged = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
        for Statement { sort, actions, resources } in some {
            let (all_actions, all_resources) = merged.entry((*sort, *resources == [EVERYTHING])).or_default();
            all_actions.extend(actions);
            all_resources.extend(resources.iter().cloned());
        }
        let statement = |((sort, _), (actions, resources))| Statement {
            sort,
            actions: Vec::from_iter(actions),
            resources: Vec::from_iter(resources),
        };
        policy(&Vec::from_iter(merged.into_iter().map(statement)), Places::Anywhere)
    })
}

pub fn policy(statements: &[Statement], places: Places) -> Value {
    let statement = |Statement { sort, actions, resources }: &Statement| {
        let resources: Vec<_> = resources.iter().map(|arn| resource(arn, places)).collect();
        match sort {
            Sort::Allow => json!({"Effect": "Allow", "Action": actions, "Resource": resources}),
            Sort::AllowAllBut => json!({"Effect": "Allow", "Action": actions, "NotResource": resources}),
            Sort::Deny => json!({"Effect": "Deny", "Action": actions, "Resource": resources}),
        }
    };
    json!({"Version": "2012-10-17", "Statement": Vec::from_iter(statements.iter().map(statement))})
}

fn resource(arn: &str, places: Places) -> Value {
    let (region, account) = match places {
        Places::OwnRegion => ("${AWS::Region}", "${AWS::AccountId}"),
        Places::EveryRegion => ("*", "${AWS::AccountId}"),
        Places::EveryRegionInAHub => ("${Region}", "${AWS::AccountId}"),
        Places::Anywhere => ("*", "*"),
    };
    let arn =
        arn.replace("${Partition}", "${AWS::Partition}").replace("${Account}", account).replace("${Region}", region);
    if arn.contains("${Region}") {
        json!({"Fn::Sub": [arn, {"Region": choose("IsHub", "*", reference("AWS::Region"))}]})
    } else if arn.contains("${") {
        substituted(&arn)
    } else {
        arn.into()
    }
}
