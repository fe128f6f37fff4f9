//! An SQS batch, in which a failure holds back only the later messages of its own group.

use std::cell::RefCell;
use std::collections::HashSet;

use aws_lambda_events::sqs::SqsEvent;
use serde::Deserialize;
use serde_json::Value;

use super::{Engine, Invocation, Job, Ledger, Message, PayloadError, Request};
use crate::model::{Note, Outcome, Report};

#[derive(Clone, Debug)]
pub struct Item {
    pub id: String,
    pub group: Option<String>,
    pub body: String,
}

/// None if the payload is not a batch.
pub fn items(payload: &Value) -> Option<Result<Vec<Item>, PayloadError>> {
    payload.get("Records")?;
    let records = SqsEvent::deserialize(payload).ok().and_then(|event| {
        let items = event.records.into_iter().map(|mut record| {
            Some(Item { id: record.message_id?, group: record.attributes.remove("MessageGroupId"), body: record.body? })
        });
        items.collect()
    });
    let mend = "each needs a `messageId` and a `body`; other services' records are not accepted";
    Some(match payload.get("dry_run") {
        Some(_) => {
            Err(PayloadError::new(Some("dry_run"), "a batch takes no `dry_run`", "put it in each message's body"))
        }
        None => records.ok_or_else(|| PayloadError::new(Some("Records"), "its records are not from SQS", mend)),
    })
}

/// A queue may also carry an event or a manual payload as it is.
pub enum Body {
    Job(Job),
    Payload(Request),
}

impl Engine {
    pub fn open(&self, body: &str, item: usize) -> Result<Body, String> {
        let json: Value = serde_json::from_str(body).map_err(|error| format!("it is not JSON ({error})"))?;
        // An event has a version too.
        if json.get("work").is_none() && (json.get("version").is_none() || json.get("detail-type").is_some()) {
            return self.request(&json).map(Body::Payload).map_err(|error| error.to_string());
        }
        let job = Message::deserialize(&json)
            .map_err(|error| error.to_string())
            .and_then(|message| message.into_job(self.account.place(), item));
        job.map(Body::Job).map_err(|error| format!("it is not a message that can be read ({error})"))
    }

    pub async fn handle_batch(&self, items: &[Item], invocation: &Invocation<'_>) -> Report {
        let ledger = RefCell::new(Ledger::default());
        let group = |index: usize| items[index].group.as_ref().unwrap_or(&items[index].id);
        let mut waiting = Vec::from_iter(0..items.len());
        while !waiting.is_empty() {
            // Each round takes the first item of every group.
            let mut groups = HashSet::new();
            let round: Vec<_> = waiting.extract_if(.., |index| groups.insert(group(*index))).collect();
            self.batch_round(items, &round, invocation, &ledger).await;
            let failed = &mut ledger.borrow_mut().failed;
            let blocked: HashSet<_> = failed.iter().map(|index| group(*index)).collect();
            failed.extend(waiting.extract_if(.., |index| blocked.contains(group(*index))));
        }
        let ledger = ledger.into_inner();
        let failed_items = Some(ledger.failed.iter().map(|index| items[*index].id.clone()).collect());
        Report { failed_items, ..ledger.close(invocation) }
    }

    async fn batch_round(
        &self,
        items: &[Item],
        round: &[usize],
        invocation: &Invocation<'_>,
        ledger: &RefCell<Ledger>,
    ) {
        let fail = |index: usize, job: Option<&Job>, cause: String| {
            let subject = job.map_or(("event", items[index].id.as_str()), Job::subject);
            let place = job.map_or(self.account.place(), |job| &job.place);
            let mut ledger = ledger.borrow_mut();
            ledger.add(invocation, None, false, Outcome::noted(place, subject, Note::Impossible(cause)));
            ledger.failed.insert(index);
        };
        let (mut requests, mut jobs, mut need_the_table) = (Vec::new(), Vec::new(), Vec::new());
        for &index in round {
            match self.open(&items[index].body, index) {
                Ok(Body::Job(job)) => {
                    need_the_table.push((index, Some(job.clone())));
                    jobs.push(job);
                }
                Ok(Body::Payload(request)) => {
                    need_the_table.extend((!request.names_nothing()).then_some((index, None)));
                    requests.push((index, request));
                }
                Err(cause) => fail(index, None, cause),
            }
        }
        if let Err(error) = self.round(requests, jobs, invocation, ledger).await {
            ledger.borrow_mut().report.signals.invalid_table |= error.is_the_tables_fault();
            need_the_table.into_iter().for_each(|(index, job)| fail(index, job.as_ref(), error.to_string()));
        }
    }
}
