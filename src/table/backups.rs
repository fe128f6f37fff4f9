//! What backs resources up by their tags: Data Lifecycle Manager's policies and AWS Backup's selections.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::shared::{INSTANCE, VOLUME};
use super::{Account, BackupSelection, Loaded, Table, TagCondition};
use crate::calls::{CallResult, Deadline, Fault};
use crate::document::quoted;
use crate::kinds::policies::State;
use crate::kinds::policies::model::Details;
use crate::kinds::policies::read::{PolicyRule, PolicyState};
use crate::model::{Place, Tag};
use crate::rules::{Backups, Clause, Glob, Reader, Selection, SharedRules, Verdict};

/// Long enough for a batch to share one reading, and short enough that a new policy is soon respected.
const KEEP: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct BackupCache(Mutex<Option<Kept>>);

struct Kept {
    backups: Backups,
    asked: Instant,
    basis: (Option<i64>, bool),
}

/// How the selections are to be read.
pub struct BackupQuery<'a> {
    pub loaded: &'a Loaded,
    pub place: &'a Place,
    pub deadline: Deadline,
    /// What an earlier invocation read will do.
    pub takes_earlier: bool,
    /// This dry run has planned the table's policies, so the ones that it would replace do not count.
    pub is_rehearsal: bool,
}

impl BackupCache {
    pub async fn read(&self, account: &dyn Account, query: BackupQuery<'_>) -> Backups {
        // Held across the read, so that resources which ask at the same moment share it.
        let (mut kept, basis) = (self.0.lock().await, (query.loaded.version, query.is_rehearsal));
        let will_do = |kept: &&Kept| {
            let is_own = kept.asked >= query.deadline.began();
            kept.basis == basis
                && kept.asked.elapsed() < KEEP
                && (is_own || query.takes_earlier && kept.backups.is_ok())
        };
        if let Some(kept) = kept.as_ref().filter(will_do) {
            return kept.backups.clone();
        }
        let backups = read(account, &query).await;
        kept.insert(Kept { backups, asked: Instant::now(), basis }).backups.clone()
    }

    pub async fn forget(&self) {
        self.0.lock().await.take();
    }
}

async fn read(account: &dyn Account, query: &BackupQuery<'_>) -> Backups {
    let (live, plans) = try_join(live_policies(account, query), account.backup_selections(query.deadline)).await?;
    // A policy of the table counts from the start, since it may be created at any moment.
    let coming = coming_policies(&query.loaded.table, query.place).filter(|rule| rule.state == PolicyState::Enabled);
    let coming = coming.flat_map(|rule| of_policy(&rule.name, &rule.details));
    Ok(Rc::from_iter(live.into_iter().chain(coming).chain(plans.iter().map(of_backup_plan))))
}

pub fn coming_policies<'a>(table: &'a Table, place: &'a Place) -> impl Iterator<Item = &'a PolicyRule> {
    let rules = table.rules::<Vec<PolicyRule>>().into_iter().flatten();
    rules.filter(|rule| !rule.dry_run && matches!(rule.matcher.verdict(place), Verdict::Matched))
}

async fn live_policies(account: &dyn Account, query: &BackupQuery<'_>) -> CallResult<Vec<Selection>> {
    let (table, deadline) = (&query.loaded.table, query.deadline);
    let is_replaced = |name: &String| {
        let may_be_held = |rule: &PolicyRule| {
            rule.turns_on_the_account(query.place) && !matches!(rule.matcher.verdict(query.place), Verdict::Matched)
        };
        let stays = |rule: &PolicyRule| *rule.name == **name && (rule.dry_run || may_be_held(rule));
        query.is_rehearsal && table.rules::<Vec<PolicyRule>>().is_some_and(|rules| !rules.iter().any(stays))
    };
    let listed = deadline.retry(|| account.list_policies()).await?;
    let reads = stream::iter(listed).map(|(id, tags)| async move {
        let name = tags.get(&table.terms.owner.policy_key());
        if name.is_some_and(is_replaced) && table.terms.exemption(&tags).is_none() {
            return Ok(Vec::new());
        }
        match deadline.retry(|| account.policy(&id)).await {
            // One in ERROR is meant to run, and will once it is mended.
            Ok(policy) if policy.definition.state != State::Disabled => {
                Ok(of_policy(name.unwrap_or(&id), &policy.definition.policy_details))
            }
            Err(error) if error.fault != Fault::Gone => Err(error),
            _ => Ok(Vec::new()),
        }
    });
    reads.buffered(4).try_concat().await
}

