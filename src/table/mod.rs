//! The rules table: read once, checked against AWS's limits, and immutable from then on.

pub mod store;

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::document::{self, Diagnostics, Limits, Node, quoted};
use crate::kinds::buckets::lifecycle::{LifecycleRule, Scope};
use crate::kinds::policies::read::PolicyRule;
use crate::model::owner::Owner;
use crate::model::report::Note;
use crate::model::tags::Tags;
use crate::rules::facts::{Fact, Section};
use crate::rules::grammar;
use crate::rules::matching::Matcher;
use crate::rules::pattern::Glob;
use crate::rules::reader::{Fields, Reader};
use crate::rules::template::Template;

const MAX_RULES: usize = 5000;

#[derive(Debug)]
pub struct Table {
    pub owner: Owner,
    pub dry_run: bool,
    pub prune: bool,
    allow_ignore_tag: bool,
    /// An absent section is unmanaged, which is not the same as having no rules.
    pub buckets: Option<Rules>,
    pub managed_instances: Option<Rules>,
    pub snapshot_policies: Option<Vec<PolicyRule>>,
    pub warnings: Diagnostics,
    /// The lifecycle rules and policies that AWS would refuse. Only a stored table has any.
    pub refusals: Diagnostics,
}

/// The rules for one kind of taggable resource.
#[derive(Debug)]
pub struct Rules {
    pub list: Vec<Rule>,
    pub ignore: Vec<Glob>,
    /// What the rules read, so that nothing else is fetched.
    pub facts: BTreeSet<Fact>,
    pub reads_tags: bool,
    /// The tag keys that no live rule gives, each with the index of the first dry rule that does.
    pub dry_keys: HashMap<String, usize>,
    /// The same for lifecycle IDs.
    pub dry_ids: HashMap<String, usize>,
}

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub matcher: Matcher,
    pub dry_run: bool,
    pub tags: Vec<(String, TagAction)>,
    pub lifecycle: Vec<Lifecycle>,
}

#[derive(Debug)]
pub enum TagAction {
    Enforce(Template),
    IfMissing(Template),
    Remove,
}

#[derive(Debug)]
pub struct Lifecycle {
    /// As S3 will have it, in canonical form.
    pub rule: LifecycleRule,
    pub expire_existing: Option<Consent>,
    /// Why S3 would refuse it.
    pub refusal: Option<String>,
    pub span: document::Span,
}

#[derive(Debug)]
pub struct Consent {
    pub buckets: Vec<Glob>,
    pub min_days: i32,
    pub covers: Option<Scope>,
}

impl Table {
    /// The table with its warnings, or every mistake in it.
    pub fn parse(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        let table = Self::parse_stored(text, owner)?;
        if table.refusals.errors_raised() == 0 { Ok(table) } else { Err(table.warnings.with(&table.refusals)) }
    }

    /// As `parse`, but a rule that AWS would refuse does not stop the others.
    pub fn parse_stored(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        let (found, regexes, refusals) = Default::default();
        let mut reader = Reader { found, owner, regexes, expressions: 0, refusals, refusal: None };
        let root = document::parse(text, Limits::TYPED, &mut reader.found);
        match root.and_then(|root| reader.table(&root)) {
            Some(table) if reader.found.errors_raised() == 0 => {
                Ok(Table { warnings: reader.found, refusals: reader.refusals, ..table })
            }
            _ => Err(reader.found.with(&reader.refusals)),
        }
    }

    pub fn rule_count(&self) -> usize {
        let taggable = self.buckets.iter().chain(&self.managed_instances).map(|rules| rules.list.len());
        taggable.chain(self.snapshot_policies.iter().map(Vec::len)).sum()
    }

    /// Why a resource with these tags is left alone, if it is.
    pub fn exemption(&self, tags: &Tags) -> Option<Note> {
        let says_no = |value: &str| ["false", "no", "0", ""].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
        let (key, value) = tags.iter().find(|(key, value)| self.owner.is_ignore_key(key) && !says_no(value))?;
        self.allow_ignore_tag.then(|| Note::Skipped(format!("it is tagged {key} = {value}")))
    }
}

impl Consent {
    pub fn names(&self, bucket: &str) -> bool {
        self.buckets.iter().any(|glob| glob.matches(bucket))
    }
}

impl Rule {
    pub fn always_applies(&self) -> bool {
        self.matcher.all.is_empty() && self.matcher.exclude.is_empty() && !self.dry_run
    }
}

impl Rules {
    /// The rules that a resource is subject to, or why it is not even read.
    pub fn covering<'a>(section: &'a Option<Rules>, id: &str) -> Result<&'a Rules, &'static str> {
        match section {
            None => Err("the table has no section for this kind of resource"),
            Some(rules) if rules.ignores(id) => Err("it is in the table's ignore list"),
            Some(rules) => Ok(rules),
        }
    }

    pub fn ignores(&self, id: &str) -> bool {
        self.ignore.iter().any(|glob| glob.matches(id))
    }

    pub fn reads(&self, fact: Fact) -> bool {
        self.facts.contains(&fact)
    }
}

impl Reader<'_> {
    fn table(&mut self, root: &Node) -> Option<Table> {
        let top = self.fields(root, &grammar::TABLE)?;
        // The rest of another version's table would only raise misleading errors.
        self.cleanly(|reader| reader.number::<u8>(top, "version"))?;
        let sections = ["buckets", "managed_instances", "snapshot_policies"];
        let rules = sections.into_iter().filter_map(|name| top.get(name)).flat_map(Node::items);
        if let Some(extra) = rules.into_iter().nth(MAX_RULES) {
            let message = format!("the table passes the limit of {MAX_RULES} rules");
            self.error(extra.span, message, "merge rules: one `match` can list many values");
            return None;
        }
        let prune = self.boolean(top, "prune").unwrap_or(true);
        let ignore = self.block(top, "ignore");
        let mut rules = |name, section| {
            let ignore = ignore.map(|ignore| self.globs(ignore, name)).unwrap_or_default();
            top.get(name)?;
            let blocks = self.named_blocks(top, name);
            Some(Rules { ignore, ..self.rules(&blocks, section, prune) })
        };
        Some(Table {
            buckets: rules("buckets", Section::Buckets),
            managed_instances: rules("managed_instances", Section::ManagedInstances),
            snapshot_policies: top.get("snapshot_policies").map(|_| {
                let blocks = self.named_blocks(top, "snapshot_policies");
                self.policies(&blocks)
            }),
            owner: self.owner.clone(),
            dry_run: self.boolean(top, "dry_run").unwrap_or(false),
            prune,
            allow_ignore_tag: self.boolean(top, "allow_ignore_tag").unwrap_or(true),
            warnings: Diagnostics::default(),
            refusals: Diagnostics::default(),
        })
    }

    /// The blocks under a key, each with its `name`, which must be unique among them.
    pub fn named_blocks<'n>(&mut self, parent: Fields<'n>, key: &str) -> Vec<(String, Fields<'n>)> {
        let mut seen = HashSet::new();
        let blocks = self.blocks(parent, key).into_iter().map(|block| {
            let Some(name) = self.text(block, "name") else { return (String::new(), block) };
            if name.trim().is_empty() || name.chars().count() > 256 || name.contains(char::is_control) {
                self.error(block.span("name"), "a name is one line of 1 to 256 characters", "choose another");
            } else if !seen.insert(name.clone()) {
                self.error(
                    block.span("name"),
                    format!("the name {} is used twice in `{key}`", quoted(&name)),
                    "rename one",
                );
            }
            (name, block)
        });
        blocks.collect()
    }
}

#[cfg(test)]
mod tests;
