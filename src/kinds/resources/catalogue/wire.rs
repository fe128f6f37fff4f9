//! The data types that describe the API calls for listing, reading and tagging a resource type. Names are written
//! exactly as in AWS's requests and replies. `paths.rs` explains the syntax of paths.

use serde::Serialize;

use super::ids::{IdAt, Ids};
use crate::calls::Fault;

#[derive(Serialize)]
pub struct Service {
    /// The `serviceId` in AWS's API models. The name of the `AWS_ENDPOINT_URL_<SERVICE>` variable is derived from it.
    pub id: &'static str,
    pub signing_name: &'static str,
    /// The part of the endpoint's host name before the region, such as `api.ecr`.
    pub host: &'static str,
    pub event_source: &'static str,
    pub protocol: Protocol,
    pub is_global: bool,
    /// Errors that have a special meaning in this service. Each entry is `(code, text, fault)`: an error with that
    /// code, and with that text in its message, is treated as that `Fault`.
    #[serde(skip)]
    pub errors: &'static [(&'static str, &'static str, Fault)],
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Protocol {
    Ec2 { version: &'static str },
    Query { version: &'static str },
    Json { version: &'static str, target: &'static str },
    RestJson,
    RestXml { namespace: &'static str },
}

impl Service {
    pub const fn new(id: &'static str, name: &'static str, protocol: Protocol) -> Self {
        Self { id, signing_name: name, host: name, event_source: name, protocol, is_global: false, errors: &[] }
    }

    pub const fn json(id: &'static str, name: &'static str, version: &'static str, target: &'static str) -> Self {
        Self::new(id, name, Protocol::Json { version, target })
    }

    pub const fn query(id: &'static str, name: &'static str, version: &'static str) -> Self {
        Self::new(id, name, Protocol::Query { version })
    }

    pub const fn rest(id: &'static str, name: &'static str) -> Self {
        Self::new(id, name, Protocol::RestJson)
    }

    pub const fn errors(self, errors: &'static [(&'static str, &'static str, Fault)]) -> Self {
        Self { errors, ..self }
    }

    pub const fn call(&'static self, name: &'static str, input: &'static [(&'static str, CallInput)]) -> Call {
        Call { service: self, name, route: "POST /", input, actions: None, on: None, also_on_itself: &[] }
    }

    pub const fn route(
        &'static self,
        name: &'static str,
        route: &'static str,
        input: &'static [(&'static str, CallInput)],
    ) -> Call {
        Call { route, ..self.call(name, input) }
    }
}

