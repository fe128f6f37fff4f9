//! The commands and their flags.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use clap::{Args, Parser, Subcommand};

use super::within_flag::WithinFlag;
use crate::clock;
use crate::engine::role_name;
use crate::model::{Owner, is_region};

const EXIT_CODES: &str = "Exit codes: 0 fine, 1 failed or invalid, 2 wrong usage, \
    3 `--check` found a change, a hold, a refusal or a finding, 130 interrupted.";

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
    /// Read the rules table from this file instead of Parameter Store
    #[arg(long, global = true, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Simulate the account that this file describes, instead of calling AWS
    #[arg(long, global = true, value_name = "FILE")]
    pub offline: Option<PathBuf>,
    /// Use the built-in example account and table
    #[arg(long, global = true)]
    pub demo: bool,
    /// The AWS region
    #[arg(long, global = true, value_parser = region)]
    pub region: Option<String>,
    /// The AWS CLI profile to use
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// The table's name or ARN in Parameter Store [default: /tagwright/rules]
    #[arg(long, global = true, value_name = "NAME")]
    pub parameter: Option<String>,
    /// The prefix of this installation's own tag keys and lifecycle rule IDs [default: tagwright]
    #[arg(long, global = true, value_name = "NAME")]
    pub owner: Option<Owner>,
    /// The name of tagwright's CloudFormation stack
    #[arg(long, global = true, value_name = "NAME", default_value = "tagwright")]
    pub stack: String,
    /// Work only in this account (an ID or a name) or one of its regions; may be repeated
    #[arg(long = "in", global = true, value_name = "ACCOUNT[/REGION]")]
    pub within: Vec<WithinFlag>,
    /// The role to assume in other accounts [default: tagwright-member]
    #[arg(long, global = true, value_name = "NAME", value_parser = role_name)]
    pub member_role: Option<String>,
    /// Leave alone what this Terraform state manages: a file, a folder, or - for standard input; may be repeated
    #[arg(long, global = true, value_name = "PATH")]
    pub terraform_state: Vec<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Log each write to stderr as a line of JSON, as the function does
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

fn region(text: &str) -> Result<String, &'static str> {
    is_region(text).then(|| text.into()).ok_or("expected a region such as eu-west-1")
}

#[derive(Args, Default)]
pub struct Targets {
    /// ARNs, EC2 IDs, bucket names, SSM node IDs or activation IDs [default: all that the table covers]
    #[arg(value_name = "RESOURCE")]
    pub resources: Vec<String>,
    /// Work only on the snapshot policies, and on any resources that you name
    #[arg(long)]
    pub snapshot_policies: bool,
    /// Only resources of these types, such as ec2:volume or "rds:*"
    #[arg(long = "type", value_name = "GLOB")]
    pub types: Vec<String>,
    /// Look up ${creator} and ${created} for existing resources in CloudTrail's last 90 days
    #[arg(long)]
    pub find_creators: bool,
}

/// The flags that choose how much of a plan is shown.
#[derive(Args, Clone, Copy, Default)]
pub struct Detail {
    /// Show counts of changes by rule and tag key; deletions, held changes, warnings and failures are still listed
    #[arg(long, conflicts_with_all = ["full", "json"])]
    pub summary: bool,
    /// List every resource instead of shortening long lists
    #[arg(long)]
    pub full: bool,
}

#[derive(Args)]
pub struct Planning {
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub detail: Detail,
    /// Show only the changes that the --rules file would make and the stored table would not
    #[arg(long)]
    pub against_stored: bool,
    /// Exit with 3 if the plan has any change, including a held change
    #[arg(long)]
    pub check: bool,
    /// Print Markdown, for a pull-request comment
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
}

