//! The catalogue: one row for each type, with all that tagwright knows of it.

use serde_json::Value;

use crate::model::Taggable;

pub static TYPES: &[Type] = &[];

pub struct Type {
    pub taggable: Taggable,
    /// How its ids start, if one is clear without its ARN, such as `vol-`.
    pub id_prefix: Option<&'static str>,
    /// The name of its parent's type.
    pub parent: Option<&'static str>,
    /// A launch of its parent can make one.
    pub comes_with_launch: bool,
    /// How many are described in one call.
    pub batch: usize,
    /// Its events and calls belong to us-east-1.
    pub is_global: bool,
    /// Its service may answer "not found" for minutes after the creation.
    pub is_slow_to_appear: bool,
}

/// What CloudTrail's record of a creating call says.
pub struct Created {
    /// Empty if the record leaves them out, or has something else in their place.
    pub ids: Vec<String>,
    /// The call also succeeds on one that exists, so its caller may not be the creator.
    pub also_edits: bool,
}

impl Type {
    pub fn named(name: &str) -> Option<&'static Self> {
        TYPES.iter().find(|kind| kind.taggable.name == name)
    }

    /// Whether AWS could give one of its resources this id.
    pub fn is_id(&self, _text: &str) -> bool {
        unimplemented!()
    }

    /// Whether it has `instance_type`, `volume_type` or `vpc_id`.
    pub fn has_fact(&self, _name: &str) -> bool {
        unimplemented!()
    }

    /// The `eventName` of each call that creates one.
    pub fn creating_calls(&self) -> Vec<&'static str> {
        unimplemented!()
    }

    /// None if the record is of no call that creates this type.
    pub fn created_by(&self, _record: &Value) -> Option<Created> {
        unimplemented!()
    }

    /// The ids of those that the recorded call gives a parent.
    pub fn attached_by(&self, _record: &Value) -> Vec<String> {
        unimplemented!()
    }
}
