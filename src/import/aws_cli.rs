//! Imports S3 lifecycle configurations and DLM policies from the JSON that the AWS CLI accepts or prints. The JSON may
//! be a whole request or response, such as `{"Policy": {…}}`, or just the object inside it.

use super::Import;
use super::notation::Notation;
use super::value::Val;

const MINIMUM_SIZE: &str = "TransitionDefaultMinimumObjectSize";
const READ_ONLY: [&str; 5] = ["PolicyId", "PolicyArn", "StatusMessage", "DateCreated", "DateModified"];

fn has_any(value: &Val, keys: &[&str]) -> bool {
    keys.iter().any(|key| value.get(key).is_some())
}

impl Import<'_> {
    /// Imports a document of AWS CLI JSON. Returns false if it is neither a lifecycle configuration nor a DLM policy.
    /// `label` becomes the name of the table rule when the document supplies no name.
    pub(super) fn aws_cli(&mut self, label: &str, root: &Val) -> bool {
        let is_rule = |value: &Val| has_any(value, &["Status", "Filter", "Expiration", "Transitions"]);
        if has_any(root, &["LifecycleConfiguration", "Rules"]) {
            self.configuration(label, root);
        } else if is_rule(root) || root.items().first().is_some_and(is_rule) {
            self.configuration(label, &Val::map(root.at, [("Rules".into(), root.clone())]));
        } else if let Some(key) = ["Policy", "Policies"].into_iter().find(|key| root.get(key).is_some()) {
            self.check_keys(root, "this file", &[key, "ResponseMetadata"]);
            for policy in self.each(root, key) {
                self.api_policy(label, policy);
            }
        } else if has_any(root, &["PolicyDetails", "ExecutionRoleArn", "DefaultPolicy"]) {
            self.api_policy(label, root);
        } else if has_any(root, &["Schedules", "TargetTags", "PolicyType", "PolicyLanguage"]) {
            self.api_policy(label, &Val::map(root.at, [("PolicyDetails".into(), root.clone())]));
        } else if !root.items().is_empty() {
            return root.items().iter().all(|item| self.aws_cli(label, item));
        } else {
            return false;
        }
        true
    }

    fn configuration(&mut self, label: &str, root: &Val) {
        let inner = self.spelling(root, &["Rules", "LifecycleConfiguration"]);
        let known = [inner, "Bucket", MINIMUM_SIZE, "ExpectedBucketOwner", "ChecksumAlgorithm", "ResponseMetadata"];
        self.check_keys(root, "this lifecycle configuration", &known);
        let holder = if inner == "Rules" { Some(root) } else { self.inner(root, inner, &["Rules"]) };
        self.minimum_size(root, MINIMUM_SIZE);
        let rules = holder.map(|holder| self.each(holder, "Rules")).unwrap_or_default();
        self.add_bucket(label, root.at, root.get("Bucket"), &rules, Notation::Api);
    }

    fn api_policy(&mut self, label: &str, policy: &Val) {
        let tagged_name = policy.get("Tags").and_then(|tags| tags.get(&self.job.owner.policy_key()));
        let name = tagged_name.or(policy.get("Description")).and_then(Val::as_text).filter(|name| name.len() <= 64);
        self.policy(name.as_deref().unwrap_or(label), policy, Notation::Api, &READ_ONLY);
    }
}
