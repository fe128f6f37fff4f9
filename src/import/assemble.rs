//! Collects what the sources give, and makes one tidy, valid table of it.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::Import;
use super::lifecycle::Dialect;
use super::strict::{literal, present};
use super::value::{At, Val};
use crate::document::{Severity, emit, quoted};
use crate::events::is_bucket_name;
use crate::table::Table;

#[derive(Default)]
pub struct Found {
    buckets: Vec<BucketRules>,
    nodes: Vec<Value>,
    policies: Vec<Value>,
    /// Each section's rule names.
    names: HashSet<(&'static str, String)>,
}

struct BucketRules {
    label: String,
    at: At,
    name: Option<Val>,
    rules: Vec<Value>,
}

impl Import<'_> {
    /// A name that every section and DLM accept, and that is not taken.
    fn name(&mut self, section: &'static str, label: &str) -> String {
        let words =
            label.split(|c: char| !(c.is_ascii_alphanumeric() || " _-".contains(c))).filter(|word| !word.is_empty());
        let base: String = words.collect::<Vec<_>>().join("-").trim().chars().take(100).collect();
        let base = if base.is_empty() { "imported".into() } else { base };
        let mut candidates = (1..).map(|number| if number == 1 { base.clone() } else { format!("{base}-{number}") });
        candidates.find(|name| self.found.names.insert((section, name.clone()))).unwrap_or_default()
    }

    /// Holds one part to the table's own validation, so that its findings point at the source.
    fn validate(&mut self, at: At, section: &str, rule: &Value) -> bool {
        let table = Table::parse(&json!({"version": 1, section: rule}).to_string(), self.owner);
        let valid = table.is_ok();
        for finding in table.map_or_else(|mistakes| mistakes, |table| table.warnings).iter() {
            match finding.severity {
                Severity::Error => {
                    self.error(at, format!("the table cannot hold this: {}", finding.message), &finding.mend)
                }
                Severity::Warning => self.note(at, &finding.message, &finding.mend),
            }
        }
        valid
    }

    pub(super) fn add_bucket(&mut self, label: &str, at: At, name: Option<&Val>, sources: &[&Val], dialect: Dialect) {
        let mut rules = Vec::<Value>::new();
        for source in sources {
            let id = ["id", "ID", "Id"].into_iter().find_map(|key| source.get(key)?.as_text());
            if id.is_some_and(|id| self.owner.table_id(&id).is_some()) {
                self.note(
                    source.at,
                    "this rule is tagwright's own, and is left out",
                    "it comes from the table that you already have",
                );
                continue;
            }
            let Some(rule) = self.lifecycle_rule(source, dialect).map(Value::Object) else { continue };
            if rules.contains(&rule)
                || !self.validate(source.at, "buckets", &json!({"name": "imported", "lifecycle": rule}))
            {
                continue;
            }
            if rules.iter().any(|other| other["id"] == rule["id"]) {
                self.error(source.at, format!("two different rules have the id {}", rule["id"]), "rename one");
            }
            rules.push(rule);
        }
        if !rules.is_empty() {
            self.found.buckets.push(BucketRules { label: label.into(), at, name: name.cloned(), rules });
        }
    }

    /// A misspelt or misplaced key among a bucket's many others would lose its rules in silence.
    pub(super) fn check_lifecycle_keys(&mut self, bucket: &Val, right: &[&str]) {
        if bucket.is_unresolved() {
            self.refuse::<()>(bucket, "this bucket", "a block");
        }
        let suspect = |key: &str| {
            key.to_lowercase().contains("lifecycle") || key.starts_with("Fn::") || matches!(key, "Rules" | "rule")
        };
        for (key, value) in bucket.entries().iter().filter(|(key, _)| suspect(key) && !right.contains(&key.as_str())) {
            self.error(
                value.at,
                format!("unknown or misplaced key {} in this bucket", quoted(key)),
                format!("its rules go in `{}`", right[0]),
            );
        }
    }

    pub(super) fn minimum_size(&mut self, place: &Val, key: &str) {
        if let Some(size) = place.get(key).filter(|size| size.as_text().as_deref() == Some("varies_by_storage_class")) {
            let message = format!("the table cannot express `{key}`: tagwright keeps whatever a bucket has");
            self.note(size.at, message, "deleting the bucket's whole lifecycle configuration resets it to 128 KB");
        }
    }

