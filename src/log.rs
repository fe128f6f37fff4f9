//! Writes the log as one JSON object per line, and keeps each line within CloudWatch's size limit.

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

/// The most bytes that one list in a log line may take. A line has at most two lists, and CloudWatch allows 256 KB.
const MAX_LIST_BYTES: usize = 100_000;

static OUTPUT: OnceLock<BoxMakeWriter> = OnceLock::new();

pub fn start<W: Write + 'static>(stream: fn() -> W) {
    let writer = move || EscapedJson(stream());
    OUTPUT.get_or_init(|| BoxMakeWriter::new(writer));
    // The AWS SDK opens many tracing spans for each call, which is slow. So other crates log only errors.
    let filter = Targets::new().with_default(Level::ERROR).with_target("tagwright", Level::INFO);
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let lines = lines.with_current_span(false).with_span_list(false).with_writer(writer);
    // This fails only if a program that embeds this library has already set a `tracing` subscriber. The log lines then
    // go to that subscriber, so the error can be ignored.
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
}

/// Logs a line whose fields may be nested JSON, which `tracing`'s macros cannot do.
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
        // If the log cannot be written, there is nowhere to report the error.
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

/// The value's size in bytes, as JSON in the log.
pub fn size(value: &impl Serialize) -> usize {
    as_logged(value).len()
}

/// Splits the items into slices that each fit in one log line. An item that is too large gets a slice of its own.
pub fn parts<T: Serialize>(items: &[T]) -> Vec<&[T]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut used = 0;
    for (index, bytes) in items.iter().map(size).enumerate() {
        if used + bytes > MAX_LIST_BYTES && index > start {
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

/// Returns the value unchanged if it fits in a log line. Otherwise returns its JSON text, cut to fit, as a string.
pub fn abridged(value: &serde_json::Value) -> serde_json::Value {
    let text = as_logged(value);
    if text.len() <= MAX_LIST_BYTES { value.clone() } else { text[..text.floor_char_boundary(MAX_LIST_BYTES)].into() }
}
