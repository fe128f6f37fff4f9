//! `push`, and the steps that it shares with `rollback`: show what a table would do, ask, and store it.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::coverage::{self, Gap};
use super::moves;
use crate::calls::Deadline;
use crate::cli::args::{Shipping, Targets};
use crate::cli::plan;
use crate::cli::plan::{DRY_TABLE, preview, shown};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{
    BOLD, Failure, TextFile, confirm, counted, paint, print, print_json, say, stop_on_interrupt, style_of,
};
use crate::document::{Limits, printable};
use crate::engine::Invocation;
use crate::operations::abandoned::{self, Abandoned};
use crate::operations::idle_patterns::{has_new_exclusions, idle_patterns};
use crate::operations::undo::target::command_for;
use crate::table::store::undo_mark;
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
        return Err(Failure::Usage("--max-overwrites must count in every place, so it cannot go with --in".into()));
    }
    let source = TextFile::read(file, Limits::TYPED)?;
    let table = source.table(&options.settings.owner)?;
    let (mut session, aws) = options.live("push").await?;
    let versions = Versions::new(&*aws, options.settings.rules_name());
    let shipment = Shipment::new(options, &session, &versions, (source, table), flags).await?;
    if shipment.is_stored_already() && !versions.has_parts_to_encrypt(versions.current().await?.as_ref()).await? {
        return shipment.say_it_is_stored();
    }
    shipment.show_the_change(&session).await?;
    refuse_idle_exclusions(&session, &shipment).await?;
    check_abandoned(&session, &shipment, leave_running).await?;
    shipment.show_the_plan(&mut session, max_overwrites).await?;
    if shipment.ask(&session)?.is_some() {
        shipment.store().await?;
    }
    Ok(())
}

/// An exclusion that fits no account is most likely misspelt, and lets in the accounts that it was meant to spare.
async fn refuse_idle_exclusions(session: &Session, shipment: &Shipment<'_>) -> Result<(), Failure> {
    let cause = match idle_patterns(&session.engine, &shipment.table).await {
        Ok(idle) => match idle.iter().find(|each| each.lets_accounts_in) {
            Some(idle) => format!("{idle}, so it excludes nothing; correct it or remove it"),
            None => return Ok(()),
        },
        Err(error) if has_new_exclusions(&shipment.table, shipment.before.as_deref()) => {
            format!(
                "a new exclusion of accounts cannot be checked ({error}); use credentials that may read Organizations"
            )
        }
        Err(_) => return Ok(()),
    };
    Err(Failure::message(format!("{cause}; nothing was stored")))
}

async fn check_abandoned(session: &Session, shipment: &Shipment<'_>, leave_running: bool) -> Result<(), Failure> {
    let mut earlier = Vec::from_iter(shipment.before.clone());
    // The rules that are running came from the last table that could be read.
    if earlier.is_empty() && shipment.version.is_some() {
        let texts = shipment.versions.texts(&shipment.versions.history().await?).await?;
        let parse = |(_, text): &(i64, String)| Table::parse_stored(text, &session.engine.settings.owner).ok();
        earlier.extend(texts.iter().rev().find_map(parse).map(Rc::new));
    }
    let abandoned = abandoned::find(&session.engine, &earlier, &shipment.table).await;
    preview(
        shipment.options,
        &list_abandoned("These rules would go on deleting, and this table could not stop them", &abandoned),
    )?;
    let cause = match abandoned.failures.first() {
        _ if leave_running => return Ok(()),
        _ if !abandoned.rules.is_empty() => "this table would leave deleting lifecycle rules running".into(),
        Some(failure) => {
            format!("this table may leave deleting lifecycle rules running, and that cannot be checked ({failure})")
        }
        None => return Ok(()),
    };
    Err(Failure::message(format!(
        "{cause}; nothing was stored. To stop them, first push a live table that leaves them out or sets \
         `enabled: false`, and apply it. To let them go on, pass --leave-running"
    )))
}

/// Empty if there are none.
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

/// A table that is about to replace the stored one.
pub struct Shipment<'a> {
    options: &'a Options,
    versions: &'a Versions<'a>,
    flags: Shipping,
    source: TextFile,
    pub table: Rc<Table>,
    /// The stored table's version, its text unless that is damaged, and the table unless it is invalid.
    pub version: Option<i64>,
    pub before_text: Option<String>,
    before: Option<Rc<Table>>,
}

