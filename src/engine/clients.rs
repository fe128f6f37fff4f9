//! The AWS clients and caches for each account and region. A warm function keeps them between invocations.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;

use super::Engine;
use crate::calls::{CallResult, Deadline};
use crate::model::Place;
use crate::table::{Account, BackupCache, KindCaches, MemberRole};

/// Clients use a lot of memory, so few places are kept. Credentials have a separate, larger cache.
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
        // The function recognises its own writes in CloudTrail's events by this session name.
        let session = self.settings.function_name.as_deref().unwrap_or("tagwright-cli");
        MemberRole { name: &self.settings.member_role, session, owner: &self.settings.owner }
    }

    /// Assumes the member role if the place is in another account. The caller must check that the table covers it.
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
