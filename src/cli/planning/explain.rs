//! `explain`: shows how each rule applies to one resource.

use std::collections::BTreeMap;

use serde_json::json;

use super::finding;
use crate::calls::Deadline;
use crate::cli::args::{Detail, Targets};
use crate::cli::plan::{planned, policies_kind, request, unless_failed};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{BOLD, DIM, Failure, GREEN, YELLOW, paint, print_json, render, say, show};
use crate::document::{printable, quoted};
use crate::engine::{Invocation, Work};
use crate::model::{JournalChange, Note, Skip, Target, Within, journal_key};
use crate::reconcile::{Search, Topic};
use crate::rules::{Explanation, NO_MATCH, Row, THEIRS};
use crate::table::{KindId, Loaded, Table};

pub async fn run(options: &Options, name: String, is_policy: bool, is_full: bool) -> Result<(), Failure> {
    let mut session = options.session().await?;
    session.learn_from_the_stack().await;
    let loaded = session.pin_table().await?;
    let policies = loaded.table.policy_rules();
    let may_be_policy = is_policy || policies.is_some_and(|rules| rules.iter().any(|rule| *rule.name == name));
    let mut targets = Targets { resources: vec![name.clone()], ..Targets::default() };
    let mut explained =
        if is_policy { Err(Failure::Shown) } else { explain_resource(&session, &loaded, &targets).await };
    let is_found = matches!(explained, Ok(Ok(_)));
    if let Some(kind) = policies_kind().filter(|_| may_be_policy && !is_found) {
        targets = Targets { snapshot_policies: true, ..Targets::default() };
        let place = session.place_of_bare_names()?;
        session.within = vec![Within::exactly(&place)];
        explained = Ok(session.engine.explain(&loaded, &place, kind, &Target::named(&name)).await);
    } else if let Some(kinds) = kinds_to_search(&session, &loaded.table, &targets, is_found) {
        match finding::find(&session, kinds, &name).await? {
            Some(found) => {
                if found.id != name || loaded.table.accounts.is_some() {
                    let place = session.with_account_name(&found.place).await;
                    say(&printable(&format!("Found {} in {}.", found.arn(), place.in_words())));
                }
                session.within = vec![Within::exactly(&found.place)];
                targets.resources = vec![found.arn()];
                explained = explain_resource(&session, &loaded, &targets).await;
            }
            // The name is not a bucket's, or the table does not manage buckets.
            None if matches!(explained, Err(_) | Ok(Err(Note::Skipped(Skip::NoSection)))) => {
                return Err(Failure::message(format!(
                    "no resource that the table manages has the id or `Name` tag {}; check its name and the region",
                    quoted(&name)
                )));
            }
            None => {}
        }
    }
    let mut explanation = match explained? {
        Err(Note::Missing(reason)) => {
            return Err(Failure::message(format!("{name}: {reason}; check its name and the region")));
        }
        // If the resource was skipped or could not be read, the plan below shows the reason.
        explained => explained.unwrap_or_default(),
    };
    let mut report = planned(&mut session, &targets, Invocation::until(Deadline::distant())).await?;
    report.resources.retain(|outcome| !targets.snapshot_policies || outcome.id == name || outcome.id == "*");
    if let Some(outcome) = report.resources.first() {
        add_history(&mut session, journal_key(&outcome.place, (outcome.kind, &outcome.id)), &mut explanation).await;
    }
    if options.flags.json {
        let mut json = json!({"rules": [], "tags": [], "lifecycle": [], "plan": report});
        for (title, rows) in &explanation {
            json[title] = json!(rows);
        }
        print_json(&json)?;
    } else {
        let tables: String = explanation
            .into_iter()
            .map(|(title, rows)| table(title, &if is_full { rows } else { collapse_unmatched(rows) }))
            .collect();
        show(&(tables + &render::terminal(&report, Detail::default())))?;
    }
    unless_failed(&report)
}

