//! What the journal shows of other writers: a key that they keep changing, and a write of theirs that ours replaced.

use chrono::{DateTime, TimeDelta, Utc};

use super::{Context, Search, Topic};
use crate::calls::CallResult;
use crate::model::{Change, JournalEntry, Note, Side, TheirWrite, WriteResult, journal_key};

const PUT_BACKS: usize = 5;
const CONTEST: TimeDelta = TimeDelta::hours(1);
/// Enough for several keys that are contested in turn.
const ENTRIES_SEEN: usize = 50;
/// How long a read may go on showing what their write replaced.
const RACE: TimeDelta = TimeDelta::minutes(5);
/// How long a write whose result was never recorded may have taken.
const LONGEST_CALL: TimeDelta = TimeDelta::seconds(10);

/// The keys of those changes that would put a value back once too often.
pub async fn contested_keys(
    context: &Context<'_>,
    subject: (&str, &str),
    changes: Vec<&Change>,
) -> CallResult<Vec<String>> {
    let tags: Vec<_> = changes.into_iter().filter(|change| change.is_of_tag() && !context.is_marker(change)).collect();
    let Some(journal) = context.journal.filter(|_| !tags.is_empty()) else { return Ok(Vec::new()) };
    let key = journal_key(context.place, subject);
    let search = Search { newest: Some(ENTRIES_SEEN), ..Search::of(Topic::Resource(&key), None) };
    let entries = journal.read_what_is_known(search, context.deadline).await?;
    let since = journal.store.now() - CONTEST;
    let contested = tags.into_iter().filter(|change| put_backs(change, &entries, since) >= PUT_BACKS);
    Ok(contested.map(|change| change.key.clone()).collect())
}

/// A write is a putting back if our last write of that key gave it the same value.
fn put_backs(due: &Change, entries: &[JournalEntry], since: DateTime<Utc>) -> usize {
    let value = if let Side::Text(value) = &due.after { Some(value.as_str()) } else { None };
    let all = entries.iter().rev().flat_map(|entry| entry.changes.iter().map(|change| (entry.time, change)));
    let of_key =
        all.filter(|(_, change)| change.is_of_tag() && change.key == due.key && change.result == WriteResult::Made);
    let mut times: Vec<_> =
        of_key.take_while(|(_, change)| change.after.as_str() == value).map(|(time, _)| time).collect();
    times.pop();
    times.into_iter().filter(|time| *time > since).count()
}

/// `lacking` says how the resource differs from what they wrote.
pub async fn lost_race(
    context: &Context<'_>,
    subject: (&str, &str),
    theirs: &TheirWrite,
    lacking: &str,
) -> Option<Note> {
    let key = journal_key(context.place, subject);
    let search = Search::of(Topic::Resource(&key), Some(theirs.time - RACE));
    let entries = match context.journal?.read_what_is_known(search, context.deadline).await {
        Ok(entries) => entries,
        Err(error) => return Some(Note::CallFailed(error)),
    };
    let could_replace_it = |ours: &&JournalEntry| {
        let finished = ours.finished.unwrap_or(ours.time + LONGEST_CALL);
        // An event's time is cut to the second.
        let is_that_write = theirs.who.as_ref() == Some(&ours.who) && ours.time < theirs.time + TimeDelta::seconds(1);
        ours.changes.iter().any(|change| !change.is_of_tag())
            && theirs.time <= finished
            && ours.time <= theirs.time + RACE
            && !is_that_write
    };
    let ours = entries.iter().find(could_replace_it)?;
    let who = theirs.who.as_deref().unwrap_or("someone");
    let [their_time, our_time] = [theirs.time, ours.time].map(|time| time.format("%FT%TZ"));
    Some(Note::LostRace(format!(
        "tagwright's write at {our_time} may have replaced one by {who} at {their_time}, who must make it again: {lacking}"
    )))
}
