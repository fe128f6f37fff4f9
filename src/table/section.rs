//! A kind together with its rules, behind one type, so that the engine need not know which kind it has.

use std::any::Any;

use async_trait::async_trait;

use crate::calls::{CallResult, Page};
use crate::model::{Group, Note, Outcome, Target};
use crate::reconcile::{Context, Kind, Survey, Task};
use crate::rules::{Explanation, TagRules};

/// `A` is an account that has every kind's port.
#[async_trait(?Send)]
pub trait Section<A: ?Sized> {
    fn rules(&self) -> &dyn Any;
    fn tag_rules(&self) -> Option<&TagRules>;
    async fn list(
        &self,
        context: &Context,
        account: &A,
        group: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>>;
    async fn reconcile(&self, context: &Context, account: &A, tasks: &[Task]) -> Vec<Outcome>;
    async fn explain(&self, context: &Context, account: &A, task: Task<'_>) -> Result<Explanation, Note>;
}

pub struct Wired<K: Kind, A: ?Sized> {
    pub kind: &'static K,
    pub rules: K::Rules,
    pub reads: fn(&A) -> &K::Reads,
    pub writes: fn(&A) -> &K::Writes,
}

impl<K: Kind, A: ?Sized> Wired<K, A> {
    fn survey<'a>(&'a self, context: &'a Context, account: &'a A) -> Survey<'a, K> {
        Survey { context, port: (self.reads)(account), rules: &self.rules }
    }
}

#[async_trait(?Send)]
impl<K: Kind, A: ?Sized> Section<A> for Wired<K, A> {
    fn rules(&self) -> &dyn Any {
        &self.rules
    }

    fn tag_rules(&self) -> Option<&TagRules> {
        K::tag_rules(&self.rules)
    }

    async fn list(
        &self,
        context: &Context,
        account: &A,
        group: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>> {
        let survey = self.survey(context, account);
        context.deadline.retry(|| self.kind.list(&survey, group, cursor.clone())).await
    }

    async fn reconcile(&self, context: &Context, account: &A, tasks: &[Task]) -> Vec<Outcome> {
        crate::reconcile::reconcile(self.kind, &self.survey(context, account), (self.writes)(account), tasks).await
    }

    async fn explain(&self, context: &Context, account: &A, task: Task<'_>) -> Result<Explanation, Note> {
        let seen = self.kind.observe(&self.survey(context, account), &[task]).await.remove(0)?;
        Ok(self.kind.explain(context.terms, &self.rules, &seen))
    }
}
