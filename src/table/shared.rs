//! Reads the `resources` section, whose rules may name any type that takes tags.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use super::KindId;
use super::type_names::{self, NEWEST_EDITION, SelectedTypes};
use crate::document::quoted;
use crate::kinds::resources::Type;
use crate::model::{Characters, tags};
use crate::rules::Shape::{List, Match, Text};
use crate::rules::{
    ALLOW_VALUES, Block, Condition, DRY_RULE, EXCLUDE, Field, Fields, IF_MISSING, MATCH, Meant, NAME, NeverMatches,
    Pattern, REMOVE_TAGS, RENAME_TAGS, RENAME_VALUES, REQUIRE_TAGS, Reader, Relation, Rule, Shape, SharedRules, Source,
    TAGS, TREAT_AS_MISSING, TYPE, Terms, Vocabulary, may, must,
};

static RULE: Block = Block {
    name: "resource rule",
    fields: &[
        NAME,
        must(
            "types",
            List(&Text),
            "The types that the rule applies to, as names or globs. \"!glob\" takes types out. `tagwright types` lists them.",
        ),
        may("match", Match(vocabulary), MATCH),
        may("exclude", List(&Match(vocabulary)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        TREAT_AS_MISSING,
        REMOVE_TAGS,
        RENAME_TAGS,
        RENAME_VALUES,
        REQUIRE_TAGS,
        ALLOW_VALUES,
        may(
            "require_backup",
            Shape::Block(&REQUIRE_BACKUP),
            "Makes `tagwright audit` report resources that have no recent backup. It changes nothing.",
        ),
    ],
};

static REQUIRE_BACKUP: Block = Block {
    name: "`require_backup`",
    fields: &[must(
        "within_hours",
        Shape::Number(1, 876_000),
        "A resource must have a completed backup that is at most this many hours old.",
    )],
};

pub const VOLUME: &str = "ec2:volume";
pub const SNAPSHOT: &str = "ec2:snapshot";
pub const INSTANCE: &str = "ec2:instance";
/// The types in the catalogue that AWS Backup supports. `require_backup` judges these.
pub const BACKED_UP_TYPES: [&str; 13] = [
    VOLUME,
    INSTANCE,
    "dsql:cluster",
    "dynamodb:table",
    "eks:cluster",
    "elasticfilesystem:file-system",
    "fsx:file-system",
    "fsx:volume",
    "rds:cluster",
    "rds:db",
    "redshift-serverless:namespace",
    "redshift:cluster",
    "s3:bucket",
];

pub static RESOURCES: Field =
    may("resources", List(&Shape::Block(&RULE)), "Tag rules for any type. A type that no rule names is unmanaged.");

/// Every fact that any taggable type has. If several kinds define a fact with the same name, the definition in
/// `kinds::resources` is used, because it is the most general.
pub fn vocabulary() -> Vocabulary {
    let mut all = Vocabulary { name: "a resource", facts: Vec::new(), has_tags: true, has_parent: true };
    let with_sections = KindId::with_a_section().rev().filter(|kind| kind.type_name().is_some());
    let of_catalogue = Type::whole_vocabulary().facts;
    for fact in of_catalogue.into_iter().chain(with_sections.flat_map(|kind| kind.info().vocabulary().facts)) {
        if all.fact(fact.name).is_none() {
            all.facts.push(fact);
        }
    }
    all
}

/// The `resources` section, once it is read.
#[derive(Default)]
pub struct Resources {
    pub rules: SharedRules,
    /// One entry for each different `types` list in the section, in the order of `SharedRules::type_lists`.
    pub selections: Vec<SelectedTypes>,
}

pub fn read(reader: &mut Reader, top: Fields, terms: &Terms) -> Resources {
    let mut shared = Resources::default();
    let Some(section) = top.get(RESOURCES.name) else { return shared };
    if !section.is_null() && section.items().is_empty() {
        let fix = "to remove the tags that tagwright added to a type, name the type in a rule that sets no tags: \
                    `[{name: prune, types: \"ec2:*\"}]`; to leave all tags as they are, remove the section";
        reader.error(section.span, "an empty `resources` names no type, so it would remove no tags", fix);
    }
    let vocabulary = vocabulary();
    let mut known = TypeCache { edition: terms.edition, ..TypeCache::default() };
    let mut rules = Vec::new();
    let mut lists_of_rules = Vec::new();
    for block @ (_, fields) in &reader.named_blocks(top, RESOURCES.name) {
        let list = known.read_types(reader, *fields, &mut shared);
        let types = &shared.rules.type_lists[list];
        reader.characters = known.characters[list];
        let mut rule = Rule { is_shared: true, ..reader.tag_rule(block, &vocabulary, terms.prune) };
        if let Some(required) = reader.block(*fields, "require_backup") {
            rule.requirements.backup_within_hours = reader.number(required, "within_hours");
            if !types.is_empty() && !types.iter().any(|name| BACKED_UP_TYPES.contains(name)) {
                let message = "AWS Backup supports none of this rule's types, so `require_backup` has nothing to check";
                reader.error(
                    fields.span("require_backup"),
                    message,
                    format!("add one of {}", BACKED_UP_TYPES.join(", ")),
                );
            }
        }
        known.check_facts(reader, &rule, &shared.selections[list].kinds);
        for (key, _) in rule.tags.iter().filter(|(key, _)| tags::is_a_controllers(key)) {
            let message = format!("a controller owns the tag {}, and may rely on it or change it back", quoted(key));
            reader.found.warn(rule.span, message, "remove that key from the rule");
        }
        check_excluded_types(reader, &mut rule);
        rules.push(rule);
        lists_of_rules.push(list);
    }
    let overlaps = RefCell::new(HashMap::new());
    reader.check_stale_conditions(&[], &mut rules, |relation, first, second| {
        let lists = [first, second].map(|rule| lists_of_rules[rule]);
        let [of_first, of_second] = lists.map(|list| &shared.selections[list].kinds);
        let is_in_first = |kind: KindId| of_first.binary_search(&kind).is_ok();
        let is_about_parents = matches!(relation, Relation::Parent);
        let related = |kind: &KindId| if is_about_parents { kind.parent(terms.edition) } else { Some(*kind) };
        let overlap = || of_second.iter().filter_map(related).any(is_in_first);
        *overlaps.borrow_mut().entry((lists, is_about_parents)).or_insert_with(overlap)
    });
    shared.rules.list = rules.into_iter().map(Into::into).zip(lists_of_rules).collect();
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

/// Caches the result of resolving each `types` list, because most rules repeat the same few lists.
#[derive(Default)]
struct TypeCache {
    edition: u8,
    /// Maps a `types` list, as written in the table, to its index in `Resources::selections`.
    lists: HashMap<Vec<String>, usize>,
    /// For each `types` list, the tag characters that every type in the list allows.
    characters: Vec<Characters>,
    vocabularies: BTreeMap<KindId, Vocabulary>,
}

impl TypeCache {
    /// Reads a rule's `types` list, and adds it to `shared.selections` if it is new. Returns the list's index there.
    fn read_types(&mut self, reader: &mut Reader, rule: Fields, shared: &mut Resources) -> usize {
        if let Some(node) = rule.get("types").filter(|node| !node.is_null() && node.items().is_empty()) {
            reader.error(node.span, "an empty `types` names nothing", "name a type, or write `\"*\"` for all");
        }
        let nodes = reader.list(rule, "types").into_iter();
        let entries: Vec<_> = nodes.filter_map(|node| Some((reader.pattern_text(node)?.to_string(), node))).collect();
        let texts: Vec<_> = entries.iter().map(|(text, _)| text.clone()).collect();
        if let Some(&known) = self.lists.get(&texts).filter(|known| !shared.selections[**known].kinds.is_empty()) {
            return known;
        }
        let selected = type_names::read(reader, &entries, rule.span("types"), self.edition);
        let mut characters = Characters::Any;
        let mut names = Vec::with_capacity(selected.kinds.len());
        for taggable in selected.kinds.iter().filter_map(|kind| kind.spec().taggable) {
            names.push(taggable.name);
            if taggable.limits.characters == Characters::Common {
                characters = Characters::Common;
            }
        }
        // The names are nearly sorted already, and the stable sort is fast on such input.
        names.sort();
        self.characters.push(characters);
        shared.rules.type_lists.push(names);
        shared.selections.push(selected);
        self.lists.insert(texts, self.characters.len() - 1);
        self.characters.len() - 1
    }

    /// Reports an error if the rule uses a fact that none of its resource types has. It is not an error if only some of
    /// the types lack the fact. Resources of those types then have no value for it.
    fn check_facts(&mut self, reader: &mut Reader, rule: &Rule, kinds: &[KindId]) {
        let edition = self.edition;
        for (source, span) in rule.reads.iter().filter(|_| !kinds.is_empty()) {
            let is_about_parent = matches!(source, Source::ParentId | Source::ParentTag(_));
            let mut has_it = |kind: &KindId, edition: u8| {
                if is_about_parent {
                    return kind.parent(edition).is_some();
                }
                self.vocabularies.entry(*kind).or_insert_with(|| kind.info().vocabulary()).has(source)
            };
            if kinds.iter().any(|kind| has_it(kind, edition)) {
                continue;
            }
            let fix = if kinds.iter().any(|kind| has_it(kind, NEWEST_EDITION)) {
                format!("add `catalogue: {NEWEST_EDITION}` to the table, since that edition gives more types a parent")
            } else {
                let others = KindId::all().filter(|kind| has_it(kind, edition)).filter_map(KindId::type_name);
                format!("it is a fact of {}", type_names::abridged(others.collect()))
            };
            reader.error(*span, format!("none of this rule's types has {}", quoted(&source.to_string())), fix);
        }
    }
}
