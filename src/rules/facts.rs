//! Facts are the properties of a resource that a rule can read, such as its region. Each kind of resource lists its
//! own.

use std::collections::BTreeSet;
use std::fmt;

use super::Glob;
use crate::model::{Characters, Place, Profile, Tags};

#[derive(Debug)]
pub struct Fact {
    pub name: &'static str,
    pub meaning: &'static str,
    pub form: Form,
}

/// The values that a fact can have. Validation uses this to find mistakes in a table without reading any resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    /// A resource's name or id.
    Name,
    Region,
    AccountId,
    /// The value is always one of these words.
    Words(&'static [&'static str]),
    /// The value is normally one of these words, but AWS may add more.
    AwsWords(&'static [&'static str]),
    /// The value is known only from the resource's creation event. Later runs cannot read it, so a rule may use it in
    /// `tags_if_missing`, but not in `match`, `exclude` or `tags`.
    AtCreation,
    /// The fact's value comes from the tag with this key. For example, a managed instance's name changes when its
    /// `Name` tag does.
    FollowsTag(&'static str),
}

pub const REGION: Fact = fact("region", Form::Region, "The resource's region.");
pub const ACCOUNT_ID: Fact = fact("account_id", Form::AccountId, "The twelve-digit account id.");
pub const ACCOUNT_NAME: Fact = fact("account_name", Form::Text, "The account's name in its organization.");
pub const OU: Fact =
    fact("ou", Form::Text, "The path of the account's organizational unit, such as /Workloads/Prod. The root is /.");
pub const ACCOUNT_TAGS: &str = "account_tags";
pub const TYPE: Fact = fact("type", Form::Text, "The resource's type, such as ec2:volume.");
pub const ARN: Fact = fact("arn", Form::Text, "The resource's ARN.");
pub const CREATOR: Fact = fact("creator", Form::AtCreation, "Who created the resource.");
pub const CREATED: Fact = fact("created", Form::AtCreation, "The date on which the resource was created, in UTC.");

pub const fn fact(name: &'static str, form: Form, meaning: &'static str) -> Fact {
    Fact { name, meaning, form }
}

impl Fact {
    pub fn words(&self) -> &'static [&'static str] {
        if let Form::Words(words) | Form::AwsWords(words) = self.form { words } else { &[] }
    }
}

pub type Getter<R> = fn(&R) -> Known<'_>;

/// Something that rules can be matched against. `FACTS` lists each fact together with the function that reads it.
pub trait Resource: Sized + 'static {
    /// The name of this kind of resource in the JSON Schema.
    const NAME: &'static str;
    const FACTS: &'static [(Fact, Getter<Self>)];
    const HAS_TAGS: bool = true;

    fn vocabulary() -> Vocabulary {
        Vocabulary {
            name: Self::NAME,
            facts: Self::FACTS.iter().map(|(fact, _)| fact).collect(),
            has_tags: Self::HAS_TAGS,
            has_parent: false,
        }
    }

    fn place(&self) -> &Place;

    fn characters(&self) -> Characters {
        Characters::Common
    }

    /// The value that the parent resource's tag `key` will have after the rules run. If `key` is `None`, returns the
    /// parent's id.
    fn parent(&self, _key: Option<&str>) -> Known<'_> {
        Known::Unknown(Gap::NO_PARENT)
    }

    /// True if a guard has blocked (held) a change to the parent resource's tag `key`.
    fn parent_holds(&self, _key: &str) -> bool {
        false
    }
}

impl Resource for Place {
    const NAME: &'static str = "a place";
    const FACTS: &'static [(Fact, Getter<Self>)] = &[
        (REGION, |place| Known::Is(&place.region)),
        (ACCOUNT_ID, |place| Known::Is(&place.account_id)),
        (ACCOUNT_NAME, account_name),
        (OU, ou),
    ];
    const HAS_TAGS: bool = false;

    fn place(&self) -> &Place {
        self
    }
}

pub fn account_name(resource: &impl Resource) -> Known<'_> {
    of_account(resource, |profile| profile.name.as_deref().map(Known::Is))
}

pub fn ou(resource: &impl Resource) -> Known<'_> {
    of_account(resource, |profile| profile.ou.as_deref().map(Known::Is))
}

fn of_account<'a>(resource: &'a impl Resource, part: impl Fn(&'a Profile) -> Option<Known<'a>>) -> Known<'a> {
    resource.place().profile.as_deref().and_then(part).unwrap_or(Known::Unknown(Gap::READ_FAILED))
}

pub struct Vocabulary {
    pub name: &'static str,
    pub facts: Vec<&'static Fact>,
    pub has_tags: bool,
    pub has_parent: bool,
}

impl Vocabulary {
    pub fn source(&self, name: &str) -> Option<Source> {
        self.fact(name).map(Source::Fact)
    }

    pub fn fact(&self, name: &str) -> Option<&'static Fact> {
        self.facts.iter().copied().find(|fact| fact.name == name)
    }

    pub fn has(&self, source: &Source) -> bool {
        match source {
            Source::Fact(fact) => self.fact(fact.name).is_some(),
            Source::Tag(_) => self.has_tags,
            Source::AccountTag(_) => true,
            Source::ParentId | Source::ParentTag(_) => self.has_parent,
        }
    }

    pub fn matchable(&self) -> impl Iterator<Item = &'static Fact> {
        self.facts.iter().copied().filter(|fact| fact.form != Form::AtCreation)
    }
}

