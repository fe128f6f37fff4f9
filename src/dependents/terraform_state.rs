//! Reads a Terraform state, or what `terraform show -json` prints, and finds the resources that it manages.
//!
//! A state holds secrets. So only addresses and ids are taken from it, and no error quotes its text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;
use serde_json::value::RawValue;

use crate::model::terraform::{Part, Record, is_ec2_id, record_key};
use crate::model::{Arn, Owner, is_region};
use crate::reconcile::records::RecordsByKey;
use crate::table::KindId;

/// The name of a state that is read from standard input.
pub const PIPED: &str = "standard input";
const STATE_VERSION: u32 = 4;
/// The types whose own ARN is in an attribute that is not named after them.
const ARN_ATTRIBUTES: [(&str, &str); 3] = [
    ("aws_cloudwatch_contributor_insight_rule", "resource_arn"),
    ("aws_db_snapshot_copy", "db_snapshot_arn"),
    ("aws_rds_cluster_snapshot_copy", "db_cluster_snapshot_arn"),
];
/// The types that may have only an id in the state, and whose names in Terraform and in tagwright differ.
const OTHER_NAMES: [(&str, &str); 3] = [
    ("aws_cloudhsm_v2_cluster", "cloudhsm:cluster"),
    ("aws_directory_service_directory", "ds:directory"),
    ("aws_spot_instance_request", "ec2:spot-instances-request"),
];

#[derive(Default)]
pub struct State {
    /// The name of the file, for messages.
    pub name: Rc<str>,
    /// The lineage and the serial, which `show -json` does not print.
    pub version: Option<(String, u64)>,
    pub records: RecordsByKey,
    /// The addresses of resources that have tags, but no ARN or id that tagwright recognises.
    pub unidentified: Vec<String>,
}

#[derive(Deserialize)]
struct File<'a> {
    version: Option<u32>,
    lineage: Option<String>,
    serial: Option<u64>,
    #[serde(borrow)]
    resources: Option<Vec<StateResource<'a>>>,
    #[serde(borrow)]
    values: Option<ShownValues<'a>>,
    encrypted_data: Option<IgnoredAny>,
    planned_values: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct StateResource<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    #[serde(borrow)]
    instances: Vec<Instance<'a>>,
}

#[derive(Deserialize)]
struct Instance<'a> {
    index_key: Option<serde_json::Value>,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ShownValues<'a> {
    #[serde(borrow)]
    root_module: ShownModule<'a>,
}

#[derive(Deserialize)]
struct ShownModule<'a> {
    #[serde(borrow, default)]
    resources: Vec<ShownResource<'a>>,
    #[serde(borrow, default)]
    child_modules: Vec<ShownModule<'a>>,
}

#[derive(Deserialize)]
struct ShownResource<'a> {
    address: String,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    #[serde(borrow)]
    values: Option<&'a RawValue>,
}

impl State {
    pub fn parse(name: &str, text: &str, owner: &Owner) -> Result<Self, String> {
        let file: File = serde_json::from_str(text).map_err(|error| without_its_text(&error))?;
        let mut state = Self { name: name.into(), version: file.lineage.zip(file.serial), ..Self::default() };
        match (file.resources, file.values) {
            _ if file.encrypted_data.is_some() => {
                return Err("it is encrypted; pass the output of `tofu state pull`".into());
            }
            _ if file.planned_values.is_some() => {
                return Err("it is a saved plan; pass the output of `terraform state pull`".into());
            }
            _ if file.version.is_some_and(|version| version != STATE_VERSION) => {
                return Err(format!("it is not a state of version {STATE_VERSION}, as Terraform 0.12 and later write"));
            }
            (Some(resources), _) if file.version.is_some() => {
                for resource in resources.iter().filter(|resource| resource.mode == "managed") {
                    for instance in &resource.instances {
                        state.add(&resource.type_name, &resource.address(instance), instance.attributes, owner)?;
                    }
                }
            }
            (_, Some(values)) => state.add_module(&values.root_module, owner)?,
            _ => return Err("it holds no Terraform state; pass the output of `terraform state pull`".into()),
        }
        Ok(state)
    }

