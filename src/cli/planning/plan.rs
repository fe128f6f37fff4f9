//! `plan`, and the plan that other commands show before they ask.

use std::path::Path;
use std::rc::Rc;

use crate::calls::Deadline;
use crate::cli::Failure;
use crate::cli::args::Targets;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{DIM, markdown, paint, print, print_json, render, say, show};
use crate::document::quoted;
use crate::engine::{Invocation, Request, Work};
use crate::kinds::policies;
use crate::model::report::noun;
use crate::model::{Note, Outcome, Place, Report, Urgency};
use crate::table::KindId;
use crate::table::shared::kinds_named;

pub const DRY_TABLE: &str = "warning: the table says `dry_run: true`, so nothing will be changed, and nothing stopped: \
    lifecycle rules and snapshot policies that are in place go on deleting. To stop one, take it out of a live table.";

/// A dry run for what is named, or with nothing named, for the whole region.
pub fn request(targets: &Targets, place: &Rc<Place>) -> Result<Request, Failure> {
    let only = (!targets.types.is_empty()).then(|| kinds_of(&targets.types)).transpose()?;
    let sweep = targets.resources.is_empty() && (only.is_some() || !targets.snapshot_policies);
    let mut request = Request { dry_run: true, sweep, only, ..Request::default() };
    for name in &targets.resources {
        if [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) && Path::new(name).is_file() {
            let mend = format!("did you mean --rules {name}? A bucket of that name is s3://{name}");
            return Err(Failure::Usage(format!("{name} is a file; {mend}")));
        }
        // From the end of the list, since nearly anything could name a bucket.
        if !KindId::all().rev().any(|kind| request.add_group(kind, name) || request.add_resource(kind, name, place)) {
            let mend = match name.starts_with("arn:") {
                true => "give the whole ARN of a resource of a type that `tagwright types` lists",
                false => "name resources exactly, without globs",
            };
            return Err(Failure::Usage(format!("no resource is named {}; {mend}", quoted(name))));
        }
    }
    if let Some(kinds) = &request.only {
        request.named.retain(|work| work.kind().is_some_and(|kind| kinds.contains(&kind)));
        if request.names_nothing() && request.passed_over.is_empty() {
            return Err(Failure::Usage("none of the named resources is of a type that --type gives".into()));
        }
    }
    request.named.extend(policies_kind().filter(|_| targets.snapshot_policies).map(Work::all_of));
    Ok(request)
}

pub fn policies_kind() -> Option<KindId> {
    KindId::all().find(|kind| kind.spec().word == policies::SPEC.word)
}

/// For `--type`.
pub fn kinds_of(globs: &[String]) -> Result<Vec<KindId>, Failure> {
    let each = globs
        .iter()
        .map(|glob| kinds_named(glob).map_err(|(message, mend)| Failure::Usage(format!("--type: {message}; {mend}"))));
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

pub async fn planned(session: &mut Session, targets: &Targets, invocation: Invocation<'_>) -> Result<Report, Failure> {
    let request = request(targets, session.engine.account.place())?;
    let table = session.pin_table().await?.table;
    if table.terms.dry_run {
        say(DRY_TABLE);
    }
    if request.only.as_ref().is_some_and(|kinds| kinds.iter().all(|kind| table.covering(*kind).is_err())) {
        say("warning: the table manages none of the types that --type gives");
    }
    if targets.find_creators {
        session.engine.history = super::creators::find(session, &table, &request).await?;
    }
    session.serve(request, invocation).await
}

/// For people, under the name of the account that it is for.
pub fn shown(session: &Session, report: &Report) -> String {
    let Place { account_id, region } = &**session.engine.account.place();
    let offline = if session.offline.is_some() { ", offline" } else { "" };
    format!("{}\n{}", paint(DIM, &format!("Account {account_id}, {region}{offline}")), render::terminal(report))
}

/// A plan that is about to be asked about. With `--json`, stdout is kept for the result.
pub fn preview(options: &Options, text: &str) -> Result<(), Failure> {
    if options.flags.json {
        say(text.trim_end());
        return Ok(());
    }
    show(text)
}

pub fn unless_failed(report: &Report) -> Result<(), Failure> {
    report.failure().map_or(Ok(()), |causes| Err(Failure::Message(causes)))
}

pub async fn run(options: &Options, targets: &Targets, check: bool, as_markdown: bool) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let report = planned(&mut session, targets, Invocation::until(Deadline::distant())).await?;
    match (options.flags.json, as_markdown) {
        (true, _) => print_json(&report),
        (_, true) => print(&markdown::comment(&report)),
        _ => show(&shown(&session, &report)),
    }?;
    unless_failed(&report)?;
    let is_missing = |outcome: &&Outcome| outcome.notes.iter().any(|note| matches!(note, Note::Missing(_)));
    // In a sweep, that is only a resource that was deleted since the listing.
    if let Some(Outcome { kind, id, .. }) =
        report.resources.iter().find(is_missing).filter(|_| check && !targets.resources.is_empty())
    {
        return Err(Failure::message(format!("the {} {id} was not found; check its name and the region", noun(kind))));
    }
    let pending = report.resources.iter().any(|outcome| !outcome.changes.is_empty() || outcome.has(Urgency::Held));
    if check && pending { Err(Failure::Pending) } else { Ok(()) }
}
