//! Parses a reply, and checks that it is complete and answers the request. An empty body, a truncated document or a
//! proxy's error page must never be read as "no tags" or "no resources".

use std::fmt;

use aws_smithy_runtime_api::client::orchestrator::{HttpResponse, OrchestratorError};
use aws_smithy_types::error::ErrorMetadata;
use serde_json::{Map, Value};

use super::request::ApiCall;
use super::xml;
use crate::kinds::resources::catalogue::{Protocol, paths};

pub struct Reply {
    body: Vec<u8>,
    has_request_id: bool,
}

/// Prints only the size of the body, because the body can contain secrets.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a reply of {} bytes", self.body.len())
    }
}

impl Reply {
    pub fn from_http(response: &HttpResponse) -> Result<Self, OrchestratorError<ErrorMetadata>> {
        let headers = response.headers();
        let body = response.body().bytes().unwrap_or_default();
        if !response.status().is_success() {
            return Err(OrchestratorError::operation(refusal(headers.get("x-amzn-errortype"), body)));
        }
        Ok(Self { body: body.into(), has_request_id: headers.contains_key("x-amzn-requestid") })
    }

    /// Parses the body as JSON or XML, and strips the `…Response` and `…Result` wrappers of the query protocols.
    /// Returns `None` if the body is not the expected document.
    pub fn document(&self, request: &ApiCall, paths: &[&str]) -> Option<Value> {
        let expected = paths.first().and_then(|path| path.split('.').next()).unwrap_or_default();
        let [response, result] = ["Response", "Result"].map(|end| format!("{}{end}", request.operation()));
        let xml = || {
            let mut names: Vec<_> = paths.iter().flat_map(|path| path.split(['.', '|'])).chain([&*result]).collect();
            names.sort_unstable();
            names.dedup();
            xml::read(&self.body, |name| names.contains(&name))
        };
        match request.service.protocol {
            Protocol::Ec2 { .. } => xml().filter(|(root, _)| *root == response).map(|(_, content)| content),
            Protocol::Query { .. } => xml().filter(|(root, _)| *root == response)?.1.get_mut(&result).map(Value::take),
            Protocol::RestXml { .. } => {
                let document = xml().filter(|(root, _)| expected.split('|').any(|name| name == root));
                document.map(|root| Value::Object(Map::from_iter([root])))
            }
            Protocol::Json { .. } | Protocol::RestJson => {
                let members: Map<_, _> = serde_json::from_slice(&self.body).ok()?;
                let has_expected =
                    expected.split('|').any(|name| members.get(name).is_some_and(|value| !value.is_null()));
                // A service may omit an empty list, so a reply such as `{}` can mean "no items". But `{}` could also
                // come from a proxy. So accept it only if it has an AWS request ID header, or if this call is known to
                // answer `{}`.
                let has_nothing = members.iter().all(|(name, value)| value.is_null() || paths.contains(&name.as_str()));
                (has_expected || has_nothing && (self.has_request_id || request.omits_empty))
                    .then_some(Value::Object(members))
            }
        }
    }

    /// True if the reply to a write looks like a real success from the service, and not like a proxy's web page.
    pub fn confirms(&self, request: &ApiCall) -> bool {
        let is_empty = self.body.trim_ascii().is_empty();
        let is_response = || xml::read(&self.body, |_| false).is_some_and(|(root, _)| root.ends_with("Response"));
        match request.service.protocol {
            Protocol::Ec2 { .. } | Protocol::Query { .. } => is_response(),
            Protocol::RestXml { .. } => is_empty || is_response(),
            Protocol::Json { .. } | Protocol::RestJson => {
                is_empty || serde_json::from_slice::<Value>(&self.body).is_ok()
            }
        }
    }
}

/// Extracts the error code and message from a failed call. Both JSON and XML are tried, because a service's front end
/// may send errors in a different protocol from the service itself.
fn refusal(error_type: Option<&str>, body: &[u8]) -> ErrorMetadata {
    let is_wanted = |name: &str| ["Errors", "Error", "Code", "Message"].contains(&name);
    let whole = serde_json::from_slice(body).ok().or_else(|| Some(xml::read(body, is_wanted)?.1)).unwrap_or_default();
    let error = ["Errors.Error", "Error"].iter().find_map(|path| paths::all(&whole, path).pop()).unwrap_or(&whole);
    let mut found = ErrorMetadata::builder();
    if let Some(code) = error_type.or_else(|| paths::text(error, "__type|Code|code|ErrorCode")) {
        // The code may have the form `namespace#Code:url`. Keep only `Code`.
        found = found.code(code.split(':').next().and_then(|name| name.rsplit('#').next()).unwrap_or(code));
    }
    if let Some(message) = paths::text(error, "Message|message") {
        found = found.message(message);
    }
    found.build()
}
