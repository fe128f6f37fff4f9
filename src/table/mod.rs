//! The rules table: read once, checked against AWS's limits, and immutable from then on.

pub mod kinds;
pub mod lookups;
pub mod section;
pub mod store;

#[rustfmt::skip]
pub use {kinds::*, lookups::*, section::*, store::*};

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kinds::Account;

use crate::document;
use crate::document::{Diagnostics, Limits, Node};
use crate::model::{Note, Owner};
use crate::reconcile::Spec;
use crate::rules::grammar::Shape::{Boolean, List, Number, Text};
use crate::rules::{Block, Glob, Reader, Shape, Terms, may, must};

const MAX_RULES: usize = 5000;

pub static GRAMMAR: LazyLock<Block> = LazyLock::new(|| {
    let specs = KindId::all().map(KindId::spec);
    let ignorable =
        specs.clone().filter_map(|spec| Some(may(spec.section.name, List(&Text), spec.single.as_ref()?.ignore)));
    let ignore = Box::leak(Box::new(Block { name: "ignore", fields: ignorable.collect::<Vec<_>>().leak() }));
    let terms = [
        must("version", Number(1, 1), "The table's format. Always 1."),
        may("dry_run", Boolean, "Report, and change nothing at all."),
        may("prune", Boolean, "False writes no marker and prunes no tags. Default: true."),
        may("allow_ignore_tag", Boolean, "False stops the ignore tag from exempting a resource. Default: true."),
        may("ignore", Shape::Block(ignore), "Resources that are never even read."),
    ];
    Block { name: "table", fields: terms.into_iter().chain(specs.map(|spec| spec.section)).collect::<Vec<_>>().leak() }
});

pub struct Table {
    pub terms: Terms,
    /// An absent section is unmanaged, which is not the same as having no rules.
    pub sections: BTreeMap<KindId, Box<dyn Section<dyn Account>>>,
    /// By section.
    ignored: BTreeMap<&'static str, Vec<Glob>>,
    pub rule_count: usize,
    pub warnings: Diagnostics,
    /// The parts that AWS would refuse. Only a stored table has any.
    pub refusals: Diagnostics,
}

impl Table {
    /// The table with its warnings, or every mistake in it.
    pub fn parse(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        let table = Self::parse_stored(text, owner)?;
        if table.refusals.errors_raised() == 0 { Ok(table) } else { Err(table.warnings.with(&table.refusals)) }
    }

    /// As `parse`, but a rule that AWS would refuse does not stop the others.
    pub fn parse_stored(text: &str, owner: &Owner) -> Result<Table, Diagnostics> {
        let dialects = KindId::all().flat_map(|kind| kind.spec().dialects).copied().collect();
        let (found, regexes, refusals) = Default::default();
        let mut reader = Reader { found, owner, dialects, regexes, expressions: 0, refusals, refusal: None };
        let root = document::parse(text, Limits::TYPED, &mut reader.found);
        match root.and_then(|root| read(&mut reader, &root)) {
            Some(table) if reader.found.errors_raised() == 0 => {
                Ok(Table { warnings: reader.found, refusals: reader.refusals, ..table })
            }
            _ => Err(reader.found.with(&reader.refusals)),
        }
    }

    /// The section that covers a resource, or a whole kind; or else why that is not even read.
    pub fn covering(&self, kind: KindId, id: Option<&str>) -> Result<&dyn Section<dyn Account>, Note> {
        match self.sections.get(&kind) {
            None => Err(Note::Skipped("the table has no section for this kind of resource".into())),
            Some(_) if id.is_some_and(|id| self.ignores(kind.spec(), id)) => {
                Err(Note::Skipped("it is in the table's ignore list".into()))
            }
            Some(section) => Ok(&**section),
        }
    }

    pub fn ignores(&self, spec: &Spec, id: &str) -> bool {
        self.ignored.get(spec.section.name).is_some_and(|globs| globs.iter().any(|glob| glob.matches(id)))
    }

    /// The rules of the kind whose rules have this type, if the table has that section.
    pub fn rules<R: 'static>(&self) -> Option<&R> {
        self.sections.values().find_map(|section| section.rules().downcast_ref())
    }
}

fn read(reader: &mut Reader, root: &Node) -> Option<Table> {
    let top = reader.fields(root, &GRAMMAR)?;
    // The rest of another version's table would only raise misleading errors.
    reader.cleanly(|reader| reader.number::<u8>(top, "version"))?;
    let rules: Vec<_> =
        KindId::all().filter_map(|kind| top.get(kind.spec().section.name)).flat_map(Node::items).collect();
    if let Some(extra) = rules.get(MAX_RULES) {
        let message = format!("the table passes the limit of {MAX_RULES} rules");
        reader.error(extra.span, message, "merge rules: one `match` can list many values");
        return None;
    }
    let terms = Terms {
        owner: reader.owner.clone(),
        dry_run: reader.boolean(top, "dry_run").unwrap_or(false),
        prune: reader.boolean(top, "prune").unwrap_or(true),
        allow_ignore_tag: reader.boolean(top, "allow_ignore_tag").unwrap_or(true),
    };
    let ignore = reader.block(top, "ignore");
    let (mut sections, mut ignored, warnings, refusals): (BTreeMap<_, _>, BTreeMap<_, _>, _, _) = Default::default();
    for kind in KindId::all() {
        let name = kind.spec().section.name;
        if let Some(ignore) = ignore.filter(|_| kind.spec().single.is_some()) {
            ignored.insert(name, reader.globs(ignore, name));
        }
        if top.get(name).is_some() {
            let blocks = reader.named_blocks(top, name);
            sections.insert(kind, kind.read(reader, &blocks, &terms));
        }
    }
    Some(Table { terms, sections, ignored, rule_count: rules.len(), warnings, refusals })
}

#[cfg(test)]
mod tests;
