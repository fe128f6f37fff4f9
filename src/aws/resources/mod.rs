//! The catalogue's types, each through its own service and as its row says.

mod description;
mod listing;
mod requests;

use async_trait::async_trait;
use description::Item;
pub use description::tags;
use requests::Subject;
use serde_json::{Value, json};

use super::Aws;
use super::client::Request;
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::kinds::resources;
use crate::kinds::resources::catalogue::Type;
use crate::kinds::resources::catalogue::wire::{Lookup, Pages, Read, Way};
use crate::kinds::resources::{Description, Listed};
use crate::rules::TagWrite;

/// For a read by id, which has one page unless a service splits its few tags.
const MOST_PAGES: usize = 100;

#[async_trait(?Send)]
impl resources::Reads for Aws {
    async fn list_resources(
        &self,
        kind: &'static Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>> {
        self.list(kind, parent, cursor).await
    }

    async fn describe_resources(&self, kind: &'static Type, ids: &[&str]) -> CallResult<Vec<(String, Description)>> {
        let mut described = Vec::new();
        for way in kind.ways() {
            let own: Vec<_> = ids.iter().copied().filter(|id| way.ids.allow(id)).collect();
            for batch in own.chunks(kind.batch) {
                match self.describe(kind, way, batch).await {
                    // A filter leaves out what it does not find, so there an error says nothing of any resource.
                    Err(error) if error.fault == Fault::Gone && !matches!(way.lookup, Lookup::Filter(_)) => {}
                    found => described.extend(found?),
                }
            }
        }
        Ok(described)
    }
}

#[async_trait(?Send)]
impl resources::Writes for Aws {
    async fn retag_resource(&self, kind: &'static Type, id: &str, write: &TagWrite) -> CallResult<()> {
        let unknown = || CallError::new(kind.taggable.name, Fault::Invalid, "AWS gives no resource such an id");
        let way = kind.way_to(id).ok_or_else(unknown)?;
        let (call, tags) = match write {
            TagWrite::Set(tags) => (&way.tag, tags),
            TagWrite::Remove(tags) => (&way.untag, tags),
        };
        // Given no tags, EC2's DeleteTags deletes every tag.
        if tags.is_empty() {
            return Ok(());
        }
        self.write(Subject::resource(self, kind, id).request(call, tags)).await
    }
}

impl Aws {
    /// There is at least one id, and only a filter is given more.
    async fn describe(&self, kind: &Type, way: &Way, ids: &[&str]) -> CallResult<Vec<(String, Description)>> {
        let subject = Subject::resource(self, kind, ids[0]);
        let request = match way.lookup {
            Lookup::Filter(name) => subject.reading(&way.list).with("Filter", filter(name, ids)),
            Lookup::Parameter(name) => subject.reading(&way.list).with(name, ids[0]),
            Lookup::Calls(reads) => {
                let found = self.describe_in_turn(kind, reads, &subject).await?;
                return Ok(found.map(|found| (ids[0].into(), found)).into_iter().collect());
            }
        };
        let items = self.all_items(kind, &way.list, request).await?.into_iter();
        Ok(items
            .filter_map(|item| Some((item.id.filter(|id| ids.contains(&id.as_str()))?, item.description)))
            .collect())
    }

    async fn describe_in_turn(
        &self,
        kind: &Type,
        reads: &[Read],
        subject: &Subject<'_>,
    ) -> CallResult<Option<Description>> {
        let mut so_far: Option<Description> = None;
        for read in reads {
            let items = self.all_items(kind, read, subject.reading(read)).await.map_err(|error| match error.fault {
                // The call before this one has just found it.
                Fault::Gone if so_far.is_some() => CallError { fault: Fault::NotReady, ..error },
                _ => error,
            })?;
            let is_it = |item: &Item| read.id.is_none() || item.id.as_deref() == Some(subject.id);
            let mut parts = items.into_iter().filter(is_it).map(|item| item.description);
            let Some(mut found) = parts.next() else { return Ok(None) };
            found.tags.extend(parts.chain(so_far).flat_map(|part| part.tags));
            if found.state.is_some() {
                return Ok(Some(found));
            }
            so_far = Some(found);
        }
        Ok(so_far)
    }

    async fn all_items(&self, kind: &Type, read: &Read, request: Request) -> CallResult<Vec<Item>> {
        let (mut items, mut token) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let page = self.page(kind, read, request.clone(), token).await?;
            items.extend(page.items);
            if page.next.is_none() {
                return Ok(items);
            }
            token = page.next;
        }
        Err(CallError::repeated_page())
    }

    async fn page(&self, kind: &Type, read: &Read, request: Request, token: Option<String>) -> CallResult<Page<Item>> {
        let reply = self.reply(read, request, token).await?;
        Ok(Page { items: description::items(kind, read, &reply, &self.place)?, next: description::next(read, &reply)? })
    }

    async fn reply(&self, read: &Read, mut request: Request, token: Option<String>) -> CallResult<Value> {
        if let Some(Pages::Token { send, .. } | Pages::After { send, .. }) = read.pages {
            request = request.with(send, token);
        }
        self.read(request, &description::paths_of(read)).await
    }
}

fn filter(name: &str, values: &[&str]) -> Value {
    json!([{"Name": name, "Value": values}])
}
