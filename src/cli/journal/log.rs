//! `log`: lists the changes that tagwright has made, newest first.

use std::collections::BTreeSet;
use std::rc::Rc;

use chrono::TimeDelta;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::calls::Deadline;
use crate::cli::args::{Logging, Targets};
use crate::cli::planning::plan::request;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{BOLD, DIM, Failure, counted, paint, print_json, say, show, style_of};
use crate::engine::Work;
use crate::kinds::buckets::{LIFECYCLE_RULE, LifecycleRule};
use crate::kinds::policies::{self, DEFINITION, Definition};
use crate::model::answers::FROM_A_WORKSHEET;
use crate::model::{
    Arn, Change, DiffLine, JournalChange, JournalEntry, Place, Setting, Within, WriteResult, journal_key, noun,
};
use crate::reconcile::{Search, Topic};
use crate::table::{Freshness, Loaded};

const DEFAULT_DAYS: i64 = 7;

pub async fn run(options: &Options, args: &Logging) -> Result<(), Failure> {
    let (session, open) = super::session(options).await?;
    let journal = open.journal;
    let keys = match &args.resource {
        Some(name) => Some(journal_keys(&session, name).await?),
        None => None,
    };
    let topics = match (&keys, &args.run, args.at) {
        (Some(keys), ..) => keys.iter().map(|key| Topic::Resource(key)).collect(),
        (_, Some(run), _) => vec![Topic::Run(run)],
        (.., Some(version)) => vec![Topic::Version(version)],
        _ => vec![Topic::Everything],
    };
    let is_unbounded = matches!(topics[..], [Topic::Everything]) && args.since.is_none();
    let since = if is_unbounded { Some(journal.store.now() - TimeDelta::days(DEFAULT_DAYS)) } else { args.since };
    let reads = stream::iter(topics).map(|topic| journal.read(Search::of(topic, since)));
    let mut entries: Vec<JournalEntry> = reads.buffered(10).try_concat().await?;
    entries.retain(|entry| {
        entry.place().is_within(&session.within)
            && args.at.is_none_or(|at| entry.rules_version == Some(at))
            && args.run.as_ref().is_none_or(|run| entry.run == *run)
    });
    if entries.is_empty() && (args.at.is_some() || args.run.is_some()) {
        say("warning: the journal has no matching change; run `tagwright undo` to list the table's versions, \
             or `tagwright log` to see the run IDs");
    }
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
    let marker = options.settings.owner.marker_key();
    for entry in entries.iter_mut().filter(|entry| entry.changes.iter().any(|change| change.key != marker)) {
        entry.changes.retain(|change| change.key != marker);
    }
    if options.flags.json {
        return print_json(&JsonLog { entries: &entries });
    }
    let changes = counted(entries.iter().map(|entry| entry.changes.len()).sum(), "change");
    let span = if is_unbounded {
        format!(" in the last {DEFAULT_DAYS} days; --since looks further back")
    } else {
        String::new()
    };
    show(&format!(
        "{}{}\n",
        entries.iter().map(|entry| in_words(entry, session.engine.account.place())).collect::<String>(),
        paint(BOLD, &format!("{changes}{span}."))
    ))
}

/// Returns the keys under which the journal may have entries for `name`. A key identifies an account, region, type and
/// ID, so one name can have many keys. It may be the name of both a bucket and a snapshot policy. And unless an ARN or
/// --in says where the resource is, it may be in any account and region that the rules table covers.
async fn journal_keys(session: &Session, name: &str) -> Result<Vec<String>, Failure> {
    let mut subjects = vec![(policies::SPEC.word, name.to_owned())];
    let mut places = BTreeSet::new();
    match request(&Targets { resources: vec![name.into()], ..Targets::default() }, session)
        .map(|mut all| all.named.pop())
    {
        Ok(Some((place, Work::Resource(kind, target)))) => {
            subjects.push((kind.spec().word, target.id));
            places.insert(place);
        }
        Ok(Some(_)) => return Err(Failure::Usage("`log` takes a resource, not an SSM activation ID".into())),
        Err(failure) if name.starts_with("arn:") || name.contains('*') || session.within.len() > 1 => {
            return Err(failure);
        }
        _ => {
            places.insert(session.place_of_bare_names()?);
        }
    }
    let names_its_account = Arn::parse(name).is_some_and(|arn| !arn.account_id.is_empty())
        || session.within.iter().any(Within::is_one_place);
    if !names_its_account
        && let Ok(Loaded { table, .. }) = session.engine.load(Freshness::Now, Deadline::distant()).await
        && let Some(accounts) = &table.accounts
    {
        // Search an account named with --in even if the rules table no longer covers it, because the journal still has
        // that account's earlier changes.
        for within in session.within.iter().filter(|within| within.account_id.is_some()) {
            let place = within.place(session.engine.account.place());
            places.extend(accounts.regions.iter().map(|region| place.in_region(region)));
        }
        if session.within.iter().all(|within| within.account_id.is_none()) {
            let covered = session.places(Some(&table)).await?;
            if let Some(cause) = covered.in_doubt.first() {
                let fix = "say where to look with --in ACCOUNT";
                return Err(Failure::message(format!("it is not known whether the table selects {cause}; {fix}")));
            }
            places.extend(covered.places);
        }
    }
    Ok(places.iter().flat_map(|place| subjects.iter().map(move |(word, id)| journal_key(place, (word, id)))).collect())
}

