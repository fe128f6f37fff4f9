//! Uses the journal to detect two conflicts with other people or tools. One is a "contested" tag, which someone changes
//! back each time tagwright sets it. The other is a lifecycle change by someone else that tagwright may have
//! overwritten.

use chrono::{DateTime, TimeDelta, Utc};

use super::{Context, Search, Topic};
use crate::calls::CallResult;
use crate::model::{Change, JournalEntry, Note, Side, TheirWrite, WriteResult, journal_key};

const MAX_RESTORES: usize = 5;
const CONTEST_WINDOW: TimeDelta = TimeDelta::hours(1);
/// How many of a resource's newest journal entries to read. This is enough to reach `MAX_RESTORES` for several tags.
const ENTRIES_TO_READ: usize = 50;
/// How long after someone else's write AWS may still return the old configuration.
const RACE_WINDOW: TimeDelta = TimeDelta::minutes(5);
/// How long a write is assumed to have taken, if its journal entry has no finish time.
const LONGEST_CALL: TimeDelta = TimeDelta::seconds(10);

/// Returns the tag keys in `changes` that someone else keeps changing back. A key is returned if tagwright has already
/// restored the planned value `MAX_RESTORES` times within `CONTEST_WINDOW`.
pub async fn contested_keys(
    context: &Context<'_>,
    subject: (&str, &str),
    changes: Vec<&Change>,
) -> CallResult<Vec<String>> {
    let tags: Vec<_> = changes.into_iter().filter(|change| change.is_of_tag() && !context.is_marker(change)).collect();
    let Some(journal) = context.journal.filter(|_| !tags.is_empty()) else { return Ok(Vec::new()) };
    let key = journal_key(context.place, subject);
    let search = Search { newest: Some(ENTRIES_TO_READ), ..Search::of(Topic::Resource(&key), None) };
    let entries = journal.read_what_is_known(search, context.deadline).await?;
    let since = journal.store.now() - CONTEST_WINDOW;
    let contested = tags.into_iter().filter(|change| count_restores(change, &entries, since) >= MAX_RESTORES);
    Ok(contested.map(|change| change.key.clone()).collect())
}

/// Counts how often tagwright has restored the planned value after `since`. A write counts as a restore if tagwright's
/// previous write to that key set the same value.
fn count_restores(planned: &Change, entries: &[JournalEntry], since: DateTime<Utc>) -> usize {
    let value = if let Side::Text(value) = &planned.after { Some(value.as_str()) } else { None };
    let all = entries.iter().rev().flat_map(|entry| entry.changes.iter().map(|change| (entry.time, change)));
    let of_key =
        all.filter(|(_, change)| change.is_of_tag() && change.key == planned.key && change.result == WriteResult::Made);
    let mut times: Vec<_> =
        of_key.take_while(|(_, change)| change.after.as_str() == value).map(|(time, _)| time).collect();
    times.pop();
    times.into_iter().filter(|time| *time > since).count()
}

/// Returns a warning if the journal shows that tagwright may have overwritten someone else's write. The `lacking`
/// argument describes how the resource now differs from what that person wrote.
pub async fn lost_race(
    context: &Context<'_>,
    subject: (&str, &str),
    theirs: &TheirWrite,
    lacking: &str,
) -> Option<Note> {
    let key = journal_key(context.place, subject);
    let search = Search::of(Topic::Resource(&key), Some(theirs.time - RACE_WINDOW));
    let entries = match context.journal?.read_what_is_known(search, context.deadline).await {
        Ok(entries) => entries,
        Err(error) => return Some(Note::CallFailed(error)),
    };
    let could_replace_it = |ours: &&JournalEntry| {
        let finished = ours.finished.unwrap_or(ours.time + LONGEST_CALL);
        // The event may describe this very write by tagwright. CloudTrail rounds times down to the second, so allow a
        // difference of up to one second.
        let is_the_same_write =
            theirs.who.as_ref() == Some(&ours.who) && ours.time < theirs.time + TimeDelta::seconds(1);
        ours.changes.iter().any(|change| !change.is_of_tag())
            && theirs.time <= finished
            && ours.time <= theirs.time + RACE_WINDOW
            && !is_the_same_write
    };
    let ours = entries.iter().find(could_replace_it)?;
    let who = theirs.who.as_deref().unwrap_or("someone");
    let [their_time, our_time] = [theirs.time, ours.time].map(|time| time.format("%FT%TZ"));
    Some(Note::LostRace(format!(
        "tagwright's write at {our_time} may have replaced a change that {who} made at {their_time}, so they \
         may need to repeat that change: {lacking}"
    )))
}
