//! The two templates that `tagwright stack` prints. Each is deployed beside a checked-in stack, and adds to its role.

use serde_json::{Map, Value, json};

use super::checked_in::{forwarded_sources, hub_target};
use super::cloudformation::{indented, only_if, reference, resource, spaced_yaml, substituted};
use super::rights::{self, Places, Precision, Statement};
use super::{Needs, events};
use crate::kinds::resources::Type;
use crate::kinds::resources::catalogue::permissions::Grant;

/// IAM's usual limit on the managed policies of one role. The main stack uses none of them at `Reach=none`.
const POLICIES_ON_A_ROLE: usize = 10;

const OWN_HEADER: &str = "\
# Written by `tagwright stack` from a rules table. Print and deploy it again whenever the table's types change:
#
#   sam deploy --template-file reach.yaml --stack-name STACK-reach --resolve-s3 --capabilities CAPABILITY_IAM
#
# Deploy the main stack with Reach=none. This stack covers all the table's types, and may need all ten of the managed
# policies that an IAM role can have. If the table changes these types' tags, the main stack also needs Journal=true.
";
const MEMBER_HEADER: &str = "\
# Written by `tagwright stack --member` from a rules table. Print and deploy it again whenever the table's types change.
#
# Deploy it after organization/member.yaml, to the same accounts and regions, with the same values for the shared
# parameters. Deploy member.yaml with Reach=none. This stack covers all the table's types, and may need the rest of
# the ten managed policies that an IAM role can have.
";

/// The names that a template's parameters default to.
pub struct Installation<'a> {
    pub stack_name: &'a str,
    pub owner: &'a str,
    pub member_role: &'a str,
    /// True if the table has `accounts`.
    pub is_hub: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the rights for this table do not fit in the ten managed policies of an IAM role; \
     select whole services with globs such as \"glue:*\", which need less room"
)]
pub struct TooLarge;

#[derive(Default)]
struct Template {
    parameters: Map<String, Value>,
    conditions: Map<String, Value>,
    resources: Map<String, Value>,
    outputs: Map<String, Value>,
}

/// The template for the account and region that the function runs in.
pub fn own_template(needs: &Needs, installation: &Installation) -> Result<String, TooLarge> {
    let import = |name: &str| json!({"Fn::ImportValue": substituted(&format!("${{MainStackName}}-{name}"))});
    let mut template = Template { outputs: needs.as_outputs(), ..Template::default() };
    template.parameter("MainStackName", Some(installation.stack_name), "The name of tagwright's main stack.");
    let [read, api_read] = apart_from_apis(&needs.read);
    let [written, api_written] = apart_from_apis(&needs.written);
    let [watched, api_watched] = apart_from_apis(&needs.watched);

    let roles = json!([import("FunctionRole")]);
    let places = if installation.is_hub { Places::EveryRegion } else { Places::OwnRegion };
    let [documents] = fitting(places, POLICIES_ON_A_ROLE, |precision| {
        [[rights::reads(read_grants(&read, &written), precision), rights::writes(&written, precision)].concat()]
    })?;
    template.managed_policies("Rights", None, documents, &roles);
    if !api_read.is_empty() {
        template.switch("TagApis", "TagsApis", false, "Whether to include API Gateway. Set it on the main stack too.");
        let statements = [api_reads(&api_read), rights::writes(&api_written, Precision::Exact)].concat();
        template.inline_policy("ApiRights", "TagsApis", rights::policy(&statements, places), &roles);
    }

    let target =
        json!({"Id": "Function", "Arn": import("Function"), "DeadLetterConfig": {"Arn": import("BusDeadLetters")}});
    template.event_rules("", &watched, None, &target);
    template.event_rules("Api", &api_watched, Some("TagsApis"), &target);
    let [always, with_apis] = forwarded_sources();
    let sources = &events::sources(&watched) - &(&always | &with_apis);
    let has_members = installation.is_hub && !sources.is_empty();
    if has_members {
        template.switch("IsHub", "HasMemberBus", true, "Whether the main stack has OrganizationId or OtherRegions.");
        for (number, pattern) in (1..).zip(events::forwarded_calls(&Vec::from_iter(&sources))) {
            let mut rule = events::Rule { name: String::new(), pattern }.as_resource(Some("HasMemberBus"), &target);
            rule["Properties"]["EventBusName"] = import("MemberBus");
            template.resources.insert(format!("MemberEvents{number}"), rule);
        }
    }

    // Every rule is named `OWNER-reach-…`, because the main stack lets such rules use its dead-letter queue. The names
    // also let one Lambda permission cover all of a bus's rules. A function's policy has no room for a permission for
    // each rule.
    let with_owner = |text: &str| json!({"Fn::Sub": [text, {"Owner": import("Owner")}]});
    for (id, rule) in template.resources.iter_mut().filter(|(_, each)| each["Type"] == "AWS::Events::Rule") {
        // Every type that is written has a rule. The main stack exports its journal only with Journal=true, so this
        // import keeps the rights to write from being deployed without a journal.
        rule["Properties"]["Description"] =
            json!({"Fn::Sub": ["Changes are recorded in ${Table}", {"Table": import("JournalTable")}]});
        rule["Properties"]["Name"] = with_owner(&format!("${{Owner}}-reach-{id}"));
    }
    let permission = |condition, bus: &str| {
        let rules =
            format!("arn:${{AWS::Partition}}:events:${{AWS::Region}}:${{AWS::AccountId}}:rule/{bus}${{Owner}}-reach-*");
        let properties = json!({
            "Action": "lambda:InvokeFunction",
            "FunctionName": import("Function"),
            "Principal": "events.amazonaws.com",
            "SourceArn": with_owner(&rules),
        });
        resource("AWS::Lambda::Permission", condition, properties)
    };
    if !needs.watched.is_empty() {
        template.resources.insert("Permission".into(), permission(None, ""));
    }
    if has_members {
        template.resources.insert("MemberPermission".into(), permission(Some("HasMemberBus"), "${Owner}-members/"));
    }
    Ok(template.text(OWN_HEADER, "Gives tagwright's function the rights and events for the types in its rules table."))
}

