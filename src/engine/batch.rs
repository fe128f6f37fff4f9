//! An SQS batch, in which a failure holds back only the later messages of its own group.

use std::collections::{HashSet, VecDeque};

use serde::Deserialize;
use serde_json::Value;

use super::Engine;
use super::queue::Message;
use crate::calls::Deadline;
use crate::model::report::{Kind, Outcome, Report, Status};
use crate::table::store::Freshness;

#[derive(Clone, Debug)]
pub struct Item {
    pub id: String,
    pub group: Option<String>,
    pub body: String,
}

/// A queue may also carry an event or a manual payload as it is.
pub enum Body {
    Message(Message),
    Payload(Value),
}

impl Body {
    pub fn parse(text: &str) -> Result<Self, String> {
        let json: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error})"))?;
        // An event has a version too.
        if json.get("work").is_none() && (json.get("version").is_none() || json.get("detail-type").is_some()) {
            return Ok(Self::Payload(json));
        }
        Message::deserialize(&json)
            .map(Self::Message)
            .map_err(|error| format!("it is not a message that can be read ({error})"))
    }
}

impl Engine {
    pub async fn handle_batch(&self, items: &[Item], deadline: Deadline) -> Report {
        let mut report = Report { dry_run: self.settings.dry_run, ..Report::default() };
        let (mut waiting, mut failed, mut blocked) = (VecDeque::from_iter(items), Vec::new(), HashSet::new());
        while !waiting.is_empty() {
            // Each round takes the first item of every group.
            let (mut round, mut groups) = (Vec::new(), HashSet::new());
            for item in std::mem::take(&mut waiting) {
                let group = item.group.as_ref().unwrap_or(&item.id);
                match (blocked.contains(group), groups.insert(group)) {
                    (true, _) => failed.push(item.id.clone()),
                    (false, true) => round.push(item),
                    (false, false) => waiting.push_back(item),
                }
            }
            for (item, outcomes) in self.round(round, &mut report, deadline).await {
                if outcomes.iter().any(|outcome| outcome.status == Status::Failed) {
                    blocked.insert(item.group.as_ref().unwrap_or(&item.id));
                    failed.push(item.id.clone());
                }
                report.resources.extend(outcomes);
            }
        }
        Report { failed_items: Some(failed), ..report }
    }

    async fn round<'i>(
        &self,
        items: Vec<&'i Item>,
        report: &mut Report,
        deadline: Deadline,
    ) -> Vec<(&'i Item, Vec<Outcome>)> {
        let (mut done, mut messages) = (Vec::new(), Vec::new());
        for item in items {
            let refused = |cause: String| vec![Outcome::failed(Kind::Event, &item.id, cause)];
            match Body::parse(&item.body) {
                Ok(Body::Message(message)) => messages.push((item, message)),
                Ok(Body::Payload(payload)) => match self.handle_one(&payload, deadline).await {
                    Ok(own) => done.push((item, report.absorb(own))),
                    Err(refusal) => {
                        report.signals.invalid_table |= refusal.is_the_tables_fault();
                        done.push((item, refused(refusal.to_string())));
                    }
                },
                Err(cause) => done.push((item, refused(cause))),
            }
        }
        let Some(version) = messages.iter().map(|(_, message)| message.rules_version).max() else { return done };
        let loaded = match self.load(Freshness::AtLeast(version), deadline).await {
            Ok(loaded) => loaded,
            Err(error) => {
                report.signals.invalid_table |= error.is_the_tables_fault();
                done.extend(messages.iter().map(|(item, message)| {
                    let (kind, id) = message.work.subject();
                    (*item, vec![Outcome::failed(kind, id, &error)])
                }));
                return done;
            }
        };
        report.rules_version = loaded.version;
        for dry_run in [false, true] {
            let (items, alike): (Vec<_>, Vec<_>) = messages
                .iter()
                .filter(|(_, message)| message.dry_run == dry_run)
                .map(|(item, message)| (*item, message))
                .unzip();
            let run = self.run(&loaded, dry_run, deadline);
            let outcomes = self.work(&run, &alike).await;
            report.dry_run |= run.dry_run && alike.len() == messages.len();
            for (message, outcomes) in alike.iter().zip(&outcomes) {
                report.signals.count_repairs(message.cause.finds_drift() && !run.dry_run, outcomes);
            }
            done.extend(items.into_iter().zip(outcomes));
        }
        done
    }
}
