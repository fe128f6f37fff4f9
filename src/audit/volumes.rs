//! Checks `require_backup` for volumes. A volume passes if it has a recent snapshot. A new volume may have no snapshot
//! yet, so it also passes if an enabled snapshot policy targets it.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, TimeDelta, Utc};

use crate::calls::{CallResult, Deadline, Page};
use crate::kinds::policies::State;
use crate::kinds::policies::coverage::Volume;
use crate::kinds::policies::model::Details;
use crate::kinds::resources::{Description, Listed, Type};
use crate::model::tags::same_letters;
use crate::model::{BackupNeed, Breach, Place, Problem};
use crate::table::kinds::Account;
use crate::table::live_policies;
use crate::table::shared::{INSTANCE, SNAPSHOT};
use crate::table::{Table, coming_policies};

pub struct Snapshots {
    now: DateTime<Utc>,
    /// Maps each volume's ID to the start time of its newest completed snapshot.
    newest: CallResult<HashMap<String, DateTime<Utc>>>,
}

impl Snapshots {
    pub async fn read(account: &dyn Account, now: DateTime<Utc>) -> Self {
        let Some(kind) = Type::named(SNAPSHOT) else { return Self { now, newest: Ok(HashMap::new()) } };
        let completed = |(_, found): Listed| {
            let found = found.filter(|found| found.state.is_none() && found.unfinished != Some(true))?;
            found.parent.zip(found.since)
        };
        let page = |cursor| async move {
            let Page { items, next } = account.list_resources(kind, None, cursor).await?;
            Ok(Page { items: items.into_iter().filter_map(completed).collect(), next })
        };
        let newest = Deadline::distant().all_pages(page).await.map(|mut all: Vec<_>| {
            all.sort_by_key(|(_, time)| *time);
            all.into_iter().collect()
        });
        Self { now, newest }
    }

    fn is_within(&self, need: &BackupNeed, time: Option<DateTime<Utc>>) -> bool {
        time.is_some_and(|time| self.now - time <= TimeDelta::hours(need.within_hours.into()))
    }

    /// The start time of the volume's newest completed snapshot.
    pub fn newest(&self, volume: &str) -> Option<DateTime<Utc>> {
        self.newest.as_ref().ok()?.get(volume).copied()
    }

    pub fn satisfy(&self, volume: &str, need: &BackupNeed) -> bool {
        self.newest.as_ref().is_ok_and(|newest| self.is_within(need, newest.get(volume).copied()))
    }

    /// Returns the audit's finding for a volume that has no recent snapshot. There is no finding if the volume is too
    /// new to have a snapshot and an enabled snapshot policy targets it.
    pub fn judge(&self, volume: &str, need: &BackupNeed, policies: &CallResult<PolicyCoverage>) -> Option<Breach> {
        let age = match self.newest.as_ref().map(|newest| newest.get(volume)) {
            Err(error) => {
                return Some(Breach::lasting(Problem::Unknown, format!("its snapshots could not be read: {error}")));
            }
            Ok(Some(time)) => format!("its newest completed snapshot is {} hours old", (self.now - *time).num_hours()),
            Ok(None) => "it has no completed snapshot".into(),
        };
        let is_young = self.is_within(need, need.created);
        let policies = match policies {
            Ok(policies) => policies,
            Err(error) => {
                let problem = if is_young { Problem::Unknown } else { Problem::NoBackup };
                return Some(Breach::lasting(
                    problem,
                    format!("{age}; the policies that might target it could not be read: {error}"),
                ));
            }
        };
        let instance = need.parent.as_ref().and_then(|id| policies.instances.get(id));
        let volume = Volume {
            tags: &need.tags,
            instance_tags: instance.map(|instance| &instance.tags),
            is_boot: need
                .device
                .as_ref()
                .zip(instance.and_then(|instance| instance.device.as_ref()))
                .map(|(own, root)| own == root),
        };
        let targeting = match policies.live.iter().find(|policy| policy.backs_up(&volume)) {
            Some(_) if is_young => return None,
            Some(policy) => format!("the policy {} targets {}", policy.name, policy.target()),
            None => {
                let near = policies.live.iter().find_map(|policy| policy.near_miss(&volume));
                format!("no enabled policy targets it{}", near.map(|near| format!(": {near}")).unwrap_or_default())
            }
        };
        // `apply` can fix this finding only for a new volume, by making a snapshot policy target it. An older volume
        // stays noncompliant until it has a snapshot, and `apply` does not take snapshots.
        let after = Volume { tags: &need.tags_after_apply, ..volume };
        let apply_mends =
            is_young && policies.live.iter().chain(&policies.coming).any(|policy| policy.backs_up(&after));
        Some(Breach { problem: Problem::NoBackup, detail: format!("{age}; {targeting}"), apply_mends })
    }
}

