//! Writes metrics in CloudWatch's embedded metric format, which needs a bare JSON object on its own log line.

use std::io::Write;

use serde_json::{Map, Value, json};

use crate::clock;
use crate::model::{Report, metrics};

/// Emits the report's counts as metrics. Counts of zero are left out to save money: CloudWatch charges for a metric
/// only in the hours when it receives data.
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
    // Ignore a failed write: there is nowhere else to report it, and the real work is already done.
    let _ = writeln!(std::io::stdout(), "{}", Value::Object(line));
}
