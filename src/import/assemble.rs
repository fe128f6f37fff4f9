//! Collects what the sources give, and makes one tidy, valid table of it.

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

#[derive(Default)]
pub struct Found {
    buckets: Vec<SourceBucket>,
    nodes: Vec<Value>,
    policies: Vec<Value>,
    /// Validation is slow, so it waits until the table is known to fit.
    unchecked: Vec<Imported>,
    /// What each of them says, and where. One block with `count` says the same many times.
    distinct: HashSet<(At, String)>,
    /// Each section's rule names, with how often each was asked for.
    names: HashMap<(&'static str, String), usize>,
    /// The tags of each activation, by what finds its nodes.
    node_tags: HashMap<String, Value>,
    /// The buckets whose tags are left out.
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

/// Buckets with the same rules, which share one rule of the table.
struct Twins<'b> {
    first: &'b SourceBucket,
    names: Vec<Value>,
}

/// The spaces before a lifecycle rule's dash.
const RULE_INDENT: usize = 6;

/// Why the table cannot have this rule beside the others, if a shorter expiry cuts it short.
fn cut_short(rule: &LifecycleRule, others: &[Expiry]) -> Option<String> {
    let long = Expiry::of(rule)?;
    let short = others.iter().find(|short| short.undercuts_by_mistake(&long))?;
    // Two rules can cut each other short, one in current objects and one in old versions. One of them must stay.
    if long.undercuts_by_mistake(short) && rule.id() < short.rule.id() {
        return None;
    }
    let other = quoted(short.rule.id());
    Some(if rule.deletes_more_than(Some(short.rule)) {
        format!("S3 never applied its expiry in full, because the rule {other} deletes some of its objects sooner")
    } else {
        format!("S3 never applied its expiry, because the rule {other} deletes its objects sooner")
    })
}

/// The lines after the first `skipped`, which are there only to give the rest its indentation.
fn yaml_without_lines(skipped: usize, value: &Value) -> String {
    emit::yaml(value).split_inclusive('\n').skip(skipped).collect()
}

impl Import<'_> {
    /// A name that every section and DLM accept, and that is not taken.
    fn name(&mut self, section: &'static str, label: &str) -> String {
        let words =
            label.split(|c: char| !(c.is_ascii_alphanumeric() || " _-".contains(c))).filter(|word| !word.is_empty());
        let base: String = words.collect::<Vec<_>>().join("-").trim().chars().take(100).collect();
        let base = if base.is_empty() { "imported".into() } else { base };
        let mut name = base.clone();
        while self.found.names.contains_key(&(section, name.clone())) {
            let asked = self.found.names.entry((section, base.clone())).or_default();
            *asked += 1;
            name = format!("{base}-{asked}");
        }
        self.found.names.insert((section, name.clone()), 1);
        name
    }

    fn check_later(&mut self, section: &'static str, mut rule: Value, source: &Val) {
        rule["name"] = "imported".into();
        if self.found.distinct.insert((source.at, rule.to_string())) {
            self.found.unchecked.push(Imported { section, rule, source: source.clone() });
        }
    }