    fn add_module(&mut self, module: &ShownModule, owner: &Owner) -> Result<(), String> {
        for resource in module.resources.iter().filter(|resource| resource.mode == "managed") {
            self.add(&resource.type_name, &resource.address, resource.values, owner)?;
        }
        module.child_modules.iter().try_for_each(|child| self.add_module(child, owner))
    }

    fn add(
        &mut self,
        type_name: &str,
        address: &str,
        attributes: Option<&RawValue>,
        owner: &Owner,
    ) -> Result<(), String> {
        if !["aws_", "awscc_"].iter().any(|prefix| type_name.starts_with(prefix)) {
            return Ok(());
        }
        let attributes = attributes.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let attributes = Attributes(attributes.ok_or(format!("{address} has no attributes; pull the state again"))?);
        let own_arn = attributes.own_arn(type_name);
        let region = attributes.text("region").filter(|region| is_region(region)).unwrap_or_default();
        let own_place = own_arn.as_deref().and_then(Arn::parse).map(|arn| (arn.account_id, arn.region));
        let (account_id, region) = own_place.unwrap_or(("", &region));
        let mut add = |name: &str, part: Part| {
            let ec2 = Arn { partition: "", service: "ec2", region, account_id, resource: name };
            let Some(arn) = Arn::parse(name).or(is_ec2_id(name).then_some(ec2)) else { return };
            self.records.entry(record_key(arn)).or_default().push(Record {
                part,
                address: address.into(),
                account_id: arn.account_id.into(),
                region: arn.region.into(),
                state: self.name.clone(),
            });
        };
        if attributes.0.contains_key("tags") {
            let names = attributes.names(type_name, own_arn.as_deref(), region);
            self.unidentified.extend(names.is_empty().then(|| address.into()));
            names.iter().chain(&attributes.in_blocks(&["replica"], "arn")).for_each(|name| add(name, Part::Tags));
        }
        for volume in attributes.in_blocks(&["root_block_device", "ebs_block_device"], "volume_id") {
            add(&volume, Part::VolumeTags);
        }
        if let Some(key) = attributes.text("key").filter(|_| type_name.ends_with("_tag")) {
            attributes.tagged_resource(region).iter().for_each(|name| add(name, Part::Key(key.clone())));
        }
        if let Some(bucket) = attributes.bucket_with_lifecycle(type_name, owner) {
            add(&format!("arn:aws:s3:::{bucket}"), Part::Lifecycle);
        }
        Ok(())
    }
}

impl StateResource<'_> {
    fn address(&self, instance: &Instance) -> String {
        let module = self.module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
        let index = instance.index_key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
        format!("{module}{}.{}{index}", self.type_name, self.name)
    }
}

/// One instance's attributes. A value is parsed only if it is needed.
#[derive(Deserialize)]
struct Attributes<'a>(#[serde(borrow)] BTreeMap<Cow<'a, str>, &'a RawValue>);

