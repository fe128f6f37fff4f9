//! Events from the bus: the engine's own, and those that a kind recognises.

use std::rc::Rc;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Level;

use crate::engine::{Cause, PayloadError, Request, Settings, Work};
use crate::log;
use crate::model::identity::session_name;
use crate::model::{Note, Outcome, Place, Target};
use crate::reconcile::{Event, Sighting};
use crate::table::KindId;

pub fn request(payload: &Value, place: &Rc<Place>, settings: &Settings) -> Result<Request, PayloadError> {
    let sent = EventBridgeEvent::<Option<Value>>::deserialize(payload).map_err(|error| {
        let mend = "an event needs `source` and `detail-type`, and `time` is in RFC 3339";
        PayloadError::new(None, format!("it is not a well-formed EventBridge event ({error})"), mend)
    })?;
    let (source, detail_type, region) = (&*sent.source, &*sent.detail_type, sent.region.as_deref());
    let event = Event { source, detail_type, region, time: sent.time, whole: payload };
    let request = match sent.account.as_ref().filter(|account| **account != place.account_id) {
        Some(account) => Err(format!("it is from account {account}, and this is account {}", place.account_id)),
        None => read(&event, place, settings),
    };
    let request = request.unwrap_or_else(|reason| {
        let name = format!("{:.200}", event.text("/eventName").unwrap_or(detail_type));
        let outcome = Outcome::noted(place, ("event", &name), Note::Skipped(format!("{reason:.1000}")));
        Request { passed_over: vec![outcome], ..Request::default() }
    });
    Ok(Request { trigger: sent.id.clone(), ..request })
}

/// The request, or the reason to skip the event.
fn read(event: &Event, place: &Place, settings: &Settings) -> Result<Request, String> {
    let here = match event.region.filter(|region| *region != place.region) {
        Some(region) => Err(format!("it is from {region}, and this is {}", place.region)),
        None => Ok(()),
    };
    let sweep = |cause| Request { cause, sweep: true, ..Request::default() };
    match (event.source, event.detail_type) {
        ("aws.events" | "aws.scheduler", "Scheduled Event") => return Ok(sweep(Cause::Schedule)),
        ("aws.ssm", "Parameter Store Change")
            if event.text("/name").is_some_and(|name| settings.is_rules_name(name)) =>
        {
            return here.map(|()| sweep(Cause::TableChange));
        }
        ("aws.ssm", "Parameter Store Change") => return Err(format!("the parameter is not {}", settings.rules_name())),
        _ => {}
    }
    if let Some(code) = event.call().and(event.text("/errorCode")) {
        return Err(format!("the call failed with {code}"));
    }
    let sighted = KindId::all().find_map(|kind| Some((kind, kind.recogniser().sighting(event)?)));
    let (kind, sighting) = sighted.ok_or("tagwright has nothing to do for this kind of event")?;
    // Lambda names its session after the function. Following up our own writes would only double the work.
    let session = session_name(&event.detail()["userIdentity"]);
    let (cause, work) = match sighting {
        Sighting::Irrelevant(reason) => return Err(reason.into()),
        Sighting::Changed(_) if session.is_some() && session == settings.function_name.as_deref() => {
            return Err("this function made the change".into());
        }
        Sighting::Created(target) => (Cause::Creation, Work::Resource(kind, target)),
        Sighting::Changed(target) => (Cause::Drift, Work::Resource(kind, target)),
        Sighting::CreatedUnnamed => (Cause::Manual, Work::all_of(kind)),
        Sighting::ChangedUnnamed => (Cause::Drift, Work::all_of(kind)),
    };
    // A resource that comes with its region is reached there.
    if !matches!(work, Work::Resource(_, Target { region: Some(_), .. })) {
        here?;
    }
    let lacks_an_id = cause == Cause::Manual;
    if lacks_an_id {
        let fields = json!({"event": log::abridged(event.whole)});
        log::line(Level::WARN, "a creation event names no resource, so all of its kind are swept", fields);
    }
    Ok(Request { cause, named: vec![work], lacks_an_id, ..Request::default() })
}
