//! Works out which changes `undo` must revert, and which rules table will be stored when it has finished.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use crate::engine::run_of;
use crate::model::{JournalEntry, Owner};
use crate::operations::OperationError;
use crate::reconcile::{Journal, JournalError, Search, Topic};
use crate::table::store::earlier::{EMPTY_TABLE, Earlier, have_the_same_rules, is_a_copy, with_other_rules};
use crate::table::store::pointer::sha256;
use crate::table::store::undo_mark;
use crate::table::store::versions::{Version, Versions};
use crate::table::{Table, TableError};

pub enum UndoSubject {
    Version {
        number: i64,
        /// The SHA-256 of each version's text, by version number. The map holds the version being undone, and the
        /// copies of it that are undone with it. A number alone is ambiguous, because SSM counts from 1 again if a
        /// parameter is deleted and recreated.
        hashes: BTreeMap<i64, String>,
    },
    Run(String),
}

/// The rules table that the undo stores in place of the version being undone.
pub struct Replacement {
    /// The table's name in messages, such as "version 6".
    pub name: String,
    pub text: String,
    /// True if an earlier, unfinished attempt at this undo already stored this table. The stored text still ends with
    /// the "undo in progress" line.
    pub is_half_stored: bool,
}

pub struct UndoTarget {
    pub wanted: UndoSubject,
    pub since: Option<DateTime<Utc>>,
    /// When the version being undone was stored.
    pub stored_at: Option<DateTime<Utc>>,
    /// The stored table's version and text, if there is one.
    pub stored: Option<(i64, String)>,
    pub replacement: Option<Replacement>,
    /// True if the table after the undo has the rules from before the bad version. The user wants those rules, so it is
    /// not a failure if they keep an old value from being restored.
    pub restores_earlier_rules: bool,
}

impl UndoTarget {
    pub async fn of_run(
        versions: &Versions<'_>,
        run: &str,
        since: Option<DateTime<Utc>>,
    ) -> Result<Self, OperationError> {
        let stored = stored(versions).await?;
        if let Some(other) = stored.as_ref().and_then(|(_, text)| undo_mark::split(text).1) {
            return Err(unfinished(other));
        }
        Ok(Self {
            wanted: UndoSubject::Run(run.into()),
            since,
            stored_at: None,
            stored,
            replacement: None,
            restores_earlier_rules: false,
        })
    }

    pub async fn of_version(
        versions: &Versions<'_>,
        journal: &Journal,
        (number, since): (i64, Option<DateTime<Utc>>),
        owner: &Owner,
    ) -> Result<Self, OperationError> {
        let history = versions.history().await?;
        let version =
            history.iter().find(|version| version.number == number).ok_or_else(|| absent(&history, number))?;
        let text = versions.text(&version.value).await?;
        let stored = stored(versions).await?;
        let (stored_text, in_progress) = undo_mark::split(stored.as_ref().map_or(EMPTY_TABLE, |(_, text)| text));
        let earlier = with_other_rules(versions, &history, (number, &text), owner).await?;
        let texts = versions.texts(&history).await?;

        if let Earlier::Version(original, original_text) = &earlier
            && is_a_copy(original_text, &text)
        {
            return Err(OperationError::Refused(format!(
                "nothing was undone, because version {number} is just version {original} with `dry_run` added to \
                 some rules; to undo what those rules did, run `tagwright undo {original}`; to turn them back on, run \
                 `tagwright rollback --to {original}`"
            )));
        }

        let mut replacement = None;
        if let Some(other) = in_progress {
            if other != format!("version {number}") {
                return Err(unfinished(other));
            }
            replacement =
                Some(Replacement { name: "the earlier table".into(), text: stored_text.into(), is_half_stored: true });
        } else if stored.is_some() && is_a_copy(&text, stored_text) {
            replacement = Some(replacement_from(&earlier, number, &texts, journal).await?);
        }
        let restores_earlier_rules = replacement.is_some()
            || match &earlier {
                Earlier::Version(_, text) => have_the_same_rules(text, stored_text),
                Earlier::Nothing => have_the_same_rules(EMPTY_TABLE, stored_text),
                Earlier::Forgotten => false,
            };

        // Other versions may be copies of this one that differ only in comments, layout or `dry_run`. They contain the
        // same mistake, so their changes are undone too. Older copies are included only if the undo replaces the stored
        // table, or if this version was a dry run and so changed nothing itself.
        let is_dry = Table::parse_stored(&text, owner).is_ok_and(|table| table.terms.dry_run);
        let is_earlier_copy = |(_, other): &&(i64, String)| have_the_same_rules(&text, other);
        let is_later_copy = |(_, other): &&(i64, String)| is_a_copy(&text, other);
        let before = texts.iter().rev().skip_while(|(other, _)| *other >= number).take_while(is_earlier_copy);
        let after = texts.iter().skip_while(|(other, _)| *other < number);
        let mut copies: Vec<_> = if replacement.is_some() {
            after.filter(is_later_copy).collect()
        } else {
            after.take_while(is_later_copy).collect()
        };
        copies.extend(before.filter(|_| replacement.is_some() || is_dry));
        let hashes = copies.into_iter().map(|(number, text)| (*number, sha256(text))).collect();
        Ok(Self {
            wanted: UndoSubject::Version { number, hashes },
            since,
            stored_at: version.time,
            stored,
            replacement,
            restores_earlier_rules,
        })
    }

