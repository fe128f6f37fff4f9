//! One DLM policy. The table has Terraform's names and the API has the same in another case, so the
//! table's grammar drives the reading of both.

use serde_json::{Map, Value, json};

use super::Import;
use super::notation::Notation;
use super::strict::{ALL_TAGS, TableFields, escaped, literal, one_or_list, present, tag_map};
use super::value::{Data, Val};
use crate::document::quoted;
use crate::kinds::policies::grammar::POLICY;
use crate::kinds::policies::{AMIS, SNAPSHOTS};
use crate::model::is_reserved;
use crate::rules::{Block, Field, Shape};

const DETAILS: [&str; 6] =
    ["policy_type", "resource_type", "resource_locations", "target_tags", "parameters", "schedule"];
/// What only default and event-based policies have. The API gives some back for every policy.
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

/// The keys of a block: those that the table has, those of other kinds of policy, and some `as_spelt`.
fn known_keys(notation: Notation, ours: &[&str], as_spelt: &[&str]) -> Vec<String> {
    let translated = notation.all_keys(&[ours, &OTHER_KINDS].concat());
    translated.into_iter().chain(as_spelt.iter().map(|name| name.to_string())).collect()
}

impl Import<'_> {
    /// `also` lists the keys that the source may have beside the policy's own, and that mean nothing to the table.
    pub(super) fn policy(&mut self, name: &str, source: &Val, notation: Notation, also: &[&str]) {
        let errors_before = self.errors;
        let known =
            known_keys(notation, &["description", "state", "execution_role_arn", "policy_details", "tags"], also);
        let Some(policy) = self.block(source, "this policy", &known) else { return };
        let Some(details) = self.details(policy, notation) else {
            if self.errors == errors_before {
                let fix = "import the whole policy, as from `aws dlm get-lifecycle-policy`";
                self.error(policy.at, "this policy has no details", fix);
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
        // A default policy has one resource type, where the others have a list.
        let ignored = match notation {
            Notation::Resource => ["policy_language", "resource_type"],
            _ => ["PolicyLanguage", "ResourceType"],
        };
        self.inner(policy, &key, &known_keys(notation, &DETAILS, &ignored))
    }

    /// None if the policy is enabled, which is the table's default.
    fn state(&mut self, policy: &Val, key: &str) -> Option<Value> {
        match self.text(policy, key)?.as_str() {
            "ENABLED" => None,
            "DISABLED" => Some("disabled".into()),
            _ => {
                let fix = "set the state that it should have";
                self.error(policy.place_of(key), "this policy is neither ENABLED nor DISABLED", fix);
                None
            }
        }
    }

    fn is_another_kind(&mut self, place: &Val, notation: Notation) -> bool {
        let set = |ours: &&str| self.child(place, &notation.key(ours)).filter(|value| value.as_bool() != Some(false));
        // Terraform's JSON has defaults for the intervals whatever the policy's kind.
        let telling = OTHER_KINDS.iter().filter(|name| !(self.from_state && name.ends_with("_interval"))).find_map(set);
        let says = |ours: &str, word: &str| {
            place.get(&notation.key(ours)).filter(|value| value.as_text().as_deref() == Some(word))
        };
        let found = says("policy_type", "EVENT_BASED_POLICY").or(says("policy_language", "SIMPLIFIED")).or(telling);
        if let Some(value) = found {
            let message = "the table cannot express default policies, or event-based ones (EVENT_BASED_POLICY)";
            let fix = "leave this policy out of what is imported; if it is of neither kind, this key is misplaced";
            self.error(value.at, message, fix);
        }
        found.is_some()
    }

    fn role(&mut self, policy: &Val, key: &str) -> Option<Value> {
        let at = policy.place_of(key);
        let resolved = self.child(policy, key).filter(|role| !role.is_unresolved());
        let Some(role) = resolved.and_then(|role| self.scalar(role, "the role")) else {
            let message = "the policy's role is not resolved, so it gets the stack's role";
            self.note(at, message, "add `execution_role_arn` to keep another");
            return None;
        };
        let fix = "list it in the stack's OtherDlmRoleArns, or remove `execution_role_arn` from the table";
        self.note(at, "this policy keeps its own role", fix);
        Some(literal(&role))
    }

    /// CloudFormation has a list where the API and Terraform have a map.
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
        let says_no_reboot = fields.get("parameters").is_some_and(|all| all.get("no_reboot").is_some());
        if amis
            && notation == Notation::Resource
            && !says_no_reboot
            && let Some(block) = self.child(details, "parameters")
        {
            let message =
                "without `no_reboot`, this block is ambiguous: DLM's default is true and Terraform's is false";
            self.error(block.at, message, "set it");
        }
        // Terraform and the console send every parameter, whatever the policy's type.
        if let Some(parameters) = fields.get_mut("parameters").and_then(Value::as_object_mut) {
            parameters.retain(|key, value| key != "no_reboot" || amis && *value == false);
        }
        fields.retain(|_, value| *value != json!({}));
    }

    /// None if the field is unset or has its default.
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
        let theirs = || block.fields.iter().filter(|field| field.name != "reduce_count_to");
        let known: Vec<_> = theirs().map(|field| notation.key(field.name)).collect();
        let source = self.block(source, &format!("`{key}`"), &known)?;
        let mut fields: Map<_, _> =
            theirs().filter_map(|field| Some((field.name.into(), self.field(source, field, notation)?))).collect();
        // DLM and Terraform fill in 0 for whichever of count and age is unused.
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

    /// Every value of a repeated key is kept.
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
                    let fix = "the table keeps every value, so more resources are covered now";
                    self.note(parent.place_of(key), message, fix);
                }
                _ => {}
            }
        }
        // As a map, these two keys would read as one tag that is spelt out.
        if ["key", "value"].iter().all(|word| lists.keys().any(|key| key.eq_ignore_ascii_case(word))) {
            return lists.into_iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
        }
        lists.into()
    }
}
