//! Something outside tagwright that depends on a tag which the table changes, such as an IAM policy.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Dependent {
    pub result: Verdict,
    /// The tag key that the table changes. `None` if a source could not be read.
    pub key: Option<String>,
    pub message: String,
    /// Empty for the bill, which covers all accounts.
    pub account_ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// `push` and `apply` refuse the table.
    Refused,
    Warning,
    NotChecked,
}
