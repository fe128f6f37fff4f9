//! The rules table: read once, checked against AWS's limits, and immutable from then on.

pub mod accounts;
pub mod backups;
mod ignore;
pub mod kinds;
pub mod lookups;
mod misfits;
pub mod organization;
mod selections;
pub mod shared;
pub mod store;

pub use accounts::{Accounts, Choice};
pub use backups::{BackupCache, BackupQuery, coming_policies, depends_on_managed_backups, live_policies};
pub use kinds::{Access, Account, KindCaches, KindId, KindRules, Section};
pub use lookups::{BackupSelection, INDEX_BATCH, Lookups, RecycleBinRule, RecycleBinTag, TagCondition};
pub use organization::{Member, MemberRole, Organization};
pub use shared::RESOURCES;
pub use store::{Cache, Freshness, Loaded, Parameter, ParameterStore, TableError};

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use self::store::{pointer, undo_mark};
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
    ACCOUNT_NAME, ACCOUNT_TAGS, Block, Field, Matcher, OU, Purpose, Reader, Sections, Shape, Source, TagRules, Terms,
    may, must, names,
};

const MAX_RULES: usize = 5000;

pub static GRAMMAR: LazyLock<Block> = LazyLock::new(|| {
    let specs = KindId::all().map(KindId::spec);
    let ignorable = specs.filter_map(|spec| Some(may(spec.section?.name, List(&Text), spec.individual?.ignore)));
    let ignorable = ignorable.chain([may(RESOURCES.name, List(&Text), "Globs of ids and ARNs, of any type.")]);
    let ignore = Box::leak(Box::new(Block { name: "ignore", fields: ignorable.collect::<Vec<_>>().leak() }));
    let terms = [
        must("version", Number(1, 1), "The table's format. Always 1."),
        accounts::ACCOUNTS,
        may("dry_run", Boolean, "Report, and change nothing at all."),
        may("prune", Boolean, "False writes no marker and prunes no tags. Default: true."),
        may("allow_ignore_tag", Boolean, "False stops the ignore tag from exempting a resource. Default: true."),
        may("ignore", Shape::Block(ignore), "Resources that are never even read."),
        may("lookups", Shape::Lookups, "Named maps of text to text, for ${fact | lookup('name')}."),
        may("stop_backups", List(&Text), "The resources, and the parts of snapshot policies, whose backups may stop."),
    ];
    Block { name: "table", fields: terms.into_iter().chain(section_fields()).collect::<Vec<_>>().leak() }
});

fn section_fields() -> impl Iterator<Item = Field> {
    KindId::all().filter_map(|kind| kind.spec().section).chain([RESOURCES])
}

pub struct Table {
    pub terms: Terms,
    /// Without it, the table is for the stack's own place.
    pub accounts: Option<Accounts>,
    /// What it needs to know of each account.
    pub profile_parts: ProfileParts,
    /// An absent section is unmanaged, which is not the same as having no rules.
    pub sections: BTreeMap<KindId, Box<dyn Section>>,
    ignored: ignore::Ignored,
    /// What is being undone, if an undo stored this table and has not finished. It then only stops deletions.
    pub undo_in_progress: Option<String>,
    /// The SHA-256 of its text.
    pub hash: String,
    pub rule_count: usize,
    pub warnings: Diagnostics,
    /// The errors that do not keep a stored table from loading. Only a stored table has any.
    pub refusals: Diagnostics,
}

impl Table {
    /// The table with its warnings, or every mistake in it.
    pub fn parse(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        let mut table = Self::parse_stored(text, owner)?;
        if table.undo_in_progress.is_some() {
            let last_line = Span::after(&text[..=undo_mark::split(text).0.len()]);
            table.refusals.error(last_line, "this line marks an undo that was in progress", "remove the line");
        }
        if table.refusals.errors_raised() == 0 { Ok(table) } else { Err(table.warnings.with(&table.refusals)) }
    }

    /// As `parse`, but an error that earlier versions accepted only holds the change that it would spoil.
    pub fn parse_stored(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        Self::parse_for(text, owner, Purpose::Applying)
    }

