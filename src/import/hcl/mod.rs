//! Terraform's own files: a module's variables and locals, and the instances of its resources.

mod evaluate;
mod functions;
mod parse;
mod variables;

use std::path::{Path, PathBuf};

use hcl_edit::structure::{Block, Body};

use super::Import;
use super::terraform::{BUCKET, TYPES};
use super::value::{At, Entries, Kind, Val};
use crate::document::quoted;
use evaluate::Module;

/// Resources with lifecycle rules in forms that are not read.
const NOT_READ: [&str; 3] =
    ["awscc_s3_bucket", "awscc_s3express_directory_bucket", "aws_s3control_bucket_lifecycle_configuration"];
const MAX_MODULE_CALLS: usize = 500;

pub fn looks_like_hcl(text: &str) -> bool {
    const BLOCKS: [&str; 8] = ["resource", "module", "variable", "locals", "provider", "terraform", "data", "output"];
    let opens_block = |line: &str| {
        let rest = BLOCKS.iter().find_map(|word| line.trim_start().strip_prefix(word));
        rest.filter(|rest| rest.starts_with([' ', '\t', '"', '{']))
            .and_then(|rest| rest.split_once('{'))
            .is_some_and(|(labels, _)| !labels.contains([':', '=']))
    };
    // A template may have a function's code in it.
    text.lines().any(opens_block) && !text.lines().any(|line| line.starts_with("Resources:"))
}

/// The files of a folder whose names end so, in the order in which Terraform reads them.
pub fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = |path: &PathBuf| {
        path.file_name().and_then(|name| name.to_str()).is_some_and(|name| !name.starts_with('.') && wanted(name))
    };
    let mut paths: Vec<_> = paths.filter(named).collect();
    paths.sort();
    paths
}

pub fn is_configuration(name: &str) -> bool {
    [".tf", ".tofu", ".tf.json"].iter().any(|ending| name.ends_with(ending))
}

fn is_override(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "override.tf" || name.ends_with("_override.tf")
}

