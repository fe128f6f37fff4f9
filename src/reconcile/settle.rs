//! The loop for one resource: plan, drop the steps that are not allowed, write, and repeat if a new plan is needed.

use std::borrow::Cow;

use tokio::time::Instant;

use super::refusals::KeySearch;
use super::write::{Next, Writer};
use super::{Kind, Plan, ReadContext, Reread, Task, disputes, other_tools};
use crate::calls::CallResult;
use crate::model::terraform::SourceEdits;
use crate::model::{Assessment, Note};
use crate::rules::Terms;

pub struct ResourceRun<'a, K: Kind> {
    kind: &'a K,
    reading: &'a ReadContext<'a, K>,
    task: &'a Task<'a>,
    pub writer: Writer<'a, K>,
    /// The table's settings, plus the tag keys that later plans must leave alone, because AWS refused them or because
    /// someone else keeps changing them back.
    terms: Cow<'a, Terms>,
    contested_keys: Vec<String>,
    refusals: KeySearch,
    /// Whether `terms.other_tools` could be read. `None` until a plan needs it.
    other_tools_read: Option<CallResult<()>>,
    pub source_edits: Option<Box<SourceEdits>>,
    /// The result of checking the resource against the table's requirements, copied from the latest plan.
    pub assessment: Option<Box<Assessment>>,
    /// Describes a change by someone else that may have been overwritten, such as a lifecycle rule that they added.
    /// Copied from the latest plan.
    lost_change: Option<String>,
}

enum AfterWriting {
    Done(Vec<Note>),
    PlanAgain,
    ReadAndPlanAgain(Reread),
}

impl<'a, K: Kind> ResourceRun<'a, K> {
    pub fn new(
        kind: &'a K,
        reading: &'a ReadContext<'a, K>,
        port: &'a K::Writes,
        task: &'a Task<'a>,
        read_at: Instant,
    ) -> Self {
        Self {
            kind,
            reading,
            task,
            writer: Writer::new(kind, reading, port, task, read_at),
            terms: Cow::Borrowed(reading.terms),
            contested_keys: Vec::new(),
            refusals: KeySearch::default(),
            other_tools_read: None,
            source_edits: None,
            assessment: None,
            lost_change: None,
        }
    }

    /// Plans and writes until the resource needs nothing more, and returns the notes to report. Returns `Err` with a
    /// single note if the resource could not be read or the run was interrupted.
    pub async fn settle(&mut self, seen: Result<K::Seen, Note>) -> Result<Vec<Note>, Note> {
        if self.reading.hooks.is_stopped() {
            return Err(Note::Interrupted);
        }
        let mut seen = seen?;
        loop {
            let plan = self.plan(&seen);
            if !plan.wants.is_empty() {
                seen = self.kind.observe_again(self.reading, self.task, seen, Reread::ExtraFacts(plan.wants)).await?;
                continue;
            }
            if self.learns_of_other_tools(&plan).await {
                continue;
            }
            let plan = self.filter(plan);
            if self.task.dry_run {
                return Ok(self.writer.rehearse(plan));
            }
            match self.write(plan, &seen).await {
                AfterWriting::Done(notes) => return Ok(self.with_final_notes(notes).await),
                AfterWriting::PlanAgain => {}
                AfterWriting::ReadAndPlanAgain(reread) => {
                    seen = self.kind.observe_again(self.reading, self.task, seen, reread).await?;
                    self.writer.read_at = Instant::now();
                }
            }
        }
    }

    fn subject(&self) -> (&'static str, &'a str) {
        (self.kind.spec().word, &self.task.target.id)
    }

    fn plan(&self, seen: &K::Seen) -> Plan<K::Write> {
        let rules = self.reading.rules;
        let (word, id) = self.subject();
        if let Some(all) = self.reading.answers {
            let answers = all.get(&(self.reading.place.clone(), word, id.into())).cloned().unwrap_or_default();
            return self.kind.plan_fill(&self.terms, rules, seen, &answers);
        }
        if self.reading.undoing.is_none() {
            return self.kind.plan(&self.terms, rules, seen);
        }
        match self.reading.reversal(word, id) {
            Some(reversal) => self.kind.plan_undo(&self.terms, rules, seen, reversal).into_undo_of(reversal),
            None => Plan::of_notes(Vec::new()),
        }
    }

