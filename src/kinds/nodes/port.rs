//! The Systems Manager calls that tagwright makes for hybrid nodes.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::calls::{CallResult, Page};
use crate::model::Tags;
use crate::rules::TagWrite;

/// The maximum number of nodes that SSM describes in one call.
pub const BATCH: usize = 50;

/// The maximum number of concurrent SSM calls. It is small because SSM's rate limits are low.
pub const AT_ONCE: usize = 3;

/// A hybrid node's ID: `mi-` and 17 hex digits. SSM refuses to tag a managed instance with any other form of ID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct NodeId(String);

impl NodeId {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix("mi-")?;
        (digits.len() == 17 && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
            .then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for NodeId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("a node's id is `mi-` and 17 hex digits")
    }
}

impl std::borrow::Borrow<str> for NodeId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeInfo {
    pub name: Option<String>,
    pub activation_id: Option<String>,
    pub iam_role: Option<String>,
    pub source_type: Option<String>,
    pub computer_name: Option<String>,
    pub ip_address: Option<String>,
    pub platform_type: Option<String>,
    pub platform_name: Option<String>,
    pub platform_version: Option<String>,
    pub registered: Option<chrono::DateTime<chrono::Utc>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Activation {
    pub name: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum NodeFilter<'a> {
    All,
    Ids(&'a [&'a str]),
    Activation(&'a str),
}

#[async_trait(?Send)]
pub trait Reads {
    /// Describes hybrid nodes, but not EC2 instances. If the filter has an unknown ID, SSM may either omit that node or
    /// fail the whole call with `Fault::Gone`.
    async fn describe_nodes(
        &self,
        filter: NodeFilter<'_>,
        cursor: Option<String>,
    ) -> CallResult<Page<(NodeId, NodeInfo)>>;
    async fn describe_activations(
        &self,
        ids: &[String],
        cursor: Option<String>,
    ) -> CallResult<Page<(String, Activation)>>;
    async fn node_tags(&self, id: &str) -> CallResult<Tags>;
}

#[async_trait(?Send)]
pub trait Writes {
    async fn retag_node(&self, id: &str, write: &TagWrite) -> CallResult<()>;
}
