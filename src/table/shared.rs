//! Reads the `resources` section, whose rules may name any type that takes tags.

use std::collections::BTreeMap;

use super::KindId;
use crate::document::{Diagnostics, Node, quoted, suggestion};
use crate::model::{Characters, tags};
use crate::rules::Shape::{List, Match, Text};
use crate::rules::{
    Block, Condition, DRY_RULE, EXCLUDE, Field, Fields, Glob, IF_MISSING, MATCH, Meant, NAME, NeverMatches, Pattern,
    REMOVE_TAGS, RENAME_TAGS, RENAME_VALUES, REQUIRE_TAGS, Reader, Relation, Rule, Shape, SharedRules, Source, TAGS,
    TYPE, Vocabulary, may, must,
};

static RULE: Block = Block {
    name: "resource rule",
    fields: &[
        NAME,
        must(
            "types",
            List(&Text),
            "The resource types that the rule applies to, as globs. `tagwright types` lists them.",
        ),
        may("match", Match(vocabulary), MATCH),
        may("exclude", List(&Match(vocabulary)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        REMOVE_TAGS,
        RENAME_TAGS,
        RENAME_VALUES,
        REQUIRE_TAGS,
        may(
            "require_backup",
            Shape::Block(&REQUIRE_BACKUP),
            "Makes `tagwright audit` report volumes that have no recent snapshot. It changes nothing.",
        ),
    ],
};

static REQUIRE_BACKUP: Block = Block {
    name: "`require_backup`",
    fields: &[must(
        "within_hours",
        Shape::Number(1, 876_000),
        "A volume must have a completed snapshot that is at most this many hours old.",
    )],
};

pub const VOLUME: &str = "ec2:volume";
pub const SNAPSHOT: &str = "ec2:snapshot";
pub const INSTANCE: &str = "ec2:instance";

pub static RESOURCES: Field =
    may("resources", List(&Shape::Block(&RULE)), "Tag rules for any type. A type that no rule names is unmanaged.");

/// Services whose resources tagwright refuses to tag, each with the reason to show the user.
const REFUSED: [(&str, &str); 3] = [
    ("iam", "tags on IAM's users and roles grant access"),
    ("autoscaling", "a group's tags also control what its instances inherit, so tag `ec2:instance` instead"),
    ("cloudformation", "tagging a stack updates every resource in the stack"),
];

fn taggable_kinds() -> impl DoubleEndedIterator<Item = KindId> {
    KindId::all().filter(|kind| kind.type_name().is_some())
}

/// Every fact that any taggable type has. If several kinds define a fact with the same name, the definition in
/// `kinds::resources` is used, because it is the most general.
pub fn vocabulary() -> Vocabulary {
    let mut all = Vocabulary { name: "a resource", facts: Vec::new(), has_tags: true, has_parent: true };
    for fact in taggable_kinds().rev().flat_map(|kind| kind.info().vocabulary().facts) {
        if all.fact(fact.name).is_none() {
            all.facts.push(fact);
        }
    }
    all
}

/// Returns the kinds whose type names match the glob `typed`. If none match, returns an error message and a suggested
/// fix.
pub fn kinds_named(typed: &str) -> Result<Vec<KindId>, (String, String)> {
    let glob = Glob::new(typed).map_err(|(message, fix)| (message.to_owned(), fix.to_owned()))?;
    let kinds: Vec<_> = KindId::all().filter(|kind| kind.type_name().is_some_and(|name| glob.matches(name))).collect();
    if !kinds.is_empty() {
        return Ok(kinds);
    }
    let service = typed.split(':').next().unwrap_or_default();
    if let Some((service, reason)) = REFUSED.iter().find(|(refused, _)| refused.eq_ignore_ascii_case(service)) {
        return Err((format!("tagwright does not tag `{service}`: {reason}"), "leave it out".into()));
    }
    let names = || KindId::all().filter_map(KindId::type_name);
    let has_it_as_a_part = |name: &&str| name.split(':').any(|part| part == typed || part == service);
    let begun = names().find(|name| name.starts_with(typed) && typed.len() > service.len() + 1);
    let fix = match (begun.or_else(|| suggestion(typed, names())), names().filter(has_it_as_a_part).collect::<Vec<_>>())
    {
        (Some(near), _) => format!("did you mean `{near}`?"),
        (None, alike) if alike.is_empty() => "`tagwright types` lists them".into(),
        (None, alike) => format!("use one of {}", alike.join(", ")),
    };
    Err((format!("no type is named {}", quoted(typed)), fix))
}

pub fn read(reader: &mut Reader, top: Fields, prune: bool) -> SharedRules {
    let mut shared = SharedRules::default();
    let Some(section) = top.get(RESOURCES.name) else { return shared };
    if !section.is_null() && section.items().is_empty() {
        let fix = "to remove the tags that tagwright added to a type, name the type in a rule that sets no tags: \
                    `[{name: prune, types: \"ec2:*\"}]`; to leave all tags as they are, remove the section";
        reader.error(section.span, "an empty `resources` names no type, so it would remove no tags", fix);
    }
    let vocabulary = vocabulary();
    let mut known = TypeCache::default();
    let mut rules = Vec::new();
    let mut kinds_of_rules = Vec::new();
    for block @ (_, fields) in &reader.named_blocks(top, RESOURCES.name) {
        let kinds = known.kinds(reader, *fields);
        let types: Vec<_> = kinds.iter().filter_map(|kind| kind.spec().taggable).collect();
        let takes_anything = types.iter().all(|taggable| taggable.limits.characters == Characters::Any);
        reader.characters = if takes_anything { Characters::Any } else { Characters::Common };
        let mut rule = Rule { is_shared: true, ..reader.tag_rule(block, &vocabulary, prune) };
        if let Some(required) = reader.block(*fields, "require_backup") {
            rule.requirements.backup_within_hours = reader.number(required, "within_hours");
            if !types.is_empty() && types.iter().all(|taggable| taggable.name != VOLUME) {
                let fix = format!("add `{VOLUME}` to `types`; to select an instance's volumes, match on `parent`");
                reader.error(
                    fields.span("require_backup"),
                    "`require_backup` is for volumes, and this rule's `types` does not include them",
                    fix,
                );
            }
        }
        known.check_facts(reader, &rule, &kinds);
        for (key, _) in rule.tags.iter().filter(|(key, _)| tags::is_a_controllers(key)) {
            let message = format!("a controller owns the tag {}, and may rely on it or change it back", quoted(key));
            reader.found.warn(rule.span, message, "remove that key from the rule");
        }
        check_excluded_types(reader, &mut rule);
        rules.push(rule);
        kinds_of_rules.push(kinds);
    }
    reader.check_stale_conditions(&[], &mut rules, |relation, first, second| {
        let is_in_first = |kind: KindId| kinds_of_rules[first].binary_search(&kind).is_ok();
        kinds_of_rules[second].iter().any(|kind| match relation {
            Relation::SameType => is_in_first(*kind),
            Relation::Parent => kind.spec().parent.and_then(KindId::of_type).is_some_and(is_in_first),
        })
    });
    for (rule, kinds) in rules.into_iter().zip(kinds_of_rules) {
        shared.list.push((rule.into(), kinds.into_iter().filter_map(KindId::type_name).collect()));
    }
    reader.characters = Characters::Common;
    shared
}

fn check_excluded_types(reader: &mut Reader, rule: &mut Rule) {
    let is_of_type =
        |condition: &&mut Condition| matches!(condition.source, Source::Fact(fact) if fact.name == TYPE.name);
    for condition in rule.matcher.exclude.iter_mut().flatten().filter(is_of_type) {
        let names: Vec<_> = KindId::all().filter_map(KindId::type_name).collect();
        for pattern in &condition.any {
            let Pattern::Glob(glob) = pattern else { continue };
            let message = format!("no type is named {}", quoted(glob.text()));
            if let Some(mistake) = NeverMatches::among(&names, glob, message, "`tagwright types` lists them".into()) {
                reader.forbid(condition.span, mistake.message, mistake.fix);
                condition.meant.push(Meant::Value(condition.source.clone(), mistake.meant));
            }
        }
    }
}

/// Caches the lookups of type names and their facts, since most rules name the same few types.
#[derive(Default)]
struct TypeCache {
    kinds: BTreeMap<String, Vec<KindId>>,
    vocabularies: BTreeMap<KindId, Vocabulary>,
}

impl TypeCache {
    fn kinds(&mut self, reader: &mut Reader, rule: Fields) -> Vec<KindId> {
        if let Some(node) = rule.get("types").filter(|node| !node.is_null() && node.items().is_empty()) {
            reader.error(node.span, "an empty `types` names nothing", "name a type, or write `\"*\"` for all");
        }
        let mut kinds: Vec<_> =
            reader.list(rule, "types").into_iter().flat_map(|node| self.named(reader, node)).collect();
        kinds.sort();
        kinds.dedup();
        kinds
    }

    fn named(&mut self, reader: &mut Reader, node: &Node) -> Vec<KindId> {
        let Some(typed) = reader.pattern_text(node) else { return Vec::new() };
        if !self.kinds.contains_key(&*typed) && reader.found.errors_raised() <= Diagnostics::KEPT {
            match kinds_named(&typed) {
                Ok(kinds) => {
                    self.kinds.insert(typed.to_string(), kinds);
                }
                Err((message, fix)) => reader.error(node.span, message, fix),
            }
        }
        self.kinds.get(&*typed).cloned().unwrap_or_default()
    }

    /// Reports an error if the rule uses a fact that none of its resource types has. It is not an error if only some of
    /// the types lack the fact. Resources of those types then have no value for it.
    fn check_facts(&mut self, reader: &mut Reader, rule: &Rule, kinds: &[KindId]) {
        for (source, span) in rule.reads.iter().filter(|_| !kinds.is_empty()) {
            let mut has_it =
                |kind: &KindId| self.vocabularies.entry(*kind).or_insert_with(|| kind.info().vocabulary()).has(source);
            if !kinds.iter().any(&mut has_it) {
                let others: Vec<_> = taggable_kinds().filter(has_it).filter_map(KindId::type_name).collect();
                let message = format!("none of this rule's types has {}", quoted(&source.to_string()));
                reader.error(*span, message, format!("it is a fact of {}", others.join(", ")));
            }
        }
    }
}
