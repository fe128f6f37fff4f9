//! What every step of one invocation shares.

use serde_json::{Map, Value, json};
use tokio::time::Instant;
use tracing::Level;

use super::{Account, Engine, Place};
use crate::calls::{CallError, Deadline, Pace, RECENT};
use crate::kinds::nodes::observe::ActivationCache;
use crate::log;
use crate::model::report::{Change, Kind, Note, Outcome, Subject};
use crate::table::Table;
use crate::table::store::Freshness;

/// For one resource. The most urgent are kept.
const MAX_NOTES: usize = 100;

pub struct Run<'a> {
    pub account: &'a dyn Account,
    pub place: &'a Place,
    pub table: &'a Table,
    pub rules_version: Option<i64>,
    pub dlm_role: Option<&'a str>,
    pub dry_run: bool,
    pub deadline: Deadline,
    pub ssm_pace: &'a Pace,
    pub activations: &'a ActivationCache,
    pub progress: &'a dyn Fn(Progress),
    pub engine: &'a Engine,
}

/// Counts buckets and nodes.
pub enum Progress {
    Found(usize),
    Finished,
}

/// How new a resource is, which decides what its absence means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its creation event has just come, and all the work is done now.
    Announced,
    /// Its creation event has just come, and a follow-up will do what can wait.
    AnnouncedWithFollowUp,
    /// This is a follow-up of its creation.
    Settling,
    Established,
}

impl Stage {
    pub fn announced(self) -> bool {
        matches!(self, Self::Announced | Self::AnnouncedWithFollowUp)
    }
}

impl Run<'_> {
    /// A deletion starts only if the table that asks for it is still the stored one.
    pub async fn check_table(&self) -> Result<(), Note> {
        if self.rules_version.is_none() {
            return Ok(());
        }
        let since = self.deadline.began().max(Instant::now().checked_sub(RECENT).unwrap_or(self.deadline.began()));
        match self.engine.load_stored(Freshness::Since(since), self.deadline).await {
            Ok(stored) if stored.version == self.rules_version => Ok(()),
            Ok(_) => Err(Note::Deferred("the table has just changed, so no deletion starts under the old one".into())),
            Err(error) => Err(Note::Failed(format!("no deletion starts, because {error}"))),
        }
    }

    /// The marker changes with nearly every tag, so it is reported only when nothing else explains a write.
    pub fn outcome(&self, kind: Kind, id: &str, mut changes: Vec<Change>, mut notes: Vec<Note>) -> Outcome {
        let marker = self.table.owner.marker_key();
        let telling = |change: &Change| change.kind != Subject::Tag || change.key != marker;
        if changes.iter().any(telling) {
            changes.retain(telling);
        }
        if notes.len() > MAX_NOTES {
            notes.sort();
            let more = notes.drain(MAX_NOTES..).count();
            notes.push(Note::Info(format!("and {more} more notes")));
        }
        Outcome::new(kind, id, changes, notes)
    }

    /// One line for each write, with enough to put it back. A failed write is logged too: it may have happened.
    pub fn log_write(&self, kind: Kind, id: &str, changes: &[Change], error: Option<&CallError>) {
        for part in log::parts(changes) {
            let by_key = |field: fn(&Change) -> Value| {
                Value::Object(part.iter().map(|change| (change.key.clone(), field(change))).collect::<Map<_, _>>())
            };
            let mut line = json!({
                "type": kind.word(),
                "id": id,
                "kind": part.first().map(|change| change.kind.word()),
                "before": by_key(|change| change.before.clone()),
                "after": by_key(|change| change.after.clone()),
                "rule": by_key(|change| change.rule.clone().into()),
                "rules_version": self.rules_version,
            });
            if let Some(error) = error {
                line["error"] = error.to_string().into();
            }
            log::line(Level::INFO, if error.is_some() { "write failed" } else { "write" }, line);
        }
    }
}
