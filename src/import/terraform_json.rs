//! `terraform show -json`, of state or of a plan.

use std::collections::{HashMap, HashSet};

use super::Import;
use super::obstacle::Obstacle;
use super::strict::ALL_TAGS;
use super::terraform::{BUCKET, LIFECYCLE, POLICY, TYPES};
use super::value::{Data, Val};

struct ShownResource {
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

/// None for what is not imported, and for an instance that is being replaced.
fn resource(entry: &Val, module: Option<String>, values: Val) -> Option<ShownResource> {
    let kind = text(entry, "type").filter(|kind| TYPES.contains(&kind.as_str()))?;
    let is_data = text(entry, "mode").as_deref() == Some("data");
    if is_data || entry.get("deposed").or(entry.get("deposed_key")).is_some() {
        return None;
    }
    let name = text(entry, "name").unwrap_or_default();
    let index = text(entry, "index");
    Some(ShownResource { kind, name, module: module.unwrap_or_default(), index, values })
}

fn in_state(module: &Val) -> Vec<ShownResource> {
    let own = |entry: &Val| resource(entry, text(module, "address"), entry.get("values")?.clone());
    let below = items(module, "child_modules").iter().flat_map(in_state);
    items(module, "resources").iter().filter_map(own).chain(below).collect()
}

fn in_plan(change: &Val) -> Option<ShownResource> {
    let planned = change.get("change")?;
    let values = with_unknowns(planned.get("after")?, planned.get("after_unknown"));
    resource(change, text(change, "module_address"), values)
}

fn has_default_tags(root: &Val) -> bool {
    let providers = root.get("configuration").and_then(|all| all.get("provider_config"));
    let mut settings = providers.into_iter().flat_map(Val::entries).filter_map(|(_, each)| each.get("expressions"));
    settings.any(|settings| settings.get("default_tags").is_some())
}

impl ShownResource {
    fn is_named_by(&self, reference: &str) -> bool {
        match (reference.strip_prefix(&format!("{}.{}", self.kind, self.name)), &self.index) {
            (Some("" | ".id" | ".bucket"), _) => true,
            (Some(rest), Some(key)) => {
                rest.starts_with(&format!("[{key}]")) || rest.starts_with(&format!("[\"{key}\"]"))
            }
            _ => false,
        }
    }

    fn label(&self) -> String {
        // Modules call their one resource `this`.
        let name = match self.module.rsplit_once("module.") {
            Some((_, module)) if self.name == "this" => module,
            _ => &self.name,
        };
        match self.index.as_deref() {
            None | Some("0") => name.into(),
            Some(index) => format!("{name}-{index}"),
        }
    }
}

/// A plan leaves out what is known only after apply, and lists that apart. Left out, a prefix would read as none.
fn with_unknowns(known: &Val, unknown: Option<&Val>) -> Val {
    let Some(unknown) = unknown else { return known.clone() };
    let null = Val::null(known.at);
    match &unknown.data {
        Data::Bool(true) => Val::blocked(known.at, Obstacle::unknown("it is known only after apply")),
        Data::List(marks) if !marks.is_empty() => {
            let item = |index| with_unknowns(known.items().get(index).unwrap_or(&null), marks.get(index));
            Val::list(known.at, (0..marks.len().max(known.items().len())).map(item))
        }
        Data::Map(marks) if !marks.is_empty() => {
            let written: HashSet<_> = known.entries().iter().map(|(key, _)| key).collect();
            let absent = marks.iter().filter(|(key, _)| !written.contains(key)).map(|(key, _)| (key, &null));
            let all = known.entries().iter().map(|(key, value)| (key, value)).chain(absent);
            let marks: HashMap<_, _> = marks.iter().map(|(key, mark)| (key, mark)).collect();
            Val::map(known.at, all.map(|(key, value)| (key.clone(), with_unknowns(value, marks.get(key).copied()))))
        }
        _ => known.clone(),
    }
}

/// A resource's expressions in a plan's `configuration`.
fn expressions<'v>(root: &'v Val, resource: &ShownResource) -> Option<&'v Val> {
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
    match (&values.data, &written.data) {
        (Data::List(items), Data::List(blocks)) if items.len() == blocks.len() => {
            Val::list(values.at, items.iter().zip(blocks.iter()).map(|(item, block)| without_unwritten(item, block)))
        }
        (Data::Map(entries), Data::Map(_)) if written.get("references").is_none() => {
            let kept = entries.iter().filter_map(|(key, value)| match written.get(key) {
                Some(part) => Some((key.clone(), without_unwritten(value, part))),
                None if value.is_unresolved() && OPTIONAL.contains(&key.as_str()) => None,
                None => Some((key.clone(), value.clone())),
            });
            Val::map(values.at, kept)
        }
        _ => values.clone(),
    }
}

