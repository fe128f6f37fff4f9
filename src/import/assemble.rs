//! Collects the rules and policies from all source files, and writes them as one valid rules table.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::Import;
use super::findings::Imported;
use super::lifecycle::SourceRule;
use super::notation::Notation;
use super::obstacle::At;
use super::strict::{TableFields, literal, one_or_list, present};
use super::value::Val;
use crate::document::{Limits, emit, printable, quoted};
use crate::kinds::buckets::consent::limits_for;
use crate::kinds::buckets::names::{is_bucket_name, is_directory_bucket};
use crate::kinds::buckets::{Expiry, LifecycleRule, MAX_RULES};
use crate::kinds::policies::read::MAX_POLICIES;
use crate::table::type_names::NEWEST_EDITION;

#[derive(Default)]
pub struct Found {
    buckets: Vec<SourceBucket>,
    nodes: Vec<Value>,
    policies: Vec<Value>,
    /// The rules for the `resources` section, which come from tag policies.
    pub tag_rules: Vec<Value>,
    /// The keys of those policies, in lower case.
    pub policy_keys: HashSet<String>,
    /// Rules that have not been validated yet. Validation is slow, so it runs last, and is skipped if the generated
    /// table is too large anyway.
    unchecked: Vec<Imported>,
    /// The source position and JSON of each rule in `unchecked`. A block with `count` can produce the same rule many
    /// times, and this set ensures that the rule is validated only once.
    queued: HashSet<(At, String)>,
    /// The rule names that are already taken, keyed by table section and name. The value is the last suffix given to a
    /// duplicate of the name. For example, once `logs-2` exists, the value for `logs` is 2.
    names: HashMap<(&'static str, String), usize>,
    /// The tags of each SSM activation, keyed by the `match` clause that selects its nodes.
    node_tags: HashMap<String, Value>,
    /// Where the source files set tags on a bucket. Bucket tags are not imported, so the user gets a warning.
    pub tagged_buckets: Vec<At>,
}

struct SourceBucket {
    label: String,
    at: At,
    name: Option<Val>,
    rules: Vec<SourceRule>,
}

impl SourceBucket {
    fn known_name(&self) -> Option<&Val> {
        self.name.as_ref().filter(|name| !name.is_unresolved() && !name.is_blank())
    }
}

/// Buckets with identical lifecycle rules. They share one rule in the rules table.
struct BucketGroup<'b> {
    first: &'b SourceBucket,
    names: Vec<Value>,
}

/// The number of spaces before a lifecycle rule's dash in the generated YAML.
const RULE_INDENT: usize = 6;

/// Returns an explanation if another rule expires the same objects sooner than `rule` does. The rules table rejects
/// such a pair, so the caller writes `rule` as a comment.
fn overridden_expiry(rule: &LifecycleRule, others: &[Expiry]) -> Option<String> {
    let long = Expiry::of(rule)?;
    let short = others.iter().find(|short| short.undercuts_by_mistake(&long))?;
    // Each rule may override the other: for example, one deletes current objects sooner, and the other deletes
    // noncurrent versions sooner. Keep the rule whose ID sorts first, so that only one of the two is commented out.
    if long.undercuts_by_mistake(short) && rule.id() < short.rule.id() {
        return None;
    }
    let other = quoted(short.rule.id());
    Some(if rule.deletes_more_than(Some(short.rule)) {
        format!("S3 never applied its expiry to some objects, because the rule {other} deletes them sooner")
    } else {
        format!("S3 never applied its expiry, because the rule {other} deletes its objects sooner")
    })
}

/// Returns `value` as YAML, without the first `skipped` lines. This is a way to get indented YAML: for example, pass
/// `{"buckets": [rule]}` and skip the `buckets:` line.
fn yaml_without_lines(skipped: usize, value: &Value) -> String {
    emit::yaml(value).split_inclusive('\n').skip(skipped).collect()
}

