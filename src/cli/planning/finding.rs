//! Finds the resource that a user means by an id of any type, or by a `Name` tag.

use crate::cli::session::Session;
use crate::cli::terminal::{Failure, say};
use crate::document::{printable, quoted};
use crate::survey::Surveyed;
use crate::table::KindId;

const MOST_LISTED: usize = 20;

/// Searches these kinds in all of the table's accounts and regions. Fails if several resources fit.
pub async fn find(session: &Session, kinds: Vec<KindId>, name: &str) -> Result<Option<Surveyed>, Failure> {
    let fits = |id: &str, tags: &crate::model::Tags| id == name || tags.get("Name").is_some_and(|value| value == name);
    let inventory = session.inventory(kinds, fits).await?;
    if let Some(unread) = inventory.unread.first() {
        say(&printable(&format!(
            "warning: the search for {} is incomplete, because {} could not be read: {}",
            quoted(name),
            unread.subject(),
            unread.why
        )));
    }
    let mut found: Vec<_> = inventory.resources.into_iter().chain(inventory.skipped).collect();
    if found.len() < 2 {
        return Ok(found.pop());
    }
    let mut listed = Vec::new();
    for resource in found.iter().take(MOST_LISTED) {
        let place = session.with_account_name(&resource.place).await;
        listed.push(format!("  {}  {}", resource.arn(), place.in_words()));
    }
    if found.len() > MOST_LISTED {
        listed.push(format!("  and {} more", found.len() - MOST_LISTED));
    }
    listed.iter().for_each(|line| say(&printable(line)));
    Err(Failure::message(format!("{} fits these {} resources; name one by its ARN", quoted(name), found.len())))
}
