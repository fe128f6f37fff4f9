//! Finds out whether another tool would revert a resource's planned changes. Terraform's records say so directly. For
//! any other tool, the journal shows that an old spelling keeps coming back.

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join;

use super::{Context, Search, Topic};
use crate::calls::{CallError, CallResult};
use crate::model::terraform::Managed;
use crate::model::{Arn, Change, Effect, JournalEntry, Side, WriteResult, journal_key};
use crate::rules::{GivenUp, OtherTools};

/// A rename is given up once its old spelling has come back this many times.
const RETURNS_TO_GIVE_UP: usize = 2;
const GIVEN_UP_FOR: TimeDelta = TimeDelta::days(30);
const ENTRIES_TO_READ: usize = 200;

/// `changes` are the changes that the table asks for. The two reads run side by side.
pub async fn read(
    context: &Context<'_>,
    subject: (&str, &str),
    arn: &str,
    changes: &[&Change],
) -> CallResult<OtherTools> {
    let Some(arn) = Arn::parse(arn) else { return Ok(OtherTools::default()) };
    let (terraform, given_up) = join(managed(context, arn), given_up(context, subject, changes)).await;
    let terraform = or_in_a_preview(context, terraform, || context.records.given_for(arn))?;
    let mut given_up = or_in_a_preview(context, given_up, Vec::new)?;
    // The records name the tool that restores these keys, so their renames are reported as edits to its source.
    given_up.retain(|rename| context.terms.terraforms_record(&terraform, &rename.key).is_none());
    Ok(OtherTools { terraform, given_up, ..OtherTools::default() })
}

/// A preview changes nothing, so it may go on without a read that failed.
fn or_in_a_preview<T>(context: &Context, read: CallResult<T>, otherwise: impl FnOnce() -> T) -> CallResult<T> {
    read.or_else(|error| {
        if context.is_a_preview {
            context.records.go_on_without(&error);
            return Ok(otherwise());
        }
        let why = "the journal must first show that neither Terraform nor another tool would revert it";
        let cause = format!("{}; the change was skipped, because {why}", error.cause);
        Err(CallError { cause, ..error })
    })
}

async fn managed(context: &Context<'_>, arn: Arn<'_>) -> CallResult<Managed> {
    let records = context.records;
    match &records.out_of_sight {
        Some(error) if context.terms.ignored_by_terraform.is_some() => return Err(error.clone()),
        Some(error) => records.go_on_without(error),
        None => {}
    }
    let Some(store) = context.journal.map(|journal| &*journal.store) else { return Ok(records.given_for(arn)) };
    // A resource that fails its screening is looked up again by its own job. Where nobody uses Terraform, this one
    // shared read saves a second lookup of each such resource.
    if context.is_screening && !records.has_a_state(store, context.deadline).await? {
        return Ok(records.given_for(arn));
    }
    records.find(store, arn, context.deadline).await
}

async fn given_up(context: &Context<'_>, subject: (&str, &str), changes: &[&Change]) -> CallResult<Vec<GivenUp>> {
    let removes_an_old_spelling =
        |change: &&&Change| change.effect == Effect::Renames && !matches!(change.before, Side::Absent);
    let renames = Vec::from_iter(changes.iter().filter(removes_an_old_spelling));
    let Some(journal) = context.journal.filter(|_| !renames.is_empty() && !context.is_screening) else {
        return Ok(Vec::new());
    };
    let key = journal_key(context.place, subject);
    let search = Search { newest: Some(ENTRIES_TO_READ), ..Search::of(Topic::Resource(&key), None) };
    let entries = journal.read_what_is_known(search, context.deadline).await?;
    let give_up = |planned: &&Change| {
        let times = earlier_renames(planned, &entries);
        let until = *times.last()? + GIVEN_UP_FOR;
        (times.len() >= RETURNS_TO_GIVE_UP && journal.store.now() < until).then(|| GivenUp {
            key: planned.key.clone(),
            rule: planned.rule.clone(),
            detail: describe(planned, &times, until),
        })
    };
    Ok(renames.into_iter().filter_map(give_up).collect())
}

/// The times at which tagwright renamed the same spelling before, apart from those that `undo` reversed. The spelling
/// is there now, so it came back after each of them.
fn earlier_renames(planned: &Change, entries: &[JournalEntry]) -> Vec<DateTime<Utc>> {
    let is_old_spelling =
        |value: &serde_json::Value, other_side: &serde_json::Value| match (&planned.before, &planned.after) {
            (Side::Text(old), Side::Text(_)) => value == old && !other_side.is_null(),
            _ => !value.is_null() && other_side.is_null(),
        };
    let mut times = Vec::new();
    for entry in entries {
        let made = entry.changes.iter().filter(|change| change.result == WriteResult::Made);
        for change in made.filter(|change| change.is_of_tag() && change.key == planned.key) {
            if entry.undoes.is_none() && change.renames && is_old_spelling(&change.before, &change.after) {
                times.push(entry.time);
            } else if entry.undoes.is_some() && is_old_spelling(&change.after, &change.before) {
                times.pop();
            }
        }
    }
    times
}

fn describe(planned: &Change, times: &[DateTime<Utc>], until: DateTime<Utc>) -> String {
    let spelling = match (&planned.before, &planned.after) {
        (Side::Text(old), Side::Text(_)) => format!("{}={old}", planned.key),
        _ => planned.key.clone(),
    };
    format!(
        "another tool keeps restoring {spelling}, which has come back {} times, most recently after the rename on {}; \
         tagwright leaves it alone until {}, so change it in that tool",
        times.len(),
        (until - GIVEN_UP_FOR).format("%F"),
        until.format("%F")
    )
}
