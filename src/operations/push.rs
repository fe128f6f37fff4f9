//! Replaces the stored table: reads what is there, refuses a table that would do harm, and stores the new one.
//!
//! `rollback` goes through the same steps, apart from `check`.

use std::rc::Rc;

use super::OperationError;
use super::abandoned::{self, Abandoned};
use super::idle_patterns::{has_new_exclusions, idle_patterns};
use super::undo::target::command_for;
use crate::engine::Engine;
use crate::table::store::undo_mark;
use crate::table::store::versions::{StoreError, Versions};
use crate::table::{Table, TableError};

pub struct Push<'a> {
    pub versions: &'a Versions<'a>,
    pub text: String,
    pub table: Rc<Table>,
    pub stored: Option<StoredTable>,
}

/// The table that a push replaces.
pub struct StoredTable {
    pub version: i64,
    /// The table's text, or an error if the parameters that hold it are damaged. A push must still be able to replace a
    /// damaged table.
    pub text: Result<String, TableError>,
    /// The parsed table, or `None` if the text is damaged or invalid.
    pub table: Option<Rc<Table>>,
}

impl<'a> Push<'a> {
    /// Reads the stored table. Fails if an undo is unfinished, unless `abandon_undo` is set.
    pub async fn prepare(
        engine: &Engine,
        versions: &'a Versions<'a>,
        text: &str,
        table: Rc<Table>,
        abandon_undo: bool,
    ) -> Result<Self, OperationError> {
        if !engine.settings.rules_are_in(engine.account.place()) {
            return Err(OperationError::Refused(
                "the table's ARN names another account or region; push with credentials for that account and region"
                    .into(),
            ));
        }
        let mut push = Self { versions, text: text.into(), table, stored: None };
        if let Some(current) = versions.current().await? {
            let text = versions.text(&current.value).await;
            let table = text.as_ref().ok().and_then(|text| parse(engine, text));
            push.stored = Some(StoredTable { version: current.version, text, table });
        }
        match push.stored_text().and_then(|text| undo_mark::split(text).1) {
            Some(what) if !abandon_undo => Err(OperationError::Refused(format!(
                "the undo of {what} is unfinished, so a new table would be applied to values that are still wrong; \
                 run `{}` first, or pass --abandon-undo",
                command_for(what)
            ))),
            _ => Ok(push),
        }
    }

    pub fn stored_version(&self) -> Option<i64> {
        self.stored.as_ref().map(|stored| stored.version)
    }

    pub fn stored_text(&self) -> Option<&str> {
        self.stored.as_ref()?.text.as_deref().ok()
    }

    pub fn stored_table(&self) -> Option<&Rc<Table>> {
        self.stored.as_ref()?.table.as_ref()
    }

    pub fn is_stored_already(&self) -> bool {
        self.stored_text() == Some(&self.text)
    }

    /// True if the push can be skipped, because the same text is already stored.
    ///
    /// There is one exception. A large table is split across several extra parameters. If the main parameter has been
    /// changed to a SecureString, the text must be stored again so that the extra parameters are encrypted too.
    pub async fn has_nothing_to_do(&self) -> Result<bool, OperationError> {
        Ok(self.is_stored_already()
            && !self.versions.has_parts_to_encrypt(self.versions.current().await?.as_ref()).await?)
    }

    /// Refuses the new table in two cases:
    /// - An `exclude` pattern for accounts matches no account.
    /// - The table would stop managing lifecycle rules that delete objects, and S3 would keep running them. `show` is
    ///   called with those rules. Set `leave_running` to accept such a table.
    pub async fn check(
        &self,
        engine: &Engine,
        leave_running: bool,
        show: impl FnOnce(&Abandoned),
    ) -> Result<(), OperationError> {
        self.check_exclusions(engine).await?;
        let abandoned = abandoned::find(engine, self.table_in_force(engine).await?.as_slice(), &self.table).await;
        show(&abandoned);
        let cause = match abandoned.failures.first() {
            _ if leave_running => return Ok(()),
            _ if !abandoned.rules.is_empty() => "this table stops managing lifecycle rules that delete objects".into(),
            Some(failure) => {
                format!(
                    "this table may stop managing lifecycle rules that delete objects, but that cannot be checked \
                     ({failure})"
                )
            }
            None => return Ok(()),
        };
        Err(OperationError::Refused(format!(
            "{cause}; nothing was stored. S3 would keep running such rules. To turn them off, first push and apply a \
             table that omits the rules or sets `enabled: false` on them. That table must still manage the buckets, \
             and must not be a dry run. To keep the rules running, pass --leave-running"
        )))
    }

    /// Refuses an `exclude` pattern that matches no account. It is probably a typo, which would make the table apply to
    /// the accounts that were meant to be excluded.
    async fn check_exclusions(&self, engine: &Engine) -> Result<(), OperationError> {
        let cause = match idle_patterns(engine, &self.table).await {
            Ok(idle) => match idle.iter().find(|each| each.lets_accounts_in) {
                Some(idle) => format!("{idle}, so it excludes nothing; correct it or remove it"),
                None => return Ok(()),
            },
            Err(error) if has_new_exclusions(&self.table, self.stored_table().map(|table| &**table)) => {
                format!(
                    "a new `exclude` pattern cannot be checked against the organization's accounts ({error}); \
                     use credentials that can read AWS Organizations"
                )
            }
            Err(_) => return Ok(()),
        };
        Err(OperationError::Refused(format!("{cause}; nothing was stored")))
    }

    /// Returns the newest stored table that is valid. The lifecycle rules now in S3 came from that table.
    async fn table_in_force(&self, engine: &Engine) -> Result<Option<Rc<Table>>, OperationError> {
        match &self.stored {
            None => Ok(None),
            Some(StoredTable { table: Some(table), .. }) => Ok(Some(table.clone())),
            Some(_) => {
                let texts = self.versions.texts(&self.versions.history().await?).await?;
                Ok(texts.iter().rev().find_map(|(_, text)| parse(engine, text)))
            }
        }
    }

    /// Stores the new table. Fails if someone else has stored a table since `prepare`.
    ///
    /// Returns `(new version, cleanup error)`. The cleanup deletes the extra parameters that held older, large tables.
    /// If only the cleanup fails, the new table is still stored.
    pub async fn store(&self) -> Result<(i64, Option<StoreError>), StoreError> {
        self.versions.store(&self.text, self.stored_version()).await
    }
}

fn parse(engine: &Engine, text: &str) -> Option<Rc<Table>> {
    Table::parse_stored(text, &engine.settings.owner).ok().map(Rc::new)
}