    pub(super) fn add_nodes(&mut self, label: &str, at: At, facts: Value, tags: Value) {
        if self.found.nodes.iter().any(|other| other["match"] == facts && other["tags"] != tags) {
            self.error(
                at,
                "two activations have this name and different tags",
                "import `terraform show -json`, which has their ids",
            );
        }
        let rule = json!({"name": self.name("managed_instances", label), "match": facts, "tags": tags});
        self.validate(at, "managed_instances", &rule);
        self.found.nodes.push(rule);
    }

    pub(super) fn add_policy(&mut self, label: &str, at: At, fields: Map<String, Value>, region: Option<String>) {
        let name = self.name("snapshot_policies", label);
        let mut policy =
            present([("name", Some(name.as_str().into())), ("match", region.map(|region| json!({"region": region})))]);
        policy.extend(fields.into_iter().filter(|(key, value)| key != "description" || *value != name));
        let policy = policy.into();
        self.validate(at, "snapshot_policies", &policy);
        self.found.policies.push(policy);
    }

    /// Buckets with the same rules share one rule of the table.
    fn bucket_rules(&mut self, glob: Option<&str>) -> Vec<Value> {
        let buckets = std::mem::take(&mut self.found.buckets);
        let is_named =
            |bucket: &BucketRules| bucket.name.as_ref().is_some_and(|name| !name.is_unresolved() && !name.is_blank());
        let unnamed = buckets.iter().filter(|bucket| !is_named(bucket)).count();
        if let (Some(_), [_, second, ..]) = (glob.filter(|_| unnamed != 1), &buckets[..]) {
            self.error(
                second.at,
                "several buckets have rules here, so --bucket could give one bucket's rules to another",
                "import them one at a time",
            );
        }
        let (mut rules, mut seen) = (Vec::<Value>::new(), HashSet::new());
        for bucket in &buckets {
            let name = match (glob.filter(|_| buckets.len() == 1 || !is_named(bucket)), &bucket.name) {
                (Some(glob), _) => literal(glob),
                (None, Some(name)) if is_named(bucket) => match self.scalar(name, "the bucket's name") {
                    Some(text) if text.ends_with("--x-s3") => self.refuse(
                        name,
                        "the bucket",
                        "a general purpose one; the table cannot express directory buckets",
                    ),
                    Some(text) if !is_bucket_name(&text) => self.refuse(name, "the bucket", "given by its name"),
                    text => text,
                }
                .into(),
                (None, name) => {
                    let why = match name.as_ref().map(|name| &name.kind) {
                        Some(super::value::Kind::Unknown(why) | super::value::Kind::Invalid(why)) => why,
                        _ => "the source does not name it",
                    };
                    self.error(
                        bucket.at,
                        format!("the bucket that these rules are for is not known: {why}"),
                        "name it with --bucket GLOB",
                    );
                    continue;
                }
            };
            if !seen.insert(name.to_string()) {
                self.error(
                    bucket.at,
                    format!("the bucket {name} has two lifecycle configurations, and each would replace the other"),
                    "keep one",
                );
            }
            match rules.iter_mut().find(|rule| rule["lifecycle"].as_array() == Some(&bucket.rules)) {
                Some(twin) => {
                    let earlier = twin["match"]["name"].take();
                    twin["match"]["name"] = earlier.as_array().cloned().unwrap_or(vec![earlier]).into_iter().chain([name]).collect();
                }
                None => rules.push(json!({"name": self.name("buckets", &bucket.label), "match": {"name": name}, "lifecycle": bucket.rules})),
            }
        }
        rules
    }

    /// A kind that the sources lack gets no section, since an empty one would prune.
    pub(super) fn table(&mut self, glob: Option<&str>) -> Option<String> {
        let sections = present([
            ("buckets", Some(self.bucket_rules(glob).into())),
            ("managed_instances", Some(std::mem::take(&mut self.found.nodes).into())),
            ("snapshot_policies", Some(std::mem::take(&mut self.found.policies).into())),
        ]);
        let sections: String =
            sections.into_iter().map(|(name, rules)| format!("\n{}", emit::yaml(&json!({name: rules})))).collect();
        (!sections.is_empty()).then(|| format!("version: 1\n{sections}"))
    }
}
