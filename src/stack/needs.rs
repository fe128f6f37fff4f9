//! Works out which types a table needs rights for, and records those types in a deployed stack's outputs.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};

use crate::kinds::resources::Type;
use crate::table::shared::{INSTANCE, SNAPSHOT};
use crate::table::{KindId, Table};

/// The output that marks a stack as one that `tagwright stack` printed. Its value is the version of the format that the
/// other outputs use.
const FORMAT_OUTPUT: &str = "TagwrightReach";
const FORMAT: &str = "1";
/// The type names are spread over several outputs, because an output's value has a limited length.
const OUTPUT_LENGTH: usize = 1000;

/// The catalogue's types that a table uses. Each list is sorted by name.
pub struct Needs {
    /// The types whose tags the table may change.
    pub written: Vec<&'static Type>,
    /// The written types, those that are only audited, and the parents whose tags the rules read.
    pub read: Vec<&'static Type>,
    /// The types whose events the function needs.
    pub watched: Vec<&'static Type>,
    /// The types that only `tagwright audit` reads, to find backups.
    pub read_by_audits: Vec<&'static Type>,
}

impl Needs {
    pub fn of(table: &Table) -> Self {
        let selected = || table.sections.keys().copied();
        let is_written = |kind: &KindId| table.tag_rules(*kind).is_some_and(|rules| !rules.only_requires);
        let with_parents = |kind| std::iter::successors(Some(kind), |kind| table.parent_read_by(*kind));
        // A launch's record does not name the new volumes, so they are found through the instance's events.
        let instance_of = |kind: KindId| kind.spec().groups.and(kind.parent(table.terms.edition));
        let for_backups = [SNAPSHOT, INSTANCE].into_iter().filter(|_| table.requires_backups());
        Self {
            written: types(selected().filter(is_written)),
            read: types(selected().flat_map(with_parents)),
            watched: types(selected().filter(is_written).flat_map(|kind| instance_of(kind).into_iter().chain([kind]))),
            read_by_audits: types(for_backups.filter_map(KindId::of_type)),
        }
    }

    pub fn is_written(&self, kind: &Type) -> bool {
        self.written.binary_search_by_key(&kind.taggable.name, |each| each.taggable.name).is_ok()
    }

    /// The outputs from which `doctor` and `push` learn what a deployed stack allows.
    pub(super) fn as_outputs(&self) -> Map<String, Value> {
        let mut outputs = Map::from_iter([(FORMAT_OUTPUT.into(), json!({"Value": FORMAT}))]);
        let only_read: Vec<_> = self.read.iter().copied().filter(|kind| !self.is_written(kind)).collect();
        for (prefix, types) in [("Writes", &self.written), ("Reads", &only_read)] {
            let mut values = Vec::<String>::new();
            for name in types.iter().map(|kind| kind.taggable.name) {
                match values.last_mut().filter(|last| last.len() + name.len() < OUTPUT_LENGTH) {
                    Some(last) => *last += &format!(" {name}"),
                    None => values.push(name.into()),
                }
            }
            outputs.extend((1..).zip(values).map(|(n, value)| (format!("{prefix}{n}"), json!({"Value": value}))));
        }
        outputs
    }
}

fn types(kinds: impl Iterator<Item = KindId>) -> Vec<&'static Type> {
    let names: BTreeSet<_> = kinds.filter_map(KindId::type_name).collect();
    names.into_iter().filter_map(Type::named).collect()
}

/// The types that a deployed stack from `tagwright stack` has rights for.
#[derive(Default)]
pub struct Deployed {
    pub written: BTreeSet<String>,
    /// This includes the written types.
    pub read: BTreeSet<String>,
}

impl Deployed {
    /// Returns `None` if the outputs do not come from a template of `tagwright stack`, or have an unknown format.
    pub fn from_outputs(outputs: &HashMap<String, String>) -> Option<Self> {
        outputs.get(FORMAT_OUTPUT).filter(|format| *format == FORMAT)?;
        let named = |prefix: &str| -> BTreeSet<_> {
            let values = outputs.iter().filter(|(key, _)| key.starts_with(prefix));
            values.flat_map(|(_, value)| value.split(' ')).map(String::from).collect()
        };
        Some(Self { written: named("Writes"), read: &named("Writes") | &named("Reads") })
    }
}