/// The name of the bucket whose id a lifecycle configuration is waiting for, if there is just one that it can be.
fn awaited_bucket(root: &Val, waiting: &ShownResource, all: &[ShownResource]) -> Option<Val> {
    let references = items(expressions(root, waiting)?.get("bucket")?, "references").iter().filter_map(Val::as_text);
    // terraform-aws-modules/s3-bucket chooses between two kinds of bucket, and makes only one.
    let (own_index, others): (Vec<_>, Vec<_>) = references
        .filter(|name| !name.contains("directory_bucket"))
        .partition(|name| name == "each.key" || name == "count.index");
    let mut named = all
        .iter()
        .filter(|bucket| bucket.kind == BUCKET && bucket.module == waiting.module)
        .filter(|bucket| own_index.is_empty() || bucket.index == waiting.index)
        .filter(|bucket| !others.is_empty() && others.iter().all(|reference| bucket.is_named_by(reference)));
    let only = named.next()?;
    if named.next().is_some() { None } else { only.values.get("bucket").cloned() }
}

impl Import<'_> {
    pub(super) fn terraform_json(&mut self, root: &Val) {
        if let Some(flag) = root.get("errored").filter(|flag| flag.as_bool() == Some(true)) {
            let fix = "mend the configuration, and plan again";
            return self.error(flag.at, "this plan failed, so it is incomplete", fix);
        }
        let planned = root.get("planned_values").and_then(|planned| planned.get("root_module"));
        if planned.is_some_and(|module| !module.is_blank()) && root.get("resource_changes").is_none() {
            let message = "this plan has no `resource_changes`, so what is unknown in it cannot be told";
            return self.error(root.at, message, "import the whole output of `terraform show -json`");
        }
        let mut resources: Vec<_> = items(root, "resource_changes").iter().filter_map(in_plan).collect();
        if let Some(module) = root.get("values").and_then(|values| values.get("root_module")) {
            resources.extend(in_state(module));
        }
        self.name_awaited_buckets(root, &mut resources);
        self.from_state = true;
        self.json_resources(root, &resources);
        self.from_state = false;
    }

    fn name_awaited_buckets(&mut self, root: &Val, resources: &mut [ShownResource]) {
        for index in 0..resources.len() {
            let each = &resources[index];
            if each.kind != LIFECYCLE || !each.values.get("bucket").is_some_and(Val::is_unresolved) {
                continue;
            }
            let Some(name) = awaited_bucket(root, each, resources) else { continue };
            if each.index.is_some() {
                let name = name.as_text().unwrap_or_default();
                let message = format!("these rules are taken to be for {name}, the bucket with the same index");
                self.note(each.values.at, message, "check that, since a plan does not show how an index is worked out");
            }
            resources[index].values = each.values.with("bucket", name);
        }
    }

    fn json_resources(&mut self, root: &Val, resources: &[ShownResource]) {
        let of_kind = |kind| resources.iter().filter(move |each| each.kind == kind);
        let configured: HashSet<_> = of_kind(LIFECYCLE).filter_map(|each| text(&each.values, "bucket")).collect();
        let regions: HashSet<_> = of_kind(POLICY).map(|each| text(&each.values, "region")).collect();
        let has_default_tags = has_default_tags(root);
        for each in resources {
            let written = expressions(root, each);
            let mut values = written.map_or(each.values.clone(), |written| without_unwritten(&each.values, written));
            // Without default tags, those that are still to come can only be the resource's own.
            if !has_default_tags && values.get(ALL_TAGS).is_some_and(Val::is_unresolved) {
                values = values.without(ALL_TAGS);
            }
            if each.kind == POLICY && regions.len() < 2 {
                values = values.without("region");
            }
            if each.kind == BUCKET {
                if let Some(tags) = self.child(&values, "tags").or(self.child(&values, ALL_TAGS)) {
                    self.found.tagged_buckets.push(tags.at);
                }
                // The provider copies whatever rules a bucket has into `lifecycle_rule`, less what that form lacks.
                if written.is_none_or(|written| written.get("lifecycle_rule").is_none()) {
                    let pending = values.get("lifecycle_rule").is_some_and(Val::is_unresolved);
                    if pending || text(&values, "bucket").is_some_and(|name| configured.contains(&name)) {
                        continue;
                    }
                    self.doubt_copies(&values);
                }
            }
            self.resource(&each.kind, &each.label(), &values);
        }
    }

    /// Since version 4, whose buckets have `object_lock_enabled`, the rules may have been written by
    /// anyone, and one that looks unfiltered may really have a size filter.
    fn doubt_copies(&mut self, bucket: &Val) {
        let message = "if Terraform did not write this inline rule, it is a copy that shows no size filter and no count of versions to keep";
        let fix = "compare it with `aws s3api get-bucket-lifecycle-configuration`, or import that instead";
        for rule in self.each(bucket, "lifecycle_rule") {
            if text(rule, "id").is_some_and(|id| self.job.owner.table_id(&id).is_some()) {
                continue;
            }
            let has = |key| self.child(rule, key).is_some();
            let deletes = has("expiration") || has("noncurrent_version_expiration");
            let is_filtered = has("prefix") || has("tags");
            if deletes && !is_filtered && bucket.get("object_lock_enabled").is_some() {
                self.error(rule.at, message, fix);
            } else {
                self.note(rule.at, message, fix);
            }
        }
    }
}
