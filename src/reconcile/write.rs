//! Carries out plans for one resource. Every write of every kind goes through `Writer::call`. That function takes an
//! `Intent`, so a change cannot be written before it has been recorded in the journal.

use std::cell::Cell;

use futures_util::future::{join, join_all};
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::Level;

use super::disputes::contested_keys;
use super::recording::Intent;
use super::refusals::RefusedCall;
use super::{Kind, Plan, ReadContext, Repeat, Reread, Step, Task};
use crate::calls::{Backoff, CallError, CallResult, Fault, RECENT};
use crate::log;
use crate::model::{Change, Creation, Note, WriteResult};

/// The loop's next action after a plan has been carried out.
pub enum Next {
    Done(Vec<Note>),
    /// Read the resource again, and then plan again.
    Again(Reread),
    /// Plan again without changing these tag keys, because someone else keeps changing them back.
    Without(Vec<String>),
    /// Plan again without the keys that AWS refuses.
    Refused(RefusedCall),
}

pub struct Writer<'a, K: Kind> {
    kind: &'a K,
    context: &'a ReadContext<'a, K>,
    port: &'a K::Writes,
    task: &'a Task<'a>,
    /// When the resource was read for the current plan.
    pub read_at: Instant,
    /// The changes made so far. In a dry run, the changes that would be made.
    pub made: Vec<Change>,
    /// Changes that were sent to AWS, but may or may not have been made, for example because the call timed out.
    unsure: Vec<Change>,
    /// Whether steps that start deleting data may run. An `Err` holds the reason to skip them. This is `None` until a
    /// plan has such a step.
    may_start_deleting: Option<Result<(), Note>>,
    creation: Option<Creation>,
    backoff: Backoff,
}

/// The results of one chain of steps, in which each step waits for the one before.
#[derive(Default)]
struct ChainResult {
    made: Vec<Change>,
    unsure: Vec<Change>,
    created: Option<String>,
    errors: Vec<(CallError, Repeat)>,
    /// Set if a step that would start deleting data was skipped because an earlier step failed. This is the earlier
    /// step's error.
    blocked_by: Option<CallError>,
    refused_tags: Option<RefusedCall>,
}

impl<'a, K: Kind> Writer<'a, K> {
    pub fn new(
        kind: &'a K,
        context: &'a ReadContext<'a, K>,
        port: &'a K::Writes,
        task: &'a Task,
        read_at: Instant,
    ) -> Self {
        let backoff = context.deadline.backoff();
        Self {
            kind,
            context,
            port,
            task,
            read_at,
            made: Vec::new(),
            unsure: Vec::new(),
            may_start_deleting: None,
            creation: None,
            backoff,
        }
    }

    /// For a dry run: counts the plan's changes as made, without calling AWS.
    pub fn rehearse(&mut self, plan: Plan<K::Write>) -> Vec<Note> {
        self.made.extend(plan.steps.into_iter().flat_map(|step| step.changes));
        plan.notes
    }

    /// If a newer table has been stored, keeps only the steps that prevent harm. Without this check, a long invocation
    /// could go on applying the old table. An undo of the old table could then miss those late writes.
    pub async fn unless_the_table_changed(&self, plan: Plan<K::Write>) -> Plan<K::Write> {
        if plan.steps.iter().any(|step| !step.is_stop) && self.context.hooks.table_was_replaced().await {
            return plan.only_stops(Note::TableChanged);
        }
        plan
    }

    /// Before any step starts deleting data, checks that the rules table has not been replaced. If it has, or if the
    /// check fails, drops those steps.
    pub async fn without_unsafe_starts(&mut self, plan: Plan<K::Write>) -> Plan<K::Write> {
        if !plan.steps.iter().any(Step::starts_deleting) {
            return plan;
        }
        if self.may_start_deleting.is_none() {
            self.may_start_deleting = Some(self.context.hooks.check_table().await);
        }
        match self.may_start_deleting.clone() {
            Some(Err(why)) => plan.keeping(|step| !step.starts_deleting(), why),
            _ => plan,
        }
    }

