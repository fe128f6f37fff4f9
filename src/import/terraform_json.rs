//! Imports the output of `terraform show -json`, for either a state or a plan.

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

/// Reads one resource entry. Returns `None` for a type that is not imported, a data source, or a deposed instance (the
/// old object that Terraform is replacing).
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
        // By convention a module names its main resource `this`, so the module's name makes a better label.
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

/// Returns a resource's planned values (`after`), with an unresolved value for each field that `after_unknown` marks. A
/// plan leaves out of `after` any field that is known only after apply. Without this step, a rule with an unknown
/// prefix would look like a rule with no prefix.
fn with_unknowns(known: &Val, unknown: Option<&Val>) -> Val {
    let Some(unknown) = unknown else { return known.clone() };
    let null = Val::null(known.at);
    match &unknown.data {
        Data::Bool(true) => Val::blocked(known.at, Obstacle::unknown("the value is known only after apply")),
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

/// Finds the expressions that the user wrote for a resource, in the plan's `configuration` section.
fn expressions<'v>(root: &'v Val, resource: &ShownResource) -> Option<&'v Val> {
    let mut module = root.get("configuration")?.get("root_module")?;
    for call in resource.module.split("module.").skip(1) {
        module = module.get("module_calls")?.get(call.split(['[', '.']).next()?)?.get("module")?;
    }
    let address = format!("{}.{}", resource.kind, resource.name);
    items(module, "resources").iter().find(|each| text(each, "address").as_ref() == Some(&address))?.get("expressions")
}

/// Removes optional arguments that the user never wrote. Some versions of the AWS provider show these as unknown in a
/// plan, which would make the import fail.
///
/// `written` holds the user's own arguments, from the plan's `configuration` section. That section omits dynamic
/// blocks, so this function leaves dynamic blocks unchanged.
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

/// Finds the bucket name for a lifecycle configuration whose `bucket` is known only after apply. For example, given
/// `bucket = aws_s3_bucket.logs.id`, this returns the name of `aws_s3_bucket.logs` in the same plan. Returns `None`
/// unless exactly one bucket matches.
fn referenced_bucket_name(root: &Val, configuration: &ShownResource, all: &[ShownResource]) -> Option<Val> {
    let references =
        items(expressions(root, configuration)?.get("bucket")?, "references").iter().filter_map(Val::as_text);
    // terraform-aws-modules/s3-bucket refers to both a general purpose bucket and a directory bucket, but creates only
    // one of them. Ignore the reference to the directory bucket.
    let (own_index, others): (Vec<_>, Vec<_>) = references
        .filter(|name| !name.contains("directory_bucket"))
        .partition(|name| name == "each.key" || name == "count.index");
    let mut named = all
        .iter()
        .filter(|bucket| bucket.kind == BUCKET && bucket.module == configuration.module)
        .filter(|bucket| own_index.is_empty() || bucket.index == configuration.index)
        .filter(|bucket| !others.is_empty() && others.iter().all(|reference| bucket.is_named_by(reference)));
    let only = named.next()?;
    if named.next().is_some() { None } else { only.values.get("bucket").cloned() }
}

impl Import<'_> {
    pub(super) fn terraform_json(&mut self, root: &Val) {
        if let Some(flag) = root.get("errored").filter(|flag| flag.as_bool() == Some(true)) {
            let fix = "fix the Terraform configuration and run the plan again";
            return self.error(flag.at, "this plan failed, so it is incomplete", fix);
        }
        let planned = root.get("planned_values").and_then(|planned| planned.get("root_module"));
        if planned.is_some_and(|module| !module.is_blank()) && root.get("resource_changes").is_none() {
            let message =
                "this plan has no `resource_changes`, so unknown values cannot be distinguished from unset ones";
            return self.error(root.at, message, "import the whole output of `terraform show -json`");
        }
        let mut resources: Vec<_> = items(root, "resource_changes").iter().filter_map(in_plan).collect();
        if let Some(module) = root.get("values").and_then(|values| values.get("root_module")) {
            resources.extend(in_state(module));
        }
        self.fill_in_bucket_names(root, &mut resources);
        self.from_state = true;
        self.json_resources(root, &resources);
        self.from_state = false;
    }

    fn fill_in_bucket_names(&mut self, root: &Val, resources: &mut [ShownResource]) {
        for index in 0..resources.len() {
            let each = &resources[index];
            if each.kind != LIFECYCLE || !each.values.get("bucket").is_some_and(Val::is_unresolved) {
                continue;
            }
            let Some(name) = referenced_bucket_name(root, each, resources) else { continue };
            if each.index.is_some() {
                let name = name.as_text().unwrap_or_default();
                let message = format!(
                    "assuming that these lifecycle rules are for {name}, the bucket with the same \
                     `count` or `for_each` index"
                );
                self.note(
                    each.values.at,
                    message,
                    "check that this is the right bucket, because a plan does not show how an index is computed",
                );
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
            // If no provider has `default_tags`, `tags_all` will equal `tags`, so an unknown `tags_all` can be ignored.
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
                // The AWS provider copies the bucket's live rules into `lifecycle_rule`, even if the user wrote none
                // there. The copy loses details such as size filters. Skip the copy if it is known only after apply, or
                // if a lifecycle configuration resource has the real rules.
                if written.is_none_or(|written| written.get("lifecycle_rule").is_none()) {
                    let pending = values.get("lifecycle_rule").is_some_and(Val::is_unresolved);
                    if pending || text(&values, "bucket").is_some_and(|name| configured.contains(&name)) {
                        continue;
                    }
                    self.report_copied_rules(&values);
                }
            }
            self.resource(&each.kind, &each.label(), &values);
        }
    }

    /// Warns that each rule in a bucket's `lifecycle_rule` may be an incomplete copy, made by the AWS provider.
    ///
    /// A copy loses its size filter. A rule that deletes only large objects would then be imported as one that deletes
    /// every object. So a rule that deletes and has no filter gets an error instead of a warning.
    ///
    /// The error applies only from provider version 4, which has a separate resource for lifecycle rules. The bucket
    /// attribute `object_lock_enabled` identifies those versions.
    fn report_copied_rules(&mut self, bucket: &Val) {
        let message = "this rule may be incomplete: the AWS provider copies rules that are defined elsewhere into \
            `lifecycle_rule`, and a copy shows no size filter and no number of noncurrent versions to keep";
        let fix = "compare the rule with the output of `aws s3api get-bucket-lifecycle-configuration`, or \
            import that output instead";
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
