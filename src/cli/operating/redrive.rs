//! `redrive`: sends each dead letter back to where it failed.

use std::collections::HashSet;

use aws_sdk_lambda::types::InvocationType;
use aws_sdk_sqs::types::Message as Letter;
use aws_sdk_sqs::types::MessageSystemAttributeName::MessageGroupId;
use serde_json::{Value, json};

use crate::aws::errors::Called;
use crate::calls::{CallResult, Deadline};
use crate::cli::session::Options;
use crate::cli::stack;
use crate::cli::stack::{HOPS, Stack};
use crate::cli::terminal::output::{Failure, counted, print, print_json, say};
use crate::document::printable;
use crate::engine::payloads::Request;
use crate::engine::{Account, Body, Place};

#[derive(Clone, Copy)]
pub struct Mode {
    pub dry_run: bool,
    pub discard_unreadable: bool,
}

struct Redrive<'a> {
    options: &'a Options,
    mode: Mode,
    place: &'a Place,
    stack: Stack,
    sqs: aws_sdk_sqs::Client,
    lambda: aws_sdk_lambda::Client,
}

pub async fn run(options: &Options, mode: Mode) -> Result<(), Failure> {
    let aws = options.live("redrive").await?;
    let redrive = Redrive {
        options,
        mode,
        place: aws.place(),
        stack: Stack::read(&aws.config, &options.flags.stack).await?,
        sqs: aws_sdk_sqs::Client::new(&aws.config),
        lambda: aws_sdk_lambda::Client::new(&aws.config),
    };
    let mut letters = Vec::new();
    for (hop, dead_letters, source) in HOPS {
        redrive.drain(hop, redrive.stack.output(dead_letters)?, source, &mut letters).await?;
    }
    let count = |action: &str| letters.iter().filter(|letter| letter["action"] == action).count();
    if options.flags.json {
        print_json(&json!({"dry_run": mode.dry_run, "dead_letters": letters}))?;
    } else {
        let verb = if mode.dry_run { "would be replayed" } else { "replayed" };
        print(&format!("{} {verb}.\n", counted(count("replay"), "dead letter")))?;
    }
    match count("keep") {
        0 => Ok(()),
        kept => Err(Failure::message(format!(
            "{} cannot be read; --discard-unreadable deletes such letters",
            counted(kept, "dead letter")
        ))),
    }
}

impl Redrive<'_> {
    /// The payload inside a letter, and what it is about. Lambda wraps a failed event in a record of its own.
    fn open(&self, text: &str) -> Result<(String, String), String> {
        let record = serde_json::from_str::<Value>(text).unwrap_or_default();
        let payload = match record
            .get("requestPayload")
            .cloned()
            .map_or_else(|| Body::parse(text), |inner| Ok(Body::Payload(inner)))?
        {
            Body::Payload(payload) => payload,
            Body::Message(message) => {
                let (kind, id) = message.work.subject();
                return Ok((text.into(), format!("{} {id}", kind.noun())));
            }
        };
        Request::parse(&payload, self.place, &self.options.settings).map_err(|error| error.message)?;
        let name = payload.pointer("/detail/eventName").or(payload.get("detail-type")).and_then(Value::as_str);
        Ok((payload.to_string(), name.map_or("manual payload".into(), |name| format!("event {name}"))))
    }

    async fn drain(&self, hop: &str, url: &str, source: Option<&str>, report: &mut Vec<Value>) -> Result<(), Failure> {
        let deadline = Deadline::distant();
        // A letter that fails again comes back, so stop after about as many as there were at the start.
        let (depth, mut seen, mut kept) = (stack::depth(&self.sqs, url).await?, HashSet::new(), Vec::new());
        while seen.len() < depth + 10 {
            let call = self.sqs.receive_message().queue_url(url).max_number_of_messages(10).wait_time_seconds(1);
            let call = call.visibility_timeout(300).message_system_attribute_names(MessageGroupId);
            let reply = deadline.retry(|| async { call.clone().send().await.called("sqs:ReceiveMessage") }).await?;
            let letters: Vec<_> =
                reply.messages.into_iter().flatten().filter(|letter| seen.insert(letter.message_id.clone())).collect();
            if letters.is_empty() {
                break;
            }
            for letter in letters {
                let (body, receipt) = (letter.body().unwrap_or_default(), letter.receipt_handle().unwrap_or_default());
                let opened = self.open(body);
                let (action, about) = match &opened {
                    Ok((_, about)) => ("replay", about.clone()),
                    Err(cause) => {
                        (if self.mode.discard_unreadable { "discard" } else { "keep" }, format!("{cause}: {body}"))
                    }
                };
                if self.mode.dry_run || action == "keep" {
                    kept.push(receipt.to_owned());
                } else {
                    if let Ok((payload, _)) = &opened {
                        deadline.retry(|| self.replay(&letter, payload, source)).await?;
                    }
                    // Only after the replay was accepted: a crash here repeats a letter, and never loses one.
                    let call = self.sqs.delete_message().queue_url(url).receipt_handle(receipt);
                    deadline.retry(|| async { call.clone().send().await.called("sqs:DeleteMessage") }).await?;
                }
                if !self.options.flags.json {
                    print(&format!("{hop}: {action} {}\n", printable(&about)))?;
                }
                report.push(json!({"hop": hop, "action": action, "about": about}));
            }
        }
        // A FIFO queue withholds the rest of a group while one of its letters is out.
        if !kept.is_empty() && depth > seen.len() {
            say(&format!("{hop}: about {} more are behind those that were left in place", depth - seen.len()));
        }
        for receipt in kept {
            let call =
                self.sqs.change_message_visibility().queue_url(url).receipt_handle(receipt).visibility_timeout(0);
            deadline.retry(|| async { call.clone().send().await.called("sqs:ChangeMessageVisibility") }).await?;
        }
        Ok(())
    }

    async fn replay(&self, letter: &Letter, payload: &str, source: Option<&str>) -> CallResult<()> {
        let Some(source) = source else {
            let call = self
                .lambda
                .invoke()
                .function_name(self.stack.output("FunctionName")?)
                .invocation_type(InvocationType::Event);
            return call.payload(payload.as_bytes().into()).send().await.called("lambda:Invoke").map(drop);
        };
        let group = letter
            .attributes()
            .and_then(|attributes| attributes.get(&MessageGroupId))
            .map_or("redriven", String::as_str);
        let call =
            self.sqs.send_message().queue_url(self.stack.output(source)?).message_body(payload).message_group_id(group);
        // A new id, or SQS would drop a letter that was first sent less than five minutes ago.
        let id = format!("redrive-{}", letter.message_id().unwrap_or_default());
        call.message_deduplication_id(id).send().await.called("sqs:SendMessage").map(drop)
    }
}
