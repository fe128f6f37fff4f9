//! Implements `Kind` for the resource types in the catalogue. tagwright manages only the tags of these types.

pub mod catalogue;
mod family;
mod names;
mod observe;
mod plan;
pub mod port;
mod seen;

pub use catalogue::Type;
pub use port::{Description, Listed, Reads, Unmanageable, Writes};

use family::Family;
use observe::Observer;
use seen::SeenResource;

use crate::calls::{CallResult, Page};
use crate::model::answers::Answers;
use crate::model::{Group, Note, Place, Reversal, Target};
use crate::reconcile::{
    CreatingCall, Event, EventMeaning, Groups, Individual, Kind, KindInfo, ParsedName, Plan, ReadContext, Reread, Spec,
    Task,
};
use crate::rules::{AGE, BACKUPS, Explanation, Reader, Resource, Sections, TagRules, TagWrite, Terms, Vocabulary};
use crate::tagged;

/// How many resources of one type are processed at once. EC2 accepts ten tag writes a second, and most services fewer.
pub const AT_ONCE: usize = 4;

pub static KINDS: &[Type] = &catalogue::TYPES;

pub type Rules = Family;
pub type Cache = observe::Paces;

impl Type {
    /// Every fact that at least one type in the catalogue has.
    pub fn whole_vocabulary() -> Vocabulary {
        SeenResource::vocabulary()
    }
}

impl KindInfo for Type {
    fn spec(&self) -> Spec {
        // When an instance changes, its children, such as its volumes, are updated at once. Children of other types
        // wait for the next sweep, because one volume, for example, can have many old snapshots.
        let follows_parent = self.parent.is_some_and(|parent| parent.name == names::INSTANCE);
        Spec {
            word: self.taggable.name,
            section: None,
            taggable: Some(self.taggable),
            parent: self.parent,
            dialects: &[],
            individual: Some(Individual {
                wanted: "an ARN, or the id of an EC2 resource",
                id_is_distinct: true,
                ignore: "",
            }),
            groups: follows_parent.then_some(Groups { word: "children_of", fits: names::is_instance_id, manual: None }),
            batch: self.batch(),
            at_once: AT_ONCE,
        }
    }

    fn vocabulary(&self) -> Vocabulary {
        let mut vocabulary = Vocabulary { has_parent: self.parent.is_some(), ..SeenResource::vocabulary() };
        vocabulary
            .facts
            .retain(|fact| !seen::TYPE_SPECIFIC_FACTS.contains(&fact.name) || self.facts.contains(&fact.name));
        vocabulary
    }

    fn meanings(&self, event: &Event) -> Vec<EventMeaning> {
        names::meanings(self, event)
    }

    fn named(&self, text: &str, place: &Place) -> Option<ParsedName> {
        names::named(self, text, place)
    }

    fn creating_calls(&self, _: &str) -> Vec<CreatingCall> {
        let calls = self.details().creations.iter();
        calls.map(|call| CreatingCall { name: call.name, is_repeatable: call.is_repeatable }).collect()
    }
}

impl Kind for Type {
    type Reads = dyn Reads;
    type Writes = dyn Writes;
    type Rules = Rules;
    type Cache = Cache;
    type Seen = SeenResource;
    type Write = TagWrite;

    fn read(&'static self, reader: &mut Reader, sections: &Sections) -> Family {
        Family::read(self, reader, sections)
    }

    fn tag_rules(family: &Family) -> Option<&TagRules> {
        Some(&family.rules)
    }

    async fn list(
        &self,
        reading: &ReadContext<'_, Self>,
        parent: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>> {
        Observer::new(reading.context, reading.port, reading.rules, reading.cache).list(parent, cursor).await
    }

    async fn observe(&self, reading: &ReadContext<'_, Self>, tasks: &[Task<'_>]) -> Vec<Result<SeenResource, Note>> {
        Observer::new(reading.context, reading.port, reading.rules, reading.cache).observe(tasks).await
    }

    async fn observe_again(
        &self,
        reading: &ReadContext<'_, Self>,
        task: &Task<'_>,
        mut seen: SeenResource,
        look: Reread,
    ) -> Result<SeenResource, Note> {
        if let Reread::ExtraFacts(wanted) = look {
            if wanted.contains(&BACKUPS) {
                seen.tagged.read_backups(reading).await;
            }
            if wanted.contains(&AGE) {
                Observer::new(reading.context, reading.port, reading.rules, reading.cache).read_age(&mut seen).await;
            }
            return Ok(seen);
        }
        let target = task.target.without_its_listing();
        let mut afresh = Task::new(&target, task.stage, task.dry_run, task.approval);
        afresh.follows_a_change = task.follows_a_change;
        self.observe(reading, &[afresh]).await.remove(0)
    }

    fn plan(&self, terms: &Terms, family: &Family, seen: &SeenResource) -> Plan<TagWrite> {
        plan::plan(terms, &family.rules, seen)
    }

    fn plan_fill(&self, terms: &Terms, rules: &Family, seen: &SeenResource, answers: &Answers) -> Plan<TagWrite> {
        tagged::plan_fill(terms, &rules.rules, seen, (answers, &|_| None), |write| write)
    }

    fn plan_undo(&self, terms: &Terms, family: &Family, seen: &SeenResource, reversal: &Reversal) -> Plan<TagWrite> {
        tagged::plan_undo(terms, &family.rules, seen, reversal, |write| write).plan
    }

    async fn write(
        &self,
        reading: &ReadContext<'_, Self>,
        port: &Self::Writes,
        seen: &SeenResource,
        write: &TagWrite,
    ) -> CallResult<Option<String>> {
        let pace = reading.cache.of_writes(seen.kind);
        pace.call(port.retag_resource(seen.kind, &seen.tagged.id, write)).await.map(|()| None)
    }

    fn explain(&self, terms: &Terms, family: &Family, seen: &SeenResource) -> Explanation {
        let mut explanation = tagged::explain(terms, &family.rules, seen);
        explanation.push(("parent", seen.parent.iter().flat_map(|parent| parent.rows()).collect()));
        explanation
    }
}

#[cfg(test)]
mod tests;
