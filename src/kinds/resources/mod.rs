//! The types of the catalogue. Each is a kind, and has only tags.

pub mod catalogue;
mod family;
mod names;
mod observe;
mod plan;
pub mod port;
mod seen;

#[rustfmt::skip]
pub use {catalogue::TYPES as KINDS, catalogue::Type, port::*};

use family::Family;
use observe::{Observer, Paces};
use seen::SeenResource;

use crate::calls::{CallResult, Page};
use crate::model::{Group, Note, Place, Reversal, Target};
use crate::reconcile::{
    Context, Event, Groups, Kind, Look, Naming, Plan, Recognise, Sighting, Single, Spec, Survey, Task,
};
use crate::rules::{Explanation, Reader, Resource, Sections, TagRules, TagWrite, Terms, Vocabulary};
use crate::tagged;

/// For one type. EC2 takes ten tag writes a second, and most services fewer.
pub const AT_ONCE: usize = 4;

impl Recognise for Type {
    fn spec(&self) -> Spec {
        // Snapshots are many and old, so a change to their volume waits for a sweep.
        let follows_parent = self.parent == Some(names::INSTANCE);
        Spec {
            word: self.taggable.name,
            section: None,
            taggable: Some(self.taggable),
            parent: self.parent,
            dialects: &[],
            listing: "list_resources",
            single: Some(Single {
                wanted: "an ARN, or the id of an EC2 resource",
                id_is_distinct: true,
                ignore: "",
                id_field: "id",
                queue_group: self.taggable.name,
            }),
            groups: follows_parent.then_some(Groups { word: "children_of", fits: names::is_instance_id, manual: None }),
            batch: self.batch,
            at_once: AT_ONCE,
        }
    }

    fn vocabulary(&self) -> Vocabulary {
        let mut vocabulary = Vocabulary { has_parent: self.parent.is_some(), ..SeenResource::vocabulary() };
        vocabulary.facts.retain(|fact| !seen::PARTICULAR.contains(&fact.name) || self.has_fact(fact.name));
        vocabulary
    }

    fn sightings(&self, event: &Event) -> Vec<Sighting> {
        names::sightings(self, event)
    }

    fn named(&self, text: &str, place: &Place) -> Option<Naming> {
        names::named(self, text, place)
    }

    fn creating_calls(&self) -> Vec<&'static str> {
        Type::creating_calls(self)
    }

    fn can_be_created_again(&self, _: &str) -> bool {
        Type::can_be_created_again(self)
    }

    fn is_bare_id(&self, text: &str) -> bool {
        self.is_id(text)
    }
}

impl Kind for Type {
    type Reads = dyn Reads;
    type Writes = dyn Writes;
    type Rules = Family;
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
        survey: &Survey<'_, Self>,
        parent: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>> {
        Observer::new(survey.context, survey.port, survey.rules).list(parent, cursor).await
    }

    async fn observe(&self, survey: &Survey<'_, Self>, tasks: &[Task<'_>]) -> Vec<Result<SeenResource, Note>> {
        Observer::new(survey.context, survey.port, survey.rules).observe(tasks).await
    }

    async fn observe_again(
        &self,
        survey: &Survey<'_, Self>,
        task: &Task<'_>,
        mut seen: SeenResource,
        look: Look,
    ) -> Result<SeenResource, Note> {
        if let Look::Closer(_) = look {
            seen.tagged.read_backups(survey).await;
            return Ok(seen);
        }
        let target = task.target.without_its_listing();
        self.observe(survey, &[Task::new(&target, task.stage, task.dry_run, task.approval)]).await.remove(0)
    }

    fn plan(&self, terms: &Terms, family: &Family, seen: &SeenResource) -> Plan<TagWrite> {
        plan::plan(terms, &family.rules, seen)
    }

    fn plan_undo(&self, terms: &Terms, family: &Family, seen: &SeenResource, reversal: &Reversal) -> Plan<TagWrite> {
        tagged::plan_undo(terms, &family.rules, seen, reversal, |write| write).plan
    }

    async fn write(
        &self,
        context: &Context<'_>,
        port: &Self::Writes,
        seen: &SeenResource,
        write: &TagWrite,
    ) -> CallResult<Option<String>> {
        let pace = context.warm.get::<Paces>().of_writes(seen.kind);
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