/// For each tag value that tagwright wrote, adds the time of the write and the previous value from the journal.
async fn add_history(session: &mut Session, key: String, explanation: &mut Explanation) {
    let Ok(journal) = session.open_journal().await.map(|open| open.journal) else { return };
    let entries = match journal.read(Search::of(Topic::Resource(&key), None)).await {
        Ok(entries) => entries,
        Err(error) => return say(&printable(&format!("warning: {error}"))),
    };
    let changes = entries.iter().flat_map(|entry| entry.changes.iter().map(move |change| (entry, change)));
    let last: BTreeMap<_, _> =
        changes.filter(|(_, change)| change.is_of_tag()).map(|each| (&each.1.key, each)).collect();
    let rows = explanation.iter_mut().filter(|(title, _)| *title == "tags").flat_map(|(_, rows)| rows);
    for row in rows {
        let wrote_current_value = |(_, change): &&(_, &JournalChange)| {
            change.after.as_str().is_some_and(|value| row.name == format!("{}={value}", change.key))
        };
        let Some((entry, change)) = last.values().find(wrote_current_value) else { continue };
        let verb = if entry.undoes.is_some() { "restored" } else { "wrote" };
        let time = entry.time.format("%FT%TZ");
        let version =
            entry.rules_version.filter(|_| entry.undoes.is_none()).map(|version| format!(" under version {version}"));
        let over =
            change.before.as_str().map_or("when it was absent".into(), |before| format!("over {}", quoted(before)));
        row.detail += &format!("; tagwright {verb} it at {time}{}, {over}", version.unwrap_or_default());
        if row.state == THEIRS && entry.undoes.is_none() && !change.before.is_null() {
            row.state = "overwritten";
        }
    }
}

/// Returns the kinds among which to look for the name, or `None` if the name has already identified the resource.
fn kinds_to_search(session: &Session, table: &Table, targets: &Targets, is_found: bool) -> Option<Vec<KindId>> {
    let name = &targets.resources[0];
    if name.starts_with("arn:") || name.starts_with("s3://") {
        return None;
    }
    let has_distinct_ids = |kind: &KindId| kind.spec().individual.is_some_and(|individual| individual.id_is_distinct);
    let named = request(targets, session).ok().and_then(|mut request| request.named.pop());
    match named {
        Some((_, Work::Listing(..))) => return None,
        // An id such as `vol-…` shows its type, but the resource may be in any of the table's accounts.
        Some((_, Work::Resource(kind, _))) if has_distinct_ids(&kind) => {
            return (!is_found && table.accounts.is_some()).then(|| vec![kind]);
        }
        _ => {}
    }
    let kinds: Vec<_> = table.taggables().filter_map(|(taggable, _)| KindId::of_type(taggable.name)).collect();
    // A bucket of this name exists. Look further only if a type from the catalogue could have the same id.
    let may_have_namesakes = kinds.iter().any(|kind| kind.spec().section.is_none());
    (!is_found || may_have_namesakes).then_some(kinds)
}

async fn explain_resource(
    session: &Session,
    loaded: &Loaded,
    targets: &Targets,
) -> Result<Result<Explanation, Note>, Failure> {
    match request(targets, session)?.named.pop() {
        Some((place, Work::Resource(kind, target))) => Ok(session.engine.explain(loaded, &place, kind, &target).await),
        Some(_) => Err(Failure::Usage("`explain` takes one resource; for an activation, use `plan`".into())),
        None => Ok(Ok(Explanation::new())),
    }
}

/// If more than a few rules did not match, replaces their rows with one count, so that the matching rules stand out.
fn collapse_unmatched(mut rows: Vec<Row>) -> Vec<Row> {
    const MAX_UNMATCHED_SHOWN: usize = 3;
    let count = rows.iter().filter(|row| row.state == NO_MATCH).count();
    if count > MAX_UNMATCHED_SHOWN {
        rows.retain(|row| row.state != NO_MATCH);
        rows.push(Row { name: format!("{count} rules"), state: NO_MATCH, detail: "--full says why".into() });
    }
    rows
}

fn table(title: &str, rows: &[Row]) -> String {
    let widest = |width: fn(&Row) -> usize| rows.iter().map(width).max().unwrap_or_default().min(40);
    let names = widest(|row| row.name.chars().count());
    let states = widest(|row| row.state.len());
    let lines = rows.iter().map(|row| {
        let style = match row.state {
            "matched" | "tagwright's" | "met" => GREEN,
            "excluded" | "undecided" | "overwritten" | "missing" | "wrong_value" | "conflict" => YELLOW,
            _ => DIM,
        };
        format!(
            "  {:names$}  {}  {}\n",
            printable(&row.name),
            paint(style, &format!("{:states$}", row.state)),
            printable(&row.detail)
        )
    });
    if rows.is_empty() {
        String::new()
    } else {
        format!("{}\n{}\n", paint(BOLD, &(title[..1].to_uppercase() + &title[1..])), lines.collect::<String>())
    }
}
