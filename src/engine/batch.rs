//! Handles an SQS batch. If a message fails, the later messages in its FIFO message group are returned to the queue
//! without being run. Other groups carry on.

use std::cell::RefCell;
use std::collections::HashSet;

use aws_lambda_events::sqs::SqsEvent;
use serde::Deserialize;
use serde_json::Value;

use super::job::Job;
use super::results::Results;
use super::{Engine, Input, Invocation, PayloadError, Request, queue};
use crate::model::{Note, Obstacle, Outcome, Report};

#[derive(Clone, Debug)]
pub struct QueueItem {
    pub id: String,
    pub group: Option<String>,
    pub body: String,
}

/// Returns the messages of an SQS batch. None if the payload is not a batch.
pub fn items(payload: &Value) -> Option<Result<Vec<QueueItem>, PayloadError>> {
    payload.get("Records")?;
    let records = SqsEvent::deserialize(payload).ok().and_then(|event| {
        let items = event.records.into_iter().map(|mut record| {
            Some(QueueItem {
                id: record.message_id?,
                group: record.attributes.remove("MessageGroupId"),
                body: record.body?,
            })
        });
        items.collect()
    });
    let fix = "each record needs a `messageId` and a `body`; other services' records are not accepted";
    Some(match payload.get("dry_run") {
        Some(_) => {
            Err(PayloadError::new(Some("dry_run"), "a batch takes no `dry_run`", "put it in each message's body"))
        }
        None => records.ok_or_else(|| PayloadError::new(Some("Records"), "its records are not from SQS", fix)),
    })
}

/// The body of a queue message. It is usually a job that tagwright queued, but a user may also send an event or a
/// manual payload to the queue.
pub enum Body {
    Jobs(Vec<Job>),
    Payload(Box<Request>),
}

impl Engine {
    pub fn read_message(&self, body: &str, item: usize) -> Result<Body, String> {
        let json: Value = serde_json::from_str(body).map_err(|error| format!("it is not JSON ({error})"))?;
        // A job has a `version`, but so does an EventBridge event. Only the event has a `detail-type`.
        let is_a_job = json.get("work").is_some() || json.get("version").is_some() && json.get("detail-type").is_none();
        if is_a_job {
            let jobs = queue::read_jobs(json, self.account.place(), item);
            jobs.map(Body::Jobs).map_err(|error| format!("it is not a valid tagwright queue message ({error})"))
        } else {
            self.request(&json).map(|request| Body::Payload(request.into())).map_err(|error| error.to_string())
        }
    }

    pub async fn handle_batch(&self, items: &[QueueItem], invocation: &Invocation<'_>) -> Report {
        let results = RefCell::new(Results::default());
        let group = |index: usize| items[index].group.as_ref().unwrap_or(&items[index].id);
        let mut waiting = Vec::from_iter(0..items.len());
        while !waiting.is_empty() {
            // The messages of one FIFO message group must run in order. So each pass takes only the first waiting
            // message of each group.
            let mut groups = HashSet::new();
            let firsts: Vec<_> = waiting.extract_if(.., |index| groups.insert(group(*index))).collect();
            self.run_items(items, &firsts, invocation, &results).await;
            let failed = &mut results.borrow_mut().failed;
            let blocked: HashSet<_> = failed.iter().map(|index| group(*index)).collect();
            failed.extend(waiting.extract_if(.., |index| blocked.contains(group(*index))));
        }
        let results = results.into_inner();
        let failed_items = Some(results.failed.iter().map(|index| items[*index].id.clone()).collect());
        Report { failed_items, ..results.into_report(invocation) }
    }

    /// Runs the batch's messages at `indexes` together.
    async fn run_items(
        &self,
        items: &[QueueItem],
        indexes: &[usize],
        invocation: &Invocation<'_>,
        results: &RefCell<Results>,
    ) {
        let fail = |index: usize, job: Option<&Job>, obstacle: Obstacle| {
            let subject = job.map_or(("event", items[index].id.as_str()), Job::subject);
            let place = job.map_or(self.account.place(), |job| &job.place);
            let mut results = results.borrow_mut();
            results.add(invocation, None, false, Outcome::noted(place, subject, Note::Impossible(obstacle)));
            results.failed.insert(index);
        };
        let mut input = Input::default();
        let mut need_the_table = Vec::new();
        for &index in indexes {
            match self.read_message(&items[index].body, index) {
                Ok(Body::Jobs(jobs)) => {
                    need_the_table.push((index, jobs.first().cloned()));
                    input.queued_jobs.extend(jobs);
                }
                Ok(Body::Payload(request)) => {
                    if !request.names_nothing() {
                        need_the_table.push((index, None));
                    }
                    input.requests.push((index, *request));
                }
                Err(cause) => fail(index, None, Obstacle::UnreadableMessage(cause)),
            }
        }
        if let Err(error) = self.run(input, invocation, results).await {
            results.borrow_mut().report.signals.invalid_table |= error.is_the_tables_fault();
            for (index, job) in need_the_table {
                fail(index, job.as_ref(), Obstacle::TableUnavailable(error.to_string()));
            }
        }
    }
}
