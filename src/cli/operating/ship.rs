//! `push`, `pull`, `history` and `rollback`.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use serde_json::{Value, json};

use super::coverage::{self, Gap};
use super::moves;
use crate::calls::Deadline;
use crate::cli::args::{Shipping, Targets};
use crate::cli::journal::target::{count_changes, made_by};
use crate::cli::plan;
use crate::cli::plan::{DRY_TABLE, preview, shown};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{BOLD, Failure, TextFile, confirm, counted, paint, print, print_json, say, style_of};
use crate::document::{Limits, printable};
use crate::engine::Invocation;
use crate::table::store::pointer::{Pointer, sha256};
use crate::table::store::versions::{Version, Versions};
use crate::table::{Loaded, Parameter, Table};

const DIFF_LINES: usize = 200;

pub async fn push(
    options: &Options,
    file: &Path,
    shipping: Shipping,
    max_overwrites: Option<usize>,
) -> Result<(), Failure> {
    if max_overwrites.is_some() && !options.flags.within.is_empty() {
        return Err(Failure::Usage("--max-overwrites must count in every place, so it cannot go with --in".into()));
    }
    let source = TextFile::read(file, Limits::TYPED)?;
    let table = source.table(&options.settings.owner)?;
    let (session, aws) = options.live("push").await?;
    let versions = Versions::new(&*aws, options.settings.rules_name());
    ship(options, session, &versions, versions.current().await?, (&source, table), (shipping, max_overwrites)).await
}

pub async fn rollback(options: &Options, to: Option<i64>, shipping: Shipping) -> Result<(), Failure> {
    let (mut session, aws) = options.live("rollback").await?;
    let versions = Versions::new(&*aws, options.settings.rules_name());
    let (history, current) = (versions.history().await?, versions.current().await?);
    let earlier = history
        .iter()
        .map(|version| version.number)
        .rfind(|number| Some(*number) < current.as_ref().map(|now| now.version));
    let number = to
        .or(earlier)
        .ok_or_else(|| Failure::message("there is no earlier version to go back to; push a table instead"))?;
    let text = versions.text(&find(&history, number)?.value).await?;
    let source = TextFile::new(&format!("{} (version {number})", versions.name), &text);
    let table = Table::parse_stored(&text, &options.settings.owner).map_err(|mistakes| {
        source.show(&mistakes);
        Failure::message(format!(
            "version {number} is not a valid table; pick another from `tagwright history` with --to"
        ))
    })?;
    source.show(&table.warnings.clone().with(&table.refusals));
    if let (None, Some(current)) = (to, &current) {
        let is_dry =
            |text: String| Table::parse_stored(&text, &options.settings.owner).is_ok_and(|now| now.terms.dry_run);
        if !table.terms.dry_run && versions.text(&current.value).await.is_ok_and(is_dry) {
            say(&format!(
                "warning: this makes version {number} live again, which a dry run replaced; \
                 if that was to stop it, name an earlier one with --to"
            ));
        }
    }
    if let Some(current) = current.as_ref().filter(|current| current.version != number) {
        say(&format!("warning: {}", left_behind(options, &mut session, &versions, current).await));
    }
    ship(options, session, &versions, current, (&source, table.into()), (shipping, None)).await
}

async fn left_behind(options: &Options, session: &mut Session, versions: &Versions<'_>, current: &Parameter) -> String {
    let number = current.version;
    let Ok(journal) = session.find_journal(options).await else {
        return format!(
            "a rollback does not restore what version {number} overwrote or removed; with a journal, `undo` does"
        );
    };
    let hash = versions.text(&current.value).await.map(|text| sha256(&text)).unwrap_or_default();
    let made = match made_by(&journal, (number, &hash), None).await {
        Ok(entries) => counted(count_changes(&entries, &options.settings.owner), "change"),
        Err(_) => "changes".into(),
    };
    format!(
        "a rollback leaves behind the {made} that version {number} made, apart from those that this table sets or prunes; `tagwright undo {number}` puts them back"
    )
}

fn find(history: &[Version], number: i64) -> Result<&Version, Failure> {
    let missing =
        || Failure::message(format!("there is no version {number}; `tagwright history` lists those that are kept"));
    history.iter().find(|version| version.number == number).ok_or_else(missing)
}

