//! Parses a payload into the work that it asks for. A payload says which resources to look at. Their current state is
//! always read from AWS.

mod eventbridge;
mod interest;
mod manual;
pub mod record;

use std::rc::Rc;

pub use eventbridge::meanings;
use serde_json::Value;

use super::Settings;
use super::job::{AccountCursor, Cause, Job, Listing, Origin, SweepScope, Turn, Work};
use crate::model::{Arn, Group, Outcome, Place, Target, Within, is_account_id, is_region};
use crate::reconcile::ParsedName;
use crate::table::{KindId, Table};

/// The work that one payload asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub cause: Cause,
    /// The event's id. A manual payload has none.
    pub trigger: Option<String>,
    pub dry_run: bool,
    /// The resources and listings that the payload names, each with its account and region.
    pub named: Vec<(Rc<Place>, Work)>,
    /// Kinds for which the payload asks for every resource, as `{"snapshot_policies": true}` does.
    pub whole_kinds: Vec<KindId>,
    /// Limits `whole_kinds` and the sweep to these places. Empty means every place that the table covers.
    pub within: Vec<Within>,
    /// True if the payload asks for a sweep. It covers every kind that the table manages, unless `only` is set.
    pub sweep: bool,
    /// Limits the sweep to these kinds.
    pub only: Option<Vec<KindId>>,
    /// The tag keys that changed, if the event reports only a change of tags.
    pub changed_keys: Option<Vec<String>>,
    /// The outcomes to report for the parts of the payload that need no work.
    pub skipped: Vec<Outcome>,
    /// Set if the event is from another account or region. If the table turns out to have no `accounts` section, the
    /// event is skipped and this outcome is reported.
    pub foreign: Option<Outcome>,
    /// True if the payload is a creation event that does not say which resource was created.
    pub names_no_resource: bool,
}

/// A mistake in a payload, and how to fix it. If the mistake is in one field of the payload, `key` names that field.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the payload is invalid: {message}; {fix}")]
pub struct PayloadError {
    pub key: Option<String>,
    pub message: String,
    pub fix: String,
}

impl PayloadError {
    pub fn new(key: Option<&str>, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { key: key.map(Into::into), message: message.into(), fix: fix.into() }
    }
}

impl Request {
    pub fn parse(payload: &Value, place: &Rc<Place>, settings: &Settings) -> Result<Self, PayloadError> {
        let event = record::as_event(payload);
        let payload = event.as_ref().unwrap_or(payload);
        let Some(keys) = payload.as_object() else {
            return Err(PayloadError::new(None, "it is not a JSON object", manual::example()));
        };
        let request = if keys.contains_key("detail-type") {
            eventbridge::request(payload, place, settings)?
        } else {
            manual::request(keys, place)?
        };
        Ok(Self { dry_run: manual::flag(keys, "dry_run")?, ..request })
    }

    /// Adds the resource that `text` names. Returns false if `text` is not a name, id or ARN of this kind. An ARN's own
    /// account and region take precedence over `place`.
    pub fn add_resource(&mut self, kind: KindId, text: &str, place: &Rc<Place>) -> bool {
        let place = Arn::parse(text).map_or(place.clone(), |arn| {
            let account_id = if is_account_id(arn.account_id) { arn.account_id } else { &place.account_id };
            Place::new(account_id, if is_region(arn.region) { arn.region } else { &place.region })
        });
        match kind.info().named(text, &place) {
            Some(ParsedName::Resource(id)) => self.named.push((place, Work::Resource(kind, Target::named(id)))),
            Some(ParsedName::Skipped(id, note)) => {
                self.skipped.push(Outcome::noted(&place, (kind.spec().word, &id), note))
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
        self.named.is_empty() && self.whole_kinds.is_empty() && !self.sweep
    }

    pub fn kinds_named(&self) -> impl Iterator<Item = KindId> {
        self.named.iter().filter_map(|(_, work)| work.kind())
    }

    /// Returns the first work for a payload that asks for a sweep, for `whole_kinds`, or for both. The work is limited
    /// to the account and region given in `within`.
    fn first_work(&self, within: &Within, table: &Table, home: &Place) -> Vec<(Rc<Place>, Work)> {
        let place = within.place(home);
        let sweep_scope = SweepScope {
            kinds: if self.sweep { self.only.clone() } else { Some(Vec::new()) },
            region: within.region.clone(),
            is_new_table: self.cause == Cause::TableChange,
        };
        let goes_by_account = self.sweep || !within.is_one_place();
        let Some(accounts) = table.accounts.as_ref().filter(|_| goes_by_account) else {
            // A sweep of every kind already includes `whole_kinds`.
            let whole_kinds = if sweep_scope.kinds.is_some() { &self.whole_kinds[..] } else { &[] };
            let work = whole_kinds.iter().map(|kind| Work::all_of(*kind)).chain(sweep_scope.listings(table));
            return work.map(|work| (place.clone(), work)).collect();
        };
        let kinds = sweep_scope.kinds.map(|kinds| [kinds, self.whole_kinds.clone()].concat());
        let scope = SweepScope { kinds, ..sweep_scope };
        if within.account_id.is_none() {
            return vec![(Rc::new(home.clone()), Work::Accounts(scope, AccountCursor::default()))];
        }
        let region = within.region.as_ref().unwrap_or(&accounts.regions[0]);
        vec![(place.in_region(region), Work::Account(scope))]
    }

    pub(super) fn into_jobs(mut self, home: &Rc<Place>, item: usize, table: &Table) -> Vec<Job> {
        if self.sweep || !self.whole_kinds.is_empty() {
            let everywhere = [Within::default()];
            let parts = if self.within.is_empty() { &everywhere[..] } else { &self.within };
            let starts: Vec<_> = parts.iter().flat_map(|within| self.first_work(within, table, home)).collect();
            self.named.extend(starts);
        }
        if self.cause == Cause::TableChange {
            self.named.push((home.clone(), Work::CheckTable));
        }
        let trigger = self.trigger.unwrap_or_else(|| format!("manual-{:032x}", fastrand::u128(..)));
        let origin = Rc::new(Origin { trigger, cause: self.cause, dry_run: self.dry_run, is_sweep: self.sweep, item });
        let job = |(place, work)| Job {
            origin: origin.clone(),
            place,
            work,
            turn: Turn::Requested,
            rules_version: None,
            is_delivered: false,
            has_yielded: false,
            shares_its_message: false,
        };
        let mut jobs: Vec<_> = self.named.into_iter().map(job).collect();
        if self.cause == Cause::Creation {
            // A new instance's volumes may not all exist yet. So each listing gets a follow-up, which lists them again
            // later.
            let children = jobs.iter().filter(|job| matches!(job.work, Work::Listing(..)));
            jobs.extend(children.map(Job::follow_up).collect::<Vec<_>>());
        }
        jobs
    }
}

#[cfg(test)]
mod tests;
