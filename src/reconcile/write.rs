//! Carries out plans for one resource. Every write of every kind passes through `Writer::call`.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::Level;

use super::{Context, Kind, Look, Plan, Repeat, Step};
use crate::calls::{Backoff, CallError, CallResult, Fault, RECENT};
use crate::log;
use crate::model::{Change, Note};

pub enum Next {
    Done(Vec<Note>),
    Again(Look),
}

pub struct Writer<'a, K: Kind> {
    kind: &'a K,
    context: &'a Context<'a>,
    port: &'a K::Writes,
    id: &'a str,
    /// How old the reads behind the plan may be.
    pub read_at: Instant,
    pub made: Vec<Change>,
    /// Sent, with no reply that says whether they were made.
    unsure: Vec<Change>,
    /// Whether a deletion may start, once that has been found out.
    may_start: Option<Result<(), Note>>,
    backoff: Backoff,
}

/// What came of steps that wait for one another.
#[derive(Default)]
struct Tried {
    made: Vec<Change>,
    unsure: Vec<Change>,
    created: Option<String>,
    errors: Vec<(CallError, Repeat)>,
    /// The failure that a deletion had to wait for.
    blocked_by: Option<CallError>,
}

impl<'a, K: Kind> Writer<'a, K> {
    pub fn new(kind: &'a K, context: &'a Context, port: &'a K::Writes, id: &'a str, read_at: Instant) -> Self {
        let backoff = context.deadline.backoff();
        Self { kind, context, port, id, read_at, made: Vec::new(), unsure: Vec::new(), may_start: None, backoff }
    }

    pub fn rehearse(&mut self, plan: Plan<K::Write>) -> Vec<Note> {
        self.made.extend(plan.steps.into_iter().flat_map(|step| step.changes));
        plan.notes
    }

    /// A deletion starts only while the table that asks for it is the stored one.
    pub async fn without_unsafe_starts(&mut self, plan: Plan<K::Write>) -> Plan<K::Write> {
        if !plan.steps.iter().any(Step::starts_deleting) {
            return plan;
        }
        if self.may_start.is_none() {
            self.may_start = Some(self.context.supervisor.check_table().await);
        }
        match self.may_start.clone() {
            Some(Err(why)) => plan.keeping(|step| !step.starts_deleting(), why),
            _ => plan,
        }
    }

    pub async fn carry_out(&mut self, plan: Plan<K::Write>, seen: &K::Seen) -> Next {
        if plan.steps.iter().any(|step| self.is_stale_for(step)) {
            return Next::Again(Look::Afresh);
        }
        self.confirm(&plan);
        let chains = plan.steps.chunk_by(|_, next| next.waits).map(|chain| self.follow(chain, seen));
        let (mut errors, mut created) = (Vec::new(), None);
        for tried in join_all(chains).await {
            self.made.extend(tried.made);
            self.unsure.extend(tried.unsure);
            errors.extend(tried.errors);
            created = created.or(tried.created);
            if let Some(error) = tried.blocked_by {
                // If there is another round, the stops must not wait for the same failure again.
                self.may_start = Some(Err(error.into()));
            }
        }
        if let Some(id) = created {
            return Next::Again(Look::Created(id));
        }
        if self.waits_to_try_again(&errors).await {
            return Next::Again(Look::Afresh);
        }
        let failures = errors.into_iter().map(|(error, _)| match error.fault {
            Fault::Gone => Note::NotVisible(error),
            _ => error.into(),
        });
        Next::Done(plan.notes.into_iter().chain(failures).collect())
    }

    fn is_stale_for(&self, step: &Step<K::Write>) -> bool {
        step.repeat == Repeat::AfterReading && self.read_at.elapsed() > RECENT
    }

    /// A write whose reply was lost has happened if a plan from whole reads needs it no more.
    fn confirm(&mut self, plan: &Plan<K::Write>) {
        let unsure = std::mem::take(&mut self.unsure);
        if !plan.notes.iter().any(|note| matches!(note, Note::CallFailed(_))) {
            let is_needed =
                |sent: &Change| plan.changes().any(|due| (due.subject, &due.key) == (sent.subject, &sent.key));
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

    async fn follow(&self, chain: &[Step<K::Write>], seen: &K::Seen) -> Tried {
        let mut tried = Tried::default();
        for whole in chain {
            let mut next = Some(whole);
            if let Some((error, _)) = tried.errors.first() {
                tried.blocked_by = whole.starts_deleting().then(|| error.clone());
                next = whole.otherwise.as_deref();
            }
            while let Some(step) = next.take() {
                if self.is_stale_for(step) {
                    tried.errors.push((CallError::too_slow(), step.repeat));
                    break;
                }
                match self.call(step, seen).await {
                    Ok(created) => {
                        let key = |change: &Change| created.clone().unwrap_or_else(|| change.key.clone());
                        tried
                            .made
                            .extend(step.changes.iter().map(|change| Change { key: key(change), ..change.clone() }));
                        tried.created = created;
                    }
                    Err(error) => {
                        match error.fault {
                            Fault::Invalid => next = step.otherwise.as_deref(),
                            Fault::Transient => tried.unsure.extend_from_slice(&step.changes),
                            _ => {}
                        }
                        tried.errors.push((error, step.repeat));
                    }
                }
            }
        }
        tried
    }

    async fn call(&self, step: &Step<K::Write>, seen: &K::Seen) -> CallResult<Option<String>> {
        let write = async || match self.kind.write(self.context, self.port, seen, &step.write).await {
            Err(error) if error.fault == Fault::Full && step.repeat == Repeat::EvenIfFull => {
                Err(CallError { fault: Fault::Throttled, ..error })
            }
            result => result,
        };
        let result = match step.repeat {
            Repeat::AfterReading => self.context.deadline.once(write()).await,
            Repeat::AsItIs | Repeat::EvenIfFull => self.context.deadline.retry(&write).await,
        };
        self.log(&step.changes, result.as_ref().err());
        result
    }

    /// With enough to put the write back. One that failed is logged too: it may have happened.
    fn log(&self, changes: &[Change], error: Option<&CallError>) {
        for part in log::parts(changes) {
            let by_key =
                |field: fn(&Change) -> Value| part.iter().map(|each| (&each.key, field(each))).collect::<Value>();
            let mut line = json!({
                "type": self.kind.spec().word,
                "id": self.id,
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
