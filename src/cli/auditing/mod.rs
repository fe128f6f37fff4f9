//! `audit`: checks each resource's current state against the table's requirements. It changes nothing.

mod costs;
pub mod gather;
mod money;
mod page;
mod progress;
mod spreadsheet;
mod text;

use std::collections::BTreeSet;
use std::path::Path;

use costs::Bill;
use progress::Baselines;

use super::args::{Auditing, Targets};
use super::planning::plan;
use super::session::{Options, Session};
use super::terminal::{Failure, counted, files, print, print_json, say, show};
use crate::audit::json::AuditJson;
use crate::audit::judge;
use crate::document::{did_you_mean, quoted};
use crate::engine::Request;
use crate::model::noun;
use crate::rules::{Purpose, Source};
use crate::table::{KindId, Loaded, Table, shared};

pub async fn run(options: &Options, args: Auditing) -> Result<(), Failure> {
    let facts = [("--group-by", &args.group_by), ("--split-by", &args.split_by)];
    let group_by = facts.into_iter().filter_map(|(flag, typed)| Some(source_named(flag, typed.as_ref()?)));
    let group_by = group_by.collect::<Result<Vec<_>, _>>()?;
    args.out.as_deref().map_or(Ok(()), spreadsheet::check_folder)?;
    let baselines = Baselines::read(&args.baseline)?;
    let has_a_bill = !args.costs.is_empty() || options.settings.demo && options.flags.offline.is_none();
    if args.month.is_some() && !has_a_bill {
        return Err(Failure::Usage("--month chooses a month of the bill; name the bill with --costs".into()));
    }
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
    let bill = if has_a_bill { Some(Bill::find(&session, &args.costs, args.month).await?) } else { None };
    let mut swept = BTreeSet::new();
    if baselines.is_some() && request.sweep {
        swept = session.places_asked(&table, &request).await.unwrap_or_default();
    }
    let mut audit = gather::gather(&session, &table, request, args.group_by).await?;
    if let Some(bill) = bill {
        bill.add_to(&mut audit, &session).await?;
    }
    let comparison = baselines.map(|baselines| baselines.compare(&mut audit, &swept, &table));
    let comparison = comparison.as_ref();

    if options.flags.json {
        print_json(&AuditJson::new(&audit, comparison.map(|comparison| &comparison.fixed[..])))?;
    } else if args.csv {
        print(&spreadsheet::csv(&audit, comparison.is_some())?)?;
    } else {
        show(&text::report(&audit, comparison, &session.place_in_words(), args.full))?;
    }
    if let Some(path) = &args.html {
        files::write(path, &page::html(&audit, comparison, &session.place_in_words())?)?;
    }
    if let Some((fact, folder)) = args.split_by.zip(args.out) {
        spreadsheet::write_worksheets(&audit, &fact, &folder)?;
    }
    if audit.total.unknown > 0 {
        let unknown = counted(audit.total.unknown, "resource");
        return Err(Failure::message(format!("{unknown} could not be judged; the `unknown` findings say why")));
    }
    let has_a_new_finding = audit.findings.iter().any(|finding| finding.is_new != Some(false));
    if args.check && has_a_new_finding { Err(Failure::Pending) } else { Ok(()) }
}

/// Warns if the user names a resource whose type has no requirements. With `--check`, fails if the user's whole
/// selection has no requirements.
///
/// This catches typos. A mistyped ID is taken for a bucket's name. If the table has no requirements for buckets,
/// `--check` would then always pass without checking anything.
fn check_narrowing(table: &Table, request: &Request, is_a_check: bool) -> Result<(), Failure> {
    let can_have_findings = |kind: KindId| judge::can_have_findings(table, kind);
    for (_, work) in request.named.iter().filter(|(_, work)| !work.kind().is_some_and(can_have_findings)) {
        let (word, id) = work.subject();
        say(&format!("warning: the {} {} is not audited, as its type has no requirements", noun(word), quoted(id)));
    }
    let is_narrowed_to_nothing = match &request.only {
        _ if !request.sweep => !request.kinds_named().any(can_have_findings),
        Some(kinds) => !kinds.iter().copied().any(can_have_findings),
        None => false,
    };
    if is_a_check && is_narrowed_to_nothing {
        return Err(Failure::message(
            "no requirement applies to the named resources or types, so --check could never fail",
        ));
    }
    Ok(())
}

/// Opens a session that also fetches the facts named by `--group-by` and `--split-by`. tagwright normally fetches only
/// the facts that the rules use. So the rules table is parsed again, with these facts counted as used.
async fn session_for_grouping(options: &Options, group_by: Vec<Source>) -> Result<(Session, Loaded), Failure> {
    let file = options.table_source()?;
    let table = file.as_ref().map(|file| file.table(&options.settings.owner)).transpose()?;
    let mut session = options.session_with(table).await?;
    let mut loaded = session.pin_table().await?;
    session.learn_from_the_stack().await;
    if !group_by.is_empty() {
        let source = match file {
            Some(file) => file,
            None => session.stored().await?.0,
        };
        let table = Table::parse_for(&source.text, &options.settings.owner, Purpose::Grouping(group_by));
        loaded = Loaded { table: table.map_err(|mistakes| source.refuse(&mistakes))?.into(), version: None };
        session.engine.table = Some(loaded.clone());
    }
    Ok((session, loaded))
}

fn source_named(flag: &str, typed: &str) -> Result<Source, Failure> {
    let vocabulary = shared::vocabulary();
    let key_after = |lead| typed.strip_prefix(lead).filter(|key| !key.is_empty()).map(String::from);
    let source = vocabulary.matchable().find(|fact| fact.name == typed).map(Source::Fact);
    let source = source.or(key_after("account_tags.").map(Source::AccountTag));
    let source = source.or(key_after("tags.").map(Source::Tag)).or(key_after("parent.tags.").map(Source::ParentTag));
    source.or((typed == "parent.id").then_some(Source::ParentId)).ok_or_else(|| {
        let known: Vec<_> = vocabulary.matchable().map(|fact| fact.name).chain(["parent.id"]).collect();
        let fix = did_you_mean(typed, &known);
        Failure::Usage(format!("{flag}: {} is not a known attribute; write a tag as tags.KEY, or {fix}", quoted(typed)))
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
