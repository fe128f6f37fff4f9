//! Reads and caches snapshot policies, AWS Backup selections and Recycle Bin rules. All three can choose the resources
//! to protect by their tags. The backup guard uses them to hold a tag change that would leave a resource unprotected.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::selections::{of_backup_plan, of_policy, of_recycle_bin};
use super::shared::{INSTANCE, VOLUME};
use super::{Account, Loaded, Table};
use crate::calls::{CallResult, Deadline, Fault};
use crate::kinds::policies::read::{PolicyRule, PolicyState};
use crate::kinds::policies::{Definition, Policy, State, definition_after_apply};
use crate::model::{Place, Taggable};
use crate::rules::{Backups, Selection, Terms, Verdict};

/// How long backup settings are cached. This lets a batch of resources share one read, while a new policy is still
/// noticed soon.
const CACHE_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BackupService {
    SnapshotPolicies,
    AwsBackup,
    RecycleBin(&'static str),
}

/// True if snapshot policies can target this resource type. Its backups then depend on the table's own
/// `snapshot_policies` section.
pub fn depends_on_managed_backups(taggable: &Taggable) -> bool {
    [VOLUME, INSTANCE].contains(&taggable.name)
}

/// The services that can protect this type. Only these are read, so users need no permissions for the others.
fn services_for(taggable: &Taggable) -> impl Iterator<Item = BackupService> {
    let policies = depends_on_managed_backups(taggable).then_some(BackupService::SnapshotPolicies);
    let aws_backup = taggable.can_be_backed_up.then_some(BackupService::AwsBackup);
    [policies, aws_backup, taggable.recycle_bin_type.map(BackupService::RecycleBin)].into_iter().flatten()
}

#[derive(Default)]
pub struct BackupCache(RefCell<HashMap<BackupService, Rc<Mutex<Option<CachedBackups>>>>>);

struct CachedBackups {
    backups: Backups,
    asked: Instant,
    table_hash: String,
    is_rehearsal: bool,
}

/// The context and options for `BackupCache::read`.
pub struct BackupQuery<'a> {
    pub loaded: &'a Loaded,
    pub terms: &'a Terms,
    pub place: &'a Rc<Place>,
    pub deadline: Deadline,
    /// True if the read may use a result that was cached by an earlier Lambda invocation.
    pub takes_earlier: bool,
    /// True if this is a dry run that has already planned the table's snapshot policies. The policies are then treated
    /// as if the planned changes had been made.
    pub is_rehearsal: bool,
}

impl BackupCache {
    pub async fn read(&self, account: &dyn Account, taggable: &Taggable, query: BackupQuery<'_>) -> Backups {
        let reads = services_for(taggable).map(|service| self.read_one(account, service, &query));
        Ok(try_join_all(reads).await?.concat())
    }

    async fn read_one(&self, account: &dyn Account, service: BackupService, query: &BackupQuery<'_>) -> Backups {
        let slot = self.0.borrow_mut().entry(service).or_default().clone();
        // The lock is held during the read, so that resources which ask at the same moment share one read.
        let mut cached = slot.lock().await;
        let is_usable = |cached: &&CachedBackups| {
            let is_from_this_invocation = cached.asked >= query.deadline.began();
            cached.table_hash == query.loaded.table.hash
                && cached.is_rehearsal == query.is_rehearsal
                && cached.asked.elapsed() < CACHE_LIFETIME
                && (is_from_this_invocation || query.takes_earlier && cached.backups.is_ok())
        };
        if let Some(cached) = cached.as_ref().filter(is_usable) {
            return cached.backups.clone();
        }
        let backups = read(account, service, query).await.map(|all| all.into_iter().map(Rc::new).collect());
        let table_hash = query.loaded.table.hash.clone();
        cached
            .insert(CachedBackups { backups, asked: Instant::now(), table_hash, is_rehearsal: query.is_rehearsal })
            .backups
            .clone()
    }

    /// Drops the cached snapshot policies. Call this when they may have changed.
    pub fn forget(&self) {
        self.0.borrow_mut().remove(&BackupService::SnapshotPolicies);
    }
}

async fn read(account: &dyn Account, service: BackupService, query: &BackupQuery<'_>) -> CallResult<Vec<Selection>> {
    Ok(match service {
        BackupService::AwsBackup => {
            account.backup_selections(query.deadline).await?.iter().map(of_backup_plan).collect()
        }
        BackupService::RecycleBin(name) => {
            account.recycle_bin_rules(name, query.deadline).await?.into_iter().map(of_recycle_bin).collect()
        }
        BackupService::SnapshotPolicies => {
            let live = live_policies(account, query.deadline).await?;
            let mut selections: Vec<_> =
                live.iter().flat_map(|(id, policy)| of_live_policy(id, policy, query)).collect();
            // Add the policies that the table defines, even if AWS does not have them in that form yet. tagwright may
            // create or update them at any moment, so the guard must protect their backups too.
            for rule in coming_policies(&query.loaded.table, query.place) {
                selections.extend(of_policy(&rule.name, &rule.details));
            }
            selections
        }
    })
}

/// The policies that the table wants enabled in this place.
pub fn coming_policies<'a>(table: &'a Table, place: &'a Place) -> impl Iterator<Item = &'a PolicyRule> {
    let enabled = table.policies().iter().filter(|rule| rule.state == PolicyState::Enabled && !rule.dry_run);
    enabled.filter(|rule| matches!(rule.matcher.verdict(place), Verdict::Matched))
}

/// Reads every snapshot policy in the region, with its id, including the policies that tagwright does not own.
pub async fn live_policies(account: &dyn Account, deadline: Deadline) -> CallResult<Vec<(String, Policy)>> {
    let listed = deadline.retry(|| account.list_policies()).await?;
    let reads = stream::iter(listed).map(async |(id, _)| match deadline.retry(|| account.policy(&id)).await {
        Ok(policy) => Ok(vec![(id, policy)]),
        Err(error) if error.fault == Fault::Gone => Ok(Vec::new()),
        Err(error) => Err(error),
    });
    reads.buffered(4).try_concat().await
}

fn of_live_policy(id: &str, policy: &Policy, query: &BackupQuery) -> Vec<Selection> {
    let name = policy.tags.get(&query.terms.owner.policy_key());
    // A policy in the ERROR state counts as enabled, because it will run again once it is fixed.
    let of_definition = |definition: Option<&Definition>| match definition {
        Some(definition) if definition.state != State::Disabled => {
            of_policy(name.map_or(id, String::as_str), &definition.policy_details)
        }
        _ => Vec::new(),
    };
    let mut now = of_definition(Some(&policy.definition));
    let Some((name, rules)) = name.zip(query.loaded.table.policy_rules()) else { return now };
    let after = definition_after_apply(query.terms, rules, query.place, name, (id, policy));
    if query.is_rehearsal {
        return of_definition(after.as_ref());
    }
    if after.as_ref() != Some(&policy.definition) {
        for selection in &mut now {
            selection.after_update = Some(of_definition(after.as_ref()));
        }
    }
    now
}
