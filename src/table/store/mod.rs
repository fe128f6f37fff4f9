//! The table in Parameter Store: as written if it fits, and otherwise as parts behind a pointer.

pub mod earlier;
pub mod pointer;
pub mod undo_mark;
pub mod versions;

use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use pointer::Pointer;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Table;
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::document::Diagnostics;
use crate::model::Owner;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub value: String,
    pub version: i64,
    pub is_secret: bool,
}

#[async_trait(?Send)]
pub trait ParameterStore {
    async fn parameter(&self, name: &str) -> CallResult<Parameter>;
    /// The values of up to ten parameters, in the order asked, with none for one that is missing.
    async fn parameter_values(&self, names: &[String]) -> CallResult<Vec<Option<String>>>;
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum TableError {
    #[error("there is no rules table at {0}; store one with `tagwright push`")]
    Missing(String),
    #[error("the rules table {0} could not be read: {1}")]
    Unreadable(String, CallError),
    #[error("the rules table {0} is damaged: {1}; push it again, or roll it back")]
    Damaged(String, String),
    #[error("the rules table is invalid, so nothing was changed: {}", .1.summary(.0))]
    Invalid(String, Diagnostics),
}

impl TableError {
    pub fn from_read(name: &str, error: CallError) -> Self {
        if error.fault == Fault::Gone { Self::Missing(name.into()) } else { Self::Unreadable(name.into(), error) }
    }

    /// As opposed to a read that failed.
    pub fn is_the_tables_fault(&self) -> bool {
        !matches!(self, Self::Unreadable(..))
    }
}

#[derive(Clone)]
pub struct Loaded {
    pub table: Rc<Table>,
    pub version: Option<i64>,
}

/// The table's text, given what its parameter holds.
pub async fn resolve(
    parameters: &dyn ParameterStore,
    name: &str,
    value: &str,
    deadline: Deadline,
) -> Result<String, TableError> {
    let damaged = |reason| TableError::Damaged(name.into(), reason);
    let Some(pointer) = Pointer::parse(value).map_err(damaged)? else { return Ok(value.into()) };
    let names = pointer.part_names(name);
    let batches = stream::iter(names.chunks(10)).map(|batch| read_parts(parameters, batch, deadline));
    let parts: Vec<_> =
        batches.buffered(4).try_concat().await.map_err(|error| TableError::Unreadable(name.into(), error))?;
    let parts =
        parts.into_iter().zip(&names).map(|(part, name)| part.ok_or_else(|| format!("its part {name} is missing")));
    pointer.assemble(&parts.collect::<Result<String, _>>().map_err(damaged)?).map_err(damaged)
}

/// Up to ten parts. One that is missing is read from its copy, in case `push` was encrypting it.
async fn read_parts(
    parameters: &dyn ParameterStore,
    names: &[String],
    deadline: Deadline,
) -> CallResult<Vec<Option<String>>> {
    let parts = deadline.retry(|| parameters.parameter_values(names)).await?;
    if parts.iter().all(Option::is_some) {
        return Ok(parts);
    }
    let names: Vec<_> = names.iter().map(|name| pointer::copy_of(name)).collect();
    let copies = deadline.retry(|| parameters.parameter_values(&names)).await?;
    Ok(parts.into_iter().zip(copies).map(|(part, copy)| part.or(copy)).collect())
}

pub async fn read(parameters: &dyn ParameterStore, name: &str, deadline: Deadline) -> Result<Parameter, TableError> {
    deadline.retry(|| parameters.parameter(name)).await.map_err(|error| TableError::from_read(name, error))
}

/// How up to date the table must be.
#[derive(Clone, Copy, Debug)]
pub enum Freshness {
    /// Read within the last seconds, and no older than this version.
    AtLeast(Option<i64>),
    /// Read no earlier than this.
    Since(Instant),
    Now,
}

/// Keeps the table between invocations. A failed read never falls back on what it kept.
#[derive(Default)]
pub struct Cache(Mutex<Option<CachedTable>>);

struct CachedTable {
    parameter: Parameter,
    table: Result<Rc<Table>, TableError>,
    asked: Instant,
    expires: Instant,
}

impl CachedTable {
    fn is(&self, freshness: Freshness) -> bool {
        match freshness {
            Freshness::AtLeast(version) => Instant::now() < self.expires && Some(self.parameter.version) >= version,
            Freshness::Since(time) => self.asked >= time,
            Freshness::Now => false,
        }
    }

    fn loaded(&self) -> Result<Loaded, TableError> {
        Ok(Loaded { table: self.table.clone()?, version: Some(self.parameter.version) })
    }
}

impl Cache {
    pub async fn load(
        &self,
        parameters: &dyn ParameterStore,
        (name, owner): (&str, &Owner),
        freshness: Freshness,
        deadline: Deadline,
    ) -> Result<Loaded, TableError> {
        // Held across the read, so that resources which ask at the same moment share it.
        let mut kept = self.0.lock().await;
        if let Some(kept) = kept.as_ref().filter(|kept| kept.is(freshness)) {
            return kept.loaded();
        }
        let asked = Instant::now();
        // Spread out, so that many warm functions do not all read at the same moment.
        let expires = Instant::now() + Duration::from_millis(fastrand::u64(5000..10_000));
        let mut parameter = read(parameters, name, deadline).await?;
        // A read can be stale, and then the version is asked for by number. If there is no such
        // version, the parameter was deleted and made again, and what was read is the latest.
        if let Freshness::AtLeast(Some(version)) = freshness
            && parameter.version < version
        {
            parameter = match read(parameters, &format!("{name}:{version}"), deadline).await {
                Err(TableError::Missing(_)) => parameter,
                numbered => numbered?,
            };
        }
        let table = match kept.take().filter(|kept| kept.parameter.value == parameter.value) {
            Some(kept) => kept.table,
            None => match Table::parse_stored(&resolve(parameters, name, &parameter.value, deadline).await?, owner) {
                Ok(table) => {
                    for finding in table.refusals.iter().chain(table.warnings.iter()).take(20) {
                        tracing::warn!("{}", finding.one_line(name));
                    }
                    Ok(Rc::new(table))
                }
                Err(mistakes) => Err(TableError::Invalid(name.into(), mistakes)),
            },
        };
        kept.insert(CachedTable { parameter, table, asked, expires }).loaded()
    }
}
