//! A request to the generic client, and its serialization in each of AWS's protocols.

use std::fmt::Display;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::xml;
use crate::aws::call_names::CallName;
use crate::kinds::resources::catalogue::{Protocol, Service};

const USER_AGENT: &str = concat!("tagwright/", env!("CARGO_PKG_VERSION"));
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct ApiCall {
    pub service: &'static Service,
    /// The service's IAM prefix and the operation, such as `ec2:DescribeVolumes`.
    pub name: CallName,
    /// True if the service is known to answer this call with `{}` when it has nothing to list.
    pub omits_empty: bool,
    /// Text that goes before the service's host name, such as `api.`.
    pub host_prefix: &'static str,
    /// True if a REST call sends `{}` when it has no input, rather than no body.
    pub has_body: bool,
    route: String,
    query: Vec<(&'static str, Value)>,
    input: Map<String, Value>,
    headers: Vec<(&'static str, String)>,
    payload: Option<String>,
}

impl ApiCall {
    /// `service` is botocore's name for the service.
    pub fn new(service: &'static str, name: impl Into<CallName>) -> Self {
        Self {
            service: Service::named(service),
            name: name.into(),
            omits_empty: false,
            host_prefix: "",
            has_body: false,
            route: "POST /".into(),
            query: Vec::new(),
            input: Map::new(),
            headers: Vec::new(),
            payload: None,
        }
    }

    /// Percent-encodes text for use as one segment of a URL path, or as a query value.
    pub fn encoded(text: &str) -> impl Display {
        utf8_percent_encode(text, RESERVED)
    }

    /// Sets the HTTP method and path, such as `GET /clusters`.
    pub fn at(self, route: impl Into<String>) -> Self {
        Self { route: route.into(), ..self }
    }

    /// Adds a request parameter. If `name` starts with `?`, the parameter goes in the query string, and otherwise in
    /// the body. Does nothing if the value is null or `None`.
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        match (name.strip_prefix('?'), value.into()) {
            (_, Value::Null) => {}
            (Some(name), value) => self.query.push((name, value)),
            (None, value) => {
                self.input.insert(name.into(), value);
            }
        }
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Sets a raw body, which is sent unchanged.
    pub fn payload(self, body: &str) -> Self {
        Self { payload: Some(body.into()), ..self }
    }

    pub fn operation(&self) -> &'static str {
        self.name.as_str().split_once(':').map_or(self.name.as_str(), |(_, operation)| operation)
    }

    /// Builds the HTTP request, with only a path and query as its URI. The SDK adds the endpoint and the signature
    /// later.
    pub(super) fn to_http(&self) -> Result<HttpRequest, BoxError> {
        let (method, path) = self.route.split_once(' ').ok_or("a route needs a method and a path")?;
        let mut headers = self.headers.clone();
        headers.extend(self.service.headers.iter().map(|(name, value)| (*name, value.to_string())));
        headers.push(("user-agent", USER_AGENT.into()));
        match self.service.protocol {
            Protocol::Json { target, .. } => headers.push(("x-amz-target", format!("{target}.{}", self.operation()))),
            // Without this header, API Gateway answers in HAL (`application/hal+json`) instead of plain JSON.
            Protocol::RestJson => headers.push(("accept", "application/json".into())),
            _ => {}
        }
        let mut request = HttpRequest::empty();
        if let Some((content_type, body)) = self.body() {
            headers.extend([("content-type", content_type), ("content-length", body.len().to_string())]);
            *request.body_mut() = body.into();
        }
        request.set_method(method)?;
        request.set_uri(self.with_query(path))?;
        for (name, value) in headers {
            request.headers_mut().try_insert(name, value)?;
        }
        Ok(request)
    }

    fn with_query(&self, path: &str) -> String {
        let mut uri = path.to_owned();
        for (name, value) in &self.query {
            for each in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                uri.push(if uri.contains('?') { '&' } else { '?' });
                uri.push_str(&field(name, each));
            }
        }
        uri
    }

    /// Returns the content type and text of the request body, or `None` if the request has no body.
    fn body(&self) -> Option<(String, String)> {
        if let Some(payload) = &self.payload {
            return Some(("application/octet-stream".into(), payload.clone()));
        }
        let json = || Value::Object(self.input.clone()).to_string();
        Some(match self.service.protocol {
            Protocol::Ec2 { version } | Protocol::Query { version } => {
                let mut fields = vec![format!("Action={}&Version={version}", self.operation())];
                self.input.iter().for_each(|(name, value)| flatten(name, value, &mut fields));
                ("application/x-www-form-urlencoded; charset=utf-8".into(), fields.join("&"))
            }
            Protocol::Json { version, .. } => (format!("application/x-amz-json-{version}"), json()),
            Protocol::RestJson | Protocol::RestXml { .. } if self.input.is_empty() && !self.has_body => return None,
            Protocol::RestJson => ("application/json".into(), json()),
            Protocol::RestXml { namespace } => ("application/xml".into(), xml::write(&self.input, namespace)),
        })
    }
}

/// Flattens a value into form fields for the query protocols. Nested names are joined with dots, and list items are
/// numbered from 1, as in `Tag.1.Key`.
fn flatten(name: &str, value: &Value, fields: &mut Vec<String>) {
    match value {
        Value::Array(items) => (1..).zip(items).for_each(|(n, item)| flatten(&format!("{name}.{n}"), item, fields)),
        Value::Object(members) => {
            members.iter().for_each(|(key, inner)| flatten(&format!("{name}.{key}"), inner, fields))
        }
        _ => fields.push(field(name, value)),
    }
}

fn field(name: &str, value: &Value) -> String {
    match value {
        Value::String(text) => format!("{name}={}", ApiCall::encoded(text)),
        other => format!("{name}={other}"),
    }
}
