//! Data Lifecycle Manager (DLM) policies, which create and delete EBS snapshots and AMIs on a schedule.

pub mod coverage;
mod cron;
mod explain;
pub mod grammar;
mod lifetime;
pub mod model;
mod observe;
mod plan;
pub mod port;
pub mod read;
mod read_fields;
mod read_schedules;
mod stops;
mod undo;
mod update;
mod wording;

pub use model::{
    AMIS, CopyRule, DEFINITION, Definition, Details, LIMITS, MAX_POLICY_TAGS, Policy, SNAPSHOTS, Schedule, State,
};
pub use plan::definition_after_apply;
pub use port::{Reads, Writes};

use futures_util::future::join_all;
use observe::SeenPolicies;
use plan::PolicyWrite;
use read::PolicyRule;

use crate::calls::{CallResult, Page};
use crate::model::{Group, Note, Place, Reversal, Target};
use crate::reconcile::{
    CreatingCall, Event, EventMeaning, Kind, KindInfo, ParsedName, Plan, ReadContext, Reread, Spec, Task,
};
use crate::rules::{Explanation, Reader, Resource, Sections, Shape, TagRules, Terms, Vocabulary, may};

pub struct Policies;

pub static KINDS: &[Policies] = &[Policies];

pub static SPEC: Spec = Spec {
    word: "snapshot_policy",
    section: Some(may(
        "snapshot_policies",
        Shape::List(&Shape::Block(&grammar::POLICY)),
        "DLM snapshot policies. If this section is omitted, policies are not managed.",
    )),
    taggable: None,
    parent: None,
    dialects: grammar::DIALECTS,
    // There is no job for a single policy. All of a region's policies are handled together, because two concurrent jobs
    // could each create the same policy.
    individual: None,
    groups: None,
    batch: 1,
    at_once: 1,
};

pub type Rules = Vec<PolicyRule>;
pub type Cache = ();

impl KindInfo for Policies {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn vocabulary(&self) -> Vocabulary {
        Place::vocabulary()
    }

    fn meanings(&self, event: &Event) -> Vec<EventMeaning> {
        match (event.source, event.detail_type) {
            ("aws.dlm", "DLM Policy State Change") => vec![EventMeaning::ChangedUnnamed],
            _ => Vec::new(),
        }
    }

    fn named(&self, _: &str, _: &Place) -> Option<ParsedName> {
        None
    }

    fn creating_calls(&self, _: &str) -> Vec<CreatingCall> {
        Vec::new()
    }
}

impl Kind for Policies {
    type Reads = dyn Reads;
    type Writes = dyn Writes;
    type Rules = Rules;
    type Cache = Cache;
    type Seen = SeenPolicies;
    type Write = PolicyWrite;

    fn read(&self, reader: &mut Reader, sections: &Sections) -> Vec<PolicyRule> {
        read::read_policies(reader, sections.own.unwrap_or_default())
    }

    fn tag_rules(_: &Vec<PolicyRule>) -> Option<&TagRules> {
        None
    }

    async fn list(
        &self,
        reading: &ReadContext<'_, Self>,
        _: Option<&Group>,
        _: Option<String>,
    ) -> CallResult<Page<Target>> {
        observe::list(reading.context, reading.port, reading.rules).await
    }

    async fn observe(&self, reading: &ReadContext<'_, Self>, tasks: &[Task<'_>]) -> Vec<Result<SeenPolicies, Note>> {
        join_all(tasks.iter().map(|task| observe::observe(reading.context, reading.port, task.target))).await
    }

    async fn observe_again(
        &self,
        reading: &ReadContext<'_, Self>,
        _: &Task<'_>,
        mut seen: SeenPolicies,
        reread: Reread,
    ) -> Result<SeenPolicies, Note> {
        if let Reread::Created(id) = reread {
            seen.created = Some(id);
        }
        observe::observe_again(reading.context, reading.port, seen).await
    }

    fn plan(&self, terms: &Terms, rules: &Vec<PolicyRule>, seen: &SeenPolicies) -> Plan<PolicyWrite> {
        plan::plan(terms, rules, seen)
    }

    fn plan_undo(
        &self,
        terms: &Terms,
        rules: &Vec<PolicyRule>,
        seen: &SeenPolicies,
        reversal: &Reversal,
    ) -> Plan<PolicyWrite> {
        undo::plan(terms, rules, seen, reversal)
    }

    async fn write(
        &self,
        _: &ReadContext<'_, Self>,
        port: &Self::Writes,
        _: &SeenPolicies,
        write: &PolicyWrite,
    ) -> CallResult<Option<String>> {
        match write {
            PolicyWrite::Create(definition, tags) => return port.create_policy(definition, tags).await.map(Some),
            PolicyWrite::Update(id, definition) => port.update_policy(id, definition).await?,
            PolicyWrite::Disable(id) => port.disable_policy(id).await?,
            PolicyWrite::Delete(id) => port.delete_policy(id).await?,
            PolicyWrite::Retag(id, write) => port.retag_policy(id, write).await?,
        }
        Ok(None)
    }

    fn explain(&self, _: &Terms, rules: &Vec<PolicyRule>, seen: &SeenPolicies) -> Explanation {
        explain::explain(rules, seen)
    }
}

#[cfg(test)]
mod tests;
