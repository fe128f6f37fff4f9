//! A plan for one resource: its writes as data, with their order and what to do when one cannot be made.

use crate::model::{Assessment, Change, Creation, Note, TagLimits};
use crate::rules::{TagPlan, TagWrite};

pub struct Plan<W> {
    pub steps: Vec<Step<W>>,
    pub notes: Vec<Note>,
    /// Facts that are too dear to read for every resource, and that this one turns out to need.
    pub wants: Vec<&'static str>,
    pub assessment: Option<Box<Assessment>>,
    /// The resource's creation, if it is known. The journal records it.
    pub creation: Option<Creation>,
    /// If the event told of someone else's write, and the resource no longer shows it: what is missing.
    pub lost_change: Option<String>,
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
        Self { steps: Vec::new(), notes, wants: Vec::new(), assessment: None, creation: None, lost_change: None }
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

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().flat_map(|step| &step.changes)
    }

    /// Leaves only the changes that stop a deletion. If that drops anything, it says why.
    pub fn only_stops(self, why: Note) -> Self {
        if self.steps.iter().all(|step| step.is_stop) { self } else { self.keeping(|step| step.is_stop, why) }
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
