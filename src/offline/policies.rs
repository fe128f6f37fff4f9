//! Snapshot policies in the offline account.

use async_trait::async_trait;
use chrono::TimeDelta;

use super::calls::{retag, unless_gone};
use super::{AccountFile, CallEffect, Captured, Deadline, Offline, Refused, refusals};
use crate::calls::CallResult;
use crate::engine::settings::variable;
use crate::kinds::policies;
use crate::kinds::policies::{Definition, LIMITS, Policy, State};
use crate::model::Tags;
use crate::rules::TagWrite;
use crate::table::kinds::Account;

/// Returns the policy as DLM would store it: with defaults filled in, and with a start time if the request had none.
fn as_stored_by_dlm(definition: &Definition) -> CallEffect<Definition> {
    refusals::policy(definition)?;
    let mut definition = definition.clone();
    for schedule in &mut definition.policy_details.schedules {
        schedule.copy_tags.get_or_insert(false);
        let create = schedule.create_rule.get_or_insert_default();
        let retain = schedule.retain_rule.get_or_insert_default();
        create.location.get_or_insert_with(|| "CLOUD".into());
        if create.interval.is_some() && create.times.is_empty() {
            create.times.push("14:22".into());
        }
        retain.count.get_or_insert(0);
        retain.interval.get_or_insert(0);
    }
    Ok(definition)
}

fn policy<'a>(file: &'a mut AccountFile, id: &str) -> CallEffect<&'a mut Policy> {
    file.snapshot_policies.get_mut(id).ok_or(Refused::Gone)
}

#[async_trait(?Send)]
impl policies::Reads for Offline {
    async fn list_policies(&self) -> CallResult<Vec<(String, Tags)>> {
        let summary = |(id, policy): (&String, &Policy)| (id.clone(), policy.tags.clone());
        self.call("dlm:GetLifecyclePolicies", "", |file| Ok(file.snapshot_policies.iter().map(summary).collect())).await
    }

    async fn policy(&self, id: &str) -> CallResult<Policy> {
        self.call("dlm:GetLifecyclePolicy", id, |file| Ok(policy(file, id)?.clone())).await
    }

    /// Returns the configured DLM role. If none is configured, returns a made-up ARN, but only in an account without
    /// snapshot policies. With existing policies, the plan would wrongly show them switching to the made-up role.
    async fn default_role(&self) -> CallResult<Option<String>> {
        let mut whole = self.state.borrow_mut();
        let id = &self.place.account_id;
        let named =
            variable("TAGWRIGHT_DLM_ROLE_ARN").or(whole.dlm_role_arn.clone()).filter(|_| whole.account_id == *id);
        let file = whole.at(&self.place);
        let made_up = file.snapshot_policies.is_empty().then(|| format!("arn:aws:iam::{id}:role/tagwright-dlm"));
        Ok(named.or(file.dlm_role_arn.clone()).or(made_up))
    }
}

#[async_trait(?Send)]
impl policies::Writes for Offline {
    async fn create_policy(&self, definition: &Definition, tags: &Tags) -> CallResult<String> {
        let create = |AccountFile { snapshot_policies: all, .. }: &mut AccountFile| {
            refusals::tags(&Tags::new(), tags, LIMITS)?;
            let id = (1..)
                .map(|number| format!("policy-{number:017x}"))
                .find(|id| !all.contains_key(id))
                .unwrap_or_default();
            let latest = all.values().filter_map(|policy| policy.created).max().unwrap_or_default();
            let created = latest.checked_add_signed(TimeDelta::seconds(1));
            let definition = as_stored_by_dlm(definition)?;
            all.insert(id.clone(), Policy { created, status_message: None, tags: tags.clone(), definition });
            Ok(id)
        };
        self.call("dlm:CreateLifecyclePolicy", "", create).await
    }

    async fn update_policy(&self, id: &str, definition: &Definition) -> CallResult<()> {
        let update = |file: &mut AccountFile| {
            let live = &mut policy(file, id)?.definition;
            refusals::policy_update(&live.policy_details, &definition.policy_details)?;
            *live = as_stored_by_dlm(definition)?;
            Ok(())
        };
        self.call("dlm:UpdateLifecyclePolicy", id, update).await
    }

    async fn disable_policy(&self, id: &str) -> CallResult<()> {
        let disable = |file: &mut AccountFile| {
            policy(file, id)?.definition.state = State::Disabled;
            Ok(())
        };
        self.call("dlm:UpdateLifecyclePolicy", id, disable).await
    }

    async fn delete_policy(&self, id: &str) -> CallResult<()> {
        self.call("dlm:DeleteLifecyclePolicy", id, |file| Ok(file.snapshot_policies.remove(id))).await.map(drop)
    }

    async fn retag_policy(&self, id: &str, write: &TagWrite) -> CallResult<()> {
        self.call("dlm:TagResource", id, |file| retag(&mut policy(file, id)?.tags, write, LIMITS)).await
    }
}

pub async fn capture(account: &dyn Account, file: &mut AccountFile) -> Captured {
    for (id, _) in Deadline::distant().retry(|| account.list_policies()).await? {
        let policy = Deadline::distant().retry(|| account.policy(&id)).await;
        file.snapshot_policies.extend(unless_gone(id, policy)?);
    }
    if !file.snapshot_policies.is_empty() {
        file.dlm_role_arn = account.default_role().await?;
    }
    Ok(())
}
