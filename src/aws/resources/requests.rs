//! Builds requests from the call templates in a catalogue row, by filling in placeholders such as `{id}` and `{arn}`.

use serde_json::{Value, json};

use crate::aws::Aws;
use crate::aws::client::ApiCall;
use crate::kinds::resources::catalogue::Type;
use crate::kinds::resources::catalogue::wire::{Call, CallInput, Read};
use crate::model::Tags;

/// The resource or listing that a call is about. It supplies the values for the call's placeholders.
pub struct Subject<'a> {
    aws: &'a Aws,
    pub kind: &'a Type,
    pub id: &'a str,
    pub scope: &'a str,
    name: &'a str,
}

impl<'a> Subject<'a> {
    pub fn resource(aws: &'a Aws, kind: &'a Type, id: &'a str) -> Self {
        let (scope, name) = id.rsplit_once('/').unwrap_or(("default", id));
        Self { aws, kind, id, scope, name }
    }

    pub fn listing(aws: &'a Aws, kind: &'a Type, scope: &'a str) -> Self {
        Self { aws, kind, id: "", scope, name: "" }
    }

    pub fn reading(&self, read: &Read) -> ApiCall {
        let mut request = self.request(&read.call, &Tags::new());
        request.omits_empty = read.omits_empty;
        request
    }

    /// Builds a request that asks for the largest page size. Do not add a parameter that lists resource IDs to it,
    /// because some calls reject IDs together with a page size. Adding an EC2 filter is fine.
    pub fn listing_request(&self, read: &Read) -> ApiCall {
        let request = self.reading(read);
        match read.page_size {
            Some((name, size)) => request.with(name, size),
            None => request,
        }
    }

    pub fn request(&self, call: &Call, tags: &Tags) -> ApiCall {
        let part = |part: &str| match part {
            "{arn+}" => self
                .text("{arn}")
                .split('/')
                .map(|each| ApiCall::encoded(each).to_string())
                .collect::<Vec<_>>()
                .join("/"),
            _ if part.starts_with('{') => ApiCall::encoded(&self.text(part)).to_string(),
            _ => part.into(),
        };
        let route = call.route.unwrap_or("POST /");
        let (path, query) = route.split_at(route.find('?').unwrap_or(route.len()));
        let mut request =
            ApiCall::new(call.service, call).at(path.split('/').map(part).collect::<Vec<_>>().join("/") + query);
        request.host_prefix = call.host_prefix;
        request.has_body = call.has_body;
        call.input.iter().fold(request, |request, (name, input)| request.with(name, self.value(input, tags)))
    }

    fn value(&self, input: &CallInput, tags: &Tags) -> Value {
        match *input {
            CallInput::Value(ref template) => self.filled(template),
            CallInput::Pairs(key, value) => tags.iter().map(|tag| json!({key: tag.0, value: tag.1})).collect(),
            CallInput::Map => json!(tags),
            CallInput::Keys => tags.keys().cloned().collect(),
            CallInput::KeysAs(member) => tags.keys().map(|key| json!({member: key})).collect(),
        }
    }

    fn filled(&self, template: &Value) -> Value {
        match template {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.filled(item)).collect(),
            Value::Object(members) => members.iter().map(|(name, inner)| (name.clone(), self.filled(inner))).collect(),
            other => other.clone(),
        }
    }

    fn text(&self, text: &str) -> String {
        let place = &self.aws.place;
        match text {
            "{id}" => self.id.into(),
            "{arn}" => self.kind.taggable.arn(place, self.id),
            "{scope}" => self.scope.into(),
            "{name}" => self.name.into(),
            "{queue_url}" => {
                let suffix = place.whole_partition().suffix;
                format!("https://sqs.{}.{suffix}/{}/{}", place.region, place.account_id, self.id)
            }
            "{account}" => place.account_id.clone(),
            // An SSM parameter name that contains slashes must also start with a slash. The id in the parameter's ARN
            // lacks that leading slash, so add it back.
            "{parameter_name}" if self.id.contains('/') => format!("/{}", self.id),
            "{parameter_name}" => self.id.into(),
            _ => text.into(),
        }
    }
}
