//! The hidden `stack-needs` command. It prints the function's AWS calls and metrics, so that tests can check the
//! template, and the sections that `generate/run` copies into the checked-in templates.

use serde_json::json;

use super::terminal::{Failure, print_json};
use crate::aws::call_names;
use crate::model::{Report, metrics};

pub fn run() -> Result<(), Failure> {
    let metrics: Vec<_> = metrics::counts(&Report::default()).map(|(name, _)| name).collect();
    print_json(&json!({"calls": call_names::ALL, "metrics": metrics, "sections": crate::stack::checked_in_sections()}))
}