async fn ship(
    options: &Options,
    mut session: Session,
    versions: &Versions<'_>,
    current: Option<Parameter>,
    (source, table): (&TextFile, Rc<Table>),
    (shipping, max_overwrites): (Shipping, Option<usize>),
) -> Result<(), Failure> {
    let place = session.engine.account.place().clone();
    if !options.settings.rules_are_in(&place) {
        return Err(Failure::message("that ARN names another account or region; push with its credentials and region"));
    }
    let planned = current.as_ref().map(|current| current.version);
    // A damaged table must not stand in the way of replacing it.
    let before = match &current {
        Some(current) => versions
            .text(&current.value)
            .await
            .inspect_err(|error| say(&format!("warning: {}", printable(&error.to_string()))))
            .ok(),
        None => None,
    };
    let finish = |version: Option<i64>, stored: bool, line: String| match options.flags.json {
        true => print_json(&json!({"parameter": versions.name, "version": version, "stored": stored})),
        false => print(&format!("{line}\n")),
    };
    let is_stored = before.as_ref() == Some(&source.text);
    if table.terms.dry_run && (shipping.no_plan || is_stored) {
        say(DRY_TABLE);
    }
    if is_stored && !versions.has_parts_to_encrypt(current.as_ref()).await? {
        return finish(planned, false, format!("{} already holds this table.", versions.name));
    }
    preview(options, &difference(before.as_deref(), source, versions.name))?;
    let before = before.and_then(|text| Table::parse_stored(&text, &options.settings.owner).ok());
    match moves::between(&session, before.as_ref(), &table).await? {
        moves if moves.is_empty() => {}
        moves => preview(options, &moves)?,
    }
    if !session.within.is_empty() {
        say("warning: --in narrows only the plan; the table is stored for every place");
    }
    if !shipping.no_plan {
        session.engine.table = Some(Loaded { table: table.clone(), version: None });
        let report = plan::planned(&mut session, &Targets::default(), Invocation::until(Deadline::distant())).await?;
        preview(options, &shown(&session, &report, shipping.detail))?;
        plan::within_overwrites(&report, max_overwrites)?;
        // It may be only these credentials that fall short, and a rollback must not wait on one bucket.
        if report.failure().is_some() {
            say("warning: the plan is incomplete, because of the failures above; the function may fail on them too");
        }
    }
    for Gap { finding, mend } in gaps(options, &session, before.as_ref(), &table).await {
        say(&printable(&format!("warning: {finding}; {mend}")));
    }
    if options.settings.dry_run {
        return finish(planned, false, "TAGWRIGHT_DRY_RUN is set, so the table was not stored.".into());
    }
    confirm(
        &format!("Store this table in {}, {}? A deployed function acts on it at once.", place.account_id, place.region),
        shipping.yes,
    )?;
    let (version, untidy) = versions.store(&source.text, planned).await.map_err(Failure::message)?;
    if let Some(error) = untidy {
        say(&printable(&format!(
            "warning: old parts were not deleted or encrypted ({error}); the next push tries again"
        )));
    }
    finish(Some(version), true, format!("Stored as version {version} of {}.", versions.name))
}

/// What the table leaves behind, and what it asks in vain of the stack that reads it, if that stack can be seen.
async fn gaps(options: &Options, session: &Session, before: Option<&Table>, table: &Table) -> Vec<Gap> {
    let mut gaps = Vec::from_iter(before.and_then(|before| coverage::dropped(before, table)));
    if let Ok(stack) = session.stack(options).await
        && stack.parameters.get("RulesParameter").is_some_and(|name| name == options.settings.rules_name())
    {
        gaps.extend(coverage::gaps_of_the_hub(table, &stack, session.engine.account.place()));
    }
    gaps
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

pub async fn pull(options: &Options, at: Option<i64>) -> Result<(), Failure> {
    let text = match at {
        None if options.settings.demo => crate::offline::DEMO_TABLE.into(),
        None => options.session_with(None).await?.stored().await?.0.text,
        Some(number) => {
            let (_, aws) = options.live("pull --at").await?;
            let versions = Versions::new(&*aws, &options.settings.rules_parameter);
            versions.text(&find(&versions.history().await?, number)?.value).await?
        }
    };
    crate::cli::terminal::print_file(&text)
}

pub async fn history(options: &Options) -> Result<(), Failure> {
    let (_, aws) = options.live("history").await?;
    let history = Versions::new(&*aws, &options.settings.rules_parameter).history().await?;
    let (mut first_seen, mut rows, mut lines) = (HashMap::new(), Vec::new(), Vec::new());
    for Version { number, value, time, user, .. } in &history {
        let same_as = Some(*first_seen.entry(value).or_insert(number)).filter(|first| *first != number);
        let parts = Pointer::parse(value).ok().flatten().map(|pointer| pointer.part_names("").len());
        let mut about = parts.map_or_else(|| counted(value.lines().count(), "line"), |parts| counted(parts, "part"));
        // Only `push` stores parts, and it has checked them.
        let valid = parts.is_some() || Table::parse_stored(value, &options.settings.owner).is_ok();
        about.extend((!valid).then_some(", invalid"));
        about.extend(same_as.map(|first| format!(", same as {first}")));
        about.extend((rows.len() + 1 == history.len()).then_some(", in force"));
        let when = time.map(|time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)).unwrap_or_default();
        lines.push(printable(
            format!("{number:>7}  {when:20}  {about:32}  {}", user.as_deref().unwrap_or_default()).trim_end(),
        ));
        rows.push(
            json!({"version": number, "time": time, "user": user, "valid": valid, "parts": parts, "same_as": same_as}),
        );
    }
    if options.flags.json {
        return print_json(&rows.into_iter().rev().collect::<Value>());
    }
    lines.push(format!("VERSION  {:20}  {:32}  BY", "STORED", "TABLE"));
    print(&lines.into_iter().rev().map(|line| line + "\n").collect::<String>())
}
