//! The Tagging API's index, and AWS Backup's selections.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::Deserialize;

use super::client::{Request, damaged};
use super::{Aws, resources};
use crate::calls::{CallResult, Deadline, Page};
use crate::kinds::resources::catalogue::paths::{all, text};
use crate::kinds::resources::catalogue::wire::{Service, TagsAt};
use crate::model::Tags;
use crate::table::lookups::{BackupSelection, INDEX_BATCH, Lookups};

static TAGGING: Service =
    Service::json("Resource Groups Tagging API", "tagging", "1.1", "ResourceGroupsTaggingAPI_20170126");
static BACKUP: Service = Service::rest("Backup", "backup");

#[async_trait(?Send)]
impl Lookups for Aws {
    async fn indexed_tags(&self, arns: &[String]) -> CallResult<HashMap<String, Tags>> {
        const CALL: &str = "tag:GetResources";
        const FOUND: &str = "ResourceTagMappingList";
        let mut known = HashMap::new();
        // A call that names ARNs has no pages. One that names none would list the whole region.
        for batch in arns.chunks(INDEX_BATCH) {
            let call = Request::new(&TAGGING, CALL).with("ResourceARNList", batch);
            for found in all(&self.read(call, &[FOUND, "PaginationToken"]).await?, FOUND) {
                let tags = resources::tags(found, TagsAt::List("Tags", "Key", "Value"));
                let (arn, tags) = text(found, "ResourceARN").zip(tags).ok_or_else(|| damaged(CALL))?;
                known.insert(arn.into(), tags);
            }
        }
        Ok(known)
    }

    async fn backup_selections(&self, deadline: Deadline) -> CallResult<Vec<BackupSelection>> {
        const CALL: &str = "backup:GetBackupSelection";
        let plans = Request::new(&BACKUP, "backup:ListBackupPlans").at("GET /backup/plans/");
        let mut selections = Vec::new();
        for plan in self.backup_ids(plans, "BackupPlansList", "BackupPlanId", deadline).await? {
            let route = format!("GET /backup/plans/{}/selections/", Request::encoded(&plan));
            let listing = Request::new(&BACKUP, "backup:ListBackupSelections").at(&route);
            for id in self.backup_ids(listing, "BackupSelectionsList", "SelectionId", deadline).await? {
                let call = Request::new(&BACKUP, CALL).at(format!("{route}{}", Request::encoded(&id)));
                let selection = deadline.retry(|| async {
                    let reply = self.read(call.clone(), &["BackupSelection"]).await?;
                    BackupSelection::deserialize(&reply["BackupSelection"]).map_err(|_| damaged(CALL))
                });
                selections.push(selection.await?);
            }
        }
        Ok(selections)
    }
}

impl Aws {
    async fn backup_ids(&self, call: Request, list: &str, id: &str, deadline: Deadline) -> CallResult<Vec<String>> {
        let pages = deadline.all_pages(|cursor| async {
            let reply = self.read(call.clone().with("?nextToken", cursor), &[list, "NextToken"]).await?;
            let ids: Option<_> = all(&reply, list).into_iter().map(|each| text(each, id).map(String::from)).collect();
            Ok(Page { items: ids.ok_or_else(|| damaged(call.name))?, next: text(&reply, "NextToken").map(Into::into) })
        });
        pages.await
    }
}
