//! Checks `require_backup` for the resources of one account and region, and gathers the evidence for each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::volumes::{PolicyCoverage, Snapshots};
use crate::calls::{CallError, CallResult, Deadline};
use crate::kinds::resources::{Listed, Type};
use crate::model::{BackupNeed, Breach, Place, Problem, Taggable};
use crate::table::backup_records::{BackupRecord, BackupSource};
use crate::table::inspection::FoundBackups;
use crate::table::shared::{BACKED_UP_TYPES, INSTANCE, VOLUME};
use crate::table::{Account, Table};

const DATABASE: &str = "rds:db";
const CLUSTER: &str = "rds:cluster";

/// A resource that `require_backup` applies to.
pub struct Needing<'a> {
    pub taggable: Taggable,
    pub id: &'a str,
    pub need: &'a BackupNeed,
}

/// The result for one resource. `source` and `time` describe its newest backup, even if that is too old.
#[derive(Clone, Default)]
pub struct Verdict {
    pub source: Option<Source>,
    pub time: Option<DateTime<Utc>>,
    pub breach: Option<Breach>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The volume is too new to have a snapshot, and an enabled policy targets it.
    SnapshotPolicy,
    /// All the instance's volumes pass. The time is that of the oldest among their newest snapshots.
    Volumes,
    #[serde(untagged)]
    Backup(BackupSource),
}

impl Source {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::SnapshotPolicy => "snapshot policy",
            Self::Volumes => "snapshots of its volumes",
            Self::Backup(BackupSource::AwsBackup) => "AWS Backup recovery point",
            Self::Backup(BackupSource::Snapshot) => "snapshot",
            Self::Backup(BackupSource::AutomatedBackup) => "automated backup",
            Self::Backup(BackupSource::PointInTimeRecovery) => "point-in-time recovery",
        }
    }
}

impl Verdict {
    pub fn unknown(error: &CallError) -> Self {
        let breach = Breach::lasting(Problem::Unknown, format!("its backups could not be read: {error}"));
        Self { breach: Some(breach), ..Self::default() }
    }
}

