//! The Tagging API, AWS Backup selections and Recycle Bin rules in the offline account.

use std::collections::HashMap;

use async_trait::async_trait;

use super::{AccountFile, Offline};
use crate::calls::{CallResult, Deadline};
use crate::model::{Arn, Tags};
use crate::table::RecycleBinRule;
use crate::table::{BackupSelection, KindId, Lookups};

fn tags_of<'a>(file: &'a AccountFile, arn: &str) -> Option<&'a Tags> {
    let arn = Arn::parse(arn)?;
    KindId::all().find_map(|kind| file.tags(kind.spec().word, kind.spec().taggable?.id_in(arn)?))
}

#[async_trait(?Send)]
impl Lookups for Offline {
    async fn indexed_tags(&self, arns: &[String]) -> CallResult<HashMap<String, Tags>> {
        // The real Tagging API does not return a resource that has never been tagged.
        let known = |file: &AccountFile, arn: &String| {
            Some((arn.clone(), tags_of(file, arn).filter(|tags| !tags.is_empty())?.clone()))
        };
        self.call("tag:GetResources", "", |file| Ok(arns.iter().filter_map(|arn| known(file, arn)).collect())).await
    }

    async fn backup_selections(&self, deadline: Deadline) -> CallResult<Vec<BackupSelection>> {
        deadline.retry(|| self.call("backup:ListBackupPlans", "", |file| Ok(file.backup_selections.clone()))).await
    }

    async fn recycle_bin_rules(&self, resource_type: &str, deadline: Deadline) -> CallResult<Vec<RecycleBinRule>> {
        let of_type = |file: &mut AccountFile| {
            Ok(file.recycle_bin_rules.iter().filter(|rule| rule.resource_type == resource_type).cloned().collect())
        };
        deadline.retry(|| self.call("rbin:ListRules", "", of_type)).await
    }

    /// Every region of an offline account is enabled.
    async fn check_region(&self) -> CallResult<()> {
        Ok(())
    }
}
