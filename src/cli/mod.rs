//! The command line. Results go to stdout; progress and errors to stderr.

mod args;
mod describe;
mod files;
mod invoke;
mod output;
mod redrive;
mod render;
mod session;
mod stack;

use std::process::ExitCode;

use clap::Parser;

use args::{Arguments, Command};
use output::Failure;

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    if arguments.options.verbose {
        crate::log::start(std::io::stderr);
    }
    let result = session::Options::resolve(arguments.options).and_then(|options| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(options.is_offline()).build().map_err(Failure::message)?;
        runtime.block_on(dispatch(arguments.command, &options))
    });
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

async fn dispatch(command: Command, options: &session::Options) -> Result<(), Failure> {
    match command {
        Command::Redrive { dry_run, discard_unreadable } => {
            redrive::run(options, redrive::Mode { dry_run, discard_unreadable }).await
        }
        Command::Invoke { payloads, dry_run, save } => invoke::run(options, &payloads, dry_run, save.as_deref()).await,
    }
}
