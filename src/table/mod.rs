//! Parses the rules table and checks it against AWS's limits. A parsed table never changes.

pub mod accounts;
pub mod backup_records;
pub mod backups;
mod ignore;
#[cfg(feature = "cli")]
pub mod inspection;
pub mod kinds;
pub mod lookups;
mod misfits;
pub mod organization;
mod selections;
pub mod shared;
pub mod store;
#[cfg(feature = "cli")]
pub mod tag_policy;
pub mod type_names;

pub use accounts::{Accounts, Choice};
pub use backups::{BackupCache, BackupQuery, coming_policies, depends_on_managed_backups, live_policies};
pub use kinds::{Access, Account, KindCaches, KindId, KindRules, Section};
pub use lookups::{BackupSelection, INDEX_BATCH, Lookups, RecycleBinRule, RecycleBinTag, TagCondition};
pub use organization::{Member, MemberRole, Organization};
pub use shared::RESOURCES;
pub use store::{Cache, Freshness, Loaded, Parameter, ParameterStore, TableError};

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use self::store::{lookup_rows, pointer, undo_mark};
use self::type_names::{NEWEST_EDITION, SelectedTypes};
use crate::document;
use crate::document::{Diagnostics, Limits, Node, Span};
use crate::kinds::buckets::BucketRules;
use crate::kinds::policies::read::PolicyRule;
use crate::model::Skip;
use crate::model::{GLOBAL_REGION, Hold, Note, Owner, Place, ProfileParts, Taggable};
use crate::reconcile::Spec;
use crate::rules::accents::Accents;
use crate::rules::grammar::Shape::{Boolean, List, Number, Text};
use crate::rules::{
    ACCOUNT_NAME, ACCOUNT_TAGS, AllLookupRows, Block, Field, LOOKUP_FILE, Matcher, OU, Purpose, Reader, Sections,
    Shape, Source, TagRules, Terms, may, must, names,
};

const MAX_RULES: usize = 5000;

static TERRAFORM: Block = Block {
    name: "terraform",
    fields: &[may(
        "ignored_keys",
        List(&Text),
        "The tag keys in every provider's `ignore_tags`. tagwright writes only these on a resource that Terraform manages.",
    )],
};

pub static GRAMMAR: LazyLock<Block> = LazyLock::new(|| {
    let specs = KindId::with_a_section().map(KindId::spec);
    let ignorable = specs.filter_map(|spec| Some(may(spec.section?.name, List(&Text), spec.individual?.ignore)));
    let ignorable =
        ignorable.chain([may(RESOURCES.name, List(&Text), "Globs of the ids or ARNs of resources of any type.")]);
    let ignore = Box::leak(Box::new(Block { name: "ignore", fields: ignorable.collect::<Vec<_>>().leak() }));
    let terms = [
        must("version", Number(1, 1), "The version of the table's format. Always 1."),
        may(
            "catalogue",
            Number(1, NEWEST_EDITION as i64),
            "The edition of the list of types that globs in `types` select from. Default: 1.",
        ),
        accounts::ACCOUNTS,
        may("dry_run", Boolean, "If true, tagwright reports what it would do, and changes nothing."),
        may(
            "prune",
            Boolean,
            "If false, tagwright writes no marker tag, and keeps tags that no rule sets any more. Default: true.",
        ),
        may(
            "allow_ignore_tag",
            Boolean,
            "If false, the `tagwright:ignore` tag does not exempt a resource. Default: true.",
        ),
        may("ignore", Shape::Block(ignore), "Resources that tagwright neither reads nor changes."),
        may(
            "lookups",
            Shape::Lookups,
            "Named maps that translate one value to another, used as ${fact | lookup('name')}.",
        ),
        may(
            "lookup_files",
            Shape::NamedBlocks(&LOOKUP_FILE),
            "Lookups that are read from CSV files. `push` stores their rows with the table.",
        ),
        may(
            "stop_backups",
            List(&Text),
            "Backups that tagwright may stop. Each entry names resources by id or ARN, or part of a snapshot policy.",
        ),
        may(
            "allow_access_changes",
            List(&Text),
            "Tag keys that the table may change although IAM policies, or a bucket's ABAC, grant access by them.",
        ),
        may("terraform", Shape::Block(&TERRAFORM), "How tagwright works beside Terraform."),
    ];
    Block { name: "table", fields: terms.into_iter().chain(section_fields()).collect::<Vec<_>>().leak() }
});

fn section_fields() -> impl Iterator<Item = Field> {
    KindId::with_a_section().filter_map(|kind| kind.spec().section).chain([RESOURCES])
}

