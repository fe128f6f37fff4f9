//! Works out which accounts and regions a table covers.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::Engine;
use super::account_reader::{AccountReader, DescribedPlace};
use crate::calls::{CallResult, Deadline, Page};
use crate::model::Absence;
use crate::model::Obstacle;
use crate::model::Skip;
use crate::model::{Note, Place, ProfileParts};
use crate::table::{Accounts, Choice, Table};

/// The page size for accounts that are listed in `accounts.ids`. It is the same as in Organizations' ListAccounts.
const IDS_IN_A_PAGE: usize = 20;
const READS_AT_ONCE: usize = 5;

#[derive(Default)]
pub struct Covered {
    pub places: BTreeSet<Rc<Place>>,
    /// The accounts whose name, OU or tags could not be read, so it is unknown whether the table selects them. Each
    /// entry has the form "ACCOUNT_ID: error".
    pub in_doubt: Vec<String>,
}

impl Engine {
    /// Every account that the table could select: those in `accounts.ids`, or else all in the organization.
    pub async fn candidates(&self, accounts: &Accounts, parts: ProfileParts) -> CallResult<Vec<DescribedPlace>> {
        let account_reader = self.account_reader(parts, Deadline::distant());
        account_reader.deadline.all_pages(|cursor| account_reader.candidates(accounts, cursor)).await
    }

    /// Returns every place that the table covers. Without a table, or without an `accounts` section, that is just the
    /// stack's own account and region.
    pub async fn covered(&self, table: Option<&Table>) -> CallResult<Covered> {
        let mut covered = Covered::default();
        let Some((table, accounts)) = table.and_then(|table| Some((table, table.accounts.as_ref()?))) else {
            covered.places.insert(self.account.place().clone());
            return Ok(covered);
        };
        for DescribedPlace { place, failure } in self.candidates(accounts, table.profile_parts).await? {
            let mut places = accounts.places_in_account(&place);
            if places.iter().any(|place| accounts.chooses(place).is_none()) {
                covered.in_doubt.extend(failure.map(|error| format!("{}: {error}", place.account_id)));
                places.retain(|place| accounts.chooses(place).is_some());
            }
            covered.places.extend(places);
        }
        Ok(covered)
    }

    pub fn account_reader(&self, parts: ProfileParts, deadline: Deadline) -> AccountReader<'_> {
        AccountReader { account_cache: &self.account_cache, port: &*self.account, parts, deadline }
    }

    /// Checks that the table covers the place, and returns the place with its account's details. This calls only AWS
    /// Organizations, and never the account itself.
    pub async fn select(&self, table: &Table, place: &Rc<Place>, deadline: Deadline) -> Result<DescribedPlace, Note> {
        let account_reader = self.account_reader(table.profile_parts, deadline);
        let Some(accounts) = &table.accounts else {
            if place != self.account.place() {
                return Err(Note::Missing(Absence::NoAccountsSection));
            }
            return Ok(account_reader.describe(place, None).await);
        };
        if !accounts.regions.contains(&place.region) {
            return Err(Note::Skipped(Skip::RegionNotListed(place.region.clone())));
        }
        let left_out = || {
            let what = if accounts.chooses_by_region() { place.to_string() } else { place.account_id.clone() };
            Note::Skipped(Skip::AccountNotSelected(what))
        };
        if accounts.chooses(&place.with_profile(None)) == Some(false) {
            return Err(left_out());
        }
        let described = account_reader.describe(place, None).await;
        match (accounts.chooses(&described.place), &described.failure) {
            (Some(true), _) => Ok(described),
            (Some(false), _) => Err(left_out()),
            (None, Some(error)) => Err(error.clone().into()),
            (None, None) => Err(Note::Impossible(Obstacle::SelectionUnknown)),
        }
    }
}

impl AccountReader<'_> {
    /// One page of the accounts that the table could select. Each is returned as a place in the table's first region.
    pub async fn candidates(&self, accounts: &Accounts, cursor: Option<String>) -> CallResult<Page<DescribedPlace>> {
        let Page { items, next } = match &accounts.choice {
            Choice::Matching(_) => self.members(cursor).await?.map(|member| (member.id.clone(), Some(member))),
            Choice::Ids(ids) => {
                let rest = ids.range((cursor.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
                let items: Vec<_> = rest.take(IDS_IN_A_PAGE).map(|id| (id.clone(), None)).collect();
                Page { next: items.get(IDS_IN_A_PAGE - 1).map(|(id, _)| id.clone()), items }
            }
        };
        let each = stream::iter(items)
            .map(|(id, listed)| async move { self.describe(&Place::new(&id, &accounts.regions[0]), listed).await });
        Ok(Page { items: each.buffered(READS_AT_ONCE).collect().await, next })
    }
}
