//! Reads snapshot policies, and refuses offline what DLM would refuse.

use std::collections::{BTreeMap, HashMap};

use super::model::{AMIS, Details, MAX_TAGS, Parameters, SNAPSHOTS};
use crate::document::{Span, quoted};
use crate::model::tags;
use crate::model::tags::{Tag, Tags};
use crate::rules::facts::Section;
use crate::rules::matching::Matcher;
use crate::rules::reader::{Fields, Reader};

/// DLM's quota for one region.
const MAX_POLICIES: usize = 100;

#[derive(Debug)]
pub struct PolicyRule {
    pub name: String,
    pub matcher: Matcher,
    pub dry_run: bool,
    pub state: PolicyState,
    pub description: String,
    pub execution_role_arn: Option<String>,
    pub details: Details,
    pub tags: Tags,
    /// For each schedule, the counts that its retention may be lowered to.
    pub reduce_count_to: BTreeMap<String, Vec<i32>>,
    /// Consent to delete existing snapshots sooner, as long as none is younger than this.
    pub min_hours: Option<i64>,
    /// Why DLM would refuse the policy, or put it in ERROR.
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyState {
    Enabled,
    Disabled,
    Absent,
}

/// What a policy makes, which decides the options that it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    VolumeSnapshots,
    InstanceSnapshots,
    Amis,
}

/// What a schedule must fit in the policy around it.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub product: Product,
    pub location: &'a str,
    pub targets: &'a [Tag],
    /// False if the policy relies on the stack's role.
    pub has_role: bool,
}

