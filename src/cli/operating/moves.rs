//! Lists the accounts and regions that a push adds to the table or drops from it.

use std::rc::Rc;

use crate::cli::session::Session;
use crate::cli::terminal::{BOLD, Failure, counted, paint, say};
use crate::document::printable;
use crate::model::Obstacle;
use crate::model::Place;
use crate::table::Table;

/// Describes the accounts and regions that the new table (`after`) adds or drops. The text is empty if neither table
/// has an `accounts` section. Fails if the new table is known to select no account.
pub async fn between(session: &Session, before: Option<&Table>, after: &Table) -> Result<String, Failure> {
    if after.accounts.is_none() && before.is_none_or(|table| table.accounts.is_none()) {
        return Ok(String::new());
    }
    // If AWS Organizations cannot be read, warn instead of failing. The Lambda function's role may have permissions
    // that the CLI's user lacks.
    let warn_incomplete = |cause: &str| {
        say(&printable(&format!(
            "warning: the list of accounts and regions entering and leaving the table may be incomplete: {cause}"
        )))
    };
    let Ok(new) = session.engine.covered(Some(after)).await.inspect_err(|error| warn_incomplete(&error.to_string()))
    else {
        return Ok(String::new());
    };
    if new.places.is_empty() && new.in_doubt.is_empty() {
        session.warn_of_idle_patterns(after).await;
        return Err(Failure::message(format!("{}; nothing was stored", Obstacle::NoAccountSelected)));
    }
    let old = match before {
        Some(_) => session
            .engine
            .covered(before)
            .await
            .inspect_err(|error| warn_incomplete(&error.to_string()))
            .unwrap_or_default(),
        None => Default::default(),
    };
    for cause in old.in_doubt.iter().chain(&new.in_doubt) {
        warn_incomplete(cause);
    }
    let entering = listed("Entering", new.places.difference(&old.places).collect());
    let leaving = listed("Leaving (their tags, rules and policies stay)", old.places.difference(&new.places).collect());
    Ok(format!("The table covers {}.\n{entering}{leaving}\n", counted(new.places.len(), "account-region pair")))
}

fn listed(title: &str, places: Vec<&Rc<Place>>) -> String {
    let lines = places.chunk_by(|one, next| one.account_id == next.account_id).map(|same_account| {
        let more: String = same_account[1..].iter().map(|place| format!(", {}", place.region)).collect();
        format!("  {}{more}\n", printable(&same_account[0].in_words()))
    });
    if places.is_empty() { String::new() } else { format!("{}\n{}", paint(BOLD, title), lines.collect::<String>()) }
}
