//! A plan for one resource: its writes as data, with their order and what to do when one cannot be made.

use crate::model::{Assessment, Change, Note, Side, TagLimits};
use crate::rules::{BACKUPS, Backups, Evaluation, Resource, Subject, TagPlan, TagRules, TagWrite, Terms};

pub struct Plan<W> {
    pub steps: Vec<Step<W>>,
    pub notes: Vec<Note>,
    /// Facts that are too dear to read for every resource, and that this one turns out to need.
    pub wants: Vec<&'static str>,
    pub assessment: Option<Box<Assessment>>,
}

/// One call.
pub struct Step<W> {
    pub write: W,
    pub changes: Vec<Change>,
    pub repeat: Repeat,
    /// It is made only once the step before it has been. Steps that do not wait go side by side.
    pub waits: bool,
    /// It only stops harm, so it needs no one's approval.
    pub is_stop: bool,
    /// The part of it to make if the whole must wait, or if AWS refuses the whole.
    pub otherwise: Option<Box<Step<W>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    AsItIs,
    /// Also when AWS finds too many tags: for some seconds it may count those that were just removed.
    EvenIfFull,
    /// It replaces or creates something whole, so it rests on recent reads, and is planned again after any wait.
    AfterReading,
}

impl<W> Step<W> {
    pub fn new(write: W, changes: Vec<Change>, repeat: Repeat) -> Self {
        Self { write, changes, repeat, waits: false, is_stop: false, otherwise: None }
    }

    pub fn starts_deleting(&self) -> bool {
        self.changes.iter().any(|change| change.deletes_data)
    }
}

impl<W> Plan<W> {
    pub fn of_notes(notes: Vec<Note>) -> Self {
        Self { steps: Vec::new(), notes, wants: Vec::new(), assessment: None }
    }

    /// Adds the steps that carry out a tag plan. False if the tags do not fit, which a note then says.
    pub fn add_tags(&mut self, tags: TagPlan, limits: TagLimits, wrap: impl Fn(TagWrite) -> W) -> bool {
        let writes = match tags.writes(limits, &mut self.notes) {
            Ok(writes) => writes,
            Err(failure) => {
                self.notes.push(failure);
                return false;
            }
        };
        let mut follows_removal = false;
        for (index, (write, changes)) in writes.into_iter().enumerate() {
            let repeat = if follows_removal { Repeat::EvenIfFull } else { Repeat::AsItIs };
            follows_removal |= matches!(write, TagWrite::Remove(_));
            self.steps.push(Step { waits: index > 0, ..Step::new(wrap(write), changes, repeat) });
        }
        true
    }

    /// Holds the keys that a backup rests on, once the backups have been read. False if the tags will not be all
    /// that the rules say.
    pub fn spare_backups(&mut self, tags: &mut TagPlan, subject: &Subject, backups: Option<&Backups>) -> bool {
        let Some(backups) = backups else {
            self.wants.push(BACKUPS);
            return false;
        };
        let holds = tags.spare_backups(subject, backups);
        let is_whole = holds.is_empty();
        self.notes.extend(holds);
        is_whole
    }

    /// Once the steps for the tags are in, since they say what `apply` would mend.
    pub fn assess(&mut self, terms: &Terms, rules: &TagRules, evaluation: &Evaluation, resource: &impl Resource) {
        let after = || {
            let mut tags = evaluation.current.clone();
            for change in self.changes().filter(|change| change.is_of_tag() && !terms.dry_run) {
                match &change.after {
                    Side::Text(value) => tags.insert(change.key.clone(), value.clone()),
                    _ => tags.remove(&change.key),
                };
            }
            tags
        };
        self.assessment = Some(evaluation.assess(rules, resource, after).into());
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().flat_map(|step| &step.changes)
    }

    /// Cuts each step down to the largest part of it that is allowed, and says why.
    pub fn keeping(mut self, allowed: impl Fn(&Step<W>) -> bool, why: Note) -> Self {
        let largest_part = |mut step: Step<W>| {
            while !allowed(&step) {
                step = *step.otherwise?;
            }
            Some(step)
        };
        self.steps = self.steps.into_iter().filter_map(largest_part).collect();
        self.notes.push(why);
        self
    }
}
