//! Sorts the SDK's errors into the few kinds that the engine acts on.

use std::error::Error;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use aws_smithy_types::error::operation::BuildError;

use crate::calls::{CallError, CallResult, Fault};

pub trait Called<T> {
    fn called(self, call: &'static str) -> CallResult<T>;
}

impl<T, E: ProvideErrorMetadata + Error + 'static> Called<T> for Result<T, SdkError<E, HttpResponse>> {
    fn called(self, call: &'static str) -> CallResult<T> {
        self.map_err(|error| {
            let status = error.raw_response().map(|response| response.status().as_u16());
            let (fault, cause) = match (&error, status) {
                (SdkError::ServiceError(_), Some(status)) if status >= 300 => {
                    refusal(call, status, error.code(), error.message())
                }
                (SdkError::DispatchFailure(failure), _) if failure.is_other() || failure.is_user() => {
                    let causes = causes(&error);
                    // A connection that closes mid-request is "other" too, and is worth another try.
                    (if causes.contains("credential") { Fault::Denied } else { Fault::Transient }, causes)
                }
                (SdkError::ConstructionFailure(_), _) => (Fault::Invalid, causes(&error)),
                _ => (Fault::Transient, causes(&error)),
            };
            CallError::new(call, fault, cause)
        })
    }
}

impl<T> Called<T> for Result<T, BuildError> {
    fn called(self, call: &'static str) -> CallResult<T> {
        self.map_err(|error| CallError::new(call, Fault::Invalid, error.to_string()))
    }
}

/// The error and its sources on one line.
fn causes(error: &(dyn Error + 'static)) -> String {
    let mut all: Vec<_> =
        std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect();
    all.dedup();
    all.join(": ").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn refusal(call: &str, status: u16, code: Option<&str>, message: Option<&str>) -> (Fault, String) {
    let fault = match code.unwrap_or_default() {
        // DLM uses 429 for its quota of policies as well, and waiting does not help with that.
        "LimitExceededException" if call == "dlm:CreateLifecyclePolicy" => Fault::Invalid,
        "SlowDown" | "RequestLimitExceeded" | "TooManyRequestsException" => Fault::Throttled,
        code if code.contains("Throttl") || status == 429 => Fault::Throttled,
        "OperationAborted" | "TooManyUpdates" | "RequestTimeout" | "InternalServerError" | "InternalError" => {
            Fault::Transient
        }
        "NoSuchBucket"
        | "NoSuchResource"
        | "InvalidResourceId"
        | "InvalidInstanceId"
        | "ResourceNotFoundException"
        | "ParameterNotFound"
        | "ParameterVersionNotFound"
        | "AuthorizationHeaderMalformed"
        | "IllegalLocationConstraintException" => Fault::Gone,
        _ if matches!(status, 301 | 307) => Fault::Gone,
        code if code.starts_with("AccessDenied") || status == 403 => Fault::Denied,
        _ if status >= 500 && status != 501 => Fault::Transient,
        _ => Fault::Invalid,
    };
    let code = code.map_or_else(|| format!("HTTP {status}"), Into::into);
    (fault, message.filter(|message| *message != code).map_or(code.clone(), |message| format!("{code} ({message})")))
}