    /// Reads what other tools do to the resource, the first time that a plan makes this matter. Returns true if that
    /// calls for a new plan. An undo does not ask, because it puts back what was there before.
    async fn learns_of_other_tools(&mut self, plan: &Plan<K::Write>) -> bool {
        let checks = plan.assessment.iter().flat_map(|assessment| &assessment.checks);
        let has_a_finding = self.reading.is_audit && checks.into_iter().any(|check| check.breach.is_some());
        let is_needed = self.other_tools_read.is_none()
            && self.reading.undoing.is_none()
            && (plan.wants_a_change() || has_a_finding);
        let Some(taggable) = self.kind.spec().taggable.filter(|_| is_needed) else { return false };
        let arn = taggable.arn(self.reading.place, &self.task.target.id);
        let read = other_tools::read(self.reading, self.subject(), &arn, &Vec::from_iter(plan.changes())).await;
        self.other_tools_read = Some(read.as_ref().map(drop).map_err(Clone::clone));
        let Some(found) = read.ok().filter(|found| !found.is_empty()) else { return false };
        self.terms.to_mut().other_tools = found;
        true
    }

    /// Drops the steps that may not run now. If the user did not approve the plan, or if changes to this resource must
    /// wait (see `RunHooks::only_stops`), only the steps that prevent harm are kept.
    fn filter(&mut self, mut plan: Plan<K::Write>) -> Plan<K::Write> {
        self.assessment = plan.assessment.take();
        self.lost_change = plan.lost_change.take();
        self.source_edits = plan.source_edits.take();
        if let Some(Err(error)) = &self.other_tools_read {
            plan = plan.only_stops(Note::CallFailed(error.clone()));
        }
        if let Some(approval) = self.task.approval {
            plan = approval.filter(self.reading.context, self.subject(), plan);
        }
        match self.reading.hooks.only_stops(&self.task.target.id) {
            Some(why) => plan.only_stops(why),
            None => plan,
        }
    }

    async fn write(&mut self, plan: Plan<K::Write>, seen: &K::Seen) -> AfterWriting {
        let plan = self.writer.unless_the_table_changed(plan).await;
        let plan = self.writer.without_unsafe_starts(plan).await;
        let made_before = self.writer.made.len();
        match self.writer.carry_out(plan, seen).await {
            Next::Again(reread) => return AfterWriting::ReadAndPlanAgain(reread),
            Next::Without(keys) => {
                self.terms.to_mut().kept_keys.extend_from_slice(&keys);
                self.contested_keys.extend(keys);
                return AfterWriting::PlanAgain;
            }
            Next::Done(notes) if !self.refusals.has_untried_keys() => return AfterWriting::Done(notes),
            Next::Done(_) => {}
            Next::Refused(call) => self.refusals.learn(call),
        }
        // AWS has refused some tags, so plan again to try the next key. The new plan leaves alone the refused keys and
        // the keys that are still waiting for their turn.
        self.terms.to_mut().kept_keys = [self.contested_keys.clone(), self.refusals.keys_to_keep()].concat();
        if self.writer.made.len() > made_before {
            AfterWriting::ReadAndPlanAgain(Reread::Everything)
        } else {
            AfterWriting::PlanAgain
        }
    }

    async fn with_final_notes(&mut self, mut notes: Vec<Note>) -> Vec<Note> {
        let marker_was_written = self.writer.made.iter().any(|change| self.reading.is_marker(change));
        notes.extend(std::mem::take(&mut self.refusals).failures(marker_was_written));
        notes.extend(self.contested_keys.drain(..).map(Note::Contested));
        // This check comes last, because the write that was just made may be the one that overwrote someone else's.
        if let Some((theirs, lost)) = self.task.target.their_write.as_ref().zip(self.lost_change.as_ref()) {
            notes.extend(disputes::lost_race(self.reading, self.subject(), theirs, lost).await);
        }
        notes
    }
}
