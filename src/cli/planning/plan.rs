//! `plan` and `apply`.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::calls::Deadline;
use crate::cli::args::Targets;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::output::{DIM, Failure, confirm, paint, print, print_json, say, show, stop_on_interrupt};
use crate::cli::terminal::{markdown, render};
use crate::engine::payloads::{Request, payload_key};
use crate::engine::{Place, Progress};
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::NodeId;
use crate::model::report::{Kind, Note, Outcome, Report, Status};

pub const DRY_TABLE: &str = "warning: the table says `dry_run: true`, so nothing will be changed, and nothing stopped: \
    lifecycle rules and snapshot policies that are in place go on deleting. To stop one, take it out of a live table.";

impl Targets {
    /// With nothing named, the whole region.
    pub fn request(&self, session: &Session) -> Result<Request, Failure> {
        if let Some(file) = self
            .resources
            .iter()
            .find(|name| [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) && Path::new(name).is_file())
        {
            return Err(Failure::Usage(format!(
                "{file} is a file; did you mean --rules {file}? A bucket of that name is s3://{file}"
            )));
        }
        let mut payload = json!({"sweep": self.resources.is_empty() && !self.snapshot_policies, "snapshot_policies": self.snapshot_policies});
        for key in ["buckets", "managed_instances", "activations"] {
            payload[key] = self.resources.iter().filter(|name| payload_key(name) == key).cloned().collect();
        }
        let request = Request::parse(&payload, session.engine.account.place(), &session.engine.settings);
        request.map_err(|error| {
            Failure::Usage(format!(
                "{}; name resources exactly, without globs",
                error.message.replace("`buckets` cannot hold", "no resource is named")
            ))
        })
    }
}

impl Session {
    /// Serves a request, with a progress bar if stderr is a terminal.
    pub async fn serve(&mut self, request: Request) -> Result<Report, Failure> {
        let bar = if std::io::stderr().is_terminal() { ProgressBar::new(0) } else { ProgressBar::hidden() };
        bar.set_style(ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}")?);
        bar.set_message(if request.dry_run { "Planning" } else { "Applying" });
        let shown = bar.clone();
        self.engine.progress = Box::new(move |progress| match progress {
            Progress::Found(count) => shown.inc_length(count as u64),
            Progress::Finished => shown.inc(1),
        });
        let result = self.engine.serve(request, Deadline::distant()).await;
        bar.finish_and_clear();
        Ok(result?)
    }

    /// A plan for people, under the name of the account that it is for.
    pub fn shown(&self, report: &Report) -> String {
        let Place { account_id, region } = self.engine.account.place();
        let offline = if self.offline.is_some() { ", offline" } else { "" };
        format!("{}\n{}", paint(DIM, &format!("Account {account_id}, {region}{offline}")), render::terminal(report))
    }

    pub async fn plan(&mut self, targets: &Targets) -> Result<Report, Failure> {
        let request = Request { dry_run: true, ..targets.request(self)? };
        if self.pin_table().await?.table.dry_run {
            say(DRY_TABLE);
        }
        self.serve(request).await
    }
}

fn outcome_of(report: &Report) -> Result<(), Failure> {
    report.failure().map_or(Ok(()), |causes| Err(Failure::Message(causes)))
}

pub async fn plan(options: &Options, targets: &Targets, check: bool, as_markdown: bool) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let report = session.plan(targets).await?;
    match (options.flags.json, as_markdown) {
        (true, _) => print_json(&report.to_json()),
        (_, true) => print(&markdown::comment(&report)),
        _ => show(&session.shown(&report)),
    }?;
    outcome_of(&report)?;
    let is_missing = |outcome: &&Outcome| outcome.notes.iter().any(|note| matches!(note, Note::Missing(_)));
    // In a sweep, that is only a resource that was deleted since the listing.
    if let Some(missing) = report.resources.iter().find(is_missing).filter(|_| check && !targets.resources.is_empty()) {
        let (noun, id) = (missing.kind.noun(), &missing.id);
        return Err(Failure::message(format!("the {noun} {id} was not found; check its name and the region")));
    }
    let pending = report.resources.iter().any(|outcome| !outcome.changes.is_empty() || outcome.is_held());
    if check && pending { Err(Failure::Pending) } else { Ok(()) }
}

