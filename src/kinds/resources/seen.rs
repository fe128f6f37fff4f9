//! One resource of a catalogue type, with the tags and facts that rules can use.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Description, Type};
use crate::calls::CallError;
use crate::model::{Characters, Creation, Place, Tags};
use crate::rules::{Fact, Form, Gap, Getter, Known, Resource, Row, fact};
use crate::tagged::{Tagged, TaggedResource, facts};

/// The facts that only some types have.
pub const TYPE_SPECIFIC_FACTS: [&str; 3] = ["instance_type", "volume_type", "vpc_id"];

pub struct SeenResource {
    pub kind: &'static Type,
    pub tagged: Tagged,
    /// The rest of the resource's description. Its `tags` field is empty, because the tags were moved to `tagged`.
    pub description: Description,
    pub parent: Result<Rc<Parent>, Gap>,
}

/// A resource's parent. `tags` has the tags that the parent will have once the table is applied, without any change
/// that a guard holds.
pub struct Parent {
    pub id: String,
    pub unique_id: Option<String>,
    pub tags: Tags,
    /// The tag keys for which the parent's rules could not decide a value.
    pub undecided: BTreeSet<String>,
    /// The tag keys that the parent's rules would change, but that a guard keeps as they are.
    pub held: BTreeSet<String>,
    /// The errors from reading this parent's own ancestors.
    pub failures: Vec<CallError>,
}

impl Parent {
    /// True if the child's real parent was another resource of this name. A database snapshot outlives its database, and
    /// a copied snapshot names a database in the region that it came from.
    pub fn only_shares_its_name(&self, child: &Description) -> bool {
        self.unique_id.as_ref().zip(child.parents_unique_id.as_ref()).is_some_and(|(own, wanted)| own != wanted)
    }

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
        mut description: Description,
        creation: Option<Creation>,
    ) -> Self {
        let mut tagged = Tagged::new(place, kind.taggable, id, std::mem::take(&mut description.tags), creation);
        tagged.tags_in_metadata = description.tags_in_metadata == Some(true);
        Self { kind, tagged, description, parent: Err(Gap::NO_PARENT) }
    }
}

impl TaggedResource for SeenResource {
    fn tagged(&self) -> &Tagged {
        &self.tagged
    }

    /// The name that goes into the marker's hashes. It is the ARN, because an id is not unique: a queue and a topic,
    /// for example, can have the same name.
    fn marker_name(&self) -> &str {
        &self.tagged.arn
    }
}

impl Resource for SeenResource {
    const NAME: &'static str = "a resource";
    #[rustfmt::skip]
    const FACTS: &'static [(Fact, Getter<Self>)] = &[
        facts::type_name(),
        facts::id(fact("id", Form::Text, "The resource's id: the part of its ARN after the type.")),
        facts::arn(),
        facts::region(),
        facts::account_id(),
        facts::account_name(),
        facts::ou(),
        (fact("instance_type", Form::Text, "An instance's type, such as m7g.large."),
            |seen| seen.description.instance_type.as_deref().into()),
        (fact("volume_type", Form::Text, "A volume's type, such as gp3."),
            |seen| seen.description.volume_type.as_deref().into()),
        (fact("vpc_id", Form::Text, "The id of the resource's VPC."), |seen| seen.description.vpc_id.as_deref().into()),
        facts::creator(),
        facts::created(),
    ];

    fn place(&self) -> &Place {
        &self.tagged.place
    }

    fn parent_holds(&self, key: &str) -> bool {
        self.parent.as_ref().is_ok_and(|parent| parent.held.contains(key))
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
