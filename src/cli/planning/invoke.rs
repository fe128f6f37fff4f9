//! `invoke`: runs the Lambda function's handler locally.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::plan::{preview, shown};
use crate::calls::Deadline;
use crate::cli::args::Detail;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{
    BOLD, Failure, TextFile, confirm, files, paint, print_json, render, say, show, stop_on_interrupt,
};
use crate::document::{self, Diagnostic, Diagnostics, Limits, Node, printable};
use crate::engine::{Invocation, PayloadError, batch};

struct PayloadFile {
    source: TextFile,
    tree: Node,
    json: Value,
}

impl PayloadFile {
    fn read(argument: &Path) -> Result<Self, Failure> {
        let source = match argument.to_str().filter(|text| text.trim_start().starts_with('{')) {
            Some(text) => TextFile::new("<argument>", text),
            None => TextFile::read(argument, Limits::TYPED)?,
        };
        let mut mistakes = Diagnostics::default();
        let tree =
            document::parse(&source.text, Limits::TYPED, &mut mistakes).filter(|_| mistakes.errors_raised() == 0);
        let tree = tree.ok_or_else(|| source.refuse(&mistakes))?;
        let json = tree.deserialize().map_err(|mistake| source.refuse(&mistake.into()))?;
        Ok(Self { source, tree, json })
    }

    fn refuse(&self, error: PayloadError) -> Failure {
        let mut keys = self.tree.entries().unwrap_or_default().iter().map(|(key, _)| key);
        let span = keys.find(|key| key.text() == error.key.as_deref()).unwrap_or(&self.tree).span;
        self.source
            .refuse(&Diagnostic::error(span, format!("the payload is invalid: {}", error.message), error.fix).into())
    }
}

pub async fn run(
    options: &Options,
    arguments: &[PathBuf],
    dry_run: bool,
    yes: bool,
    save: Option<&Path>,
) -> Result<(), Failure> {
    files::check_save(save, options.is_offline())?;
    let mut payloads = arguments.iter().map(|argument| PayloadFile::read(argument)).collect::<Result<Vec<_>, _>>()?;
    let mut session = options.session().await?;
    session.engine.settings.dry_run |= dry_run;
    // Every payload is checked before the first one runs, so a mistake in the last leaves nothing half done.
    for payload in &payloads {
        let checked = match batch::items(&payload.json) {
            Some(items) => items.map(drop),
            None => session.engine.request(&payload.json).map(drop),
        };
        checked.map_err(|error| payload.refuse(error))?;
    }
    session.learn_from_the_stack().await;
    let is_dry_table = session.engine.table.as_ref().is_some_and(|loaded| loaded.table.terms.dry_run);
    let may_write = !session.engine.settings.dry_run
        && !is_dry_table
        && payloads.iter().any(|payload| payload.json["dry_run"] != true);
    if may_write && session.aws.is_some() && options.flags.rules.is_some() && !yes {
        ask_first(options, &mut session, &payloads).await?;
    }
    if may_write {
        session.keep_journal().await?;
    }
    let mut failed = false;
    let stop = stop_on_interrupt()?;
    let invocation = Invocation { stop: Some(&stop), ..Invocation::until(Deadline::distant()) };
    for payload in payloads.iter_mut().take_while(|_| !stop.load(std::sync::atomic::Ordering::Relaxed)) {
        if arguments.len() > 1 && !options.flags.json {
            show(&format!("{}\n", paint(BOLD.underline(), &payload.source.name)))?;
        }
        failed |= !invoke(options, &session, payload, &invocation).await?;
        if arguments.len() > 1 && !options.flags.json {
            show("\n")?;
        }
    }
    session.save(save)?;
    if stop.load(std::sync::atomic::Ordering::Relaxed) {
        return Err(Failure::Interrupted);
    }
    if failed { Err(Failure::Shown) } else { Ok(()) }
}

/// Shows a dry run and asks for confirmation. A table from `--rules` has not been through `push`, so nobody may have
/// seen yet what it would change in the live account.
async fn ask_first(options: &Options, session: &mut Session, payloads: &[PayloadFile]) -> Result<(), Failure> {
    session.engine.settings.dry_run = true;
    for payload in payloads {
        let plan = session.engine.handle(&payload.json, &Invocation::until(Deadline::distant())).await?;
        preview(options, &shown(session, &plan, Detail::default()))?;
    }
    session.engine.settings.dry_run = false;
    confirm("Make these changes?", false)
}

/// Runs one payload and prints its report. Returns false if any resource failed.
async fn invoke(
    options: &Options,
    session: &Session,
    payload: &mut PayloadFile,
    invocation: &Invocation<'_>,
) -> Result<bool, Failure> {
    if let Some(offline) = &session.offline {
        offline.stage(&mut payload.json, &session.engine.settings);
    }
    let report = match session.engine.handle(&payload.json, invocation).await {
        Ok(report) => report,
        Err(crate::engine::HandleError::Payload(error)) => return Err(payload.refuse(error)),
        Err(crate::engine::HandleError::Table(error)) => return Err(session.table_failure(error).await),
    };
    if options.flags.json { print_json(&report) } else { show(&render::terminal(&report, Detail::default())) }?;
    Ok(report.failure().inspect(|causes| say(&format!("error: {}", printable(causes)))).is_none())
}
