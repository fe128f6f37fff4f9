//! The places that a command works in.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::session::Session;
use super::terminal::{Failure, progress_bar, say};
use crate::calls::{CallResult, Deadline};
use crate::document::{printable, quoted};
use crate::engine::Request;
use crate::engine::directory::Described;
use crate::engine::selection::NO_ACCOUNT;
use crate::model::{Note, Place, ProfileParts};
use crate::rules::{Facts, Known};
use crate::table::{Account, Accounts, Table};

const AT_ONCE: usize = 10;

#[derive(Default)]
pub struct Covered {
    pub places: BTreeSet<Rc<Place>>,
    /// For each account of which it is not known whether the table selects it, its id and why not.
    pub in_doubt: Vec<String>,
}

impl Session {
    /// Every account that `accounts` chooses among.
    pub async fn candidates(&self, accounts: &Accounts, parts: ProfileParts) -> CallResult<Vec<Described>> {
        let enquiry = self.engine.enquiry(parts, Deadline::distant());
        enquiry.deadline.all_pages(|cursor| enquiry.candidates(accounts, cursor)).await
    }

    /// All that the table covers, whatever --in says. Without a table, the stack's own place.
    pub async fn covered(&self, table: Option<&Table>) -> CallResult<Covered> {
        let mut covered = Covered::default();
        let Some((table, accounts)) = table.and_then(|table| Some((table, table.accounts.as_ref()?))) else {
            covered.places.insert(self.engine.account.place().clone());
            return Ok(covered);
        };
        for Described { place, failure } in self.candidates(accounts, table.profile_parts).await? {
            match accounts.chooses(&place) {
                Some(true) => covered.places.extend(accounts.regions.iter().map(|region| place.in_region(region))),
                Some(false) => {}
                None => covered.in_doubt.extend(failure.map(|error| format!("{}: {error}", place.account_id))),
            }
        }
        Ok(covered)
    }

    /// Those that the table covers and --in allows. With --in, the rest of the organization is not read.
    pub async fn places(&self, table: Option<&Table>) -> Result<Covered, Failure> {
        let Some(table) = table.filter(|_| !self.within.is_empty()) else {
            let mut covered = self.covered(table).await?;
            covered.places.retain(|place| place.is_within(&self.within));
            return match covered.places.is_empty() && covered.in_doubt.is_empty() {
                true if self.within.is_empty() => Err(Failure::message(NO_ACCOUNT)),
                true => {
                    Err(Failure::message("--in names another place, and there is no table whose `accounts` selects it"))
                }
                false => Ok(covered),
            };
        };
        let (mut covered, home) = (Covered::default(), self.engine.account.place());
        let regions = table.accounts.as_ref().map_or(std::slice::from_ref(&home.region), |all| &all.regions);
        for within in &self.within {
            for region in within.region.as_ref().map_or(regions, std::slice::from_ref) {
                match self.engine.select(table, &within.place(home).in_region(region), Deadline::distant()).await {
                    Ok(Described { place, .. }) => drop(covered.places.insert(place)),
                    Err(Note::CallFailed(error)) => covered.in_doubt.push(format!("{within}: {error}")),
                    Err(note) => return Err(Failure::message(format!("--in {within}: {}", note.text()))),
                }
            }
        }
        covered.in_doubt.dedup();
        Ok(covered)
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
        Ok(self.engine.enter(place, Deadline::distant()).await?.account.clone())
    }

    /// A pattern that fits no account is most likely misspelt. In `exclude`, nothing else would show that.
    pub async fn warn_of_idle_patterns(&self, table: &Table) {
        let Some((accounts, matcher)) = table.accounts.as_ref().and_then(|all| Some((all, all.matcher()?))) else {
            return;
        };
        let Ok(all) = self.candidates(accounts, table.profile_parts).await else { return };
        if all.iter().any(|each| each.failure.is_some()) {
            return;
        }
        for condition in matcher.conditions() {
            let values = all.iter().filter_map(|each| match each.place.read(&condition.source) {
                Known::Is(value) => Some(value),
                Known::Absent | Known::Unknown(_) => None,
            });
            for pattern in condition.any.iter().filter(|pattern| !values.clone().any(|value| pattern.matches(value))) {
                let (source, pattern) = (&condition.source, quoted(&pattern.to_string()));
                say(&printable(&format!(
                    "warning: in `accounts`, the pattern {pattern} for {source} matches no account"
                )));
            }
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