impl Attributes<'_> {
    fn text(&self, name: &str) -> Option<String> {
        serde_json::from_str(self.0.get(name)?.get()).ok().filter(|text: &String| !text.is_empty())
    }

    /// The values of one attribute in each of some nested blocks.
    fn in_blocks(&self, blocks: &[&str], name: &str) -> Vec<String> {
        let lists =
            blocks.iter().filter_map(|block| serde_json::from_str::<Vec<Attributes>>(self.0.get(*block)?.get()).ok());
        lists.flatten().filter_map(|block| block.text(name)).collect()
    }

    /// The name of the bucket whose lifecycle rules this resource manages.
    fn bucket_with_lifecycle(&self, type_name: &str, owner: &Owner) -> Option<String> {
        // A bucket shows its live rules whether or not the source declares them. tagwright's own rules are certainly
        // not declared.
        let has_others = |ids: Vec<String>| ids.iter().any(|id| owner.table_id(id).is_none());
        match type_name {
            "aws_s3_bucket_lifecycle_configuration" => self.text("bucket"),
            "aws_s3_bucket" if has_others(self.in_blocks(&["lifecycle_rule"], "id")) => self.text("bucket"),
            "awscc_s3_bucket" => {
                let lifecycle: Attributes = serde_json::from_str(self.0.get("lifecycle_configuration")?.get()).ok()?;
                self.text("bucket_name").filter(|_| has_others(lifecycle.in_blocks(&["rules"], "id")))
            }
            _ => None,
        }
    }

    /// An attribute that is named after the type, such as `db_snapshot_arn` in `aws_db_snapshot`. Other attributes with
    /// that ending are about other resources.
    fn named_after(&self, type_name: &str, ending: &str) -> Option<String> {
        type_name.match_indices('_').find_map(|(at, _)| self.text(&format!("{}_{ending}", &type_name[at + 1..])))
    }

    fn own_arn(&self, type_name: &str) -> Option<String> {
        let unusual = ARN_ATTRIBUTES.iter().find(|(name, _)| *name == type_name).and_then(|(_, name)| self.text(name));
        let candidates = [self.text("arn"), self.text("id"), self.named_after(type_name, "arn"), unusual];
        candidates.into_iter().flatten().find(|text| Arn::parse(text).is_some())
    }

    /// The ARNs or EC2 ids by which the resource is known.
    fn names(&self, type_name: &str, own_arn: Option<&str>, region: &str) -> Vec<String> {
        let Some(arn) = own_arn else {
            let by_type = |id: String| arn_by_type(type_name, region, &id).or(is_ec2_id(&id).then_some(id));
            return Vec::from_iter(self.text("id").and_then(by_type));
        };
        // Some EC2 types, such as key pairs, have their name in Terraform's ARN, but their id in AWS's.
        let other_id = self.named_after(type_name, "id").filter(|id| is_ec2_id(id) && !arn.ends_with(id));
        [Some(arn.into()), other_id.filter(|_| arn.contains(":ec2:"))].into_iter().flatten().collect()
    }

    /// The names of the resource that a type such as `aws_ec2_tag` puts its one tag on. A secret may be given by its name,
    /// or by its ARN with or without the six random characters at the end.
    fn tagged_resource(&self, region: &str) -> Vec<String> {
        match self.text("secret_id") {
            Some(arn) if arn.starts_with("arn:") => {
                let may_be_whole = arn.rsplit_once('-').is_some_and(|(_, ending)| ending.len() == 6);
                Vec::from_iter([format!("{arn}-XXXXXX")].into_iter().chain(may_be_whole.then_some(arn)))
            }
            Some(name) => vec![format!("arn:aws:secretsmanager:{region}::secret:{name}-XXXXXX")],
            None => Vec::from_iter(self.text("resource_id").or(self.text("resource_arn"))),
        }
    }
}

/// Builds the ARN of a resource that has only an id, from the type with the same name in tagwright.
fn arn_by_type(type_name: &str, region: &str, id: &str) -> Option<String> {
    let letters = |name: &str| name.trim_start_matches("aws_").trim_start_matches("ec2").replace(['_', '-', ':'], "");
    let wanted =
        letters(OTHER_NAMES.iter().find(|(theirs, _)| *theirs == type_name).map_or(type_name, |(_, ours)| ours));
    let taggable =
        KindId::all().filter_map(|kind| kind.spec().taggable).find(|taggable| letters(taggable.name) == wanted)?;
    Some(format!("arn:aws:{}:{region}::{}{id}", taggable.service, taggable.lead))
}

/// The parser's own message may quote a value from the file.
fn without_its_text(error: &serde_json::Error) -> String {
    let what = match error.classify() {
        Category::Eof => return "it is empty or cut short; pull the state again".into(),
        Category::Data => "it is not in the form of a Terraform state",
        Category::Syntax | Category::Io => "it is not valid JSON",
    };
    format!("{what} (line {}, column {}); pass the output of `terraform state pull`", error.line(), error.column())
}
