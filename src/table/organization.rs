//! What tagwright asks of AWS Organizations, and how it gets into another account.

use async_trait::async_trait;

use crate::calls::{CallResult, Page};
use crate::model::Owner;

#[derive(Clone)]
pub struct Member {
    pub id: String,
    pub name: String,
    pub is_active: bool,
    /// The ids of the units above it, outermost first. None if the reply does not give them.
    pub units: Option<Vec<String>>,
}

#[async_trait(?Send)]
pub trait Organization {
    /// A page may be empty, and yet not the last.
    async fn list_accounts(&self, cursor: Option<String>) -> CallResult<Page<Member>>;
    async fn describe_account(&self, id: &str) -> CallResult<Member>;
    /// The unit that holds an account or a unit. None if the root does.
    async fn parent_unit(&self, child: &str) -> CallResult<Option<String>>;
    async fn unit_name(&self, id: &str) -> CallResult<String>;
    async fn account_tags(&self, id: &str, cursor: Option<String>) -> CallResult<Page<(String, String)>>;
}

pub struct MemberRole<'a> {
    /// With its path, if it has one.
    pub name: &'a str,
    pub session: &'a str,
    pub owner: &'a Owner,
}
