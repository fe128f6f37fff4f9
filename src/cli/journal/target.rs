//! What `undo` is asked to put back, and which table is in force afterwards.

use chrono::{DateTime, Utc};

use crate::cli::terminal::{Failure, counted, print, print_json, say};
use crate::document::quoted;
use crate::engine::run_of;
use crate::model::{JournalEntry, Owner};
use crate::reconcile::{Journal, Search, Topic};
use crate::table::TableError;
use crate::table::store::earlier::{EMPTY_TABLE, Earlier, have_the_same_rules, with_other_rules};
use crate::table::store::pointer::sha256;
use crate::table::store::versions::{Version, Versions};

const RECENT_VERSIONS: usize = 10;

pub enum Wanted {
    /// With the hash of its text.
    Version(i64, String),
    Run(String),
}

pub struct UndoTarget {
    pub wanted: Wanted,
    pub since: Option<DateTime<Utc>>,
    /// The stored table's version and text, if there is one.
    pub stored: Option<(i64, String)>,
    /// The table to store first, with a name for it.
    pub replacement: Option<(String, String)>,
}

impl UndoTarget {
    pub async fn of_run(versions: &Versions<'_>, run: &str, since: Option<DateTime<Utc>>) -> Result<Self, Failure> {
        Ok(Self { wanted: Wanted::Run(run.into()), since, stored: stored(versions).await?, replacement: None })
    }

    pub async fn of_version(
        versions: &Versions<'_>,
        journal: &Journal,
        (number, since): (i64, Option<DateTime<Utc>>),
        owner: &Owner,
    ) -> Result<Self, Failure> {
        let history = versions.history().await?;
        let version =
            history.iter().find(|version| version.number == number).ok_or_else(|| absent(&history, number))?;
        if version.time.is_some_and(|time| time + journal.keeps() < journal.store.now()) {
            say(&format!(
                "warning: version {number} is older than the journal's {} days, so its first changes have expired",
                journal.days
            ));
        }
        let (text, stored) = (versions.text(&version.value).await?, stored(versions).await?);
        let mut replacement = None;
        if stored.as_ref().is_some_and(|(_, stored)| have_the_same_rules(&text, stored)) {
            replacement = Some(match with_other_rules(versions, &history, (number, &text), owner).await? {
                Earlier::Version(number, text) => {
                    if let Some(twin) = undone_as(journal, &history, &text).await? {
                        say(&format!(
                            "warning: version {number} will be stored, and that table was undone before, as version {twin}"
                        ));
                    }
                    (format!("version {number}"), text)
                }
                Earlier::Nothing => ("an empty table".into(), EMPTY_TABLE.into()),
                Earlier::Forgotten => {
                    return Err(Failure::message(format!(
                        "Parameter Store no longer keeps the table from before version {number}, so nothing was written; \
                         push a good table, then run this again"
                    )));
                }
            });
        }
        Ok(Self { wanted: Wanted::Version(number, sha256(&text)), since, stored, replacement })
    }

    pub fn name(&self) -> String {
        match &self.wanted {
            Wanted::Version(number, _) => format!("version {number}"),
            Wanted::Run(run) => format!("run {run}"),
        }
    }

    pub fn table_afterwards(&self) -> &str {
        let (replacement, stored) = (self.replacement.as_ref(), self.stored.as_ref());
        replacement.map(|(_, text)| text).or(stored.map(|(_, text)| text)).map_or(EMPTY_TABLE, String::as_str)
    }

    /// The same for every undo of this, so that each finds what the earlier ones did.
    pub fn trigger(&self) -> String {
        match &self.wanted {
            Wanted::Version(number, hash) => trigger_of_version(*number, hash),
            Wanted::Run(run) => format!("undo-run-{run}"),
        }
    }

    pub async fn entries(&self, journal: &Journal) -> Result<Vec<JournalEntry>, Failure> {
        match &self.wanted {
            Wanted::Version(number, hash) => made_by(journal, (*number, hash), self.since).await,
            Wanted::Run(run) => Ok(journal.read(Search::of(Topic::Run(run), self.since)).await?),
        }
    }

