//! The `log` and `undo` commands, and the code that opens the journal for them.

mod demo;
pub mod log;
pub mod undo;
mod versions;

use super::session::{OpenJournal, Options, Session};
use super::terminal::{Failure, say};
use crate::document::printable;

/// Opens a session and its journal for `log` or `undo`. Fails if there is no journal.
async fn session(options: &Options) -> Result<(Session, OpenJournal), Failure> {
    if options.flags.rules.is_some() {
        return Err(Failure::Usage("this command works on the stored table, so it takes no --rules".into()));
    }
    let mut session = options.session_with(None).await?;
    if options.settings.demo && options.flags.offline.is_none() {
        demo::push_a_bad_table(&mut session).await?;
    }
    let missing = |why: &str| Failure::message(format!("there is no journal: {why}"));
    let open = session.open_journal().await.map_err(|why| missing(&why))?;
    match &open.only_local {
        Some((why, local)) if !local.exists() => {
            return Err(missing(&format!(
                "{}, and the CLI has recorded no change on this machine; \
                 set TAGWRIGHT_JOURNAL_TABLE to use a journal in AWS",
                why.reason
            )));
        }
        Some((why, _)) if why.may_exist => {
            say(&printable(&format!("warning: only this machine's journal is read, because {}", why.reason)));
        }
        _ => {}
    }
    Ok((session, open))
}
