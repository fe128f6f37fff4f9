//! Records changes in the journal before they are written, and records their results afterwards.

use std::cell::RefCell;

use futures_util::future::try_join_all;

use super::{Context, Journal};
use crate::calls::{CallResult, Deadline};
use crate::log;
use crate::model::{Change, Creation, JOURNAL_FORMAT, JournalChange, JournalEntry, WriteResult};

/// The journal's record of changes that are about to be sent to AWS. Until their results are stored, the journal shows
/// them as possibly made. The record is empty if the journal is off.
#[derive(Default)]
pub struct Intent {
    /// The journal entry, split into parts that each fit in a DynamoDB item. Each part is stored twice: before the AWS
    /// calls, and again with their results. A change never moves to another part, so it stays in the journal even if
    /// only some parts are stored the second time.
    parts: RefCell<Vec<JournalEntry>>,
}

impl Intent {
    pub async fn record<'c>(
        context: &Context<'_>,
        (kind, id): (&str, &str),
        run: &str,
        creation: Option<&Creation>,
        changes: impl Iterator<Item = &'c Change>,
    ) -> CallResult<Self> {
        let Some(journal) = context.journal else { return Ok(Self::default()) };
        let changes = Vec::from_iter(changes.map(JournalChange::intended));
        let time = journal.store.now();
        let serial = format!("{:016x}", fastrand::u64(..));
        let entry = |(part, changes): (usize, &[JournalChange])| JournalEntry {
            format: JOURNAL_FORMAT,
            time,
            finished: None,
            expires: time + journal.keeps(),
            serial: serial.clone(),
            part,
            run: run.into(),
            who: journal.who.clone(),
            account_id: context.place.account_id.clone(),
            region: context.place.region.clone(),
            kind: kind.into(),
            id: id.into(),
            rules_version: context.rules_version,
            rules_hash: context.rules_hash.into(),
            undoes: context.undoing.map(|undoing| undoing.what.clone()),
            creation: creation.cloned(),
            changes: changes.to_vec(),
        };
        let parts: Vec<_> = log::parts(&changes).into_iter().enumerate().map(entry).collect();
        put(journal, &parts, context.deadline).await?;
        Ok(Self { parts: parts.into() })
    }

    /// Sets the result of `count` changes, starting at index `first`. Nothing is stored until `conclude` is called.
    ///
    /// If the write created a resource, such as a snapshot policy, pass the new id as `created`. The id replaces each
    /// change's `key` field.
    pub fn learn(&self, (first, count): (usize, usize), result: WriteResult, created: Option<&str>) {
        let mut parts = self.parts.borrow_mut();
        for change in parts.iter_mut().flat_map(|part| &mut part.changes).skip(first).take(count) {
            change.result = result;
            if let Some(id) = created {
                change.key = id.into();
            }
        }
    }

    /// Stores the results in the journal.
    pub async fn conclude(self, context: &Context<'_>) -> CallResult<()> {
        let Some(journal) = context.journal else { return Ok(()) };
        let mut parts = self.parts.into_inner();
        let finished = Some(journal.store.now());
        parts.iter_mut().for_each(|part| part.finished = finished);
        put(journal, &parts, context.deadline).await
    }
}

async fn put(journal: &Journal, parts: &[JournalEntry], deadline: Deadline) -> CallResult<()> {
    try_join_all(parts.iter().map(|part| deadline.retry(|| journal.store.put_entry(part)))).await.map(drop)
}
