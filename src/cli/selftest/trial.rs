//! Runs a selftest's checks, and keeps of each only what may go into a public bug report.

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

/// One read that shows a change does not mean that the next will.
const READS_IN_A_ROW: usize = 10;
const LONGEST_LINGER: Duration = Duration::from_secs(20);

#[derive(Serialize)]
pub struct Probe {
    pub check: &'static str,
    pub failure: Option<String>,
}

pub enum Miss {
    Call(CallError),
    /// In words that hold nothing of the account's.
    Unexpected(&'static str),
    /// The detail may name the account, or what else is in it.
    Refused(String),
}

impl From<CallError> for Miss {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}

pub type CheckResult<T = ()> = Result<T, Miss>;

pub fn expect(holds: bool, otherwise: &'static str) -> CheckResult {
    if holds { Ok(()) } else { Err(Miss::Unexpected(otherwise)) }
}

/// A denial or a fault does not show that AWS minds the request's form.
pub fn refused<T>(result: CallResult<T>) -> CheckResult {
    match result {
        Ok(_) => Err(Miss::Unexpected("AWS accepted it")),
        Err(error) if error.fault == Fault::Invalid && is_about_form(&error) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn is_about_form(error: &CallError) -> bool {
    error.code.as_deref().is_some_and(|code| code.starts_with("Invalid") || code.starts_with("Malformed"))
}

pub async fn retried<T>(call: impl AsyncFn() -> CallResult<T>) -> CallResult<T> {
    Deadline::distant().retry(|| call()).await
}

pub struct Trial<'a> {
    pub aws: &'a Rc<Aws>,
    /// Of the bucket, the policy and their owner.
    pub name: &'a str,
    pub settings: &'a Settings,
    patience: Duration,
    stop: &'a AtomicBool,
    checks: RefCell<Vec<Probe>>,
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

    pub fn checks(self) -> Vec<Probe> {
        self.checks.into_inner()
    }

    fn go_on(&self) -> CheckResult {
        expect(!self.stop.load(Ordering::Relaxed), "it was interrupted")
    }

    /// None if it failed, so that `?` leaves out the steps that rest on it.
    pub async fn check<T>(&self, check: &'static str, attempt: impl Future<Output = CheckResult<T>>) -> Option<T> {
        self.go_on().ok()?;
        self.record(check, attempt.await)
    }

    pub fn record<T>(&self, check: &'static str, result: CheckResult<T>) -> Option<T> {
        // AWS's messages name accounts, roles and people, so they go to stderr alone.
        let aside = |detail: &str| say(&printable(&format!("{check}: {detail}")));
        let failure = result.as_ref().err().map(|miss| match miss {
            Miss::Unexpected(why) => (*why).into(),
            Miss::Call(error) => {
                aside(&error.to_string());
                format!("{}: {}", error.call, error.code.as_deref().unwrap_or("no usable reply"))
            }
            Miss::Refused(detail) => {
                aside(detail);
                "tagwright did not go ahead; its reason is on stderr".into()
            }
        });
        self.checks.borrow_mut().push(Probe { check, failure });
        result.ok()
    }

    /// Waits until AWS shows something steadily.
    pub async fn until(&self, otherwise: &'static str, holds: impl AsyncFn() -> CallResult<bool>) -> CheckResult {
        let started = Instant::now();
        let mut in_a_row = 0;
        while in_a_row < READS_IN_A_ROW {
            self.go_on()?;
            in_a_row = match retried(&holds).await {
                Ok(true) => in_a_row + 1,
                Err(error) if error.fault != Fault::Gone => return Err(error.into()),
                _ => 0,
            };
            expect(in_a_row > 0 || started.elapsed() < self.patience, otherwise)?;
            sleep(self.patience / 200).await;
        }
        Ok(())
    }

    /// Gives something that may have been made a while to show, even after Ctrl-C.
    pub async fn linger(&self, shows: impl AsyncFn() -> CallResult<bool>) -> CallResult<()> {
        let started = Instant::now();
        let longest = self.patience.min(LONGEST_LINGER);
        while !shows().await? && started.elapsed() < longest {
            sleep(longest / 20).await;
        }
        Ok(())
    }

    /// Serves the payload under a table with this one section. Returns whether anything changed.
    pub async fn run(&self, section: &str, rules: Value, payload: Value) -> CheckResult<bool> {
        let refusal = |error: &dyn std::fmt::Display| Miss::Refused(error.to_string());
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
