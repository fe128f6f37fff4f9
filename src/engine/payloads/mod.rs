//! From a payload to the work that it names. All else is read from AWS.

mod eventbridge;
mod interest;
mod manual;
pub mod record;

use std::rc::Rc;

pub use eventbridge::sightings;
use serde_json::Value;

use super::{Cause, Extent, Job, Listing, Origin, Roster, Settings, Turn, Work};
use crate::model::{Arn, Group, Outcome, Place, Target, Within, is_account_id, is_region};
use crate::reconcile::Naming;
use crate::table::{KindId, Table};

/// The work that one payload asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub cause: Cause,
    /// The event's id. A manual payload has none.
    pub trigger: Option<String>,
    pub dry_run: bool,
    pub named: Vec<(Rc<Place>, Work)>,
    /// Kinds that are asked for whole, with no place of their own.
    pub wholes: Vec<KindId>,
    /// Narrows those and the sweep to these places. Empty is every place that the table covers.
    pub within: Vec<Within>,
    /// Every kind that the table manages.
    pub sweep: bool,
    /// Narrows the sweep to these kinds.
    pub only: Option<Vec<KindId>>,
    /// The tags that changed, if that is all that the event tells of.
    pub changed_keys: Option<Vec<String>>,
    pub passed_over: Vec<Outcome>,
    /// For an event from another place: what to report if the table has no `accounts`.
    pub foreign: Option<Outcome>,
    /// It is a creation event that names no resource.
    pub lacks_an_id: bool,
}

/// The key that a mistake is under, if any, and the cause with its mend.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the payload is invalid: {message}; {mend}")]
pub struct PayloadError {
    pub key: Option<String>,
    pub message: String,
    pub mend: String,
}

impl PayloadError {
    pub fn new(key: Option<&str>, message: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { key: key.map(Into::into), message: message.into(), mend: mend.into() }
    }
}

impl Request {
    pub fn parse(payload: &Value, place: &Rc<Place>, settings: &Settings) -> Result<Self, PayloadError> {
        let event = record::as_event(payload);
        let payload = event.as_ref().unwrap_or(payload);
        let Some(keys) = payload.as_object() else {
            return Err(PayloadError::new(None, "it is not a JSON object", manual::example()));
        };
        let request = match keys.contains_key("detail-type") {
            true => eventbridge::request(payload, place, settings)?,
            false => manual::request(keys, place)?,
        };
        Ok(Self { dry_run: manual::flag(keys, "dry_run")?, ..request })
    }

    /// Adds what the text names of one kind. False if it is not such a name. An ARN carries its own place.
    pub fn add_resource(&mut self, kind: KindId, text: &str, place: &Rc<Place>) -> bool {
        let place = Arn::parse(text).map_or(place.clone(), |arn| {
            let account_id = if is_account_id(arn.account_id) { arn.account_id } else { &place.account_id };
            Place::new(account_id, if is_region(arn.region) { arn.region } else { &place.region })
        });
        match kind.recogniser().named(text, &place) {
            Some(Naming::Resource(id)) => self.named.push((place, Work::Resource(kind, Target::named(id)))),
            Some(Naming::PassedOver(id, note)) => {
                self.passed_over.push(Outcome::noted(&place, (kind.spec().word, &id), note))
            }
            None => return false,
        }
        true
    }

    pub fn add_group(&mut self, kind: KindId, text: &str, place: &Rc<Place>) -> bool {
        let fits = kind.spec().groups.is_some_and(|groups| groups.manual.is_some() && (groups.fits)(text));
        if fits {
            self.named
                .push((place.clone(), Work::Listing(kind, Listing::of(Group { id: text.into(), creation: None }))));
        }
        fits
    }

    pub fn names_nothing(&self) -> bool {
        self.named.is_empty() && self.wholes.is_empty() && !self.sweep
    }

    pub fn kinds_named(&self) -> impl Iterator<Item = KindId> {
        self.named.iter().filter_map(|(_, work)| work.kind())
    }

    /// What starts the sweep, and the kinds that are asked for whole, within one part of the table's places.
    fn starts(&self, within: &Within, table: &Table, home: &Place) -> Vec<(Rc<Place>, Work)> {
        let place = within.place(home);
        let of_the_sweep = Extent {
            kinds: if self.sweep { self.only.clone() } else { Some(Vec::new()) },
            region: within.region.clone(),
            is_new_table: self.cause == Cause::TableChange,
        };
        let goes_by_account = self.sweep || !within.is_one_place();
        let Some(accounts) = table.accounts.as_ref().filter(|_| goes_by_account) else {
            // A sweep of every kind takes in the wholes already.
            let wholes = if of_the_sweep.kinds.is_some() { &self.wholes[..] } else { &[] };
            let work = wholes.iter().map(|kind| Work::all_of(*kind)).chain(of_the_sweep.steps(table));
            return work.map(|work| (place.clone(), work)).collect();
        };
        let kinds = of_the_sweep.kinds.map(|kinds| [kinds, self.wholes.clone()].concat());
        let extent = Extent { kinds, ..of_the_sweep };
        if within.account_id.is_none() {
            return vec![(Rc::new(home.clone()), Work::Accounts(extent, Roster::default()))];
        }
        let region = within.region.as_ref().unwrap_or(&accounts.regions[0]);
        vec![(place.in_region(region), Work::Account(extent))]
    }

    pub fn jobs(mut self, home: &Rc<Place>, item: usize, table: &Table, has_queue: bool) -> Vec<Job> {
        let (cause, dry_run, is_sweep) = (self.cause, self.dry_run, self.sweep);
        if is_sweep || !self.wholes.is_empty() {
            let everywhere = [Within::default()];
            let parts = if self.within.is_empty() { &everywhere[..] } else { &self.within };
            let starts: Vec<_> = parts.iter().flat_map(|within| self.starts(within, table, home)).collect();
            self.named.extend(starts);
        }
        if cause == Cause::TableChange && has_queue {
            self.named.push((home.clone(), Work::CheckTable));
        }
        let turn = |place: &Place, work: &Work| match work {
            _ if !has_queue || work.exemption(table, place).is_some() => Turn::First,
            Work::CheckTable => Turn::FollowUp(1),
            // Whoever made the change may have more to make.
            Work::Resource(..) | Work::Listing(_, Listing { group: Some(_), .. }) if cause == Cause::Drift => {
                Turn::FollowUp(1)
            }
            Work::Resource(..) | Work::Listing(_, Listing { group: Some(_), .. }) => Turn::First,
            Work::Listing(..) if work.is_indivisible() && cause == Cause::Manual && !is_sweep => Turn::First,
            Work::Listing(..) | Work::Accounts(..) | Work::Account(_) => Turn::Sweep,
        };
        let trigger = self.trigger.unwrap_or_else(|| format!("manual-{:032x}", fastrand::u128(..)));
        let origin = Rc::new(Origin { trigger, cause, dry_run, is_sweep, item });
        let job = |(place, work): (Rc<Place>, Work)| Job {
            origin: origin.clone(),
            turn: turn(&place, &work),
            place,
            rules_version: None,
            gave_way: false,
            work,
        };
        let mut jobs: Vec<_> = self.named.into_iter().map(job).collect();
        if cause == Cause::Creation && has_queue {
            // What a creation brings with it may not all be there yet.
            let children = jobs.iter().filter(|job| matches!(job.work, Work::Listing(..)));
            jobs.extend(children.map(Job::follow_up).collect::<Vec<_>>());
        }
        jobs
    }
}

#[cfg(test)]
mod tests;
