//! The generated sections of template.yaml and organization/member.yaml: what each value of `Reach` adds to a stack.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::cloudformation::{arn_of, only_if, reference, resource, spaced_yaml, substituted, yaml};
use super::rights::{self, Places};
use super::{Reach, events};
use crate::kinds::resources::Type;
use crate::kinds::resources::catalogue::TYPES;
use crate::kinds::resources::catalogue::permissions::Grant;
use crate::reconcile::RECORDED_CALL;

type Resources = Map<String, Value>;

/// The types that one value of `Reach`, or `TagApis`, adds.
struct Addition {
    /// The suffix of its conditions' names, such as `All` in `ReachesAll`.
    condition: &'static str,
    /// The prefix of its resources' logical ids, such as `Others` in `OthersRights1`.
    name: &'static str,
    types: Vec<&'static Type>,
}

fn additions() -> [Addition; 3] {
    let addition = |condition, name, reach, needs_tag_apis| {
        let is_added = |kind: &&Type| {
            Reach::needed_for(&kind.taggable) == Some(reach) && kind.taggable.needs_tag_apis == needs_tag_apis
        };
        Addition { condition, name, types: TYPES.iter().filter(is_added).collect() }
    };
    [
        addition("Ec2", "Ec2", Reach::Ec2, false),
        addition("All", "Others", Reach::All, false),
        addition("Apis", "Apis", Reach::All, true),
    ]
}

/// Returns the YAML of each generated section, keyed by file name and then by section name.
pub fn checked_in_sections() -> Value {
    json!({"template.yaml": of_main_stack(), "organization/member.yaml": of_member_stack()})
}

fn of_main_stack() -> Value {
    let target =
        json!({"Id": "Function", "Arn": arn_of("Function"), "DeadLetterConfig": {"Arn": arn_of("BusDeadLetters")}});
    let mut resources = Resources::new();
    let mut senders = Vec::new();
    for Addition { condition, name, types } in additions() {
        let condition = format!("Reaches{condition}");
        let grants = types.iter().flat_map(|kind| [kind.read_grants(), kind.write_grants()].concat());
        resources.extend(policies(&format!("{name}Rights"), &condition, grants, Places::EveryRegionInAHub));
        // An entry in SAM's `Events` would create both the rule and the permission, but it cannot have a condition.
        for rule in events::rules(&types) {
            let id = format!("{name}{}", rule.name);
            let permission = json!({
                "Action": "lambda:InvokeFunction",
                "FunctionName": reference("Function"),
                "Principal": "events.amazonaws.com",
                "SourceArn": arn_of(&id),
            });
            senders.push(only_if(&condition, arn_of(&id)));
            resources.insert(id.clone(), rule.as_resource(Some(&condition), &target));
            resources.insert(id + "Permission", resource("AWS::Lambda::Permission", Some(&condition), permission));
        }
    }
    json!({
        "policies": attached(&resources),
        "senders": yaml(&senders.into()),
        "forwarded": yaml(&forwarded()),
        "reaches": spaced_yaml(&resources),
    })
}

fn of_member_stack() -> Value {
    let mut reads = Resources::new();
    let mut writes = Resources::new();
    let mut rules = Resources::new();
    for Addition { condition, name, types } in additions() {
        let grants = format!("Grants{condition}");
        // One IAM role serves all of an account's regions.
        let read_grants = types.iter().flat_map(|kind| kind.read_grants());
        reads.extend(policies(&format!("{name}Reads"), &grants, read_grants, Places::EveryRegion));
        let write_grants = types.iter().flat_map(|kind| kind.write_grants());
        writes.extend(policies(&format!("{name}Writes"), &grants, write_grants, Places::EveryRegion));
        for rule in events::rules(&types) {
            let forwarding = rule.as_resource(Some(&format!("Forwards{condition}")), &hub_target());
            rules.insert(format!("{name}{}", rule.name), forwarding);
        }
    }
    let reader = attached(&reads);
    let mut all = reads;
    all.append(&mut writes);
    let writer = attached(&all);
    all.append(&mut rules);
    json!({"writer": writer, "reader": reader, "reaches": spaced_yaml(&all)})
}

/// The target of a rule that forwards a member's events to the hub.
pub(super) fn hub_target() -> Value {
    let bus = substituted("arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members");
    json!({"Id": "Hub", "Arn": bus, "RoleArn": arn_of("ForwardingRole")})
}

fn policies(name: &str, condition: &str, grants: impl Iterator<Item = Grant>, places: Places) -> Resources {
    let policy = |document| resource("AWS::IAM::ManagedPolicy", Some(condition), json!({"PolicyDocument": document}));
    let documents = rights::policies(&rights::exactly(grants), places);
    (1..).zip(documents).map(|(number, document)| (format!("{name}{number}"), policy(document))).collect()
}

/// The managed policies among `resources`, as items for a role's `ManagedPolicyArns`.
fn attached(resources: &Resources) -> String {
    let policies = resources.iter().filter(|(_, each)| each["Type"] == "AWS::IAM::ManagedPolicy");
    yaml(&policies.map(|(id, each)| only_if(each["Condition"].as_str().unwrap_or_default(), reference(id))).collect())
}

/// Returns the event sources that the main stack's own rule accepts from members. The first set is always accepted. The
/// second is accepted only with `TagApis=true`.
pub(super) fn forwarded_sources() -> [BTreeSet<String>; 2] {
    let [ec2, others, apis] = additions().map(|addition| events::sources(&addition.types));
    let mut always = &ec2 | &others;
    always.extend(["aws.s3", "aws.ssm", "aws.dlm", "aws.tag"].map(String::from));
    [always, apis]
}

fn forwarded() -> Value {
    let [always, with_apis] = forwarded_sources();
    let sources =
        always.into_iter().map(Value::from).chain(with_apis.into_iter().map(|each| only_if("TagsApis", each)));
    let own_kinds = [RECORDED_CALL, "SSM Managed Instance Registration", "DLM Policy State Change"];
    let detail_types = [&own_kinds[..], &events::EC2_NOTIFICATIONS, &[events::TAG_CHANGE]].concat();
    json!({"source": Vec::from_iter(sources), "detail-type": detail_types})
}
