//! The parts of a plan that are about other systems: the edits to make in Terraform, and what depends on the tags.

use std::collections::{BTreeMap, BTreeSet};

use super::counted;
use crate::cli::args::Detail;
use crate::model::dependent::{Dependent, Verdict};
use crate::model::terraform::{SourceEdit, SourceEdits};
use crate::model::{Change, Report, Side};

pub const TERRAFORM: &str = "Managed by Terraform: change these in the source";
pub const DEPENDENTS: &str = "What depends on these tags";

/// An edit that more addresses than this share in one state is shown once, with their number.
const MOST_ADDRESSES: usize = 3;
const MOST_LINES: usize = 40;
const WIDEST_ADDRESS: usize = 60;

pub fn dependents(all: &[Dependent], names_accounts: bool) -> Vec<String> {
    let line = |Dependent { result, message, account_ids, .. }: &Dependent| {
        let lead = match result {
            Verdict::Refused => "refused",
            Verdict::Warning => "warning",
            Verdict::NotChecked => "not checked",
        };
        let accounts = match &account_ids[..] {
            [only] if names_accounts => format!(" in {only}"),
            [first, rest @ ..] if names_accounts => format!(" in {first} and {}", counted(rest.len(), "other account")),
            _ => String::new(),
        };
        format!("{lead}{accounts}: {message}")
    };
    all.iter().map(line).collect()
}

pub fn source_edits(report: &Report, detail: Detail) -> Vec<String> {
    let mut addresses = BTreeMap::<(&str, String, bool), BTreeSet<&str>>::new();
    for edits in report.resources.iter().filter_map(|outcome| outcome.terraform.as_deref()) {
        for (edit, text) in in_words(edits) {
            let is_an_addition = edit.change.is_of_tag() && !edit.in_volume_tags && text.starts_with("add ");
            addresses.entry((&edits.state, text, is_an_addition)).or_default().insert(&edit.address);
        }
    }
    let has_several_states =
        addresses.keys().any(|(state, ..)| addresses.keys().next().is_some_and(|first| first.0 != *state));
    let mut rows = Vec::new();
    for ((state, text, is_an_addition), addresses) in addresses {
        if detail.full || addresses.len() <= MOST_ADDRESSES {
            let lead = if has_several_states { format!("{state}: ") } else { String::new() };
            rows.extend(addresses.into_iter().map(|address| (format!("{lead}{address}"), text.clone())));
        } else {
            let advice = if is_an_addition { " (default_tags would do, if all may have it)" } else { "" };
            rows.push((format!("{} in {state}", counted(addresses.len(), "resource")), text + advice));
        }
    }
    rows.sort();
    let left_out = if detail.full { 0 } else { rows.len().saturating_sub(MOST_LINES) };
    rows.truncate(rows.len() - left_out);
    let width = rows.iter().map(|(address, _)| address.chars().count()).max().unwrap_or_default().min(WIDEST_ADDRESS);
    let more = (left_out > 0).then(|| format!("{} not shown; add --full.", counted(left_out, "more edit")));
    rows.iter().map(|(address, text)| format!("{address:width$}  {text}")).chain(more).collect()
}

/// One text for each edit. A rename's two changes make one edit.
fn in_words(edits: &SourceEdits) -> impl Iterator<Item = (&SourceEdit, String)> {
    let removal_of = |key: &str| {
        edits.changes.iter().find(|edit| edit.change.key == key && matches!(edit.change.after, Side::Absent))
    };
    let is_a_source = |key: &str| edits.changes.iter().any(|edit| edit.change.source.as_deref() == Some(key));
    edits.changes.iter().filter_map(move |edit| {
        let Change { key, before, after, source, .. } = &edit.change;
        let old = source.as_deref().and_then(removal_of).map(|old| &old.change);
        let text = match (before, after, old) {
            _ if !edit.change.is_of_tag() => {
                let lines = edit.change.lines().into_iter().map(|(sign, text)| format!("{sign} {}", text.trim()));
                Vec::from_iter(lines).join("  ->  ")
            }
            (_, Side::Absent, _) if is_a_source(key) => return None,
            (_, Side::Absent, _) => format!("remove {}", pair(key, before)),
            (_, _, Some(old)) => format!("{}  ->  {}", pair(&old.key, &old.before), pair(key, after)),
            (Side::Absent, ..) => format!("add {}", pair(key, after)),
            _ => format!("{}  ->  {}", pair(key, before), pair(key, after)),
        };
        Some((edit, if edit.in_volume_tags { text + " in volume_tags" } else { text }))
    })
}

fn pair(key: &str, value: &Side) -> String {
    let is_a_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let value = if let Side::Text(text) = value { text.as_str() } else { "" };
    format!("{} = {}", if is_a_name { key.into() } else { hcl_string(key) }, hcl_string(value))
}

/// Quotes text for HCL. EC2 allows any character in a tag, and HCL would evaluate `${` and `%{`.
pub fn hcl_string(text: &str) -> String {
    let each = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", each.collect::<String>().replace("${", "$${").replace("%{", "%%{"))
}
