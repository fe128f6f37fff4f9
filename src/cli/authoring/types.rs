//! The `types` command lists the resource types. `generate/` builds the templates and docs from its JSON output.

use serde_json::{Value, json};

use crate::cli::reach::Reach;
use crate::cli::terminal::{Failure, print, print_json};
use crate::kinds::resources::catalogue::{RecordedCall, TYPES, Type};
use crate::kinds::{buckets, nodes};
use crate::model::{MAX_TAGS, Taggable};

/// The types that are not in the catalogue, because they have code of their own: buckets and hybrid nodes. The tuple is
/// `(type, ARN template, API call that creates the resource)`.
const OUTSIDE_CATALOGUE: [(Taggable, &str, &str); 2] = [
    (buckets::TAGGABLE, "arn:${Partition}:s3:::${Id}", "CreateBucket"),
    (nodes::TAGGABLE, "arn:${Partition}:ssm:${Region}:${Account}:managed-instance/${Id}", "RegisterManagedInstance"),
];

pub fn run(json: bool) -> Result<(), Failure> {
    if json {
        let mut types: Vec<_> =
            OUTSIDE_CATALOGUE.iter().map(describe_outside_catalogue).chain(TYPES.iter().map(describe)).collect();
        types.sort_by(|one, other| one["type"].as_str().cmp(&other["type"].as_str()));
        return print_json(&types);
    }
    let mut rows: Vec<_> =
        OUTSIDE_CATALOGUE.iter().map(|(kind, _, call)| (kind.name, reach(kind), call.to_string())).collect();
    rows.extend(
        TYPES.iter().map(|kind| (kind.taggable.name, reach(&kind.taggable), kind.creating_call_names().join(", "))),
    );
    rows.sort();
    rows.insert(0, ("TYPE", "REACH", "CREATED BY".into()));
    let width = rows.iter().map(|(name, ..)| name.len()).max().unwrap_or_default();
    let lines: Vec<_> =
        rows.iter().map(|(name, reach, calls)| format!("{name:width$}  {reach:5}  {calls}\n")).collect();
    let legend = "REACH is the lowest value of the stack's Reach parameter that allows tagging the type. \
        API Gateway also needs TagApis=true.";
    print(&format!("{}\n{legend}\n", lines.concat()))
}

fn reach(kind: &Taggable) -> &'static str {
    Reach::needed_for(kind).as_str()
}

/// Returns the values of the stack's `Reach` parameter that allow tagging this type, least permissive first.
fn covered_by(kind: &Taggable) -> Vec<&'static str> {
    let needed = Reach::needed_for(kind);
    Reach::NARROWEST_FIRST.into_iter().filter(|reach| *reach >= needed).map(Reach::as_str).collect()
}

/// Describes buckets or nodes as JSON. The lists of events and permissions are empty, because the CloudFormation
/// template always includes those for these two types, so nothing has to be generated.
fn describe_outside_catalogue((kind, arn, _): &(Taggable, &str, &str)) -> Value {
    json!({
        "type": kind.name, "arn": arn, "reach": reach(kind), "covered_by": covered_by(kind),
        "needs_tag_apis": false, "global": false, "parent": null,
        "facts": [], "max_tags": MAX_TAGS, "creations": [], "attachments": [],
        "iam": {"read": [], "write": []}, "wire": [],
    })
}

fn describe(kind: &Type) -> Value {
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
        "reach": reach(&kind.taggable),
        "covered_by": covered_by(&kind.taggable),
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
