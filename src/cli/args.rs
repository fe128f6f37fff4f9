//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::owner::Owner;

const EXIT_CODES: &str =
    "Exit codes: 0 fine, 1 failed or invalid, 2 wrong usage, 3 `plan --check` found something changed or held.";

#[derive(Parser)]
#[command(name = "tagwright", version, about, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Flags,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Flags {
    /// Take the table from a file, not from Parameter Store
    #[arg(long, global = true, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Run in memory against the account that this file describes
    #[arg(long, global = true, value_name = "FILE")]
    pub offline: Option<PathBuf>,
    /// Use the built-in example account and table
    #[arg(long, global = true)]
    pub demo: bool,
    /// The AWS region
    #[arg(long, global = true, value_parser = region)]
    pub region: Option<String>,
    /// A profile of the AWS CLI
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// The table's name or ARN in Parameter Store [default: /tagwright/rules]
    #[arg(long, global = true, value_name = "NAME")]
    pub parameter: Option<String>,
    /// The name that marks this installation's work [default: tagwright]
    #[arg(long, global = true, value_name = "NAME")]
    pub owner: Option<Owner>,
    /// The deployed stack
    #[arg(long, global = true, value_name = "NAME", default_value = "tagwright")]
    pub stack: String,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Log each write to stderr as a line of JSON, as the function does
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

fn region(text: &str) -> Result<String, &'static str> {
    crate::events::is_region(text).then(|| text.into()).ok_or("a region is written like eu-west-1")
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the function's handler here, on events or manual payloads
    Invoke {
        /// A JSON file, JSON text, or - for standard input
        #[arg(required = true, value_name = "PAYLOAD")]
        payloads: Vec<PathBuf>,
        /// Report, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Write the offline account to this file afterwards
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Replay the stack's dead letters
    Redrive {
        /// List them, and leave them where they are
        #[arg(long)]
        dry_run: bool,
        /// Delete letters that no retry can mend, after printing them
        #[arg(long)]
        discard_unreadable: bool,
    },
}
