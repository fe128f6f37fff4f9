//! Imports one DLM policy. The rules table uses Terraform's field names, and the DLM API uses the same names in
//! PascalCase. So the table's own list of policy fields (`POLICY`) is used to read both formats.

use serde_json::{Map, Value, json};

use super::Import;
use super::notation::Notation;
use super::strict::{ALL_TAGS, TableFields, literal, one_or_list, present, tag_map};
use super::value::{Data, Val};
use crate::document::emit::escaped;
use crate::document::quoted;
use crate::kinds::policies::grammar::POLICY;
use crate::kinds::policies::{AMIS, SNAPSHOTS};
use crate::model::is_reserved;
use crate::rules::{Block, Field, Shape};

const DETAILS: [&str; 6] =
    ["policy_type", "resource_type", "resource_locations", "target_tags", "parameters", "schedule"];
/// Fields that belong only to DLM's default policies and event-based policies, which cannot be imported. The DLM API
/// returns some of these fields for ordinary policies too.
const OTHER_KINDS: [&str; 10] = [
    "default_policy",
    "event_source",
    "action",
    "actions",
    "create_interval",
    "retain_interval",
    "copy_tags",
    "extend_deletion",
    "exclusions",
    "cross_region_copy_targets",
];

/// Lists the keys allowed in one block of a source policy. `ours` and `OTHER_KINDS` hold Terraform-style names, which
/// are translated to the source format: `state` may become `State`. The names in `verbatim` are added unchanged.
fn known_keys(notation: Notation, ours: &[&str], verbatim: &[&str]) -> Vec<String> {
    let translated = notation.all_keys(&[ours, &OTHER_KINDS].concat());
    translated.into_iter().chain(verbatim.iter().map(|name| name.to_string())).collect()
}

