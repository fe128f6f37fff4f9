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

pub const DRY_TABLE: &str = "warning: the table says `dry_run: true`, so nothing will be changed, and nothing stopped: \
    lifecycle rules and snapshot policies that are in place go on deleting. To stop one, take it out of a live table.";

/// A dry run for what is named, or with nothing named, for the whole region.
pub fn request(targets: &Targets, place: &Rc<Place>) -> Result<Request, Failure> {
    let sweep = targets.resources.is_empty() && !targets.snapshot_policies;
    let mut request = Request { dry_run: true, sweep, ..Request::default() };
    for name in &targets.resources {
        if [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) && Path::new(name).is_file() {
            let mend = format!("did you mean --rules {name}? A bucket of that name is s3://{name}");
            return Err(Failure::Usage(format!("{name} is a file; {mend}")));
        }
        // From the end of the list, since nearly anything could name a bucket.
        if !KindId::all().rev().any(|kind| request.add_group(kind, name) || request.add_resource(kind, name, place)) {
            let mend = "name resources exactly, without globs";
            return Err(Failure::Usage(format!("no resource is named {}; {mend}", quoted(name))));
        }
    }
    let policies = KindId::all().filter(|kind| targets.snapshot_policies && kind.spec().word == policies::SPEC.word);
    request.named.extend(policies.map(Work::all_of));
    Ok(request)
}

pub async fn planned(session: &mut Session, targets: &Targets, invocation: Invocation<'_>) -> Result<Report, Failure> {
    let request = request(targets, session.engine.account.place())?;
    if session.pin_table().await?.table.terms.dry_run {
        say(DRY_TABLE);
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