/// The template for the other accounts and regions of a hub.
pub fn member_template(needs: &Needs, installation: &Installation) -> Result<String, TooLarge> {
    const SAME: &str = "The same as for the member stack.";
    let mut template = Template { outputs: needs.as_outputs(), ..Template::default() };
    template.parameter("HubAccountId", None, SAME);
    template.parameter("HubRegion", None, SAME);
    template.parameter("MemberRole", Some(installation.member_role), SAME);
    let in_hubs_account = equals(reference("AWS::AccountId"), reference("HubAccountId"));
    let in_hubs_region = equals(reference("AWS::Region"), reference("HubRegion"));
    template.conditions.insert("HasRoles".into(), json!({"Fn::And": [in_hubs_region, {"Fn::Not": [in_hubs_account]}]}));

    let [read, api_read] = apart_from_apis(&[&needs.read[..], &needs.read_by_audits].concat());
    let [written, api_written] = apart_from_apis(&needs.written);
    let [watched, api_watched] = apart_from_apis(&needs.watched);
    let writer = json!([reference("MemberRole")]);
    let both_roles = json!([reference("MemberRole"), substituted("${MemberRole}-reader")]);
    // The member stack gives each role one managed policy of its own.
    let [reads, writes] = fitting(Places::EveryRegion, POLICIES_ON_A_ROLE - 1, |precision| {
        [rights::reads(read_grants(&read, &written), precision), rights::writes(&written, precision)]
    })?;
    template.managed_policies("Reads", Some("HasRoles"), reads, &both_roles);
    template.managed_policies("Writes", Some("HasRoles"), writes, &writer);
    let with_apis = |condition: &str| json!({"Fn::And": [{"Condition": condition}, {"Condition": "TagsApis"}]});
    if !api_read.is_empty() {
        template.switch("TagApis", "TagsApis", false, "Whether to include API Gateway. Set it on the hub too.");
        template.conditions.insert("GrantsApis".into(), with_apis("HasRoles"));
        let document = rights::policy(&api_reads(&api_read), Places::EveryRegion);
        template.inline_policy("ApiReads", "GrantsApis", document, &both_roles);
    }
    if !api_written.is_empty() {
        let document = rights::policy(&rights::writes(&api_written, Precision::Exact), Places::EveryRegion);
        template.inline_policy("ApiWrites", "GrantsApis", document, &writer);
        template.conditions.insert("ForwardsApis".into(), with_apis("Forwards"));
    }

    if !needs.watched.is_empty() {
        template.parameter("Owner", Some(installation.owner), SAME);
        template.parameter("PermissionsBoundary", Some(""), SAME);
        let is_the_hub = json!({"Fn::And": [in_hubs_account, in_hubs_region]});
        template.conditions.insert("Forwards".into(), json!({"Fn::Not": [is_the_hub]}));
        let has_no_boundary = equals(reference("PermissionsBoundary"), "".into());
        template.conditions.insert("HasBoundary".into(), json!({"Fn::Not": [has_no_boundary]}));
        template.resources.insert("ForwardingRole".into(), forwarding_role());
    }
    template.event_rules("", &watched, Some("Forwards"), &hub_target());
    template.event_rules("Api", &api_watched, Some("ForwardsApis"), &hub_target());
    Ok(template.text(MEMBER_HEADER, "Gives tagwright's hub the rights and events for the types in its rules table."))
}

