//! Terraform's resources, once their values are known, whether from `.tf` files or from its JSON.

use serde_json::json;

use super::Import;
use super::lifecycle::Dialect;
use super::policies::Spelling;
use super::value::Val;
use crate::table::pattern::Glob;

pub const BUCKET: &str = "aws_s3_bucket";
pub const LIFECYCLE: &str = "aws_s3_bucket_lifecycle_configuration";
pub const TYPES: [&str; 4] = [BUCKET, LIFECYCLE, "aws_dlm_lifecycle_policy", "aws_ssm_activation"];
const MINIMUM_SIZE: &str = "transition_default_minimum_object_size";

impl Import<'_> {
    pub(super) fn resource(&mut self, kind: &str, label: &str, values: &Val) {
        match kind {
            BUCKET => {
                self.check_lifecycle_keys(values, &["lifecycle_rule"]);
                self.add_bucket(
                    label,
                    values.at,
                    values.get("bucket"),
                    &self.each(values, "lifecycle_rule"),
                    Dialect::Inline,
                );
            }
            LIFECYCLE => {
                self.block(
                    values,
                    "this lifecycle configuration",
                    &["bucket", "rule", MINIMUM_SIZE, "expected_bucket_owner", "region", "id", "timeouts"],
                );
                self.minimum_size(values, MINIMUM_SIZE);
                self.add_bucket(label, values.at, values.get("bucket"), &self.each(values, "rule"), Dialect::Resource);
            }
            "aws_dlm_lifecycle_policy" => {
                self.policy(label, values, Spelling::Terraform, &["region", "id", "arn", "tags_all"])
            }
            _ => self.activation(label, values),
        }
    }

    /// A call of terraform-aws-modules/s3-bucket.
    pub(super) fn bucket_module(&mut self, label: &str, arguments: &Val) {
        self.check_lifecycle_keys(arguments, &["lifecycle_rule"]);
        let rules = self.each(arguments, "lifecycle_rule");
        if !rules.is_empty() && self.boolean(arguments, "create_bucket") != Some(false) {
            self.minimum_size(arguments, MINIMUM_SIZE);
            self.add_bucket(label, arguments.at, arguments.get("bucket"), &rules, Dialect::Module);
        }
    }

    fn activation(&mut self, label: &str, values: &Val) {
        let known = ["name", "description", "iam_role", "registration_limit", "expiration_date", "tags", "region"];
        let computed = ["id", "tags_all", "activation_code", "expired", "registration_count"];
        self.block(values, "this activation", &[&known[..], &computed].concat());
        // Nodes got the provider's default tags too.
        let key = if self.child(values, "tags_all").is_some_and(|all| all.unresolved().is_none()) {
            "tags_all"
        } else {
            "tags"
        };
        let tags = self.tags(values, key, None);
        if tags == json!({}) {
            return;
        }
        let found = match self.child(values, "id").and_then(Val::as_text) {
            Some(id) => Some(("activation_id", id)),
            None if self.child(values, "name").is_some() => {
                self.text(values, "name").map(|name| ("activation_name", name))
            }
            None => {
                self.error(
                    values.at,
                    "this activation has no name by which to find its nodes",
                    "import `terraform show -json`, which has its id",
                );
                None
            }
        };
        if let Some((fact, value)) = found {
            self.add_nodes(label, values.at, json!({fact: super::strict::literal(&Glob::escape(&value))}), tags);
        }
    }
}