impl<'a> Shipment<'a> {
    pub async fn new(
        options: &'a Options,
        session: &Session,
        versions: &'a Versions<'a>,
        (source, table): (TextFile, Rc<Table>),
        flags: Shipping,
    ) -> Result<Self, Failure> {
        if !options.settings.rules_are_in(session.engine.account.place()) {
            return Err(Failure::message(
                "that ARN names another account or region; push with its credentials and region",
            ));
        }
        let current = versions.current().await?;
        let mut before_text = None;
        if let Some(current) = &current {
            // A damaged table must not stand in the way of replacing it.
            let warn = |error: &_| say(&printable(&format!("warning: {error}")));
            before_text = versions.text(&current.value).await.inspect_err(warn).ok();
        }
        if let Some(what) =
            before_text.as_deref().and_then(|text| undo_mark::split(text).1).filter(|_| !flags.abandon_undo)
        {
            return Err(Failure::message(format!(
                "the undo of {what} is unfinished, so a new table would act on values that are not restored yet; \
                 run `{}` first, or pass --abandon-undo",
                command_for(what)
            )));
        }
        let before = before_text
            .as_deref()
            .and_then(|text| Table::parse_stored(text, &options.settings.owner).ok())
            .map(Rc::new);
        let version = current.map(|current| current.version);
        let shipment = Self { options, versions, flags, source, table, version, before_text, before };
        if shipment.table.terms.dry_run && (flags.no_plan || shipment.is_stored_already()) {
            say(DRY_TABLE);
        }
        Ok(shipment)
    }

    pub fn is_stored_already(&self) -> bool {
        self.before_text.as_ref() == Some(&self.source.text)
    }

    pub fn say_it_is_stored(&self) -> Result<(), Failure> {
        self.print_result(self.version, false, &format!("{} already holds this table.", self.versions.name))
    }

    /// The change to the text, and the places that enter and leave.
    pub async fn show_the_change(&self, session: &Session) -> Result<(), Failure> {
        preview(self.options, &difference(self.before_text.as_deref(), &self.source, self.versions.name))?;
        let moves = moves::between(session, self.before.as_deref(), &self.table).await?;
        if !moves.is_empty() {
            preview(self.options, &moves)?;
        }
        if !session.within.is_empty() {
            say("warning: --in narrows only the plan; the table is stored for every place");
        }
        Ok(())
    }

    pub async fn show_the_plan(&self, session: &mut Session, max_overwrites: Option<usize>) -> Result<(), Failure> {
        if !self.flags.no_plan {
            session.engine.table = Some(Loaded { table: self.table.clone(), version: None });
            let report = plan::planned(session, &Targets::default(), Invocation::until(Deadline::distant())).await?;
            preview(self.options, &shown(session, &report, self.flags.detail))?;
            plan::within_overwrites(&report, max_overwrites)?;
            // It may be only these credentials that fall short, and a rollback must not wait on one bucket.
            if report.failure().is_some() {
                say(
                    "warning: the plan is incomplete, because of the failures above; the function may fail on them too",
                );
            }
        }
        for Gap { finding, mend } in self.gaps(session).await {
            say(&printable(&format!("warning: {finding}; {mend}")));
        }
        Ok(())
    }

    /// What the table leaves behind, and what it asks in vain of the stack that reads it, if that stack can be seen.
    async fn gaps(&self, session: &Session) -> Vec<Gap> {
        let mut gaps = Vec::from_iter(self.before.as_ref().and_then(|before| coverage::dropped(before, &self.table)));
        if let Ok(stack) = session.stack().await
            && stack.parameter("RulesParameter") == Some(self.options.settings.rules_name())
        {
            gaps.extend(coverage::gaps_of_the_hub(&self.table, stack, session.engine.account.place()));
        }
        gaps
    }

    /// None in a dry run. Otherwise Ctrl-C only sets the returned flag from here on, so that the command can always say
    /// whether the table was stored.
    pub fn ask(&self, session: &Session) -> Result<Option<Arc<AtomicBool>>, Failure> {
        if self.options.settings.dry_run {
            self.print_result(self.version, false, "TAGWRIGHT_DRY_RUN is set, so the table was not stored.")?;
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
        let (version, untidy) = self.versions.store(&self.source.text, self.version).await.map_err(Failure::message)?;
        if let Some(error) = untidy {
            say(&printable(&format!(
                "warning: old parts were not deleted or encrypted ({error}); the next push tries again"
            )));
        }
        self.print_result(Some(version), true, &format!("Stored as version {version} of {}.", self.versions.name))
    }

    fn print_result(&self, version: Option<i64>, stored: bool, line: &str) -> Result<(), Failure> {
        if self.options.flags.json {
            print_json(&json!({"parameter": self.versions.name, "version": version, "stored": stored}))
        } else {
            print(&format!("{line}\n"))
        }
    }
}

fn difference(before: Option<&str>, source: &TextFile, name: &str) -> String {
    let Some(before) = before else {
        return format!("{}\n\n", paint(BOLD, &format!("{} will be stored at {name}.", source.name)));
    };
    let diff =
        similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(before, &source.text);
    let unified =
        diff.unified_diff().context_radius(2).missing_newline_hint(false).header(name, &source.name).to_string();
    let styled = unified
        .lines()
        .take(DIFF_LINES)
        .map(|line| paint(style_of(line.chars().next().unwrap_or(' ')), &format!("{line:.300}")) + "\n");
    let hidden = unified.lines().count().saturating_sub(DIFF_LINES);
    let more = (hidden > 0).then(|| format!("… and {}\n", counted(hidden, "more line")));
    styled.chain(more).collect::<String>() + "\n"
}
