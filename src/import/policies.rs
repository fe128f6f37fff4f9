//! One DLM policy. The table has Terraform's names and the API has the same in another case, so the
//! table's grammar drives the reading of both.

use serde_json::{Map, Value, json};

use super::Import;
use super::strict::{literal, present};
use super::value::{Kind, Val};
use crate::document::quoted;
use crate::snapshot_policies::model::{AMIS, SNAPSHOTS};
use crate::table::grammar::{Block, Field, POLICY, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Terraform,
    /// CloudFormation's too.
    Api,
}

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

impl Spelling {
    pub fn of(self, ours: &str) -> String {
        let plural = matches!(ours, "schedule" | "cross_region_copy_rule" | "share_rule") && self == Self::Api
            || ours == "resource_type";
        let name = format!("{ours}{}", if plural { "s" } else { "" });
        if self == Self::Terraform {
            return name;
        }
        name.trim_start_matches(if ours == "archive_retain_rule" { "archive_" } else { " " })
            .split('_')
            .map(|word| word[..1].to_uppercase() + &word[1..])
            .collect()
    }

    fn all(self, ours: &[&[&str]]) -> Vec<String> {
        ours.concat().into_iter().map(|name| self.of(name)).collect()
    }

    fn pair(self) -> Option<[&'static str; 2]> {
        (self == Self::Api).then_some(["Key", "Value"])
    }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

impl Import<'_> {
    /// `also` lists the keys that the source may have beside the policy's own, and that mean nothing to the table.
    pub(super) fn policy(&mut self, name: &str, source: &Val, spelling: Spelling, also: &[&str]) {
        let before = self.errors;
        let known =
            spelling.all(&[&["description", "state", "execution_role_arn", "policy_details", "tags"], &OTHER_KINDS]);
        let Some(policy) = self.block(source, "this policy", &[borrowed(&known), also.into()].concat()) else { return };
        let key = |ours| spelling.of(ours);
        let known = spelling.all(&[&DETAILS, &OTHER_KINDS, &["policy_language"]]);
        let known =
            [borrowed(&known), vec![if spelling == Spelling::Api { "ResourceType" } else { "resource_type" }]].concat();
        if self.is_another_kind(policy, spelling)
            || self.each(policy, &key("policy_details")).iter().any(|details| self.is_another_kind(details, spelling))
        {
            return;
        }
        let Some(details) = self.inner(policy, &key("policy_details"), &known) else {
            if self.errors == before {
                self.error(
                    policy.at,
                    "this policy has no details",
                    "import the whole policy, as from `aws dlm get-lifecycle-policy`",
                );
            }
            return;
        };
        let state = self.text(policy, &key("state"));
        if state.as_deref().is_some_and(|state| !matches!(state, "ENABLED" | "DISABLED")) {
            self.error(
                policy.get(&key("state")).unwrap_or(policy).at,
                "this policy is neither ENABLED nor DISABLED",
                "set the state that it should have",
            );
        }
        let mut fields = present([
            ("description", self.text(policy, &key("description")).map(|text| literal(&text))),
            ("state", state.filter(|state| state == "DISABLED").map(|_| "disabled".into())),
            ("execution_role_arn", self.role(policy, &key("execution_role_arn"))),
            ("tags", Some(self.policy_tags(policy, &key("tags")))),
        ]);
        for field in POLICY.fields.iter().filter(|field| DETAILS.contains(&field.name)) {
            fields.extend(self.field(details, field, spelling).map(|value| (field.name.into(), value)));
        }
        self.tidy_parameters(&mut fields, details, spelling);
        if self.errors == before {
            let region = self.child(policy, "region").and_then(|region| self.scalar(region, "`region`"));
            self.add_policy(name, policy.at, fields, region);
        }
    }

    fn is_another_kind(&mut self, place: &Val, spelling: Spelling) -> bool {
        let set = |ours: &&str| self.child(place, &spelling.of(ours)).filter(|value| value.as_bool() != Some(false));
        // Terraform's JSON has defaults for the intervals whatever the policy's kind.
        let telling = OTHER_KINDS.iter().filter(|name| !(self.from_state && name.ends_with("_interval"))).find_map(set);
        let says = |ours: &str, word: &str| {
            place.get(&spelling.of(ours)).filter(|value| value.as_text().as_deref() == Some(word))
        };
        let found = says("policy_type", "EVENT_BASED_POLICY").or(says("policy_language", "SIMPLIFIED")).or(telling);
        if let Some(value) = found {
            let message = "the table cannot express default policies, or event-based ones (EVENT_BASED_POLICY)";
            self.error(
                value.at,
                message,
                "leave this policy out of what is imported; if it is of neither kind, this key is misplaced",
            );
        }
        found.is_some()
    }