    pub fn name(&self) -> String {
        match &self.wanted {
            UndoSubject::Version { number, .. } => format!("version {number}"),
            UndoSubject::Run(run) => format!("run {run}"),
        }
    }

    pub fn table_afterwards(&self) -> &str {
        match (&self.replacement, &self.stored) {
            (Some(Replacement { text, .. }), _) | (None, Some((_, text))) => text,
            (None, None) => EMPTY_TABLE,
        }
    }

    /// The text from which the undo's run id is computed. Undoing the same version or run twice gives the same id, so
    /// the second attempt can find the journal entries of the first.
    pub fn trigger(&self) -> String {
        match &self.wanted {
            UndoSubject::Version { number, hashes } => {
                trigger_of_version(*number, hashes.get(number).map_or("", String::as_str))
            }
            UndoSubject::Run(run) => format!("undo-run-{run}"),
        }
    }

    pub fn includes(&self, entry: &JournalEntry) -> bool {
        let is_wanted = match &self.wanted {
            UndoSubject::Version { hashes, .. } => {
                let hash = entry.rules_version.and_then(|version| hashes.get(&version));
                hash == Some(&entry.rules_hash) && entry.undoes.is_none()
            }
            UndoSubject::Run(run) => entry.run == *run,
        };
        is_wanted && self.since.is_none_or(|since| entry.time >= since)
    }

    pub async fn entries(&self, journal: &Journal) -> Result<Vec<JournalEntry>, JournalError> {
        let topics = match &self.wanted {
            UndoSubject::Version { hashes, .. } => hashes.keys().map(|number| Topic::Version(*number)).collect(),
            UndoSubject::Run(run) => vec![Topic::Run(run)],
        };
        let mut entries = Vec::new();
        for topic in topics {
            entries.append(&mut journal.read(Search::of(topic, self.since)).await?);
        }
        entries.retain(|entry| self.includes(entry));
        Ok(entries)
    }
}

/// The command that finishes the undo of `what`, such as "version 7".
pub fn command_for(what: &str) -> String {
    format!("tagwright undo {}", what.trim_start_matches("version ").replace("run ", "--run "))
}

fn unfinished(what: &str) -> OperationError {
    OperationError::Refused(format!("the undo of {what} is unfinished; run `{}` first", command_for(what)))
}

async fn replacement_from(
    earlier: &Earlier,
    undone: i64,
    texts: &[(i64, String)],
    journal: &Journal,
) -> Result<Replacement, OperationError> {
    let (name, text) = match earlier {
        Earlier::Nothing => ("an empty table".into(), EMPTY_TABLE.into()),
        Earlier::Forgotten => {
            return Err(OperationError::Refused(format!(
                "Parameter Store no longer keeps the table from before version {undone}, so nothing was written; \
                 push a good table, then run this again"
            )));
        }
        Earlier::Version(number, text) => {
            let next = texts.iter().find(|(other, _)| other > number);
            let run = run_of(&trigger_of_version(*number, &sha256(text)));
            let was_undone = next.is_some_and(|(_, text)| undo_mark::split(text).1.is_some())
                || !journal.read(Search::of(Topic::Run(&run), None)).await?.is_empty();
            if was_undone {
                return Err(OperationError::Refused(format!(
                    "this undo would store version {number} again, and that table was undone before, so nothing was \
                     written; if you do want that table back, run `tagwright rollback --to {number}` first"
                )));
            }
            (format!("version {number}"), text.clone())
        }
    };
    Ok(Replacement { name, text, is_half_stored: false })
}

fn trigger_of_version(number: i64, hash: &str) -> String {
    format!("undo-version-{number}-{hash}")
}

async fn stored(versions: &Versions<'_>) -> Result<Option<(i64, String)>, TableError> {
    let Some(current) = versions.current().await? else { return Ok(None) };
    Ok(Some((current.version, versions.text(&current.value).await?)))
}

fn absent(history: &[Version], number: i64) -> OperationError {
    OperationError::Refused(match history.first() {
        Some(oldest) if (1..oldest.number).contains(&number) => format!(
            "Parameter Store no longer keeps version {number}; `tagwright log --at {number}` shows its runs, and \
             `tagwright undo --run ID` undoes one of those runs"
        ),
        _ => format!("there is no version {number}; `tagwright undo` lists the recent ones"),
    })
}

/// Returns the journal entries for the changes that version `number` of the table made. Changes that `undo` made are
/// left out, even if they were recorded under that version.
pub async fn made_by(journal: &Journal, number: i64, text: &str) -> Result<Vec<JournalEntry>, JournalError> {
    let hash = sha256(text);
    let mut entries = journal.read(Search::of(Topic::Version(number), None)).await?;
    entries.retain(|entry| entry.rules_hash == hash && entry.undoes.is_none());
    Ok(entries)
}

/// Counts the changes in `entries`, except those to the marker tag.
pub fn count_changes(entries: &[JournalEntry], owner: &Owner) -> usize {
    let marker = owner.marker_key();
    entries.iter().flat_map(|entry| &entry.changes).filter(|change| change.key != marker).count()
}
