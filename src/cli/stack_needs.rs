//! The hidden `stack-needs` command prints the Lambda function's AWS calls and metrics. Tests compare them with the
//! CloudFormation template.

use serde_json::json;

use super::terminal::{Failure, print_json};
use crate::aws::call_names;
use crate::model::{Report, metrics};

pub fn run() -> Result<(), Failure> {
    let metrics: Vec<_> = metrics::counts(&Report::default()).map(|(name, _)| name).collect();
    print_json(&json!({"calls": call_names::ALL, "metrics": metrics}))
}