#[derive(Serialize)]
struct JsonLog<'a> {
    #[serde(serialize_with = "one_at_a_time")]
    entries: &'a [JournalEntry],
}

/// Converts and prints the entries one by one. Converting them all first would take too much memory, because a `Value`
/// is many times larger than a `JournalEntry`.
fn one_at_a_time<S: Serializer>(entries: &[JournalEntry], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(entries.iter().map(as_json))
}

fn as_json(entry: &JournalEntry) -> Value {
    let JournalEntry {
        time, run, who, account_id, region, kind, id, rules_version, rules_hash, undoes, changes, ..
    } = entry;
    json!({
        "time": time, "run": run, "who": who, "account_id": account_id, "region": region, "type": kind, "id": id,
        "rules_version": rules_version, "rules_hash": rules_hash, "undoes": undoes, "changes": changes,
    })
}

fn in_words(entry: &JournalEntry, home: &Place) -> String {
    let cause = match (&entry.undoes, entry.rules_version) {
        (Some(what), _) => format!("undoing {what}"),
        (None, Some(version)) => format!("version {version}"),
        (None, None) if entry.rules_hash == FROM_A_WORKSHEET => "a worksheet".into(),
        (None, None) => "a table in a file".into(),
    };
    let place = Some(entry.place()).filter(|place| **place != *home).map(|place| format!(" in {place}"));
    let subject = paint(BOLD, &format!("{} {}{}", noun(&entry.kind), entry.id, place.unwrap_or_default()));
    let about = paint(DIM, &format!("{cause}, run {}, by {}", entry.run, entry.who));
    let mut out = format!("{}  {subject}  {about}\n", entry.time.format("%FT%TZ"));
    for change in &entry.changes {
        let remarks = [
            change.rule.as_ref().map(|rule| format!("rule {rule}")),
            change.deletes_data.then(|| "deletes data".into()),
            (change.result == WriteResult::Unknown).then(|| "possibly made".into()),
        ];
        let remarks = Vec::from_iter(remarks.into_iter().flatten()).join("; ");
        let mut remarks = (!remarks.is_empty()).then(|| paint(DIM, &format!("  ({remarks})")));
        for (sign, text) in lines(change) {
            out += &format!(
                "    {}{}\n",
                paint(style_of(sign), &format!("{sign} {text}")),
                remarks.take().unwrap_or_default()
            );
        }
    }
    out
}

fn lines(change: &JournalChange) -> Vec<DiffLine> {
    let known = match change.subject.as_str() {
        LIFECYCLE_RULE => of_setting::<LifecycleRule>(LIFECYCLE_RULE, change),
        DEFINITION => of_setting::<Definition>(DEFINITION, change),
        _ => before_and_after::<String>(change)
            .map(|[before, after]| Change::of_tag(&change.key, [before.as_ref(), after.as_ref()], None)),
    };
    let raw = || vec![('~', format!("{} {}: {} -> {}", change.subject, change.key, change.before, change.after))];
    known.map_or_else(raw, |change| change.lines())
}

fn of_setting<T: Setting + DeserializeOwned + 'static>(
    subject: &'static str,
    change: &JournalChange,
) -> Option<Change> {
    Some(Change::of(subject, &change.key, before_and_after::<Rc<T>>(change)?, None))
}

fn before_and_after<T: DeserializeOwned>(change: &JournalChange) -> Option<[Option<T>; 2]> {
    serde_json::from_value(json!([change.before, change.after])).ok()
}
