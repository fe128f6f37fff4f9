//! The calls that tagwright makes to AWS Organizations, and the role that it assumes in member accounts.

use async_trait::async_trait;

use crate::calls::{CallResult, Page};
use crate::model::Owner;

/// An account in the organization.
#[derive(Clone)]
pub struct Member {
    pub id: String,
    pub name: String,
    pub is_active: bool,
    /// The ids of the organizational units above the account, outermost first. None if AWS's reply did not have them.
    pub units: Option<Vec<String>>,
}

#[async_trait(?Send)]
pub trait Organization {
    /// Lists one page of accounts. AWS may return an empty page that is not the last.
    async fn list_accounts(&self, cursor: Option<String>) -> CallResult<Page<Member>>;
    async fn describe_account(&self, id: &str) -> CallResult<Member>;
    /// The id of the organizational unit that contains an account or another unit. None if the parent is the root.
    async fn parent_unit(&self, child: &str) -> CallResult<Option<String>>;
    async fn unit_name(&self, id: &str) -> CallResult<String>;
    async fn account_tags(&self, id: &str, cursor: Option<String>) -> CallResult<Page<(String, String)>>;
}

pub struct MemberRole<'a> {
    /// The role's name, with its path if it has one.
    pub name: &'a str,
    pub session: &'a str,
    pub owner: &'a Owner,
}
