//! Tests of the errors and warnings from parsing a table, with one module per subject. This file has their helpers.

mod harmful;
mod lifecycle;
mod policies;
mod resources;
mod standard;
mod tags;
mod warnings;
mod whole;

use super::Table;
use crate::document::Severity;
use crate::model::Owner;

fn findings(body: &str) -> Vec<(Severity, String)> {
    let found = Table::parse(&format!("version: 1\n{body}"), &Owner::default())
        .map_or_else(|found| found, |table| table.warnings);
    found.iter().map(|each| (each.severity, each.one_line("t"))).collect()
}

/// Each case is (YAML fragment, expected words), and `wrap` builds the YAML around the fragment. Asserts that each case
/// gives exactly one message, with this severity and the expected words.
#[track_caller]
fn each_gives(severity: Severity, wrap: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let mut mismatches = Vec::new();
    for (text, words) in cases {
        let found = findings(&wrap(text));
        if !matches!(&found[..], [(level, line)] if *level == severity && line.contains(words)) {
            mismatches.push(format!("{text} should give {words:?}, but gives {found:?}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

fn rule(fields: &str) -> String {
    format!("buckets: [{{name: a, {fields}}}]")
}

fn policy(fields: &str) -> String {
    let schedule = "schedule: {name: s, create_rule: {interval: 24}, retain_rule: {count: 1}}";
    format!(
        "snapshot_policies: [{{<<: {{name: p, resource_type: VOLUME, target_tags: {{a: b}}, {schedule}}}, {fields}}}]"
    )
}

fn schedule(fields: &str) -> String {
    policy(&format!(
        "schedule: {{<<: {{name: s, create_rule: {{interval: 24}}, retain_rule: {{count: 1}}}}, {fields}}}"
    ))
}

fn shared(fields: &str) -> String {
    format!("resources: [{{name: a, {fields}}}]")
}
