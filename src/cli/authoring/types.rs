//! The `types` command lists the resource types. `generate/` builds the templates and docs from its JSON output.

use serde_json::{Value, json};

use crate::cli::terminal::{Failure, print, print_json};
use crate::kinds::resources::catalogue::{Evidence, RecordedCall, TYPES, Type};
use crate::kinds::{buckets, nodes};
use crate::model::{MAX_TAGS, Taggable};
use crate::stack::Reach;

/// The types that are not in the catalogue, because they have code of their own: buckets and hybrid nodes. The tuple is
/// `(type, ARN template, API call that creates the resource)`.
const OUTSIDE_CATALOGUE: [(Taggable, &str, &str, Evidence); 2] = [
    (buckets::TAGGABLE, "arn:${Partition}:s3:::${Id}", "CreateBucket", Evidence::Emulator),
    (
        nodes::TAGGABLE,
        "arn:${Partition}:ssm:${Region}:${Account}:managed-instance/${Id}",
        "RegisterManagedInstance",
        Evidence::Models,
    ),
];

pub fn run(json: bool) -> Result<(), Failure> {
    if json {
        let mut types: Vec<_> =
            OUTSIDE_CATALOGUE.iter().map(describe_outside_catalogue).chain(TYPES.iter().map(describe)).collect();
        types.sort_by(|one, other| one["type"].as_str().cmp(&other["type"].as_str()));
        return print_json(&types);
    }
    let mut rows: Vec<_> = OUTSIDE_CATALOGUE.iter().map(|(kind, _, call, _)| (kind, call.to_string())).collect();
    rows.extend(TYPES.iter().map(|kind| (&kind.taggable, kind.creating_call_names().join(", "))));
    rows.sort_by_key(|(kind, _)| kind.name);
    let mut text = format!("{:NAME_WIDTH$}  EDITION  REACH  CREATED BY\n", "TYPE");
    for (kind, calls) in rows {
        let mark = if kind.by_name_only { "*" } else { "" };
        let line =
            format!("{:NAME_WIDTH$}  {:7}  {:5}  {calls}", kind.name, format!("{}{mark}", kind.edition), reach(kind));
        text += line.trim_end();
        text += "\n";
    }
    print(&format!("{text}\n{LEGEND}"))
}

const NAME_WIDTH: usize = 44;
const LEGEND: &str = "\
EDITION is the lowest `catalogue` in which a glob selects the type. With *, only its exact name does.
REACH is the narrowest Reach parameter that lets the function tag it. `stack` means that it needs `tagwright stack`.
API Gateway's types also need TagApis=true.
";

fn reach(kind: &Taggable) -> &'static str {
    Reach::needed_for(kind).map_or("stack", Reach::as_str)
}

/// Returns the values of the stack's `Reach` parameter that allow this type, narrowest first.
fn covered_by(kind: &Taggable) -> Vec<&'static str> {
    let covers = |reach: &Reach| Reach::needed_for(kind).is_some_and(|needed| *reach >= needed);
    Reach::NARROWEST_FIRST.into_iter().filter(covers).map(Reach::as_str).collect()
}

/// Describes a type that is not in the catalogue: buckets or nodes. The lists of events and permissions are left empty,
/// because the template always includes the events and permissions for these two types.
fn describe_outside_catalogue((kind, arn, _, evidence): &(Taggable, &str, &str, Evidence)) -> Value {
    json!({
        "type": kind.name, "arn": arn, "catalogue": kind.edition, "by_name_only": false, "evidence": evidence,
        "reach": reach(kind), "covered_by": covered_by(kind), "needs_tag_apis": false, "global": false, "parent": null,
        "facts": [], "max_tags": MAX_TAGS, "creations": [], "attachments": [],
        "iam": {"read": [], "write": []}, "wire": [],
    })
}

fn describe(kind: &Type) -> Value {
    let recorded = |calls: &[RecordedCall]| -> Vec<_> {
        let each = calls.iter().map(|call| {
            json!({
                "source": format!("aws.{}", kind.event_source),
                "event_source": format!("{}.amazonaws.com", kind.event_source),
                "name": call.prefix.unwrap_or(call.name),
                "prefix": call.prefix.is_some(),
                "path": call.id.path(),
                "except": call.existing,
                "also_edits": call.also_edits,
            })
        });
        each.collect()
    };
    let details = kind.details();
    let as_generated: Value = kind.details_as_json().parse().unwrap_or_default();
    json!({
        "type": kind.taggable.name,
        "arn": details.arn,
        "catalogue": kind.taggable.edition,
        "by_name_only": kind.taggable.by_name_only,
        "evidence": details.evidence,
        "reach": reach(&kind.taggable),
        "covered_by": covered_by(&kind.taggable),
        "needs_tag_apis": kind.taggable.needs_tag_apis,
        "global": kind.taggable.is_global,
        "parent": kind.parent.map(|parent| parent.name),
        "parent_from_catalogue": kind.parent.map(|parent| parent.since_edition),
        "facts": kind.facts,
        "max_tags": kind.taggable.limits.on_a_resource,
        "tags_in_a_call": kind.taggable.limits.in_a_call,
        "empty_values": kind.taggable.limits.empty_values,
        "refused_characters": {
            "keys": kind.taggable.limits.refused_in_keys,
            "values": kind.taggable.limits.refused_in_values,
        },
        "can_be_backed_up": kind.taggable.can_be_backed_up,
        "creations": recorded(&details.creations),
        "attachments": recorded(&details.attachments),
        "iam": {"read": kind.read_grants(), "write": kind.write_grants()},
        "parent_filter": details.parent_filter,
        "wire": as_generated["ways"],
    })
}
