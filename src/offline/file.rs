//! The offline account's file, version 1.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::document::{self, Diagnostics, Limits};
use crate::kinds::buckets::lifecycle::LifecycleRule;
use crate::kinds::buckets::{Contents, Versioning};
use crate::kinds::nodes::{Activation, NodeId, NodeInfo};
use crate::kinds::policies::model::Policy;
use crate::model::tags::Tags;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccountFile {
    pub version: document::Version1,
    pub account_id: String,
    pub region: String,
    pub dlm_role_arn: Option<String>,
    #[serde(default)]
    pub buckets: BTreeMap<String, BucketState>,
    #[serde(default)]
    pub managed_instances: BTreeMap<NodeId, NodeState>,
    #[serde(default)]
    pub activations: BTreeMap<String, Activation>,
    #[serde(default)]
    pub snapshot_policies: BTreeMap<String, Policy>,
    /// Each parameter's values, oldest first.
    #[serde(default)]
    pub parameters: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BucketState {
    /// Default: the account's.
    pub region: Option<String>,
    pub tags: Tags,
    pub versioning: Versioning,
    pub contents: Contents,
    pub lifecycle: Vec<LifecycleRule>,
    pub transition_minimum_size: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct NodeState {
    pub tags: Tags,
    pub facts: NodeInfo,
}

impl AccountFile {
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        document::from_text(text, Limits::ACCOUNT)
    }

    pub fn to_yaml(&self) -> String {
        fn drop_empty(value: &mut serde_json::Value, is_entry: bool) {
            let Some(entries) = value.as_object_mut() else { return };
            // Only a resource's own fields: an empty `Filter` deeper down means something.
            let empty = |value: &serde_json::Value| {
                value.as_object().is_some_and(|map| map.is_empty()) || *value == serde_json::json!([])
            };
            entries.retain(|_, value| !(value.is_null() || is_entry && empty(value)));
            entries.values_mut().for_each(|value| drop_empty(value, false));
        }
        let mut file = serde_json::json!(self);
        drop_empty(&mut file, true);
        for section in ["buckets", "managed_instances", "snapshot_policies"] {
            let resources = file.get_mut(section).and_then(|section| section.as_object_mut());
            resources
                .into_iter()
                .flat_map(|resources| resources.values_mut())
                .for_each(|resource| drop_empty(resource, true));
        }
        document::emit::yaml(&file)
    }
}
