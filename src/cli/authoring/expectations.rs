//! `test`: runs users' own tests of their rules table against an offline account. The test file format is version 1.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::expected::{Expected, compare, compare_findings};
use crate::audit::results::Audit;
use crate::calls::Deadline;
use crate::cli::auditing::gather::gather;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{Failure, GREEN, RED, TextFile, paint, print_json, show};
use crate::document::{self, Limits, Version1, printable, quoted};
use crate::engine::{Invocation, Request, Settings};
use crate::kinds::resources::Type;
use crate::model::Outcome;
use crate::offline::{AccountFile, Additions, Offline};
use crate::table::{KindId, Table};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFile {
    #[serde(rename = "version")]
    _version: Version1,
    /// The paths in `rules` and `account` are relative to the test file.
    rules: Option<PathBuf>,
    account: Option<PathBuf>,
    tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Test {
    name: String,
    #[serde(default)]
    given: Additions,
    /// The event to send to tagwright: either the payload itself, or the path of a file that holds it. The default is a
    /// sweep of the whole account.
    payload: Option<Value>,
    expect: BTreeMap<String, Expected>,
}

pub async fn run(options: &Options, paths: &[PathBuf]) -> Result<(), Failure> {
    let mut results = Vec::new();
    for path in paths {
        results.extend(run_file(options, path).await?);
    }
    let failed = results.iter().filter(|(_, misses)| !misses.is_empty()).count();
    if options.flags.json {
        print_json(
            &results
                .iter()
                .map(|(name, misses)| json!({"name": name, "passed": misses.is_empty(), "failures": misses}))
                .collect::<Value>(),
        )?;
    } else {
        for (name, misses) in &results {
            let verdict = if misses.is_empty() { paint(GREEN, "ok  ") } else { paint(RED.bold(), "FAIL") };
            let misses: String = misses.iter().map(|miss| format!("       {}\n", printable(miss))).collect();
            show(&format!("{verdict} {}\n{misses}", printable(name)))?;
        }
        show(&format!("{} passed, {failed} failed\n", results.len() - failed))?;
    }
    if failed > 0 { Err(Failure::Shown) } else { Ok(()) }
}

async fn run_file(options: &Options, path: &Path) -> Result<Vec<(String, Vec<String>)>, Failure> {
    let source = TextFile::read(path, Limits::TYPED)?;
    let file: TestFile =
        document::from_text(&source.text, Limits::TYPED).map_err(|mistakes| source.refuse(&mistakes))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let refuse = |cause: &str| Err(Failure::message(format!("{}: {cause}", source.name)));
    let table = match (options.table_source()?, &file.rules) {
        (Some(named), _) => named,
        (None, Some(rules)) => TextFile::read_table(&folder.join(rules))?,
        (None, None) => return refuse("this test file names no rules table; add `rules: FILE`, or pass --rules"),
    };
    let table = table.table(&options.settings.owner)?;
    let mut account = match options.account_file(file.account.map(|account| folder.join(account)))? {
        Some(account) => account,
        None => AccountFile { account_id: "111122223333".into(), region: "us-east-1".into(), ..AccountFile::default() },
    };
    account.region = options.flags.region.clone().unwrap_or(account.region);
    let expects_nothing =
        |test: &&Test| test.expect.is_empty() || test.expect.values().any(|expected| *expected == Expected::default());
    if let Some(test) = file.tests.iter().find(expects_nothing) {
        return refuse(&format!(
            "the test {} expects nothing of a resource; add an expectation such as `status` or `tags`",
            quoted(&test.name)
        ));
    }
    if file.tests.is_empty() {
        return refuse("this file has no tests; add one under `tests`");
    }
    let mut results = Vec::new();
    for test in file.tests {
        results.push((test.name.clone(), run_test(options, test, folder, account.clone(), table.clone()).await?));
    }
    Ok(results)
}

/// Runs one test, and returns a message for each expectation that was not met.
async fn run_test(
    options: &Options,
    test: Test,
    folder: &Path,
    mut account: AccountFile,
    table: Rc<Table>,
) -> Result<Vec<String>, Failure> {
    let mut payload = match test.payload {
        Some(Value::String(path)) => {
            let source = TextFile::read(&folder.join(path), Limits::TYPED)?;
            document::from_text(&source.text, Limits::TYPED).map_err(|mistakes| source.refuse(&mistakes))?
        }
        payload => payload.unwrap_or(json!({"sweep": true})),
    };
    account.add(test.given);
    // Ignore TAGWRIGHT_DRY_RUN. It is meant for the real account, and must not change a test's result.
    let settings = Settings { dry_run: false, ..options.settings.clone() };
    let offline = Offline::new(account);
    offline.stage(&mut payload, &settings);
    let session = Session::offline(offline.clone(), settings, Some(table.clone()));
    let report = match session.engine.handle(&payload, &Invocation::until(Deadline::distant())).await {
        Ok(report) => report,
        Err(refusal) => return Ok(vec![refusal.to_string()]),
    };
    let mut audit = Audit::default();
    if test.expect.values().any(|expected| expected.findings.is_some()) {
        audit = gather(&session, &table, Request { sweep: true, ..Request::default() }, None).await?;
    }
    let mut misses = Vec::new();
    for (id, expected) in &test.expect {
        let named: Vec<_> = report.resources.iter().filter(|outcome| is_named(outcome, id)).collect();
        match named[..] {
            [] => misses.push(format!("{id}: the test's payload did not select any resource of this name")),
            // Resources of different types share this name. Ask for the ARN if one of them has a catalogue type, such
            // as an SQS queue. A clash among only buckets, nodes and snapshot policies goes to the next arm, which
            // picks the first resource. Existing test files rely on that choice.
            [first, .., last]
                if first.kind != last.kind && named.iter().any(|each| Type::named(each.kind).is_some()) =>
            {
                misses.push(format!("{id}: resources of several types have this name; use the ARN"));
            }
            // The same name can exist in several accounts or regions, as a snapshot policy's name does. The expectation
            // must be met in each of them.
            _ => {
                for outcome in named.chunk_by(|one, next| one.place == next.place).map(|alike| alike[0]) {
                    let own = compare(expected, outcome, offline.state.borrow_mut().at(&outcome.place), &table);
                    let own = own.into_iter().chain(compare_findings(expected, outcome, &audit));
                    let place = if report.spans_places { format!(" in {}", outcome.place) } else { String::new() };
                    misses.extend(own.map(|miss| format!("{id}{place}: {miss}")));
                }
            }
        }
    }
    Ok(misses)
}

fn is_named(outcome: &Outcome, name: &str) -> bool {
    let taggable = || KindId::all().map(KindId::spec).find(|spec| spec.word == outcome.kind)?.taggable;
    outcome.id == name
        || name == format!("{}/{}", outcome.place, outcome.id)
        || name.ends_with(&outcome.id)
            && taggable().is_some_and(|taggable| taggable.arn(&outcome.place, &outcome.id) == name)
}
