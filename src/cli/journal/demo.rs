//! Creates history for `log --demo` and `undo --demo`, by applying a good table and then a bad one.

use crate::calls::Deadline;
use crate::cli::session::Session;
use crate::cli::terminal::Failure;
use crate::engine::{Cause, Invocation, Request};
use crate::offline::DEMO_TABLE;

const BAD_TABLE: &str = include_str!("../../../examples/bad-rules.yaml");

pub async fn push_a_bad_table(session: &mut Session) -> Result<(), Failure> {
    let Some(offline) = session.offline.clone() else { return Ok(()) };
    offline.state.borrow_mut().journal.get_or_insert_default();
    session.engine.journal = offline.journal();
    let name = session.engine.settings.rules_parameter.clone();
    for (number, text) in (1..).zip([DEMO_TABLE, BAD_TABLE]) {
        offline.state.borrow_mut().parameters.entry(name.clone()).or_default().push(text.into());
        let trigger = Some(format!("table-{number}"));
        let request = Request { cause: Cause::TableChange, sweep: true, trigger, ..Request::default() };
        session.engine.handle_request(request, &Invocation::until(Deadline::distant())).await?;
    }
    Ok(())
}
