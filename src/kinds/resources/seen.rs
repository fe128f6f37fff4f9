//! One resource of the catalogue, as rules see it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Description, Type};
use crate::calls::CallError;
use crate::model::{Characters, Creation, Place, Tags};
use crate::reconcile::Stage;
use crate::rules::{
    ACCOUNT_ID, ACCOUNT_NAME, ARN, Backups, CREATED, CREATOR, Fact, Form, Gap, Getter, Known, OU, REGION, Resource,
    Row, Subject, TYPE, account_name, fact, ou,
};

/// The facts that only some types have.
pub const PARTICULAR: [&str; 3] = ["instance_type", "volume_type", "vpc_id"];

pub struct SeenResource {
    pub kind: &'static Type,
    pub id: String,
    pub arn: String,
    pub place: Rc<Place>,
    pub stage: Stage,
    pub description: Description,
    pub creator: Option<String>,
    pub created: Option<String>,
    pub parent: Result<Rc<Parent>, Gap>,
    /// Why an ancestor could not be read.
    pub failure: Option<CallError>,
    pub backups: Option<Backups>,
}

/// A parent as it will be once the table is applied to it, less what is held.
pub struct Parent {
    pub id: String,
    pub tags: Tags,
    /// The keys whose right value is not known.
    pub undecided: BTreeSet<String>,
    pub failure: Option<CallError>,
}

impl Parent {
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.tags.iter().map(|(key, value)| Row {
            name: format!("{key}={value}"),
            state: if self.undecided.contains(key) { "undecided" } else { "will have" },
            detail: self.id.clone(),
        })
    }
}

impl SeenResource {
    pub fn new(
        kind: &'static Type,
        place: &Rc<Place>,
        id: &str,
        description: Description,
        creation: Option<Creation>,
    ) -> Self {
        Self {
            kind,
            id: id.into(),
            arn: kind.taggable.arn(place, id),
            place: place.clone(),
            stage: Stage::Established,
            description,
            created: creation.as_ref().and_then(Creation::date),
            creator: creation.and_then(|creation| creation.creator),
            parent: Err(Gap::NO_PARENT),
            failure: None,
            backups: None,
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { taggable: &self.kind.taggable, id: &self.id, arn: &self.arn }
    }
}

impl Resource for SeenResource {
    const NAME: &'static str = "a resource";
    #[rustfmt::skip]
    const FACTS: &'static [(Fact, Getter<Self>)] = &[
        (TYPE, |seen| Known::Is(seen.kind.taggable.name)),
        (fact("id", Form::Text, "What follows the type in the resource's ARN."), |seen| Known::Is(&seen.id)),
        (ARN, |seen| Known::Is(&seen.arn)),
        (REGION, |seen| Known::Is(&seen.place.region)),
        (ACCOUNT_ID, |seen| Known::Is(&seen.place.account_id)),
        (ACCOUNT_NAME, account_name),
        (OU, ou),
        (fact("instance_type", Form::Text, "An instance's type, such as m7g.large."),
            |seen| seen.description.instance_type.as_deref().into()),
        (fact("volume_type", Form::Text, "A volume's type, such as gp3."),
            |seen| seen.description.volume_type.as_deref().into()),
        (fact("vpc_id", Form::Text, "The VPC that it is in."), |seen| seen.description.vpc_id.as_deref().into()),
        (CREATOR, |seen| seen.creator.as_deref().into()),
        (CREATED, |seen| seen.created.as_deref().into()),
    ];

    fn place(&self) -> &Place {
        &self.place
    }

    fn characters(&self) -> Characters {
        self.kind.taggable.limits.characters
    }

    fn parent(&self, key: Option<&str>) -> Known<'_> {
        match (&self.parent, key) {
            (Err(gap), _) => Known::Unknown(*gap),
            (Ok(parent), None) => Known::Is(&parent.id),
            (Ok(parent), Some(key)) if parent.undecided.contains(key) => {
                Known::Unknown(Gap::Lasting("depends on a rule that is undecided for the parent"))
            }
            (Ok(parent), Some(key)) => parent.tags.get(key).map(String::as_str).into(),
        }
    }
}
