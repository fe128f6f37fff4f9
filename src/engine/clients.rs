//! The AWS clients and caches for each account and region. A warm function keeps them between invocations.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;

use super::Engine;
use crate::calls::{CallResult, Deadline};
use crate::model::Place;
use crate::table::{Account, BackupCache, KindCaches, MemberRole};

/// AWS clients use a lot of memory, so they are cached for only this many account-region pairs. Credentials have a
/// separate, larger cache.
const MOST_PLACES: NonZero<usize> = NonZero::new(48).unwrap();

pub struct PlaceClients {
    pub account: Rc<dyn Account>,
    pub backups: BackupCache,
    pub kind_caches: KindCaches,
}

pub struct ClientCache(RefCell<LruCache<Rc<Place>, Rc<PlaceClients>>>);

impl Default for ClientCache {
    fn default() -> Self {
        Self(LruCache::sparse(MOST_PLACES).into())
    }
}

impl Engine {
    pub fn member_role(&self) -> MemberRole<'_> {
        // CloudTrail's events include this role session name, which lets the function recognise its own writes.
        let session = self.settings.function_name.as_deref().unwrap_or("tagwright-cli");
        MemberRole { name: &self.settings.member_role, session, owner: &self.settings.owner }
    }

    /// Returns the AWS clients for a place, assuming the member role if it is in another account. The caller must first
    /// check that the table covers the place.
    pub async fn clients_for(&self, place: &Rc<Place>, deadline: Deadline) -> CallResult<Rc<PlaceClients>> {
        if let Some(clients) = self.client_cache.0.borrow_mut().get(place) {
            return Ok(clients.clone());
        }
        let account = if place == self.account.place() {
            self.account.clone()
        } else {
            self.account.clone().enter(place, &self.member_role(), deadline).await?
        };
        let clients =
            Rc::new(PlaceClients { account, backups: BackupCache::default(), kind_caches: KindCaches::default() });
        self.client_cache.0.borrow_mut().put(place.clone(), clients.clone());
        Ok(clients)
    }
}
