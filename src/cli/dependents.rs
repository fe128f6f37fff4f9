//! Reads IAM's policies, tag policies and cost allocation tags, for the commands that check a change against them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::future::{OptionFuture, join3};

use super::places::in_each;
use super::session::Session;
use super::terminal::{Failure, counted};
use crate::calls::CallResult;
use crate::dependents::access::AccessKeys;
use crate::dependents::checks::{Checks, Sources};
use crate::model::Place;
use crate::model::dependent::{Dependent, Verdict};
use crate::table::inspection::Inspection;
use crate::table::tag_policy::TagPolicy;

pub type Places = BTreeSet<Rc<Place>>;

impl Session {
    /// Reads only the sources that the table concerns.
    pub async fn find_dependents(&self, checks: &Checks<'_>, places: &Places) -> Vec<Dependent> {
        let (access, tag_policies, cost_tags) = join3(
            OptionFuture::from(checks.concern_access().then(|| self.access_keys(places))),
            OptionFuture::from(checks.concern_tag_policies().then(|| self.tag_policies(places))),
            OptionFuture::from(
                checks.concern_the_bill().then(|| self.engine.account.inspection().cost_allocation_tags()),
            ),
        )
        .await;
        let sources =
            Sources { access: access.unwrap_or_default(), tag_policies: tag_policies.unwrap_or_default(), cost_tags };
        checks.judge(&sources, places)
    }

    pub async fn access_keys(&self, places: &Places) -> BTreeMap<String, CallResult<AccessKeys>> {
        self.in_each_account(places, "Reading IAM's policies", async |account| {
            Ok(AccessKeys::of(&account.access_policies().await?))
        })
        .await
    }

    pub async fn tag_policies(&self, places: &Places) -> BTreeMap<String, CallResult<TagPolicy>> {
        self.in_each_account(places, "Reading tag policies", async |account| account.tag_policy().await).await
    }

    async fn in_each_account<T>(
        &self,
        places: &Places,
        doing: &'static str,
        read: impl AsyncFn(&dyn Inspection) -> CallResult<T>,
    ) -> BTreeMap<String, CallResult<T>> {
        let one_place_each = BTreeMap::from_iter(places.iter().map(|place| (&place.account_id, place)));
        let read_in = async |place: &Rc<Place>| read(self.account_at(place).await?.inspection()).await;
        let results = in_each(one_place_each.into_values(), doing, read_in).await;
        results.into_iter().map(|(place, result)| (place.account_id.clone(), result)).collect()
    }
}

pub fn count_refusals(dependents: &[Dependent]) -> usize {
    dependents.iter().filter(|each| each.result == Verdict::Refused).count()
}

/// `outcome` says what was not done, such as "nothing was changed".
pub fn unless_refused(dependents: &[Dependent], outcome: &str) -> Result<(), Failure> {
    match count_refusals(dependents) {
        0 => Ok(()),
        count => Err(Failure::message(format!(
            "{outcome}, because of {} under \"What depends on these tags\"",
            counted(count, "refusal")
        ))),
    }
}