/// A plan that is about to be asked about. With `--json`, stdout is kept for the result.
pub fn preview(options: &Options, text: &str) -> Result<(), Failure> {
    if options.flags.json {
        say(text.trim_end());
        return Ok(());
    }
    show(text)
}

/// Only the resources that the plan changes.
fn changed(planned: &Report) -> Request {
    let mut request = Request::default();
    for outcome in planned.resources.iter().filter(|outcome| !outcome.changes.is_empty()) {
        match outcome.kind {
            Kind::Bucket => request.buckets.push(BucketTarget::named(outcome.id.clone())),
            Kind::ManagedInstance => request.nodes.extend(NodeId::parse(&outcome.id)),
            _ => request.policies = true,
        }
    }
    request
}

fn by_resource(report: &Report) -> HashMap<(Kind, &str), &Outcome> {
    report.resources.iter().map(|outcome| ((outcome.kind, outcome.id.as_str()), outcome)).collect()
}

pub async fn apply(options: &Options, targets: &Targets, yes: bool) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let planned = session.plan(targets).await?;
    preview(options, &session.shown(&planned))?;
    let (request, loaded) = (changed(&planned), session.pin_table().await?);
    let dry_run = options.settings.dry_run || loaded.table.dry_run;
    if request.names_nothing() || dry_run {
        if options.flags.json {
            print_json(&Report { dry_run, ..planned.clone() }.to_json())?;
        }
        return outcome_of(&planned);
    }
    confirm("Make these changes?", yes)?;
    if loaded.version.is_some() && loaded.version != Some(session.stored().await?.1) {
        return Err(Failure::message(
            "the stored table has changed since the plan; nothing was written, so run `apply` again",
        ));
    }
    // Everything is read and planned again. The person may have taken long, and agreed to no other deletion.
    let approved = by_resource(&planned);
    if !yes {
        let is_new = |now: &&Outcome| {
            let shown = approved.get(&(now.kind, &now.id)).map(|shown| shown.changes.as_slice()).unwrap_or_default();
            now.changes.iter().any(|change| change.deletes_data && !shown.contains(change))
        };
        if let Some(new) =
            session.serve(Request { dry_run: true, ..request.clone() }).await?.resources.iter().find(is_new)
        {
            let cause = format!("{} {} would now lose data that the plan did not show", new.kind.noun(), new.id);
            return Err(Failure::message(format!("{cause}; nothing was written, so run `apply` again")));
        }
    }
    session.engine.stop = stop_on_interrupt()?;
    let done = session.serve(request).await?;
    let results = by_resource(&done);
    let resources =
        planned.resources.iter().map(|shown| results.get(&(shown.kind, &shown.id)).map_or(shown, |done| done).clone());
    let report = Report { dry_run: false, resources: resources.collect(), ..planned.clone() };
    if options.flags.json {
        print_json(&report.to_json())?;
    } else {
        let afters = |outcome: &Outcome| outcome.changes.iter().map(|change| change.after.clone()).collect::<Vec<_>>();
        let surprises = report.resources.iter().zip(&planned.resources);
        let surprises = surprises.filter(|(done, shown)| done.status != shown.status || afters(done) != afters(shown));
        let surprises =
            surprises.filter(|(done, _)| !session.engine.is_stopped() || !done.notes.contains(&Note::interrupted()));
        let surprises = Report { resources: surprises.map(|(done, _)| done.clone()).collect(), ..Report::default() };
        if surprises.resources.iter().any(|outcome| outcome.status != Status::Unchanged) {
            show(&format!("\nThese did not go as planned:\n{}", render::sections(&surprises)))?;
        }
        if session.engine.is_stopped() {
            let written = done.resources.iter().filter(|outcome| !outcome.changes.is_empty());
            let written = Report { resources: written.cloned().collect(), ..Report::default() };
            show(&format!("\nThese were written before the interruption:\n{}", render::in_full(&written)))?;
        }
        show(&format!("\nApplied: {}\n", render::summary(&report)))?;
    }
    if session.engine.is_stopped() {
        return Err(Failure::Interrupted);
    }
    outcome_of(&report)
}