#[derive(Args)]
pub struct Applying {
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub detail: Detail,
    /// Write nothing if the plan overwrites or removes more than N tags, or if a read failed
    #[arg(long, value_name = "N")]
    pub max_overwrites: Option<usize>,
    /// Skip the confirmation prompt
    #[arg(long, short)]
    pub yes: bool,
    /// Write the offline account to this file afterwards
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

#[derive(Args)]
pub struct Logging {
    /// An ARN, EC2 ID, bucket name, SSM node ID or snapshot policy name
    pub resource: Option<String>,
    /// Only changes since this time: an age such as 30m, 12h or 7d, a date, or an RFC 3339 time [default: 7d, if there
    /// is no other filter]
    #[arg(long, value_parser = since)]
    pub since: Option<DateTime<Utc>>,
    /// Only the changes made under this version of the table
    #[arg(long, value_name = "VERSION")]
    pub at: Option<i64>,
    /// Only the changes made by the run with this ID
    #[arg(long, value_name = "ID", value_parser = run_id)]
    pub run: Option<String>,
}

#[derive(Args)]
pub struct UndoArguments {
    /// The table version to undo; omit it to list the recent versions
    #[arg(id = "number", value_name = "VERSION")]
    pub version: Option<i64>,
    /// The ID of the run to undo, as shown by `log`
    #[arg(long, value_name = "ID", value_parser = run_id, conflicts_with = "number")]
    pub run: Option<String>,
    /// Undo only the changes since this time: an age such as 30m, 12h or 7d, a date, or an RFC 3339 time
    #[arg(long, value_parser = since)]
    pub since: Option<DateTime<Utc>>,
    #[command(flatten)]
    pub detail: Detail,
    /// Skip the confirmation prompt
    #[arg(long, short)]
    pub yes: bool,
    /// Write the offline account to this file afterwards
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

fn since(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    let age = units
        .iter()
        .find_map(|(unit, seconds)| Some(i64::from(text.strip_suffix(*unit)?.parse::<u32>().ok()?) * seconds));
    let by_age = age.and_then(|seconds| DateTime::from_timestamp((clock::now().timestamp() - seconds).max(0), 0));
    let time = by_age.or(text.parse().ok()).or(format!("{text}T00:00:00Z").parse().ok());
    time.ok_or("write an age such as 30m, 12h or 7d, a date such as 2031-04-05, or a time in RFC 3339")
}

fn run_id(text: &str) -> Result<String, &'static str> {
    if (1..=100).contains(&text.len()) {
        Ok(text.into())
    } else {
        Err("a run ID is twelve hex digits, as shown by `tagwright log`")
    }
}

#[derive(Args)]
pub struct Auditing {
    /// ARNs, EC2 IDs, bucket names, SSM node IDs or activation IDs [default: the whole region]
    #[arg(value_name = "RESOURCE")]
    pub resources: Vec<String>,
    /// Only resources of these types, such as ec2:volume or "rds:*"
    #[arg(long = "type", value_name = "GLOB")]
    pub types: Vec<String>,
    /// Also show compliance grouped by this attribute, such as tags.Team or vpc_id
    #[arg(long, value_name = "FACT")]
    pub group_by: Option<String>,
    /// Show every finding
    #[arg(long)]
    pub full: bool,
    /// Print the findings as CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// Also write the report as a self-contained HTML page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Weigh resources by their cost in this bill: a file, a folder or an s3:// prefix; may be repeated
    #[arg(long, value_name = "PATH")]
    pub costs: Vec<String>,
    /// The month of the bill to report, such as 2026-11 [default: the newest]
    #[arg(long, value_parser = month)]
    pub month: Option<String>,
    /// Write a worksheet for each value of this attribute, such as tags.Team
    #[arg(long, value_name = "FACT", requires = "out")]
    pub split_by: Option<String>,
    /// The new or empty folder for the worksheets
    #[arg(long, value_name = "FOLDER", requires = "split_by")]
    pub out: Option<PathBuf>,
    /// Compare with an earlier audit's JSON; repeat it, oldest first, to draw a trend on the HTML page
    #[arg(long, value_name = "FILE")]
    pub baseline: Vec<PathBuf>,
    /// Exit with 3 if there is a finding; with --baseline, only if there is a new one
    #[arg(long)]
    pub check: bool,
}

fn month(text: &str) -> Result<String, &'static str> {
    crate::bills::is_month(text).then(|| text.into()).ok_or("write a month such as 2026-11")
}

