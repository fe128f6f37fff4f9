//! The data types that describe the API calls for listing, reading and tagging a resource type. Names are written
//! exactly as in AWS's requests and replies. `paths.rs` explains the syntax of paths.

use serde::Deserialize;
use serde_json::Value;

use super::ids::{IdAt, Ids};

/// One API through which a type is listed, read and tagged.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Way {
    pub ids: Ids,
    /// The only region in which `list` works. WAF lists its rules for CloudFront only in us-east-1.
    pub only_in: Option<&'static str>,
    /// The call that lists the parents, if the type is listed one parent at a time. For example, ECS services are
    /// listed by cluster. The `list` call is repeated for each parent, with the parent's id or ARN as `{scope}`.
    pub within: Option<Read>,
    pub list: Read,
    pub lookup: Lookup,
    pub tag: Call,
    pub untag: Call,
    pub creation_time: Option<CreationTime>,
}

/// A template for one API call. `route` and the inputs may use these placeholders:
///
/// - `{id}` and `{arn}`: the resource's id and ARN. In a route, `{arn+}` leaves the ARN's slashes unencoded.
/// - `{scope}`: the part of the id before its last `/`, such as an ECS cluster, or `default` if there is no `/`.
/// - `{name}`: the part of the id after its last `/`.
/// - `{account}`: the account's id.
/// - `{queue_url}` and `{parameter_name}`: how SQS and Parameter Store name the resource with that id.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The argument for `Service::named`.
    pub service: &'static str,
    /// The service's IAM prefix and the operation, such as `ec2:DescribeVolumes`.
    pub name: &'static str,
    /// The HTTP method and path. The default is `POST /`.
    pub route: Option<&'static str>,
    /// Text that this call puts before the service's host name, such as `api.`.
    #[serde(default)]
    pub host_prefix: &'static str,
    /// True if a REST call must have a JSON body, even an empty one.
    #[serde(default)]
    pub has_body: bool,
    /// The request's parameters. A name that starts with `?` goes in the query string. In form and XML bodies, dots in
    /// a name create nested members.
    #[serde(default)]
    pub input: Vec<(&'static str, CallInput)>,
    /// The IAM actions that the call needs, if they are not simply `name`.
    pub actions: Option<Vec<&'static str>>,
    /// The IAM resource on which the actions must be allowed. The default is `*` for a listing, and the type's ARNs for
    /// any other call.
    pub on: Option<On>,
    /// Extra actions that must be allowed on the resource's own ARN, when the field `on` names a different resource.
    #[serde(default)]
    pub also_on_itself: Vec<&'static str>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum On {
    Everything,
    Itself,
    Arn(&'static str),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallInput {
    /// Any JSON value. A string in it may be a placeholder.
    Value(Value),
    /// The tags as a list, with these names for the key and the value.
    Pairs(&'static str, &'static str),
    /// The tags as a map.
    Map,
    Keys,
    /// The tag keys as a list of objects, each holding one key under this member name.
    KeysAs(&'static str),
}

/// A call that reads resources, and where to find things in its reply. `items` is the path to the resources. The paths
/// in `id`, `tags`, `signs` and `facts` are relative to one resource.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub call: Call,
    #[serde(default)]
    pub items: &'static str,
    pub id: Option<IdAt>,
    /// Where the tags are, if the reply has them. A listing that has tags needs no further call for each resource.
    pub tags: Option<TagsAt>,
    #[serde(default)]
    pub signs: Vec<Sign>,
    #[serde(default)]
    pub facts: Vec<(FactPath, &'static str)>,
    pub page_size: Option<(&'static str, u32)>,
    pub pages: Option<Pages>,
    /// True if the service is known to answer this call with `{}` when it has nothing to list.
    #[serde(default)]
    pub omits_empty: bool,
    /// The other top-level members that a JSON reply may have. An unknown member suggests that the reply did not come
    /// from AWS.
    #[serde(default)]
    pub beside: Vec<&'static str>,
    /// True if the form of the type's ARNs is well known, so that the ARNs in a reply need not be checked against it.
    #[serde(default)]
    pub is_lenient: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TagsAt {
    /// A list of objects. The fields are the path to the list, the name of the key member and the name of the value
    /// member.
    List(&'static str, &'static str, &'static str),
    Object(&'static str),
}

impl TagsAt {
    pub fn path(self) -> &'static str {
        let (Self::List(path, ..) | Self::Object(path)) = self;
        path
    }
}

/// A field in a reply which shows that tagwright must skip the resource. `Ended` and `RunByService` take the field's
/// path and the values to look for. An empty list of values matches any non-empty value.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Ended(&'static str, Vec<&'static str>),
    RunByService(&'static str, Vec<&'static str>),
    /// The path to the id of the account that owns the resource. Resources of other accounts are skipped.
    Owner(&'static str),
    /// The path to a secret's primary region. In any other region, the secret is a replica.
    PrimaryRegion(&'static str),
    /// The path to an ElastiCache cluster's replication group id, which is present only if the cluster is in a group.
    ReplicationGroup(&'static str),
    /// The path to an ECS service's ARN. ECS cannot tag a service whose ARN has the old format, without the cluster.
    ServiceArn(&'static str),
}

impl Sign {
    pub fn path(&self) -> &'static str {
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

/// The fields of `Description` that a reply can fill.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FactPath {
    Parent,
    UniqueId,
    ParentsUniqueId,
    Since,
    Created,
    InstanceType,
    VolumeType,
    VpcId,
    TagsInMetadata,
    Device,
    /// A snapshot's state.
    Completion,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pages {
    /// The reply has a page token at the path `next`. The next request passes it in the parameter `send`.
    Token { send: &'static str, next: &'static str },
    /// `more` is the path to a flag that is true while pages remain. `last` is the path to a value in each item. The
    /// next request passes the final item's value in the parameter `send`.
    After { send: &'static str, more: &'static str, last: &'static str },
}

/// How resources are read by their ids.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lookup {
    /// Make the listing call with this EC2 filter. A filter skips unknown ids, whereas a list of ids would fail the
    /// whole call.
    Filter(&'static str),
    /// Make the listing call with a single id in this parameter.
    Parameter(&'static str),
    /// Make these calls in order for each resource. Stop early if a reply shows that the resource cannot be managed.
    Calls(Vec<Read>),
}

/// A call that says when one resource was created.
#[derive(Deserialize)]
pub struct CreationTime {
    pub call: Call,
    /// The path to the creation time, which is a string of Unix seconds.
    pub seconds: &'static str,
}
