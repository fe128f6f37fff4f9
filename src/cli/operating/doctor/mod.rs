//! `doctor`: finds the problems that would stop a deployment from working, and says how to fix them.

mod deployment;
mod members;
mod terraform;

use serde::Serialize;
use serde_json::json;

use super::coverage::NODE;
use crate::calls::{CallResult, Deadline, Fault};
use crate::cli::session::OpenJournal;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{Failure, GREEN, RED, YELLOW, counted, paint, print_json, show};
use crate::dependents::recording::Recording;
use crate::document::printable;
use crate::kinds::policies::State;
use crate::operations::idle_patterns::idle_patterns;
use crate::operations::undo::target::command_for;
use crate::reconcile::{Search, Topic};
use crate::table::Table;
use crate::table::{Account, Freshness, Loaded};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Diagnosis {
    health: Health,
    finding: String,
    #[serde(rename = "mend")]
    fix: Option<String>,
}

impl Diagnosis {
    fn ok(finding: impl Into<String>) -> Self {
        Self { health: Health::Ok, finding: finding.into(), fix: None }
    }

    fn warning(finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { health: Health::Warning, finding: finding.into(), fix: Some(fix.into()) }
    }

    fn failed(finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { health: Health::Failed, ..Self::warning(finding, fix) }
    }
}

/// Turns a failed AWS call into a failed diagnosis, so that the remaining checks still run.
fn checked(what: &str, result: CallResult<Vec<Diagnosis>>) -> Vec<Diagnosis> {
    result.unwrap_or_else(|error| {
        let fix = if error.fault == Fault::Denied {
            format!("use credentials that may call {}", error.call)
        } else {
            "try again".into()
        };
        vec![Diagnosis::failed(format!("{what} could not be checked: {error}"), fix)]
    })
}

/// Returns `findings`, or a single "ok" diagnosis if there are none.
fn or_ok(findings: Vec<Diagnosis>, otherwise: impl Into<String>) -> Vec<Diagnosis> {
    if findings.is_empty() { vec![Diagnosis::ok(otherwise)] } else { findings }
}

pub async fn run(options: &Options) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let loaded = session.engine.load(Freshness::Now, Deadline::distant()).await;
    let mut findings = match &loaded {
        Ok(loaded) => table(loaded, &options.settings.rules_parameter),
        Err(error) => vec![Diagnosis::failed(
            error.to_string(),
            "check a table with `tagwright validate FILE`, then `tagwright push FILE`",
        )],
    };
    let table = loaded.ok().map(|loaded| loaded.table);
    if let Some(aws) = &session.aws {
        findings.extend(deployment::check(aws, options, table.as_deref()).await);
        if table.as_deref().is_none_or(needs_a_trail) {
            findings.extend(checked("the trail", deployment::trail(aws, "deploy with CreateTrail=true").await));
        }
    }
    if session.aws.is_some() {
        findings.extend(checked("the journal", journal(&mut session).await));
        findings.extend(checked("Terraform's records", records(&session, table.as_deref()).await));
    }
    findings.extend(checked("the snapshot policies", policies(&session, &*session.engine.account).await));
    if let Some(table) = table.as_deref().filter(|table| table.accounts.is_some() || !session.within.is_empty()) {
        findings.extend(members::check(options, &session, table).await);
    }
    if let Some(table) = &table {
        let idle = idle_patterns(&session.engine, table).await.unwrap_or_default();
        let unmatched_exclusions = idle.iter().filter(|each| each.lets_accounts_in);
        findings.extend(
            unmatched_exclusions
                .map(|each| Diagnosis::failed(format!("{each}, so it excludes nothing"), "correct it or remove it")),
        );
    }
    let ignore_tags = table.as_deref().map(terraform::ignore_tags);
    if options.flags.json {
        print_json(&json!({"findings": findings, "terraform_ignore_tags": ignore_tags}))?;
    } else {
        show(
            &(findings.iter().map(line).collect::<String>()
                + &table
                    .zip(ignore_tags)
                    .map(|(table, block)| format!("\n{}\n\n{block}", terraform::advice(&table)))
                    .unwrap_or_default()),
        )?;
    }
    match findings.iter().filter(|finding| finding.health == Health::Failed).count() {
        0 => Ok(()),
        failed => Err(Failure::message(format!("{} failed", counted(failed, "check")))),
    }
}

/// True if the table covers any type other than SSM managed nodes. tagwright hears of new resources through CloudTrail,
/// except for nodes: SSM sends its own event when a node registers.
fn needs_a_trail(table: &Table) -> bool {
    table.taggables().any(|(kind, _)| kind.name != NODE)
}

