//! `types`: the catalogue, for people and for the programs that make the template and the docs from it.

use serde_json::{Value, json};

use crate::cli::terminal::{Failure, print, print_json};
use crate::kinds::resources::catalogue::{RecordedCall, TYPES, Type};
use crate::model::MAX_TAGS;

/// Buckets and hybrid nodes are kinds of their own, which every stack reaches: the name, the ARN and the creating call.
const OWN_KINDS: [[&str; 3]; 2] = [
    ["s3:bucket", "arn:${Partition}:s3:::${Id}", "CreateBucket"],
    [
        "ssm:managed-instance",
        "arn:${Partition}:ssm:${Region}:${Account}:managed-instance/${Id}",
        "RegisterManagedInstance",
    ],
];

pub fn run(json: bool) -> Result<(), Failure> {
    if json {
        let mut types: Vec<_> = OWN_KINDS.iter().map(own_kind).chain(TYPES.iter().map(described)).collect();
        types.sort_by(|one, other| one["type"].as_str().cmp(&other["type"].as_str()));
        return print_json(&types);
    }
    let mut rows: Vec<_> = OWN_KINDS.iter().map(|[name, _, call]| (*name, "none", call.to_string())).collect();
    rows.extend(TYPES.iter().map(|kind| (kind.taggable.name, reach(kind), kind.creating_call_names().join(", "))));
    rows.sort();
    rows.insert(0, ("TYPE", "REACH", "CREATED BY".into()));
    let width = rows.iter().map(|(name, ..)| name.len()).max().unwrap_or_default();
    let lines: Vec<_> =
        rows.iter().map(|(name, reach, calls)| format!("{name:width$}  {reach:5}  {calls}\n")).collect();
    let legend = "REACH is the least that the stack needs for the type. API Gateway's types also need TagApis=true.";
    print(&format!("{}\n{legend}\n", lines.concat()))
}

fn reach(kind: &Type) -> &'static str {
    if kind.taggable.service == "ec2" { "ec2" } else { "all" }
}

/// Its event rules and permissions are in the template whatever the reach, so none are given here.
fn own_kind([name, arn, _]: &[&str; 3]) -> Value {
    json!({
        "type": name, "arn": arn, "reach": "none", "needs_tag_apis": false, "global": false, "parent": null,
        "facts": [], "max_tags": MAX_TAGS, "creations": [], "attachments": [],
        "iam": {"read": [], "write": []}, "wire": [],
    })
}

fn described(kind: &Type) -> Value {
    let recorded = |calls: &[RecordedCall]| -> Vec<_> {
        let each = calls.iter().map(|call| {
            json!({
                "source": format!("aws.{}", kind.event_source()),
                "event_source": format!("{}.amazonaws.com", kind.event_source()),
                "name": call.prefix.unwrap_or(call.name),
                "prefix": call.prefix.is_some(),
                "path": call.id.path(),
                "except": call.except,
                "also_edits": call.also_edits,
            })
        });
        each.collect()
    };
    json!({
        "type": kind.taggable.name,
        "arn": kind.arn_template("${Id}"),
        "reach": reach(kind),
        "needs_tag_apis": kind.taggable.needs_tag_apis,
        "global": kind.is_global,
        "parent": kind.parent,
        "facts": kind.facts().collect::<Vec<_>>(),
        "max_tags": kind.taggable.limits.on_a_resource,
        "tags_in_a_call": kind.taggable.limits.in_a_call,
        "empty_values": kind.taggable.limits.empty_values,
        "can_be_backed_up": kind.taggable.can_be_backed_up,
        "creations": recorded(kind.creations),
        "attachments": recorded(kind.attachments),
        "iam": {"read": kind.read_grants(), "write": kind.write_grants()},
        "parent_filter": kind.parent_filter,
        "wire": kind.ways().collect::<Vec<_>>(),
    })
}
