//! Imports Terraform resources whose arguments are already evaluated, from `.tf` files or `terraform show -json`.

use serde_json::json;

use super::Import;
use super::notation::Notation;
use super::strict::{ALL_TAGS, literal, tag_map};
use super::value::Val;
use crate::rules::Glob;

pub const BUCKET: &str = "aws_s3_bucket";
pub const LIFECYCLE: &str = "aws_s3_bucket_lifecycle_configuration";
pub const POLICY: &str = "aws_dlm_lifecycle_policy";
pub const ACTIVATION: &str = "aws_ssm_activation";
/// The importer's own type name for a `module` block that calls terraform-aws-modules/s3-bucket. Such a block is
/// imported as if it were a resource.
pub const BUCKET_MODULE: &str = "s3-bucket";
pub const TYPES: [&str; 4] = [BUCKET, LIFECYCLE, POLICY, ACTIVATION];
const MINIMUM_SIZE: &str = "transition_default_minimum_object_size";

impl Import<'_> {
    pub(super) fn resource(&mut self, kind: &str, label: &str, values: &Val) {
        match kind {
            BUCKET => {
                self.check_lifecycle_keys(values, "lifecycle_rule");
                let rules = self.each(values, "lifecycle_rule");
                self.add_bucket(label, values.at, values.get("bucket"), &rules, Notation::Inline);
            }
            BUCKET_MODULE => {
                self.check_lifecycle_keys(values, "lifecycle_rule");
                let rules = self.each(values, "lifecycle_rule");
                if !rules.is_empty() && self.boolean(values, "create_bucket") != Some(false) {
                    self.minimum_size(values, MINIMUM_SIZE);
                    self.add_bucket(label, values.at, values.get("bucket"), &rules, Notation::Module);
                }
            }
            LIFECYCLE => {
                let known = ["bucket", "rule", MINIMUM_SIZE, "expected_bucket_owner", "region", "id", "timeouts"];
                self.check_keys(values, "this lifecycle configuration", &known);
                self.minimum_size(values, MINIMUM_SIZE);
                self.add_bucket(label, values.at, values.get("bucket"), &self.each(values, "rule"), Notation::Resource);
            }
            POLICY => self.policy(label, values, Notation::Resource, &["region", "id", "arn", ALL_TAGS]),
            _ => self.activation(label, values),
        }
    }

    fn activation(&mut self, label: &str, values: &Val) {
        let known = ["name", "description", "iam_role", "registration_limit", "expiration_date", "tags", "region"];
        let computed = ["id", ALL_TAGS, "activation_code", "expired", "registration_count"];
        self.check_keys(values, "this activation", &[&known[..], &computed].concat());
        let key = if self.child(values, ALL_TAGS).is_some() { ALL_TAGS } else { "tags" };
        let tags = self.tags(values, key, None);
        if tags.is_empty() {
            return;
        }
        let facts = if let Some(id) = self.child(values, "id").and_then(Val::as_text) {
            json!({"activation_id": literal(&Glob::escape(&id))})
        } else if let Some(name) = self.child(values, "name") {
            let Some(name) = self.scalar(name, "`name`") else { return };
            json!({"activation_name": literal(&Glob::escape(&name))})
        } else {
            let fix = "import the output of `terraform show -json`, which includes the activation's ID";
            return self.error(values.at, "this SSM activation has no name, so a rule cannot match its nodes", fix);
        };
        self.add_nodes(label, values, facts, tag_map(&tags));
    }
}
