//! The buckets and snapshot policies of a CloudFormation template.

use super::Import;
use super::intrinsics::Intrinsics;
use super::notation::Notation;
use super::obstacle::At;
use crate::document::{Node, quoted};

const BUCKET: &str = "AWS::S3::Bucket";
const POLICY: &str = "AWS::DLM::LifecyclePolicy";
const RESOURCE_KEYS: [&str; 9] = [
    "Type",
    "Properties",
    "Condition",
    "DependsOn",
    "Metadata",
    "DeletionPolicy",
    "UpdateReplacePolicy",
    "UpdatePolicy",
    "CreationPolicy",
];

/// Misplaced and misspelt rules count too, so that they are refused and not lost.
fn may_have_rules(resource: &Node) -> bool {
    let places = [resource.get("Properties"), Some(resource)];
    let mut keys = places.into_iter().flatten().filter_map(Node::entries).flatten().map(|(key, _)| key.key());
    keys.any(|key| key.to_lowercase().contains("lifecycle") || key.starts_with("Fn::") || key == "Rules")
}

impl Import<'_> {
    pub(super) fn cloudformation(&mut self, file: usize, root: &Node) {
        let budget = self.budget.clone();
        let template = Intrinsics { file, root, variables: self.job.variables, budget: &budget };
        let names = self.job.variables.iter().map(|(name, _)| name.as_str());
        self.known_variables.extend(names.filter(|name| template.can_be_given(name)));
        for (id, resource) in root.get("Resources").and_then(Node::entries).unwrap_or_default() {
            let at = At::node(file, id);
            let kind = resource.get("Type").and_then(Node::text).unwrap_or_default();
            let is_kind_of = |service| kind.to_lowercase().starts_with(service);
            if kind == BUCKET
                && let Some(tags) = resource.get("Properties").and_then(|properties| properties.get("Tags"))
            {
                self.found.tagged_buckets.push(At::node(file, tags));
            }
            if id.key().starts_with("Fn::") {
                let mend = "import the processed template, from `aws cloudformation get-template`";
                self.error(at, format!("{} may hide buckets and policies", quoted(id.key())), mend);
            } else if kind == "AWS::CloudFormation::Stack" {
                self.note(at, "a nested stack is not looked into", "import its template too");
            } else if kind == POLICY || kind == BUCKET && may_have_rules(resource) {
                self.stack_resource(&template, id, kind, resource);
            } else if is_kind_of("aws::dlm") || is_kind_of("aws::s3") && may_have_rules(resource) {
                let at = At::node(file, resource.get("Type").unwrap_or(id));
                let message = format!("the table cannot express the rules of {}", quoted(kind));
                self.error(at, message, "correct the type, or leave this resource out");
            }
        }
    }

    fn stack_resource(&mut self, template: &Intrinsics, id: &Node, kind: &str, node: &Node) {
        let at = At::node(template.file, id);
        let resource = template.value(node);
        if self.budget.spend_on_reading(&resource).is_err() {
            return;
        }
        self.check_keys(&resource, "this resource", &RESOURCE_KEYS);
        if let Some(name) = node.get("Condition") {
            let holds = template.condition(name);
            match holds.as_bool() {
                Some(true) => {}
                Some(false) => {
                    let message = "with these parameters this resource's condition does not hold, so it is left out";
                    return self.note(at, message, "if it is deployed, check the parameters that the condition uses");
                }
                None => return self.refuse(&holds, "the resource's condition", "true or false"),
            }
        }
        let properties = resource.get("Properties").unwrap_or(&resource);
        if kind == POLICY {
            return self.policy(id.key(), properties, Notation::Api, &[]);
        }
        self.check_lifecycle_keys(properties, "LifecycleConfiguration");
        let size = "TransitionDefaultMinimumObjectSize";
        if let Some(configuration) = self.inner(properties, "LifecycleConfiguration", &["Rules", size]) {
            self.minimum_size(configuration, size);
            // The name that CloudFormation picks is what a Ref of the bucket gives.
            let name = properties.get("BucketName").cloned().unwrap_or_else(|| template.reference(id.key(), at));
            self.add_bucket(id.key(), at, Some(&name), &self.each(configuration, "Rules"), Notation::CloudFormation);
        }
    }
}