/// Whether Terraform reads this file of variables without being told to.
pub fn is_automatic(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

pub fn label(block: &Block, index: usize) -> &str {
    block.labels.get(index).map_or("", |label| label.as_str())
}

pub fn source(block: &Block) -> &str {
    block.body.get_attribute("source").and_then(|source| source.value.as_str()).unwrap_or_default()
}

/// The module itself, and none of its sub-modules.
pub fn is_bucket_module(source: &str) -> bool {
    let path = source.split('?').next().unwrap_or_default().trim_end_matches('/').trim_end_matches(".git");
    path.ends_with("terraform-aws-modules/s3-bucket/aws")
        || path.ends_with("terraform-aws-modules/terraform-aws-s3-bucket")
}

impl Import<'_> {
    /// `files` are the root module's, all in `folder`.
    pub(super) fn terraform_files(&mut self, folder: &Path, files: &[usize], variable_files: &[usize]) {
        // One that was not named would change the meaning all the same.
        let overrides: Vec<_> = files_in(folder, is_override).iter().filter_map(|path| self.open(path)).collect();
        let bodies = self.bodies(&[files, &overrides].concat());
        let inputs = self.root_inputs(folder, &bodies, variable_files);
        self.module(folder, "", &bodies, inputs);
    }

    fn bodies(&mut self, files: &[usize]) -> Vec<(usize, Body)> {
        let mut bodies = Vec::new();
        for &file in files {
            let name = self.files[file].name.rsplit(['/', '\\']).next().unwrap_or_default();
            if is_override(name) || name.ends_with(".tf.json") {
                self.error(
                    At::Bytes(file, 0, 1),
                    "override files and .tf.json files are not merged",
                    "import `terraform show -json` instead",
                );
            } else {
                bodies.extend(self.parse_hcl(file).map(|body| (file, body)));
            }
        }
        bodies
    }

    fn module(&mut self, folder: &Path, path: &str, bodies: &[(usize, Body)], inputs: Entries) {
        let module = Module::new(bodies, inputs, self.fuel.clone());
        for (at, name) in &module.repeated {
            self.error(*at, format!("{} is defined twice", quoted(name)), "import one module at a time, and keep one");
        }
        for (file, block) in bodies.iter().flat_map(|(file, body)| body.blocks().map(|block| (*file, block))) {
            let is_module = block.has_ident("module");
            let (kind, name) = (label(block, 0), label(block, usize::from(!is_module)));
            let mentions = |word: &str| {
                block.body.iter().any(|part| {
                    let key = part.as_attribute().map(|attribute| attribute.key.as_str());
                    let nested = part
                        .as_block()
                        .map(|block| if block.has_ident("dynamic") { label(block, 0) } else { block.ident.as_str() });
                    key.or(nested).is_some_and(|key| key != "lifecycle" && key.contains(word))
                })
            };
            let stray = [
                "rule",
                "lifecycle_rule",
                "dynamic",
                "schedule",
                "policy_details",
                "filter",
                "expiration",
                "transition",
            ]
            .contains(&block.ident.as_str());
            let elsewhere = block.has_ident("resource")
                && kind.starts_with("aws")
                && !TYPES.contains(&kind)
                && mentions("lifecycle_rule");
            if stray || elsewhere {
                self.error(
                    evaluate::place(file, &block.ident),
                    "lifecycle rules or schedules are misplaced here",
                    "check the braces above",
                );
            } else if block.has_ident("resource")
                && NOT_READ.contains(&kind)
                && (mentions("lifecycle") || mentions("rule"))
            {
                let message = format!("the rules of {kind} cannot be imported");
                self.error(
                    evaluate::place(file, &block.ident),
                    message,
                    "leave it out, or import the AWS CLI's JSON for a general purpose bucket",
                );
            }
            let local = source(block).starts_with("./") || source(block).starts_with("../");
            let wanted = match () {
                _ if !is_module => {
                    block.has_ident("resource")
                        && TYPES.contains(&kind)
                        && (kind != BUCKET || mentions("lifecycle") || mentions("rule"))
                }
                _ if is_bucket_module(source(block)) => mentions("lifecycle"),
                _ if local => true,
                _ => {
                    let (at, mend) = (evaluate::place(file, &block.ident), "import `terraform show -json` instead");
                    let message = format!("the module {} is not looked into", quoted(source(block)));
                    let telling = mentions("lifecycle")
                        || ["dlm", "ssm-activation"].iter().any(|word| source(block).contains(word));
                    if telling {
                        self.error(at, message, mend)
                    } else {
                        self.note(at, message, format!("if it has rules or policies, {mend}"))
                    }
                    false
                }
            };
            if !wanted {
                continue;
            }
            let instances = module.instances(file, block).unwrap_or_else(|obstacle| {
                self.refuse(&obstacle, "`count` or `for_each`", "a number, a map or a set").unwrap_or_default()
            });
            if instances.is_empty() && self.errors == 0 {
                self.note(
                    evaluate::place(file, &block.ident),
                    "with these variables there is no instance of this, so it is left out",
                    "use --var if there is one",
                );
            }
            for (key, scope) in instances {
                let values = module.body(file, block, &scope);
                let label = [path, name, key.as_deref().filter(|key| *key != "0").unwrap_or_default()];
                let label = label.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
                match () {
                    _ if !is_module => self.resource(kind, &label, &values),
                    _ if is_bucket_module(source(block)) => self.bucket_module(&label, &values),
                    _ => self.local_module(&folder.join(source(block)), &label, &values),
                }
                if kind == TYPES[2] && block.body.has_attribute("provider") {
                    self.note(
                        values.at,
                        "this policy has a provider of its own, and the table applies wherever it is pushed",
                        "add `match: {region: …}`",
                    );
                }
            }
        }
    }

    fn local_module(&mut self, folder: &Path, label: &str, arguments: &Val) {
        self.module_calls += 1;
        let paths = files_in(folder, is_configuration);
        if paths.is_empty() || self.module_calls > MAX_MODULE_CALLS || folder.components().count() > 100 {
            return self.error(
                arguments.at,
                "this module's folder has no .tf files, or modules call each other too often",
                "import `terraform show -json` instead",
            );
        }
        let files: Vec<_> = paths.iter().filter_map(|path| self.open(path)).collect();
        let bodies = self.bodies(&files);
        let Kind::Map(inputs) = &arguments.kind else { return };
        self.module(folder, label, &bodies, inputs.to_vec());
    }
}
