//! The reasons why a resource is skipped, missing, deferred or failed. They are enums and not plain text, so that a
//! plan can group resources by reason.
//!
//! This module knows nothing about particular kinds of resource. A reason that only one kind has is passed in as text.

use thiserror::Error;

use super::GLOBAL_REGION;
use crate::calls::CallError;

/// Why tagwright leaves a resource or an event alone.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Skip {
    #[error("it is in the table's ignore list")]
    Ignored,
    #[error("it is tagged {0}")]
    OptedOut(String),
    #[error("the table has no section for this kind of resource")]
    NoSection,
    #[error("no rule in `resources` names this type")]
    TypeNotNamed,
    #[error("the rule's `match` or `exclude` leaves out this account or region")]
    PlaceNotMatched,
    #[error("the table's `accounts` section does not list the region {0}")]
    RegionNotListed(String),
    #[error("it is in {0}, which the table's `accounts` section does not list")]
    InUnlistedRegion(String),
    #[error("the table's `accounts` does not select {0}")]
    AccountNotSelected(String),
    #[error("its type is global, and tagwright manages global types only from {GLOBAL_REGION}")]
    GlobalType,
    #[error(
        "the function has no permission to tag API Gateway APIs, because that permission would also let it edit them; \
         deploy the stack with TagApis=true, or run `tagwright apply`"
    )]
    NeedsTagApis,
    /// A wildcard in the table selected this resource type. But the type's service does not exist in this region, or is
    /// not turned on for this account.
    #[error("AWS does not offer this type here ({0})")]
    Unavailable(CallError),
    #[error("no rule uses the tags that changed")]
    ChangeIsIrrelevant,
    /// The event needs no work. The text says why.
    #[error("{0:.1000}")]
    Event(String),
    /// tagwright cannot manage this resource, for example because an AWS service owns it. The text says why.
    #[error("{0}")]
    Unmanageable(&'static str),
}

/// Why a resource was not found.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Absence {
    /// The resource is not in this account and region. The string names its kind, such as "node".
    #[error("this account and region have no such {0}")]
    NotInRegion(&'static str),
    #[error("this account has no such {0}")]
    NotInAccount(&'static str),
    #[error("its ARN names another account or region")]
    ArnIsElsewhere,
    #[error("it is in another account or region, and the table has no `accounts` section")]
    NoAccountsSection,
    #[error("it is in {region}; pass `--in {account}/{region}`, or set `region` in the payload")]
    InOtherRegion { account: String, region: String },
    #[error("nothing in the table or in the account has that name")]
    UnknownName,
    #[error("it no longer exists, so it cannot be restored")]
    DeletedBeforeUndo,
    /// A payload named a group, such as an SSM activation, that has no resources. The text is the whole message.
    #[error("{0}")]
    EmptyGroup(&'static str),
}

/// Why a resource's work is put off until a later run.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Wait {
    #[error("it is still being created or changed ({0})")]
    NotReady(CallError),
    #[error("AWS throttled a call, so a queued follow-up will do the work ({0})")]
    Throttled(CallError),
    #[error("changing {keys} must wait until {backup} has been updated")]
    ForBackupUpdate { keys: String, backup: String },
    /// A rule needs a fact that is not available yet. The two fields form one sentence, for example:
    /// - `consequence`: "rule a leaves Host as it is: computer_name"
    /// - `reason`: "arrives with the node's first heartbeat"
    #[error("{consequence} {reason}")]
    ForFact { consequence: String, reason: &'static str },
}

/// Why work failed, when the cause is not simply one failed AWS call.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Obstacle {
    #[error("{0}")]
    UnreadableMessage(String),
    #[error("{0}")]
    TableUnavailable(String),
    #[error("changes that would delete data were not made, because {0}")]
    TableNotConfirmed(String),
    #[error(
        "an undo has not finished, so this new resource was not updated. Finish the undo, and then run \
         `tagwright redrive` to replay the creation event. A sweep is not enough, because it cannot tell who \
         created the resource"
    )]
    UndoUnfinished,
    #[error(
        "the table's `accounts` selects no account; check its patterns, and check that these credentials \
         belong to the right organization"
    )]
    NoAccountSelected,
    #[error("cannot tell whether the table selects this account, because AWS Organizations left out some details")]
    SelectionUnknown,
    #[error(
        "the account has probably not enabled {region} ({error}); enable it, or add \
         `{{account_id: \"{account}\", region: {region}}}` to `accounts.exclude`"
    )]
    RegionNotEnabled { account: String, region: String, error: CallError },
    #[error(
        "tagging: it would have {count} tags, counting any marker tag, and AWS's limit is {limit}; \
         remove some tags, or exclude the resource from a rule that adds tags"
    )]
    TooManyTags { count: usize, limit: usize },
    /// AWS would refuse what the table asks for. The text has the cause and the fix.
    #[error("{0}")]
    AwsWouldRefuse(String),
    /// Someone must repair the resource or its setup first. The text has the cause and the fix.
    #[error("{0}")]
    NeedsRepair(String),
    /// No plan could be made for the resource. The text says why.
    #[error("{0}")]
    PlanFailed(String),
}