fn of_policy(name: &str, details: &Details) -> Vec<Selection> {
    let clauses = |tags: &[Tag], negated| {
        let clause = |tag: &Tag| Clause { key: tag.key.clone(), value: Glob::exactly(&tag.value), negated };
        tags.iter().map(clause).collect::<Vec<_>>()
    };
    let of_type = |only_type| Selection {
        name: format!("the snapshot policy {name}"),
        only_type: Some(only_type),
        ..Selection::default()
    };
    let is_for_instances = details.resource_types.iter().any(|kind| kind == "INSTANCE");
    let targeted = if is_for_instances { INSTANCE } else { VOLUME };
    let mut selections = Vec::new();
    if !details.target_tags.is_empty() {
        selections.push(Selection { any: clauses(&details.target_tags, false), ..of_type(targeted) });
    }
    // Whose volume it is does not count here, so this can hold more than it must.
    let excluded = details.parameters.as_ref().map_or(&[][..], |parameters| &parameters.exclude_data_volume_tags);
    if !excluded.is_empty() {
        selections.push(Selection { all: clauses(excluded, true), ..of_type(VOLUME) });
    }
    selections
}

fn of_backup_plan(selection: &BackupSelection) -> Selection {
    let globs = |arns: &Option<Vec<String>>| arns.iter().flatten().map(|arn| Glob::with_stars(arn)).collect();
    let clauses = |conditions: &Option<Vec<TagCondition>>, glob: fn(&str) -> Glob, negated| {
        let clause = |TagCondition { condition_key: key, condition_value: value }: &TagCondition| {
            let bare = ["aws:ResourceTag/", "ec2:ResourceTag/"].iter().find_map(|lead| key.strip_prefix(lead));
            Clause { key: bare.unwrap_or(key).into(), value: glob(value), negated }
        };
        conditions.iter().flatten().map(clause).collect::<Vec<_>>()
    };
    let conditions = selection.conditions.clone().unwrap_or_default();
    let all = [
        clauses(&conditions.string_equals, Glob::exactly, false),
        clauses(&conditions.string_not_equals, Glob::exactly, true),
        clauses(&conditions.string_like, Glob::with_stars, false),
        clauses(&conditions.string_not_like, Glob::with_stars, true),
    ];
    Selection {
        name: format!("AWS Backup's selection {}", selection.selection_name),
        only_type: None,
        arns: globs(&selection.resources),
        not_arns: globs(&selection.not_resources),
        any: clauses(&selection.list_of_tags, Glob::exactly, false),
        all: all.concat(),
    }
}

/// Adding a tag is never held, so the table is checked against its own policies here.
pub fn warn_of_harmful_additions(reader: &mut Reader, shared: &SharedRules, policies: &[PolicyRule]) {
    let for_volumes = shared.list.iter().filter(|(_, types)| types.contains(&VOLUME));
    for (rule, (key, value)) in for_volumes.flat_map(|(rule, _)| rule.gives().map(move |given| (rule, given))) {
        let may_give = |tag: &Tag| tag.key == key && value.as_ref().is_none_or(|value| *value == tag.value);
        for PolicyRule { name, details, .. } in policies.iter().filter(|policy| policy.state == PolicyState::Enabled) {
            let (key_shown, name) = (quoted(key), quoted(name));
            if details.parameters.iter().flat_map(|each| &each.exclude_data_volume_tags).any(may_give) {
                let message =
                    format!("this rule can give a volume the tag {key_shown} by which the policy {name} leaves it out");
                reader.found.warn(rule.span, message, "make sure that those volumes need no backup");
            }
            let mut copying = details.schedules.iter().filter(|schedule| schedule.copy_tags == Some(true));
            if copying.any(|schedule| schedule.tags_to_add.iter().any(|tag| tag.key == *key)) {
                let message = format!(
                    "this rule gives volumes the tag {key_shown}, which the policy {name} both copies and adds; \
                     DLM stops a policy that meets such a volume"
                );
                reader.found.warn(rule.span, message, "take the key out of the schedule's `tags_to_add`");
            }
        }
    }
}