    pub(super) fn add_bucket(&mut self, label: &str, at: At, name: Option<&Val>, sources: &[&Val], notation: Notation) {
        if let Some(extra) = sources.get(MAX_RULES) {
            return self.error(extra.at, format!("S3's limit is {MAX_RULES} lifecycle rules a bucket"), "use fewer");
        }
        let mut rules = Vec::new();
        let mut by_id = HashMap::new();
        for &source in sources {
            let id = source.get(&notation.key("id"));
            if id.and_then(Val::as_text).is_some_and(|id| self.job.owner.table_id(&id).is_some()) {
                let fix = "it comes from the table that you already have";
                self.note(source.at, "this rule is tagwright's own, and is left out", fix);
                continue;
            }
            let Some(rule) = self.lifecycle_rule(source, notation) else { continue };
            match by_id.insert(rule.fields["id"].clone(), rule.fields.clone()) {
                Some(earlier) if earlier == rule.fields => continue,
                Some(_) => {
                    let message = format!("two different rules have the id {}", rule.fields["id"]);
                    self.error(id.unwrap_or(source).at, message, "rename one");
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

    /// A misspelt or misplaced key among a bucket's many others would lose its rules in silence.
    pub(super) fn check_lifecycle_keys(&mut self, bucket: &Val, right: &str) {
        if bucket.is_unresolved() {
            self.refuse(bucket, "this bucket", "a block");
        }
        let suspect = |key: &str| {
            key.to_lowercase().contains("lifecycle") || key.starts_with("Fn::") || matches!(key, "Rules" | "rule")
        };
        for (key, value) in bucket.entries().iter().filter(|(key, _)| suspect(key) && key != right) {
            let message = format!("unknown or misplaced key {} in this bucket", quoted(key));
            self.error(value.at, message, format!("its rules go in `{right}`"));
        }
    }

    pub(super) fn minimum_size(&mut self, place: &Val, key: &str) {
        if let Some(size) = place.get(key).filter(|size| size.as_text().as_deref() == Some("varies_by_storage_class")) {
            let message = format!("the table cannot express `{key}`: tagwright keeps whatever a bucket has");
            self.note(size.at, message, "deleting the bucket's whole lifecycle configuration resets it to 128 KB");
        }
    }

    pub(super) fn add_nodes(&mut self, label: &str, source: &Val, facts: Value, tags: Value) {
        let earlier = self.found.node_tags.insert(facts.to_string(), tags.clone());
        if earlier.is_some_and(|earlier| earlier != tags) {
            let fix = "import `terraform show -json`, which has their ids";
            self.error(source.place_of("name"), "two activations have this name and different tags", fix);
        }
        let section = "managed_instances";
        let rule = json!({"name": self.name(section, label), "match": facts, "tags": tags});
        self.check_later(section, rule.clone(), source);
        self.found.nodes.push(rule);
    }

    pub(super) fn add_policy(&mut self, label: &str, source: &Val, fields: TableFields, region: Option<String>) {
        // The table's own check would say so too, but only after thousands had been read.
        if region.is_none()
            && self.found.policies.iter().filter(|policy| policy.get("match").is_none()).count() == MAX_POLICIES
        {
            let fix = "merge policies: `target_tags` takes many values";
            return self.error(source.at, format!("DLM's limit is {MAX_POLICIES} policies a region"), fix);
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
            let why = obstacle.as_ref().map_or("the source does not name it", |obstacle| &obstacle.why);
            let fix = match obstacle.as_ref().and_then(|obstacle| obstacle.variable.as_ref()) {
                Some(variable) => format!("give --var {variable}=VALUE, or name it with --bucket GLOB"),
                None => "name it with --bucket GLOB".into(),
            };
            let at = bucket.name.as_ref().map_or(bucket.at, |name| name.at);
            self.error(at, format!("the bucket that these rules are for is not known: {why}"), fix);
            return None;
        };
        let text = self.scalar(name, "the bucket's name")?;
        let wanted = if is_directory_bucket(&text) {
            "a general purpose one; the table cannot express directory buckets"
        } else if !is_bucket_name(&text) {
            "given by its name"
        } else {
            return Some(text.into());
        };
        self.refuse(name, "the bucket", wanted);
        None
    }

    fn twins<'b>(&mut self, buckets: &'b [SourceBucket], glob: Option<&str>) -> Vec<Twins<'b>> {
        let unnamed = buckets.iter().filter(|bucket| bucket.known_name().is_none()).count();
        if glob.is_some()
            && unnamed != 1
            && let Some(second) = buckets.get(1)
        {
            let message = "several buckets have rules here, so --bucket could give one bucket's rules to another";
            self.error(second.at, message, "import them one at a time");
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
                self.error(bucket.at, message, "keep one");
            }
            let rules: Vec<_> = bucket.rules.iter().map(|rule| &rule.fields).collect();
            let group = *group_of.entry(rules).or_insert(groups.len());
            if group == groups.len() {
                groups.push(Twins { first: bucket, names: Vec::new() });
            }
            groups[group].names.push(name);
        }
        groups
    }

    /// As YAML, or none once it is longer than `limit`. The emitter knows no comments, so it gets a rule at a time.
    fn buckets_section(&mut self, groups: Vec<Twins>, limit: usize) -> Option<String> {
        let mut section = String::from("buckets:\n");
        for Twins { first, names } in groups {
            let names = one_or_list(names);
            let head = json!({"name": self.name("buckets", &first.label), "match": {"name": names}});
            section += &yaml_without_lines(1, &json!({"buckets": [head]}));
            section += "    lifecycle:\n";
            let expiries: Vec<_> = first.rules.iter().filter_map(|rule| Expiry::of(&rule.deletions)).collect();
            for SourceRule { fields, deletions } in &first.rules {
                let yaml = yaml_without_lines(2, &json!({"buckets": [{"lifecycle": [fields]}]}));
                if let Some(reason) = cut_short(deletions, &expiries) {
                    let message = format!("the rule {} is written as a comment: {reason}", quoted(deletions.id()));
                    self.note(first.at, message, "to keep those objects longer, narrow the shorter rule's filter");
                    section += &format!("      # Left out: {}.\n", printable(&reason));
                    section.extend(yaml.lines().map(|line| format!("      # {}\n", &line[RULE_INDENT..])));
                } else {
                    section += &yaml;
                    // Only a person may consent, so a comment offers what the rule covers today, and no more.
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

    /// One warning for all, so that many buckets cannot crowd out the other warnings.
    fn note_bucket_tags(&mut self) {
        let (at, whose) = match self.found.tagged_buckets[..] {
            [] => return,
            [only] => (only, "this bucket".into()),
            [first, ref others @ ..] => (first, format!("this bucket and {} more", others.len())),
        };
        let fix = "if tagwright should keep them, add `tags` to a rule under `buckets`";
        self.note(at, format!("the tags of {whose} are left out"), fix);
    }

    /// A kind that the sources lack gets no section, since an empty one would prune. The error is why there is no table.
    pub(super) fn table(&mut self) -> Result<Option<String>, String> {
        let limit = Limits::TYPED;
        let too_large =
            || format!("the table would pass the limit of {} MiB; import fewer resources at a time", limit.mebibytes);
        self.note_bucket_tags();
        let mut sections = Vec::new();
        let buckets = std::mem::take(&mut self.found.buckets);
        let groups = self.twins(&buckets, self.job.bucket);
        if !groups.is_empty() {
            sections.push(self.buckets_section(groups, limit.bytes()).ok_or_else(too_large)?);
        }
        for (name, rules) in [("managed_instances", &self.found.nodes), ("snapshot_policies", &self.found.policies)] {
            if !rules.is_empty() {
                sections.push(emit::yaml(&json!({name: rules})));
            }
        }
        let table = format!("version: 1\n\n{}", sections.join("\n"));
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
