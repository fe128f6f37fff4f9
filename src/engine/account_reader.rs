//! Reads accounts' names, OUs and tags from AWS Organizations within its rate limits, and caches them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZero;
use std::rc::Rc;
use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::{OptionFuture, join};
use lru::LruCache;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::calls::{CallError, CallResult, Deadline, Fault, Page};
use crate::clock;
use crate::model::{Place, Profile, ProfileParts, Tags};
use crate::table::{Member, Organization};

const CACHE_LIFETIME: Duration = Duration::from_secs(600);
/// A sweep's queue messages carry the account's profile (its name, OU and tags), so that each Lambda instance need not
/// read it from AWS. A profile that is older than this limit is not trusted.
const MAX_AGE_IN_MESSAGE: TimeDelta = TimeDelta::hours(1);
const CACHE_SIZE: NonZero<usize> = NonZero::new(2000).unwrap();
/// Stops an endless walk up the tree of organizational units. AWS allows only five levels.
const MAX_OU_DEPTH: usize = 10;

/// A name for an Organizations call, and how many such calls AWS allows per second.
type Rate = (&'static str, u32);
const LIST: Rate = ("list", 8);
const DESCRIBE: Rate = ("describe", 20);
const PARENT: Rate = ("parent", 5);
const UNIT: Rate = ("unit", 2);
const TAGS: Rate = ("tags", 10);

pub struct AccountCache {
    profiles: RefCell<LruCache<String, (Rc<Profile>, Instant)>>,
    /// The names of organizational units, by id. The lock is held while a name is fetched from AWS, so that other
    /// accounts in the same unit wait for that answer instead of repeating the call.
    unit_names: Mutex<LruCache<String, (String, Instant)>>,
    /// For each call, the earliest time at which its rate limit allows it to be made again.
    next_calls: RefCell<HashMap<&'static str, Instant>>,
}

impl Default for AccountCache {
    fn default() -> Self {
        Self {
            profiles: LruCache::sparse(CACHE_SIZE).into(),
            unit_names: LruCache::sparse(CACHE_SIZE).into(),
            next_calls: RefCell::default(),
        }
    }
}

/// A place, with its account's profile (name, OU and tags). If `failure` is set, the profile is incomplete.
pub struct DescribedPlace {
    pub place: Rc<Place>,
    pub failure: Option<CallError>,
}

pub struct AccountReader<'a> {
    pub account_cache: &'a AccountCache,
    pub port: &'a dyn Organization,
    pub parts: ProfileParts,
    pub deadline: Deadline,
}

impl AccountReader<'_> {
    pub async fn members(&self, cursor: Option<String>) -> CallResult<Page<Member>> {
        self.paced(LIST, || self.port.list_accounts(cursor.clone())).await
    }

    /// Adds the account's profile to the place, from the cache if possible. If the caller has the account's entry from
    /// ListAccounts, passing it as `listed` saves a DescribeAccount call.
    pub async fn describe(&self, place: &Rc<Place>, listed: Option<Member>) -> DescribedPlace {
        let is_trusted = |profile: &Rc<Profile>| {
            profile.asked.includes(self.parts) && clock::now() - profile.read_at < MAX_AGE_IN_MESSAGE
        };
        if self.parts.is_empty() || place.profile.as_ref().is_some_and(is_trusted) {
            return DescribedPlace { place: place.clone(), failure: None };
        }
        let cached = self.account_cache.profiles.borrow_mut().get(&place.account_id).cloned();
        if let Some((profile, read)) = cached
            && read.elapsed() < CACHE_LIFETIME
            && profile.asked.includes(self.parts)
            && listed.as_ref().is_none_or(|member| Some(member.is_active) == profile.is_active)
        {
            return DescribedPlace { place: place.with_profile(Some(profile)), failure: None };
        }
        let mut profile = Profile { read_at: clock::now(), asked: self.parts, ..Profile::default() };
        let failure = self.read(&place.account_id, listed, &mut profile).await.err();
        let profile = Rc::new(profile);
        if failure.is_none() {
            self.account_cache.profiles.borrow_mut().put(place.account_id.clone(), (profile.clone(), Instant::now()));
        }
        DescribedPlace { place: place.with_profile(Some(profile)), failure }
    }

    async fn read(&self, id: &str, mut member: Option<Member>, profile: &mut Profile) -> CallResult<()> {
        if member.is_none() && self.parts.description {
            match self.paced(DESCRIBE, || self.port.describe_account(id)).await {
                Err(error) if error.fault == Fault::Gone => profile.is_active = Some(false),
                found => member = Some(found?),
            }
        }
        if let Some(member) = &member {
            profile.name = Some(member.name.clone());
            profile.is_active = Some(member.is_active);
        }
        if profile.is_active == Some(false) {
            return Ok(());
        }
        let ou = member.filter(|_| self.parts.ou).map(|member| self.ou(member));
        let tags = self.parts.tags.then(|| self.tags(id));
        let (ou, tags) = join(OptionFuture::from(ou), OptionFuture::from(tags)).await;
        // If only one of the two reads failed, keep the other's result. So store both in `profile` before returning an
        // error.
        let ou_read = ou.transpose().map(|ou| profile.ou = ou);
        let tags_read = tags.transpose().map(|tags| profile.tags = tags);
        ou_read.and(tags_read)
    }

    async fn tags(&self, id: &str) -> CallResult<Tags> {
        let page = |cursor| async {
            self.wait_for_rate_limit(TAGS).await;
            self.port.account_tags(id, cursor).await
        };
        Ok(self.deadline.all_pages(page).await?.into_iter().collect())
    }

    async fn ou(&self, member: Member) -> CallResult<String> {
        let units = match member.units {
            Some(units) => units,
            None => self.units_above(&member.id).await?,
        };
        let mut names = Vec::new();
        for unit in units {
            let mut cached = self.account_cache.unit_names.lock().await;
            if cached.get(&unit).is_none_or(|(_, read)| read.elapsed() >= CACHE_LIFETIME) {
                let name = self.paced(UNIT, || self.port.unit_name(&unit)).await?;
                cached.put(unit.clone(), (name, Instant::now()));
            }
            names.extend(cached.peek(&unit).map(|(name, _)| name.clone()));
        }
        Ok(format!("/{}", names.join("/")))
    }

    async fn units_above(&self, account: &str) -> CallResult<Vec<String>> {
        let mut units: Vec<String> = Vec::new();
        while units.len() < MAX_OU_DEPTH {
            let child = units.first().map_or(account, String::as_str);
            let Some(parent) = self.paced(PARENT, || self.port.parent_unit(child)).await? else { return Ok(units) };
            units.insert(0, parent);
        }
        Err(CallError::new(
            "listing",
            Fault::Invalid,
            "the account's chain of parent OUs never reaches the organization's root",
        ))
    }

    async fn paced<T, F: Future<Output = CallResult<T>>>(&self, rate: Rate, call: impl Fn() -> F) -> CallResult<T> {
        let attempt = || async {
            self.wait_for_rate_limit(rate).await;
            call().await
        };
        self.deadline.retry(attempt).await
    }

    async fn wait_for_rate_limit(&self, (call, per_second): Rate) {
        let now = Instant::now();
        let turn = self.account_cache.next_calls.borrow().get(call).map_or(now, |next| now.max(*next));
        self.account_cache.next_calls.borrow_mut().insert(call, turn + Duration::from_secs(1) / per_second);
        sleep_until(turn).await;
    }
}
