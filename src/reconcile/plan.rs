//! The plan for one resource: the writes to make, their order, and what to do if a write cannot be made.

use crate::model::terraform::SourceEdits;
use crate::model::{Assessment, Change, Creation, Note, TagLimits};
use crate::rules::{TagPlan, TagWrite};

/// The writes that one resource needs, and the notes to report. `W` is the kind's `Kind::Write`.
pub struct Plan<W> {
    pub steps: Vec<Step<W>>,
    pub notes: Vec<Note>,
    /// Facts that this plan needs, but that cost too much to read for every resource. If there are any, the loop reads
    /// them and plans again.
    pub wants: Vec<&'static str>,
    /// The result of checking the resource against the table's requirements, such as `require_tags`, for the audit.
    pub assessment: Option<Box<Assessment>>,
    /// The changes that are left to Terraform's source.
    pub source_edits: Option<Box<SourceEdits>>,
    /// Who created the resource and when, if that is known. The journal records it.
    pub creation: Option<Creation>,
    /// Set if the event reported a write by someone else, and that write may have been overwritten since. The text
    /// describes what was lost, such as a lifecycle rule.
    pub lost_change: Option<String>,
}

/// One write call in a plan.
pub struct Step<W> {
    pub write: W,
    /// The changes that the call makes, for the report and the journal.
    pub changes: Vec<Change>,
    pub repeat: Repeat,
    /// True if this step must wait for the previous step to succeed. Steps that do not wait run concurrently.
    pub waits: bool,
    /// True if this step does nothing but prevent harm, for example by disabling a lifecycle rule that deletes objects.
    /// The code calls such a step a "stop". It needs no approval, and runs even when the other steps may not.
    pub is_stop: bool,
    /// A fallback that makes only some of this step's changes. It runs instead of this step in three cases: this step
    /// is not allowed yet, an earlier step in its chain failed, or AWS rejects this step as invalid.
    pub otherwise: Option<Box<Step<W>>>,
}

/// How a step is retried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// Repeat the same call after throttling or a transient error.
    AsItIs,
    /// Like `AsItIs`, but also retry if AWS says that there are too many tags. For some seconds, AWS may still count
    /// tags that an earlier step removed.
    EvenIfFull,
    /// Do not resend the call. Read the resource and plan again instead. This is for calls that create something or
    /// replace a whole configuration, where acting on an old read could create a duplicate or overwrite newer changes.
    AfterReading,
}

impl<W> Step<W> {
    pub fn new(write: W, changes: Vec<Change>, repeat: Repeat) -> Self {
        Self { write, changes, repeat, waits: false, is_stop: false, otherwise: None }
    }

    /// True if this step makes AWS start deleting objects or snapshots, or delete more of them.
    pub fn starts_deleting(&self) -> bool {
        self.changes.iter().any(|change| change.deletes_data)
    }
}

impl<W> Plan<W> {
    pub fn of_notes(notes: Vec<Note>) -> Self {
        Self {
            steps: Vec::new(),
            notes,
            wants: Vec::new(),
            assessment: None,
            source_edits: None,
            creation: None,
            lost_change: None,
        }
    }

    /// Adds the steps that carry out a tag plan. If the resource would have too many tags, adds a note instead and
    /// returns false.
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

    /// True if the plan changes something, or would if nothing stood in its way.
    pub fn wants_a_change(&self) -> bool {
        !self.steps.is_empty() || self.notes.iter().any(|note| matches!(note, Note::Held(_) | Note::Impossible(_)))
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().flat_map(|step| &step.changes)
    }

    /// Keeps only the steps that prevent harm (see `Step::is_stop`). If that drops anything, `why` is added to the
    /// notes.
    pub fn only_stops(self, why: Note) -> Self {
        if self.steps.iter().all(|step| step.is_stop) { self } else { self.keeping(|step| step.is_stop, why) }
    }

    /// Replaces each step that is not allowed with its first allowed fallback (`Step::otherwise`), or drops the step if
    /// it has none. Adds `why` to the notes.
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
