//! What Terraform manages on a resource, and the edits that must therefore be made in Terraform's source.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Arn, Change};

/// Says that Terraform manages one part of one resource. Records are stored, so their JSON form must stay readable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Record {
    pub part: Part,
    /// The address in Terraform's source, such as `module.logs.aws_s3_bucket.app`.
    pub address: String,
    /// The account and region are empty if the state does not give them. The record then fits any.
    pub account_id: String,
    pub region: String,
    /// The name of the state, for messages.
    #[serde(skip)]
    pub state: Rc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Tags,
    /// All the tags of a volume that is one of an instance's block devices.
    VolumeTags,
    /// Only the tag with this key, as with `aws_ec2_tag`.
    Key(String),
    Lifecycle,
}

impl Record {
    pub fn is_for(&self, arn: Arn) -> bool {
        let fits = |own: &str, other: &str| own.is_empty() || other.is_empty() || own == other;
        fits(&self.account_id, arn.account_id) && fits(&self.region, arn.region)
    }
}

/// The key under which a resource's records are stored. It leaves out the parts of the ARN that a state may lack.
pub fn record_key(arn: Arn) -> String {
    let last_part = arn.resource.rsplit('/').next().unwrap_or_default();
    let name = match arn.service {
        "ec2" if is_ec2_id(last_part) => last_part,
        // A secret's ARN ends in six random characters, but Terraform may know only its name.
        "secretsmanager" => arn.resource.rsplit_once('-').map_or(arn.resource, |(name, _)| name),
        "logs" => arn.resource.trim_end_matches(":*"),
        _ => arn.resource,
    };
    format!("{}:{name}", arn.service)
}

pub fn is_ec2_id(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(prefix, number)| {
        prefix.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            && (8..=17).contains(&number.len())
            && number.chars().all(|c| c.is_ascii_hexdigit())
    })
}

/// The records of one resource. It is empty if Terraform does not manage the resource.
#[derive(Clone, Debug, Default)]
pub struct Managed(Vec<Record>);

impl Managed {
    pub fn new(mut records: Vec<Record>) -> Self {
        // A volume's own address then comes before its instance's.
        records.sort();
        Self(records)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all_tags(&self) -> Option<&Record> {
        self.0.iter().find(|record| matches!(record.part, Part::Tags | Part::VolumeTags))
    }

    pub fn single_tag(&self, key: &str) -> Option<&Record> {
        self.0.iter().find(|record| matches!(&record.part, Part::Key(own) if own == key))
    }

    pub fn lifecycle(&self) -> Option<&Record> {
        self.0.iter().find(|record| record.part == Part::Lifecycle)
    }
}

/// The changes to one resource that tagwright leaves to Terraform's source.
#[derive(Clone, Debug, Serialize)]
pub struct SourceEdits {
    /// The address of the first edit.
    pub address: String,
    pub state: Rc<str>,
    pub changes: Vec<SourceEdit>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceEdit {
    #[serde(flatten)]
    pub change: Change,
    pub address: String,
    /// True if the edit belongs in an instance's `volume_tags`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_volume_tags: bool,
}

impl SourceEdits {
    pub fn add(edits: &mut Option<Box<Self>>, change: Change, record: &Record) {
        let address = || record.address.clone();
        let first = || Box::new(Self { address: address(), state: record.state.clone(), changes: Vec::new() });
        let edit = SourceEdit { change, address: address(), in_volume_tags: record.part == Part::VolumeTags };
        edits.get_or_insert_with(first).changes.push(edit);
    }
}
