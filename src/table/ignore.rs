//! Parses the `ignore` section, which lists the resources that tagwright neither reads nor changes.

use std::collections::{BTreeMap, BTreeSet};

use super::{KindId, RESOURCES};
use crate::document::quoted;
use crate::model::{Arn, Place};
use crate::reconcile::ParsedName;
use crate::rules::{Fields, Glob, NeverMatches, Reader};

#[derive(Default)]
pub struct Ignored {
    /// Globs of names or ids, keyed by the section that they apply to, such as `buckets`.
    pub by_section: BTreeMap<&'static str, Vec<Glob>>,
    /// The globs in `ignore.resources`, which match the ids and ARNs of any type.
    pub of_any_type: Vec<Glob>,
    /// A corrected glob for each entry that can never match. For example, the entry `s3://logs` probably means the
    /// bucket `logs`. `validate` and `push` refuse such entries, so this is empty unless the table was already stored.
    pub probably_meant: Vec<Glob>,
}

pub fn read(reader: &mut Reader, fields: Fields) -> Ignored {
    let mut ignored = Ignored::default();
    for kind in KindId::with_a_section() {
        let spec = kind.spec();
        if let Some(section) = spec.section.filter(|_| spec.individual.is_some()) {
            let globs = ignored.read_list(reader, fields, section.name, |glob| mistake_in_name(kind, glob));
            ignored.by_section.insert(section.name, globs);
        }
    }
    ignored.of_any_type = ignored.read_list(reader, fields, RESOURCES.name, mistake_in_id_or_arn);
    ignored
}

impl Ignored {
    /// Every entry of `ignore` as (list name, glob), such as `("buckets", "logs-*")`.
    pub fn entries(&self) -> BTreeSet<(&str, &str)> {
        let lists =
            self.by_section.iter().map(|(key, globs)| (*key, globs)).chain([(RESOURCES.name, &self.of_any_type)]);
        lists.flat_map(|(key, globs)| globs.iter().map(move |glob| (key, glob.text()))).collect()
    }

    fn read_list(
        &mut self,
        reader: &mut Reader,
        fields: Fields,
        key: &str,
        mistake: impl Fn(&Glob) -> Option<NeverMatches>,
    ) -> Vec<Glob> {
        let mut globs = Vec::new();
        for node in reader.list(fields, key) {
            let Some(glob) = reader.glob(node) else { continue };
            if let Some(NeverMatches { message, fix, meant }) = mistake(&glob) {
                reader.forbid(node.span, message, fix);
                self.probably_meant.extend(meant);
            }
            globs.push(glob);
        }
        globs
    }
}

fn mistake_in_name(kind: KindId, glob: &Glob) -> Option<NeverMatches> {
    let typed = glob.text();
    NeverMatches::as_a_name(typed).or_else(|| {
        let wanted = kind.spec().individual?.wanted.trim_end_matches(" or ARN");
        let is_possible = !glob.is_plain() || kind.info().named(typed, &Place::new("", "")).is_some();
        (!is_possible)
            .then(|| NeverMatches::new(format!("{} is not {wanted}", quoted(typed)), format!("write {wanted}"), []))
    })
}

fn mistake_in_id_or_arn(glob: &Glob) -> Option<NeverMatches> {
    let typed = glob.text();
    let Some(arn) = Arn::parse(typed) else { return typed.contains("://").then(|| NeverMatches::not_a_name(typed)) };
    // An S3 ARN with a `/` names objects, and not a bucket.
    if arn.service == "s3" && arn.region.is_empty() && arn.resource.contains('/') {
        return Some(NeverMatches::not_a_name(typed));
    }
    // The ARNs of some types have an empty account field, but some tools print them with an account id. tagwright
    // matches only the form that IAM documents, so an ARN that was copied from such a tool would never match.
    let place = Place::new(arn.account_id, arn.region);
    let (taggable, id) = KindId::all().find_map(|kind| match kind.info().named(typed, &place)? {
        ParsedName::Resource(id) => Some((kind.spec().taggable?, id)),
        ParsedName::Skipped(..) => None,
    })?;
    let has_extra_account = !taggable.arn_has_account && !arn.account_id.is_empty();
    has_extra_account.then(|| {
        let message = format!("an ARN of {} has no account id, so this never matches", taggable.name);
        NeverMatches::new(message, format!("write the id alone: `{id}`"), [id])
    })
}
