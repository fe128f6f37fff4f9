//! The stored table's versions and parts, and how a new version is stored.

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;

use super::pointer;
use super::pointer::Pointer;
use crate::calls::{CallResult, Deadline, Pace, Page};
use crate::table::{Parameter, ParameterStore, TableError};

pub struct Version {
    pub number: i64,
    pub value: String,
    pub time: Option<chrono::DateTime<chrono::Utc>>,
    pub user: Option<String>,
    /// For a SecureString.
    pub key: Option<String>,
}

pub struct StoredName {
    pub name: String,
    pub is_secret: bool,
}

impl StoredName {
    /// It is in plain text, or is the copy that an interrupted encryption left behind.
    fn awaits_encryption(&self) -> bool {
        !self.is_secret || pointer::original_of(&self.name) != self.name
    }
}

#[async_trait(?Send)]
pub trait ParameterEdits: ParameterStore {
    async fn history(&self, name: &str, cursor: Option<String>) -> CallResult<Page<Version>>;
    async fn names_below(&self, path: &str, cursor: Option<String>) -> CallResult<Page<StoredName>>;
    /// Returns the new version. With a key, the parameter is a SecureString.
    async fn put_parameter(&self, name: &str, value: &str, exists: bool, key: Option<&str>) -> CallResult<i64>;
    /// Up to ten.
    async fn delete_parameters(&self, names: &[String]) -> CallResult<()>;
}

pub type StoreError = Box<dyn std::error::Error>;

pub struct Versions<'a> {
    port: &'a dyn ParameterEdits,
    pub name: &'a str,
    deadline: Deadline,
    /// Parameter Store takes three writes a second.
    pace: Pace,
}

impl<'a> Versions<'a> {
    pub fn new(port: &'a dyn ParameterEdits, name: &'a str) -> Self {
        Self { port, name, deadline: Deadline::distant(), pace: Pace::default() }
    }

