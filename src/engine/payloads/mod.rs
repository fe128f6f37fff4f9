//! From a payload to the work that it names. All else is read from AWS.

mod eventbridge;
mod interest;
mod manual;

use std::rc::Rc;

pub use eventbridge::sightings;
use serde_json::Value;

use super::job::{first_steps, sweep};
use super::{Cause, Job, Listing, Origin, Settings, Turn, Work};
use crate::model::{Group, Outcome, Place, Target};
use crate::reconcile::Naming;
use crate::table::{KindId, Table};

/// The work that one payload asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub cause: Cause,
    /// The event's id. A manual payload has none.
    pub trigger: Option<String>,
    pub dry_run: bool,
    pub named: Vec<Work>,
    /// Every kind that the table manages.
    pub sweep: bool,
    /// Narrows the sweep to these kinds.
    pub only: Option<Vec<KindId>>,
    /// The tags that changed, if that is all that the event tells of.
    pub changed_keys: Option<Vec<String>>,
    pub passed_over: Vec<Outcome>,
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
        let Some(keys) = payload.as_object() else {
            return Err(PayloadError::new(None, "it is not a JSON object", manual::example()));
        };
        let request = match keys.contains_key("detail-type") {
            true => eventbridge::request(payload, place, settings)?,
            false => manual::request(keys, place)?,
        };
        Ok(Self { dry_run: manual::flag(keys, "dry_run")?, ..request })
    }

    /// Adds what the text names of one kind. False if it is not such a name.
    pub fn add_resource(&mut self, kind: KindId, text: &str, place: &Rc<Place>) -> bool {
        match kind.recogniser().named(text, place) {
            Some(Naming::Resource(id)) => self.named.push(Work::Resource(kind, Target::named(id))),
            Some(Naming::PassedOver(id, note)) => {
                self.passed_over.push(Outcome::noted(place, (kind.spec().word, &id), note))
            }
            None => return false,
        }
        true
    }

    pub fn add_group(&mut self, kind: KindId, text: &str) -> bool {
        let fits = kind.spec().groups.is_some_and(|groups| groups.manual.is_some() && (groups.fits)(text));
        if fits {
            self.named.push(Work::Listing(kind, Listing::of(Group { id: text.into(), creation: None })));
        }
        fits
    }

    pub fn names_nothing(&self) -> bool {
        self.named.is_empty() && !self.sweep
    }

    pub fn jobs(mut self, place: &Rc<Place>, item: usize, table: &Table, has_queue: bool) -> Vec<Job> {
        let (cause, dry_run, is_sweep) = (self.cause, self.dry_run, self.sweep);
        if is_sweep {
            let is_new_table = cause == Cause::TableChange;
            let steps = match &self.only {
                Some(kinds) => {
                    let is_wanted = |work: &Work| work.kind().is_some_and(|kind| kinds.contains(&kind));
                    first_steps(table, is_new_table).into_iter().filter(is_wanted).collect()
                }
                None => sweep(table, is_new_table),
            };
            self.named.retain(|work| !work.is_indivisible() || self.only.is_some());
            self.named.extend(steps);
        }
        if cause == Cause::TableChange && has_queue {
            self.named.push(Work::CheckTable);
        }
        let turn = |work: &Work| match work {
            _ if !has_queue || work.exemption(table, place).is_some() => Turn::First,
            Work::CheckTable => Turn::FollowUp(1),
            // Whoever made the change may have more to make.
            Work::Resource(..) | Work::Listing(_, Listing { group: Some(_), .. }) if cause == Cause::Drift => {
                Turn::FollowUp(1)
            }
            Work::Resource(..) | Work::Listing(_, Listing { group: Some(_), .. }) => Turn::First,
            Work::Listing(..) if work.is_indivisible() && cause == Cause::Manual && !is_sweep => Turn::First,
            Work::Listing(..) => Turn::Sweep,
        };
        let trigger = self.trigger.unwrap_or_else(|| format!("manual-{:032x}", fastrand::u128(..)));
        let origin = Rc::new(Origin { trigger, cause, dry_run, is_sweep, item });
        let job =
            |work| Job { origin: origin.clone(), place: place.clone(), turn: turn(&work), rules_version: None, work };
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
