//! The log: one JSON object on each line, and no line too long for CloudWatch.

use std::io::Write;
use std::sync::OnceLock;

use serde::Serialize;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use crate::clock;
use crate::document::EscapedJson;

/// For each list on a line. A line has two at most, and CloudWatch takes 256 KB.
const ROOM: usize = 100_000;

static OUTPUT: OnceLock<BoxMakeWriter> = OnceLock::new();

pub fn start<W: Write + 'static>(stream: fn() -> W) {
    let writer = move || EscapedJson(stream());
    OUTPUT.get_or_init(|| BoxMakeWriter::new(writer));
    // The SDK opens many spans for each call; leaving them disabled is most of what keeps logging cheap.
    let filter = Targets::new().with_default(Level::ERROR).with_target("tagwright", Level::INFO);
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let lines = lines.with_current_span(false).with_span_list(false).with_writer(writer);
    // This fails only if the embedding program has a subscriber already, and then that one gets the lines.
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
}

/// A line whose fields are JSON in their own right, which those of `tracing` cannot be.
pub fn line(level: Level, message: &str, fields: impl Serialize) {
    #[derive(Serialize)]
    struct Line<'a, T> {
        timestamp: chrono::DateTime<chrono::Utc>,
        level: &'a str,
        message: &'a str,
        #[serde(flatten)]
        fields: T,
    }
    let Some(output) = OUTPUT.get() else { return };
    let line = Line { timestamp: clock::now(), level: level.as_str(), message, fields };
    if let Ok(text) = serde_json::to_string(&line) {
        // With the log closed there is nowhere to report that.
        let _ = output.make_writer().write_all((text + "\n").as_bytes());
    }
}

/// The value as it is written in the log.
fn as_logged(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    // Writing to memory does not fail.
    let _ = serde_json::to_writer(EscapedJson(&mut json), value);
    String::from_utf8(json).unwrap_or_default()
}

pub fn size(value: &impl Serialize) -> usize {
    as_logged(value).len()
}

/// The items in runs that each fit on a line.
pub fn parts<T: Serialize>(items: &[T]) -> Vec<&[T]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut used = 0;
    for (index, bytes) in items.iter().map(size).enumerate() {
        if used + bytes > ROOM && index > start {
            parts.push(&items[start..index]);
            start = index;
            used = 0;
        }
        used += bytes;
    }
    if start < items.len() {
        parts.push(&items[start..]);
    }
    parts
}

/// The value, or the start of its text if it is too long for a line.
pub fn abridged(value: &serde_json::Value) -> serde_json::Value {
    let text = as_logged(value);
    if text.len() <= ROOM { value.clone() } else { text[..text.floor_char_boundary(ROOM)].into() }
}
