//! `validate`, `init`, `schema` and `completions`: the commands that need no account.

pub mod expectations;
mod expected;
pub mod import;
pub mod stack;
pub mod types;

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use serde_json::json;

use super::args::Arguments;
use super::session::Options;
use super::terminal::{Failure, TextFile, counted, files, print, print_json, say};
use crate::document::Severity;
use crate::rules::schema;
use crate::table::GRAMMAR;

const STARTER: &str = include_str!("../../../examples/starter.yaml");

pub fn validate(options: &Options, files: &[PathBuf]) -> Result<(), Failure> {
    let mut sources: Vec<_> = files.iter().map(|path| TextFile::read_table(path)).collect();
    if sources.is_empty() {
        sources.push(
            options.table_source()?.ok_or_else(|| Failure::Usage("name a table: tagwright validate FILE".into())),
        );
    }
    let mut failure = None;
    for source in sources {
        if let Err(next) = source.and_then(|source| check(options, &source)) {
            // Print every failure but the last here. The last is returned, and the caller prints it.
            if let Some(earlier) = failure.replace(next) {
                earlier.report();
            }
        }
    }
    failure.map_or(Ok(()), Err)
}

fn check(options: &Options, source: &TextFile) -> Result<(), Failure> {
    let table = source.parse_table(&options.settings.owner);
    let found = table.as_ref().map_or_else(|mistakes| mistakes, |table| &table.warnings);
    let count = |severity| found.iter().filter(|each| each.severity == severity).count();
    let errors = counted(count(Severity::Error), "error");
    let warnings = counted(count(Severity::Warning), "warning");
    source.show(found);
    if options.flags.json {
        let each = found.iter().map(|each| {
            let severity = if each.severity == Severity::Error { "error" } else { "warning" };
            json!({
                "severity": severity, "line": each.span.line, "column": each.span.column,
                "message": each.message, "mend": each.fix,
            })
        });
        print_json(&json!({"file": source.name, "valid": table.is_ok(), "diagnostics": each.collect::<Vec<_>>()}))?;
    }
    match table {
        Ok(_) if options.flags.json => Ok(()),
        Ok(table) => print(&format!("{} is valid: {}, {warnings}.\n", source.name, counted(table.rule_count, "rule"))),
        Err(_) => Err(Failure::message(format!("{} is invalid: {errors}, {warnings}", source.name))),
    }
}

pub fn init(file: Option<&Path>) -> Result<(), Failure> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else { return print(STARTER) };
    let name = crate::document::printable(&path.display().to_string());
    files::create(path, STARTER)?;
    say(&format!("Wrote {name}. Next: tagwright plan --rules {name}"));
    Ok(())
}

pub fn schema() -> Result<(), Failure> {
    print_json(&schema::schema(&GRAMMAR))
}

pub fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tagwright", &mut script);
    print(&String::from_utf8_lossy(&script))
}
