//! Reads the stored table's history, stores new versions, and cleans up the parts of old versions.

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
    /// The KMS key, if this version is a SecureString.
    pub key: Option<String>,
}

pub struct StoredName {
    pub name: String,
    pub is_secret: bool,
}

impl StoredName {
    /// Whether this part is still in plain text, or is a copy that an interrupted encryption left behind.
    fn awaits_encryption(&self) -> bool {
        !self.is_secret || pointer::original_of(&self.name) != self.name
    }
}

#[async_trait(?Send)]
pub trait ParameterEdits: ParameterStore {
    async fn history(&self, name: &str, cursor: Option<String>) -> CallResult<Page<Version>>;
    async fn names_below(&self, path: &str, cursor: Option<String>) -> CallResult<Page<StoredName>>;
    /// Writes a parameter, and returns its new version. If a KMS `key` is given, the parameter is a SecureString.
    async fn put_parameter(&self, name: &str, value: &str, exists: bool, key: Option<&str>) -> CallResult<i64>;
    /// Deletes up to ten parameters.
    async fn delete_parameters(&self, names: &[String]) -> CallResult<()>;
}

pub type StoreError = Box<dyn std::error::Error>;

pub struct Versions<'a> {
    port: &'a dyn ParameterEdits,
    pub name: &'a str,
    deadline: Deadline,
    /// Slows the writes down if they are throttled. Parameter Store allows three writes a second.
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

    /// The parameter's versions, oldest first. Parameter Store keeps only the last hundred.
    pub async fn history(&self) -> Result<Vec<Version>, TableError> {
        let pages = self.deadline.all_pages(|cursor| self.port.history(self.name, cursor));
        let mut versions = pages.await.map_err(|error| TableError::from_read(self.name, error))?;
        versions.sort_by_key(|version| version.number);
        Ok(versions)
    }

    /// The number and text of each version, oldest first. A version whose parts are missing or corrupt is left out.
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

    /// Stores `text` as the new table. `planned` is the stored version that the user's plan was based on, or `None` if
    /// there was no table. If the stored version has changed since then, this fails. The parts are written first and
    /// the main parameter last, so an interruption leaves the old table in force.
    ///
    /// Returns the new version, and any error from deleting or encrypting the parts of earlier versions.
    pub async fn store(&self, text: &str, planned: Option<i64>) -> Result<(i64, Option<StoreError>), StoreError> {
        let key = self.key(self.check_version(planned).await?).await?;
        let key = key.as_deref();
        let (value, parts) = pointer::pack(text, self.name, key)?;
        self.write_parts(&parts, key).await?;
        // The cleanup deletes only parts from this list. Making the list before the main parameter is written protects
        // the parts of any later push. The list may still include the parts of a concurrent push. Those are safe to
        // delete, because that push will see the new version and give up.
        let stored_parts = self.stored_parts().await;
        self.check_version(planned).await?;
        let version = self.write_main_parameter(&value, planned, key).await?;
        // The first `write_parts` skipped the parts that already existed. Another push's cleanup may have deleted them
        // since, so write any that are now missing.
        self.write_parts(&parts, key).await?;
        if version != planned.unwrap_or(0) + 1 {
            return Err(StoreError::from(format!(
                "this table is in force as version {version}, but it replaced a table that someone else stored a \
                 moment earlier; see `tagwright history`"
            )));
        }
        Ok((version, self.tidy(stored_parts, key).await.err()))
    }

    /// True if the table is a SecureString, but the encryption of some parts is unfinished. `store` would finish it.
    pub async fn has_parts_to_encrypt(&self, current: Option<&Parameter>) -> CallResult<bool> {
        if !current.is_some_and(|current| current.is_secret) {
            return Ok(false);
        }
        Ok(self.stored_parts().await?.iter().any(StoredName::awaits_encryption))
    }

    /// The KMS key of the stored table, if it is a SecureString. Every write must pass this key again, or Parameter
    /// Store switches to the default key.
    async fn key(&self, current: Option<Parameter>) -> Result<Option<String>, StoreError> {
        let Some(current) = current.filter(|current| current.is_secret) else { return Ok(None) };
        let version = self.history().await?.into_iter().find(|version| version.number == current.version);
        let unknown =
            "the table is a SecureString, and its KMS key is not in its history yet; nothing was stored, so try again";
        version.and_then(|version| version.key).map(Some).ok_or_else(|| StoreError::from(unknown))
    }

    async fn check_version(&self, planned: Option<i64>) -> Result<Option<Parameter>, StoreError> {
        let current = self.current().await?;
        if current.as_ref().map(|current| current.version) == planned {
            return Ok(current);
        }
        Err(StoreError::from(
            "the stored table has changed since the plan, and was not replaced; see `tagwright history`, \
             then try again",
        ))
    }

    /// Writes the main parameter, which puts the new table in force. After an error, this reads the parameter before it
    /// retries, because the write may have succeeded anyway. Repeating a successful write would add a version and start
    /// another sweep.
    async fn write_main_parameter(
        &self,
        value: &str,
        planned: Option<i64>,
        key: Option<&str>,
    ) -> Result<i64, StoreError> {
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
            self.check_version(planned).await?;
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

    /// Deletes the parts that no version in the parameter's history needs. If a KMS key is given, encrypts the rest.
    async fn tidy(&self, stored: CallResult<Vec<StoredName>>, key: Option<&str>) -> Result<(), StoreError> {
        let stored = stored?;
        if stored.is_empty() {
            return Ok(());
        }
        // The history may not show the version that was just written, so keep the current value's parts as well.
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

    /// Encrypts one part. Overwriting the part would leave the plain text in its history, so it is deleted and
    /// recreated. Meanwhile an encrypted copy keeps the table readable, even if `push` is interrupted.
    async fn encrypt(&self, part: &str, key: &str) -> CallResult<()> {
        let names = [part.to_owned(), pointer::copy_of(part)];
        let found = self.deadline.retry(|| self.port.parameter_values(&names)).await?;
        let Some(value) = found.into_iter().flatten().next() else { return Ok(()) };
        let [original, copy] = names;
        self.write_parts(&[(copy.clone(), value.clone())], Some(key)).await?;
        self.delete(std::slice::from_ref(&original)).await?;
        // Allow overwriting. If AWS creates the part but the reply is lost, the retry then still succeeds.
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
