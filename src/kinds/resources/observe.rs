//! Reads a batch of resources of one type. If their rules use a parent's tags, it reads the parents too, and so on up:
//! from a snapshot to its volume, and from there to the instance.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::family::Family;
use super::seen::{Parent, SeenResource, TYPE_SPECIFIC_FACTS};
use super::{Description, Reads, Type, Unmanageable, plan};
use crate::calls::{CallError, CallResult, Fault, Pace, Page};
use crate::model::Absence;
use crate::model::Skip;
use crate::model::{Change, Creation, GLOBAL_REGION, Group, Note, Place, Target};
use crate::reconcile::{Context, Stage, Task, other_tools};
use crate::rules::{CREATED, CREATOR, Gap, Terms};

/// A description from a listing is reused for this long. After that, the resource is described again.
const LISTING_MAX_AGE: Duration = Duration::from_secs(10);
/// A volume that was created within this time of its instance's launch counts as part of the launch, so its creator is
/// whoever launched the instance. A real launch creates its volumes within seconds.
const LAUNCH_WINDOW: TimeDelta = TimeDelta::minutes(2);

impl Type {
    pub fn is_managed_from(&self, place: &Place) -> bool {
        !self.taggable.is_global || place.region == GLOBAL_REGION
    }
}

/// Two rate limiters for each service: one for reads and one for writes. They are per service because all of a
/// service's resource types share AWS's rate limits.
#[derive(Default)]
pub struct Paces(RefCell<HashMap<&'static str, [Rc<Pace>; 2]>>);

impl Paces {
    fn of_reads(&self, kind: &Type) -> Rc<Pace> {
        self.0.borrow_mut().entry(kind.taggable.service).or_default()[0].clone()
    }

    pub fn of_writes(&self, kind: &Type) -> Rc<Pace> {
        self.0.borrow_mut().entry(kind.taggable.service).or_default()[1].clone()
    }
}

struct ListedDescription(Description, Instant);

pub struct Observer<'a> {
    context: &'a Context<'a>,
    port: &'a dyn Reads,
    family: &'a Family,
    kind: &'static Type,
    paces: &'a Paces,
}

impl<'a> Observer<'a> {
    pub fn new(context: &'a Context, port: &'a dyn Reads, family: &'a Family, paces: &'a Paces) -> Self {
        Self { context, port, family, kind: family.kind, paces }
    }

    pub async fn list(&self, parent: Option<&Group>, cursor: Option<String>) -> CallResult<Page<Target>> {
        if self.kind.taggable.is_global && !self.context.covers_global_types {
            return Ok(Page { items: Vec::new(), next: None });
        }
        let pace = self.paces.of_reads(self.kind);
        let asked = Instant::now();
        let page = pace.call(self.port.list_resources(self.kind, parent.map(|parent| &*parent.id), cursor)).await?;
        let launch = parent.and_then(|parent| parent.creation.as_ref());
        Ok(page.map(|(id, description)| match description {
            None => Target::named(id),
            Some(description) => Target {
                creation: launch.filter(|launch| self.came_with(launch, &description)).cloned(),
                listed: Some(Rc::new(ListedDescription(description, asked))),
                is_listed_with_tags: true,
                ..Target::named(id)
            },
        }))
    }

    fn came_with(&self, launch: &Creation, description: &Description) -> bool {
        let times = description.since.zip(launch.time);
        self.kind.comes_with_launch && times.is_none_or(|(own, launch)| (own - launch).abs() <= LAUNCH_WINDOW)
    }