/// The result of reading a fact or tag. `Absent` means that it certainly has no value, and `Unknown` that the value
/// could not be found out. The two must never be confused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known<'a> {
    Is(&'a str),
    Absent,
    Unknown(Gap),
}

impl<'a> From<Option<&'a str>> for Known<'a> {
    fn from(value: Option<&'a str>) -> Self {
        value.map_or(Self::Absent, Self::Is)
    }
}

/// Why a fact's value is unknown. The text follows the fact's name in a message, as in "ou could not be read".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The value is not available yet, but will be on a later attempt.
    Passing(&'static str),
    Lasting(&'static str),
    /// The fact has no value for this resource, such as a parent's tag when there is no parent. Tags that depend on the
    /// fact stay as they are, and this is not an error.
    NotApplicable(&'static str),
    /// The fact's value depends on a change that a guard has blocked (held). This is not a failed read.
    Held(&'static str),
}

impl Gap {
    pub const READ_FAILED: Gap = Gap::Lasting("could not be read");
    pub const NO_PARENT: Gap = Gap::NotApplicable("has no value, because there is no parent");
    pub const IN_CONFLICT: Gap =
        Gap::NotApplicable("has no value, because the tags that would be renamed to it have different values");

    pub const MISTAKE: Gap = Gap::Held("is tested by a condition that has an error in the table");
    pub const KEY_IS_HELD: Gap = Gap::Held("has a pending change that is held");

    pub fn reason(self) -> &'static str {
        let (Self::Passing(reason) | Self::Lasting(reason) | Self::NotApplicable(reason) | Self::Held(reason)) = self;
        reason
    }
}

/// A fact or tag that a rule reads.
#[derive(Clone, Debug)]
pub enum Source {
    Fact(&'static Fact),
    Tag(String),
    AccountTag(String),
    ParentId,
    ParentTag(String),
}

pub trait Facts {
    fn read(&self, source: &Source) -> Known<'_>;

    /// True if any tag key matches the glob, or if the tags are not known. `source` says whose tags to search: the
    /// resource's, its parent's or its account's.
    fn may_have_key(&self, source: &Source, glob: &Glob) -> bool;

    /// The value that `match` and `exclude` see. It can differ from `read`, which returns the value for templates to
    /// copy.
    fn read_to_match(&self, source: &Source) -> Known<'_> {
        self.read(source)
    }
}

/// Looks up a fact of the kind `R`, or returns `None` if the kind has no such fact. The lookup is by name because one
/// rule may apply to several kinds.
pub fn own_fact<R: Resource>(name: &str) -> Option<&'static (Fact, Getter<R>)> {
    R::FACTS.iter().find(|(fact, _)| fact.name == name)
}

impl<R: Resource> Facts for R {
    fn may_have_key(&self, source: &Source, glob: &Glob) -> bool {
        match (source, self.place().profile.as_ref().and_then(|profile| profile.tags.as_ref())) {
            (Source::AccountTag(_), Some(tags)) => tags.keys().any(|key| glob.matches(key)),
            _ => true,
        }
    }

    fn read(&self, source: &Source) -> Known<'_> {
        match source {
            Source::Fact(fact) => own_fact::<R>(fact.name).map_or(Known::Absent, |(_, get)| get(self)),
            // Rules never get tags from here. They read them through `evaluate::View`, which includes the changes made
            // by earlier rules.
            Source::Tag(_) => Known::Absent,
            Source::AccountTag(key) => {
                of_account(self, |profile| Some(profile.tags.as_ref()?.get(key).map(String::as_str).into()))
            }
            Source::ParentId => self.parent(None),
            Source::ParentTag(key) => self.parent(Some(key)),
        }
    }
}

/// A resource with exactly these tags, which no rule changes.
pub struct WithTags<'a, R> {
    pub resource: &'a R,
    pub tags: &'a Tags,
    /// The keys whose change is held, so that their values are in doubt.
    pub held: &'a BTreeSet<String>,
}

impl<R: Resource> Facts for WithTags<'_, R> {
    fn read(&self, source: &Source) -> Known<'_> {
        match source {
            Source::Tag(key) if self.held.contains(key) => Known::Unknown(Gap::KEY_IS_HELD),
            Source::Tag(key) => self.tags.get(key).map(String::as_str).into(),
            _ => self.resource.read(source),
        }
    }

    fn may_have_key(&self, source: &Source, glob: &Glob) -> bool {
        match source {
            Source::Tag(_) => self.tags.keys().any(|key| glob.matches(key)),
            _ => self.resource.may_have_key(source, glob),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fact(fact) => f.write_str(fact.name),
            Self::Tag(key) => write!(f, "tags.{key}"),
            Self::AccountTag(key) => write!(f, "{ACCOUNT_TAGS}.{key}"),
            Self::ParentId => f.write_str("parent.id"),
            Self::ParentTag(key) => write!(f, "parent.tags.{key}"),
        }
    }
}
