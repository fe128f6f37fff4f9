//! Metrics in CloudWatch's embedded format: one bare JSON object on a line of its own.

use std::io::Write;

use serde_json::{Map, Value, json};

use crate::clock;
use crate::model::{Report, metrics};

/// Zeros are left out, since a metric is billed for each hour in which it is sent.
pub fn emit(function_name: &str, report: &Report) {
    let counts = metrics::counts(report);
    let mut line: Map<_, _> =
        counts.filter(|(_, count)| *count > 0).map(|(name, count)| (name.into(), count.into())).collect();
    if line.is_empty() {
        return;
    }
    let metrics: Vec<_> = line.keys().map(|name| json!({"Name": name, "Unit": "Count"})).collect();
    let directive = json!({"Namespace": "tagwright", "Dimensions": [["FunctionName"]], "Metrics": metrics});
    line.insert("FunctionName".into(), function_name.into());
    line.insert("_aws".into(), json!({"Timestamp": clock::now().timestamp_millis(), "CloudWatchMetrics": [directive]}));
    // With stdout closed there is nowhere to report that, and the work itself is done.
    let _ = writeln!(std::io::stdout(), "{}", Value::Object(line));
}