/// A parsed and checked rules table.
pub struct Table {
    /// The settings that apply to every rule, such as `dry_run` and `prune`.
    pub terms: Terms,
    /// The `accounts` section. If there is none, the table covers only the stack's own account and region.
    pub accounts: Option<Accounts>,
    /// The details of each account that must be read from AWS Organizations for this table.
    pub profile_parts: ProfileParts,
    /// The rules for each managed kind. Resources of a kind that is not in the map are left alone. If a kind is in the
    /// map but has no rules, tagwright removes what it added to those resources.
    pub sections: BTreeMap<KindId, Box<dyn Section>>,
    /// The resource types that the rules in `resources` select. There is one entry for each distinct `types` list.
    selections: Vec<SelectedTypes>,
    ignored: ignore::Ignored,
    /// Set if an undo stored this table and has not finished. It names what is being undone, such as "version 7". Until
    /// the undo finishes, events and sweeps make only the changes that prevent harm, such as disabling a lifecycle rule
    /// that deletes objects.
    pub undo_in_progress: Option<String>,
    /// The SHA-256 of the table's text.
    pub hash: String,
    pub rule_count: usize,
    pub warnings: Diagnostics,
    /// Errors that `validate` and `push` refuse, but that do not keep an already stored table from loading.
    pub refusals: Diagnostics,
}

impl Table {
    /// Parses a table strictly. Returns the table, which carries its warnings, or else every mistake in the text.
    pub fn parse(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        let mut table = Self::parse_stored(text, owner)?;
        if table.undo_in_progress.is_some() {
            let last_line = Span::after(&text[..=undo_mark::split(text).0.len()]);
            table.refusals.error(last_line, "this line marks an undo that was in progress", "remove the line");
        }
        if table.refusals.errors_raised() == 0 { Ok(table) } else { Err(table.warnings.with(&table.refusals)) }
    }

    /// Like `parse`, but tolerates the mistakes that earlier releases accepted, so that a stored table still loads
    /// after an upgrade. The mistakes are recorded in `refusals`. tagwright skips any change that depends on a mistake,
    /// and applies the rest of the table as usual.
    pub fn parse_stored(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        Self::parse_for(text, owner, Purpose::Applying)
    }

    pub fn parse_for(text: &str, owner: &Owner, purpose: Purpose) -> Result<Table, Diagnostics> {
        Accents::try_both(|accents| Self::parse_with(text, owner, purpose.clone(), accents))
    }

    fn parse_with(text: &str, owner: &Owner, purpose: Purpose, accents: &Accents) -> Result<Table, Diagnostics> {
        let dialects = KindId::with_a_section().flat_map(|kind| kind.spec().dialects).copied().collect();
        let mut reader = Reader {
            found: Default::default(),
            owner,
            dialects,
            regexes: Default::default(),
            dictionaries: Default::default(),
            purpose,
            characters: Default::default(),
            accents,
            expressions: 0,
            refusals: Default::default(),
            refusal: None,
        };
        let (own_text, undo_in_progress) = undo_mark::split(text);
        let root = document::parse(lookup_rows::split(own_text).0, Limits::TYPED, &mut reader.found);
        match root.and_then(|root| read(&mut reader, &root, &lookup_rows::of(text))) {
            Some(table) if reader.found.errors_raised() == 0 => Ok(Table {
                hash: pointer::sha256(text),
                undo_in_progress: undo_in_progress.map(Into::into),
                warnings: reader.found,
                refusals: reader.refusals,
                ..table
            }),
            _ => Err(reader.found.with(&reader.refusals)),
        }
    }

    /// Returns the rules for a kind, or a note that the table does not manage the kind.
    pub fn covering(&self, kind: KindId) -> Result<&dyn Section, Note> {
        let unmanaged = || match kind.spec().section {
            Some(_) => Note::Skipped(Skip::NoSection),
            None => Note::Skipped(Skip::TypeNotNamed),
        };
        self.sections.get(&kind).map(|section| &**section).ok_or_else(unmanaged)
    }

    /// Returns the reason to skip a resource without reading it: either its kind is not managed, or it is in `ignore`.
    pub fn exemption(&self, kind: KindId, place: &Place, id: &str) -> Option<Note> {
        let ignored = || Note::Skipped(Skip::Ignored);
        self.covering(kind).err().or_else(|| self.ignores(&kind.spec(), place, id).then(ignored))
    }

    /// Checks whether this resource may get only the changes that prevent harm, such as disabling a lifecycle rule that
    /// deletes objects. If so, returns a note with the reason. Returns `None` if all changes are allowed.
    pub fn only_stops(&self, place: &Place, id: &str) -> Option<Note> {
        if self.undo_in_progress.is_some() {
            return Some(Note::UndoInProgress);
        }
        let danger = if self.ignored.probably_meant.iter().any(|glob| glob.matches(id)) {
            "an entry of `ignore` was probably meant for this resource, but cannot match as it is written"
        } else if self.accounts.as_ref().is_some_and(|accounts| accounts.probably_excludes(place)) {
            "`accounts.exclude` was probably meant for this account, but cannot match as it is written"
        } else {
            return None;
        };
        Some(Note::Held(Hold::for_mistake(danger.into())))
    }