/// Returns one verdict for each of `resources`, in order.
pub async fn judge(
    account: &dyn Account,
    (table, place): (&Table, &Rc<Place>),
    now: DateTime<Utc>,
    resources: &[Needing<'_>],
) -> Vec<Verdict> {
    let records = Records::read(account, resources).await;
    let mut verdicts: Vec<_> = resources.iter().map(|resource| records.verdict(resource, place, now)).collect();

    // Volumes are judged by their snapshots. So are the volumes of each instance that has no recovery point.
    let is_open =
        |(resource, verdict): &(&Needing, &Verdict)| resource.taggable.name == INSTANCE && verdict.breach.is_some();
    let open: Vec<&Needing> = resources.iter().zip(&verdicts).filter(is_open).map(|(resource, _)| resource).collect();
    let attached = volumes_of(account, &open).await;
    let own = resources.iter().filter(|each| each.taggable.name == VOLUME).map(|each| (each.id, each.need));
    let of_instances = attached.iter().flat_map(|all| all.values().flatten()).map(|(id, need)| (id.as_str(), need));
    let volumes = Volumes::read(account, (table, place), now, own.chain(of_instances).collect()).await;
    for (resource, verdict) in resources.iter().zip(&mut verdicts) {
        match (resource.taggable.name, &attached, &volumes) {
            (VOLUME, _, Some(volumes)) => *verdict = volumes.verdict(resource.id, resource.need),
            (INSTANCE, ..) if verdict.breach.is_none() => {}
            (INSTANCE, Err(error), _) => *verdict = Verdict::unknown(error),
            (INSTANCE, Ok(attached), Some(volumes)) => {
                *verdict = volumes.of_instance(verdict.clone(), attached.get(resource.id).map_or(&[], Vec::as_slice));
            }
            _ => {}
        }
    }
    verdicts
}

/// Reads the backups that an offline audit of this table would need.
pub async fn capture(
    account: &dyn Account,
    table: &Table,
    ids: &BTreeMap<&str, Vec<&str>>,
) -> CallResult<Vec<BackupRecord>> {
    let mut types = BTreeSet::new();
    for (taggable, rules) in table.taggables().filter(|(taggable, _)| BACKED_UP_TYPES.contains(&taggable.name)) {
        if taggable.name != VOLUME && rules.list.iter().any(|rule| rule.requirements.backup_within_hours.is_some()) {
            types.extend([taggable.name].into_iter().chain((taggable.name == DATABASE).then_some(CLUSTER)));
        }
    }
    let by_type = types.into_iter().map(|name| (name, ids.get(name).cloned().unwrap_or_default()));
    let records = Records::of_types(
        account,
        by_type.filter(|(name, ids)| !ids.is_empty() || [CLUSTER, "s3:bucket"].contains(name)).collect(),
    )
    .await;
    if let Some(error) = records.failure_in_vaults.into_iter().chain(records.failures.into_values()).next() {
        return Err(error);
    }
    let mut all = Vec::from_iter(records.by_arn.into_values().flatten());
    all.sort_by(|one, other| (&one.arn, one.time).cmp(&(&other.arn, other.time)));
    Ok(all)
}

/// The backups of every type except volumes.
#[derive(Default)]
struct Records {
    /// Each resource's newest backup. A database's name can be reused, so it has one for each permanent id.
    by_arn: HashMap<String, Vec<BackupRecord>>,
    failure_in_vaults: Option<CallError>,
    /// The types whose own service could not be read.
    failures: HashMap<&'static str, CallError>,
}

impl Records {
    async fn read(account: &dyn Account, resources: &[Needing<'_>]) -> Self {
        let mut ids = BTreeMap::<&str, Vec<&str>>::new();
        for resource in resources.iter().filter(|resource| resource.taggable.name != VOLUME) {
            ids.entry(resource.taggable.name).or_default().push(resource.id);
            if let Some(cluster) = resource.cluster() {
                ids.entry(CLUSTER).or_default().push(cluster);
            }
        }
        Self::of_types(account, ids).await
    }

    async fn of_types(account: &dyn Account, ids: BTreeMap<&'static str, Vec<&str>>) -> Self {
        let mut records = Self::default();
        if !ids.is_empty() {
            records.failure_in_vaults = records.add(account.inspection().recovery_points().await);
        }
        for (name, ids) in ids {
            let failure = records.add(account.inspection().own_backups(name, &ids).await);
            records.failures.extend(failure.map(|error| (name, error)));
        }
        records
    }

    fn add(&mut self, found: FoundBackups) -> Option<CallError> {
        for record in found.records {
            let known = self.by_arn.entry(record.arn.clone()).or_default();
            match known.iter_mut().find(|other| other.unique_id == record.unique_id) {
                Some(other) if other.time < record.time => *other = record,
                Some(_) => {}
                None => known.push(record),
            }
        }
        found.failure
    }

    fn verdict(&self, resource: &Needing, place: &Place, now: DateTime<Utc>) -> Verdict {
        let Needing { taggable, id, need } = resource;
        let of_arn = |arn: String| self.by_arn.get(&arn).into_iter().flatten();
        let is_own = |record: &&BackupRecord| {
            record.unique_id.as_ref().zip(need.unique_id.as_ref()).is_none_or(|(its, own)| its == own)
        };
        let cluster = resource.cluster().zip(Type::named(CLUSTER)).map(|(id, kind)| kind.taggable.arn(place, id));
        let backups = of_arn(taggable.arn(place, id)).filter(is_own).chain(cluster.into_iter().flat_map(of_arn));
        let newest = backups.max_by_key(|record| record.time);
        let failure = (self.failure_in_vaults.as_ref())
            .or(self.failures.get(taggable.name))
            .or(resource.cluster().and(self.failures.get(CLUSTER)));
        let breach = match (newest, failure) {
            (Some(record), _) if now - record.time <= TimeDelta::hours(need.within_hours.into()) => None,
            (_, Some(error)) => Verdict::unknown(error).breach,
            (Some(BackupRecord { source, time, .. }), None) => {
                let source = Source::Backup(*source).in_words();
                let detail = format!("its newest backup ({source}) is {} hours old", (now - *time).num_hours());
                Some(Breach::lasting(Problem::NoBackup, detail))
            }
            (None, None) => Some(Breach::lasting(Problem::NoBackup, "it has no completed backup")),
        };
        Verdict {
            source: newest.map(|record| Source::Backup(record.source)),
            time: newest.map(|record| record.time),
            breach,
        }
    }
}

impl Needing<'_> {
    fn cluster(&self) -> Option<&str> {
        self.need.parent.as_deref().filter(|_| self.taggable.name == DATABASE)
    }
}

/// The volumes of each instance. Each has its instance's requirement.
async fn volumes_of<'a>(
    account: &dyn Account,
    instances: &[&Needing<'a>],
) -> CallResult<HashMap<&'a str, Vec<(String, BackupNeed)>>> {
    let Some(kind) = Type::named(VOLUME).filter(|_| !instances.is_empty()) else { return Ok(HashMap::new()) };
    let list =
        async |instance| Deadline::distant().all_pages(|cursor| account.list_resources(kind, instance, cursor)).await;
    let mut by_instance = HashMap::<String, Vec<Listed>>::new();
    let mut has_shared_volumes = false;
    for (id, description) in list(None).await? {
        match description.as_ref().map(|each| (each.parent.clone(), each.device.is_some())) {
            Some((Some(instance), _)) => by_instance.entry(instance).or_default().push((id, description)),
            // A volume that is attached to several instances has a device but no parent.
            Some((None, is_attached)) => has_shared_volumes |= is_attached,
            None => {}
        }
    }
    let mut all = HashMap::new();
    for instance in instances {
        let listed = if has_shared_volumes {
            list(Some(instance.id)).await?
        } else {
            by_instance.remove(instance.id).unwrap_or_default()
        };
        let with_need = listed.into_iter().filter_map(|(id, description)| {
            let volume = description?;
            let need = BackupNeed {
                tags_after_apply: volume.tags.clone(),
                tags: volume.tags,
                created: volume.since,
                parent: Some(instance.id.into()),
                device: volume.device,
                ..instance.need.clone()
            };
            Some((id, need))
        });
        all.insert(instance.id, with_need.collect());
    }
    Ok(all)
}

