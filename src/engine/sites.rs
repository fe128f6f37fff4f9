//! The places that this process has been to, with what it keeps for each.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;

use super::Engine;
use crate::calls::{CallResult, Deadline};
use crate::model::Place;
use crate::reconcile::Warm;
use crate::table::{Account, BackupCache, MemberRole};

/// Each has clients of its own. Credentials are kept apart from them, and for many more accounts.
const MOST_KEPT: NonZero<usize> = NonZero::new(48).unwrap();

pub struct Site {
    pub account: Rc<dyn Account>,
    pub backups: BackupCache,
    pub warm: Warm,
}

pub struct Sites(RefCell<LruCache<Rc<Place>, Rc<Site>>>);

impl Default for Sites {
    fn default() -> Self {
        Self(LruCache::sparse(MOST_KEPT).into())
    }
}

impl Engine {
    pub fn member_role(&self) -> MemberRole<'_> {
        // By the session's name, a function knows its own writes in CloudTrail's events.
        let session = self.settings.function_name.as_deref().unwrap_or("tagwright-cli");
        MemberRole { name: &self.settings.member_role, session, owner: &self.settings.owner }
    }

    /// It is for the caller to see that the table covers the place.
    pub async fn enter(&self, place: &Rc<Place>, deadline: Deadline) -> CallResult<Rc<Site>> {
        if let Some(site) = self.sites.0.borrow_mut().get(place) {
            return Ok(site.clone());
        }
        let role = self.member_role();
        let account = match place == self.account.place() {
            true => self.account.clone(),
            false => self.account.clone().enter(place, &role, deadline).await?,
        };
        let site = Rc::new(Site { account, backups: BackupCache::default(), warm: Warm::default() });
        self.sites.0.borrow_mut().put(place.clone(), site.clone());
        Ok(site)
    }
}