/// A template for one API call. `route` and the text inputs may use these placeholders:
///
/// - `{id}` and `{arn}`: the resource's id and ARN.
/// - `{scope}`: the part of the id before its last `/`, such as an ECS cluster, or `default` if there is no `/`.
/// - `{name}`: the part of the id after its last `/`.
/// - `{queue_url}`: the URL of the SQS queue with that id.
#[derive(Clone, Copy, Serialize)]
pub struct Call {
    pub service: &'static Service,
    /// The service's IAM prefix and the operation, such as `ec2:DescribeVolumes`.
    pub name: &'static str,
    pub route: &'static str,
    /// The request's parameters. A name that starts with `?` goes in the query string. In form and XML bodies, a name
    /// such as `A.B` means the member `B` inside `A`.
    pub input: &'static [(&'static str, CallInput)],
    /// The IAM actions that the call needs. `None` means that it needs only the action in `name`.
    pub actions: Option<&'static [&'static str]>,
    /// The IAM resource on which the actions must be allowed. The default is `*` for a listing, and the type's ARNs for
    /// any other call.
    pub on: Option<On>,
    /// Extra IAM actions that must be allowed on the type's own ARNs, for a call whose `on` names a different resource.
    pub also_on_itself: &'static [&'static str],
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum On {
    Everything,
    Itself,
    Arn(&'static str),
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallInput {
    Text(&'static str),
    Texts(&'static [&'static str]),
    True,
    /// The tags as a list of objects. `Pairs("Key", "Value")` sends `[{"Key": "Env", "Value": "prod"}]`.
    Pairs(&'static str, &'static str),
    /// The tags as a map.
    Map,
    Keys,
    /// The tag keys as a list of objects. `KeysAs("Key")` sends `[{"Key": "Env"}]`.
    KeysAs(&'static str),
}

impl Call {
    pub const fn needs(self, actions: &'static [&'static str]) -> Self {
        Self { actions: Some(actions), ..self }
    }

    pub const fn on(self, on: On) -> Self {
        Self { on: Some(on), ..self }
    }

    pub const fn also_on_itself(self, actions: &'static [&'static str]) -> Self {
        Self { also_on_itself: actions, ..self }
    }

    /// Makes this call a read whose reply lists resources at the path `items`.
    pub const fn lists(self, items: &'static str, id: IdAt) -> Read {
        Read { id: Some(id), ..self.gives(items) }
    }

    /// Makes this call a read whose reply describes the requested resource at the path `items`.
    pub const fn gives(self, items: &'static str) -> Read {
        let page_size = None;
        let pages = None;
        Read { call: self, items, id: None, tags: None, signs: &[], facts: &[], page_size, pages, omits_empty: false }
    }

    /// Makes this call a read whose reply holds only the tags of the requested resource.
    pub const fn gives_tags(self, tags: TagsAt) -> Read {
        self.gives("").tags(tags)
    }
}

/// A call that reads resources, and where to find things in its reply. `items` is the path to the resources. The paths
/// in `id`, `tags`, `signs` and `facts` are relative to one resource.
#[derive(Clone, Copy, Serialize)]
pub struct Read {
    pub call: Call,
    pub items: &'static str,
    pub id: Option<IdAt>,
    /// Where the tags are, if the reply has them. If a listing includes tags, they need not be read separately for each
    /// resource.
    pub tags: Option<TagsAt>,
    pub signs: &'static [Sign],
    pub facts: &'static [(FactPath, &'static str)],
    pub page_size: Option<(&'static str, u32)>,
    pub pages: Option<Pages>,
    /// True if the service is known to answer this call with `{}` when it has nothing to list.
    pub omits_empty: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TagsAt {
    /// The tags are a list of objects. `List("Tags", "Key", "Value")` reads `{"Tags": [{"Key": "Env", "Value":
    /// "prod"}]}`.
    List(&'static str, &'static str, &'static str),
    Object(&'static str),
}

impl TagsAt {
    pub fn path(self) -> &'static str {
        let (Self::List(path, ..) | Self::Object(path)) = self;
        path
    }
}

/// A field in AWS's reply that can show that tagwright must skip the resource.
///
/// `Ended(path, values)` skips a resource as deleted if the field at `path` has one of the `values`. `RunByService`
/// works the same way, for a resource that an AWS service manages. If `values` is empty, any non-empty value counts.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Ended(&'static str, &'static [&'static str]),
    RunByService(&'static str, &'static [&'static str]),
    /// The path to the id of the account that owns the resource. Resources of other accounts are skipped.
    Owner(&'static str),
    /// The path to a secret's primary region. In any other region, the secret is a replica.
    PrimaryRegion(&'static str),
    /// The path to an ElastiCache cluster's replication group id, which is present only if the cluster is in a group.
    ReplicationGroup(&'static str),
    /// The path to an ECS service's ARN. ECS cannot tag a service whose ARN is in the old format, which omits the
    /// cluster's name.
    ServiceArn(&'static str),
}

impl Sign {
    pub fn path(self) -> &'static str {
        match self {
            Self::Ended(path, _)
            | Self::RunByService(path, _)
            | Self::Owner(path)
            | Self::PrimaryRegion(path)
            | Self::ReplicationGroup(path)
            | Self::ServiceArn(path) => path,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FactPath {
    Parent,
    Since,
    InstanceType,
    VolumeType,
    VpcId,
    TagsInMetadata,
    Device,
    /// A snapshot's state.
    Completion,
}

impl FactPath {
    /// The name that rules use for this fact, such as `vpc_id`. `None` if rules cannot use the value directly as a
    /// fact.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::InstanceType => Some("instance_type"),
            Self::VolumeType => Some("volume_type"),
            Self::VpcId => Some("vpc_id"),
            Self::Parent | Self::Since | Self::TagsInMetadata | Self::Device | Self::Completion => None,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pages {
    /// The reply has a page token at the path `next`. The next request passes it in the parameter `send`.
    Token { send: &'static str, next: &'static str },
    /// Paging without a token. Another page exists if the reply's field at `more` is true. To get it, take the last
    /// value at the path `last`, such as the last name listed, and pass it in the request parameter `send`.
    After { send: &'static str, more: &'static str, last: &'static str },
}

impl Read {
    pub const fn tags(self, tags: TagsAt) -> Self {
        Self { tags: Some(tags), ..self }
    }

    pub const fn signs(self, signs: &'static [Sign]) -> Self {
        Self { signs, ..self }
    }

    pub const fn facts(self, facts: &'static [(FactPath, &'static str)]) -> Self {
        Self { facts, ..self }
    }

    pub const fn size(self, name: &'static str, most: u32) -> Self {
        Self { page_size: Some((name, most)), ..self }
    }

    pub const fn token(self, send: &'static str, next: &'static str) -> Self {
        Self { pages: Some(Pages::Token { send, next }), ..self }
    }

    pub const fn after(self, send: &'static str, more: &'static str, last: &'static str) -> Self {
        Self { pages: Some(Pages::After { send, more, last }), ..self }
    }

    pub const fn omits_empty(self) -> Self {
        Self { omits_empty: true, ..self }
    }
}

/// How resources are read by their ids.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lookup {
    /// Make the listing call, and pass the ids in the EC2 filter with this name. A filter ignores ids that do not
    /// exist. With a parameter such as `VolumeIds`, one missing id would fail the whole call.
    Filter(&'static str),
    /// Make the listing call with a single id in this parameter.
    Parameter(&'static str),
    /// Make these calls in order for each resource. Stop early if a reply shows that the resource cannot be managed.
    Calls(&'static [Read]),
}

/// A call that says when one resource was created.
#[derive(Clone, Copy, Serialize)]
pub struct CreationTime {
    pub call: Call,
    /// The path to the creation time, which is a string of Unix seconds.
    pub seconds: &'static str,
}

#[derive(Clone, Copy, Serialize)]
pub struct Way {
    pub ids: Ids,
    /// The call that lists ECS clusters or event buses, for a type that AWS lists only one cluster or bus at a time.
    /// `list` is then called once for each cluster or bus, with its name as `{scope}`.
    pub within: Option<&'static Read>,
    pub list: Read,
    pub lookup: Lookup,
    pub tag: Call,
    pub untag: Call,
    pub creation_time: Option<&'static CreationTime>,
}

impl Way {
    pub const fn new(ids: Ids, list: Read, lookup: Lookup, [tag, untag]: [Call; 2]) -> Self {
        Self { ids, within: None, list, lookup, tag, untag, creation_time: None }
    }

    pub const fn creation_time(self, read: &'static CreationTime) -> Self {
        Self { creation_time: Some(read), ..self }
    }

    pub const fn within(self, scopes: &'static Read) -> Self {
        Self { within: Some(scopes), ..self }
    }
}
