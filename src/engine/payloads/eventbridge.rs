//! Parses EventBridge events. A scheduled event or a change of the table starts a sweep. Any other event is passed to
//! each resource kind, which says what the event means for it.

use std::rc::Rc;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Level;

use crate::engine::job::Listing;
use crate::engine::{Cause, PayloadError, Request, Settings, Work};
use crate::log;
use crate::model::Skip;
use crate::model::identity::session_name;
use crate::model::{Arn, Group, Note, Outcome, Place, Target, is_account_id, is_region};
use crate::reconcile::{Event, EventMeaning, ParsedName};
use crate::table::KindId;

const TAG_CHANGE: &str = "Tag Change on Resource";

pub fn request(payload: &Value, home: &Rc<Place>, settings: &Settings) -> Result<Request, PayloadError> {
    let sent = EventBridgeEvent::<Option<Value>>::deserialize(payload).map_err(|error| {
        let fix = "an event needs `source` and `detail-type`, and any `time` must be in RFC 3339 format";
        PayloadError::new(None, format!("it is not a well-formed EventBridge event ({error})"), fix)
    })?;
    let source = &*sent.source;
    let detail_type = &*sent.detail_type;
    let region = sent.region.as_deref();
    let event = Event { region, time: sent.time, ..Event::new(source, detail_type, payload) };
    // Use the event's top-level account and region, which only AWS can set. A sender can put anything in `detail`.
    let place = Place::new(sent.account.as_ref().unwrap_or(&home.account_id), region.unwrap_or(&home.region));
    let skipped = |reason: String| {
        let name = format!("{:.200}", event.text("/eventName").unwrap_or(detail_type));
        Outcome::noted(home, ("event", &name), Note::Skipped(Skip::Event(reason)))
    };
    let elsewhere = match (&place.account_id, &place.region) {
        (id, _) if *id != home.account_id => {
            Some(format!("it is from account {id}, but tagwright is running in account {}", home.account_id))
        }
        (_, region) if *region != home.region => {
            Some(format!("it is from {region}, but tagwright is running in {}", home.region))
        }
        _ => None,
    };
    let request = match (read(&event, &place, settings), elsewhere) {
        (request, None) => request,
        (Ok(request), Some(_)) if request.cause == Cause::Schedule && place.account_id == home.account_id => {
            Ok(request)
        }
        (Ok(request), Some(reason))
            if !request.sweep && is_account_id(&place.account_id) && is_region(&place.region) =>
        {
            Ok(Request { foreign: Some(skipped(reason)), ..request })
        }
        (Err(reason), _) | (_, Some(reason)) => Err(reason),
    };
    let request = request.unwrap_or_else(|reason| Request { skipped: vec![skipped(reason)], ..Request::default() });
    Ok(Request { trigger: sent.id.clone(), ..request })
}

/// Returns the work that the event asks for. The error is the reason to skip the event.
fn read(event: &Event, place: &Rc<Place>, settings: &Settings) -> Result<Request, String> {
    let sweep = |cause| Request { cause, sweep: true, ..Request::default() };
    match (event.source, event.detail_type) {
        ("aws.events" | "aws.scheduler", "Scheduled Event") => return Ok(sweep(Cause::Schedule)),
        ("aws.ssm", "Parameter Store Change")
            if event.text("/name").is_some_and(|name| settings.is_rules_name(name)) =>
        {
            return Ok(sweep(Cause::TableChange));
        }
        ("aws.ssm", "Parameter Store Change") => return Err(format!("the parameter is not {}", settings.rules_name())),
        _ => {}
    }
    if let Some(code) = event.call().and(event.text("/errorCode")) {
        return Err(format!("the call failed with {code}"));
    }
    let meanings = match (event.source, event.detail_type) {
        ("aws.tag", TAG_CHANGE) => retagged(event, place),
        _ => meanings(event),
    };
    // Lambda uses the function's name as its role session name. So an event with that session name came from
    // tagwright's own write, and handling it would only repeat the work.
    let session = session_name(&event.detail()["userIdentity"]);
    let mut request = Request::default();
    let mut named = Vec::new();
    let mut reason = None;
    for (kind, meaning) in meanings.iter().cloned() {
        let (cause, work) = match meaning {
            EventMeaning::Irrelevant(why) => {
                reason.get_or_insert(why);
                continue;
            }
            EventMeaning::Changed(_) if session.is_some() && session == settings.function_name.as_deref() => {
                return Err("this function made the change".into());
            }
            EventMeaning::Created(target) => (Cause::Creation, Work::Resource(kind, target)),
            EventMeaning::Changed(target) => (Cause::Drift, Work::Resource(kind, target)),
            EventMeaning::CreatedUnnamed => (Cause::Manual, Work::all_of(kind)),
            EventMeaning::ChangedUnnamed => (Cause::Drift, Work::all_of(kind)),
        };
        request.cause = cause;
        named.push(work);
    }
    if named.is_empty() {
        return Err(reason.unwrap_or("tagwright has nothing to do for this kind of event").into());
    }
    request.names_no_resource = request.cause == Cause::Manual;
    if request.names_no_resource {
        let fields = json!({"event": log::abridged(event.whole)});
        log::line(Level::WARN, "a creation event names no resource, so every resource of that kind is checked", fields);
    }
    named.extend(children(&named, |kind| meanings.iter().any(|(mentioned, _)| *mentioned == kind)));
    request.named = named.into_iter().map(|work| (place.clone(), work)).collect();
    if event.detail_type == TAG_CHANGE {
        request.changed_keys = Vec::deserialize(&event.detail()["changed-tag-keys"]).ok();
    }
    Ok(request)
}

/// Lets every kind interpret the event. Returns each meaning that was found, with the kind that found it.
pub fn meanings(event: &Event) -> Vec<(KindId, EventMeaning)> {
    let of_kind = |kind: KindId| kind.info().meanings(event).into_iter().map(move |meaning| (kind, meaning));
    KindId::all().flat_map(of_kind).collect()
}

/// Finds the resource in a "Tag Change on Resource" event. The tags in the event may be stale, so they are not used.
fn retagged(event: &Event, place: &Place) -> Vec<(KindId, EventMeaning)> {
    let Some(arn) = event.whole["resources"][0].as_str().filter(|text| Arn::parse(text).is_some()) else {
        return Vec::new();
    };
    let named = KindId::all().rev().find_map(|kind| Some((kind, kind.info().named(arn, place)?)));
    Vec::from_iter(named.map(|(kind, naming)| match naming {
        ParsedName::Resource(id) => (kind, EventMeaning::Changed(Target::named(id))),
        ParsedName::Skipped(..) => (
            kind,
            EventMeaning::Irrelevant("it names a resource that tagwright does not manage from this account and region"),
        ),
    }))
}

/// Returns the listings that find each named resource's children, such as an instance's volumes. A child kind is
/// skipped if `is_in_event` says that the event already deals with that kind.
fn children(named: &[Work], is_in_event: impl Fn(KindId) -> bool) -> Vec<Work> {
    let mut listings = Vec::new();
    for work in named {
        let Work::Resource(kind, Target { id, creation, .. }) = work else { continue };
        for child in kind.children().filter(|child| !is_in_event(*child)) {
            listings.push(Work::Listing(child, Listing::of(Group { id: id.clone(), creation: creation.clone() })));
        }
    }
    listings
}
