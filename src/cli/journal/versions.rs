//! Lists the table's recent versions and how many changes each made. `undo` prints this when it has no arguments.

use crate::cli::terminal::{Failure, counted, print, print_json};
use crate::model::Owner;
use crate::operations::undo::target::{count_changes, made_by};
use crate::reconcile::Journal;
use crate::table::TableError;
use crate::table::store::versions::{Version, Versions};

const RECENT_VERSIONS: usize = 10;

pub async fn list_recent(
    versions: &Versions<'_>,
    journal: &Journal,
    owner: &Owner,
    as_json: bool,
) -> Result<(), Failure> {
    let mut lines = format!("VERSION  {:20}  MADE\n", "STORED");
    let mut rows = Vec::new();
    let history = match versions.history().await {
        // Having no stored table is not an error here, because the user may only ever have run `apply --rules`.
        Err(TableError::Missing(_)) => Vec::new(),
        history => history?,
    };
    for Version { number, value, time, .. } in history.iter().rev().take(RECENT_VERSIONS) {
        let changes = match versions.text(value).await {
            Err(TableError::Damaged(..)) => None,
            text => Some(count_changes(&made_by(journal, *number, &text?).await?, owner)),
        };
        let when = time.map(|time| time.format("%FT%TZ").to_string()).unwrap_or_default();
        let made = changes.map_or("unknown, because the version is damaged".into(), |count| counted(count, "change"));
        lines += &format!("{number:>7}  {when:20}  {made}\n");
        rows.push(serde_json::json!({"version": number, "time": time, "changes": changes}));
    }
    if as_json { print_json(&rows) } else { print(&lines) }
}