struct Volumes {
    snapshots: Snapshots,
    /// `None` if every volume has a recent snapshot, so that the policies were not needed.
    policies: Option<CallResult<PolicyCoverage>>,
}

impl Volumes {
    async fn read(
        account: &dyn Account,
        (table, place): (&Table, &Place),
        now: DateTime<Utc>,
        mut volumes: Vec<(&str, &BackupNeed)>,
    ) -> Option<Self> {
        volumes.first()?;
        let snapshots = Snapshots::read(account, now).await;
        volumes.retain(|(id, need)| !snapshots.satisfy(id, need));
        let mut policies = None;
        if !volumes.is_empty() {
            let instances = volumes.iter().filter_map(|(_, need)| need.parent.as_deref()).collect();
            policies = Some(PolicyCoverage::read(account, place, table, instances).await);
        }
        Some(Self { snapshots, policies })
    }

    fn verdict(&self, id: &str, need: &BackupNeed) -> Verdict {
        let time = self.snapshots.newest(id);
        let policies = self.policies.as_ref().filter(|_| !self.snapshots.satisfy(id, need));
        match policies.map(|policies| self.snapshots.judge(id, need, policies)) {
            Some(None) => Verdict { source: Some(Source::SnapshotPolicy), time: None, breach: None },
            breach => Verdict {
                source: time.and(Some(Source::Backup(BackupSource::Snapshot))),
                time,
                breach: breach.flatten(),
            },
        }
    }

    /// The verdict for an instance that has no recent recovery point. `own` is its verdict without its volumes.
    fn of_instance(&self, mut own: Verdict, volumes: &[(String, BackupNeed)]) -> Verdict {
        let verdicts: Vec<_> = volumes.iter().map(|(id, need)| (id, self.verdict(id, need))).collect();
        let breaches = verdicts.iter().filter_map(|(id, verdict)| Some((*id, verdict.breach.as_ref()?)));
        match (breaches.min_by_key(|(_, breach)| breach.problem), &mut own.breach) {
            (None, _) if !volumes.is_empty() => {
                let time = verdicts.iter().filter_map(|(_, verdict)| verdict.time).min();
                return Verdict { source: Some(Source::Volumes), time, breach: None };
            }
            (Some((id, worst)), Some(breach)) => {
                breach.problem = breach.problem.max(worst.problem);
                breach.detail += &format!("; and for its volume {id}, {}", worst.detail);
            }
            _ => {}
        }
        own
    }
}
