//! Jobs as versioned messages on two FIFO queues.

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ACCOUNT, Cause, Extent, Job, Lane, Listing, Origin, Trail, Turn, Work};
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::document::quoted;
use crate::model::{Group, Place, Profile, Target, is_account_id, is_region};
use crate::reconcile::{Naming, Spec};
use crate::table::KindId;
use crate::table::store::pointer::sha256;

/// Unknown fields are accepted, so that messages in flight survive a rollback of the function.
#[derive(Serialize, Deserialize)]
pub struct Message {
    /// 2 if it names a place. A function that knows only 1 then refuses it, and cannot do the work in its own account.
    version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    account_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    profile: Option<Rc<Profile>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    gave_way: bool,
    trigger: String,
    cause: Cause,
    /// Follow-ups count from 1. A sweep's work has 0.
    attempt: u32,
    dry_run: bool,
    rules_version: Option<i64>,
    /// Its `type` is a kind's word, a kind's listing, `check_table`, `list_accounts` or `account`.
    work: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trail: Option<Trail>,
    /// Apart from `work`, so that it does not keep two starts of one sweep from being merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    doubts_index_until: Option<DateTime<Utc>>,
}

const CHECK_TABLE: &str = "check_table";
const LIST_ACCOUNTS: &str = "list_accounts";

impl Message {
    /// A version 1 message is for the place whose queue it is on.
    pub fn into_job(self, home: &Place, item: usize) -> Result<Job, String> {
        let place = match (self.version, &self.account_id, &self.region) {
            (1, ..) => home.with_profile(self.profile.clone()),
            (2, Some(id), Some(region)) if is_account_id(id) && is_region(region) => {
                Place::new(id, region).with_profile(self.profile.clone())
            }
            (2, ..) => return Err("version 2 needs an `account_id` and a `region`".into()),
            (other, ..) => return Err(format!("this tagwright reads versions 1 and 2, not {other}")),
        };
        let work = self.read_work(&place)?;
        let origin =
            Rc::new(Origin { trigger: self.trigger, cause: self.cause, dry_run: self.dry_run, is_sweep: false, item });
        let turn = if self.attempt == 0 { Turn::Sweep } else { Turn::FollowUp(self.attempt) };
        Ok(Job { origin, place, turn, rules_version: self.rules_version, gave_way: self.gave_way, work })
    }

    fn field<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        serde_json::from_value(self.work[key].clone()).map_err(|error| format!("`{key}`: {error}"))
    }

    fn read_work(&self, place: &Place) -> Result<Work, String> {
        let (word, of): (String, Option<String>) = (self.field("type")?, self.field("of")?);
        for kind in KindId::all() {
            let spec = kind.spec();
            if word == spec.listing && (spec.section.is_some() || of.as_deref() == Some(spec.word)) {
                return Ok(Work::Listing(kind, self.read_listing(&spec)?));
            }
            if let Some(single) = spec.single.filter(|_| word == spec.word) {
                let text = self.field::<String>(single.id_field)?;
                let id = match kind.recogniser().named(&text, place) {
                    Some(Naming::Resource(id)) => id,
                    _ if kind.recogniser().is_bare_id(&text) => text,
                    _ => return Err(format!("`{}` must be {}", single.id_field, single.wanted)),
                };
                let region = self.field::<Option<String>>("region")?.filter(|region| is_region(region));
                return Ok(Work::Resource(
                    kind,
                    Target {
                        region,
                        creation: self.field("creation")?,
                        their_write: self.field("their_write")?,
                        ..Target::named(id)
                    },
                ));
            }
        }
        match word.as_str() {
            CHECK_TABLE => Ok(Work::CheckTable),
            LIST_ACCOUNTS => Ok(Work::Accounts(self.read_extent()?, self.field("roster")?)),
            ACCOUNT => Ok(Work::Account(self.read_extent()?)),
            _ => Err(unknown_type(of.as_ref().unwrap_or(&word))),
        }
    }

    fn read_extent(&self) -> Result<Extent, String> {
        let kind = |word: &String| KindId::of_word(word).ok_or_else(|| unknown_type(word));
        let kinds = self.field::<Option<Vec<String>>>("kinds")?.map(|words| words.iter().map(kind).collect());
        Ok(Extent {
            kinds: kinds.transpose()?,
            region: self.field("region")?,
            is_new_table: self.field("is_new_table")?,
        })
    }

    fn read_listing(&self, spec: &Spec) -> Result<Listing, String> {
        let group: Option<Group> = self.field("group")?;
        if group.as_ref().is_some_and(|group| !spec.groups.is_some_and(|groups| (groups.fits)(&group.id))) {
            return Err("`group` names nothing that has such resources".into());
        }
        Ok(Listing {
            group,
            cursor: self.field("cursor")?,
            trail: self.trail.clone().unwrap_or_default(),
            leads: self.field::<Option<bool>>("leads")?.unwrap_or(false),
            doubts_index_until: self.doubts_index_until,
        })
    }
}

fn unknown_type(word: &str) -> String {
    format!("the type {} is unknown", quoted(word))
}

fn extent_work(word: &str, Extent { kinds, region, is_new_table }: &Extent) -> Value {
    let kinds = kinds.as_ref().map(|kinds| Vec::from_iter(kinds.iter().map(|kind| kind.spec().word)));
    json!({"type": word, "kinds": kinds, "region": region, "is_new_table": is_new_table})
}

