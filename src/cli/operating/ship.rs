//! `push`, and the steps that it shares with `rollback`: show what a table would do, ask, and store it.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::coverage::{self, StackGap};
use super::moves;
use crate::calls::Deadline;
use crate::cli::args::{Shipping, Targets};
use crate::cli::dependents::unless_refused;
use crate::cli::plan::{DRY_TABLE, preview, shown};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{
    BOLD, Failure, TextFile, confirm, counted, outside, paint, print, print_json, render, say, stop_on_interrupt,
    style_of,
};
use crate::cli::{lookup_files, plan};
use crate::dependents::checks::Checks;
use crate::dependents::key_changes::pruned_keys;
use crate::document::printable;
use crate::engine::Invocation;
use crate::model::Report;
use crate::model::dependent::{Dependent, Verdict};
use crate::operations::abandoned::Abandoned;
use crate::operations::push::{Push, StoredTable};
use crate::table::store::lookup_rows;
use crate::table::store::versions::Versions;
use crate::table::{Loaded, Table};

const DIFF_LINES: usize = 200;

pub async fn push(
    options: &Options,
    file: &Path,
    flags: Shipping,
    max_overwrites: Option<usize>,
    leave_running: bool,
) -> Result<(), Failure> {
    if max_overwrites.is_some() && !options.flags.within.is_empty() {
        return Err(Failure::Usage(
            "--max-overwrites needs a plan of every account and region, so it cannot be used with --in".into(),
        ));
    }
    let source = TextFile::read_table(file)?;
    let table = source.table(&options.settings.owner)?;
    let (mut session, aws) = options.live("push").await?;
    let versions = Versions::new(&*aws, options.settings.rules_name());
    let shipment = Shipment::new(options, &session, &versions, (source, table), flags).await?;
    if shipment.push.has_nothing_to_do().await? {
        return shipment.say_it_is_stored();
    }
    shipment.show_the_change(&session).await?;
    let mut shown = Ok(());
    let show = |abandoned: &Abandoned| {
        shown = preview(
            options,
            &list_abandoned("These lifecycle rules would go on deleting objects, unmanaged by this table", abandoned),
        );
    };
    shipment.push.check(&session.engine, leave_running, show).await?;
    shown?;
    let plan = shipment.show_the_plan(&mut session, max_overwrites).await?;
    shipment.check_dependents(&session, &plan).await?;
    if shipment.ask(&session)?.is_some() {
        shipment.store().await?;
    }
    Ok(())
}

/// Formats a heading and a list of abandoned lifecycle rules, one line per bucket. A rule is abandoned if it deletes
/// objects and the new table would not manage it. Returns an empty string if there are no such rules.
pub fn list_abandoned(title: &str, abandoned: &Abandoned) -> String {
    let lines = abandoned
        .rules
        .iter()
        .map(|((place, bucket), ids)| printable(&format!("  bucket {bucket} in {place}: {}", ids.join(", "))) + "\n");
    if abandoned.rules.is_empty() {
        String::new()
    } else {
        format!("{}\n{}\n", paint(BOLD, title), lines.collect::<String>())
    }
}

/// A pending push, with the flags and source text that are needed to preview and confirm it.
pub struct Shipment<'a> {
    options: &'a Options,
    flags: Shipping,
    source: TextFile,
    pub push: Push<'a>,
}

impl<'a> Shipment<'a> {
    pub async fn new(
        options: &'a Options,
        session: &Session,
        versions: &'a Versions<'a>,
        (source, table): (TextFile, Rc<Table>),
        flags: Shipping,
    ) -> Result<Self, Failure> {
        let push = Push::prepare(&session.engine, versions, &source.text, table, flags.abandon_undo).await?;
        if let Some(StoredTable { text: Err(error), .. }) = &push.stored {
            say(&printable(&format!("warning: {error}")));
        }
        if push.table.terms.dry_run && (flags.no_plan || push.is_stored_already()) {
            say(DRY_TABLE);
        }
        Ok(Self { options, flags, source, push })
    }

    pub fn say_it_is_stored(&self) -> Result<(), Failure> {
        self.print_result(
            self.push.stored_version(),
            false,
            &format!("{} already holds this table.", self.push.versions.name),
        )
    }

    /// Shows the diff of the table's text, and the accounts and regions that the new table adds or drops.
    pub async fn show_the_change(&self, session: &Session) -> Result<(), Failure> {
        preview(self.options, &difference(self.push.stored_text(), &self.source, self.push.versions.name))?;
        let moves = moves::between(session, self.push.stored_table().map(|table| &**table), &self.push.table).await?;
        if !moves.is_empty() {
            preview(self.options, &moves)?;
        }
        if !session.within.is_empty() {
            say("warning: --in narrows only the plan; the table is stored for every account and region");
        }
        Ok(())
    }

