//! Runs the selftest's checks. The results hold no account details, so they can be pasted into a public bug report.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::aws::Aws;
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::cli::terminal::say;
use crate::document::printable;
use crate::engine::{Engine, Invocation, Request, Settings};
use crate::model::{Note, Status, Urgency};
use crate::table::Table;

/// AWS reads are eventually consistent, so a change counts as visible only after this many reads in a row show it.
const READS_IN_A_ROW: usize = 10;
const MAX_CLEANUP_WAIT: Duration = Duration::from_secs(20);

#[derive(Serialize)]
pub struct CheckRecord {
    pub check: &'static str,
    pub failure: Option<String>,
}

pub enum CheckFailure {
    Call(CallError),
    /// A fixed message, which has no account details and so is safe for the report.
    Unexpected(&'static str),
    /// tagwright refused to act. The text may name the account or its resources, so it stays out of the report.
    Refused(String),
}

impl From<CallError> for CheckFailure {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}

pub type CheckResult<T = ()> = Result<T, CheckFailure>;

pub fn expect(condition: bool, otherwise: &'static str) -> CheckResult {
    if condition { Ok(()) } else { Err(CheckFailure::Unexpected(otherwise)) }
}

/// The check succeeds only if AWS rejected the request as invalid. Any other error, such as access denied, fails the
/// check, because it does not show whether the request was valid.
pub fn refused<T>(result: CallResult<T>) -> CheckResult {
    match result {
        Ok(_) => Err(CheckFailure::Unexpected("AWS accepted it")),
        Err(error) if error.fault == Fault::Invalid && is_validation_error(&error) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn is_validation_error(error: &CallError) -> bool {
    error.code.as_deref().is_some_and(|code| code.starts_with("Invalid") || code.starts_with("Malformed"))
}

pub async fn retried<T>(call: impl AsyncFn() -> CallResult<T>) -> CallResult<T> {
    Deadline::distant().retry(|| call()).await
}

pub struct Trial<'a> {
    pub aws: &'a Rc<Aws>,
    /// One random name, which serves as the bucket's name, the policy's name and tagwright's owner name.
    pub name: &'a str,
    pub settings: &'a Settings,
    patience: Duration,
    stop: &'a AtomicBool,
    checks: RefCell<Vec<CheckRecord>>,
}

impl<'a> Trial<'a> {
    pub fn new(
        aws: &'a Rc<Aws>,
        name: &'a str,
        settings: &'a Settings,
        patience: Duration,
        stop: &'a AtomicBool,
    ) -> Self {
        Self { aws, name, settings, patience, stop, checks: RefCell::default() }
    }

    pub fn checks(self) -> Vec<CheckRecord> {
        self.checks.into_inner()
    }

    fn unless_interrupted(&self) -> CheckResult {
        expect(!self.stop.load(Ordering::Relaxed), "it was interrupted")
    }

    /// Runs and records one check. Returns `None` on failure, so that `?` skips the checks that depend on this one.
    pub async fn check<T>(&self, check: &'static str, attempt: impl Future<Output = CheckResult<T>>) -> Option<T> {
        self.unless_interrupted().ok()?;
        self.record(check, attempt.await)
    }

    pub fn record<T>(&self, check: &'static str, result: CheckResult<T>) -> Option<T> {
        // AWS error messages name accounts, roles and people, so they go to stderr and not into the report.
        let print_detail = |detail: &str| say(&printable(&format!("{check}: {detail}")));
        let failure = result.as_ref().err().map(|failure| match failure {
            CheckFailure::Unexpected(why) => (*why).into(),
            CheckFailure::Call(error) => {
                print_detail(&error.to_string());
                format!("{}: {}", error.call, error.code.as_deref().unwrap_or("no usable reply"))
            }
            CheckFailure::Refused(detail) => {
                print_detail(detail);
                "tagwright did not go ahead; its reason is on stderr".into()
            }
        });
        self.checks.borrow_mut().push(CheckRecord { check, failure });
        result.ok()
    }

    /// Polls until `condition` is true `READS_IN_A_ROW` times in a row. On a timeout, the check fails with the message
    /// passed as `otherwise`.
    pub async fn until(&self, otherwise: &'static str, condition: impl AsyncFn() -> CallResult<bool>) -> CheckResult {
        let started = Instant::now();
        let mut in_a_row = 0;
        while in_a_row < READS_IN_A_ROW {
            self.unless_interrupted()?;
            in_a_row = match retried(&condition).await {
                Ok(true) => in_a_row + 1,
                Err(error) if error.fault != Fault::Gone => return Err(error.into()),
                _ => 0,
            };
            expect(in_a_row > 0 || started.elapsed() < self.patience, otherwise)?;
            sleep(self.patience / 200).await;
        }
        Ok(())
    }

    /// A resource that was just created may not be listed yet. This waits briefly for it to appear, so that cleanup can
    /// delete it. Ctrl-C does not cut the wait short.
    pub async fn wait_before_cleanup(&self, is_visible: impl AsyncFn() -> CallResult<bool>) -> CallResult<()> {
        let started = Instant::now();
        let longest = self.patience.min(MAX_CLEANUP_WAIT);
        while !is_visible().await? && started.elapsed() < longest {
            sleep(longest / 20).await;
        }
        Ok(())
    }

    /// Runs the engine on `payload`, using the table `{version: 1, <section>: <rules>}`. Returns true if the run
    /// changed anything.
    pub async fn run(&self, section: &str, rules: Value, payload: Value) -> CheckResult<bool> {
        let refusal = |error: &dyn std::fmt::Display| CheckFailure::Refused(error.to_string());
        let text = serde_json::json!({"version": 1, section: rules}).to_string();
        let table =
            Table::parse(&text, &self.settings.owner).map_err(|mistakes| refusal(&mistakes.summary("table")))?;
        let engine = Engine::new(self.aws.clone(), self.settings.clone(), Some(Rc::new(table)));
        let request: Request = engine.request(&payload).map_err(|error| refusal(&error))?;
        let invocation = Invocation::until(Deadline::distant());
        let report = engine.handle_request(request, &invocation).await.map_err(|error| refusal(&error))?;
        let notes = report.resources.iter().flat_map(|outcome| &outcome.notes);
        match notes
            .filter(|note| !matches!(note.urgency(), Urgency::Warning | Urgency::Info))
            .min_by_key(|note| note.urgency())
        {
            Some(Note::CallFailed(error)) => Err(error.clone().into()),
            Some(note) => Err(refusal(note)),
            None => Ok(report.resources.iter().any(|outcome| outcome.status == Status::Changed)),
        }
    }
}
