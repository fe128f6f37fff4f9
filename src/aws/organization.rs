//! The AWS Organizations calls that read accounts, their tags and their organizational units.

use async_trait::async_trait;
use serde_json::Value;

use super::Aws;
use super::call_names::{self, CallName};
use super::client::{ApiCall, damaged};
use crate::calls::{CallResult, Page};
use crate::kinds::resources::catalogue::paths::{all, text};
use crate::model::is_account_id;
use crate::table::{Member, Organization};

fn member(account: &Value) -> Option<Member> {
    let is_a_unit = |id: &&str| id.starts_with("ou-");
    Some(Member {
        id: text(account, "Id").filter(|id| is_account_id(id))?.into(),
        name: text(account, "Name")?.into(),
        is_active: text(account, "State|Status")? == "ACTIVE",
        units: text(account, "Paths").map(|path| path.split('/').filter(is_a_unit).map(Into::into).collect()),
    })
}

impl Aws {
    async fn page_of<T>(&self, call: ApiCall, list: &str, item: fn(&Value) -> Option<T>) -> CallResult<Page<T>> {
        let name = call.name;
        let reply = self.read(call, &[list, "NextToken"]).await?;
        let items: Option<_> = all(&reply, list).into_iter().map(item).collect();
        Ok(Page { items: items.ok_or_else(|| damaged(name))?, next: text(&reply, "NextToken").map(Into::into) })
    }
}

#[async_trait(?Send)]
impl Organization for Aws {
    async fn list_accounts(&self, cursor: Option<String>) -> CallResult<Page<Member>> {
        let call = ApiCall::new("organizations", call_names::ORGANIZATIONS_LIST_ACCOUNTS).with("NextToken", cursor);
        self.page_of(call, "Accounts", member).await
    }

    async fn describe_account(&self, id: &str) -> CallResult<Member> {
        const CALL: CallName = call_names::ORGANIZATIONS_DESCRIBE_ACCOUNT;
        let reply = self.read(ApiCall::new("organizations", CALL).with("AccountId", id), &["Account"]).await?;
        member(&reply["Account"]).filter(|found| found.id == id).ok_or_else(|| damaged(CALL))
    }

    async fn parent_unit(&self, child: &str) -> CallResult<Option<String>> {
        const CALL: CallName = call_names::ORGANIZATIONS_LIST_PARENTS;
        let reply = self.read(ApiCall::new("organizations", CALL).with("ChildId", child), &["Parents"]).await?;
        let parent = text(&reply, "Parents.Id").ok_or_else(|| damaged(CALL))?;
        Ok(parent.starts_with("ou-").then(|| parent.into()))
    }

    async fn unit_name(&self, id: &str) -> CallResult<String> {
        const CALL: CallName = call_names::ORGANIZATIONS_DESCRIBE_ORGANIZATIONAL_UNIT;
        let call = ApiCall::new("organizations", CALL).with("OrganizationalUnitId", id);
        let reply = self.read(call, &["OrganizationalUnit"]).await?;
        text(&reply, "OrganizationalUnit.Name").map(Into::into).ok_or_else(|| damaged(CALL))
    }

    async fn account_tags(&self, id: &str, cursor: Option<String>) -> CallResult<Page<(String, String)>> {
        let call = ApiCall::new("organizations", call_names::ORGANIZATIONS_LIST_TAGS_FOR_RESOURCE);
        let tag = |tag: &Value| Some((tag["Key"].as_str()?.into(), tag["Value"].as_str()?.into()));
        self.page_of(call.with("ResourceId", id).with("NextToken", cursor), "Tags", tag).await
    }
}
