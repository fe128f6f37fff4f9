//! The format of a queue message. A message may be queued by one release and read by the next, so any incompatible
//! change here needs a new `VERSION`.

use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{QueueName, old_messages};
use crate::document::quoted;
use crate::engine::job::{AccountCursor, Cause, Job, Listing, Origin, SweepScope, Turn, Work};
use crate::engine::page_guard::PageGuard;
use crate::model::{Creation, Group, Place, Profile, Target, TheirWrite, is_account_id, is_region};
use crate::table::KindId;
use crate::table::store::pointer::sha256;

const VERSION: u64 = 3;

/// The body of a queue message. Unknown fields are ignored, so that a later release can add optional fields.
#[derive(Serialize, Deserialize)]
struct Message {
    version: u64,
    account_id: String,
    region: String,
    /// The account's name, OU and tags. A sweep's messages carry them, so that each Lambda instance need not read them
    /// from AWS Organizations again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    profile: Option<Rc<Profile>>,
    trigger: String,
    cause: Cause,
    dry_run: bool,
    turn: Turn,
    #[serde(default)]
    has_yielded: bool,
    rules_version: Option<i64>,
    work: QueuedWork,
    /// Until then, the listing must not take tags from the Tagging API's index. The field is outside `work`, because
    /// `work` is hashed into the deduplication id, and two starts of the same sweep would have different values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    skip_index_until: Option<DateTime<Utc>>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum QueuedWork {
    Resource {
        kind: KindId,
        id: String,
        region: Option<String>,
        creation: Option<Creation>,
        their_write: Option<Rc<TheirWrite>>,
    },
    Listing {
        kind: KindId,
        group: Option<Group>,
        cursor: Option<String>,
        guard: PageGuard,
    },
    /// Several listing jobs packed into one message. Each job lists the first page of one of these kinds.
    FirstPages {
        kinds: Vec<KindId>,
    },
    CheckTable,
    Accounts {
        scope: SweepScope,
        position: AccountCursor,
    },
    Account {
        scope: SweepScope,
    },
}

/// Reads a message of any version. `item` is its index in the SQS batch.
pub fn read_jobs(mut json: Value, home: &Place, item: usize) -> Result<Vec<Job>, String> {
    match json["version"].as_u64() {
        Some(1 | 2) => json = old_messages::upgrade(json, home)?,
        Some(VERSION) => {}
        _ => return Err(format!("this tagwright reads versions 1 to {VERSION}, not {}", json["version"])),
    }
    let message = Message::deserialize(json).map_err(|error| error.to_string())?;
    if !is_account_id(&message.account_id) || !is_region(&message.region) {
        return Err("its `account_id` or `region` is invalid".into());
    }
    if message.turn == Turn::Requested {
        return Err("its `turn` must be a sweep or a follow-up".into());
    }
    let place = Place::new(&message.account_id, &message.region).with_profile(message.profile);
    let work = message.work.into_work(&place, message.skip_index_until)?;
    let origin =
        Origin { trigger: message.trigger, cause: message.cause, dry_run: message.dry_run, is_sweep: false, item };
    let origin = Rc::new(origin);
    let shares_its_message = work.len() > 1;
    let job = |work| Job {
        origin: origin.clone(),
        place: place.clone(),
        work,
        shares_its_message,
        turn: message.turn,
        rules_version: message.rules_version,
        is_delivered: true,
        has_yielded: message.has_yielded,
    };
    Ok(work.into_iter().map(job).collect())
}

impl QueuedWork {
    fn of(work: &Work) -> Self {
        match work.again() {
            Work::Resource(kind, Target { id, region, creation, their_write, .. }) => {
                Self::Resource { kind, id, region, creation, their_write }
            }
            Work::Listing(kind, Listing { group, cursor, guard, .. }) => Self::Listing { kind, group, cursor, guard },
            Work::CheckTable => Self::CheckTable,
            Work::Accounts(scope, position) => Self::Accounts { scope, position },
            Work::Account(scope) => Self::Account { scope },
        }
    }

