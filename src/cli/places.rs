//! Chooses the places (accounts and regions) that a command works in.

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

const CONCURRENT_PLACES: usize = 10;

impl Session {
    /// Returns the accounts and regions that the table covers, narrowed by `--in`. If `--in` names accounts, only those
    /// are looked up in AWS Organizations.
    pub async fn places(&self, table: Option<&Table>) -> Result<Covered, Failure> {
        let Some(table) = table.filter(|_| !self.within.is_empty()) else {
            let mut covered = self.engine.covered(table).await?;
            covered.places.retain(|place| place.is_within(&self.within));
            return if !covered.places.is_empty() || !covered.in_doubt.is_empty() {
                Ok(covered)
            } else if self.within.is_empty() {
                Err(Failure::message(Obstacle::NoAccountSelected))
            } else {
                Err(Failure::message(
                    "--in names another account or region, which needs a table whose `accounts` section selects it",
                ))
            };
        };
        let mut covered = Covered::default();
        let home = self.engine.account.place();
        let regions = table.accounts.as_ref().map_or(std::slice::from_ref(&home.region), |all| &all.regions);
        for within in &self.within {
            for region in within.region.as_ref().map_or(regions, std::slice::from_ref) {
                match self.engine.select(table, &within.place(home).in_region(region), Deadline::distant()).await {
                    Ok(DescribedPlace { place, .. }) => {
                        covered.places.insert(place);
                    }
                    Err(Note::CallFailed(error)) => covered.in_doubt.push(format!("{within}: {error}")),
                    // The table leaves out this region. With `--in ACCOUNT` that is no error, as long as the table
                    // covers another of the account's regions.
                    Err(Note::Skipped(_))
                        if within.region.is_none() && self.covers_some_region_of(table, within).await => {}
                    Err(note) => return Err(Failure::message(format!("--in {within}: {}", note.text()))),
                }
            }
        }
        covered.in_doubt.dedup();
        Ok(covered)
    }

    async fn covers_some_region_of(&self, table: &Table, within: &Within) -> bool {
        let Some(accounts) = table.accounts.as_ref().filter(|accounts| accounts.chooses_by_region()) else {
            return false;
        };
        let account_reader = self.engine.account_reader(table.profile_parts, Deadline::distant());
        let described = account_reader.describe(&within.place(self.engine.account.place()), None).await;
        !accounts.places_in_account(&described.place).is_empty()
    }

    /// Returns the places in which the request will read resources.
    pub async fn places_asked(&self, table: &Table, request: &Request) -> Result<BTreeSet<Rc<Place>>, Failure> {
        if request.sweep {
            return Ok(self.places(Some(table)).await?.places);
        }
        let mut places = BTreeSet::new();
        for place in BTreeSet::from_iter(request.named.iter().map(|(place, _)| place)) {
            if let Ok(selected) = self.engine.select(table, place, Deadline::distant()).await {
                places.insert(selected.place);
            }
        }
        Ok(places)
    }

    /// Returns the account and region in which to look up a resource name that is not an ARN.
    pub fn place_of_bare_names(&self) -> Result<Rc<Place>, Failure> {
        match &self.within[..] {
            [] => Ok(self.engine.account.place().clone()),
            [only] => Ok(only.place(self.engine.account.place())),
            _ => Err(Failure::Usage("--in is used more than once, so name resources by their ARNs".into())),
        }
    }

    pub async fn account_at(&self, place: &Rc<Place>) -> CallResult<Rc<dyn Account>> {
        Ok(self.engine.clients_for(place, Deadline::distant()).await?.account.clone())
    }

    /// Warns about each account pattern in the table that matches no account, since that is probably a typo.
    pub async fn warn_of_idle_patterns(&self, table: &Table) {
        for idle in idle_patterns(&self.engine, table).await.unwrap_or_default() {
            say(&printable(&format!("warning: {idle}")));
        }
    }
}

/// Runs `work` in several places concurrently, with a progress bar. The results keep the order of `places`.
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
    let results = each.buffered(CONCURRENT_PLACES).collect().await;
    bar.finish_and_clear();
    results
}
