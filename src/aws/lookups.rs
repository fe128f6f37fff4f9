//! Reads from the Tagging API, and reads AWS Backup selections and Recycle Bin rules.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;

use super::call_names::{self, CallName};
use super::client::{ApiCall, damaged};
use super::{Aws, resources};
use crate::calls::Fault;
use crate::calls::{CallResult, Deadline, Page};
use crate::kinds::resources::catalogue::paths::{all, text};
use crate::kinds::resources::catalogue::wire::TagsAt;
use crate::model::Tags;
use crate::table::RecycleBinRule;
use crate::table::lookups::{BackupSelection, INDEX_BATCH, Lookups};

#[async_trait(?Send)]
impl Lookups for Aws {
    async fn indexed_tags(&self, arns: &[String]) -> CallResult<HashMap<String, Tags>> {
        const CALL: CallName = call_names::TAG_GET_RESOURCES;
        const FOUND: &str = "ResourceTagMappingList";
        let mut known = HashMap::new();
        // When GetResources is given ARNs, its reply is a single page. With an empty list of ARNs it would return every
        // resource in the region, but `chunks` never yields an empty batch.
        for batch in arns.chunks(INDEX_BATCH) {
            let call = ApiCall::new("resourcegroupstaggingapi", CALL).with("ResourceARNList", batch);
            for found in all(&self.read(call, &[FOUND, "PaginationToken"]).await?, FOUND) {
                let tags = resources::tags(found, TagsAt::List("Tags", "Key", "Value"));
                let (arn, tags) = text(found, "ResourceARN").zip(tags).ok_or_else(|| damaged(CALL))?;
                known.insert(arn.into(), tags);
            }
        }
        Ok(known)
    }

    async fn backup_selections(&self, deadline: Deadline) -> CallResult<Vec<BackupSelection>> {
        const CALL: CallName = call_names::BACKUP_GET_BACKUP_SELECTION;
        let plans = ApiCall::new("backup", call_names::BACKUP_LIST_BACKUP_PLANS).at("GET /backup/plans/");
        let mut selections = Vec::new();
        for plan in self.listed_ids((plans, "?nextToken"), "BackupPlansList", "BackupPlanId", deadline).await? {
            let route = format!("GET /backup/plans/{}/selections/", ApiCall::encoded(&plan));
            let listing = ApiCall::new("backup", call_names::BACKUP_LIST_BACKUP_SELECTIONS).at(&route);
            for id in self.listed_ids((listing, "?nextToken"), "BackupSelectionsList", "SelectionId", deadline).await? {
                let call = ApiCall::new("backup", CALL).at(format!("{route}{}", ApiCall::encoded(&id)));
                let selection = deadline.retry(|| async {
                    let reply = self.read(call.clone(), &["BackupSelection"]).await?;
                    BackupSelection::deserialize(&reply["BackupSelection"]).map_err(|_| damaged(CALL))
                });
                selections.push(selection.await?);
            }
        }
        Ok(selections)
    }

    async fn recycle_bin_rules(&self, resource_type: &str, deadline: Deadline) -> CallResult<Vec<RecycleBinRule>> {
        const CALL: CallName = call_names::RBIN_GET_RULE;
        let listing = ApiCall::new("rbin", call_names::RBIN_LIST_RULES)
            .at("POST /list-rules")
            .with("ResourceType", resource_type);
        let mut rules = Vec::new();
        for id in self.listed_ids((listing, "NextToken"), "Rules", "Identifier", deadline).await? {
            let call = ApiCall::new("rbin", CALL).at(format!("GET /rules/{}", ApiCall::encoded(&id)));
            let rule = deadline.retry(|| async {
                let reply = self.read(call.clone(), &["Identifier"]).await?;
                RecycleBinRule::deserialize(&reply).map_err(|_| damaged(CALL))
            });
            match rule.await {
                // The rule was deleted after it was listed.
                Err(error) if error.fault == Fault::Gone => {}
                rule => rules.push(rule?),
            }
        }
        Ok(rules)
    }

    async fn check_region(&self) -> CallResult<()> {
        super::caller(&self.config, Deadline::distant().patient_for(Duration::ZERO)).await.map(drop)
    }
}

impl Aws {
    /// Reads every page of a listing, and returns the ID of each item. Three arguments name fields in the AWS call:
    /// - `token`: the request's field for the page token.
    /// - `list`: the reply's field that holds the items.
    /// - `id`: an item's field that holds its ID.
    async fn listed_ids(
        &self,
        (call, token): (ApiCall, &'static str),
        list: &str,
        id: &str,
        deadline: Deadline,
    ) -> CallResult<Vec<String>> {
        let pages = deadline.all_pages(|cursor| async {
            let reply = self.read(call.clone().with(token, cursor), &[list, "NextToken"]).await?;
            let ids: Option<_> = all(&reply, list).into_iter().map(|each| text(each, id).map(String::from)).collect();
            Ok(Page { items: ids.ok_or_else(|| damaged(call.name))?, next: text(&reply, "NextToken").map(Into::into) })
        });
        pages.await
    }
}