    /// Returns the plan, which is empty with `--no-plan`.
    pub async fn show_the_plan(&self, session: &mut Session, max_overwrites: Option<usize>) -> Result<Report, Failure> {
        let mut report = Report::default();
        if !self.flags.no_plan {
            session.engine.table = Some(Loaded { table: self.push.table.clone(), version: None });
            report = plan::planned(session, &Targets::default(), Invocation::until(Deadline::distant())).await?;
            preview(self.options, &shown(session, &report, self.flags.detail))?;
            plan::within_overwrites(&report, max_overwrites)?;
            // Failures in the plan do not stop the table from being stored. The Lambda function may have permissions
            // that the CLI's user lacks, and one failing bucket must not block a rollback.
            if report.failure().is_some() {
                say(
                    "warning: the plan is incomplete, because of the failures above; the function may fail on them too",
                );
            }
        }
        for StackGap { finding, fix } in self.gaps(session).await {
            say(&printable(&format!("warning: {finding}; {fix}")));
        }
        Ok(report)
    }

    /// Only `push` does this. A rollback must be able to stop a bad table at once.
    async fn check_dependents(&self, session: &Session, plan: &Report) -> Result<(), Failure> {
        let table = &self.push.table;
        let mut checks = Checks::new(table);
        checks.add_plan(plan);
        for key in self.push.stored_table().map(|old| pruned_keys(old, table)).unwrap_or_default() {
            checks.add_pruned(&key);
        }
        if !checks.concern_access() {
            return Ok(());
        }
        // The table is stored for every account, so --in does not narrow this.
        let found = match session.engine.covered(Some(table)).await {
            Ok(covered) => session.find_dependents(&checks, &covered.places).await,
            Err(error) => vec![Dependent {
                result: Verdict::NotChecked,
                key: None,
                message: format!("the table's accounts could not be listed ({error})"),
                account_ids: Vec::new(),
            }],
        };
        if !found.is_empty() {
            let lines = outside::dependents(&found, table.accounts.is_some());
            preview(self.options, &render::list(outside::DEPENDENTS, &lines))?;
        }
        unless_refused(&found, "the table was not stored")
    }

    /// Returns two sorts of warning:
    /// - The new table stops managing a resource type.
    /// - The stack's role lacks a permission that the table needs. This check is skipped if the stack cannot be read,
    ///   or if the stack gets its table from another SSM parameter.
    async fn gaps(&self, session: &Session) -> Vec<StackGap> {
        let mut gaps =
            Vec::from_iter(self.push.stored_table().and_then(|before| coverage::dropped(before, &self.push.table)));
        if let Ok(stack) = session.stack().await
            && let Some(aws) = &session.aws
            && stack.parameter("RulesParameter") == Some(self.options.settings.rules_name())
        {
            gaps.extend(coverage::gaps_of_the_hub(&self.push.table, stack, aws).await);
        }
        gaps
    }

    /// Asks the user whether to store the table. In a dry run, returns `None` without asking.
    ///
    /// If the user agrees, returns a stop flag. The next Ctrl-C sets this flag instead of ending the process, so the
    /// command can still report whether the table was stored.
    pub fn ask(&self, session: &Session) -> Result<Option<Arc<AtomicBool>>, Failure> {
        if self.options.settings.dry_run {
            self.print_result(
                self.push.stored_version(),
                false,
                "TAGWRIGHT_DRY_RUN is set, so the table was not stored.",
            )?;
            return Ok(None);
        }
        let place = session.engine.account.place();
        let question = format!(
            "Store this table in {}, {}? A deployed function acts on it at once.",
            place.account_id, place.region
        );
        confirm(&question, self.flags.yes)?;
        stop_on_interrupt().map(Some)
    }

    pub async fn store(&self) -> Result<(), Failure> {
        let (version, cleanup_error) = self.push.store().await.map_err(Failure::message)?;
        if let Some(error) = cleanup_error {
            say(&printable(&format!(
                "warning: the SSM parameters that hold parts of older tables could not be deleted or encrypted \
                 ({error}); the next push tries again"
            )));
        }
        self.print_result(Some(version), true, &format!("Stored as version {version} of {}.", self.push.versions.name))
    }

    fn print_result(&self, version: Option<i64>, stored: bool, line: &str) -> Result<(), Failure> {
        if self.options.flags.json {
            print_json(&json!({"parameter": self.push.versions.name, "version": version, "stored": stored}))
        } else {
            print(&format!("{line}\n"))
        }
    }
}

fn difference(before: Option<&str>, source: &TextFile, name: &str) -> String {
    let rows = lookup_files::changed_rows(before.unwrap_or_default(), &source.text);
    let rows = styled_diff(rows.iter().map(|(sign, text)| format!("{sign} {text}")).collect());
    let Some(before) = before.map(lookup_rows::without) else {
        return format!("{}\n{rows}\n", paint(BOLD, &format!("{} will be stored at {name}.", source.name)));
    };
    let after = lookup_rows::without(&source.text);
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&before, &after);
    let unified =
        diff.unified_diff().context_radius(2).missing_newline_hint(false).header(name, &source.name).to_string();
    styled_diff(unified.lines().map(String::from).collect()) + &rows + "\n"
}

fn styled_diff(lines: Vec<String>) -> String {
    let styled = lines
        .iter()
        .take(DIFF_LINES)
        .map(|line| paint(style_of(line.chars().next().unwrap_or(' ')), &format!("{line:.300}")) + "\n");
    let hidden = lines.len().saturating_sub(DIFF_LINES);
    let more = (hidden > 0).then(|| format!("… and {}\n", counted(hidden, "more line")));
    styled.chain(more).collect()
}
