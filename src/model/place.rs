//! Accounts and regions. One region of one account is called a place.

use super::partition::Partition;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::str::FromStr;

use serde::Serialize;

use super::Profile;

/// One region of one account. Comparing and hashing ignore `profile`.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub account_id: String,
    pub region: String,
    /// The account's details from AWS Organizations. They are read only if the table needs them.
    #[serde(skip)]
    pub profile: Option<Rc<Profile>>,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Place {}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Place {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key().hash(hasher);
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.account_id, self.region)
    }
}

/// A filter that limits a run to an account, a region, or both, as `--in` does. A field that is None sets no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Within {
    pub account_id: Option<String>,
    pub region: Option<String>,
}

impl FromStr for Within {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (account_id, region) = text.split_once('/').map_or((text, None), |(id, region)| (id, Some(region)));
        if !is_account_id(account_id) {
            return Err("an account id has twelve digits, including any leading zeros");
        }
        if region.is_some_and(|region| !is_region(region)) {
            return Err("a region is written like eu-west-1");
        }
        Ok(Self { account_id: Some(account_id.into()), region: region.map(Into::into) })
    }
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.account_id.iter().chain(&self.region).map(String::as_str).collect();
        f.write_str(&parts.join("/"))
    }
}

impl Within {
    pub fn exactly(place: &Place) -> Self {
        Self { account_id: Some(place.account_id.clone()), region: Some(place.region.clone()) }
    }

    pub fn is_one_place(&self) -> bool {
        self.account_id.is_some() && self.region.is_some()
    }

    /// True if the place matches this filter.
    pub fn holds(&self, place: &Place) -> bool {
        self.account_id.as_ref().is_none_or(|id| *id == place.account_id)
            && self.region.as_ref().is_none_or(|region| *region == place.region)
    }

    /// The place that this filter names. A missing account or region is taken from `home`.
    pub fn place(&self, home: &Place) -> Rc<Place> {
        Place::new(self.account_id.as_ref().unwrap_or(&home.account_id), self.region.as_ref().unwrap_or(&home.region))
    }
}

impl Place {
    pub fn new(account_id: &str, region: &str) -> Rc<Self> {
        Rc::new(Self { account_id: account_id.into(), region: region.into(), profile: None })
    }

    fn key(&self) -> (&str, &str) {
        (&self.account_id, &self.region)
    }

    pub fn in_region(&self, region: &str) -> Rc<Self> {
        Rc::new(Self { region: region.into(), ..self.clone() })
    }

    pub fn with_profile(&self, profile: Option<Rc<Profile>>) -> Rc<Self> {
        Rc::new(Self { profile, ..self.clone() })
    }

    /// True if this place matches at least one of the filters in `any`. An empty list matches every place.
    pub fn is_within(&self, any: &[Within]) -> bool {
        any.is_empty() || any.iter().any(|within| within.holds(self))
    }

    /// The place as a heading, such as "Account 111122223333 (prod), eu-west-1".
    pub fn in_words(&self) -> String {
        format!("Account {}, {}", self.account_in_words(), self.region)
    }

    /// The account's id, with its name if that is known, such as "111122223333 (prod)".
    pub fn account_in_words(&self) -> String {
        self.account_name().map_or(self.account_id.clone(), |name| format!("{} ({name})", self.account_id))
    }

    pub fn account_name(&self) -> Option<&str> {
        self.profile.as_ref()?.name.as_deref()
    }

    /// The region's partition, as written in ARNs.
    pub fn partition(&self) -> &'static str {
        self.whole_partition().name
    }

    pub fn whole_partition(&self) -> &'static Partition {
        let [others @ .., public] = &super::regions::PARTITIONS;
        others.iter().find(|partition| self.region.starts_with(partition.start)).unwrap_or(public)
    }
}

/// The region that handles API calls and events for global resources, such as Route 53 hosted zones.
pub const GLOBAL_REGION: &str = "us-east-1";

/// The regions that every account has. An account must enable each of the others.
#[rustfmt::skip]
pub const ALWAYS_ENABLED_REGIONS: &[&str] = &[
    "ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-south-1", "ap-southeast-1", "ap-southeast-2",
    "ca-central-1", "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1", "us-east-1",
    "us-east-2", "us-west-1", "us-west-2",
];

/// True if the text looks like a region's name. The check is strict, because regions become part of host names.
pub fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let Some((number, words)) = parts.split_last() else { return false };
    let all = |part: &str, allowed: fn(&u8) -> bool| {
        !part.is_empty() && part.len() < 16 && part.as_bytes().iter().all(allowed)
    };
    (2..=3).contains(&words.len())
        && words.iter().all(|word| all(word, u8::is_ascii_lowercase))
        && all(number, u8::is_ascii_digit)
}

pub fn is_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}