    pub async fn earlier_undos(&self, journal: &Journal) -> Result<Vec<JournalEntry>, Failure> {
        Ok(journal.read(Search::of(Topic::Run(&run_of(&self.trigger())), self.since)).await?)
    }

    pub fn has_no_entries(&self, is_narrowed: bool) -> Failure {
        let there = if is_narrowed { " there" } else { "" };
        let then = if self.since.is_some() { " in that time" } else { "" };
        Failure::message(match &self.wanted {
            Wanted::Version(number, _) => format!(
                "the journal has no change by version {number}{there}{then}: it made none, they have expired, or the \
                 journal was off; `tagwright undo` lists the versions that it has"
            ),
            Wanted::Run(run) => format!(
                "the journal has no change by a run {}{there}{then}; `tagwright log` shows each change's run",
                quoted(run)
            ),
        })
    }
}

fn trigger_of_version(number: i64, hash: &str) -> String {
    format!("undo-version-{number}-{hash}")
}

/// The newest version with this very text whose changes were put back.
async fn undone_as(journal: &Journal, history: &[Version], text: &str) -> Result<Option<i64>, Failure> {
    let hash = sha256(text);
    // A large table is stored as a pointer, which holds its hash.
    for version in history.iter().rev().filter(|version| version.value == text || version.value.contains(&hash)) {
        let run = run_of(&trigger_of_version(version.number, &hash));
        if !journal.read(Search::of(Topic::Run(&run), None)).await?.is_empty() {
            return Ok(Some(version.number));
        }
    }
    Ok(None)
}

async fn stored(versions: &Versions<'_>) -> Result<Option<(i64, String)>, TableError> {
    let Some(current) = versions.current().await? else { return Ok(None) };
    Ok(Some((current.version, versions.text(&current.value).await?)))
}

fn absent(history: &[Version], number: i64) -> Failure {
    Failure::message(match history.first() {
        Some(oldest) if (1..oldest.number).contains(&number) => format!(
            "Parameter Store no longer keeps version {number}; `tagwright log --at {number}` shows its runs, and \
             `tagwright undo --run ID` puts one back"
        ),
        _ => format!("there is no version {number}; `tagwright undo` lists the recent ones"),
    })
}

/// Not those of a namesake from before the parameter was made again, nor those of an undo while it was stored.
pub async fn made_by(
    journal: &Journal,
    (number, hash): (i64, &str),
    since: Option<DateTime<Utc>>,
) -> Result<Vec<JournalEntry>, Failure> {
    let mut entries = journal.read(Search::of(Topic::Version(number), since)).await?;
    entries.retain(|entry| entry.rules_hash == hash && entry.undoes.is_none());
    Ok(entries)
}

/// The marker apart.
pub fn count_changes(entries: &[JournalEntry], owner: &Owner) -> usize {
    let marker = owner.marker_key();
    entries.iter().flat_map(|entry| &entry.changes).filter(|change| change.key != marker).count()
}

pub async fn list_recent(
    versions: &Versions<'_>,
    journal: &Journal,
    owner: &Owner,
    as_json: bool,
) -> Result<(), Failure> {
    let (mut lines, mut rows) = (format!("VERSION  {:20}  MADE\n", "STORED"), Vec::new());
    for Version { number, value, time, .. } in versions.history().await?.iter().rev().take(RECENT_VERSIONS) {
        let changes = match versions.text(value).await {
            Err(TableError::Damaged(..)) => 0,
            text => count_changes(&made_by(journal, (*number, &sha256(&text?)), None).await?, owner),
        };
        let when = time.map(|time| time.format("%FT%TZ").to_string()).unwrap_or_default();
        lines += &format!("{number:>7}  {when:20}  {}\n", counted(changes, "change"));
        rows.push(serde_json::json!({"version": number, "time": time, "changes": changes}));
    }
    if as_json { print_json(&rows) } else { print(&lines) }
}
