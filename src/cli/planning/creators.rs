//! `--find-creators`: searches CloudTrail's event history to learn who created each existing resource.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::{Value, json};

use crate::aws::Aws;
use crate::calls::{CallResult, Deadline, Pace, Page};
use crate::cli::places::in_each;
use crate::cli::session::Session;
use crate::cli::terminal::{Failure, counted, say};
use crate::engine::{Request, meanings};
use crate::model::{Creation, Place, Target};
use crate::reconcile::CreatingCall;
use crate::reconcile::{Event, EventMeaning, History, RECORDED_CALL};
use crate::rules::{CREATED, CREATOR};
use crate::table::{Account, KindId, Table};

pub async fn find(
    session: &Session,
    table: &Table,
    request: &Request,
) -> Result<HashMap<Rc<Place>, Rc<History>>, Failure> {
    let offline = || Failure::Usage("--find-creators needs a live account; leave out --demo and --offline".into());
    let aws = session.aws.as_ref().ok_or_else(offline)?;
    let kinds = kinds_to_search(table, request);
    let calls_in =
        |region: &str| -> BTreeSet<_> { kinds.iter().flat_map(|kind| kind.info().creating_calls(region)).collect() };
    let calls = calls_in(&aws.place().region);
    if calls.is_empty() {
        say("warning: no rule for these resources uses ${creator} or ${created}, so CloudTrail is not searched");
        return Ok(HashMap::new());
    }
    say(&format!("Searching CloudTrail's history for {}, at two pages a second.", counted(calls.len(), "call")));
    let search_in = async |place: &Rc<Place>| {
        if place == aws.place() {
            search(aws, &calls_in(&place.region)).await
        } else {
            search(
                &*aws.visit(place, &session.engine.member_role(), Deadline::distant()).await?,
                &calls_in(&place.region),
            )
            .await
        }
    };
    let mut histories = HashMap::new();
    for (place, found) in in_each(&session.places_asked(table, request).await?, "Searching", search_in).await {
        // Fail instead of using a partial history. If a resource was deleted and created again under the same name, a
        // partial history might hold only the first creation, and name the wrong creator.
        let history = found.map_err(|error| Failure::message(format!("{place}: {error}; nothing was planned")))?;
        histories.insert(place, history.into());
    }
    Ok(histories)
}

async fn search(aws: &Aws, calls: &BTreeSet<CreatingCall>) -> CallResult<History> {
    let mut history = History::new();
    let pace = &Pace::default();
    for call in calls {
        let page = |cursor| async move {
            let Page { items, next } = pace.call(aws.recorded_calls(call.name, cursor)).await?;
            Ok(Page { items: items.into_iter().flat_map(creations).collect(), next })
        };
        for (key, creation) in Deadline::distant().all_pages(page).await? {
            // Several calls may have created this name. Normally the newest call is the right one, because the older
            // resources must have been deleted. But some calls, such as CreateQueue, also succeed if the resource
            // already exists. For those, use the oldest call, because the repeats created nothing.
            let is_better = |known: &Creation| {
                if call.is_repeatable { creation.time < known.time } else { creation.time > known.time }
            };
            if history.get(&key).is_none_or(is_better) {
                history.insert(key, creation);
            }
        }
    }
    Ok(history)
}

/// Returns the kinds whose creation calls must be searched for. Parent kinds are included. For example, a volume may
/// have been created by its instance's RunInstances call, or may copy a tag that names the instance's creator.
fn kinds_to_search(table: &Table, request: &Request) -> BTreeSet<KindId> {
    let is_requested = |kind: &KindId| {
        if request.sweep {
            request.only.as_ref().is_none_or(|kinds| kinds.contains(kind))
        } else {
            request.kinds_named().any(|named| named == *kind)
        }
    };
    let with_ancestors = |kind| std::iter::successors(Some(kind), |kind: &KindId| kind.parent(table.terms.edition));
    let uses_creation_facts = |kind: &KindId| {
        table
            .tag_rules(*kind)
            .is_some_and(|rules| [CREATOR.name, CREATED.name].iter().any(|fact| rules.facts.contains(fact)))
    };
    let needing =
        table.sections.keys().copied().filter(is_requested).flat_map(with_ancestors).filter(uses_creation_facts);
    needing.flat_map(with_ancestors).collect()
}

fn creations(record: Value) -> Vec<((&'static str, String), Creation)> {
    let service = record["eventSource"].as_str().and_then(|host| host.split('.').next());
    let source = format!("aws.{}", service.unwrap_or_default());
    let whole = json!({"detail": record});
    let event = Event::new(&source, RECORDED_CALL, &whole);
    if event.text("/errorCode").is_some() {
        return Vec::new();
    }
    let created = meanings(&event).into_iter().filter_map(|(kind, meaning)| match meaning {
        EventMeaning::Created(Target { id, creation, .. }) => Some(((kind.spec().word, id), creation?)),
        _ => None,
    });
    created.collect()
}
