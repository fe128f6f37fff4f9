//! `terraform show -json`, of state or of a plan.

use super::Import;
use super::terraform::{BUCKET, LIFECYCLE, TYPES};
use super::value::{Kind, Val};

struct Resource {
    kind: String,
    name: String,
    module: String,
    index: Option<String>,
    values: Val,
}

fn text(parent: &Val, key: &str) -> Option<String> {
    parent.get(key)?.as_text()
}

fn items<'v>(parent: &'v Val, key: &str) -> &'v [Val] {
    parent.get(key).map(Val::items).unwrap_or_default()
}

fn resource(entry: &Val, module: Option<String>, values: Val) -> Option<Resource> {
    let kind = text(entry, "type")
        .filter(|kind| TYPES.contains(&kind.as_str()) && text(entry, "mode").as_deref() != Some("data"))?;
    let replaced = entry.get("deposed").or(entry.get("deposed_key")).is_some();
    (!replaced).then(|| Resource {
        kind,
        name: text(entry, "name").unwrap_or_default(),
        module: module.unwrap_or_default(),
        index: text(entry, "index"),
        values,
    })
}

fn in_state(module: &Val, found: &mut Vec<Resource>) {
    found.extend(
        items(module, "resources")
            .iter()
            .filter_map(|entry| resource(entry, text(module, "address"), entry.get("values")?.clone())),
    );
    items(module, "child_modules").iter().for_each(|child| in_state(child, found));
}

/// A plan leaves out what is known only after apply, and lists that apart. Left out, a prefix would read as none.
fn with_unknowns(known: &Val, unknown: Option<&Val>) -> Val {
    let Some(unknown) = unknown else { return known.clone() };
    let null = Val::new(known.at, Kind::Null);
    match &unknown.kind {
        Kind::Bool(true) => Val::unknown(known.at, "it is known only after apply"),
        Kind::List(marks) if !marks.is_empty() => {
            let count = marks.len().max(known.items().len());
            Val::list(
                known.at,
                (0..count).map(|index| with_unknowns(known.items().get(index).unwrap_or(&null), marks.get(index))),
            )
        }
        Kind::Map(marks) if !marks.is_empty() => {
            let absent = marks
                .iter()
                .filter(|(key, _)| known.entries().iter().all(|(other, _)| other != key))
                .map(|(key, _)| (key, &null));
            let all = known.entries().iter().map(|(key, value)| (key, value)).chain(absent);
            Val::map(known.at, all.map(|(key, value)| (key.clone(), with_unknowns(value, unknown.get(key)))))
        }
        _ => known.clone(),
    }
}

/// A resource's expressions in a plan's `configuration`.
fn expressions<'v>(root: &'v Val, resource: &Resource) -> Option<&'v Val> {
    let mut module = root.get("configuration")?.get("root_module")?;
    for call in resource.module.split("module.").skip(1) {
        module = module.get("module_calls")?.get(call.split(['[', '.']).next()?)?.get("module")?;
    }
    let address = format!("{}.{}", resource.kind, resource.name);
    items(module, "resources").iter().find(|each| text(each, "address").as_ref() == Some(&address))?.get("expressions")
}

/// Some versions of the provider plan an optional argument as unknown when it was not written at all.
/// `written` is the matching part of the configuration, which has no dynamic blocks: those stay unknown.
fn without_unwritten(values: &Val, written: &Val) -> Val {
    const OPTIONAL: [&str; 6] = [
        "prefix",
        "object_size_greater_than",
        "object_size_less_than",
        "days",
        "expired_object_delete_marker",
        "newer_noncurrent_versions",
    ];
    match (&values.kind, &written.kind) {
        (Kind::List(items), Kind::List(blocks)) if items.len() == blocks.len() => {
            Val::list(values.at, items.iter().zip(blocks.iter()).map(|(item, block)| without_unwritten(item, block)))
        }
        (Kind::Map(entries), Kind::Map(_)) if written.get("references").is_none() => {
            let kept = entries.iter().filter_map(|(key, value)| match written.get(key) {
                Some(part) => Some((key.clone(), without_unwritten(value, part))),
                None => {
                    (!(value.is_unresolved() && OPTIONAL.contains(&key.as_str()))).then(|| (key.clone(), value.clone()))
                }
            });
            Val::map(values.at, kept)
        }
        _ => values.clone(),
    }
}

/// The name of the bucket whose id a lifecycle configuration is waiting for, if there is just one that it can be.
fn awaited_bucket(root: &Val, waiting: &Resource, all: &[Resource]) -> Option<Val> {
    let references: Vec<_> =
        items(expressions(root, waiting)?.get("bucket")?, "references").iter().filter_map(Val::as_text).collect();
    // terraform-aws-modules/s3-bucket chooses between two kinds of bucket, and makes only one.
    let references: Vec<_> = references.into_iter().filter(|name| !name.contains("directory_bucket")).collect();
    let (own_index, others): (Vec<_>, Vec<_>) =
        references.iter().partition(|name| matches!(name.as_str(), "each.key" | "count.index"));
    let mut named =
        all.iter().filter(|bucket| bucket.kind == BUCKET && bucket.module == waiting.module).filter(|bucket| {
            let address = format!("{BUCKET}.{}", bucket.name);
            let fits = |reference: &&String| match (reference.strip_prefix(&address), &bucket.index) {
                (Some("" | ".id" | ".bucket"), _) => true,
                (Some(rest), Some(index)) => {
                    [format!("[{index}]"), format!("[\"{index}\"]")].iter().any(|key| rest.starts_with(key))
                }
                _ => false,
            };
            !others.is_empty() && others.iter().all(fits) && (own_index.is_empty() || bucket.index == waiting.index)
        });
    named.next().filter(|_| named.next().is_none())?.values.get("bucket").cloned()
}

