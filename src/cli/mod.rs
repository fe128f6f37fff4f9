//! The command line. Results go to stdout; progress and errors to stderr.

pub mod args;
pub mod auditing;
pub mod authoring;
pub mod journal;
mod local_journal;
pub mod operating;
pub mod places;
pub mod planning;
mod reach;
pub mod selftest;
pub mod session;
mod stack_needs;
pub mod terminal;

use std::process::ExitCode;

use args::{Arguments, Command};
use authoring::{expectations, import, types};
use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use operating::{doctor, redrive, rollback, ship, stored};
use planning::{apply, capture, explain, invoke, plan};
use terminal::Failure;

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| {
        // The error quotes the arguments, so it is made again from text that cannot steer a terminal.
        let harmless = std::env::args_os().map(|argument| crate::document::printable(&argument.to_string_lossy()));
        with_a_better_tip(Arguments::try_parse_from(harmless).err().unwrap_or(error)).exit()
    });
    if arguments.options.verbose {
        crate::log::start(std::io::stderr);
    }
    let result = session::Options::resolve(arguments.options).and_then(|options| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(options.is_offline()).build().map_err(Failure::message)?;
        runtime.block_on(Box::pin(dispatch(arguments.command, &options)))
    });
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// For `apply --dry-run`, clap's own tip is to pass the flag as a resource's name.
fn with_a_better_tip(mut error: clap::Error) -> clap::Error {
    if error.get(ContextKind::InvalidArg) == Some(&ContextValue::String("--dry-run".into())) {
        let tip = "`tagwright plan` only reads, and `apply`, `push`, `rollback` and `undo` ask before they write";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

async fn dispatch(command: Command, options: &session::Options) -> Result<(), Failure> {
    let stored =
        matches!(command, Command::Push { .. } | Command::Pull { .. } | Command::History | Command::Rollback { .. });
    if stored && options.flags.rules.is_some() {
        return Err(Failure::Usage("this command works on the stored table, so it takes no --rules".into()));
    }
    let goes_everywhere = matches!(
        command,
        Command::Invoke { .. } | Command::Redrive { .. } | Command::Test { .. } | Command::Selftest(_)
    );
    if goes_everywhere && !options.flags.within.is_empty() {
        let fix = match command {
            Command::Selftest(_) => "choose the place with --profile and --region",
            _ => "a payload takes `account_id` and `region`",
        };
        return Err(Failure::Usage(format!("--in cannot narrow this command; {fix}")));
    }
    match command {
        Command::Init { file } => authoring::init(file.as_deref()),
        Command::Validate { files } => authoring::validate(options, &files),
        Command::Types => types::run(options.flags.json),
        Command::StackNeeds => stack_needs::run(),
        Command::Schema => authoring::schema(),
        Command::Completions { shell } => authoring::completions(shell),
        Command::Test { files } => expectations::run(options, &files).await,
        Command::Plan(asked) => plan::run(options, &asked).await,
        Command::Apply(asked) => apply::run(options, &asked).await,
        Command::Log(asked) => journal::log::run(options, &asked).await,
        Command::Undo(asked) => journal::undo::run(options, &asked).await,
        Command::Audit(asked) => auditing::run(options, asked).await,
        Command::Explain { resource, snapshot_policies, full } => {
            explain::run(options, resource, snapshot_policies, full).await
        }
        Command::Push { file, shipping, max_overwrites, leave_running } => {
            ship::push(options, &file, shipping, max_overwrites, leave_running).await
        }
        Command::Pull { at } => stored::pull(options, at).await,
        Command::History => stored::history(options).await,
        Command::Rollback { to, shipping } => rollback::run(options, to, shipping).await,
        Command::Capture { output, types } => capture::run(options, output.as_deref(), &types).await,
        Command::Import { files, bucket, variables } => import::run(options, &files, bucket.as_deref(), &variables),
        Command::Selftest(asked) => selftest::run(options, &asked).await,
        Command::Doctor => doctor::run(options).await,
        Command::Redrive { dry_run, discard_unreadable } => {
            redrive::run(options, redrive::Mode { dry_run, discard_unreadable }).await
        }
        Command::Invoke { payloads, dry_run, yes, save } => {
            invoke::run(options, &payloads, dry_run, yes, save.as_deref()).await
        }
    }
}
