//! AWS Organizations in the offline account, and the other accounts and regions that the account file describes.

use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::calls::page;
use super::{AccountFile, Offline, Refused};
use crate::calls::{CallResult, Page};
use crate::document::quoted;
use crate::model::{Place, Profile, Tags, Within, is_account_id};
use crate::table::{Member, Organization};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MemberState {
    /// The account's name. It defaults to the account id.
    pub name: Option<String>,
    pub ou: String,
    pub tags: Tags,
    pub active: bool,
    /// False if tagwright cannot assume its role in this account.
    pub has_role: bool,
}

impl Default for MemberState {
    fn default() -> Self {
        Self { name: None, ou: "/".into(), tags: Tags::new(), active: true, has_role: true }
    }
}

impl From<&Profile> for MemberState {
    fn from(Profile { name, ou, tags, is_active, .. }: &Profile) -> Self {
        let ou = ou.clone().unwrap_or("/".into());
        let tags = tags.clone().unwrap_or_default();
        Self { name: name.clone(), ou, tags, active: *is_active == Some(true), has_role: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, MemberState>")]
pub struct Members(pub BTreeMap<String, MemberState>);

impl TryFrom<BTreeMap<String, MemberState>> for Members {
    type Error = String;

    fn try_from(all: BTreeMap<String, MemberState>) -> Result<Self, String> {
        if let Some(id) = all.keys().find(|id| !is_account_id(id)) {
            return Err(format!("{} is not an account id, which has twelve digits", quoted(id)));
        }
        match all.values().find(|member| !member.ou.starts_with('/')) {
            Some(member) => {
                Err(format!("the organizational unit {} is not a path such as /Workloads/Prod", quoted(&member.ou)))
            }
            None => Ok(Self(all)),
        }
    }
}

/// A key under `places` in the account file, written as `ACCOUNT/REGION`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PlaceName(String);

impl TryFrom<String> for PlaceName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<Within>() {
            Ok(within) if within.is_one_place() => Ok(Self(text)),
            _ => Err(format!("{} is not an account and region; write it like 111122223333/eu-west-1", quoted(&text))),
        }
    }
}

impl PlaceName {
    pub fn of(place: &Place) -> Self {
        Self(place.to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AccountFile {
    pub fn own_place(&self) -> Rc<Place> {
        Place::new(&self.account_id, &self.region)
    }

    fn is_own(&self, place: &Place) -> bool {
        self.account_id == place.account_id && self.region == place.region
    }

    /// Returns the part of the file that describes `place`. An empty part is added if there is none yet.
    pub fn at(&mut self, place: &Place) -> &mut Self {
        if self.is_own(place) { self } else { self.places.entry(PlaceName::of(place)).or_default() }
    }

    /// Replaces the part of the file that describes `place` with `part`. The existing `account_id`, `region` and
    /// `places` fields are kept.
    pub fn put(&mut self, place: &Place, part: Self) {
        let old = self.at(place);
        let account_id = take(&mut old.account_id);
        let region = take(&mut old.region);
        let places = take(&mut old.places);
        *old = Self { account_id, region, places, ..part };
    }

    /// True if the file lists this place in its `places` section. Also true if the place's account is in the
    /// `organization` section, and is not the file's main account.
    pub fn describes_other_place(&self, place: &Place) -> bool {
        self.places.contains_key(&PlaceName::of(place))
            || place.account_id != self.account_id && self.organization.0.contains_key(&place.account_id)
    }

    pub(super) fn can_enter(&self, account: &str) -> bool {
        let has_a_place = || self.places.keys().any(|name| name.0.starts_with(account));
        self.organization.0.get(account).map_or_else(has_a_place, |member| member.has_role)
    }
}

/// Offline, an organizational unit's path, such as `/Workloads/Prod`, also serves as its id.
fn member(id: &str, state: &MemberState) -> Member {
    let mut path = String::new();
    let units = state.ou.split('/').filter(|name| !name.is_empty()).map(|name| {
        path = format!("{path}/{name}");
        path.clone()
    });
    let name = state.name.as_deref().unwrap_or(id).into();
    Member { id: id.into(), name, is_active: state.active, units: Some(units.collect()) }
}

#[async_trait(?Send)]
impl Organization for Offline {
    async fn list_accounts(&self, cursor: Option<String>) -> CallResult<Page<Member>> {
        let list = |file: &mut AccountFile| {
            Ok(page(&file.organization.0, cursor.as_deref(), 20, |id, state| Some(member(id, state))))
        };
        self.call("organizations:ListAccounts", "", list).await
    }

    async fn describe_account(&self, id: &str) -> CallResult<Member> {
        let describe = |file: &mut AccountFile| Ok(member(id, file.organization.0.get(id).ok_or(Refused::Gone)?));
        self.call("organizations:DescribeAccount", id, describe).await
    }

    async fn parent_unit(&self, child: &str) -> CallResult<Option<String>> {
        let find = |file: &mut AccountFile| {
            let above = child.rsplit_once('/').map(|(above, _)| above);
            let path = above.or(file.organization.0.get(child).map(|state| state.ou.trim_end_matches('/')));
            Ok(Some(path.ok_or(Refused::Gone)?).filter(|path| !path.is_empty()).map(Into::into))
        };
        self.call("organizations:ListParents", child, find).await
    }

    async fn unit_name(&self, id: &str) -> CallResult<String> {
        let name = id.rsplit('/').next().unwrap_or(id);
        self.call("organizations:DescribeOrganizationalUnit", id, |_| Ok(name.into())).await
    }

    async fn account_tags(&self, id: &str, _: Option<String>) -> CallResult<Page<(String, String)>> {
        let list = |file: &mut AccountFile| {
            let tags = file.organization.0.get(id).ok_or(Refused::Gone)?.tags.clone();
            Ok(Page { items: tags.into_iter().collect(), next: None })
        };
        self.call("organizations:ListTagsForResource", id, list).await
    }
}