fn listing_work(spec: &Spec, listing: &Listing) -> Value {
    let mut work = json!({"type": spec.listing});
    if spec.single.is_some() {
        work["cursor"] = json!(listing.cursor);
    }
    if spec.section.is_none() {
        work["of"] = spec.word.into();
    }
    if let Some(group) = &listing.group {
        work["group"] = json!(group);
    }
    work
}

/// SQS takes 128 characters of printable ASCII with no space.
fn resource_group(lead: &str, id: &str) -> String {
    let plain = format!("{lead}/{id:.120}");
    let fits = plain.len() <= 128 && plain.bytes().all(|byte| byte.is_ascii_graphic());
    if fits { plain } else { format!("{lead}/{}", sha256(id)) }
}

#[derive(Clone, Debug)]
pub struct Envelope {
    pub group: String,
    pub deduplication_id: String,
    pub body: String,
}

impl Envelope {
    pub fn of(job: &Job, home: &Place) -> Self {
        let Origin { trigger, cause, dry_run, .. } = (*job.origin).clone();
        // A listing's group has its sweep in it, so that one that keeps failing holds up no other.
        let listing_group = |what: &str| format!("list-{what}/{}", &sha256(&trigger)[..16]);
        let (mut group, work, trail) = match &job.work {
            Work::Account(extent) => (listing_group(ACCOUNT), extent_work(ACCOUNT, extent), None),
            Work::Accounts(extent, roster) => {
                let mut work = extent_work(LIST_ACCOUNTS, extent);
                work["roster"] = json!(roster);
                (listing_group("accounts"), work, None)
            }
            Work::CheckTable => (listing_group("table"), json!({"type": CHECK_TABLE}), None),
            Work::Resource(kind, Target { id, region, creation, their_write, .. }) => match kind.spec() {
                Spec { word, single: Some(single), .. } => {
                    let mut work = json!({"type": word, single.id_field: id, "region": region, "creation": creation});
                    if let Some(theirs) = their_write {
                        work["their_write"] = json!(theirs);
                    }
                    (resource_group(single.queue_group, id), work, None)
                }
                spec => (spec.listing.replace('_', "-"), listing_work(&spec, &Listing::default()), None),
            },
            Work::Listing(kind, listing) => {
                let (spec, trail) = (kind.spec(), Some(listing.trail.clone()));
                let work = listing_work(&spec, listing);
                match (spec.single, &listing.group) {
                    (Some(single), Some(group)) => (resource_group(single.queue_group, &group.id), work, trail),
                    (Some(single), None) => (listing_group(&format!("{}s", single.queue_group)), work, trail),
                    (None, _) => (spec.listing.replace('_', "-"), work, None),
                }
            }
        };
        let doubts_index_until =
            if let Work::Listing(_, listing) = &job.work { listing.doubts_index_until } else { None };
        let attempt = if let Turn::FollowUp(count) = job.turn { count } else { 0 };
        // SQS drops a repeated id for five minutes. That must merge a duplicated event and nothing else.
        let mut identity = json!([trigger, work, trail, attempt, dry_run]).to_string();
        let is_of_many = matches!(job.work, Work::Accounts(..) | Work::Account(_));
        let place = (*job.place != *home || is_of_many).then_some(&job.place);
        if let Some(place) = place {
            (group, identity) = (resource_group(&place.to_string(), &group), format!("{place}{identity}"));
        }
        let deduplication_id = sha256(&(identity + if job.gave_way { "gave way" } else { "" }));
        let message = Message {
            version: if place.is_some() { 2 } else { 1 },
            account_id: place.map(|place| place.account_id.clone()),
            region: place.map(|place| place.region.clone()),
            profile: job.place.profile.clone().filter(|_| job.turn == Turn::Sweep),
            gave_way: job.gave_way,
            trigger,
            cause,
            attempt,
            dry_run,
            rules_version: job.rules_version,
            work,
            trail,
            doubts_index_until,
        };
        Self { group, deduplication_id, body: json!(message).to_string() }
    }
}

#[async_trait(?Send)]
pub trait Queue {
    /// Sends up to ten. Returns the place and the cause of each that was refused.
    async fn send(&self, lane: Lane, batch: &[Envelope]) -> CallResult<Vec<(usize, String)>>;
}

/// Succeeds only if every message was accepted. Repeats are harmless, since SQS deduplicates them.
pub async fn send(queue: &dyn Queue, jobs: &[(Lane, Job)], home: &Place, deadline: Deadline) -> CallResult<()> {
    let batches = jobs.chunk_by(|(one, _), (next, _)| one == next).flat_map(|run| run.chunks(10));
    let sends = stream::iter(batches).map(|batch| async move {
        let waiting = RefCell::new(batch.iter().map(|(_, job)| Envelope::of(job, home)).collect::<Vec<_>>());
        let attempt = || async {
            let envelopes = waiting.borrow().clone();
            let refused = queue.send(batch[0].0, &envelopes).await?;
            *waiting.borrow_mut() = refused.iter().filter_map(|(index, _)| envelopes.get(*index).cloned()).collect();
            match refused.first() {
                Some((_, cause)) => Err(CallError::new("sqs:SendMessageBatch", Fault::Transient, cause)),
                None => Ok(()),
            }
        };
        deadline.retry(attempt).await
    });
    sends.buffer_unordered(5).try_collect().await
}
