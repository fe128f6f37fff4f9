//! Version 1 of the file format that describes an offline account.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::journal::JournalItems;
use super::{BucketState, Members, NodeState, PlaceName, Resources};
use crate::document::{self, Diagnostic, Diagnostics, Limits, Span};
use crate::kinds::nodes::{Activation, NodeId};
use crate::kinds::policies::Policy;
use crate::model::{Owner, Tags};
use crate::table::BackupSelection;
use crate::table::RecycleBinRule;
use crate::table::backup_records::BackupRecord;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccountFile {
    pub version: document::Version1,
    pub account_id: String,
    pub region: String,
    /// When the file was captured. An audit measures the age of snapshots at this time. If None, it uses the current
    /// time.
    pub captured_at: Option<DateTime<Utc>>,
    pub dlm_role_arn: Option<String>,
    #[serde(default)]
    pub buckets: BTreeMap<String, BucketState>,
    #[serde(default)]
    pub managed_instances: BTreeMap<NodeId, NodeState>,
    #[serde(default)]
    pub activations: BTreeMap<String, Activation>,
    #[serde(default)]
    pub snapshot_policies: BTreeMap<String, Policy>,
    #[serde(default)]
    pub resources: Resources,
    #[serde(default)]
    pub backup_selections: Vec<BackupSelection>,
    #[serde(default)]
    pub recycle_bin_rules: Vec<RecycleBinRule>,
    /// The backups of resources other than volumes, for `require_backup`.
    #[serde(default)]
    pub backups: Vec<BackupRecord>,
    /// The account's effective tag policy, as AWS's JSON.
    pub tag_policy: Option<Value>,
    /// The documents of the IAM policies that are in force, by name.
    #[serde(default)]
    pub iam_policies: BTreeMap<String, Value>,
    /// The keys of the active cost allocation tags.
    #[serde(default)]
    pub cost_allocation_tags: Vec<String>,
    /// The SSM parameters by name, each with the values of all its versions, oldest first.
    #[serde(default)]
    pub parameters: BTreeMap<String, Vec<String>>,
    /// The journal's entries, or `None` if the account keeps no journal.
    pub journal: Option<JournalItems>,
    #[serde(default)]
    pub organization: Members,
    /// The resources in other accounts and regions. Each entry uses only the fields that `Additions` has.
    #[serde(default, deserialize_with = "places")]
    pub places: BTreeMap<PlaceName, AccountFile>,
}

fn places<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<PlaceName, AccountFile>, D::Error> {
    let mut all = AccountFile::default();
    let places = BTreeMap::<PlaceName, Additions>::deserialize(deserializer)?;
    if places.values().any(|place| !place.places.is_empty() || !place.organization.0.is_empty()) {
        return Err(D::Error::custom(
            "`places` and `organization` are allowed only at the top level, not inside an entry of `places`",
        ));
    }
    all.add(Additions { places, ..Additions::default() });
    Ok(all.places)
}

/// Resources to add to an account file. They come from a test case, or from an entry under `places`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Additions {
    captured_at: Option<DateTime<Utc>>,
    buckets: BTreeMap<String, BucketState>,
    managed_instances: BTreeMap<NodeId, NodeState>,
    activations: BTreeMap<String, Activation>,
    snapshot_policies: BTreeMap<String, Policy>,
    resources: Resources,
    backup_selections: Vec<BackupSelection>,
    recycle_bin_rules: Vec<RecycleBinRule>,
    backups: Vec<BackupRecord>,
    tag_policy: Option<Value>,
    iam_policies: BTreeMap<String, Value>,
    dlm_role_arn: Option<String>,
    organization: Members,
    places: BTreeMap<PlaceName, Additions>,
}

impl AccountFile {
    pub fn add(&mut self, more: Additions) {
        self.captured_at = more.captured_at.or(self.captured_at);
        self.buckets.extend(more.buckets);
        self.managed_instances.extend(more.managed_instances);
        self.activations.extend(more.activations);
        self.snapshot_policies.extend(more.snapshot_policies);
        for (type_name, added) in more.resources.0 {
            self.resources.of(&type_name).extend(added);
        }
        self.backup_selections.extend(more.backup_selections);
        self.recycle_bin_rules.extend(more.recycle_bin_rules);
        self.backups.extend(more.backups);
        self.iam_policies.extend(more.iam_policies);
        self.tag_policy = more.tag_policy.or(self.tag_policy.take());
        self.dlm_role_arn = more.dlm_role_arn.or(self.dlm_role_arn.take());
        self.organization.0.extend(more.organization.0);
        for (name, added) in more.places {
            let is_own = name == PlaceName::of(&self.own_place());
            if is_own { self.add(added) } else { self.places.entry(name).or_default().add(added) }
        }
    }

    /// Returns the tags of a resource. `word` is the resource's kind as reports name it, such as `bucket` or
    /// `ec2:volume`.
    pub fn tags(&self, word: &str, id: &str) -> Option<&Tags> {
        match word {
            "bucket" => self.buckets.get(id).map(|bucket| &bucket.tags),
            "managed_instance" => self.managed_instances.get(id).map(|node| &node.tags),
            _ => self.resources.get(word, id).map(|resource| &resource.tags),
        }
    }

    pub fn policy(&self, owner: &Owner, name: &str) -> Option<&Policy> {
        self.snapshot_policies
            .values()
            .find(|policy| policy.tags.get(&owner.policy_key()).is_some_and(|own| own == name))
    }

    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        let file: Self = document::from_text(text, Limits::ACCOUNT)?;
        if file.places.contains_key(&PlaceName::of(&file.own_place())) {
            let message = format!("`places` has {}, which is the file's own account and region", file.own_place());
            return Err(Diagnostic::error(Span::START, message, "move those resources to the top level").into());
        }
        Ok(file)
    }

    pub fn to_yaml(&self) -> String {
        document::emit::yaml(&self.without_empty_fields())
    }

    fn without_empty_fields(&self) -> Value {
        fn drop_empty(value: &mut Value, is_entry: bool) {
            let Some(entries) = value.as_object_mut() else { return };
            // Empty maps and lists are dropped only from a resource's top-level fields. Deeper down they can matter.
            // For example, a lifecycle rule's empty `Filter` means "all objects".
            let empty = |value: &Value| value.as_object().is_some_and(|map| map.is_empty()) || *value == json!([]);
            entries.retain(|_, value| !(value.is_null() || is_entry && empty(value)));
            entries.values_mut().for_each(|value| drop_empty(value, false));
        }
        let mut file = json!(self);
        drop_empty(&mut file, true);
        let sections = file.as_object_mut().into_iter().flat_map(|file| file.values_mut());
        for resource in sections.filter_map(Value::as_object_mut).flat_map(|resources| resources.values_mut()) {
            drop_empty(resource, true);
        }
        if let Some(journal) = &self.journal {
            file["journal"] = json!(journal);
        }
        for (name, place) in &self.places {
            let mut place = place.without_empty_fields();
            if let Some(fields) = place.as_object_mut() {
                fields.retain(|key, _| !["version", "account_id", "region"].contains(&key.as_str()));
            }
            file["places"][name.as_str()] = place;
        }
        file
    }
}
