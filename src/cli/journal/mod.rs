//! The commands that read the journal, and how a command finds it.

mod demo;
pub mod log;
pub mod target;
pub mod undo;

use super::session::{Options, Session};
use super::terminal::Failure;
use crate::reconcile::Journal;

/// For a command that has no meaning without a journal.
async fn session(options: &Options) -> Result<(Session, Journal), Failure> {
    if options.flags.rules.is_some() {
        return Err(Failure::Usage("this command works on the stored table, so it takes no --rules".into()));
    }
    let mut session = options.session_with(None).await?;
    if options.settings.demo && options.flags.offline.is_none() {
        demo::push_a_bad_table(&mut session).await?;
    }
    let journal =
        session.find_journal(options).await.map_err(|why| Failure::message(format!("there is no journal: {why}")))?;
    Ok((session, journal))
}