fn line(finding: &Diagnosis) -> String {
    let mark = match finding.health {
        Health::Ok => paint(GREEN, "ok  "),
        Health::Warning => paint(YELLOW, "warn"),
        Health::Failed => paint(RED.bold(), "FAIL"),
    };
    let fix = finding.fix.as_ref().map(|fix| format!("     fix: {}\n", printable(fix)));
    format!("{mark} {}\n{}", printable(&finding.finding), fix.unwrap_or_default())
}

fn table(Loaded { table, version }: &Loaded, name: &str) -> Vec<Diagnosis> {
    let which = version.map_or("the table in the file".into(), |version| format!("version {version} of {name}"));
    let state = if table.refusals.iter().next().is_none() { "is valid" } else { "loads" };
    let mut findings = vec![Diagnosis::ok(format!("{which} {state}, with {}", counted(table.rule_count, "rule")))];
    for refusal in table.refusals.iter() {
        let finding = format!(
            "line {} has an error, so the changes that depend on it are not made: {}",
            refusal.span.line, refusal.message
        );
        findings.push(Diagnosis::failed(finding, &refusal.fix));
    }
    if let Some(what) = &table.undo_in_progress {
        findings.push(Diagnosis::failed(
            format!(
                "the undo of {what} is unfinished, so tagwright makes no changes except those that stop data from \
                 being deleted"
            ),
            format!("run `{}`", command_for(what)),
        ));
    }
    if table.terms.dry_run {
        findings.push(Diagnosis::warning(
            "the table says `dry_run: true`, so nothing is changed, but existing lifecycle rules go on deleting \
             objects",
            "remove that line, and push",
        ));
    }
    if table.sections.is_empty() {
        findings.push(Diagnosis::warning(
            "the table has no section such as `buckets` or `resources`, so nothing is managed",
            "run `tagwright init` for a starter table",
        ));
    }
    findings
}

/// Queries the journal's DynamoDB table and each of its indexes, so that the user finds a missing permission now and
/// not in the middle of an undo.
async fn journal(session: &mut Session) -> CallResult<Vec<Diagnosis>> {
    let only_local = "there is no journal in AWS, so the Lambda function's changes cannot be undone";
    let journal = match session.open_journal().await {
        Ok(OpenJournal { journal, only_local: None }) => journal,
        Ok(OpenJournal { only_local: Some((why, _)), .. }) => {
            return Ok(vec![Diagnosis::warning(only_local, why.reason)]);
        }
        Err(why) => return Ok(vec![Diagnosis::warning(only_local, why)]),
    };
    for topic in [Topic::Resource("-"), Topic::Version(0), Topic::Run("-"), Topic::Everything] {
        match journal.store.entries(Search::of(topic, Some(journal.store.now())), Deadline::distant()).await {
            Err(error) if error.fault == Fault::Gone => {
                let fix = "check TAGWRIGHT_JOURNAL_TABLE, or recreate the DynamoDB table by deploying with \
                           Journal=false and then with Journal=true";
                return Ok(vec![Diagnosis::failed("the journal's table does not exist, so all changes fail", fix)]);
            }
            Err(error) => return Err(error),
            Ok(_) => {}
        }
    }
    Ok(vec![Diagnosis::ok(format!("the journal can be read, and keeps entries for {} days", journal.days))])
}

async fn records(session: &Session, table: Option<&Table>) -> CallResult<Vec<Diagnosis>> {
    let Some(journal) = &session.engine.journal else { return Ok(Vec::new()) };
    let states = Recording::recorded_states(&*journal.store).await?;
    let names = Vec::from_iter(states.iter().map(|state| &*state.name));
    Ok(if !names.is_empty() {
        vec![Diagnosis::ok(format!("these Terraform states are recorded: {}", names.join(", ")))]
    } else if table.is_some_and(|table| table.terms.ignored_by_terraform.is_some()) {
        vec![Diagnosis::warning(
            "the table has a `terraform` section, but no state is recorded, so tagwright changes Terraform's resources",
            "run `terraform state pull | tagwright terraform record -`",
        )]
    } else {
        Vec::new()
    })
}

async fn policies(session: &Session, account: &dyn Account) -> CallResult<Vec<Diagnosis>> {
    let deadline = Deadline::distant();
    let key = session.engine.settings.owner.policy_key();
    let mut findings = Vec::new();
    for (id, tags) in deadline.retry(|| account.list_policies()).await? {
        let Some(name) = tags.get(&key) else { continue };
        let policy = deadline.retry(|| account.policy(&id)).await?;
        if policy.definition.state == State::Error {
            findings.push(Diagnosis::failed(
                format!("the snapshot policy {name} is in ERROR: {}", policy.status_message.unwrap_or_default()),
                format!("fix the cause, then run `aws dlm update-lifecycle-policy --policy-id {id} --state ENABLED`"),
            ));
        }
    }
    Ok(or_ok(findings, "no snapshot policy is in ERROR"))
}
