//! `--find-creators`: who created what exists, from CloudTrail's history.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::calls::{Deadline, Pace, Page};
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, counted, say};
use crate::engine::{Request, sightings};
use crate::model::{Creation, Target};
use crate::reconcile::{Event, History, RECORDED_CALL, Sighting};
use crate::rules::{CREATED, CREATOR};
use crate::table::{KindId, Table};

pub async fn find(session: &Session, table: &Table, request: &Request) -> Result<History, Failure> {
    let offline = || Failure::Usage("--find-creators needs a live account; leave out --demo and --offline".into());
    let aws = session.aws.as_ref().ok_or_else(offline)?;
    let calls = creating_calls(table, request);
    if calls.is_empty() {
        say("warning: no rule for these resources uses ${creator} or ${created}, so CloudTrail is not searched");
        return Ok(History::new());
    }
    say(&format!("Searching CloudTrail's history for {}, at two pages a second.", counted(calls.len(), "call")));
    let (mut history, pace) = (History::new(), &Pace::default());
    for call in calls {
        let page = |cursor| async move {
            let Page { items, next } = pace.call(aws.recorded_calls(call, cursor)).await?;
            Ok(Page { items: items.into_iter().flat_map(creations).collect(), next })
        };
        let found = Deadline::distant().all_pages(page).await;
        // With a part of the history, an older namesake's creator could pass for the right one.
        for (key, creation) in found.map_err(|error| Failure::message(format!("{error}; nothing was planned")))? {
            if history.get(&key).is_none_or(|known| known.time < creation.time) {
                history.insert(key, creation);
            }
        }
    }
    Ok(history)
}

/// A resource may take its creator from its parent's launch, or a tag from its parent's creator.
fn creating_calls(table: &Table, request: &Request) -> BTreeSet<&'static str> {
    let is_asked = |kind: &KindId| match request.sweep {
        true => request.only.as_ref().is_none_or(|kinds| kinds.contains(kind)),
        false => request.named.iter().any(|work| work.kind() == Some(*kind)),
    };
    let lineage = |kind| std::iter::successors(Some(kind), |kind: &KindId| KindId::of_type(kind.spec().parent?));
    let uses_it = |kind: &KindId| {
        table
            .tag_rules(*kind)
            .is_some_and(|rules| [CREATOR.name, CREATED.name].iter().any(|fact| rules.facts.contains(fact)))
    };
    let needing = table.sections.keys().copied().filter(is_asked).flat_map(lineage).filter(uses_it);
    needing.flat_map(lineage).flat_map(|kind| kind.recogniser().creating_calls()).collect()
}

fn creations(record: Value) -> Vec<((&'static str, String), Creation)> {
    let service = record["eventSource"].as_str().and_then(|host| host.split('.').next());
    let source = format!("aws.{}", service.unwrap_or_default());
    let event = Event {
        source: &source,
        detail_type: RECORDED_CALL,
        region: None,
        time: None,
        whole: &json!({"detail": record}),
    };
    if event.text("/errorCode").is_some() {
        return Vec::new();
    }
    let created = sightings(&event).into_iter().filter_map(|(kind, sighting)| match sighting {
        Sighting::Created(Target { id, creation, .. }) => Some(((kind.spec().word, id), creation?)),
        _ => None,
    });
    created.collect()
}
