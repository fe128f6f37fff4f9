//! The Lambda function. It creates one engine on the first invocation, and reuses it for every later payload.

mod metrics;

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use lambda_runtime::{Context, Diagnostic, LambdaEvent, service_fn};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tracing::Level;

use crate::aws::{self};
use crate::calls::Deadline;
use crate::engine::{Engine, HandleError, Invocation, Progress, Settings};
use crate::log;
use crate::model::{Outcome, Report, Signals, Status};
use crate::offline::{DEMO_ACCOUNT, DEMO_TABLE, Offline};

/// Work stops this long before Lambda's deadline, to leave time to log and reply.
const MARGIN: Duration = Duration::from_secs(2);
/// The size limit for the function's reply. It leaves a margin below Lambda's own limit of 6 MB.
const MAX_REPLY_BYTES: usize = 5_500_000;

struct Function {
    engine: Engine,
    demo: Option<Rc<Offline>>,
}

/// Serves Lambda's Runtime API until the process is ended.
pub fn run() -> Result<(), lambda_runtime::Error> {
    log::start(std::io::stdout);
    // One thread is enough. The function mostly waits for AWS, and a small Lambda function has less than one core.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve())
}

async fn serve() -> Result<(), lambda_runtime::Error> {
    let function = OnceCell::new();
    let function = &function;
    lambda_runtime::run(service_fn(move |LambdaEvent { payload, context, .. }: LambdaEvent<Value>| async move {
        let left = context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
        let deadline = Deadline::after(left - MARGIN.min(left / 4));
        let started = function.get_or_try_init(|| Function::start(&context, deadline)).await;
        // The future that `invoke` returns is large, so put it on the heap.
        started
            .map_err(|cause| failure("Misconfigured", cause))?
            .invoke(payload, &context, deadline)
            .boxed_local()
            .await
    }))
    .await
}

fn failure(kind: &str, message: impl ToString) -> Diagnostic {
    Diagnostic { error_type: kind.into(), error_message: message.to_string() }
}

impl Function {
    async fn start(context: &Context, deadline: Deadline) -> Result<Self, String> {
        let settings = Settings::for_the_function()?;
        if settings.demo {
            let (engine, demo) = crate::offline::engine(DEMO_TABLE, DEMO_ACCOUNT, settings)?;
            return Ok(Self { engine, demo: Some(demo) });
        }
        let (account, queue) = aws::connect_function(&context.invoked_function_arn, deadline).await?;
        let journal = settings.journal_table.as_ref().map(|table| account.journal(table, settings.journal_days));
        let mut engine = Engine::new(account, settings, None);
        engine.queue = queue;
        engine.journal = journal;
        Ok(Self { engine, demo: None })
    }

    async fn invoke(&self, mut payload: Value, context: &Context, deadline: Deadline) -> Result<Report, Diagnostic> {
        if let Some(demo) = &self.demo {
            demo.stage(&mut payload, &self.engine.settings);
        }
        let name = &context.env_config.function_name;
        let watch = |progress: Progress| {
            if let Progress::Reported { outcome, dry_run, .. } = progress {
                log(outcome, dry_run, &context.request_id);
            }
        };
        let invocation =
            Invocation { max_report_bytes: Some(MAX_REPLY_BYTES), watch: &watch, ..Invocation::until(deadline) };
        let report = self.engine.handle(&payload, &invocation).await.map_err(|refusal| {
            let signals = Signals { invalid_table: refusal.is_the_tables_fault(), ..Signals::default() };
            metrics::emit(name, &Report { signals, ..Report::default() });
            failure(
                if matches!(refusal, HandleError::Payload(_)) { "InvalidPayload" } else { "UnusableTable" },
                refusal,
            )
        })?;
        metrics::emit(name, &report);
        // If the function returned an error for an SQS batch, SQS would deliver every message in the batch again. So
        // for a batch, return the report, which lists the failed messages. Only those are retried.
        match report.failure().filter(|_| report.failed_items.is_none()) {
            Some(causes) => Err(failure("ResourceFailed", causes)),
            None => Ok(report),
        }
    }
}

/// Logs a resource's notes and, in a dry run, its planned changes. Real writes are logged separately as they happen.
fn log(outcome: &Outcome, dry_run: bool, request_id: &str) {
    let changes = if dry_run { outcome.changes.as_slice() } else { &[] };
    let level = if outcome.status == Status::Failed { Level::ERROR } else { Level::INFO };
    let notes = log::parts(&outcome.notes);
    let changes = log::parts(changes);
    for index in 0..notes.len().max(changes.len()) {
        let notes = notes.get(index).copied().unwrap_or_default();
        let mut line = json!({"type": outcome.kind, "id": outcome.id, "status": outcome.status, "notes": notes});
        if let Some(changes) = changes.get(index) {
            line["changes"] = json!(changes);
        }
        line["account_id"] = json!(outcome.place.account_id);
        line["region"] = json!(outcome.place.region);
        line["request_id"] = request_id.into();
        log::line(level, "resource", line);
    }
}