fn replacing(values: &Val, key: &str, new: Option<Val>) -> Val {
    Val::map(
        values.at,
        values.entries().iter().filter(|(other, _)| other != key).cloned().chain(new.map(|new| (key.into(), new))),
    )
}

impl Import<'_> {
    pub(super) fn terraform_json(&mut self, root: &Val) {
        if let Some(flag) = root.get("errored").filter(|flag| flag.as_bool() == Some(true)) {
            return self.error(
                flag.at,
                "this plan failed, so it is incomplete",
                "mend the configuration, and plan again",
            );
        }
        let mut resources = Vec::new();
        for change in items(root, "resource_changes") {
            let values = change
                .get("change")
                .and_then(|change| Some(with_unknowns(change.get("after")?, change.get("after_unknown"))));
            resources.extend(values.and_then(|values| resource(change, text(change, "module_address"), values)));
        }
        if root
            .get("planned_values")
            .is_some_and(|planned| planned.get("root_module").is_some_and(|all| !all.is_blank()))
            && root.get("resource_changes").is_none()
        {
            return self.error(
                root.at,
                "this plan has no `resource_changes`, so what is unknown in it cannot be told",
                "import the whole output of `terraform show -json`",
            );
        }
        if let Some(module) = root.get("values").and_then(|values| values.get("root_module")) {
            in_state(module, &mut resources);
        }
        for index in 0..resources.len() {
            let each = &resources[index];
            if each.kind == LIFECYCLE
                && each.values.get("bucket").is_some_and(Val::is_unresolved)
                && let Some(name) = awaited_bucket(root, each, &resources)
            {
                if each.index.is_some() {
                    let message = format!(
                        "these rules are taken to be for {}, the bucket with the same index",
                        name.as_text().unwrap_or_default()
                    );
                    self.note(
                        each.values.at,
                        message,
                        "check that, since a plan does not show how an index is worked out",
                    );
                }
                resources[index].values = replacing(&each.values, "bucket", Some(name));
            }
        }
        let configured: Vec<_> = resources
            .iter()
            .filter(|each| each.kind == LIFECYCLE)
            .filter_map(|each| text(&each.values, "bucket"))
            .collect();
        let regions: std::collections::HashSet<_> =
            resources.iter().filter(|each| each.kind == TYPES[2]).map(|each| text(&each.values, "region")).collect();
        self.from_state = true;
        for each in &resources {
            let mut values = expressions(root, each)
                .map_or_else(|| each.values.clone(), |written| without_unwritten(&each.values, written));
            if each.kind == BUCKET {
                // The provider copies whatever rules a bucket has into `lifecycle_rule`, less what that form lacks.
                let written = expressions(root, each).is_some_and(|written| written.get("lifecycle_rule").is_some());
                let pending = values.get("lifecycle_rule").is_some_and(Val::is_unresolved);
                if !written && (pending || text(&values, "bucket").is_some_and(|name| configured.contains(&name))) {
                    continue;
                }
                if !written {
                    self.doubt_copies(&values);
                }
            } else if regions.len() < 2 {
                values = replacing(&values, "region", None);
            }
            let module =
                each.module.rsplit("module.").next().filter(|_| each.name == "this" && !each.module.is_empty());
            let label = [module.or(Some(&each.name)), each.index.as_deref().filter(|index| *index != "0")];
            self.resource(&each.kind, &label.into_iter().flatten().collect::<Vec<_>>().join("-"), &values);
        }
        self.from_state = false;
    }

    /// Since version 4, whose buckets have `object_lock_enabled`, the rules may have been written by
    /// anyone, and one that looks unfiltered may really have a size filter.
    fn doubt_copies(&mut self, bucket: &Val) {
        let message = "if Terraform did not write this inline rule, it is a copy that shows no size filter and no count of versions to keep";
        let mend = "compare it with `aws s3api get-bucket-lifecycle-configuration`, or import that instead";
        for rule in self.each(bucket, "lifecycle_rule") {
            let has = |keys: [&str; 2]| keys.iter().any(|key| self.child(rule, key).is_some());
            let sweeping = has(["expiration", "noncurrent_version_expiration"]) && !has(["prefix", "tags"]);
            match text(rule, "id").is_some_and(|id| self.owner.table_id(&id).is_some()) {
                true => {}
                false if sweeping && bucket.get("object_lock_enabled").is_some() => self.error(rule.at, message, mend),
                false => self.note(rule.at, message, mend),
            }
        }
    }
}
