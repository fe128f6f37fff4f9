//! `redrive`: takes each message from the dead-letter queues, and resends it to the queue or function where it failed.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::hops::HOPS;
use crate::aws::operator::letters::{DeadLetter, DeadLetters};
use crate::aws::operator::stack::Stack;
use crate::cli::session::Options;
use crate::cli::terminal::{Failure, counted, print, print_json, say};
use crate::document::printable;
use crate::engine::Engine;
use crate::engine::batch::Body;
use crate::model::report::noun;

#[derive(Clone, Copy)]
pub struct Mode {
    pub dry_run: bool,
    pub discard_unreadable: bool,
}

struct Redrive<'a> {
    options: &'a Options,
    mode: Mode,
    engine: &'a Engine,
    stack: Stack,
}

pub async fn run(options: &Options, mode: Mode) -> Result<(), Failure> {
    let (session, aws) = options.live("redrive").await?;
    let redrive = Redrive { options, mode, engine: &session.engine, stack: aws.stack(&options.flags.stack).await? };
    let mut letters = Vec::new();
    for (hop, dead_letters, source) in HOPS {
        redrive.drain(hop, &DeadLetters::new(&aws, redrive.stack.output(dead_letters)?), source, &mut letters).await?;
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
            "{} cannot be read; --discard-unreadable deletes unreadable ones",
            counted(kept, "dead letter")
        ))),
    }
}

impl Redrive<'_> {
    /// Parses a dead letter and returns a short description of it. When an event fails, Lambda stores it inside a
    /// failure record, under `requestPayload`. In that case, `letter.body` is replaced with the original event.
    fn open(&self, letter: &mut DeadLetter) -> Result<String, String> {
        let record = serde_json::from_str::<Value>(&letter.body).unwrap_or_default();
        let payload = record.get("requestPayload");
        let body = payload.map_or_else(|| letter.body.clone(), Value::to_string);
        let opened = self.engine.read_message(&body, 0)?;
        letter.body = body;
        if let Body::Jobs(jobs) = opened
            && let [job, others @ ..] = &jobs[..]
        {
            let (kind, id) = job.work.subject();
            let more = if others.is_empty() { String::new() } else { format!(" and {} more types", others.len()) };
            return Ok(format!("{} {id}{more}", noun(kind)));
        }
        let payload = payload.unwrap_or(&record);
        let name = payload.pointer("/detail/eventName").or(payload.get("detail-type")).and_then(Value::as_str);
        Ok(name.map_or("manual payload".into(), |name| format!("event {name}")))
    }

    async fn drain(
        &self,
        hop: &str,
        queue: &DeadLetters<'_>,
        source: Option<&str>,
        report: &mut Vec<Value>,
    ) -> Result<(), Failure> {
        // A replayed message that fails again returns to this queue, so the loop could run for ever. Stop after reading
        // about as many messages as the queue had at the start.
        let depth = queue.count().await?;
        let mut seen = HashSet::new();
        let mut kept = Vec::new();
        while seen.len() < depth + 10 {
            let mut letters = queue.take().await?;
            letters.retain(|letter| seen.insert(letter.id.clone()));
            if letters.is_empty() {
                break;
            }
            for mut letter in letters {
                let (action, about) = match self.open(&mut letter) {
                    Ok(about) => ("replay", about),
                    Err(cause) if self.mode.discard_unreadable => ("discard", format!("{cause}: {}", letter.body)),
                    Err(cause) => ("keep", format!("{cause}: {}", letter.body)),
                };
                if self.mode.dry_run || action == "keep" {
                    kept.push(letter);
                } else {
                    match source {
                        _ if action == "discard" => {}
                        Some(source) => queue.send_to_queue(self.stack.output(source)?, &letter).await?,
                        None => queue.send_to_function(self.stack.output("FunctionName")?, &letter).await?,
                    }
                    // Delete the dead letter only after it was resent. A crash may then send a message twice, but
                    // cannot lose one.
                    queue.delete(&letter).await?;
                }
                if !self.options.flags.json {
                    print(&format!("{hop}: {action} {}\n", printable(&about)))?;
                }
                report.push(json!({"hop": hop, "action": action, "about": about}));
            }
        }
        // While we hold a message without deleting it, a FIFO queue does not deliver the later messages of the same
        // group. So those were never read.
        if !kept.is_empty() && depth > seen.len() {
            say(&format!("{hop}: about {} more are behind the messages left in the queue, unread", depth - seen.len()));
        }
        for letter in kept {
            queue.put_back(&letter).await?;
        }
        Ok(())
    }
}
