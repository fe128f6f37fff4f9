//! Lists, describes and tags the resource types in the catalogue. Each type's catalogue row says which AWS calls to
//! use.

mod description;
mod listing;
mod requests;

use std::collections::HashSet;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use description::Item;
pub use description::tags;
use requests::Subject;
use serde_json::{Value, json};

use super::Aws;
use super::client::ApiCall;
use crate::calls::{CallError, CallResult, Fault, MAX_PAGES, Page};
use crate::kinds::resources;
use crate::kinds::resources::catalogue::Type;
use crate::kinds::resources::catalogue::wire::{Lookup, Pages, Read, Way};
use crate::kinds::resources::{Description, Listed, Unmanageable};
use crate::model::Tags;
use crate::rules::TagWrite;

#[async_trait(?Send)]
impl resources::Reads for Aws {
    async fn list_resources(
        &self,
        kind: &'static Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>> {
        match self.list(kind, parent, cursor).await {
            Err(error) => Err(self.note_missing_host(error).await),
            page => page,
        }
    }

    async fn describe_resources(&self, kind: &'static Type, ids: &[&str]) -> CallResult<Vec<(String, Description)>> {
        let mut described = Vec::new();
        for way in &kind.details().ways {
            let is_own = |id: &&str| kind.way_to(id).is_some_and(|found| std::ptr::eq(found, way));
            let own: Vec<_> = ids.iter().copied().filter(is_own).collect();
            for batch in own.chunks(kind.batch()) {
                match self.describe(kind, way, batch).await {
                    // "Not found" normally means that the resource was deleted, so ignore it. The exception is a call
                    // that uses an EC2 filter. That call leaves unknown IDs out of its reply, so its "not found" must
                    // be a real failure.
                    Err(error) if error.fault == Fault::Gone && !matches!(way.lookup, Lookup::Filter(_)) => {}
                    found => described.extend(found?),
                }
            }
        }
        Ok(described)
    }

    async fn created_at(&self, kind: &'static Type, id: &str) -> CallResult<Option<DateTime<Utc>>> {
        let Some(read) = kind.way_to(id).and_then(|way| way.creation_time.as_ref()) else { return Ok(None) };
        let request = Subject::resource(self, kind, id).request(&read.call, &Tags::new());
        let reply = self.read(request, &[read.seconds]).await?;
        description::creation_time(read, &reply).map(Some)
    }
}

#[async_trait(?Send)]
impl resources::Writes for Aws {
    async fn retag_resource(&self, kind: &'static Type, id: &str, write: &TagWrite) -> CallResult<()> {
        let unknown = || CallError::new(kind.taggable.name, Fault::Invalid, "the id is not valid for this type");
        let way = kind.way_to(id).ok_or_else(unknown)?;
        let (call, tags) = match write {
            TagWrite::Set(tags) => (&way.tag, tags),
            TagWrite::Remove(tags) => (&way.untag, tags),
        };
        // EC2's DeleteTags deletes every tag if the request names none, so never send an empty write.
        if tags.is_empty() {
            return Ok(());
        }
        self.write(Subject::resource(self, kind, id).request(call, tags)).await
    }
}

impl Aws {
    /// Describes the resources with these ids. `ids` is never empty, and has more than one id only for
    /// `Lookup::Filter`.
    async fn describe(&self, kind: &Type, way: &Way, ids: &[&str]) -> CallResult<Vec<(String, Description)>> {
        if kind.is_managed_by_aws(ids[0]) {
            let description = Description { state: Some(Unmanageable::RunByService), ..Description::default() };
            return Ok(vec![(ids[0].into(), description)]);
        }
        let subject = Subject::resource(self, kind, ids[0]);
        let request = match &way.lookup {
            // In a very large account, EC2 refuses a filtered call that has no page size.
            Lookup::Filter(name) => subject.listing_request(&way.list).with("Filter", filter(name, ids)),
            Lookup::Parameter(name) => subject.reading(&way.list).with(name, ids[0]),
            Lookup::Calls(reads) => {
                let found = self.describe_in_turn(reads, &subject).await?;
                return Ok(found.map(|found| (ids[0].into(), found)).into_iter().collect());
            }
        };
        let items = self.all_items(&subject, &way.list, request).await?.into_iter();
        Ok(items
            .filter_map(|item| Some((item.id.filter(|id| ids.contains(&id.as_str()))?, item.description)))
            .collect())
    }

    async fn describe_in_turn(&self, reads: &[Read], subject: &Subject<'_>) -> CallResult<Option<Description>> {
        let mut so_far: Option<Description> = None;
        for read in reads {
            let items =
                self.all_items(subject, read, subject.reading(read)).await.map_err(|error| match error.fault {
                    // The previous call just found the resource, so "not found" here means that it is not ready yet.
                    Fault::Gone if so_far.is_some() => CallError { fault: Fault::NotReady, ..error },
                    _ => error,
                })?;
            let is_requested = |item: &Item| read.id.is_none() || item.id.as_deref() == Some(subject.id);
            let mut parts = items.into_iter().filter(is_requested).map(|item| item.description);
            let Some(mut found) = parts.next() else { return Ok(None) };
            found.tags.extend(parts.chain(so_far).flat_map(|part| part.tags));
            if found.state.is_some() {
                return Ok(Some(found));
            }
            so_far = Some(found);
        }
        Ok(so_far)
    }

    /// Reads every page of a reply. EC2 applies filters after it splits results into pages, so many empty pages can
    /// come before the matching resources.
    async fn all_items(&self, subject: &Subject<'_>, read: &Read, request: ApiCall) -> CallResult<Vec<Item>> {
        let mut items = Vec::new();
        let mut token = None;
        let mut used_tokens = HashSet::new();
        loop {
            let page = self.page(subject, read, request.clone(), token).await?;
            items.extend(page.items);
            let Some(next) = page.next else { return Ok(items) };
            if !used_tokens.insert(next.clone()) || used_tokens.len() > MAX_PAGES {
                return Err(CallError::repeated_page());
            }
            token = Some(next);
        }
    }

    async fn page(
        &self,
        subject: &Subject<'_>,
        read: &Read,
        request: ApiCall,
        token: Option<String>,
    ) -> CallResult<Page<Item>> {
        let reply = self.reply(read, request, token).await?;
        Ok(Page {
            items: description::items(subject, read, &reply, &self.place)?,
            next: description::next(read, &reply)?,
        })
    }

    async fn reply(&self, read: &Read, mut request: ApiCall, token: Option<String>) -> CallResult<Value> {
        if let Some(Pages::Token { send, .. } | Pages::After { send, .. }) = read.pages {
            request = request.with(send, token);
        }
        self.read(request, &description::paths_of(read)).await
    }
}

fn filter(name: &str, values: &[&str]) -> Value {
    json!([{"Name": name, "Value": values}])
}