    pub async fn current(&self) -> Result<Option<Parameter>, TableError> {
        match super::read(self.port, self.name, self.deadline).await {
            Err(TableError::Missing(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn text(&self, value: &str) -> Result<String, TableError> {
        super::resolve(self.port, self.name, value, self.deadline).await
    }

    /// The last hundred, which is all that Parameter Store keeps, oldest first.
    pub async fn history(&self) -> Result<Vec<Version>, TableError> {
        let pages = self.deadline.all_pages(|cursor| self.port.history(self.name, cursor));
        let mut versions = pages.await.map_err(|error| TableError::from_read(self.name, error))?;
        versions.sort_by_key(|version| version.number);
        Ok(versions)
    }

    /// Makes `text` the table, unless it is no longer at the version `planned`. The parts go first and
    /// the parameter last, so wherever this stops, the old table is in force.
    /// The number and text of each version, oldest first. One whose parts are damaged was never in force, and is left out.
    pub async fn texts(&self, history: &[Version]) -> Result<Vec<(i64, String)>, TableError> {
        let mut texts = Vec::new();
        for version in history {
            match self.text(&version.value).await {
                Err(TableError::Damaged(..)) => {}
                text => texts.push((version.number, text?)),
            }
        }
        Ok(texts)
    }

    /// Returns the new version, and any error from clearing away or encrypting earlier parts.
    pub async fn store(&self, text: &str, planned: Option<i64>) -> Result<(i64, Option<StoreError>), StoreError> {
        let key = self.key(self.expect(planned).await?).await?;
        let key = key.as_deref();
        let (value, parts) = pointer::pack(text, self.name, key)?;
        self.write_parts(&parts, key).await?;
        // Listed before the switch: a push that is still uploading these will then fail its own check.
        let stored_parts = self.stored_parts().await;
        self.expect(planned).await?;
        let version = self.switch(&value, planned, key).await?;
        // Another push may have cleared away parts that this one found in place.
        self.write_parts(&parts, key).await?;
        if version != planned.unwrap_or(0) + 1 {
            return Err(StoreError::from(format!(
                "this table is in force as version {version}, but it replaced one that someone stored a moment before; \
                 see `tagwright history`"
            )));
        }
        Ok((version, self.tidy(stored_parts, key).await.err()))
    }

    /// Whether the table is a SecureString with parts that `store` would encrypt.
    pub async fn has_parts_to_encrypt(&self, current: Option<&Parameter>) -> CallResult<bool> {
        if !current.is_some_and(|current| current.is_secret) {
            return Ok(false);
        }
        Ok(self.stored_parts().await?.iter().any(StoredName::awaits_encryption))
    }

    /// The key of a SecureString. A write that does not repeat it moves the parameter to the default key.
    async fn key(&self, current: Option<Parameter>) -> Result<Option<String>, StoreError> {
        let Some(current) = current.filter(|current| current.is_secret) else { return Ok(None) };
        let version = self.history().await?.into_iter().find(|version| version.number == current.version);
        let unknown =
            "the table is a SecureString whose key is not in its history yet; nothing was stored, so try again";
        version.and_then(|version| version.key).map(Some).ok_or_else(|| StoreError::from(unknown))
    }

    async fn expect(&self, planned: Option<i64>) -> Result<Option<Parameter>, StoreError> {
        let current = self.current().await?;
        if current.as_ref().map(|current| current.version) == planned {
            return Ok(current);
        }
        Err(StoreError::from(
            "the stored table has changed since the plan, and was not replaced; see `tagwright history`, then try again",
        ))
    }

    /// Not repeated blindly: the reply may have been lost, and each write is a version and a sweep.
    async fn switch(&self, value: &str, planned: Option<i64>, key: Option<&str>) -> Result<i64, StoreError> {
        let mut backoff = self.deadline.backoff();
        loop {
            let error = match self.put(self.name, value, planned.is_some(), key).await {
                Ok(version) => return Ok(version),
                Err(error) => error,
            };
            let again = backoff.after(&error).await;
            if let Some(current) =
                self.current().await?.filter(|now| now.value == value && Some(now.version) != planned)
            {
                return Ok(current.version);
            }
            self.expect(planned).await?;
            if !again {
                return Err(StoreError::from(format!("{error}; the table was not replaced")));
            }
        }
    }

    async fn put(&self, name: &str, value: &str, exists: bool, key: Option<&str>) -> CallResult<i64> {
        self.pace.call(self.port.put_parameter(name, value, exists, key)).await
    }

    async fn write_parts(&self, parts: &[(String, String)], key: Option<&str>) -> CallResult<()> {
        for batch in parts.chunks(10) {
            let names: Vec<_> = batch.iter().map(|(name, _)| name.clone()).collect();
            let found = self.deadline.retry(|| self.port.parameter_values(&names)).await?;
            for ((name, value), found) in
                batch.iter().zip(found).filter(|((_, value), found)| found.as_ref() != Some(value))
            {
                match self.deadline.retry(|| self.put(name, value, found.is_some(), key)).await {
                    Err(error) if error.code.as_deref() != Some("ParameterAlreadyExists") => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn stored_parts(&self) -> CallResult<Vec<StoredName>> {
        let path = pointer::parts_path(self.name);
        let names = self.deadline.all_pages(|cursor| self.port.names_below(&path, cursor)).await?;
        Ok(names.into_iter().filter(|each| pointer::is_part(self.name, &each.name)).collect())
    }

    /// Deletes the parts that no version within reach of `rollback` needs. With a key, encrypts the others.
    async fn tidy(&self, stored: CallResult<Vec<StoredName>>, key: Option<&str>) -> Result<(), StoreError> {
        let stored = stored?;
        if stored.is_empty() {
            return Ok(());
        }
        // The history may lag the write that was just made, so the current value counts as well.
        let values = self.history().await?.into_iter().map(|version| version.value);
        let mut needed = HashSet::new();
        for value in values.chain(self.current().await?.map(|current| current.value)) {
            needed.extend(Pointer::parse(&value)?.into_iter().flat_map(|pointer| pointer.part_names(self.name)));
        }
        let (kept, unused): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|each| needed.contains(pointer::original_of(&each.name)));
        self.delete(&Vec::from_iter(unused.into_iter().map(|each| each.name))).await?;
        if let Some(key) = key {
            let waiting = kept.iter().filter(|each| each.awaits_encryption());
            for part in BTreeSet::from_iter(waiting.map(|each| pointer::original_of(&each.name))) {
                self.encrypt(part, key).await?;
            }
        }
        Ok(())
    }

    /// Overwriting the part would leave the plain text in its history, so it is deleted and made again. Until that
    /// is done, an encrypted copy keeps the part's versions readable, even if `push` is interrupted.
    async fn encrypt(&self, part: &str, key: &str) -> CallResult<()> {
        let names = [part.to_owned(), pointer::copy_of(part)];
        let found = self.deadline.retry(|| self.port.parameter_values(&names)).await?;
        let Some(value) = found.into_iter().flatten().next() else { return Ok(()) };
        let [original, copy] = names;
        self.write_parts(&[(copy.clone(), value.clone())], Some(key)).await?;
        self.delete(std::slice::from_ref(&original)).await?;
        // This may overwrite, so that a retry after a lost reply succeeds.
        self.deadline.retry(|| self.put(&original, &value, true, Some(key))).await?;
        self.delete(&[copy]).await
    }

    async fn delete(&self, names: &[String]) -> CallResult<()> {
        for batch in names.chunks(10) {
            self.deadline.retry(|| self.pace.call(self.port.delete_parameters(batch))).await?;
        }
        Ok(())
    }
}
