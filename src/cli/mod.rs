//! The command line. Results go to stdout; progress and errors to stderr.

mod account_names;
pub mod args;
pub mod auditing;
pub mod authoring;
mod dependents;
mod filling;
mod formulas;
mod help;
mod inventory;
pub mod journal;
mod local_journal;
mod lookup_files;
pub mod operating;
pub mod places;
pub mod planning;
pub mod selftest;
pub mod session;
mod sheet;
mod stack_needs;
mod state_files;
mod surveying;
pub mod terminal;
mod terraform;
mod within_flag;

use std::process::ExitCode;

use args::{Arguments, Command};
use authoring::{expectations, import, types};
use clap::FromArgMatches;
use clap::error::{ContextKind, ContextValue};
use operating::{doctor, redrive, rollback, ship, stored};
use planning::{apply, capture, explain, invoke, plan};
use terminal::Failure;

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = help::command().try_get_matches().and_then(|matches| Arguments::from_arg_matches(&matches));
    let arguments = arguments.unwrap_or_else(|error| {
        // clap's error message quotes the arguments, which may contain terminal control codes. Make those codes
        // printable and parse the arguments again, to get a message that is safe to show.
        let escaped = std::env::args_os().map(|argument| crate::document::printable(&argument.to_string_lossy()));
        with_dry_run_tip(help::command().try_get_matches_from(escaped).err().unwrap_or(error)).exit()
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

/// Gives a useful tip when a command has no `--dry-run` flag, as in `apply --dry-run`. clap's own tip suggests putting
/// `--` before the flag, which would turn the flag into a resource name.
fn with_dry_run_tip(mut error: clap::Error) -> clap::Error {
    if error.get(ContextKind::InvalidArg) == Some(&ContextValue::String("--dry-run".into())) {
        let tip = "`tagwright plan` only reads, and `apply`, `push`, `rollback` and `undo` ask before they write";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

async fn dispatch(command: Command, options: &session::Options) -> Result<(), Failure> {
    let uses_stored_table =
        matches!(command, Command::Push { .. } | Command::Pull { .. } | Command::History | Command::Rollback { .. });
    if uses_stored_table && options.flags.rules.is_some() {
        return Err(Failure::Usage("this command works on the stored table, so it takes no --rules".into()));
    }
    let cannot_be_narrowed = matches!(
        command,
        Command::Invoke { .. } | Command::Redrive { .. } | Command::Test { .. } | Command::Selftest(_)
    );
    if cannot_be_narrowed && !options.flags.within.is_empty() {
        let fix = match command {
            Command::Selftest(_) => "choose the account and region with --profile and --region",
            _ => "set `account_id` and `region` in the payload instead",
        };
        return Err(Failure::Usage(format!("this command does not support --in; {fix}")));
    }
    let takes_states = matches!(
        command,
        Command::Plan(_)
            | Command::Apply(_)
            | Command::Audit(_)
            | Command::Fill(_)
            | Command::Survey(_)
            | Command::Explain { .. }
    );
    if !takes_states && !options.flags.terraform_state.is_empty() {
        let fix = "the function would not see it, so store it with `tagwright terraform record`";
        return Err(Failure::Usage(format!("this command does not support --terraform-state; {fix}")));
    }
    match command {
        Command::Survey(args) => surveying::run(options, &args).await,
        Command::Init { file } => authoring::init(file.as_deref()),
        Command::Validate { files } => authoring::validate(options, &files),
        Command::Stack { member } => authoring::stack::run(options, member).await,
        Command::Types => types::run(options.flags.json),
        Command::StackNeeds => stack_needs::run(),
        Command::Schema => authoring::schema(),
        Command::Completions { shell } => authoring::completions(shell),
        Command::Test { files } => expectations::run(options, &files).await,
        Command::Plan(args) => plan::run(options, &args).await,
        Command::Apply(args) => apply::run(options, &args).await,
        Command::Log(args) => journal::log::run(options, &args).await,
        Command::Undo(args) => journal::undo::run(options, &args).await,
        Command::Audit(args) => auditing::run(options, args).await,
        Command::Fill(args) => filling::run(options, &args).await,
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
        Command::Selftest(args) => selftest::run(options, &args).await,
        Command::Terraform(args::Terraform::Record(args)) => terraform::record(options, &args).await,
        Command::Doctor => doctor::run(options).await,
        Command::Redrive { dry_run, discard_unreadable } => {
            redrive::run(options, redrive::Mode { dry_run, discard_unreadable }).await
        }
        Command::Invoke { payloads, dry_run, yes, save } => {
            invoke::run(options, &payloads, dry_run, yes, save.as_deref()).await
        }
    }
}