impl Import<'_> {
    /// Turns `label` into a rule name that is unique in `section`, and valid both in the rules table and in DLM.
    pub(super) fn name(&mut self, section: &'static str, label: &str) -> String {
        let words =
            label.split(|c: char| !(c.is_ascii_alphanumeric() || " _-".contains(c))).filter(|word| !word.is_empty());
        let base: String = words.collect::<Vec<_>>().join("-").trim().chars().take(100).collect();
        let base = if base.is_empty() { "imported".into() } else { base };
        let mut name = base.clone();
        while self.found.names.contains_key(&(section, name.clone())) {
            let count = self.found.names.entry((section, base.clone())).or_default();
            *count += 1;
            name = format!("{base}-{count}");
        }
        self.found.names.insert((section, name.clone()), 1);
        name
    }

    fn check_later(&mut self, section: &'static str, mut rule: Value, source: &Val) {
        rule["name"] = "imported".into();
        if self.found.queued.insert((source.at, rule.to_string())) {
            self.found.unchecked.push(Imported { section, rule, source: source.clone() });
        }
    }

    pub(super) fn add_bucket(&mut self, label: &str, at: At, name: Option<&Val>, sources: &[&Val], notation: Notation) {
        if let Some(extra) = sources.get(MAX_RULES) {
            return self.error(
                extra.at,
                format!("S3's limit is {MAX_RULES} lifecycle rules per bucket"),
                "remove or merge some rules",
            );
        }
        let mut rules = Vec::new();
        let mut by_id = HashMap::new();
        for &source in sources {
            let id = source.get(&notation.key("id"));
            if id.and_then(Val::as_text).is_some_and(|id| self.job.owner.table_id(&id).is_some()) {
                let fix = "no action is needed, because your existing rules table already defines it";
                self.note(source.at, "tagwright created this lifecycle rule, so it is not imported", fix);
                continue;
            }
            let Some(rule) = self.lifecycle_rule(source, notation) else { continue };
            match by_id.insert(rule.fields["id"].clone(), rule.fields.clone()) {
                Some(earlier) if earlier == rule.fields => continue,
                Some(_) => {
                    let message = format!("two different lifecycle rules have the ID {}", rule.fields["id"]);
                    self.error(id.unwrap_or(source).at, message, "rename one of them");
                }
                None => {}
            }
            self.check_later("buckets", json!({"lifecycle": rule.fields}), source);
            rules.push(rule);
        }
        if !rules.is_empty() {
            self.found.buckets.push(SourceBucket { label: label.into(), at, name: name.cloned(), rules });
        }
    }

    /// Reports any argument or property of a bucket that looks like misspelled or misplaced lifecycle rules, such as
    /// `lifecycle_rules` for `lifecycle_rule`. The importer ignores bucket settings that it does not know, so without
    /// this check those rules would be dropped silently.
    pub(super) fn check_lifecycle_keys(&mut self, bucket: &Val, rules_key: &str) {
        if bucket.is_unresolved() {
            self.refuse(bucket, "this bucket", "a block");
        }
        let looks_like_rules = |key: &str| {
            key.to_lowercase().contains("lifecycle") || key.starts_with("Fn::") || matches!(key, "Rules" | "rule")
        };
        for (key, value) in bucket.entries().iter().filter(|(key, _)| looks_like_rules(key) && key != rules_key) {
            let message = format!("unknown or misplaced key {} in this bucket", quoted(key));
            self.error(value.at, message, format!("put the bucket's lifecycle rules in `{rules_key}`"));
        }
    }

    pub(super) fn minimum_size(&mut self, parent: &Val, key: &str) {
        if let Some(size) = parent.get(key).filter(|size| size.as_text().as_deref() == Some("varies_by_storage_class"))
        {
            let message =
                format!("the rules table cannot express `{key}`, so tagwright keeps each bucket's current setting");
            self.note(
                size.at,
                message,
                "do not delete the bucket's whole lifecycle configuration, or S3 resets this setting to 128 KB",
            );
        }
    }

    pub(super) fn add_nodes(&mut self, label: &str, source: &Val, facts: Value, tags: Value) {
        let earlier = self.found.node_tags.insert(facts.to_string(), tags.clone());
        if earlier.is_some_and(|earlier| earlier != tags) {
            let fix = "import the output of `terraform show -json`, which includes the activations' IDs";
            self.error(source.position_of("name"), "two SSM activations have this name but different tags", fix);
        }
        let section = "managed_instances";
        let rule = json!({"name": self.name(section, label), "match": facts, "tags": tags});
        self.check_later(section, rule.clone(), source);
        self.found.nodes.push(rule);
    }

    pub(super) fn add_policy(&mut self, label: &str, source: &Val, fields: TableFields, region: Option<String>) {
        // Validating the finished table would catch too many policies as well, but only after reading all of them, and
        // there may be thousands. So check the limit here too.
        if region.is_none()
            && self.found.policies.iter().filter(|policy| policy.get("match").is_none()).count() == MAX_POLICIES
        {
            let fix = "merge some policies; `target_tags` accepts several values for a key";
            return self.error(source.at, format!("DLM's limit is {MAX_POLICIES} policies per region"), fix);
        }
        let section = "snapshot_policies";
        let name = self.name(section, label);
        let mut policy =
            present([("name", Some(name.as_str().into())), ("match", region.map(|region| json!({"region": region})))]);
        policy.extend(fields.into_iter().filter(|(key, value)| key != "description" || *value != name));
        self.check_later(section, policy.clone().into(), source);
        self.found.policies.push(policy.into());
    }

    fn bucket_name(&mut self, bucket: &SourceBucket) -> Option<Value> {
        let Some(name) = bucket.known_name() else {
            let obstacle = bucket.name.as_ref().and_then(Val::obstacle);
            let why = obstacle.as_ref().map_or("the file has no bucket name", |obstacle| &obstacle.why);
            let fix = match obstacle.as_ref().and_then(|obstacle| obstacle.variable.as_ref()) {
                Some(variable) => format!("pass --var {variable}=VALUE, or name the bucket with --bucket GLOB"),
                None => "name the bucket with --bucket GLOB".into(),
            };
            let at = bucket.name.as_ref().map_or(bucket.at, |name| name.at);
            self.error(at, format!("cannot tell which bucket these lifecycle rules are for: {why}"), fix);
            return None;
        };
        let text = self.scalar(name, "the bucket's name")?;
        let wanted = if is_directory_bucket(&text) {
            "a general purpose bucket, because the rules table cannot express directory buckets"
        } else if !is_bucket_name(&text) {
            "identified by a valid bucket name"
        } else {
            return Some(text.into());
        };
        self.refuse(name, "the bucket", wanted);
        None
    }

    fn group_buckets<'b>(&mut self, buckets: &'b [SourceBucket], glob: Option<&str>) -> Vec<BucketGroup<'b>> {
        let unnamed = buckets.iter().filter(|bucket| bucket.known_name().is_none()).count();
        if glob.is_some()
            && unnamed != 1
            && let Some(second) = buckets.get(1)
        {
            let message = "several buckets have lifecycle rules in these files, so --bucket could apply one \
                bucket's rules to another";
            self.error(second.at, message, "import the buckets one at a time");
        }
        let mut groups = Vec::new();
        let mut group_of = HashMap::new();
        let mut seen = HashSet::new();
        for bucket in buckets {
            let name = match glob {
                Some(glob) if buckets.len() == 1 || bucket.known_name().is_none() => Some(literal(glob)),
                _ => self.bucket_name(bucket),
            };
            let Some(name) = name else { continue };
            if !seen.insert(name.to_string()) {
                let message =
                    format!("the bucket {name} has two lifecycle configurations, and each would replace the other");
                self.error(bucket.at, message, "keep only one of them");
            }
            let rules: Vec<_> = bucket.rules.iter().map(|rule| &rule.fields).collect();
            let group = *group_of.entry(rules).or_insert(groups.len());
            if group == groups.len() {
                groups.push(BucketGroup { first: bucket, names: Vec::new() });
            }
            groups[group].names.push(name);
        }
        groups
    }

    /// Writes the `buckets` section as YAML, or returns `None` if it grows beyond `limit` bytes. The YAML emitter
    /// cannot write comments, so rules are emitted one at a time and the comments are added between them.
    fn buckets_section(&mut self, groups: Vec<BucketGroup>, limit: usize) -> Option<String> {
        let mut section = String::from("buckets:\n");
        for BucketGroup { first, names } in groups {
            let names = one_or_list(names);
            let head = json!({"name": self.name("buckets", &first.label), "match": {"name": names}});
            section += &yaml_without_lines(1, &json!({"buckets": [head]}));
            section += "    lifecycle:\n";
            let expiries: Vec<_> = first.rules.iter().filter_map(|rule| Expiry::of(&rule.deletions)).collect();
            for SourceRule { fields, deletions } in &first.rules {
                let yaml = yaml_without_lines(2, &json!({"buckets": [{"lifecycle": [fields]}]}));
                if let Some(reason) = overridden_expiry(deletions, &expiries) {
                    let message =
                        format!("the rule {} is commented out in the imported table: {reason}", quoted(deletions.id()));
                    self.note(first.at, message, "to keep those objects longer, narrow the other rule's filter");
                    section += &format!("      # Left out: {}.\n", printable(&reason));
                    section.extend(yaml.lines().map(|line| format!("      # {}\n", &line[RULE_INDENT..])));
                } else {
                    section += &yaml;
                    // `expire_existing` lets a rule delete objects that are already in the bucket. A person must
                    // approve that, so the line is written as a comment. The line names the rule's buckets, ages and
                    // filter, so the approval will not cover a rule that is later made to delete more.
                    if deletions.deletes() {
                        let consent = format!("buckets: {}, {}", emit::flow(&names), limits_for(deletions));
                        section += &format!("        # expire_existing: {{{consent}}}\n");
                    }
                }
                if section.len() > limit {
                    return None;
                }
            }
        }
        Some(section)
    }

    /// Warns that bucket tags are not imported. One warning covers all buckets, so other warnings stay visible.
    fn note_bucket_tags(&mut self) {
        let (at, whose) = match self.found.tagged_buckets[..] {
            [] => return,
            [only] => (only, "this bucket".into()),
            [first, ref others @ ..] => (first, format!("this bucket and {} more", others.len())),
        };
        let fix = "to have tagwright manage those tags, add `tags` to a rule under `buckets`";
        self.note(at, format!("the tags of {whose} are left out"), fix);
    }

    /// Builds the rules table as YAML, or returns `None` if there was nothing to import. Empty sections are omitted. A
    /// section such as `buckets: []` would tell tagwright to remove everything that it has added to buckets.
    pub(super) fn table(&mut self) -> Result<Option<String>, String> {
        let limit = Limits::TYPED;
        let too_large = || {
            format!(
                "the rules table would exceed the limit of {} MiB; import fewer resources at a time",
                limit.mebibytes
            )
        };
        self.note_bucket_tags();
        let mut sections = Vec::new();
        let mut edition = String::new();
        if !self.found.tag_rules.is_empty() {
            edition = format!("catalogue: {NEWEST_EDITION}\n");
            sections.push(emit::yaml(&json!({"resources": self.found.tag_rules})));
        }
        let buckets = std::mem::take(&mut self.found.buckets);
        let groups = self.group_buckets(&buckets, self.job.bucket);
        if !groups.is_empty() {
            sections.push(self.buckets_section(groups, limit.bytes()).ok_or_else(too_large)?);
        }
        for (name, rules) in [("managed_instances", &self.found.nodes), ("snapshot_policies", &self.found.policies)] {
            if !rules.is_empty() {
                sections.push(emit::yaml(&json!({name: rules})));
            }
        }
        let table = format!("version: 1\n{edition}\n{}", sections.join("\n"));
        if table.len() > limit.bytes() {
            return Err(too_large());
        }
        for part in std::mem::take(&mut self.found.unchecked) {
            if !self.has_given_up() {
                self.validate(&part);
            }
        }
        Ok(if sections.is_empty() { None } else { Some(table) })
    }
}
