//! `invoke`: the function's handler, run here.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::calls::Deadline;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::files::Source;
use crate::cli::terminal::output::{BOLD, Failure, paint, print_json, say, show, stop_on_interrupt};
use crate::cli::terminal::{files, render};
use crate::document::{self, Diagnostic, Diagnostics, Limits, Node, printable};
use crate::engine::payloads::{PayloadError, Request, sqs};

struct Payload {
    source: Source,
    tree: Node,
    json: Value,
}

impl Payload {
    fn read(argument: &Path) -> Result<Self, Failure> {
        let source = match argument.to_str().filter(|text| text.trim_start().starts_with('{')) {
            Some(text) => Source::new("<argument>", text),
            None => Source::read(argument, Limits::TYPED)?,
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
            .refuse(&Diagnostic::error(span, format!("the payload is invalid: {}", error.message), error.mend).into())
    }
}

pub async fn run(options: &Options, arguments: &[PathBuf], dry_run: bool, save: Option<&Path>) -> Result<(), Failure> {
    if save.is_some() && !options.is_offline() {
        return Err(Failure::Usage("--save needs --offline or --demo; `capture` saves a live account".into()));
    }
    save.map_or(Ok(()), files::check_replaceable)?;
    let mut payloads = arguments.iter().map(|argument| Payload::read(argument)).collect::<Result<Vec<_>, _>>()?;
    let mut session = options.session().await?;
    session.engine.settings.dry_run |= dry_run;
    // Every payload is checked before the first one runs, so a mistake in the last leaves nothing half done.
    for payload in &payloads {
        let single =
            || Request::parse(&payload.json, session.engine.account.place(), &session.engine.settings).map(drop);
        sqs::items(&payload.json)
            .map_or_else(single, |items| items.map(drop))
            .map_err(|error| payload.refuse(error))?;
    }
    let mut failed = false;
    session.engine.stop = stop_on_interrupt()?;
    for payload in payloads.iter_mut().take_while(|_| !session.engine.is_stopped()) {
        if arguments.len() > 1 && !options.flags.json {
            show(&format!("{}\n", paint(BOLD.underline(), &payload.source.name)))?;
        }
        failed |= !invoke(options, &session, payload).await?;
        if arguments.len() > 1 && !options.flags.json {
            show("\n")?;
        }
    }
    if let Some((path, offline)) = save.zip(session.offline.as_ref()) {
        files::write(path, &offline.state.borrow().to_yaml())?;
    }
    if session.engine.is_stopped() {
        return Err(Failure::Interrupted);
    }
    if failed { Err(Failure::Shown) } else { Ok(()) }
}

/// Returns false if a resource failed.
async fn invoke(options: &Options, session: &Session, payload: &mut Payload) -> Result<bool, Failure> {
    if let Some(offline) = &session.offline {
        offline.stage(&mut payload.json, &session.engine.settings);
    }
    let report = match session.engine.handle(&payload.json, Deadline::distant()).await {
        Ok(report) => report,
        Err(crate::engine::Refusal::Payload(error)) => return Err(payload.refuse(error)),
        Err(crate::engine::Refusal::Table(error)) => return Err(session.table_failure(error).await),
    };
    if options.flags.json { print_json(&report.to_json()) } else { show(&render::terminal(&report)) }?;
    Ok(report.failure().inspect(|causes| say(&format!("error: {}", printable(causes)))).is_none())
}