    pub async fn observe(&self, tasks: &[Task<'_>]) -> Vec<Result<SeenResource, Note>> {
        if self.kind.taggable.is_global && !self.context.covers_global_types {
            let note = Note::Skipped(Skip::GlobalType);
            return tasks.iter().map(|_| Err(note.clone())).collect();
        }
        let mut found: HashMap<_, _> =
            tasks.iter().filter_map(|task| Some((task.target.id.clone(), self.cached_description(task)?))).collect();
        let failure = self.describe_the_rest(tasks, &mut found).await.err();
        let each = tasks.iter().map(|task| match (found.get(&task.target.id), &failure) {
            (Some(description), _) => self.seen(task, description.clone()),
            (None, Some(error)) => Err(error.clone().into()),
            (None, None) => Err(self.absence(task.stage)),
        });
        let mut all: Vec<_> = each.collect();
        for each in &mut all {
            if let Ok(seen) = each
                && let Err(error) = self.check_age(seen).await
            {
                *each = Err(error.into());
            }
        }
        self.find_parents(all.iter_mut().flatten().collect()).await;
        all
    }

    /// Forgets the creator named in the event if the resource turns out to be older than the event. CreateQueue, for
    /// example, succeeds even if the queue already exists, so its caller may not be the creator.
    async fn check_age(&self, seen: &mut SeenResource) -> CallResult<()> {
        let reads_creation = [CREATOR.name, CREATED.name].iter().any(|fact| self.family.rules.facts.contains(fact));
        if reads_creation && self.kind.can_be_created_again() && seen.tagged.creation.is_some() {
            let created = self.context.deadline.retry(|| self.port.created_at(self.kind, &seen.tagged.id)).await?;
            seen.tagged.check_creation(created);
        }
        Ok(())
    }

    pub async fn read_age(&self, seen: &mut SeenResource) {
        let created = match seen.description.created {
            Some(time) => Ok(Some(time)),
            None => self.context.deadline.retry(|| self.port.created_at(self.kind, &seen.tagged.id)).await,
        };
        seen.tagged.learn_age(self.context.terms, created);
    }

    fn cached_description(&self, task: &Task) -> Option<Description> {
        let listed = task.target.listed.as_ref().and_then(|listed| listed.downcast_ref());
        // If the listing said that the resource cannot be managed, reuse that description however old it is. Often the
        // listing is the only call that reveals this.
        if let Some(ListedDescription(description, time)) = listed
            && (description.state.is_some() || time.elapsed() < LISTING_MAX_AGE)
        {
            return Some(description.clone());
        }
        let is_read = |fact: &&str| self.kind.facts.contains(fact) && self.family.rules.facts.contains(fact);
        let tags_are_enough = self.family.parent.is_none() && !TYPE_SPECIFIC_FACTS.iter().any(is_read);
        task.indexed_tags()
            .filter(|_| tags_are_enough)
            .map(|tags| Description { tags: tags.clone(), ..Description::default() })
    }

    /// Describes the resources that are not in `found` yet. A resource that was just created may not be visible yet, so
    /// this retries with backoff while any such resource is missing.
    async fn describe_the_rest(&self, tasks: &[Task<'_>], found: &mut HashMap<String, Description>) -> CallResult<()> {
        let mut backoff = self.context.deadline.backoff();
        loop {
            let ids = tasks.iter().map(|task| &*task.target.id).filter(|id| !found.contains_key(*id));
            let described = self.describe(&ids.collect::<Vec<_>>()).await?;
            found.extend(described);
            let awaited = tasks.iter().any(|task| task.stage.is_just_created() && !found.contains_key(&task.target.id));
            if !awaited || !backoff.until_visible().await {
                return Ok(());
            }
        }
    }

    async fn describe(&self, ids: &[&str]) -> CallResult<Vec<(String, Description)>> {
        let pace = self.paces.of_reads(self.kind);
        let mut all = Vec::new();
        for batch in ids.chunks(self.kind.batch()) {
            all.extend(
                self.context.deadline.retry(|| pace.call(self.port.describe_resources(self.kind, batch))).await?,
            );
        }
        Ok(all)
    }

    fn absence(&self, stage: Stage) -> Note {
        if stage.is_just_created() || stage == Stage::CreationFollowUp && self.kind.is_slow_to_appear {
            return Note::NotVisible(CallError::new(self.kind.taggable.service, Fault::Gone, "it was not found"));
        }
        Note::Missing(Absence::NotInRegion("resource"))
    }

    fn seen(&self, task: &Task, description: Description) -> Result<SeenResource, Note> {
        if let Some(state) = description.state {
            return Err(Note::Skipped(Skip::Unmanageable(state.reason())));
        }
        let creation = self.creation(task.target, &description);
        let seen = SeenResource::new(self.kind, self.context.place, &task.target.id, description, creation);
        Ok(SeenResource { tagged: seen.tagged.for_task(task), ..seen })
    }

    /// Finds who created the resource, and when. A volume that was created by launching an instance has no CloudTrail
    /// record of its own, so the record of the launch is used instead.
    fn creation(&self, target: &Target, description: &Description) -> Option<Creation> {
        self.context.creation(self.kind.taggable.name, target).or_else(|| {
            let launch = self.context.history.get(&(self.kind.parent?.name, description.parent.clone()?))?;
            self.came_with(launch, description).then(|| launch.clone())
        })
    }

    async fn find_parents(&self, mut children: Vec<&mut SeenResource>) {
        let Some(family) = &self.family.parent else { return };
        for child in &mut children {
            if let Some(parent) = self.kind.parent_in_id(&child.tagged.id) {
                child.description.parent = Some(parent.into());
            }
        }
        let ids = children.iter().filter_map(|child| child.description.parent.as_deref());
        let ids = Vec::from_iter(ids.collect::<BTreeSet<_>>());
        let parents = Box::pin(Observer::new(self.context, self.port, family, self.paces).parents(&ids)).await;
        for child in children {
            match (&parents, &child.description.parent) {
                (_, None) => {}
                (Ok(parents), Some(id)) => {
                    let parent = parents.get(id).filter(|parent| !parent.only_shares_its_name(&child.description));
                    child.parent = parent.cloned().ok_or(Gap::NO_PARENT);
                    child.tagged.failures.extend(child.parent.iter().flat_map(|parent| parent.failures.clone()));
                }
                (Err(error), Some(_)) => {
                    child.parent = Err(Gap::READ_FAILED);
                    child.tagged.failures.push(error.clone());
                }
            }
        }
    }

    /// Reads the parents with these ids, and works out the tags that they will have. Deleted parents are left out.
    async fn parents(&self, ids: &[&str]) -> CallResult<HashMap<String, Rc<Parent>>> {
        let alive = self.describe(ids).await?.into_iter().filter(|(_, found)| found.state != Some(Unmanageable::Ended));
        let seen = alive.map(|(id, description)| {
            let creation = self.creation(&Target::named(&id), &description);
            let mut seen = SeenResource::new(self.kind, self.context.place, &id, description, creation);
            seen.tagged.learn_age(self.context.terms, Ok(seen.description.created));
            seen
        });
        let mut all: Vec<_> = seen.collect();
        self.find_parents(all.iter_mut().collect()).await;
        let planned = try_join_all(all.into_iter().map(|seen| self.plan_parent(seen))).await?;
        Ok(planned.into_iter().flatten().map(|parent| (parent.id.clone(), Rc::new(parent))).collect())
    }

    async fn plan_parent(&self, mut seen: SeenResource) -> CallResult<Option<Parent>> {
        let terms = self.context.terms;
        let rules = &self.family.rules;
        let word = self.kind.taggable.name;
        if let Some(reversal) = self.context.reversal(word, &seen.tagged.id)
            && !plan::apply_planned_undo(terms, rules, &mut seen, reversal)
        {
            self.read_backups_of_parent(&mut seen).await?;
            plan::apply_planned_undo(terms, rules, &mut seen, reversal);
        }
        let Some((parent, changes)) = self.as_parent(terms, &mut seen).await? else { return Ok(None) };
        if changes.is_empty() {
            return Ok(Some(parent));
        }
        // A child must not inherit a change that is left to another tool.
        let subject = (word, seen.tagged.id.as_str());
        let other_tools = other_tools::read(self.context, subject, &seen.tagged.arn, &Vec::from_iter(&changes)).await?;
        if other_tools.is_empty() {
            return Ok(Some(parent));
        }
        Ok(self.as_parent(&Terms { other_tools, ..terms.clone() }, &mut seen).await?.map(|(parent, _)| parent))
    }

    async fn as_parent(&self, terms: &Terms, seen: &mut SeenResource) -> CallResult<Option<(Parent, Vec<Change>)>> {
        if let Some(planned) = plan::as_parent(terms, &self.family.rules, seen) {
            return Ok(Some(planned));
        }
        // The backup guard may hold a change to the parent's tags. Read the backup settings that it needs, and plan again.
        self.read_backups_of_parent(seen).await?;
        Ok(plan::as_parent(terms, &self.family.rules, seen))
    }

    async fn read_backups_of_parent(&self, parent: &mut SeenResource) -> CallResult<()> {
        parent.tagged.read_backups(self.context).await;
        match &parent.tagged.backups {
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(()),
        }
    }
}
