//! JSON log lines, one object each, with `before`, `after` and `rule` as JSON rather than as text.

use std::fmt;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, MakeWriter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

const STRUCTURED: [&str; 6] = ["before", "after", "rule", "event", "notes", "changes"];

pub fn start(writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static) {
    // The SDK opens many spans for each call; leaving them disabled is most of what keeps logging cheap.
    let filter = Targets::new().with_default(Level::ERROR).with_target("tagwright", Level::INFO);
    let lines = tracing_subscriber::fmt::layer().event_format(JsonLine).with_writer(writer);
    // This fails only if the embedding program has a subscriber already, and then that one gets the lines.
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
}

struct JsonLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLine {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line(Map::new());
        line.0
            .insert("timestamp".into(), chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true).into());
        line.0.insert("level".into(), event.metadata().level().as_str().into());
        event.record(&mut line);
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

struct Line(Map<String, Value>);

impl Line {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().trim_start_matches("r#").into(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = format!("{value:?}");
        let parsed = STRUCTURED.contains(&field.name()).then(|| serde_json::from_str(&text).ok()).flatten();
        self.set(field, parsed.unwrap_or(Value::String(text)));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }
}
