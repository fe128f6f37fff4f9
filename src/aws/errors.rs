//! Classifies the SDK's errors into the few `Fault` values that the engine acts on.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use aws_smithy_types::error::operation::BuildError;

use super::call_names::CallName;
use super::replies::Unsound;
use super::silence::GaveUp;
use crate::calls::{CallError, CallResult, Fault};

pub const NO_CREDENTIALS: &str = "no AWS credentials were found";

pub trait Called<T> {
    fn called(self, call: impl Into<CallName>) -> CallResult<T>;
}

impl<T, E: ProvideErrorMetadata + Error + 'static> Called<T> for Result<T, SdkError<E, HttpResponse>> {
    fn called(self, call: impl Into<CallName>) -> CallResult<T> {
        let call = call.into().as_str();
        self.map_err(|error| match (&error, error.raw_response().map(|response| response.status().as_u16())) {
            (SdkError::ServiceError(_), Some(status)) if status >= 300 => {
                refusal(call, status, error.code(), error.message())
            }
            (SdkError::ConstructionFailure(_), _) => CallError::new(call, Fault::Invalid, one_line(&error)),
            _ => unanswered(call, &error),
        })
    }
}

impl<T> Called<T> for Result<T, BuildError> {
    fn called(self, call: impl Into<CallName>) -> CallResult<T> {
        self.map_err(|error| CallError::new(call.into(), Fault::Invalid, error.to_string()))
    }
}

fn sources<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn one_line(error: &(dyn Error + 'static)) -> String {
    let mut all: Vec<_> = sources(error).map(ToString::to_string).collect();
    all.dedup();
    all.join(": ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Classifies the error of a call that got no reply, or a reply that cannot be used.
fn unanswered(call: &'static str, error: &(dyn Error + 'static)) -> CallError {
    // A call to a member account may first renew its credentials with AssumeRole. If that failed, return AssumeRole's
    // own error. The loop below would report any credentials error as "access denied", even if STS was only throttling.
    if let Some(own) = sources(error).find_map(|source| source.downcast_ref::<CallError>()) {
        return own.clone();
    }
    for source in sources(error) {
        let (fault, cause) = match (source.downcast_ref(), source.downcast_ref()) {
            (Some(Unsound::Damaged), _) => (Fault::Transient, source.to_string()),
            (Some(Unsound::NotUnderstood(reason)), _) => (Fault::Invalid, reason.clone()),
            (_, Some(CredentialsError::CredentialsNotLoaded(_))) => (Fault::Denied, NO_CREDENTIALS.into()),
            (_, Some(_)) => (Fault::Denied, one_line(source)),
            _ if source.is::<GaveUp>() => (Fault::OutOfTime, source.to_string()),
            _ => continue,
        };
        return CallError::new(call, fault, cause);
    }
    CallError::new(call, Fault::Transient, one_line(error))
}

fn refusal(call: &'static str, status: u16, code: Option<&str>, message: Option<&str>) -> CallError {
    let fault = match code.unwrap_or_default() {
        // DLM sends this error when the account has reached its quota of policies. Its HTTP status is 429, which
        // normally means throttling, but here a retry would not help.
        "LimitExceededException" if call == "dlm:CreateLifecyclePolicy" => Fault::Invalid,
        // S3 Control returns this for a bucket that is in another region or belongs to another account.
        "InvalidRequest" if call.starts_with("s3control:") => Fault::Denied,
        code if code.starts_with("TooManyTags") || code.starts_with("TagLimitExceeded") => Fault::Full,
        "TagQuotaPerResourceExceeded" => Fault::Full,
        "SlowDown" | "RequestLimitExceeded" | "TooManyRequestsException" | "PriorRequestNotComplete" => {
            Fault::Throttled
        }
        code if code.contains("Throttl") || status == 429 => Fault::Throttled,
        "OperationAborted" | "TooManyUpdates" | "RequestTimeout" | "InternalServerError" | "InternalError" => {
            Fault::Transient
        }
        "ConcurrentModificationException"
        | "ConcurrentAccess"
        | "ConcurrentTagAccess"
        | "ConflictException"
        | "OperationTimeoutException" => Fault::Transient,
        "ResourceInUseException"
        | "IncorrectState"
        | "InvalidCacheClusterState"
        | "InvalidClusterState"
        | "InvalidDBClusterStateFault"
        | "InvalidDBInstanceState"
        | "InvalidReplicationGroupState"
        | "StaleTag" => Fault::NotReady,
        "ExpiredNextTokenException"
        | "InvalidMarkerException"
        | "InvalidNextToken"
        | "InvalidNextTokenException"
        | "InvalidPaginationToken"
        | "PaginationTokenExpiredException" => Fault::Expired,
        // ElastiCache returns this when asked to remove a tag that is absent. The resource itself still exists.
        "TagNotFound" => Fault::Invalid,
        code if code.contains("NotFound") => Fault::Gone,
        "NoSuchBucket"
        | "NoSuchDistribution"
        | "NoSuchHostedZone"
        | "QueueDoesNotExist"
        | "AWS.SimpleQueueService.NonExistentQueue"
        | "NoSuchResource"
        | "InvalidResourceId"
        | "InvalidInstanceId"
        | "AuthorizationHeaderMalformed"
        | "IllegalLocationConstraintException" => Fault::Gone,
        _ if matches!(status, 301 | 307) => Fault::Gone,
        "AuthorizationError" | "UnauthorizedOperation" => Fault::Denied,
        code if code.starts_with("AccessDenied") || matches!(status, 401 | 403) => Fault::Denied,
        _ if status >= 500 && status != 501 => Fault::Transient,
        _ => Fault::Invalid,
    };
    let name = code.map_or_else(|| format!("HTTP {status}"), Into::into);
    let cause = match message {
        Some(message) if message != name => format!("{name:.200} ({message:.2000})"),
        _ => format!("{name:.200}"),
    };
    let service_is_missing = matches!(code, Some("SubscriptionRequiredException" | "OptInRequired"));
    CallError { code: code.map(Into::into), service_is_missing, ..CallError::new(call, fault, cause) }
}
