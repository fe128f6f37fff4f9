//! The Lambda function: one engine for the life of the process, and one reply for each payload.

mod metrics;

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use futures_util::FutureExt;
use lambda_runtime::{Context, Diagnostic, LambdaEvent, service_fn};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tracing::Level;

use crate::aws::queue::Sqs;
use crate::aws::{self, Aws};
use crate::calls::Deadline;
use crate::engine::{Engine, Refusal, Settings, variable};
use crate::log;
use crate::model::report::{Report, Signals, Status};
use crate::offline::{DEMO_ACCOUNT, DEMO_TABLE, Offline};
use crate::table::Table;

/// Kept back from Lambda's deadline, to log and reply in.
const MARGIN: Duration = Duration::from_secs(2);
/// Lambda refuses a reply of more than 6 MB.
const MAX_REPLY_BYTES: usize = 5_500_000;

struct Function {
    engine: Engine,
    demo: Option<Rc<Offline>>,
}

/// Serves Lambda's Runtime API until the process is ended.
pub fn run() -> Result<(), lambda_runtime::Error> {
    log::start(std::io::stdout);
    // One thread: the work is waiting on AWS, and a small function has less than one core.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve())
}

async fn serve() -> Result<(), lambda_runtime::Error> {
    let function = OnceCell::new();
    let function = &function;
    lambda_runtime::run(service_fn(move |LambdaEvent { payload, context, .. }: LambdaEvent<Value>| async move {
        let left = context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
        let deadline = Deadline::after(left - MARGIN.min(left / 4));
        let started = function.get_or_try_init(|| Function::start(&context, deadline)).await;
        // Boxed, so that the runtime does not carry the engine's whole state inline.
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
        let settings = Settings::from_environment()?;
        if settings.demo {
            let demo = Offline::parse(DEMO_ACCOUNT).map_err(|mistakes| mistakes.summary("account.yaml"))?;
            let table = Table::parse(DEMO_TABLE, &settings.owner).map_err(|mistakes| mistakes.summary("rules.yaml"))?;
            return Ok(Self { engine: demo.engine(settings, Some(table.into())), demo: Some(demo) });
        }
        // Lambda always puts the role's keys and the region in the environment.
        let region = variable("AWS_REGION")
            .or_else(|| variable("AWS_DEFAULT_REGION"))
            .ok_or("no region is set; set AWS_REGION")?;
        let loader = aws::loader().credentials_provider(EnvironmentVariableCredentialsProvider::new());
        let config = loader.region(aws_config::Region::new(region)).load().await;
        // Under `sam local`, the function's ARN has a made-up account, and its queues do not exist.
        let (caller, queue_url) = match variable("AWS_SAM_LOCAL") {
            Some(_) => (aws::caller(&config, deadline).await.map_err(|error| error.to_string())?, None),
            None => (context.invoked_function_arn.clone(), variable("TAGWRIGHT_QUEUE_URL")),
        };
        let queue = queue_url.map(|url| Rc::new(Sqs::new(&config, url, variable("TAGWRIGHT_SWEEP_QUEUE_URL"))) as _);
        let mut engine = Engine::new(Rc::new(Aws::new(config, &caller)?), settings, None);
        engine.queue = queue;
        Ok(Self { engine, demo: None })
    }

    async fn invoke(&self, mut payload: Value, context: &Context, deadline: Deadline) -> Result<Value, Diagnostic> {
        if let Some(demo) = &self.demo {
            demo.stage(&mut payload, &self.engine.settings);
        }
        let name = &context.env_config.function_name;
        let report = self.engine.handle(&payload, deadline).await.map_err(|refusal| {
            let signals = Signals { invalid_table: refusal.is_the_tables_fault(), ..Signals::default() };
            metrics::emit(name, &Report { signals, ..Report::default() });
            failure(if matches!(refusal, Refusal::Payload(_)) { "InvalidPayload" } else { "UnusableTable" }, refusal)
        })?;
        log(&report, &context.request_id);
        metrics::emit(name, &report);
        // An error would fail a whole batch, whose reply names the items that failed instead.
        match report.failure().filter(|_| report.failed_items.is_none()) {
            Some(causes) => Err(failure("ResourceFailed", causes)),
            None => Ok(reply(&report)),
        }
    }
}

/// Writes have lines of their own. A resource gets one here if there is more to say of it.
fn log(report: &Report, request_id: &str) {
    for outcome in &report.resources {
        let changes = if report.dry_run { outcome.changes.as_slice() } else { &[] };
        if changes.is_empty() && outcome.notes.is_empty() {
            continue;
        }
        let level = if outcome.status == Status::Failed { Level::ERROR } else { Level::INFO };
        let (notes, changes) = (log::parts(&outcome.notes), log::parts(changes));
        for index in 0..notes.len().max(changes.len()) {
            let notes = notes.get(index).copied().unwrap_or_default();
            let mut line = json!({"type": outcome.kind, "id": outcome.id, "status": outcome.status, "notes": notes});
            if let Some(changes) = changes.get(index).filter(|changes| !changes.is_empty()) {
                line["changes"] = json!(changes);
            }
            line["request_id"] = request_id.into();
            log::line(level, "resource", line);
        }
    }
}

/// The summary is always whole. If the resources do not fit, those that need attention are kept.
fn reply(report: &Report) -> Value {
    if log::size(&report.resources) <= MAX_REPLY_BYTES {
        return report.to_json();
    }
    let mut kept: Vec<_> = report.resources.iter().collect();
    kept.sort_by_key(|outcome| outcome.status);
    let mut used = 0;
    kept.retain(|outcome| {
        used += log::size(outcome) + 1;
        used < MAX_REPLY_BYTES
    });
    let mut json = report.to_json_with(&kept);
    json["resources_omitted"] = (report.resources.len() - kept.len()).into();
    json
}
