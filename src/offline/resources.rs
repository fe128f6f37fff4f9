//! The catalogue's resources in the offline account.

use std::collections::BTreeMap;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::calls::{page, retag};
use super::{AccountFile, Captured, Deadline, Offline, Refused, Wanted};
use crate::calls::{CallResult, Page};
use crate::document::quoted;
use crate::kinds::resources::{self, AT_ONCE, Description, Listed, Type};
use crate::reconcile::KindInfo;
use crate::rules::TagWrite;
use crate::table::kinds::Account;
use crate::table::type_names;

type ByTypeAndId = BTreeMap<String, BTreeMap<String, Description>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ByTypeAndId")]
pub struct Resources(pub ByTypeAndId);

impl TryFrom<ByTypeAndId> for Resources {
    type Error = String;

    fn try_from(all: ByTypeAndId) -> Result<Self, String> {
        for (name, resources) in &all {
            let kind = Type::named(name).ok_or_else(|| match type_names::any_edition(name) {
                Ok(_) => format!(
                    "{} is not allowed under `resources`; name a single type, and list buckets under `buckets` and \
                     nodes under `managed_instances`",
                    quoted(name)
                ),
                Err((message, fix)) => format!("{message} ({fix})"),
            })?;
            // Check ids only for manageable resources. An unmanageable one (`state` is set) may have its whole ARN as
            // its id.
            if let Some((id, _)) = resources.iter().find(|(id, found)| found.state.is_none() && !kind.is_id(id)) {
                return Err(format!("{} is not a valid {name} id; use the part of the ARN after the type", quoted(id)));
            }
        }
        Ok(Self(all))
    }
}

impl Resources {
    pub fn get(&self, type_name: &str, id: &str) -> Option<&Description> {
        self.0.get(type_name)?.get(id)
    }

    pub fn of(&mut self, type_name: &str) -> &mut BTreeMap<String, Description> {
        self.0.entry(type_name.into()).or_default()
    }

    #[cfg(feature = "cli")]
    pub fn ids_by_type(&self) -> BTreeMap<&str, Vec<&str>> {
        self.0.iter().map(|(name, all)| (name.as_str(), all.keys().map(String::as_str).collect())).collect()
    }

    pub fn count(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }
}

#[async_trait(?Send)]
impl resources::Reads for Offline {
    async fn list_resources(
        &self,
        kind: &'static Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>> {
        // As in AWS, a type's listing includes tags only if the type can be described in batches.
        let lists_tags = kind.batch() > 1;
        let listed = |id: &String, found: &Description| {
            let is_described = lists_tags || found.state.is_some();
            (parent.is_none() || found.parent.as_deref() == parent)
                .then(|| (id.clone(), is_described.then(|| found.clone())))
        };
        let list = |file: &mut AccountFile| {
            let all = file.resources.0.get(kind.taggable.name).unwrap_or(const { &BTreeMap::new() });
            Ok(page(all, cursor.as_deref(), if lists_tags { 500 } else { 100 }, listed))
        };
        let listing = format!("{} {}", kind.taggable.service, cursor.as_deref().unwrap_or_default());
        self.call("catalogue:List", &listing, list).await
    }

    async fn describe_resources(&self, kind: &'static Type, ids: &[&str]) -> CallResult<Vec<(String, Description)>> {
        let found =
            |file: &AccountFile, id: &str| Some((id.into(), file.resources.get(kind.taggable.name, id)?.clone()));
        self.call("catalogue:Describe", "", |file| Ok(ids.iter().filter_map(|id| found(file, id)).collect())).await
    }

    async fn created_at(&self, kind: &'static Type, id: &str) -> CallResult<Option<DateTime<Utc>>> {
        let since = |file: &mut AccountFile| Ok(file.resources.get(kind.taggable.name, id).ok_or(Refused::Gone)?.since);
        self.call("catalogue:Describe", id, since).await
    }
}

#[async_trait(?Send)]
impl resources::Writes for Offline {
    async fn retag_resource(&self, kind: &'static Type, id: &str, write: &TagWrite) -> CallResult<()> {
        let change = |file: &mut AccountFile| {
            let found = file.resources.0.get_mut(kind.taggable.name).and_then(|all| all.get_mut(id));
            retag(&mut found.ok_or(Refused::Gone)?.tags, write, *kind.taggable.limits)
        };
        self.call("catalogue:Tag", id, change).await
    }
}

pub struct CapturedType {
    pub kind: &'static Type,
    /// True if the type was selected by a glob, and not by name. `capture` then skips the type, instead of failing, in
    /// a region that lacks its service.
    pub may_be_missing: bool,
}

pub async fn capture(
    account: &dyn Account,
    &CapturedType { kind, may_be_missing }: &CapturedType,
    wanted: &Wanted<'_>,
    file: &mut AccountFile,
) -> Captured {
    let deadline = Deadline::distant();
    let mut undescribed = Vec::new();
    let listed = match deadline.all_pages(|cursor| account.list_resources(kind, None, cursor)).await {
        Err(error) if error.service_is_missing && may_be_missing => return Ok(()),
        listed => listed?,
    };
    let all = file.resources.of(kind.taggable.name);
    for (id, description) in listed {
        if !wanted(&kind.spec(), &id) {
            continue;
        }
        match description {
            Some(description) => {
                all.insert(id, description);
            }
            None => undescribed.push(id),
        }
    }
    let ids: Vec<_> = undescribed.iter().map(String::as_str).collect();
    let reads =
        stream::iter(ids.chunks(kind.batch())).map(|ids| deadline.retry(move || account.describe_resources(kind, ids)));
    all.extend(reads.buffered(AT_ONCE).try_concat().await?);
    Ok(())
}
