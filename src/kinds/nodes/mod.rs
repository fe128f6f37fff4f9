//! Hybrid nodes in Systems Manager, and the activations that registered them.

mod names;
mod observe;
pub mod port;

pub use port::{AT_ONCE, Activation, BATCH, NodeFilter, NodeId, NodeInfo, Reads, Writes};

use observe::{SeenNode, Ssm};

use crate::calls::{CallResult, Page};
use crate::model::answers::Answers;
use crate::model::{Group, Note, Place, Reversal, Taggable, Target};
use crate::reconcile::{
    CreatingCall, Event, EventMeaning, Groups, Individual, Kind, KindInfo, ManualGroups, ParsedName, Plan, ReadContext,
    Reread, Spec, Task,
};
use crate::rules::{
    ALLOW_VALUES, Block, DRY_RULE, EXCLUDE, Explanation, IF_MISSING, MATCH, NAME, REMOVE_TAGS, RENAME_TAGS,
    RENAME_VALUES, REQUIRE_TAGS, Reader, Resource, Sections, Shape, TAGS, TREAT_AS_MISSING, TagRules, TagWrite, Terms,
    Vocabulary, may,
};
use crate::tagged;

pub struct Nodes;

pub static KINDS: &[Nodes] = &[Nodes];

static RULE: Block = Block {
    name: "managed instance rule",
    fields: &[
        NAME,
        may("match", Shape::Match(SeenNode::vocabulary), MATCH),
        may("exclude", Shape::List(&Shape::Match(SeenNode::vocabulary)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        TREAT_AS_MISSING,
        REMOVE_TAGS,
        RENAME_TAGS,
        RENAME_VALUES,
        REQUIRE_TAGS,
        ALLOW_VALUES,
    ],
};

pub const TAGGABLE: Taggable = Taggable::new("ssm:managed-instance", "ssm", "managed-instance/");

pub static SPEC: Spec = Spec {
    word: "managed_instance",
    section: Some(may(
        "managed_instances",
        Shape::List(&Shape::Block(&RULE)),
        "Rules for hybrid SSM nodes. If this section is omitted, nodes are not managed.",
    )),
    taggable: Some(TAGGABLE),
    parent: None,
    dialects: &[("nodes", "managed_instances", "`managed_instances`")],
    individual: Some(Individual {
        wanted: "a node's id (`mi-` and 17 hex digits) or ARN",
        id_is_distinct: true,
        ignore: "Glob patterns for the IDs of nodes to ignore.",
    }),
    groups: Some(Groups {
        word: "activation",
        fits: names::is_activation_id,
        manual: Some(ManualGroups {
            key: "activations",
            wanted: "an activation id, such as 11111111-2222-4333-8444-555555555555",
            empty: "no node in this account and region was registered with this activation",
        }),
    }),
    batch: BATCH,
    at_once: AT_ONCE,
};

pub type Rules = TagRules;
pub type Cache = observe::NodeCache;

impl KindInfo for Nodes {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn vocabulary(&self) -> Vocabulary {
        SeenNode::vocabulary()
    }

    fn meanings(&self, event: &Event) -> Vec<EventMeaning> {
        Vec::from_iter(names::meaning(event))
    }

    fn named(&self, text: &str, place: &Place) -> Option<ParsedName> {
        names::named(text, place)
    }

    fn creating_calls(&self, _: &str) -> Vec<CreatingCall> {
        vec![CreatingCall { name: "RegisterManagedInstance", is_repeatable: false }]
    }
}

impl Kind for Nodes {
    type Reads = dyn Reads;
    type Writes = dyn Writes;
    type Rules = Rules;
    type Cache = Cache;
    type Seen = SeenNode;
    type Write = TagWrite;

    fn read(&self, reader: &mut Reader, sections: &Sections) -> TagRules {
        reader.tag_rules::<SeenNode>(sections, TAGGABLE.name, |_| false)
    }

    fn tag_rules(rules: &TagRules) -> Option<&TagRules> {
        Some(rules)
    }

    async fn list(
        &self,
        reading: &ReadContext<'_, Self>,
        activation: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>> {
        Ssm::new(reading.context, reading.port, reading.cache)
            .list(activation.map_or(NodeFilter::All, |group| NodeFilter::Activation(&group.id)), cursor)
            .await
    }

    async fn observe(&self, reading: &ReadContext<'_, Self>, tasks: &[Task<'_>]) -> Vec<Result<SeenNode, Note>> {
        Ssm::new(reading.context, reading.port, reading.cache).observe(reading.rules, tasks).await
    }

    async fn observe_again(
        &self,
        reading: &ReadContext<'_, Self>,
        task: &Task<'_>,
        mut seen: SeenNode,
        reread: Reread,
    ) -> Result<SeenNode, Note> {
        if let Reread::ExtraFacts(_) = reread {
            Ssm::new(reading.context, reading.port, reading.cache).read_age(&mut seen).await;
            return Ok(seen);
        }
        self.observe(reading, std::slice::from_ref(task)).await.remove(0)
    }

    fn plan(&self, terms: &Terms, rules: &TagRules, seen: &SeenNode) -> Plan<TagWrite> {
        let (planned, _) = tagged::plan(terms, rules, seen, |write| write);
        planned.plan
    }

    fn plan_fill(&self, terms: &Terms, rules: &TagRules, seen: &SeenNode, answers: &Answers) -> Plan<TagWrite> {
        tagged::plan_fill(terms, rules, seen, (answers, &|_| None), |write| write)
    }

    fn plan_undo(&self, terms: &Terms, rules: &TagRules, seen: &SeenNode, reversal: &Reversal) -> Plan<TagWrite> {
        tagged::plan_undo(terms, rules, seen, reversal, |write| write).plan
    }

    async fn write(
        &self,
        reading: &ReadContext<'_, Self>,
        port: &Self::Writes,
        seen: &SeenNode,
        write: &TagWrite,
    ) -> CallResult<Option<String>> {
        reading.cache.pace.call(port.retag_node(&seen.tagged.id, write)).await.map(|()| None)
    }

    fn explain(&self, terms: &Terms, rules: &TagRules, seen: &SeenNode) -> Explanation {
        tagged::explain(terms, rules, seen)
    }
}

#[cfg(test)]
mod tests;