    pub fn parse_for(text: &str, owner: &Owner, purpose: Purpose) -> Result<Table, Diagnostics> {
        Accents::try_both(|accents| Self::parse_with(text, owner, purpose.clone(), accents))
    }

    fn parse_with(text: &str, owner: &Owner, purpose: Purpose, accents: &Accents) -> Result<Table, Diagnostics> {
        let dialects = KindId::all().flat_map(|kind| kind.spec().dialects).copied().collect();
        let (found, regexes, dictionaries, refusals, characters) = Default::default();
        let mut reader = Reader {
            found,
            owner,
            dialects,
            regexes,
            dictionaries,
            purpose,
            characters,
            accents,
            expressions: 0,
            refusals,
            refusal: None,
        };
        let (own_text, undo_in_progress) = undo_mark::split(text);
        let root = document::parse(own_text, Limits::TYPED, &mut reader.found);
        match root.and_then(|root| read(&mut reader, &root)) {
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

    /// The section that covers a whole kind; or else why that is not even read.
    pub fn covering(&self, kind: KindId) -> Result<&dyn Section, Note> {
        let unmanaged = || match kind.spec().section {
            Some(_) => Note::Skipped(Skip::NoSection),
            None => Note::Skipped(Skip::TypeNotNamed),
        };
        self.sections.get(&kind).map(|section| &**section).ok_or_else(unmanaged)
    }

    /// Why one resource is not even read, if it is not.
    pub fn exemption(&self, kind: KindId, place: &Place, id: &str) -> Option<Note> {
        let ignored = || Note::Skipped(Skip::Ignored);
        self.covering(kind).err().or_else(|| self.ignores(&kind.spec(), place, id).then(ignored))
    }

    /// Why the table may do nothing to this resource but stop deletions, if that is so.
    pub fn only_stops(&self, place: &Place, id: &str) -> Option<Note> {
        let danger = if self.undo_in_progress.is_some() {
            return Some(Note::UndoInProgress);
        } else if self.ignored.probably_meant.iter().any(|glob| glob.matches(id)) {
            "an entry of `ignore` was probably meant for it, but cannot match as it is written"
        } else if self.accounts.as_ref().is_some_and(|accounts| accounts.probably_excludes(place)) {
            "`accounts.exclude` was probably meant for this account, but cannot match as it is written"
        } else {
            return None;
        };
        Some(Note::Held(Hold::for_mistake(danger.into())))
    }

    /// Whether it keeps lifecycle rules in line. A table that is only a dry run does not.
    pub fn manages_lifecycle(&self) -> bool {
        !self.terms.dry_run && self.bucket_rules().is_some_and(|rules| rules.manages_lifecycle)
    }

    /// The region of this account from which to read global types, for a command that only reads. It is us-east-1 if
    /// the table covers that, and otherwise the first region that it does cover.
    pub fn region_for_global_types(&self, place: &Place) -> String {
        let Some(accounts) = &self.accounts else { return place.region.clone() };
        let mut regions: Vec<&String> = accounts.regions.iter().collect();
        regions.retain(|region| accounts.chooses(&place.in_region(region)) != Some(false));
        let best = regions.iter().find(|region| **region == GLOBAL_REGION).or(regions.first());
        best.map_or(&place.region, |region| region).clone()
    }

    /// Whether `other` ignores all that this table does, as far as their spelling shows.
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

    /// Each managed type, with the rules of its pass.
    pub fn taggables(&self) -> impl Iterator<Item = (Taggable, &TagRules)> {
        self.sections.iter().filter_map(|(kind, section)| kind.spec().taggable.zip(section.tag_rules()))
    }

    pub fn requires_backups(&self) -> bool {
        self.taggables().flat_map(|(_, rules)| &rules.list).any(|rule| rule.requirements.backup_within_hours.is_some())
    }

    /// None if the table does not manage buckets.
    pub fn bucket_rules(&self) -> Option<&BucketRules> {
        self.sections
            .values()
            .find_map(|section| if let KindRules::Buckets(rules) = section.rules() { Some(rules) } else { None })
    }

    /// None if the table has no `snapshot_policies` section.
    pub fn policy_rules(&self) -> Option<&Vec<PolicyRule>> {
        self.sections
            .values()
            .find_map(|section| if let KindRules::Policies(rules) = section.rules() { Some(rules) } else { None })
    }

    pub fn policies(&self) -> &[PolicyRule] {
        self.policy_rules().map_or(&[], Vec::as_slice)
    }
}

fn read(reader: &mut Reader, root: &Node) -> Option<Table> {
    let top = reader.fields(root, &GRAMMAR)?;
    // The rest of another version's table would only raise misleading errors.
    reader.cleanly(|reader| reader.number::<u8>(top, "version"))?;
    let rules: Vec<_> = section_fields().filter_map(|section| top.get(section.name)).flat_map(Node::items).collect();
    if let Some(extra) = rules.get(MAX_RULES) {
        let message = format!("the table passes the limit of {MAX_RULES} rules");
        reader.error(extra.span, message, "merge rules: one `match` can list many values");
        return None;
    }
    let is_for_undo = matches!(reader.purpose, Purpose::Undoing);
    let ignore = reader.block(top, "ignore").filter(|_| !is_for_undo);
    let ignored = ignore.map(|fields| ignore::read(reader, fields)).unwrap_or_default();
    let accounts = accounts::read(reader, top);
    let terms = Terms {
        owner: reader.owner.clone(),
        dry_run: reader.boolean(top, "dry_run").unwrap_or(false) && !is_for_undo,
        prune: reader.boolean(top, "prune").unwrap_or(true),
        allow_ignore_tag: reader.boolean(top, "allow_ignore_tag").unwrap_or(true),
        ignored: ignored.of_any_type.clone(),
        stop_backups: reader.globs_of_ids(top, "stop_backups"),
        regions: accounts.iter().filter(|_| !is_for_undo).flat_map(|accounts| accounts.regions.clone()).collect(),
        ..Terms::default()
    };
    reader.read_dictionaries(top);
    let shared = shared::read(reader, top, terms.prune);
    let mut sections = BTreeMap::new();
    for kind in KindId::all() {
        let Spec { section, taggable, .. } = kind.spec();
        let own = section.filter(|section| top.get(section.name).is_some());
        let own = own.map(|section| reader.named_blocks(top, section.name));
        if own.is_some() || is_for_undo || taggable.is_some_and(|taggable| shared.names(taggable.name)) {
            sections.insert(kind, kind.read(reader, &Sections { own: own.as_deref(), shared: &shared, terms: &terms }));
        }
    }
    let mut table = Table {
        terms,
        accounts,
        profile_parts: ProfileParts::default(),
        sections,
        ignored,
        undo_in_progress: None,
        hash: String::new(),
        rule_count: rules.len(),
        warnings: Diagnostics::default(),
        refusals: Diagnostics::default(),
    };
    table.profile_parts = profile_parts_read_by(&table);
    table.terms.unused_defaults = reader.check_defaults(table.taggables().map(|(_, pass)| pass));
    table.terms.guards_new_resources = misfits::check_keys_that_policies_add(reader, &shared, table.policies());
    if let Some(accounts) = &table.accounts {
        misfits::warn_of_unreached_types(reader, accounts, &shared);
        misfits::warn_of_fixed_roles(reader, accounts, top.span(accounts::ACCOUNTS.name), table.policies());
    }
    Some(table)
}

fn profile_parts_read_by(table: &Table) -> ProfileParts {
    let choosing = table.accounts.as_ref().and_then(Accounts::matcher);
    let matchers = table.policies().iter().map(|policy| &policy.matcher).chain(choosing);
    let mut facts: BTreeSet<_> = table.taggables().flat_map(|(_, rules)| &rules.facts).copied().collect();
    facts.extend(matchers.flat_map(Matcher::conditions).filter_map(|condition| match &condition.source {
        Source::Fact(fact) => Some(fact.name),
        Source::AccountTag(_) => Some(ACCOUNT_TAGS),
        _ => None,
    }));
    let ou = facts.contains(OU.name);
    ProfileParts {
        description: choosing.is_some() || ou || facts.contains(ACCOUNT_NAME.name),
        ou,
        tags: facts.contains(ACCOUNT_TAGS),
    }
}

#[cfg(test)]
mod tests;