/// Returns the other types, and then API Gateway's. The rights for API Gateway depend on the parameter `TagApis`. They
/// are always scoped by ARN, because `apigateway:GET` on everything would also reveal API keys.
fn apart_from_apis(types: &[&'static Type]) -> [Vec<&'static Type>; 2] {
    let (apis, others) = types.iter().partition(|kind| kind.taggable.needs_tag_apis);
    [others, apis]
}

fn api_reads(types: &[&Type]) -> Vec<Statement> {
    rights::exactly(types.iter().flat_map(|kind| kind.read_grants()))
}

fn read_grants(read: &[&Type], written: &[&Type]) -> Vec<Grant> {
    let mut grants: Vec<_> = read.iter().flat_map(|kind| kind.read_grants()).collect();
    // The Recycle Bin's rules select resources by tag, so the backup guard reads them.
    if written.iter().any(|kind| kind.taggable.recycle_bin_type.is_some()) {
        let rules = "arn:${Partition}:rbin:${Region}:${Account}:rule/*";
        grants.push(Grant { actions: vec!["rbin:ListRules"], resources: vec!["*".into()] });
        grants.push(Grant { actions: vec!["rbin:GetRule"], resources: vec![rules.into()] });
    }
    grants
}

/// Returns the policies at the highest precision that needs no more than `limit` policies in total. Each list of
/// statements gets its own policies.
fn fitting<const N: usize>(
    places: Places,
    limit: usize,
    statements: impl Fn(Precision) -> [Vec<Statement>; N],
) -> Result<[Vec<Value>; N], TooLarge> {
    for precision in [Precision::Exact, Precision::ExactWrites, Precision::AllButOthers, Precision::AnyListing] {
        let documents = statements(precision).map(|statements| match precision {
            Precision::Exact => rights::policies(&statements, places),
            _ => rights::merged_policies(&statements),
        });
        if documents.iter().map(Vec::len).sum::<usize>() <= limit {
            return Ok(documents);
        }
    }
    Err(TooLarge)
}

fn equals(one: Value, other: Value) -> Value {
    json!({"Fn::Equals": [one, other]})
}

fn forwarding_role() -> Value {
    // `PermissionsBoundary` may be an ARN or a policy's name. Append an ARN that is built as if it were a name, and
    // then take the first ARN in the text. That is the parameter itself if it was an ARN, and the built ARN if it was a
    // name.
    let both = "${PermissionsBoundary}arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}";
    let first = json!({"Fn::Select": [1, {"Fn::Split": ["arn:", substituted(both)]}]});
    let policy = |statement: Value| json!({"Version": "2012-10-17", "Statement": [statement]});
    let trust =
        json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "events.amazonaws.com"}});
    let forward = json!({"Effect": "Allow", "Action": "events:PutEvents", "Resource": hub_target()["Arn"]});
    let properties = json!({
        "AssumeRolePolicyDocument": policy(trust),
        "PermissionsBoundary": only_if("HasBoundary", json!({"Fn::Sub": ["arn:${Rest}", {"Rest": first}]})),
        "Policies": [{"PolicyName": "forward", "PolicyDocument": policy(forward)}],
    });
    resource("AWS::IAM::Role", Some("Forwards"), properties)
}

impl Template {
    fn parameter(&mut self, name: &str, default: Option<&str>, description: &str) {
        let mut parameter = json!({"Type": "String", "Description": description});
        if let Some(default) = default {
            parameter["Default"] = default.into();
        }
        self.parameters.insert(name.into(), parameter);
    }

    /// Adds a parameter that is true or false, and the condition that tests it.
    fn switch(&mut self, name: &str, condition: &str, default: bool, description: &str) {
        self.parameter(name, Some(&default.to_string()), description);
        self.parameters[name]["AllowedValues"] = json!(["true", "false"]);
        self.conditions.insert(condition.into(), equals(reference(name), "true".into()));
    }

    fn managed_policies(&mut self, name: &str, condition: Option<&str>, documents: Vec<Value>, roles: &Value) {
        for (number, document) in (1..).zip(documents) {
            let properties = json!({"Roles": roles, "PolicyDocument": document});
            self.resources
                .insert(format!("{name}{number}"), resource("AWS::IAM::ManagedPolicy", condition, properties));
        }
    }

    /// An inline policy does not count towards the limit on managed policies.
    fn inline_policy(&mut self, name: &str, condition: &str, document: Value, roles: &Value) {
        let properties = json!({"PolicyName": format!("tagwright-{name}"), "Roles": roles, "PolicyDocument": document});
        self.resources.insert(name.into(), resource("AWS::IAM::Policy", Some(condition), properties));
    }

    fn event_rules(&mut self, name: &str, types: &[&Type], condition: Option<&str>, target: &Value) {
        for rule in events::rules(types) {
            self.switch("DriftRepair", "RepairsDrift", true, "Whether to react when someone else changes a tag.");
            self.resources.insert(format!("{name}{}", rule.name), rule.as_resource(condition, target));
        }
    }

    fn text(self, header: &str, description: &str) -> String {
        let mut text = format!("{header}AWSTemplateFormatVersion: \"2010-09-09\"\nDescription: {description}\n");
        let sections = [
            ("Parameters", self.parameters),
            ("Conditions", self.conditions),
            ("Resources", self.resources),
            ("Outputs", self.outputs),
        ];
        for (name, entries) in sections.iter().filter(|(_, entries)| !entries.is_empty()) {
            text += &format!("\n{name}:\n{}", indented(&spaced_yaml(entries)));
        }
        text
    }
}