    /// Whether the table manages S3 lifecycle rules. A table with `dry_run: true` does not.
    pub fn manages_lifecycle(&self) -> bool {
        !self.terms.dry_run && self.bucket_rules().is_some_and(|rules| rules.manages_lifecycle)
    }

    /// The region in which a read-only command looks for this account's global resources. That is us-east-1 if the
    /// table covers it, and otherwise the first region that the table covers.
    pub fn region_for_global_types(&self, place: &Place) -> String {
        let Some(accounts) = &self.accounts else { return place.region.clone() };
        let mut regions: Vec<&String> = accounts.regions.iter().collect();
        regions.retain(|region| accounts.chooses(&place.in_region(region)) != Some(false));
        let best = regions.iter().find(|region| **region == GLOBAL_REGION).or(regions.first());
        best.map_or(&place.region, |region| region).clone()
    }

    /// Whether every `ignore` entry of this table is also in `other`. The globs are compared as text.
    pub fn ignores_no_more_than(&self, other: &Table) -> bool {
        self.ignored.entries().is_subset(&other.ignored.entries())
    }

    pub fn ignores(&self, spec: &Spec, place: &Place, id: &str) -> bool {
        let own = spec.section.and_then(|section| self.ignored.by_section.get(section.name));
        let of_any_type = spec.taggable.filter(|_| !self.terms.ignored.is_empty());
        own.is_some_and(|globs| globs.iter().any(|glob| glob.matches(id)))
            || of_any_type.is_some_and(|taggable| names(&self.terms.ignored, id, &taggable.arn(place, id)))
    }

    pub fn tag_rules(&self, kind: KindId) -> Option<&TagRules> {
        self.sections.get(&kind)?.tag_rules()
    }

    /// Each taggable type that the table manages, with its tag rules.
    pub fn taggables(&self) -> impl Iterator<Item = (Taggable, &TagRules)> {
        self.sections.iter().filter_map(|(kind, section)| kind.spec().taggable.zip(section.tag_rules()))
    }

    /// The tag rules of each type that the table manages. Consecutive types often share one `TagRules`, which is then
    /// returned only once.
    fn passes(&self) -> impl Iterator<Item = &TagRules> {
        let mut passes: Vec<_> = self.sections.values().filter_map(|section| section.tag_rules()).collect();
        passes.dedup_by_key(|pass| std::ptr::from_ref(*pass));
        passes.into_iter()
    }

    /// Returns the parent kind of `kind`, but only if a rule for `kind` reads the parent resource.
    pub fn parent_read_by(&self, kind: KindId) -> Option<KindId> {
        kind.parent(self.terms.edition).filter(|_| self.tag_rules(kind).is_some_and(|rules| rules.reads_parent))
    }

    /// True if no rule names this type exactly, so that only a glob can select it. Such a type may be unavailable in a
    /// region without causing a failure.
    pub fn selects_only_by_glob(&self, kind: KindId) -> bool {
        kind.spec().section.is_none() && self.selections.iter().all(|each| each.exact.binary_search(&kind).is_err())
    }

    /// Returns advice to use the newest catalogue edition, if the table's globs would select more types in that
    /// edition.
    pub fn advice_on_edition(&self) -> Option<String> {
        let mut newer = BTreeSet::<KindId>::new();
        for SelectedTypes { kinds, newer: more, .. } in &self.selections {
            newer.extend(more.iter().filter(|kind| kinds.binary_search(kind).is_err()));
        }
        let count = newer.len();
        let types = if count == 1 { "type" } else { "types" };
        (count > 0).then(|| {
            format!("with `catalogue: {NEWEST_EDITION}` in the table, its globs would select {count} more {types}")
        })
    }

    pub fn requires_backups(&self) -> bool {
        self.passes().flat_map(|rules| &rules.list).any(|rule| rule.requirements.backup_within_hours.is_some())
    }

    /// The rules for S3 buckets. None if the table does not manage buckets.
    pub fn bucket_rules(&self) -> Option<&BucketRules> {
        self.sections
            .values()
            .find_map(|section| if let KindRules::Buckets(rules) = section.rules() { Some(rules) } else { None })
    }

    /// The table's snapshot policies. None if the table has no `snapshot_policies` section.
    pub fn policy_rules(&self) -> Option<&Vec<PolicyRule>> {
        self.sections
            .values()
            .find_map(|section| if let KindRules::Policies(rules) = section.rules() { Some(rules) } else { None })
    }