    pub async fn carry_out(&mut self, plan: Plan<K::Write>, seen: &K::Seen) -> Next {
        if plan.steps.iter().any(|step| self.is_stale_for(step)) {
            return Next::Again(Reread::Everything);
        }
        self.confirm_unsure_changes(&plan);
        self.creation.clone_from(&plan.creation);
        let intent = match self.record_and_find_contested(&plan).await {
            Ok((intent, contested)) if contested.is_empty() => intent,
            Ok((intent, contested)) => {
                intent.learn((0, usize::MAX), WriteResult::NotMade, None);
                self.conclude(intent).await;
                return Next::Without(contested);
            }
            Err(error) => return Next::Done(plan.notes.into_iter().chain([unrecorded(error).into()]).collect()),
        };
        let mut errors = Vec::new();
        let mut created = None;
        let mut first = 0;
        let chains = plan.steps.chunk_by(|_, next| next.waits).map(|chain| {
            let running = self.run_chain(chain, seen, (&intent, first));
            first += chain.iter().map(|step| step.changes.len()).sum::<usize>();
            running
        });
        let all_tried = join_all(chains).await;
        self.conclude(intent).await;
        let mut refused_tags = None;
        for tried in all_tried {
            refused_tags = refused_tags.or(tried.refused_tags);
            self.made.extend(tried.made);
            self.unsure.extend(tried.unsure);
            errors.extend(tried.errors);
            created = created.or(tried.created);
            if let Some(error) = tried.blocked_by {
                // A failed step blocked a step that starts deleting data. Leave the deletion out of later plans for
                // this resource, because the same step would block it again. That would also block any harm-preventing
                // change in the same call as the deletion.
                self.may_start_deleting = Some(Err(error.into()));
            }
        }
        if let Some(id) = created {
            return Next::Again(Reread::Created(id));
        }
        if let Some(call) = refused_tags {
            return Next::Refused(call);
        }
        if self.waits_to_try_again(&errors).await {
            return Next::Again(Reread::Everything);
        }
        let failures = errors.into_iter().map(|(error, _)| match error.fault {
            Fault::Gone => Note::NotVisible(error),
            _ => error.into(),
        });
        Next::Done(plan.notes.into_iter().chain(failures).collect())
    }

    fn subject(&self) -> (&'static str, &'a str) {
        (self.kind.spec().word, &self.task.target.id)
    }

    /// Records the plan's changes in the journal, and finds the plan's tag keys that someone else keeps changing back.
    /// The two calls run concurrently to save a round trip.
    async fn record_and_find_contested(&self, plan: &Plan<K::Write>) -> CallResult<(Intent, Vec<String>)> {
        let may_be_contested = !self.task.stage.is_just_created() && self.context.undoing.is_none();
        let contested =
            contested_keys(self.context, self.subject(), plan.changes().filter(|_| may_be_contested).collect());
        let (intent, contested) = join(self.record(plan.changes()), contested).await;
        Ok((intent?, contested?))
    }

    async fn record(&self, changes: impl Iterator<Item = &Change>) -> CallResult<Intent> {
        Intent::record(self.context, self.subject(), self.task.run, self.creation.as_ref(), changes).await
    }

    async fn conclude(&self, intent: Intent) {
        if let Err(error) = intent.conclude(self.context).await {
            tracing::warn!("a write's result could not be recorded, so the journal shows it as possibly made: {error}");
        }
    }

    fn is_stale_for(&self, step: &Step<K::Write>) -> bool {
        step.repeat == Repeat::AfterReading && self.read_at.elapsed() > RECENT
    }

    /// Works out which changes in `self.unsure` were made. A change counts as made if the new plan no longer needs it.
    /// If a read failed, the plan may be incomplete, so none of them counts as made.
    fn confirm_unsure_changes(&mut self, plan: &Plan<K::Write>) {
        let unsure = std::mem::take(&mut self.unsure);
        if !plan.notes.iter().any(|note| matches!(note, Note::CallFailed(_))) {
            let is_needed = |sent: &Change| {
                plan.changes().any(|planned| (planned.subject, &planned.key) == (sent.subject, &sent.key))
            };
            self.made.extend(unsure.into_iter().filter(|sent| !is_needed(sent)));
        }
    }

    async fn waits_to_try_again(&mut self, errors: &[(CallError, Repeat)]) -> bool {
        if errors.iter().any(|(error, _)| error.fault == Fault::Gone) {
            return self.backoff.until_visible().await;
        }
        match errors.iter().rfind(|(_, repeat)| *repeat == Repeat::AfterReading) {
            Some((error, _)) => self.backoff.after(error).await,
            None => false,
        }
    }

    /// Runs a chain of steps in order. If a step fails, the steps in its `otherwise` may run instead. `intent` is the
    /// journal's record of all the planned changes, and `first` is the position of this chain's first change in it.
    async fn run_chain(
        &self,
        chain: &[Step<K::Write>],
        seen: &K::Seen,
        (intent, mut first): (&Intent, usize),
    ) -> ChainResult {
        let mut tried = ChainResult::default();
        for whole in chain {
            intent.learn((first, whole.changes.len()), WriteResult::NotMade, None);
            let mut part = match tried.errors.first() {
                Some((error, _)) => {
                    if whole.starts_deleting() {
                        tried.blocked_by = Some(error.clone());
                    }
                    whole.otherwise.as_deref()
                }
                None => self.attempt(whole, seen, (intent, first), &mut tried).await,
            };
            first += whole.changes.len();
            while let Some(step) = part.take() {
                match self.record(step.changes.iter()).await {
                    Ok(intent) => {
                        intent.learn((0, step.changes.len()), WriteResult::NotMade, None);
                        part = self.attempt(step, seen, (&intent, 0), &mut tried).await;
                        self.conclude(intent).await;
                    }
                    Err(error) => tried.errors.push((unrecorded(error), Repeat::AsItIs)),
                }
            }
        }
        tried
    }

