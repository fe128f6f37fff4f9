//! Converts an AWS Organizations tag policy into rules.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Import;
use super::strict::one_or_list;
use crate::document::emit::escaped;
use crate::document::{Diagnostics, Node, quoted};
use crate::model::tags::{self, Characters};
use crate::table::KindId;
use crate::table::tag_policy::{PolicyKey, TagPolicy, is_whole_service, kinds_named};
use crate::table::type_names::{self, NEWEST_EDITION};

/// The policy's own JSON, if the file is the AWS CLI's description of a policy.
pub fn described_content(root: &Node) -> Option<&str> {
    let effective = || root.get("EffectivePolicy")?.get("PolicyContent");
    effective().or_else(|| root.get("Policy")?.get("Content"))?.text()
}

pub fn is_tag_policy(root: &Node) -> bool {
    matches!(root.entries(), Some([(key, _)]) if key.key() == "tags")
}

impl Import<'_> {
    pub(super) fn tag_policy(&mut self, file: usize, root: &Node) {
        let mut findings = Diagnostics::default();
        for key in TagPolicy::read(root, &mut findings).keys {
            if !self.found.policy_keys.insert(tags::folded(&key.key)) && findings.errors_raised() == 0 {
                let fix = "AWS merges policies by where they are attached, so import the output of \
                    `aws organizations describe-effective-policy --policy-type TAG_POLICY`";
                findings.error(key.span, format!("another file also has a policy for {}", quoted(&key.key)), fix);
            }
            let rules = [self.spelling_rule(&key, &mut findings), self.requiring_rule(&key, &mut findings)];
            self.found.tag_rules.extend(rules.into_iter().flatten());
        }
        self.errors += findings.errors_raised();
        self.files[file].findings = findings.with(&self.files[file].findings);
    }

    fn spelling_rule(&mut self, key: &PolicyKey, findings: &mut Diagnostics) -> Option<Value> {
        let mut rule = json!({"name": self.name("resources", &key.key), "types": "*"});
        let is_owned = self.job.owner.is_own_key(&key.key) || tags::is_a_controllers(&key.key);
        match tags::check_key(&key.key, Characters::Common) {
            Ok(()) if !is_owned => {
                rule["rename_tags"] = json!({"to": key.key});
                let renames = value_renames(key, findings);
                if !renames.is_empty() {
                    rule["rename_values"] = renames.into();
                }
            }
            refusal => {
                let cause = refusal.err().map_or("a controller or tagwright owns it".into(), |(message, _)| message);
                let message = format!("other spellings of {} are not renamed, because {cause}", quoted(&key.key));
                findings.warn(key.span, message, "add a rule for the types that have this tag, if you need one");
            }
        }
        if let Some(globs) = key.value_globs() {
            let patterns: Vec<_> = globs.iter().map(|glob| escaped(glob.text())).collect();
            rule["allow_values"] = json!({escaped(&key.key): patterns});
        }
        (rule.get("rename_tags").or(rule.get("allow_values")).is_some()).then_some(rule)
    }

    fn requiring_rule(&mut self, key: &PolicyKey, findings: &mut Diagnostics) -> Option<Value> {
        let mut types = BTreeSet::new();
        for (entry, span) in &key.required_for {
            let names = types_for(entry);
            if names.is_empty() {
                let message = format!("tagwright has no type for {}, so the tag is not required there", quoted(entry));
                findings.warn(*span, message, "`tagwright types` lists the types that it has");
            }
            types.extend(names);
        }
        if types.is_empty() {
            return None;
        }
        let name = self.name("resources", &format!("require {}", key.key));
        let types = one_or_list(types.into_iter().map(Value::from).collect());
        Some(json!({"name": name, "types": types, "require_tags": {escaped(&key.key): "*"}}))
    }
}

/// A rename for each allowed value, which corrects that value's case.
fn value_renames(key: &PolicyKey, findings: &mut Diagnostics) -> Vec<Value> {
    let values: BTreeSet<&String> = key.exact_values().collect();
    let mut renames = Vec::new();
    for value in &values {
        // If the policy allows both `prod` and `Prod`, neither is wrong.
        let has_a_twin = values.iter().any(|other| other != value && tags::same_letters(other.trim(), value.trim()));
        if has_a_twin || value.to_lowercase() == value.to_uppercase() {
            continue;
        }
        match tags::check_value(&key.key, value, Characters::Common) {
            Ok(()) => renames.push(json!({"tag": key.key, "to": value})),
            Err((message, _)) => findings.warn(
                key.span,
                format!("the case of {} is not corrected, because on most types {message}", quoted(value)),
                "add a `rename_values` for the types that accept this value, if you need one",
            ),
        }
    }
    renames
}

/// The entries for a rule's `types`. A whole service becomes a glob, so that a type which a region lacks is no failure.
fn types_for(entry: &str) -> Vec<String> {
    let mut kinds = kinds_named(entry);
    let mut names = Vec::new();
    if is_whole_service(entry) {
        let glob = format!("{}:*", entry.split(':').next().unwrap_or_default());
        if let Ok(selected) = type_names::select(&[&glob], NEWEST_EDITION) {
            kinds.retain(|kind| !selected.kinds.contains(kind));
            names.push(glob);
        }
        kinds.retain(|kind| kind.spec().taggable.is_some_and(|taggable| !taggable.by_name_only));
    }
    names.extend(kinds.into_iter().filter_map(KindId::type_name).map(String::from));
    names
}