impl Import<'_> {
    /// Imports one DLM policy. `ignored_keys` are extra keys, such as the policy's ARN, that the source may contain but
    /// the rules table does not use.
    pub(super) fn policy(&mut self, name: &str, source: &Val, notation: Notation, ignored_keys: &[&str]) {
        let errors_before = self.errors;
        let known = known_keys(
            notation,
            &["description", "state", "execution_role_arn", "policy_details", "tags"],
            ignored_keys,
        );
        let Some(policy) = self.block(source, "this policy", &known) else { return };
        let Some(details) = self.details(policy, notation) else {
            if self.errors == errors_before {
                let fix = "import the full policy, such as the output of `aws dlm get-lifecycle-policy`";
                self.error(policy.at, "this DLM policy is missing its policy details", fix);
            }
            return;
        };
        let mut fields = present([
            ("description", self.text(policy, &notation.key("description")).map(|text| literal(&text))),
            ("state", self.state(policy, &notation.key("state"))),
            ("execution_role_arn", self.role(policy, &notation.key("execution_role_arn"))),
            ("tags", Some(self.policy_tags(policy, notation))),
        ]);
        for field in POLICY.fields.iter().filter(|field| DETAILS.contains(&field.name)) {
            if let Some(value) = self.field(details, field, notation) {
                fields.insert(field.name.into(), value);
            }
        }
        self.tidy_parameters(&mut fields, details, notation);
        let region = self.text(policy, "region");
        if self.errors == errors_before {
            self.add_policy(name, policy, fields, region);
        }
    }

    fn details<'v>(&mut self, policy: &'v Val, notation: Notation) -> Option<&'v Val> {
        let key = notation.key("policy_details");
        if self.is_another_kind(policy, notation)
            || self.each(policy, &key).iter().any(|details| self.is_another_kind(details, notation))
        {
            return None;
        }
        // Accept `ResourceType` and `PolicyLanguage`, but do not import them. Only DLM's default policies use
        // `ResourceType`. Ordinary policies use the list `ResourceTypes`.
        let ignored = match notation {
            Notation::Resource => ["policy_language", "resource_type"],
            _ => ["PolicyLanguage", "ResourceType"],
        };
        self.inner(policy, &key, &known_keys(notation, &DETAILS, &ignored))
    }

    /// Returns the policy's `state` for the rules table, or `None` for an enabled policy, since that is the default.
    fn state(&mut self, policy: &Val, key: &str) -> Option<Value> {
        match self.text(policy, key)?.as_str() {
            "ENABLED" => None,
            "DISABLED" => Some("disabled".into()),
            _ => {
                let fix = "set the state to ENABLED or DISABLED";
                self.error(policy.position_of(key), "this policy's state is neither ENABLED nor DISABLED", fix);
                None
            }
        }
    }

    fn is_another_kind(&mut self, block: &Val, notation: Notation) -> bool {
        let set = |ours: &&str| self.child(block, &notation.key(ours)).filter(|value| value.as_bool() != Some(false));
        // `create_interval` and `retain_interval` normally mean that this is a DLM default policy. But Terraform's JSON
        // fills them in for every policy, so ignore them in that format.
        let other_kind_field =
            OTHER_KINDS.iter().filter(|name| !(self.from_state && name.ends_with("_interval"))).find_map(set);
        let field_equals = |ours: &str, word: &str| {
            block.get(&notation.key(ours)).filter(|value| value.as_text().as_deref() == Some(word))
        };
        let found = field_equals("policy_type", "EVENT_BASED_POLICY")
            .or(field_equals("policy_language", "SIMPLIFIED"))
            .or(other_kind_field);
        if let Some(value) = found {
            let message =
                "the rules table cannot express DLM default policies or event-based policies (EVENT_BASED_POLICY)";
            let fix = "remove this policy from the imported files; or, if it is an ordinary scheduled policy, \
                move or remove the field shown here";
            self.error(value.at, message, fix);
        }
        found.is_some()
    }

    fn role(&mut self, policy: &Val, key: &str) -> Option<Value> {
        let at = policy.position_of(key);
        let resolved = self.child(policy, key).filter(|role| !role.is_unresolved());
        let Some(role) = resolved.and_then(|role| self.scalar(role, "the role")) else {
            let message =
                "the policy's IAM role could not be resolved, so the policy will use the DLM role of tagwright's stack";
            self.note(
                at,
                message,
                "to use a different role, add `execution_role_arn` to the policy in the rules table",
            );
            return None;
        };
        let fix = "add the role to the OtherDlmRoleArns parameter of tagwright's stack, or remove \
            `execution_role_arn` from the rules table";
        self.note(at, "this policy keeps its own IAM role instead of using the DLM role of tagwright's stack", fix);
        Some(literal(&role))
    }

    /// Reads the policy's own tags. CloudFormation writes them as a list, and the DLM API and Terraform as a map.
    fn policy_tags(&mut self, policy: &Val, notation: Notation) -> Value {
        let key = if self.child(policy, ALL_TAGS).is_some() { ALL_TAGS.into() } else { notation.key("tags") };
        let is_list = policy.get(&key).is_some_and(|tags| matches!(tags.data, Data::List(_)));
        let mut tags = self.source_tags(policy, &key, notation.tag_list().filter(|_| is_list));
        let ours = [self.job.owner.policy_key(), self.job.owner.marker_key()];
        tags.retain(|(tag, _)| !is_reserved(&tag.key) && !ours.contains(&tag.key));
        tag_map(&self.unrepeated(tags))
    }

    fn tidy_parameters(&mut self, fields: &mut TableFields, details: &Val, notation: Notation) {
        let amis = fields.get("policy_type").is_some_and(|kind| kind == AMIS);
        let sets_no_reboot = fields.get("parameters").is_some_and(|all| all.get("no_reboot").is_some());
        if amis
            && notation == Notation::Resource
            && !sets_no_reboot
            && let Some(block) = self.child(details, "parameters")
        {
            let message =
                "without `no_reboot`, this block is ambiguous: DLM's default is true and Terraform's is false";
            self.error(block.at, message, "set `no_reboot` explicitly");
        }
        // Terraform and the AWS console send `no_reboot` for every policy type. Keep it only for an AMI policy, and
        // only when it differs from DLM's default of true.
        if let Some(parameters) = fields.get_mut("parameters").and_then(Value::as_object_mut) {
            parameters.retain(|key, value| key != "no_reboot" || amis && *value == false);
        }
        fields.retain(|_, value| *value != json!({}));
    }

    /// Converts one policy field for the rules table. Returns `None` if the field is unset or has its default value.
    fn field(&mut self, parent: &Val, field: &Field, notation: Notation) -> Option<Value> {
        let key = notation.key(field.name);
        let source = self.child(parent, &key)?;
        let items = self.each(parent, &key).into_iter();
        let value = match &field.shape {
            Shape::Boolean => self.boolean(parent, &key)?.into(),
            Shape::Number(..) => self.number(parent, &key)?.into(),
            Shape::Tags => tag_map(&self.tags(parent, &key, notation.tag_list())),
            Shape::TagPairs => self.tag_lists(parent, &key, notation),
            Shape::Block(block) => self.fields(source, &key, block, notation)?,
            Shape::List(Shape::Block(block)) => {
                items.filter_map(|item| self.fields(item, &key, block, notation)).collect()
            }
            _ => {
                let texts = items.filter_map(|item| self.scalar(item, &format!("`{key}`")));
                one_or_list(texts.map(|text| literal(&text)).collect())
            }
        };
        let default = match field.name {
            "copy_tags" | "exclude_boot_volume" => json!(false),
            "location" | "resource_locations" => json!("CLOUD"),
            "policy_type" => json!(SNAPSHOTS),
            "unshare_interval" => json!(0),
            _ => json!({}),
        };
        if value == default { None } else { Some(value) }
    }

    fn fields(&mut self, source: &Val, key: &str, block: &Block, notation: Notation) -> Option<Value> {
        let source_fields = || block.fields.iter().filter(|field| field.name != "reduce_count_to");
        let known: Vec<_> = source_fields().map(|field| notation.key(field.name)).collect();
        let source = self.block(source, &format!("`{key}`"), &known)?;
        let mut fields: Map<_, _> = source_fields()
            .filter_map(|field| Some((field.name.into(), self.field(source, field, notation)?)))
            .collect();
        // A policy keeps snapshots either by `count` or by age (`interval`). DLM and Terraform fill in 0 for whichever
        // field is unused, so drop that field.
        let unused = if fields.contains_key("interval_unit") && fields.get("count").is_none_or(|count| *count == 0) {
            "count"
        } else {
            "interval"
        };
        if fields.get(unused).is_some_and(|value| *value == 0) {
            fields.shift_remove(unused);
        }
        let has_other = ["count", "cron_expression"].iter().any(|other| fields.contains_key(*other));
        if has_other && !fields.contains_key("interval") {
            fields.shift_remove("interval_unit");
        }
        Some(fields.into())
    }

    /// Reads tags such as `target_tags`. If a key is repeated, all of its values are kept as a list.
    fn tag_lists(&mut self, parent: &Val, key: &str, notation: Notation) -> Value {
        let mut lists = Map::new();
        for (tag, _) in self.source_tags(parent, key, notation.tag_list()) {
            if let Value::Array(values) = lists.entry(escaped(&tag.key)).or_insert(json!([])) {
                values.push(literal(&tag.value));
            }
        }
        for (name, values) in &mut lists {
            match values.as_array().map(Vec::as_slice) {
                Some([only]) => *values = only.clone(),
                Some([.., Value::String(last)]) if notation == Notation::Resource => {
                    let message = format!(
                        "the key {} is repeated in `{key}`, and Terraform has been using only the last value, {}",
                        quoted(name),
                        quoted(last)
                    );
                    let fix = "the imported policy uses every value, so it may back up more resources than before; \
                        check that you want this";
                    self.note(parent.position_of(key), message, fix);
                }
                _ => {}
            }
        }
        // If two of the tags happen to be named `key` and `value`, the rules table would read the map as one tag,
        // `{key: …, value: …}`. So write the tags as a list instead.
        if ["key", "value"].iter().all(|word| lists.keys().any(|key| key.eq_ignore_ascii_case(word))) {
            return lists.into_iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
        }
        lists.into()
    }
}