    pub fn policies(&self) -> &[PolicyRule] {
        self.policy_rules().map_or(&[], Vec::as_slice)
    }
}

fn read(reader: &mut Reader, root: &Node, rows: &AllLookupRows) -> Option<Table> {
    let top = reader.fields(root, &GRAMMAR)?;
    // Stop if `version` is wrong, because checking a table of another format would only give misleading errors.
    reader.cleanly(|reader| reader.number::<u8>(top, "version"))?;
    let rules: Vec<_> = section_fields().filter_map(|section| top.get(section.name)).flat_map(Node::items).collect();
    if let Some(extra) = rules.get(MAX_RULES) {
        let message = format!("the table exceeds the limit of {MAX_RULES} rules");
        reader.error(extra.span, message, "merge rules: one `match` can list many values");
        return None;
    }
    let is_for_undo = matches!(reader.purpose, Purpose::Undoing);
    let ignore = reader.block(top, "ignore").filter(|_| !is_for_undo);
    let ignored = ignore.map(|fields| ignore::read(reader, fields)).unwrap_or_default();
    reader.read_dictionaries(top, rows);
    let accounts = accounts::read(reader, top);
    let terms = Terms {
        owner: reader.owner.clone(),
        edition: reader.number(top, "catalogue").unwrap_or(1),
        dry_run: reader.boolean(top, "dry_run").unwrap_or(false) && !is_for_undo,
        prune: reader.boolean(top, "prune").unwrap_or(true),
        allow_ignore_tag: reader.boolean(top, "allow_ignore_tag").unwrap_or(true),
        ignored: ignored.of_any_type.clone(),
        stop_backups: reader.globs_of_ids(top, "stop_backups"),
        allow_access_changes: reader.texts(top, "allow_access_changes"),
        ignored_by_terraform: top.get("terraform").map(|_| {
            reader.block(top, "terraform").map(|section| reader.texts(section, "ignored_keys")).unwrap_or_default()
        }),
        regions: accounts.iter().filter(|_| !is_for_undo).flat_map(|accounts| accounts.regions.clone()).collect(),
        ..Terms::default()
    };
    let shared::Resources { rules: shared, selections } = shared::read(reader, top, &terms);
    let has_its_section = |kind: &KindId| kind.spec().section.is_some_and(|section| top.get(section.name).is_some());
    let with_sections: Vec<_> = KindId::with_a_section().filter(has_its_section).collect();
    let mut managed = if is_for_undo { KindId::all().collect() } else { with_sections.clone() };
    for selected in &selections {
        managed.extend(&selected.kinds);
        managed.sort();
        managed.dedup();
    }
    let read_kind = |kind: KindId| {
        let section = with_sections.contains(&kind).then(|| kind.spec().section).flatten();
        let own = section.map(|section| reader.named_blocks(top, section.name));
        (kind, kind.read(reader, &Sections { own: own.as_deref(), shared: &shared, terms: &terms }))
    };
    let sections = managed.into_iter().map(read_kind).collect();
    let mut table = Table {
        terms,
        accounts,
        profile_parts: ProfileParts::default(),
        sections,
        selections,
        ignored,
        undo_in_progress: None,
        hash: String::new(),
        rule_count: rules.len(),
        warnings: Diagnostics::default(),
        refusals: Diagnostics::default(),
    };
    table.profile_parts = profile_parts_read_by(&table);
    table.terms.unused_defaults = reader.check_defaults(table.passes());
    table.terms.guards_new_resources = misfits::check_keys_that_policies_add(reader, &shared, table.policies());
    if let Some(accounts) = &table.accounts {
        misfits::warn_of_unreached_types(reader, accounts, &shared);
        misfits::warn_of_fixed_roles(reader, accounts, top.span(accounts::ACCOUNTS.name), table.policies());
    }
    Some(table)
}

fn profile_parts_read_by(table: &Table) -> ProfileParts {
    let account_matcher = table.accounts.as_ref().and_then(Accounts::matcher);
    let matchers = table.policies().iter().map(|policy| &policy.matcher).chain(account_matcher);
    let mut facts: BTreeSet<_> = table.passes().flat_map(|rules| &rules.facts).copied().collect();
    facts.extend(matchers.flat_map(Matcher::conditions).filter_map(|condition| match &condition.source {
        Source::Fact(fact) => Some(fact.name),
        Source::AccountTag(_) => Some(ACCOUNT_TAGS),
        _ => None,
    }));
    let ou = facts.contains(OU.name);
    ProfileParts {
        description: account_matcher.is_some() || ou || facts.contains(ACCOUNT_NAME.name),
        ou,
        tags: facts.contains(ACCOUNT_TAGS),
    }
}

#[cfg(test)]
mod tests;