#[derive(Args)]
pub struct Filling {
    /// Worksheets from `audit --split-by`, or exports from Tag Editor or Resource Explorer
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Also replace values that are already valid
    #[arg(long)]
    pub overwrite: bool,
    #[command(flatten)]
    pub detail: Detail,
    /// Skip the confirmation prompt
    #[arg(long, short)]
    pub yes: bool,
    /// Write the offline account to this file afterwards
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

#[derive(Args)]
pub struct Surveying {
    /// Only resources of these types, such as ec2:volume or "rds:*" [default: every type]
    #[arg(long = "type", value_name = "GLOB")]
    pub types: Vec<String>,
    /// Survey every active account of the organization
    #[arg(long)]
    pub organization: bool,
    /// The regions to survey, separated by commas [default: the current region]
    #[arg(long, value_name = "REGIONS", value_delimiter = ',', value_parser = region)]
    pub regions: Vec<String>,
    /// Write a draft rules table to this new file
    #[arg(long, value_name = "FILE")]
    pub write: Option<PathBuf>,
    /// Show every key
    #[arg(long)]
    pub full: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Shipping {
    #[command(flatten)]
    pub detail: Detail,
    /// Skip the confirmation prompt
    #[arg(long, short)]
    pub yes: bool,
    /// Show only the table's diff; skip the plan, which is slow because it reads every resource
    #[arg(long)]
    pub no_plan: bool,
    /// Store the table even if an undo is unfinished; the table's rules may then match tags that are still wrong
    #[arg(long)]
    pub abandon_undo: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show which tags exist and how they are spelled, and draft a rules table; changes nothing
    Survey(Surveying),
    /// Print a safe starter table, or write it to a new file
    Init { file: Option<PathBuf> },
    /// Check rules tables offline, and show every error
    Validate {
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Run your own tests of a rules table, offline
    Test {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Show what the table would change
    Plan(Planning),
    /// Show the plan, ask for confirmation, and make the changes
    Apply(Applying),
    /// Check each resource against `require_tags` and `require_backup`; changes nothing
    Audit(Auditing),
    /// Write the tags that people entered in worksheets, after you confirm the plan
    Fill(Filling),
    /// Show which rules match one resource or snapshot policy, and who owns each tag
    Explain {
        /// A resource's ARN, ID or `Name` tag, or a snapshot policy's name
        resource: String,
        /// Treat the name as a snapshot policy, even if a bucket has the same name
        #[arg(long)]
        snapshot_policies: bool,
        /// Show every rule that did not match
        #[arg(long)]
        full: bool,
    },
    /// Store a rules table in Parameter Store, after you confirm its plan
    Push {
        file: PathBuf,
        #[command(flatten)]
        shipping: Shipping,
        /// Store nothing if the plan overwrites or removes more than N tags, or if a read failed
        #[arg(long, value_name = "N", conflicts_with = "no_plan")]
        max_overwrites: Option<usize>,
        /// Store the table even if it stops managing lifecycle rules that would then keep deleting objects
        #[arg(long)]
        leave_running: bool,
    },
    /// List what tagwright has changed, newest first
    Log(Logging),
    /// Revert the changes made by one table version or one run, after you confirm the plan
    Undo(UndoArguments),
    /// Print the stored table exactly as it was pushed
    Pull {
        /// Print this earlier version instead
        #[arg(long, value_name = "VERSION")]
        at: Option<i64>,
    },
    /// List the stored table's versions
    History,
    /// Make an earlier version of the table current again, after you confirm its plan
    Rollback {
        /// The version to go back to [default: the previous one]; required right after a rollback, an undo, or a push
        /// that turned on `dry_run`
        #[arg(long, value_name = "VERSION")]
        to: Option<i64>,
        #[command(flatten)]
        shipping: Shipping,
    },
    /// Export the account's resources in the format that --offline reads
    Capture {
        /// Write to this file instead of stdout
        #[arg(value_name = "FILE")]
        output: Option<PathBuf>,
        /// Capture these types too, besides those that the table names
        #[arg(long = "type", value_name = "GLOB")]
        types: Vec<String>,
    },
    /// Convert Terraform, CloudFormation or AWS CLI files, or a tag policy, to a rules table, and print it
    Import {
        /// Files, or folders of .tf files; the format is detected from the content
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The buckets that the imported lifecycle rules should apply to
        #[arg(long, value_name = "GLOB", value_parser = super::authoring::import::glob)]
        bucket: Option<String>,
        /// Set a Terraform variable or a CloudFormation parameter
        #[arg(long = "var", value_name = "NAME=VALUE", value_parser = super::authoring::import::variable)]
        variables: Vec<(String, String)>,
    },
    /// Tell tagwright which resources Terraform manages
    #[command(subcommand)]
    Terraform(Terraform),
    /// Check a deployment for problems, and show how to fix them
    Doctor,
    /// Try tagwright on a throwaway bucket and policy in a real account, and print a report
    Selftest(Selftest),
    /// Print a CloudFormation template with the IAM rights and event rules for the table's types
    Stack {
        /// Print the template for an organization's member accounts, instead of the function's own account
        #[arg(long)]
        member: bool,
    },
    /// List the types of resource that a rule can name
    Types,
    /// Print the function's AWS calls and metrics, and the generated parts of the templates, for tagwright's own tools
    #[command(hide = true)]
    StackNeeds,
    /// Print the table's JSON Schema, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run the Lambda handler locally and make changes; asks for confirmation only with --rules on a real account
    Invoke {
        /// A JSON file, JSON text, or - for standard input
        #[arg(required = true, value_name = "PAYLOAD")]
        payloads: Vec<PathBuf>,
        /// Show the changes without making them
        #[arg(long)]
        dry_run: bool,
        /// Skip the confirmation prompt, which appears only with --rules on a real account
        #[arg(long, short)]
        yes: bool,
        /// Write the offline account to this file afterwards
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Retry the failed work in the stack's dead-letter queues
    Redrive {
        /// List the failed messages without retrying them
        #[arg(long)]
        dry_run: bool,
        /// Print and delete the messages that cannot be parsed, since no retry can fix them
        #[arg(long)]
        discard_unreadable: bool,
    },
}

#[derive(Subcommand)]
pub enum Terraform {
    /// Store which resources a state manages, so that the function and later commands leave their tags alone
    Record(RecordArguments),
}

#[derive(Args)]
pub struct RecordArguments {
    /// State files, the output of `terraform show -json`, folders, or - for standard input
    #[arg(value_name = "STATE", required_unless_present_all = ["forget", "name"])]
    pub states: Vec<PathBuf>,
    /// Record the state under this name, instead of its lineage
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// Drop the state's records, so that tagwright manages its resources again
    #[arg(long)]
    pub forget: bool,
}

#[derive(Args)]
pub struct Selftest {
    /// The ID of the account to test in; as a safety check, it must match your credentials
    pub account_id: String,
    /// Only read: list each type that the table selects, and read one resource's tags
    #[arg(long, conflicts_with = "dlm_role")]
    pub types: bool,
    /// The IAM role for the test's snapshot policy, which never runs [default: the stack's DLM role]
    #[arg(long, value_name = "ARN")]
    pub dlm_role: Option<String>,
    /// How long to wait for a change to become visible in AWS
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub patience: u64,
    /// Skip the confirmation prompt
    #[arg(long, short)]
    pub yes: bool,
}