    fn role(&mut self, policy: &Val, key: &str) -> Option<Value> {
        let role =
            self.child(policy, key).filter(|role| !role.is_unresolved()).and_then(|role| self.scalar(role, "the role"));
        let (message, mend) = match role {
            Some(_) => (
                "this policy keeps its own role",
                "list it in the stack's OtherDlmRoleArns, or remove `execution_role_arn` from the table",
            ),
            None => (
                "the policy's role is not resolved, so it gets the stack's role",
                "add `execution_role_arn` to keep another",
            ),
        };
        self.note(policy.get(key).unwrap_or(policy).at, message, mend);
        role.map(|role| literal(&role))
    }

    /// CloudFormation has a list where the API and Terraform have a map.
    fn policy_tags(&mut self, policy: &Val, key: &str) -> Value {
        let listed = policy.get(key).is_some_and(|tags| matches!(tags.kind, Kind::List(_)));
        let mut pairs = self.pairs(policy, key, listed.then_some(["Key", "Value"]));
        pairs.retain(|(key, _)| {
            !crate::tags::is_reserved(key) && ![self.owner.policy_key(), self.owner.marker_key()].contains(key)
        });
        self.tag_map(policy, pairs)
    }

    fn tidy_parameters(&mut self, fields: &mut Map<String, Value>, details: &Val, spelling: Spelling) {
        let amis = fields.get("policy_type").is_some_and(|kind| kind == AMIS);
        let block = self.child(details, "parameters").filter(|_| amis && spelling == Spelling::Terraform);
        if let Some(block) = block.filter(|_| fields.get("parameters").and_then(|all| all.get("no_reboot")).is_none()) {
            self.error(
                block.at,
                "without `no_reboot`, this block is ambiguous: DLM's default is true and Terraform's is false",
                "set it",
            );
        }
        // Terraform and the console send every parameter, whatever the policy's type.
        if let Some(parameters) = fields.get_mut("parameters").and_then(Value::as_object_mut) {
            parameters.retain(|key, value| key != "no_reboot" || amis && *value == false);
        }
        fields.retain(|_, value| *value != json!({}));
    }

    /// None if the field is unset or has its default.
    fn field(&mut self, parent: &Val, field: &Field, spelling: Spelling) -> Option<Value> {
        let key = spelling.of(field.name);
        let source = self.child(parent, &key)?;
        let value = match &field.shape {
            Shape::Boolean => self.boolean(parent, &key)?.into(),
            Shape::Number(..) => self.number(parent, &key)?.into(),
            Shape::Tags => self.tags(parent, &key, spelling.pair()),
            Shape::TagPairs => self.tag_lists(parent, &key, spelling),
            Shape::Block(block) => self.fields(source, &key, block, spelling)?,
            Shape::List(Shape::Block(block)) => self
                .each(parent, &key)
                .into_iter()
                .filter_map(|item| self.fields(item, &key, block, spelling))
                .collect(),
            _ => {
                let what = format!("`{key}`");
                let mut texts: Vec<_> = self
                    .each(parent, &key)
                    .into_iter()
                    .filter_map(|item| Some(literal(&self.scalar(item, &what)?)))
                    .collect();
                if texts.len() == 1 { texts.remove(0) } else { texts.into() }
            }
        };
        let default = match field.name {
            "copy_tags" | "exclude_boot_volume" => json!(false),
            "location" | "resource_locations" => json!("CLOUD"),
            "policy_type" => json!(SNAPSHOTS),
            "unshare_interval" => json!(0),
            _ => json!({}),
        };
        (value != default).then_some(value)
    }

    fn fields(&mut self, source: &Val, key: &str, block: &Block, spelling: Spelling) -> Option<Value> {
        let theirs = || block.fields.iter().filter(|field| field.name != "reduce_count_to");
        let known: Vec<_> = theirs().map(|field| spelling.of(field.name)).collect();
        let source = self.block(source, &format!("`{key}`"), &borrowed(&known))?;
        let mut fields: Map<_, _> =
            theirs().filter_map(|field| Some((field.name.into(), self.field(source, field, spelling)?))).collect();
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
    fn tag_lists(&mut self, parent: &Val, key: &str, spelling: Spelling) -> Value {
        let pairs = self.pairs(parent, key, spelling.pair());
        let mut lists = Map::new();
        for (name, value) in &pairs {
            let values: Vec<_> =
                pairs.iter().filter(|(other, _)| other == name).take(100).map(|(_, value)| literal(value)).collect();
            if values.len() > 1 && spelling == Spelling::Terraform {
                let last = values.last().and_then(Value::as_str).unwrap_or_default();
                let message = format!(
                    "the key {} is repeated in `{key}`, and Terraform has been using only the last value, {}",
                    quoted(name),
                    quoted(last)
                );
                self.note(
                    parent.get(key).unwrap_or(parent).at,
                    message,
                    "the table keeps every value, so more resources are covered now",
                );
            }
            lists.insert(name.replace("${", "$${"), if values.len() > 1 { values.into() } else { literal(value) });
        }
        // As a map, these two keys would read as one tag that is spelt out.
        if ["key", "value"].iter().all(|word| lists.keys().any(|key| key.eq_ignore_ascii_case(word))) {
            return lists.into_iter().map(|(key, value)| json!({"key": key, "value": value})).collect();
        }
        lists.into()
    }
}
