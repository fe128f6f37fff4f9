//! Builds the `ignore_tags` block that keeps Terraform from removing the tags that tagwright adds.

use std::collections::BTreeSet;

use crate::cli::operating::coverage::NODE;
use crate::cli::terminal::outside::hcl_string;
use crate::table::Table;

pub(super) fn advice(table: &Table) -> &'static str {
    if table.terms.ignored_by_terraform.is_some() {
        "Put this in every `provider \"aws\"` block. No resource may declare these keys:"
    } else {
        "If you use Terraform, run `tagwright terraform record` after each apply, so that tagwright leaves its resources alone.\n\
         Until then, Terraform removes the tags below. Ignore only those that no resource declares, or its plans never settle:"
    }
}

/// Builds Terraform's `ignore_tags` block. Without a `terraform` section, it has every key that the rules set. Keys
/// that are set only on SSM managed nodes are left out, because Terraform cannot manage nodes.
pub(super) fn ignore_tags(table: &Table) -> String {
    let owner = &table.terms.owner;
    let marker = owner.marker_key();
    let (keys, prefixes): (BTreeSet<&str>, _) = match &table.terms.ignored_by_terraform {
        Some(keys) => {
            (keys.iter().map(String::as_str).collect(), format!("  key_prefixes = [{}]\n", hcl_string(&owner.prefix())))
        }
        None => {
            let passes = table.taggables().filter(|(kind, _)| kind.name != NODE);
            let keys = passes.flat_map(|(_, pass)| &pass.list).flat_map(|rule| rule.gives()).map(|(key, _)| key);
            (keys.chain([marker.as_str()]).collect(), String::new())
        }
    };
    let lines: String = keys.into_iter().map(|key| format!("    {},\n", hcl_string(key))).collect();
    format!("ignore_tags {{\n  keys = [\n{lines}  ]\n{prefixes}}}\n")
}
