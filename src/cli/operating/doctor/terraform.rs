//! Builds the `ignore_tags` block that keeps Terraform from removing the tags that tagwright adds.

use std::collections::BTreeSet;

use crate::cli::operating::coverage::NODE;
use crate::table::Table;

pub(super) const ADVICE: &str = "Terraform removes tags that it did not set. \
    To prevent that, put this in your `provider \"aws\"` block.\nLeave out any key that Terraform sets itself:";

/// Builds Terraform's `ignore_tags` block. Keys that the rules set only on SSM managed nodes are left out, because
/// Terraform cannot manage nodes. Listing such a key would only make Terraform ignore it on other resources.
pub(super) fn ignore_tags(table: &Table) -> String {
    let passes = table.taggables().filter(|(kind, _)| kind.name != NODE);
    let keys = passes.flat_map(|(_, pass)| &pass.list).flat_map(|rule| rule.gives()).map(|(key, _)| key);
    let marker = table.terms.owner.marker_key();
    let keys: BTreeSet<_> = keys.chain([marker.as_str()]).collect();
    let lines: String = keys.into_iter().map(|key| format!("    \"{}\",\n", escaped(key))).collect();
    format!("ignore_tags {{\n  keys = [\n{lines}  ]\n}}\n")
}

/// Escapes a tag key for an HCL string. EC2 allows any character in a key, and HCL would evaluate `${` and `%{`.
fn escaped(key: &str) -> String {
    let each = key.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    each.collect::<String>().replace("${", "$${").replace("%{", "%%{")
}
