//! The selftest's DLM checks, which run on a throwaway snapshot policy. The policy never takes a snapshot: it stays
//! disabled, and no volume has its target tag.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::trial::{CheckFailure, CheckResult, Trial, expect, refused, retried};
use crate::calls::CallResult;
use crate::cli::terminal::say;
use crate::kinds::policies::model::Definition;
use crate::kinds::policies::{Policy, Reads, State, Writes};

const KEY: &str = "Selftest";

pub async fn try_out(trial: &Trial<'_>, role: &str) {
    let test = PolicyTest { trial, role, seen: RefCell::default() };
    test.run_checks().await;
    if trial.record("nothing is left behind", test.remove().await.map_err(CheckFailure::from)).is_none() {
        say(&format!(
            "If the policy {} was created, delete it with `aws dlm delete-lifecycle-policy`. It is disabled.",
            trial.name
        ));
    }
}

struct PolicyTest<'a> {
    trial: &'a Trial<'a>,
    role: &'a str,
    /// Every policy ID that a listing has returned. Cleanup deletes these even if a later listing fails or is stale.
    seen: RefCell<BTreeSet<String>>,
}

impl PolicyTest<'_> {
    async fn run_checks(&self) -> Option<()> {
        let trial = self.trial;
        let create = async {
            self.run(self.rule(2, json!({KEY: "yes"}))).await?;
            trial.until("it is not listed exactly once", async || Ok(self.listed().await?.len() == 1)).await?;
            let id = self.seen.borrow().first().cloned().unwrap_or_default();
            let policy = self.read(&id).await?;
            expect(policy.definition.state == State::Disabled, "it is not disabled")?;
            expect(policy.tags.contains_key(KEY), "it lacks its tag").map(|()| id)
        };
        let id = trial.check("a table creates it as disabled, and it is listed with its tags", create).await?;
        let again = async { expect(!self.run(self.rule(2, json!({KEY: "yes"}))).await?, "it wrote again") };
        trial.check("a second run writes nothing, even if DLM added defaults", again).await;
        let change = async {
            self.run(self.rule(3, Value::Null)).await?;
            let is_changed = async || {
                let Policy { definition, tags, .. } = self.read(&id).await?;
                let count = &json!(definition)["PolicyDetails"]["Schedules"][0]["RetainRule"]["Count"];
                Ok(*count == 3 && !tags.contains_key(KEY))
            };
            trial.until("the change did not become visible", is_changed).await
        };
        trial.check("a table raises its retention count, and prunes its tag", change).await?;
        let by_age = json!({"Interval": 7, "IntervalUnit": "DAYS"});
        let by_age = self.is_refused(&id, "/PolicyDetails/Schedules/0/RetainRule", by_age);
        trial.check("DLM refuses to switch retention from a count to an age", by_age).await;
        let dotted = self.is_refused(&id, "/Description", json!("with a dot."));
        trial.check("DLM refuses a dot in the description", dotted).await;
        let delete = async {
            self.run(json!({"name": trial.name, "state": "absent"})).await?;
            trial.until("it is still listed", async || Ok(self.listed().await?.is_empty())).await
        };
        trial.check("`state: absent` deletes it", delete).await
    }

    /// Builds the policy's rule. The schedule has no start time, so that DLM fills one in.
    fn rule(&self, count: u32, tags: Value) -> Value {
        let name = self.trial.name;
        let create_rule = json!({"interval": 24, "interval_unit": "HOURS"});
        let mut rule = json!({
            "name": name, "state": "disabled", "execution_role_arn": self.role,
            "resource_type": "VOLUME", "target_tags": {name: "never"},
            "schedule": [{"name": "daily", "create_rule": create_rule, "retain_rule": {"count": count}}],
        });
        if !tags.is_null() {
            rule["tags"] = tags;
        }
        rule
    }

    async fn run(&self, rule: Value) -> CheckResult<bool> {
        self.trial.run("snapshot_policies", json!([rule]), json!({"snapshot_policies": true})).await
    }

    async fn read(&self, id: &str) -> CallResult<Policy> {
        retried(async || self.trial.aws.policy(id).await).await
    }

    async fn is_refused(&self, id: &str, field: &str, value: Value) -> CheckResult {
        let mut definition = json!(self.read(id).await?.definition);
        *definition.pointer_mut(field).ok_or(CheckFailure::Unexpected("the policy lacks that field"))? = value;
        let definition: Definition =
            serde_json::from_value(definition).map_err(|error| CheckFailure::Refused(error.to_string()))?;
        refused(retried(async || self.trial.aws.update_policy(id, &definition).await).await)
    }

    /// Lists the IDs of the policies that this selftest owns, and remembers them for cleanup.
    async fn listed(&self) -> CallResult<Vec<String>> {
        let key = self.trial.settings.owner.policy_key();
        let all = retried(async || self.trial.aws.list_policies().await);
        let ours = Vec::from_iter(all.await?.into_iter().filter(|(_, tags)| tags.contains_key(&key)).map(|(id, _)| id));
        self.seen.borrow_mut().extend(ours.iter().cloned());
        Ok(ours)
    }

    async fn remove(&self) -> CallResult<()> {
        let was_seen = async || self.listed().await.map(|_| !self.seen.borrow().is_empty());
        let mut result = self.trial.wait_before_cleanup(was_seen).await;
        for id in self.seen.take() {
            result = result.and(retried(async || self.trial.aws.delete_policy(&id).await).await);
        }
        result
    }
}