    /// Runs one step. If AWS rejects the step as invalid, returns the smaller step to try instead, if there is one.
    async fn attempt<'s>(
        &self,
        step: &'s Step<K::Write>,
        seen: &K::Seen,
        record: (&Intent, usize),
        tried: &mut ChainResult,
    ) -> Option<&'s Step<K::Write>> {
        let result =
            if self.is_stale_for(step) { Err(CallError::too_slow()) } else { self.call(step, seen, record).await };
        let error = match result {
            Ok(created) => {
                let key = |change: &Change| created.clone().unwrap_or_else(|| change.key.clone());
                tried.made.extend(step.changes.iter().map(|change| Change { key: key(change), ..change.clone() }));
                tried.created = created;
                return None;
            }
            Err(error) => error,
        };
        if error.fault == Fault::Transient && error != CallError::too_slow() {
            tried.unsure.extend_from_slice(&step.changes);
        }
        let part = step.otherwise.as_deref().filter(|_| error.fault == Fault::Invalid);
        if let Some(call) = self.as_refused_tags(step, &error) {
            tried.refused_tags = Some(call);
        }
        tried.errors.push((error, step.repeat));
        part
    }

    /// Returns a `RefusedCall` if AWS may have refused this step because of one tag key. That is possible when the step
    /// changes only tags, and the error is "denied" or "invalid".
    fn as_refused_tags(&self, step: &Step<K::Write>, error: &CallError) -> Option<RefusedCall> {
        if !matches!(error.fault, Fault::Denied | Fault::Invalid) || !step.changes.iter().all(Change::is_of_tag) {
            return None;
        }
        let mut keys: Vec<String> = step.changes.iter().map(|change| change.key.clone()).collect();
        let marker = self.context.terms.owner.marker_key();
        let suspect_marker = keys.extract_if(.., |key| *key == marker).next();
        (!keys.is_empty()).then(|| RefusedCall { keys, error: error.clone(), suspect_marker })
    }

    async fn call(
        &self,
        step: &Step<K::Write>,
        seen: &K::Seen,
        (intent, first): (&Intent, usize),
    ) -> CallResult<Option<String>> {
        // Counts the attempts that may have taken effect. Each attempt is counted before it is sent, in case the
        // deadline cuts it off, and is subtracted again if AWS clearly refuses it.
        let in_doubt = Cell::new(0);
        let write = async || {
            in_doubt.update(|count| count + 1);
            let error = match self.kind.write(self.context, self.port, seen, &step.write).await {
                Ok(created) => return Ok(created),
                Err(error) => error,
            };
            in_doubt.update(|count| count - usize::from(error.fault != Fault::Transient));
            let waits_for_room = error.fault == Fault::Full && step.repeat == Repeat::EvenIfFull;
            Err(if waits_for_room { CallError { fault: Fault::Throttled, ..error } } else { error })
        };
        let result = match step.repeat {
            Repeat::AfterReading => self.context.deadline.once(write()).await,
            Repeat::AsItIs | Repeat::EvenIfFull => self.context.deadline.retry(&write).await,
        };
        let changes = (first, step.changes.len());
        match &result {
            Ok(created) => intent.learn(changes, WriteResult::Made, created.as_deref()),
            Err(_) if in_doubt.get() > 0 => intent.learn(changes, WriteResult::Unknown, None),
            Err(_) => {}
        }
        self.log(&step.changes, result.as_ref().err());
        result
    }

    /// Logs a write in enough detail to reverse it. A failed write is logged too, because it may have taken effect.
    fn log(&self, changes: &[Change], error: Option<&CallError>) {
        for part in log::parts(changes) {
            let by_key =
                |field: fn(&Change) -> Value| part.iter().map(|each| (&each.key, field(each))).collect::<Value>();
            let mut line = json!({
                "type": self.kind.spec().word,
                "id": self.task.target.id,
                "account_id": self.context.place.account_id,
                "region": self.context.place.region,
                "kind": part.first().map(|change| change.subject),
                "before": by_key(|change| json!(change.before)),
                "after": by_key(|change| json!(change.after)),
                "rule": by_key(|change| json!(change.rule)),
                "rules_version": self.context.rules_version,
            });
            if let Some(error) = error {
                line["error"] = error.to_string().into();
            }
            log::line(Level::INFO, if error.is_some() { "write failed" } else { "write" }, line);
        }
    }
}

/// Converts an error from writing to the journal into the error to report for the resource. A "not found" here means
/// that the journal's DynamoDB table is missing. It becomes `Fault::Invalid`, so that it is not taken to mean that the
/// resource is gone.
fn unrecorded(error: CallError) -> CallError {
    let cause = format!("{}; the change was skipped, because the journal must record it first", error.cause);
    CallError { fault: if error.fault == Fault::Gone { Fault::Invalid } else { error.fault }, cause, ..error }
}
