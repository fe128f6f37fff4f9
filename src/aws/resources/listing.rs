//! Lists the resources of one type, a page at a time. Some types take several list calls, one after another. Load
//! balancers are split between two APIs, and other types must be listed separately for each ECS cluster or event bus.

use serde::{Deserialize, Serialize};

use super::description::{self, Item};
use super::filter;
use super::requests::Subject;
use crate::aws::Aws;
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::kinds::resources::catalogue::wire::{Read, Way};
use crate::kinds::resources::catalogue::{Type, paths};
use crate::kinds::resources::{Listed, Unmanageable};

/// How far a listing has got. It is serialized as JSON to make the page cursor, so that a later invocation can continue
/// the listing from an SQS message.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Position {
    way: usize,
    /// The ECS clusters or event buses whose resources have yet to be listed. The one in progress is at the end. This
    /// holds only one page of them, and `more_scopes` is the token for the next page.
    scopes: Vec<String>,
    more_scopes: Option<String>,
    token: Option<String>,
}

impl Position {
    fn advance(&mut self, token: Option<String>) {
        self.token = token;
        if self.token.is_none() {
            self.scopes.pop();
            if self.scopes.is_empty() && self.more_scopes.is_none() {
                self.way += 1;
            }
        }
    }
}

impl Aws {
    pub(super) async fn list(
        &self,
        kind: &Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>> {
        let wrong_cursor =
            || CallError::new("listing", Fault::Expired, "the page cursor belongs to a different listing");
        let mut at: Position =
            cursor.map_or(Ok(Position::default()), |text| serde_json::from_str(&text)).map_err(|_| wrong_cursor())?;
        let ways: Vec<_> =
            kind.details().ways.iter().filter(|way| way.only_in.is_none_or(|only| only == self.place.region)).collect();
        let way = *ways.get(at.way).ok_or_else(wrong_cursor)?;
        if let Some(scopes) = &way.within
            && at.scopes.is_empty()
        {
            let page = self.scopes(kind, scopes, at.more_scopes.take()).await?;
            at.scopes = page.items.into_iter().rev().collect();
            at.more_scopes = page.next;
        }
        let page = self.page_at(kind, way, parent, &at).await?;
        at.advance(page.next);
        // When listing one instance's volumes, EC2 also returns Multi-Attach volumes that are shared with other
        // instances. tagwright treats a shared volume as having no parent, so comparing `parent` here drops it.
        let is_wanted = |item: &Item| {
            item.description.state != Some(Unmanageable::Ended)
                && (parent.is_none() || item.description.parent.as_deref() == parent)
        };
        let listed = |item: Item| {
            let is_described = way.list.tags.is_some() || item.description.state.is_some();
            Some((item.id?, is_described.then_some(item.description)))
        };
        Ok(Page {
            items: page.items.into_iter().filter(is_wanted).filter_map(listed).collect(),
            next: (at.way < ways.len()).then(|| serde_json::json!(at).to_string()),
        })
    }

    async fn page_at(&self, kind: &Type, way: &Way, parent: Option<&str>, at: &Position) -> CallResult<Page<Item>> {
        let nothing = Page { items: Vec::new(), next: None };
        if way.within.is_some() && at.scopes.is_empty() {
            return Ok(nothing);
        }
        let subject = Subject::listing(self, kind, at.scopes.last().map_or("", String::as_str));
        let mut request = subject.listing_request(&way.list);
        if let Some((name, parent)) = kind.details().parent_filter.zip(parent) {
            request = request.with("Filter", filter(name, &[parent]));
        }
        match self.page(&subject, &way.list, request, at.token.clone()).await {
            // The parent was deleted after it was listed.
            Err(error) if error.fault == Fault::Gone && way.within.is_some() => Ok(nothing),
            page => page,
        }
    }

    async fn scopes(&self, kind: &Type, read: &Read, token: Option<String>) -> CallResult<Page<String>> {
        let reply = self.reply(read, Subject::listing(self, kind, "").listing_request(read), token).await?;
        let name = |item| paths::text(item, read.id?.path()).map(String::from);
        let items = paths::all(&reply, read.items).into_iter().filter_map(name).collect();
        Ok(Page { items, next: description::next(read, &reply)? })
    }
}
