//! Checks the other accounts and regions that the rules table covers: that tagwright can access each one, and that the
//! right stack is deployed there. The "hub" is the stack that runs the function.

use std::rc::Rc;

use futures_util::future::OptionFuture;

use super::{Diagnosis, checked, or_ok, policies};
use crate::aws::Aws;
use crate::aws::operator::stack::Stack;
use crate::calls::{CallResult, Deadline};
use crate::cli::operating::coverage;
use crate::cli::places::in_each;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{Failure, counted};
use crate::model::Place;
use crate::stack::Deployed;
use crate::table::{Account, Table};

pub(super) async fn check(options: &Options, session: &Session, table: &Table) -> Vec<Diagnosis> {
    let mut covered = match session.places(Some(table)).await {
        Ok(covered) => covered,
        Err(Failure::Message(cause)) => {
            return vec![Diagnosis::failed(cause, "check `accounts`, and your permissions for AWS Organizations")];
        }
        Err(_) => return Vec::new(),
    };
    covered.places.remove(session.engine.account.place());
    let doubt = |cause| {
        Diagnosis::failed(
            format!("it is not known whether the table selects {cause}"),
            "check your permissions for AWS Organizations",
        )
    };
    let mut findings: Vec<_> = covered.in_doubt.iter().map(doubt).collect();
    // The error is ignored here, because `deployment::check` reports a hub stack that cannot be read.
    let hub = OptionFuture::from(session.aws.as_ref().map(|aws| aws.stack(&options.flags.stack))).await;
    let hub = hub.and_then(Result::ok);
    let check_one = async |place: &Rc<Place>| in_one_place(options, session, table, hub.as_ref(), place).await;
    for (place, found) in in_each(&covered.places, "Checking", check_one).await {
        let bad = checked("this account and region", found).into_iter().filter(|each| each.fix.is_some());
        findings.extend(bad.map(|each| Diagnosis { finding: format!("{place}: {}", each.finding), ..each }));
    }
    or_ok(
        findings,
        format!(
            "{} can be accessed, with no problems found",
            counted(covered.places.len(), "other account-region pair")
        ),
    )
}

async fn in_one_place(
    options: &Options,
    session: &Session,
    table: &Table,
    hub: Option<&Stack>,
    place: &Rc<Place>,
) -> CallResult<Vec<Diagnosis>> {
    let mut findings = checked("the snapshot policies", policies(session, &*session.account_at(place).await?).await);
    if let Some(home) = &session.aws {
        let aws = home.visit(place, &session.engine.member_role(), Deadline::distant()).await?;
        findings.extend(checked("the stacks", stacks(options, session, table, hub, &aws).await));
        if super::needs_a_trail(table) {
            findings.extend(checked("the trail", super::deployment::trail(&aws, "create an organization trail").await));
        }
    }
    Ok(findings)
}

async fn stacks(
    options: &Options,
    session: &Session,
    table: &Table,
    hub: Option<&Stack>,
    aws: &Aws,
) -> CallResult<Vec<Diagnosis>> {
    let owner = options.settings.owner.to_string();
    let home = session.engine.account.place();
    let here = aws.place();
    let is_printed = |stack: &Stack| Deployed::from_outputs(&stack.outputs).is_some();
    let (mut beside, mut ours): (Vec<Stack>, Vec<Stack>) = aws.stacks().await?.into_iter().partition(is_printed);
    ours.retain(|stack| stack.parameter("Owner") == Some(&owner));
    let (members, mut others): (Vec<Stack>, Vec<Stack>) =
        ours.into_iter().partition(|stack| stack.parameter("HubAccountId").is_some());
    others.retain(|stack| stack.parameter("RulesParameter").is_some() || stack.name == options.flags.stack);
    let same_owner_failure = |Stack { name, .. }: &Stack| {
        Diagnosis::failed(
            format!("the stack {name} has the same owner as the hub, so each would remove what the other adds"),
            "delete that stack, or leave this account and region out of `accounts` until you do",
        )
    };
    let mut findings: Vec<_> = others.iter().map(same_owner_failure).collect();
    let member = members.iter().find(|stack| stack.parameter("HubAccountId") == Some(&home.account_id));
    for (parameter, wanted) in [("HubRegion", &home.region), ("HubStackName", &options.flags.stack)] {
        if let Some(actual) = member.and_then(|stack| stack.parameter(parameter)).filter(|actual| actual != wanted) {
            findings.push(Diagnosis::failed(
                format!("the member stack's {parameter} is {actual}, so its events do not reach this hub"),
                format!("deploy it with {parameter}={wanted}"),
            ));
        }
    }
    match member {
        Some(stack) if here.account_id != home.account_id => {
            let is_the_same = |other: &Stack, parameter| other.parameter(parameter) == stack.parameter(parameter);
            beside.retain(|other| is_the_same(other, "HubAccountId") && is_the_same(other, "MemberRole"));
            findings.extend(
                coverage::gaps(table, stack, &beside).into_iter().map(|gap| Diagnosis::failed(gap.finding, gap.fix)),
            );
            findings.extend(hub.and_then(|hub| mismatched_role(hub, stack)));
        }
        Some(_) => {}
        None => findings.push(Diagnosis::warning(
            "no member stack forwards its events, so new resources are not tagged until the next sweep",
            "deploy the member template there",
        )),
    }
    Ok(findings)
}

/// Checks that the member stack creates the role that the hub's function assumes. The CLI's own access to the account
/// does not prove this, because `--member-role` can give the CLI a different role.
fn mismatched_role(hub: &Stack, member: &Stack) -> Option<Diagnosis> {
    let assumed = hub.parameter("MemberRole")?;
    let created = member.parameter("MemberRole")?;
    (assumed != created).then(|| {
        Diagnosis::failed(
            format!("the member stack's MemberRole is {created}, but the hub's function assumes {assumed}"),
            "deploy both with the same MemberRole",
        )
    })
}
