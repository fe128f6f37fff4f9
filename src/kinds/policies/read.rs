//! Parses the snapshot policies in the table. It makes no AWS calls, but reports the mistakes that DLM would refuse.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::model::{Details, Parameters};
use super::read_fields::{PolicyContext, Product, check_dlm_text, ec2_tags, only_for, read_arn};
use super::read_schedules::read_schedules;
use super::{AMIS, MAX_POLICY_TAGS, SNAPSHOTS};
use crate::document::quoted;
use crate::model::{Characters, Place, Tag, Tags, tags};
use crate::rules::{Fields, Matcher, Named, Reader, Resource};

/// DLM's quota for the number of policies in one region.
pub const MAX_POLICIES: usize = 100;

#[derive(Default)]
pub struct PolicyRule {
    pub name: Rc<str>,
    pub matcher: Matcher,
    pub dry_run: bool,
    pub state: PolicyState,
    pub description: String,
    pub execution_role_arn: Option<String>,
    pub details: Details,
    pub tags: Tags,
    /// The table's consent to lower retention counts. Each schedule's name maps to the new counts that are allowed.
    pub reduce_count_to: BTreeMap<String, Vec<i32>>,
    /// The table's consent to delete existing snapshots sooner. It covers a change only if every snapshot would still
    /// be kept for at least this many hours.
    pub min_hours: Option<i64>,
    /// The reason that this policy cannot work, if there is one. Either DLM would refuse it, or DLM would accept it and
    /// then fail when it runs.
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PolicyState {
    #[default]
    Enabled,
    Disabled,
    Absent,
}

pub fn read_policies(reader: &mut Reader, blocks: &[Named]) -> Vec<PolicyRule> {
    let policies: Vec<_> = blocks.iter().map(|(name, fields)| read_policy(reader, name, *fields)).collect();
    let is_everywhere = |policy: &PolicyRule| policy.state != PolicyState::Absent && policy.matcher.is_empty();
    let mut everywhere = policies.iter().zip(blocks).filter(|(policy, _)| is_everywhere(policy));
    let mut targeted = HashMap::new();
    for (policy, (_, fields)) in everywhere.clone() {
        for target in &policy.details.target_tags {
            if let Some(other) = targeted.insert((&policy.details.resource_types, target), &policy.name) {
                let message = format!(
                    "the policy {} also targets {}, which DLM may refuse",
                    quoted(other),
                    quoted(&target.to_string())
                );
                reader.found.warn(fields.span("target_tags"), message, "put both schedules in one policy");
            }
        }
    }
    if let Some((_, (_, extra))) = everywhere.nth(MAX_POLICIES) {
        let fix = "merge policies that have the same schedules; one policy can list many `target_tags`";
        reader.error(extra.node.span, format!("DLM's limit is {MAX_POLICIES} policies per region"), fix);
    }
    policies
}

fn read_policy(reader: &mut Reader, name: &str, fields: Fields) -> PolicyRule {
    let state = match reader.word(fields, "state") {
        Some("disabled") => PolicyState::Disabled,
        Some("absent") => PolicyState::Absent,
        _ => PolicyState::Enabled,
    };
    let policy_type = reader.word(fields, "policy_type").unwrap_or(SNAPSHOTS);
    let resource_type = reader.word(fields, "resource_type").or((policy_type == AMIS).then_some("INSTANCE"));
    // The table need not give targets and schedules for a policy that it only disables or deletes.
    let is_bare = ["target_tags", "schedule"].iter().all(|key| fields.get(key).is_none());
    let needs_definition = state == PolicyState::Enabled || state == PolicyState::Disabled && !is_bare;
    if needs_definition && fields.all_known {
        let required = ["target_tags", "schedule"].into_iter().chain((policy_type != AMIS).then_some("resource_type"));
        for key in required.filter(|key| fields.get(key).is_none()) {
            reader.error(fields.node.span, format!("this snapshot policy needs `{key}`"), format!("add `{key}`"));
        }
    }
    let product = match (policy_type, resource_type) {
        (AMIS, Some("VOLUME")) => {
            reader.error(fields.span("resource_type"), "AMIs are made from instances", "use `resource_type: INSTANCE`");
            Product::Amis
        }
        (AMIS, _) => Product::Amis,
        (_, Some("INSTANCE")) => Product::InstanceSnapshots,
        _ => Product::VolumeSnapshots,
    };
    if let Err((message, fix)) = tags::check_value(&reader.owner.policy_key(), name, Characters::Common) {
        reader.error(fields.span("name"), message, fix);
    }
    let description = reader.text(fields, "description");
    match &description {
        Some(text) => check_dlm_text(reader, text, 500, fields.span("description"), "description", ""),
        None if name.is_empty() || !needs_definition => {}
        None => check_dlm_text(reader, name, 500, fields.span("name"), "name", ", or add a `description`"),
    }
    let location = reader.word(fields, "resource_locations").unwrap_or("CLOUD");
    if product == Product::Amis && location == "LOCAL_ZONE" {
        let fix = "use a snapshot policy for instances, or remove `resource_locations`";
        reader.refuse(fields.span("resource_locations"), "DLM makes no AMIs in a Local Zone", fix);
    }
    let target_tags = read_target_tags(reader, fields);
    let has_role = fields.get("execution_role_arn").is_some();
    let parent = PolicyContext { product, location, targets: &target_tags, has_role };
    let (schedules, reduce_count_to) = read_schedules(reader, fields, parent);
    PolicyRule {
        name: name.into(),
        matcher: reader.matcher(fields, &Place::vocabulary(), &mut Vec::new()),
        dry_run: reader.boolean(fields, "dry_run").unwrap_or(false),
        state,
        description: description.unwrap_or_else(|| name.into()),
        execution_role_arn: read_arn(reader, fields, "execution_role_arn", "iam", "role/"),
        details: Details {
            policy_type: Some(policy_type.into()),
            resource_types: resource_type.map(Into::into).into_iter().collect(),
            resource_locations: vec![location.into()],
            target_tags,
            schedules,
            parameters: reader
                .block(fields, "parameters")
                .map(|parameters| read_parameters(reader, parameters, product)),
            ..Details::default()
        },
        tags: policy_tags(reader, fields),
        reduce_count_to,
        min_hours: reader.block(fields, "expire_existing").and_then(|consent| reader.number(consent, "min_hours")),
        refusal: reader.refusal.take(),
    }
}

fn read_target_tags(reader: &mut Reader, fields: Fields) -> Vec<Tag> {
    let none_listed = fields.get("target_tags").is_some_and(|node| node.items().is_empty());
    let targets = if none_listed {
        Some(Vec::new())
    } else {
        reader.cleanly(|reader| ec2_tags(reader, fields, "target_tags", 50))
    };
    if targets.as_ref().is_some_and(Vec::is_empty) && fields.get("target_tags").is_some() {
        reader.error(fields.span("target_tags"), "with no target tags, nothing is backed up", "add at least one");
    }
    targets.unwrap_or_default()
}

fn read_parameters(reader: &mut Reader, fields: Fields, product: Product) -> Parameters {
    for name in ["exclude_boot_volume", "exclude_data_volume_tags"] {
        only_for(reader, fields, name, product == Product::InstanceSnapshots, "snapshot policies for instances");
    }
    only_for(reader, fields, "no_reboot", product == Product::Amis, "AMI policies");
    Parameters {
        exclude_boot_volume: reader.boolean(fields, "exclude_boot_volume"),
        exclude_data_volume_tags: ec2_tags(reader, fields, "exclude_data_volume_tags", 50),
        no_reboot: reader.boolean(fields, "no_reboot"),
    }
}

fn policy_tags(reader: &mut Reader, fields: Fields) -> Tags {
    let mut own = Tags::new();
    for (key, value, span) in reader.pairs(fields, "tags") {
        let legal = key.chars().all(|c| c.is_ascii_alphanumeric() || "+-=._:/".contains(c));
        if let Err((message, fix)) =
            tags::check_key(&key, Characters::Common).and_then(|()| tags::check_value(&key, &value, Characters::Common))
        {
            reader.error(span, message, fix);
        } else if !legal {
            let fix = "use ASCII letters, digits and `+ - = . _ : /`, with no space";
            reader.error(span, format!("DLM would refuse the key {} on a policy", quoted(&key)), fix);
        } else if key == reader.owner.policy_key() || key == reader.owner.marker_key() {
            reader.error(span, format!("tagwright writes `{key}` itself"), "remove it");
        }
        own.insert(key, value);
    }
    if own.len() > MAX_POLICY_TAGS - 2 {
        let fix = format!("remove some; DLM allows {MAX_POLICY_TAGS} tags on a policy, and tagwright uses two");
        reader.error(
            fields.span("tags"),
            format!("this policy exceeds the limit of {} tags", MAX_POLICY_TAGS - 2),
            fix,
        );
    }
    own
}
