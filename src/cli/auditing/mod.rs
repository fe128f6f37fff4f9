//! `audit`: checks each resource's current state against the table's requirements. It changes nothing.

pub mod gather;
mod page;
mod spreadsheet;
mod text;

use std::path::Path;

use super::args::{Auditing, Targets};
use super::planning::plan;
use super::session::{Options, Session};
use super::terminal::{Failure, counted, files, print, print_json, say, show};
use crate::audit::judge;
use crate::document::{did_you_mean, quoted};
use crate::engine::Request;
use crate::model::noun;
use crate::rules::{Purpose, Source};
use crate::table::{KindId, Loaded, Table, shared};

pub async fn run(options: &Options, args: Auditing) -> Result<(), Failure> {
    let group_by = args.group_by.as_deref().map(source_named).transpose()?;
    args.html.as_deref().map_or(Ok(()), check_replaceable)?;
    if let Some(name) = args.resources.iter().find(|name| args.csv && name.ends_with(".csv")) {
        return Err(Failure::Usage(format!("--csv prints the findings, and takes no file; write `--csv > {name}`")));
    }
    let (session, Loaded { table, .. }) = session_for_grouping(options, group_by).await?;
    let targets = Targets { resources: args.resources, types: args.types, ..Targets::default() };
    let request = plan::request(&targets, &session)?;
    if !session.within.is_empty() && request.sweep {
        session.places(Some(&table)).await?;
    }
    if !KindId::all().any(|kind| judge::is_audited(&table, kind)) {
        say("warning: the table has no requirements to audit; add `require_tags` or `require_backup` to a rule");
    }
    if let Some(advice) = table.advice_on_edition().filter(|_| request.sweep) {
        say(&format!("note: {advice}"));
    }
    check_narrowing(&table, &request, args.check)?;
    let audit = gather::gather(&session, &table, request, args.group_by).await?;
    if options.flags.json {
        print_json(&audit)?;
    } else if args.csv {
        print(&spreadsheet::csv(&audit)?)?;
    } else {
        show(&text::report(&audit, &session.place_in_words(), args.full))?;
    }
    if let Some(path) = &args.html {
        files::write(path, &page::html(&audit, &session.place_in_words())?)?;
    }
    if audit.total.unknown > 0 {
        let unknown = counted(audit.total.unknown, "resource");
        return Err(Failure::message(format!("{unknown} could not be judged; the `unknown` findings say why")));
    }
    if args.check && !audit.findings.is_empty() { Err(Failure::Pending) } else { Ok(()) }
}

/// Warns if the user names a resource whose type has no requirements. With `--check`, fails if the user's whole
/// selection has no requirements.
///
/// This catches typos. A mistyped ID is taken for a bucket's name. If the table has no requirements for buckets,
/// `--check` would then always pass without checking anything.
fn check_narrowing(table: &Table, request: &Request, is_a_check: bool) -> Result<(), Failure> {
    let is_audited = |kind: KindId| judge::is_audited(table, kind);
    for (_, work) in request.named.iter().filter(|(_, work)| !work.kind().is_some_and(is_audited)) {
        let (word, id) = work.subject();
        say(&format!("warning: the {} {} is not audited, as its type has no requirements", noun(word), quoted(id)));
    }
    let is_narrowed_to_nothing = match &request.only {
        _ if !request.sweep => !request.kinds_named().any(is_audited),
        Some(kinds) => !kinds.iter().copied().any(is_audited),
        None => false,
    };
    if is_a_check && is_narrowed_to_nothing {
        return Err(Failure::message(
            "no requirement applies to the named resources or types, so --check could never fail",
        ));
    }
    Ok(())
}

/// Opens a session that also fetches the attribute named by `--group-by`. tagwright normally fetches only the
/// attributes that the rules use. So the rules table is parsed again, with this attribute counted as used.
async fn session_for_grouping(options: &Options, group_by: Option<Source>) -> Result<(Session, Loaded), Failure> {
    let file = options.table_source()?;
    let table = file.as_ref().map(|file| file.table(&options.settings.owner)).transpose()?;
    let mut session = options.session_with(table).await?;
    let mut loaded = session.pin_table().await?;
    if let Some(fact) = group_by {
        let source = match file {
            Some(file) => file,
            None => session.stored().await?.0,
        };
        let table = Table::parse_for(&source.text, &options.settings.owner, Purpose::Grouping(fact));
        loaded = Loaded { table: table.map_err(|mistakes| source.refuse(&mistakes))?.into(), version: None };
        session.engine.table = Some(loaded.clone());
    }
    Ok((session, loaded))
}

fn source_named(typed: &str) -> Result<Source, Failure> {
    let vocabulary = shared::vocabulary();
    let key_after = |lead| typed.strip_prefix(lead).filter(|key| !key.is_empty()).map(String::from);
    let source = vocabulary.matchable().find(|fact| fact.name == typed).map(Source::Fact);
    let source = source.or(key_after("account_tags.").map(Source::AccountTag));
    let source = source.or(key_after("tags.").map(Source::Tag)).or(key_after("parent.tags.").map(Source::ParentTag));
    source.or((typed == "parent.id").then_some(Source::ParentId)).ok_or_else(|| {
        let known: Vec<_> = vocabulary.matchable().map(|fact| fact.name).chain(["parent.id"]).collect();
        let fix = did_you_mean(typed, &known);
        Failure::Usage(format!(
            "--group-by: {} is not a known attribute; write a tag as tags.KEY, or {fix}",
            quoted(typed)
        ))
    })
}

/// Keeps a slip such as `--html rules.yaml` from destroying a rules table. `--html` may overwrite a file only if the
/// file is empty or its name ends in .html or .htm.
fn check_replaceable(path: &Path) -> Result<(), Failure> {
    let is_a_page =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"));
    if !is_a_page && path.metadata().is_ok_and(|file| file.len() > 0) {
        return Err(Failure::message(format!(
            "{} already exists and would be overwritten; give --html a file name that ends in .html",
            path.display()
        )));
    }
    Ok(())
}
