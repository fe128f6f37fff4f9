//! Loads the table from SSM Parameter Store, and caches it. A small table is stored as plain text. A larger table is
//! split across several parameters, called parts, and the main parameter holds a pointer to them.

pub mod earlier;
pub mod lookup_rows;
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
    /// True if the parameter is a SecureString.
    pub is_secret: bool,
}

#[async_trait(?Send)]
pub trait ParameterStore {
    async fn parameter(&self, name: &str) -> CallResult<Parameter>;
    /// Reads up to ten parameters. The values are in the order of `names`, with None for a missing parameter.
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

    /// True if the table is missing, damaged or invalid. False if only the call to read it failed.
    pub fn is_the_tables_fault(&self) -> bool {
        !matches!(self, Self::Unreadable(..))
    }
}

/// A parsed table and the version of its parameter. The version is None if the table is not from Parameter Store.
#[derive(Clone)]
pub struct Loaded {
    pub table: Rc<Table>,
    pub version: Option<i64>,
}

/// Turns the parameter's value into the table's text. If the value is a pointer, this reads and joins the parts.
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

/// Reads up to ten parts. To encrypt a part, `push` makes a temporary copy, and then deletes and recreates the part. So
/// if a part is missing, this reads the copy instead.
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
    /// A cached table may be used until it expires. If a version is given, the cached table must also be that version
    /// or a later one.
    AtLeast(Option<i64>),
    /// A cached table may be used if it was read at or after this time.
    Since(Instant),
    /// The table must be read again.
    Now,
}

/// Caches the table between invocations. If a read fails, the result is an error and never the old cached table.
#[derive(Default)]
pub struct Cache(Mutex<Option<CachedTable>>);

struct CachedTable {
    parameter: Parameter,
    table: Result<Rc<Table>, TableError>,
    asked: Instant,
    expires: Instant,
}

impl CachedTable {
    fn is_fresh_enough(&self, freshness: Freshness) -> bool {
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
        // The lock is held during the read, so that resources which ask at the same moment share one read.
        let mut cached = self.0.lock().await;
        if let Some(cached) = cached.as_ref().filter(|cached| cached.is_fresh_enough(freshness)) {
            return cached.loaded();
        }
        let asked = Instant::now();
        // The lifetime is random, so that many warm Lambda instances do not all read the parameter at the same moment.
        let expires = Instant::now() + Duration::from_millis(fastrand::u64(5000..10_000));
        let mut parameter = read(parameters, name, deadline).await?;
        // If the read returned an older version than the caller wants, there are two possible causes. The read may be
        // stale, so ask for the wanted version by number. Or the parameter was deleted and recreated, which restarts
        // its numbering. In that case the wanted version is missing, and the first read is correct.
        if let Freshness::AtLeast(Some(version)) = freshness
            && parameter.version < version
        {
            parameter = match read(parameters, &format!("{name}:{version}"), deadline).await {
                Err(TableError::Missing(_)) => parameter,
                numbered => numbered?,
            };
        }
        let table = match cached.take().filter(|cached| cached.parameter.value == parameter.value) {
            Some(cached) => cached.table,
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
        cached.insert(CachedTable { parameter, table, asked, expires }).loaded()
    }
}
