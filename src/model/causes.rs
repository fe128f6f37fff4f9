//! The reasons why a resource is skipped, missing, deferred or failed. Each is a value, so a plan can group by it.
//!
//! This layer knows no kind of resource. Where only one kind has a reason, that kind supplies the words.

use thiserror::Error;

use super::GLOBAL_REGION;
use crate::calls::CallError;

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
    #[error("its `match` or `exclude` leaves out this account or region")]
    PlaceNotMatched,
    #[error("the table's `accounts` does not list {0}")]
    RegionNotListed(String),
    #[error("it is in {0}, which the table's `accounts` does not list")]
    InUnlistedRegion(String),
    #[error("the table's `accounts` does not select {0}")]
    AccountNotSelected(String),
    #[error("its type is global, and is managed from {GLOBAL_REGION}")]
    GlobalType,
    #[error(
        "the right to tag an API also allows editing it, so the function does not have it; \
         deploy with TagApis=true, or use `tagwright apply`"
    )]
    NeedsTagApis,
    #[error("no rule uses the tags that changed")]
    ChangeIsIrrelevant,
    /// An event that asks for no work, and why.
    #[error("{0:.1000}")]
    Event(String),
    /// tagwright cannot manage such a resource, for example because AWS runs it.
    #[error("{0}")]
    Unmanageable(&'static str),
}

/// Why a resource was not found.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Absence {
    /// With the noun for its kind.
    #[error("this account and region have no such {0}")]
    NotInRegion(&'static str),
    #[error("this account has no such {0}")]
    NotInAccount(&'static str),
    #[error("its ARN names another account or region")]
    ArnIsElsewhere,
    #[error("it is in another account or region, and the table has no `accounts`")]
    NoAccountsSection,
    #[error("it is in {region}; name it with `--in {account}/{region}`, or a payload's `region`")]
    InOtherRegion { account: String, region: String },
    #[error("neither the table nor the account has that name")]
    UnknownName,
    #[error("it no longer exists, so it cannot be restored")]
    DeletedBeforeUndo,
    #[error("{0}")]
    EmptyGroup(&'static str),
}

/// Why a resource's work is put off until a later run.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Wait {
    #[error("it is still being created or changed ({0})")]
    NotReady(CallError),
    #[error("it is left to the follow-up ({0})")]
    Throttled(CallError),
    #[error("changing {keys} must wait until {backup} has been updated")]
    ForBackupUpdate { keys: String, backup: String },
    /// `consequence` says what the rule leaves undone and names the fact. `reason` says why the fact is not there yet.
    #[error("{consequence} {reason}")]
    ForFact { consequence: String, reason: &'static str },
}

/// Why the work cannot be done, when no single call is to blame.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Obstacle {
    #[error("{0}")]
    UnreadableMessage(String),
    #[error("{0}")]
    TableUnavailable(String),
    #[error("no deletion starts, because {0}")]
    TableNotConfirmed(String),
    #[error(
        "an undo has not finished; finish the undo, and then run `tagwright redrive` so that the creator is not lost"
    )]
    UndoUnfinished,
    #[error(
        "the table's `accounts` selects no account; check its patterns, and that these credentials are the organization's"
    )]
    NoAccountSelected,
    #[error("Organizations does not say whether the table selects it")]
    SelectionUnknown,
    #[error(
        "the account has probably not enabled {region} ({error}); enable it, or add \
         `{{account_id: \"{account}\", region: {region}}}` to `accounts.exclude`"
    )]
    RegionNotEnabled { account: String, region: String, error: CallError },
    #[error(
        "tagging: it would have {count} tags, any marker included, and AWS's limit is {limit}; \
         remove some, or exclude it from a rule"
    )]
    TooManyTags { count: usize, limit: usize },
    /// AWS would refuse what the table asks for. The text has the cause and the fix.
    #[error("{0}")]
    AwsWouldRefuse(String),
    /// Someone must repair the resource or its setup first. The text has the cause and the fix.
    #[error("{0}")]
    NeedsRepair(String),
    /// A plan that was made for a check could not be completed.
    #[error("{0}")]
    PlanFailed(String),
}