pub struct PolicyCoverage {
    live: Vec<NamedPolicy>,
    /// The policies that `apply` would create or change.
    coming: Vec<NamedPolicy>,
    instances: HashMap<String, Description>,
}

struct NamedPolicy {
    name: String,
    state: State,
    details: Details,
}

impl PolicyCoverage {
    /// Reads the snapshot policies of one account and region. A policy can target EC2 instances instead of volumes. If
    /// one does, this function also reads the tags and root devices of the given instances.
    pub async fn read(
        account: &dyn Account,
        place: &Place,
        table: &Table,
        instances: BTreeSet<&str>,
    ) -> CallResult<Self> {
        let deadline = Deadline::distant();
        let live = live_policies(account, deadline).await?.into_iter().map(|(id, policy)| NamedPolicy {
            name: policy.tags.get(&table.terms.owner.policy_key()).unwrap_or(&id).clone(),
            state: policy.definition.state,
            details: policy.definition.policy_details,
        });
        // Ignore DLM's default policies, because they wait a day before they back up a new volume. The snapshots that
        // they have already taken still satisfy `require_backup`.
        let live = live.filter(|policy| !policy.details.is_default_policy()).collect();
        let coming = coming_policies(table, place).filter(|_| !table.terms.dry_run).map(|rule| NamedPolicy {
            name: rule.name.to_string(),
            state: State::Enabled,
            details: rule.details.clone(),
        });
        let mut all = Self { live, coming: coming.collect(), instances: HashMap::new() };
        if let Some(kind) =
            Type::named(INSTANCE).filter(|_| all.live.iter().chain(&all.coming).any(NamedPolicy::is_for_instances))
        {
            for batch in Vec::from_iter(instances).chunks(kind.batch()) {
                all.instances.extend(deadline.retry(|| account.describe_resources(kind, batch)).await?);
            }
        }
        Ok(all)
    }
}

impl NamedPolicy {
    fn is_for_instances(&self) -> bool {
        self.details.is_for_instances()
    }

    fn target(&self) -> &'static str {
        if self.is_for_instances() { "its instance" } else { "it" }
    }

    fn backs_up(&self, volume: &Volume) -> bool {
        self.state == State::Enabled && self.details.takes_volume(volume)
    }

    /// Explains why this policy almost backs up the volume, but does not. For example, the policy is disabled, or it
    /// targets `Backup=daily` and the volume has `backup=Daily`.
    fn near_miss(&self, volume: &Volume) -> Option<String> {
        let name = &self.name;
        if self.details.targets_volume(volume) {
            return Some(match self.state {
                State::Enabled => format!("the policy {name} targets its instance, but leaves this volume out"),
                State::Disabled => format!("the policy {name} would target it, but is disabled"),
                State::Error => format!("the policy {name} would target it, but is in ERROR"),
            });
        }
        let is_near = |found: &str, wanted: &str| same_letters(found.trim(), wanted.trim());
        self.details.tags_that_decide(volume)?.iter().find_map(|(key, value)| {
            let alike =
                self.details.target_tags.iter().filter(|tag| is_near(key, &tag.key) && is_near(value, &tag.value));
            let wanted = alike.max_by_key(|tag| tag.value == *value)?;
            Some(format!("{} has `{key}={value}` where the policy {name} wants `{wanted}`", self.target()))
        })
    }
}
