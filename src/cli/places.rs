//! The places that a command works in.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::session::Session;
use super::terminal::{Failure, progress_bar, say};
use crate::calls::{CallResult, Deadline};
use crate::document::printable;
use crate::engine::Request;
use crate::engine::account_reader::DescribedPlace;
use crate::engine::selection::Covered;
use crate::model::Obstacle;
use crate::model::{Note, Place, Within};
use crate::operations::idle_patterns::idle_patterns;
use crate::table::{Account, Table};

const AT_ONCE: usize = 10;

impl Session {
    /// Those that the table covers and --in allows. With --in, the rest of the organization is not read.
    pub async fn places(&self, table: Option<&Table>) -> Result<Covered, Failure> {
        let Some(table) = table.filter(|_| !self.within.is_empty()) else {
            let mut covered = self.engine.covered(table).await?;
            covered.places.retain(|place| place.is_within(&self.within));
            return if !covered.places.is_empty() || !covered.in_doubt.is_empty() {
                Ok(covered)
            } else if self.within.is_empty() {
                Err(Failure::message(Obstacle::NoAccountSelected))
            } else {
                Err(Failure::message("--in names another place, and there is no table whose `accounts` selects it"))
            };
        };
        let mut covered = Covered::default();
        let home = self.engine.account.place();
        let regions = table.accounts.as_ref().map_or(std::slice::from_ref(&home.region), |all| &all.regions);
        for within in &self.within {
            for region in within.region.as_ref().map_or(regions, std::slice::from_ref) {
                match self.engine.select(table, &within.place(home).in_region(region), Deadline::distant()).await {
                    Ok(DescribedPlace { place, .. }) => drop(covered.places.insert(place)),
                    Err(Note::CallFailed(error)) => covered.in_doubt.push(format!("{within}: {error}")),
                    // The table may leave out some of an account's regions.
                    Err(Note::Skipped(_)) if within.region.is_none() && self.covers_part_of(table, within).await => {}
                    Err(note) => return Err(Failure::message(format!("--in {within}: {}", note.text()))),
                }
            }
        }
        covered.in_doubt.dedup();
        Ok(covered)
    }

    async fn covers_part_of(&self, table: &Table, within: &Within) -> bool {
        let Some(accounts) = table.accounts.as_ref().filter(|accounts| accounts.chooses_by_region()) else {
            return false;
        };
        let account_reader = self.engine.account_reader(table.profile_parts, Deadline::distant());
        let described = account_reader.describe(&within.place(self.engine.account.place()), None).await;
        !accounts.places_in_account(&described.place).is_empty()
    }

    /// Those in which the request will read resources.
    pub async fn places_asked(&self, table: &Table, request: &Request) -> Result<BTreeSet<Rc<Place>>, Failure> {
        if request.sweep {
            return Ok(self.places(Some(table)).await?.places);
        }
        let mut places = BTreeSet::new();
        for place in BTreeSet::from_iter(request.named.iter().map(|(place, _)| place)) {
            places.extend(self.engine.select(table, place, Deadline::distant()).await.ok().map(|found| found.place));
        }
        Ok(places)
    }

    /// Where a name that is not an ARN is looked for.
    pub fn place_of_bare_names(&self) -> Result<Rc<Place>, Failure> {
        match &self.within[..] {
            [] => Ok(self.engine.account.place().clone()),
            [only] => Ok(only.place(self.engine.account.place())),
            _ => Err(Failure::Usage("with several --in, name resources by their ARNs".into())),
        }
    }

    pub async fn account_at(&self, place: &Rc<Place>) -> CallResult<Rc<dyn Account>> {
        Ok(self.engine.clients_for(place, Deadline::distant()).await?.account.clone())
    }

    /// A pattern that fits no account is most likely misspelt.
    pub async fn warn_of_idle_patterns(&self, table: &Table) {
        for idle in idle_patterns(&self.engine, table).await.unwrap_or_default() {
            say(&printable(&format!("warning: {idle}")));
        }
    }
}

/// Does several at once, with progress, and gives the results in order.
pub async fn in_each<'p, T>(
    places: impl IntoIterator<Item = &'p Rc<Place>>,
    doing: &'static str,
    work: impl AsyncFn(&Rc<Place>) -> T,
) -> Vec<(Rc<Place>, T)> {
    let places = Vec::from_iter(places);
    let bar = progress_bar(doing);
    bar.set_length(places.len() as u64);
    let each = stream::iter(places).map(async |place| {
        let result = work(place).await;
        bar.inc(1);
        (place.clone(), result)
    });
    let results = each.buffered(AT_ONCE).collect().await;
    bar.finish_and_clear();
    results
}
