//! Writes metrics in CloudWatch's embedded metric format, which needs a bare JSON object on its own log line.

use std::io::Write;

use serde_json::{Map, Value, json};

use crate::clock;
use crate::model::{Report, Status};

const BY_STATUS: [&str; 6] = ["Failed", "Deferred", "Held", "Changed", "Unchanged", "Skipped"];

/// Emits the report's counts. Zeros are left out, because CloudWatch bills a metric for each hour in which it is sent.
pub fn emit(function_name: &str, report: &Report) {
    let signals = &report.signals;
    let others = [
        ("DriftRepaired", signals.drift_repaired),
        ("InvalidTable", signals.invalid_table.into()),
        ("RegistrationWithoutId", signals.creations_without_id),
        ("Noncompliant", signals.noncompliant),
        ("Contested", signals.contested),
        ("LostLifecycleChange", signals.lost_races),
    ];
    let counts = BY_STATUS.into_iter().zip(Status::ALL.map(|status| report.count(status))).chain(others);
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
