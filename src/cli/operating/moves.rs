//! The places that a push brings under the table, and those that it lets go.

use std::rc::Rc;

use crate::cli::session::Session;
use crate::cli::terminal::{BOLD, Failure, counted, paint, say};
use crate::document::printable;
use crate::model::Obstacle;
use crate::model::Place;
use crate::table::Table;

/// Empty if neither table has `accounts`. It fails if the new one is known to select no account.
pub async fn between(session: &Session, before: Option<&Table>, after: &Table) -> Result<String, Failure> {
    if after.accounts.is_none() && before.is_none_or(|table| table.accounts.is_none()) {
        return Ok(String::new());
    }
    // It may be only these credentials that cannot read the organization.
    let doubt =
        |cause: &str| say(&printable(&format!("warning: which places enter and leave is not wholly known: {cause}")));
    let Ok(new) = session.engine.covered(Some(after)).await.inspect_err(|error| doubt(&error.to_string())) else {
        return Ok(String::new());
    };
    if new.places.is_empty() && new.in_doubt.is_empty() {
        session.warn_of_idle_patterns(after).await;
        return Err(Failure::message(format!("{}; nothing was stored", Obstacle::NoAccountSelected)));
    }
    let old = match before {
        Some(_) => {
            session.engine.covered(before).await.inspect_err(|error| doubt(&error.to_string())).unwrap_or_default()
        }
        None => Default::default(),
    };
    old.in_doubt.iter().chain(&new.in_doubt).for_each(|cause| doubt(cause));
    let entering = listed("Entering", new.places.difference(&old.places).collect());
    let leaving = listed("Leaving, and keeping what they have", old.places.difference(&new.places).collect());
    Ok(format!("The table covers {}.\n{entering}{leaving}\n", counted(new.places.len(), "place")))
}

fn listed(title: &str, places: Vec<&Rc<Place>>) -> String {
    let lines = places.chunk_by(|one, next| one.account_id == next.account_id).map(|alike| {
        let more: String = alike[1..].iter().map(|place| format!(", {}", place.region)).collect();
        format!("  {}{more}\n", printable(&alike[0].in_words()))
    });
    if places.is_empty() { String::new() } else { format!("{}\n{}", paint(BOLD, title), lines.collect::<String>()) }
}
