//! How a type is listed, read and tagged, as data. Names are those on the wire, and paths are those of `paths.rs`.

use serde::Serialize;

use super::ids::{IdAt, Ids};
use crate::calls::Fault;

#[derive(Serialize)]
pub struct Service {
    /// As in AWS's models. It names the service's own endpoint setting.
    pub id: &'static str,
    pub signing_name: &'static str,
    /// What stands before the region in its host name.
    pub host: &'static str,
    pub event_source: &'static str,
    pub protocol: Protocol,
    pub is_global: bool,
    /// Errors that mean something else here than elsewhere: the code, a part of the message, and the meaning.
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

/// In `route` and in texts, `{id}` and `{arn}` are the resource's. `{scope}` is the part of the id before its last `/`,
/// or `default`, and `{name}` is the rest. `{queue_url}` is the address of the queue with that id.
#[derive(Clone, Copy, Serialize)]
pub struct Call {
    pub service: &'static Service,
    /// IAM's prefix for the service, and the operation.
    pub name: &'static str,
    pub route: &'static str,
    /// A name that starts with `?` goes in the query string. Dots nest, in forms and in XML.
    pub input: &'static [(&'static str, CallInput)],
    /// The IAM actions, where the name alone is not that.
    pub actions: Option<&'static [&'static str]>,
    /// What IAM allows them on. Otherwise a listing is allowed on everything, and any other call on the type.
    pub on: Option<On>,
    /// More actions that IAM checks on the resource itself, when `on` names something else.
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
    /// The tags as a list, with these names for the key and the value.
    Pairs(&'static str, &'static str),
    /// The tags as a map.
    Map,
    Keys,
    /// The keys, each in a structure with this one member.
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

    /// A read whose reply has resources at this path.
    pub const fn lists(self, items: &'static str, id: IdAt) -> Read {
        Read { id: Some(id), ..self.gives(items) }
    }

    /// A read whose reply has, at this path, the one resource that was asked for.
    pub const fn gives(self, items: &'static str) -> Read {
        let page_size = None;
        let pages = None;
        Read { call: self, items, id: None, tags: None, signs: &[], facts: &[], page_size, pages, omits_empty: false }
    }

    /// A read whose reply is the tags of the resource that was asked for.
    pub const fn gives_tags(self, tags: TagsAt) -> Read {
        self.gives("").tags(tags)
    }
}

/// The paths of `id`, `tags`, `signs` and `facts` start at an item.
#[derive(Clone, Copy, Serialize)]
pub struct Read {
    pub call: Call,
    pub items: &'static str,
    pub id: Option<IdAt>,
    /// A listing that has them gives whole descriptions.
    pub tags: Option<TagsAt>,
    pub signs: &'static [Sign],
    pub facts: &'static [(FactPath, &'static str)],
    pub page_size: Option<(&'static str, u32)>,
    pub pages: Option<Pages>,
    /// The service is known to answer `{}` when it has nothing to list.
    pub omits_empty: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TagsAt {
    /// The path, and the names of the key and the value.
    List(&'static str, &'static str, &'static str),
    Object(&'static str),
}

impl TagsAt {
    pub fn path(self) -> &'static str {
        let (Self::List(path, ..) | Self::Object(path)) = self;
        path
    }
}

/// What shows that a resource cannot be managed: a path, and the values there that do. With no values, any does.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Ended(&'static str, &'static [&'static str]),
    RunByService(&'static str, &'static [&'static str]),
    /// The path to the account that owns it.
    Owner(&'static str),
    /// The path to the region of its primary. In any other region it is a replica.
    PrimaryRegion(&'static str),
    /// The path to the replication group that it belongs to, if it belongs to one.
    ReplicationGroup(&'static str),
    /// The path to an ECS service's ARN. One in the old format does not name the cluster.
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
    /// As a rule names it, if it is plain text.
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
    /// The reply has a token at `next`, which the next request has as `send`.
    Token { send: &'static str, next: &'static str },
    /// While `more` is true, the next request has as `send` the last text at `last`.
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
    /// The listing, with this filter of EC2's. A filter passes over an unknown id, where a list of ids would fail.
    Filter(&'static str),
    /// The listing, with one id as this parameter.
    Parameter(&'static str),
    /// Calls about one resource, in turn, until one shows that it cannot be managed.
    Calls(&'static [Read]),
}

/// A call that says when one resource was created.
#[derive(Clone, Copy, Serialize)]
pub struct CreationTime {
    pub call: Call,
    /// The path to the time, which is text that counts the seconds since 1970.
    pub seconds: &'static str,
}

#[derive(Clone, Copy, Serialize)]
pub struct Way {
    pub ids: Ids,
    /// Lists what `list` must be repeated for, which is its `{scope}`.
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