    /// Fails if a resource id or group id is malformed, because those ids go into the URLs of AWS calls.
    fn into_work(self, place: &Place, skip_index_until: Option<DateTime<Utc>>) -> Result<Vec<Work>, String> {
        Ok(vec![match self {
            Self::Resource { kind, id, region, creation, their_write } => {
                let arn = kind.spec().taggable.map(|taggable| taggable.arn(place, &id));
                if arn.and_then(|arn| kind.info().named(&arn, place)).is_none() {
                    return Err(format!("{} is not the id of any {}", quoted(&id), kind.spec().word));
                }
                let region = region.filter(|region| is_region(region));
                Work::Resource(kind, Target { region, creation, their_write, ..Target::named(id) })
            }
            Self::Listing { kind, group, cursor, guard } => {
                if let Some(group) = &group
                    && !kind.spec().groups.is_some_and(|groups| (groups.fits)(&group.id))
                {
                    return Err(format!("{} is not a group of {} resources", quoted(&group.id), kind.spec().word));
                }
                Work::Listing(kind, Listing { group, cursor, guard, skip_index_until })
            }
            Self::FirstPages { kinds } => {
                let first_page = |kind| Work::Listing(kind, Listing { skip_index_until, ..Listing::default() });
                return Ok(kinds.into_iter().map(first_page).collect());
            }
            Self::CheckTable => Work::CheckTable,
            Self::Accounts { scope, position } => Work::Accounts(scope, position),
            Self::Account { scope } => Work::Account(scope),
        }])
    }

    /// Returns the FIFO message group for this work. SQS delivers the messages of one group in order, one at a time.
    fn message_group(&self, place: &Place, trigger: &str) -> String {
        // The group's name includes a hash of the sweep's id. A listing that keeps failing blocks its group, and must
        // not block later sweeps.
        let of_this_sweep = |what: &str| format!("list-{what}/{}", &sha256(trigger)[..16]);
        let name = match self {
            Self::Resource { kind, id, .. } | Self::Listing { kind, group: Some(Group { id, .. }), .. } => {
                format!("{}/{id}", kind.spec().word)
            }
            Self::Listing { kind, .. } if kind.spec().individual.is_none() => kind.spec().word.into(),
            Self::Listing { kind, .. } => of_this_sweep(kind.spec().word),
            Self::FirstPages { kinds } => {
                of_this_sweep(&format!("from-{}", kinds.first().map_or("", |first| first.spec().word)))
            }
            Self::CheckTable => of_this_sweep("table"),
            Self::Accounts { .. } => of_this_sweep("accounts"),
            Self::Account { .. } => of_this_sweep("account"),
        };
        // A message group id may have at most 128 characters of printable ASCII, without spaces.
        let readable = format!("{place}/{name}");
        let is_allowed = readable.len() <= 128 && readable.bytes().all(|byte| byte.is_ascii_graphic());
        if is_allowed { readable } else { format!("{place}/{}", sha256(&name)) }
    }
}

#[derive(Clone, Debug)]
pub struct OutgoingMessage {
    pub group: String,
    pub deduplication_id: String,
    pub body: String,
}

impl OutgoingMessage {
    /// Builds one queue message. `jobs` usually holds a single job. If it holds several, they must all be first-page
    /// listings for the same sweep and place.
    pub fn of(jobs: &[(QueueName, Job)]) -> Self {
        let (_, job) = &jobs[0];
        let Job { origin, place, turn, has_yielded, .. } = job;
        let work = match jobs {
            [_] => QueuedWork::of(&job.work),
            _ => QueuedWork::FirstPages { kinds: jobs.iter().filter_map(|(_, job)| job.work.kind()).collect() },
        };
        let group = work.message_group(place, &origin.trigger);
        // SQS drops a message if it has seen the same deduplication id in the last five minutes. So the id must be the
        // same when an event is delivered twice, and different for all other jobs.
        let identity = json!([place.to_string(), origin.trigger, origin.dry_run, turn, has_yielded, work]);
        let message = Message {
            version: VERSION,
            account_id: place.account_id.clone(),
            region: place.region.clone(),
            profile: place.profile.clone().filter(|_| *turn == Turn::Sweep),
            trigger: origin.trigger.clone(),
            cause: origin.cause,
            dry_run: origin.dry_run,
            turn: *turn,
            has_yielded: *has_yielded,
            rules_version: job.rules_version,
            work,
            skip_index_until: if let Work::Listing(_, listing) = &job.work { listing.skip_index_until } else { None },
        };
        Self { group, deduplication_id: sha256(&identity.to_string()), body: json!(message).to_string() }
    }
}
