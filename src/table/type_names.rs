//! Turns the names and globs in a rule's `types` into kinds.

use super::KindId;
use crate::document::{Diagnostics, Node, Span, quoted, suggestion};
pub use crate::kinds::resources::catalogue::NEWEST_EDITION;
use crate::model::Taggable;
use crate::rules::{Glob, Reader};

/// Services whose resources tagwright refuses to tag, each with the reason to show the user.
const REFUSED: [(&str, &str); 5] = [
    ("iam", "tags on IAM's users and roles grant access"),
    ("sso", "tags in Identity Center grant access"),
    ("organizations", "tags in AWS Organizations grant access"),
    ("autoscaling", "a group's tags also control what its instances inherit, so tag `ec2:instance` instead"),
    ("cloudformation", "tagging a stack updates every resource in the stack"),
];
/// The most type names that an error message lists.
const MOST_SUGGESTED: usize = 8;

/// A mistake's message, and its fix.
type Mistake = (String, String);

/// The types that one rule's `types` selects.
#[derive(Default)]
pub struct SelectedTypes {
    /// Sorted, without duplicates.
    pub kinds: Vec<KindId>,
    /// Those of `kinds` that the rule names without a glob.
    pub exact: Vec<KindId>,
    /// The types that the rule's globs would also select in the newest edition.
    pub newer: Vec<KindId>,
}

/// The types that one name or glob matches, in any edition.
struct Fitting {
    is_exact: bool,
    types: Vec<(KindId, Visibility)>,
}

/// The properties that can keep a glob from selecting a type whose name it matches.
#[derive(Clone, Copy)]
struct Visibility {
    edition: u8,
    by_name_only: bool,
}

/// Returns every type that the name or glob matches, whatever its edition. That is safe for a command-line flag that
/// only narrows the table's own selection.
pub fn any_edition(typed: &str) -> Result<Vec<KindId>, Mistake> {
    Ok(fitting(typed)?.types.into_iter().map(|(kind, _)| kind).collect())
}

/// Selects types as a table of this edition would. Each entry is a name, a glob, or a glob after `!`.
///
/// The error has the index of the entry at fault, or no index if the list as a whole selects nothing.
pub fn select(entries: &[impl AsRef<str>], edition: u8) -> Result<SelectedTypes, (Option<usize>, Mistake)> {
    let mut selected = SelectedTypes::default();
    let mut taken_out = Vec::new();
    for (index, entry) in entries.iter().map(AsRef::as_ref).enumerate() {
        let added = match entry.strip_prefix('!') {
            Some("") => Err(("`!` needs a type or glob after it".into(), "write it as in \"!ec2:volume\"".into())),
            Some(glob) => any_edition(glob).map(|kinds| taken_out.extend(kinds)),
            None => selected.add(entry, edition),
        };
        added.map_err(|mistake| (Some(index), mistake))?;
    }
    taken_out.sort_unstable();
    for kinds in [&mut selected.kinds, &mut selected.exact, &mut selected.newer] {
        kinds.retain(|kind| taken_out.binary_search(kind).is_err());
        kinds.sort_unstable();
        kinds.dedup();
    }
    if selected.kinds.is_empty() && !entries.is_empty() {
        let fix = "`!` only takes types out, so also name the types to keep, as in [\"*\", \"!ec2:volume\"]";
        return Err((None, ("this rule has no type left".into(), fix.into())));
    }
    Ok(selected)
}

/// Like `select`, for the entries of a rule's `types`. A mistake is reported, and nothing is then selected.
pub fn read(reader: &mut Reader, entries: &[(String, &Node)], whole: Span, edition: u8) -> SelectedTypes {
    // A table with very many mistakes must still be refused quickly.
    if reader.found.errors_raised() > Diagnostics::KEPT {
        return SelectedTypes::default();
    }
    let texts: Vec<_> = entries.iter().map(|(text, _)| text).collect();
    select(&texts, edition).unwrap_or_else(|(index, (message, fix))| {
        reader.error(index.map_or(whole, |index| entries[index].1.span), message, fix);
        // Report the mistakes of the later entries too.
        for (text, node) in index.map_or(&[][..], |index| &entries[index + 1..]).iter().take(MOST_SUGGESTED) {
            if let Err((Some(_), (message, fix))) = select(&[text], edition) {
                reader.error(node.span, message, fix);
            }
        }
        SelectedTypes::default()
    })
}

impl SelectedTypes {
    fn add(&mut self, typed: &str, edition: u8) -> Result<(), Mistake> {
        let Fitting { is_exact, types } = fitting(typed)?;
        let before = self.kinds.len();
        for &(kind, visibility) in &types {
            if is_exact {
                self.exact.push(kind);
                self.kinds.push(kind);
            } else if !visibility.by_name_only {
                if visibility.edition <= edition { &mut self.kinds } else { &mut self.newer }.push(kind);
            }
        }
        if self.kinds.len() > before {
            return Ok(());
        }
        let names = abridged(types.iter().filter_map(|(kind, _)| kind.type_name()).collect());
        Err(if types.iter().all(|(_, visibility)| visibility.by_name_only) {
            let message =
                format!("{} fits only types whose listings return secrets; globs skip those types", quoted(typed));
            (message, format!("name each type exactly: {names}"))
        } else {
            let message = format!("{} fits no type in edition {edition} of the catalogue", quoted(typed));
            (message, format!("add `catalogue: {NEWEST_EDITION}` to the table, or name each type exactly: {names}"))
        })
    }
}

fn fitting(typed: &str) -> Result<Fitting, Mistake> {
    let glob = Glob::new(typed).map_err(|(message, fix)| (message.to_owned(), fix.to_owned()))?;
    let fit = |kind: KindId| {
        let Taggable { name, edition, by_name_only, .. } = kind.spec().taggable?;
        glob.matches(name).then_some((kind, Visibility { edition, by_name_only }))
    };
    let types: Vec<_> = match KindId::of_type(typed) {
        Some(kind) => Vec::from_iter(fit(kind)),
        None => KindId::all().filter_map(fit).collect(),
    };
    if types.is_empty() { Err(unknown(typed)) } else { Ok(Fitting { is_exact: glob.is_plain(), types }) }
}

fn unknown(typed: &str) -> Mistake {
    let service = typed.split(':').next().unwrap_or_default();
    if let Some((service, reason)) = REFUSED.iter().find(|(refused, _)| refused.eq_ignore_ascii_case(service)) {
        return (format!("tagwright does not tag `{service}`: {reason}"), "leave it out".into());
    }
    // The first edition has the best-known types, so those are suggested first.
    let mut all: Vec<_> = KindId::all().filter_map(|kind| kind.spec().taggable).collect();
    all.sort_by_key(|taggable| taggable.edition);
    let names = || all.iter().map(|taggable| taggable.name);
    let has_it_as_a_part = |name: &&str| name.split(':').any(|part| part == typed || part == service);
    let begun = names().find(|name| name.starts_with(typed) && typed.len() > service.len() + 1);
    let alike: Vec<_> = names().filter(has_it_as_a_part).collect();
    let fix = match begun.or_else(|| suggestion(typed, names())) {
        Some(near) => format!("did you mean `{near}`?"),
        None if alike.is_empty() => "`tagwright types` lists them".into(),
        None => format!("use one of {}", abridged(alike)),
    };
    (format!("no type is named {}", quoted(typed)), fix)
}

/// Joins type names for a message, and leaves out the later ones if there are many.
pub fn abridged(names: Vec<&str>) -> String {
    let shown = names[..names.len().min(MOST_SUGGESTED)].join(", ");
    match names.len().saturating_sub(MOST_SUGGESTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