impl Reader<'_> {
    pub fn policies(&mut self, blocks: &[(String, Fields)]) -> Vec<PolicyRule> {
        let policies: Vec<_> = blocks.iter().map(|(name, fields)| self.policy(name, *fields)).collect();
        let everywhere = |policy: &PolicyRule| policy.matcher.all.is_empty() && policy.matcher.exclude.is_empty();
        let mut present = policies.iter().zip(blocks).filter(|(policy, _)| policy.state != PolicyState::Absent);
        let mut targeted = HashMap::new();
        for (policy, (_, fields)) in present.clone().filter(|(policy, _)| everywhere(policy)) {
            for target in &policy.details.target_tags {
                if let Some(other) = targeted.insert((&policy.details.resource_types, target), &policy.name) {
                    let message = format!(
                        "the policy {} also targets {}, which DLM may refuse",
                        quoted(other),
                        quoted(&target.to_string())
                    );
                    self.found.warn(fields.span("target_tags"), message, "give one policy both schedules");
                }
            }
        }
        if let Some((_, (_, extra))) = present.by_ref().filter(|(policy, _)| everywhere(policy)).nth(MAX_POLICIES) {
            let mend = "merge policies: `target_tags` takes many values";
            self.error(extra.node.span, format!("DLM's limit is {MAX_POLICIES} policies a region"), mend);
        }
        policies
    }

    fn policy(&mut self, name: &str, fields: Fields) -> PolicyRule {
        let state = match self.word(fields, "state") {
            Some("disabled") => PolicyState::Disabled,
            Some("absent") => PolicyState::Absent,
            _ => PolicyState::Enabled,
        };
        let policy_type = self.word(fields, "policy_type").unwrap_or(SNAPSHOTS);
        let resource_type = self.word(fields, "resource_type").or((policy_type == AMIS).then_some("INSTANCE"));
        if state != PolicyState::Absent && fields.all_known {
            let typed = ["target_tags", "schedule"].into_iter().chain((policy_type != AMIS).then_some("resource_type"));
            for key in typed.filter(|key| fields.get(key).is_none()) {
                self.error(fields.node.span, format!("this snapshot policy needs `{key}`"), format!("add `{key}`"));
            }
        }
        let product = match (policy_type, resource_type) {
            (AMIS, Some("VOLUME")) => {
                self.error(
                    fields.span("resource_type"),
                    "AMIs are made from instances",
                    "use `resource_type: INSTANCE`",
                );
                Product::Amis
            }
            (AMIS, _) => Product::Amis,
            (_, Some("INSTANCE")) => Product::InstanceSnapshots,
            _ => Product::VolumeSnapshots,
        };
        if let Err((message, mend)) = tags::check_value(&self.owner.policy_key(), name) {
            self.error(fields.span("name"), message, mend);
        }
        let description = self.text(fields, "description");
        match &description {
            Some(text) => self.check_dlm_text(text, 500, fields.span("description"), "description", ""),
            None if name.is_empty() || state == PolicyState::Absent => {}
            None => self.check_dlm_text(name, 500, fields.span("name"), "name", ", or add a `description`"),
        }
        let location = self.word(fields, "resource_locations").unwrap_or("CLOUD");
        if product == Product::Amis && location == "LOCAL_ZONE" {
            let mend = "use snapshots of instances, or remove it";
            self.refuse(fields.span("resource_locations"), "DLM makes no AMIs in a Local Zone", mend);
        }
        let target_tags = self.target_tags(fields);
        let has_role = fields.get("execution_role_arn").is_some();
        let setting = Setting { product, location, targets: &target_tags, has_role };
        let (schedules, reduce_count_to) = self.schedules(fields, setting);
        PolicyRule {
            name: name.into(),
            matcher: self.matcher(fields, Section::SnapshotPolicies, &mut Vec::new()),
            dry_run: self.boolean(fields, "dry_run").unwrap_or(false),
            state,
            description: description.unwrap_or_else(|| name.into()),
            execution_role_arn: self.arn(fields, "execution_role_arn", "iam", "role/"),
            details: Details {
                policy_type: Some(policy_type.into()),
                resource_types: resource_type.map(Into::into).into_iter().collect(),
                resource_locations: vec![location.into()],
                target_tags,
                schedules,
                parameters: self.block(fields, "parameters").map(|parameters| self.parameters(parameters, product)),
            },
            tags: self.policy_tags(fields),
            reduce_count_to,
            min_hours: self.block(fields, "expire_existing").and_then(|consent| self.number(consent, "min_hours")),
            refusal: self.refusal.take(),
        }
    }

    pub fn check_dlm_text(&mut self, text: &str, most: usize, span: Span, what: &str, or: &str) {
        let legal = text.chars().all(|c| c.is_ascii_alphanumeric() || " _-".contains(c));
        if !legal || !(1..=most).contains(&text.len()) {
            let mend = format!("use 1 to {most} ASCII letters, digits, spaces, `_` and `-`{or}");
            self.error(span, format!("DLM would refuse the {what} {}", quoted(text)), mend);
        }
    }

    pub fn arn(&mut self, fields: Fields, name: &str, service: &str, kind: &str) -> Option<String> {
        let arn = self.text(fields, name)?;
        let fits = matches!(arn.splitn(6, ':').collect::<Vec<_>>()[..], ["arn", partition, named, _, account, resource]
            if partition.starts_with("aws") && named == service && is_account_id(account)
                && resource.len() > kind.len() && resource.starts_with(kind) && !resource.contains(char::is_whitespace));
        if !fits || arn.len() > 2048 {
            let mend = format!("give the full ARN, as in `arn:aws:{service}:…:111122223333:{kind}…`");
            self.error(fields.span(name), format!("{} is not an ARN that `{name}` takes", quoted(&arn)), mend);
        }
        Some(arn)
    }

    /// Tags that stand on EC2 resources, where any character is allowed. Repeats count once.
    pub fn ec2_tags(&mut self, fields: Fields, name: &str, most: usize) -> Vec<Tag> {
        let mut list = Vec::new();
        for (key, value, span) in self.pairs(fields, name) {
            if !(1..=128).contains(&tags::length(&key)) || tags::length(&value) > 256 {
                self.error(
                    span,
                    "EC2 would refuse this tag",
                    "use a key of 1 to 128 characters and a value of up to 256",
                );
            } else if key.contains(char::is_control) || value.contains(char::is_control) {
                self.error(span, "this tag holds a control character", "keep it on one line");
            } else if name == "target_tags" && key.contains(['\\', '=']) {
                self.error(
                    span,
                    format!("DLM refuses `\\` and `=` in the target key {}", quoted(&key)),
                    "write `key: value`",
                );
            } else if name == "target_tags" && value.contains('*') {
                self.found.warn(span, "target tags are literal: `*` is no wildcard here", "list each value");
            } else if matches!(name, "tags_to_add" | "variable_tags") && tags::is_reserved(&key) {
                self.error(span, "keys that start with `aws:` belong to AWS", "use another key");
            }
            list.push(Tag { key, value });
        }
        list.sort();
        list.dedup();
        if list.len() > most {
            self.error(fields.span(name), format!("`{name}` passes DLM's limit of {most} tags"), "use fewer");
        }
        list
    }

    fn target_tags(&mut self, fields: Fields) -> Vec<Tag> {
        let none_listed = fields.get("target_tags").is_some_and(|node| node.items().is_empty());
        let targets = if none_listed {
            Some(Vec::new())
        } else {
            self.cleanly(|reader| reader.ec2_tags(fields, "target_tags", 50))
        };
        if targets.as_ref().is_some_and(Vec::is_empty) && fields.get("target_tags").is_some() {
            self.error(fields.span("target_tags"), "with no target tags, nothing is backed up", "add at least one");
        }
        targets.unwrap_or_default()
    }

    /// Refuses a key that this kind of policy cannot have.
    pub fn only_for(&mut self, fields: Fields, name: &str, allowed: bool, kind: &str) {
        if !allowed && fields.get(name).is_some() {
            self.error(
                fields.span(name),
                format!("DLM takes `{name}` only in {kind}"),
                "remove it, or change the policy's type",
            );
        }
    }

    fn parameters(&mut self, fields: Fields, product: Product) -> Parameters {
        for name in ["exclude_boot_volume", "exclude_data_volume_tags"] {
            self.only_for(fields, name, product == Product::InstanceSnapshots, "snapshot policies for instances");
        }
        self.only_for(fields, "no_reboot", product == Product::Amis, "AMI policies");
        Parameters {
            exclude_boot_volume: self.boolean(fields, "exclude_boot_volume"),
            exclude_data_volume_tags: self.ec2_tags(fields, "exclude_data_volume_tags", 50),
            no_reboot: self.boolean(fields, "no_reboot"),
        }
    }

    fn policy_tags(&mut self, fields: Fields) -> Tags {
        let mut own = Tags::new();
        for (key, value, span) in self.pairs(fields, "tags") {
            let legal = key.chars().all(|c| c.is_ascii_alphanumeric() || "+-=._:/".contains(c));
            if let Err((message, mend)) = tags::check_key(&key).and_then(|()| tags::check_value(&key, &value)) {
                self.error(span, message, mend);
            } else if !legal {
                let mend = "use ASCII letters, digits and `+ - = . _ : /`, with no space";
                self.error(span, format!("DLM would refuse the key {} on a policy", quoted(&key)), mend);
            } else if key == self.owner.policy_key() || key == self.owner.marker_key() {
                self.error(span, format!("tagwright writes `{key}` itself"), "remove it");
            }
            own.insert(key, value);
        }
        if own.len() > MAX_TAGS - 2 {
            let mend = format!("a policy holds {MAX_TAGS} tags, and two are tagwright's");
            self.error(fields.span("tags"), format!("this policy passes the limit of {} tags", MAX_TAGS - 2), mend);
        }
        own
    }
}

pub fn is_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}
