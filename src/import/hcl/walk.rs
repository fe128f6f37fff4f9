//! Walks a module and the local modules that it calls, and finds the instances of the resources to import.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::structure::Block;

use super::blocks::part_name;
use super::evaluate::Evaluator;
use super::module::{Module, WORKSPACE};
use super::parse::Parsed;
use super::providers::{Providers, with_default_tags};
use super::{
    files_in, first_label, is_bucket_module, is_configuration, is_json_configuration, is_override, last_label, source,
};
use crate::document::quoted;
use crate::import::Import;
use crate::import::obstacle::At;
use crate::import::terraform::{ACTIVATION, BUCKET, BUCKET_MODULE, POLICY, TYPES};
use crate::import::value::{BYTES_PER_UNIT, Entries, Val};

/// Resource types that have lifecycle rules in a format that the importer does not support.
const UNSUPPORTED_TYPES: [&str; 3] =
    ["awscc_s3_bucket", "awscc_s3express_directory_bucket", "aws_s3control_bucket_lifecycle_configuration"];
/// Blocks that belong inside a resource. At the top level of a file, they mean that an extra `}` closed the resource
/// too early.
const INNER_BLOCKS: [&str; 8] =
    ["rule", "lifecycle_rule", "dynamic", "schedule", "policy_details", "filter", "expiration", "transition"];
const LOCAL_MODULE: &str = "module";
const MAX_MODULE_DEPTH: usize = 20;
/// The fixed cost of one resource or module instance, in steps of the work budget. Its values are charged separately.
const INSTANCE_STEPS: usize = 30;
const USE_JSON: &str = "import the output of `terraform show -json` instead";

/// One instance of the root module or of a local child module.
#[derive(Default)]
struct ModuleCall {
    folder: PathBuf,
    label: String,
    /// The canonical path of each module in the chain of calls that leads here, including this module but not the root.
    /// It is used to detect a module that calls itself.
    ancestry: Vec<PathBuf>,
    providers: Providers,
}

/// An evaluated resource instance. Instances are converted to rules only after all of them are evaluated, so that an
/// import which exceeds the work budget fails early.
struct Instance {
    kind: &'static str,
    label: String,
    values: Val,
}

struct Walk<'i, 'a> {
    import: &'i mut Import<'a>,
    /// The parsed files of each child module, by canonical path, so that a folder is parsed only once.
    folders: HashMap<PathBuf, Rc<[Parsed]>>,
    instances: Vec<Instance>,
}

/// True if an argument or a nested block has `word` in its name. Terraform's own `lifecycle` block does not count.
fn mentions(block: &Block, word: &str) -> bool {
    block.body.iter().map(part_name).any(|name| name != "lifecycle" && name.contains(word))
}

fn is_bucket(block: &Block) -> bool {
    block.has_ident("resource") && first_label(block) == BUCKET || is_bucket_module(block)
}

impl Import<'_> {
    /// Imports a root module and the local modules that it calls. All of `files` are in `folder`.
    pub(in crate::import) fn terraform_files(&mut self, folder: &Path, files: &[usize], variable_files: &[usize]) {
        // Terraform always applies the folder's override files, such as `override.tf`, but the importer cannot. Add
        // them even if the user did not name them, so that `parse_module` reports an error.
        let overrides: Vec<_> = files_in(folder, is_override).iter().filter_map(|path| self.open(path)).collect();
        let files = self.parse_module(&[files, &overrides].concat());
        let inputs = self.root_inputs(folder, &files, variable_files);
        let mut walk = Walk { import: self, folders: HashMap::new(), instances: Vec::new() };
        walk.module(ModuleCall { folder: folder.into(), ..Default::default() }, &files, inputs);
        for Instance { kind, label, values } in walk.instances {
            if self.has_given_up() {
                return;
            }
            self.resource(kind, &label, &values);
        }
    }

    fn parse_module(&mut self, files: &[usize]) -> Vec<Parsed> {
        let mut parsed = Vec::new();
        for &file in files {
            let name = self.files[file].name.rsplit(['/', '\\']).next().unwrap_or_default();
            if is_override(name) || is_json_configuration(name) {
                self.error(
                    At::start_of(file),
                    "override files and .tf.json files are not supported, so this file is not merged into the module",
                    USE_JSON,
                );
            } else if let Some(file) = self.parse_hcl(file) {
                parsed.push(file);
            }
        }
        parsed
    }
}

impl Walk<'_, '_> {
    fn module(&mut self, mut call: ModuleCall, files: &[Parsed], inputs: Entries) {
        let budget = self.import.budget.clone();
        let workspace = self.import.job.variables.iter().rfind(|(name, _)| name == WORKSPACE);
        let mut module = Module::new(files, inputs, &budget);
        module.is_root = call.ancestry.is_empty();
        module.workspace = workspace.map(|(_, value)| value.as_str());
        for (at, name) in &module.repeated {
            let fix = "remove one definition, or import one module at a time if the files belong to different modules";
            self.import.error(*at, format!("{} is defined twice", quoted(name)), fix);
        }
        call.providers.configure(&module, files);
        for file in files {
            for block in file.body.blocks() {
                let at = file.locate(&block.ident);
                if budget.spend(at, 1 + block.body.len()).is_err() {
                    return;
                }
                let mut evaluator = Evaluator::new(&module, file);
                if is_bucket(block) {
                    self.record_bucket_tags(&call, &mut evaluator, block);
                }
                if let Some(kind) = self.classify(block, at) {
                    self.instances(&call, &mut evaluator, block, kind);
                }
            }
        }
    }

    fn record_bucket_tags<'a>(&mut self, call: &ModuleCall, evaluator: &mut Evaluator<'a>, bucket: &'a Block) {
        let own = evaluator.block(bucket, &|name| name == "tags");
        let defaults = call.providers.tags_for(bucket).unwrap_or_default();
        if own.get("tags").is_some_and(|tags| !tags.is_blank()) || !defaults.is_empty() {
            self.import.found.tagged_buckets.push(own.position_of("tags"));
        }
    }

    /// Returns the resource type to import the block as, or `None` to skip the block. Reports an error or a warning if
    /// a skipped block may contain lifecycle rules or policies.
    fn classify(&mut self, block: &Block, at: At) -> Option<&'static str> {
        if block.has_ident("module") {
            return self.classify_module(block, at);
        }
        let kind = if block.has_ident("resource") { first_label(block) } else { "" };
        let has_rules = mentions(block, "lifecycle") || mentions(block, "rule");
        if let Some(kind) = TYPES.into_iter().find(|known| *known == kind) {
            return if kind == BUCKET && !has_rules { None } else { Some(kind) };
        }
        if INNER_BLOCKS.contains(&block.ident.as_str()) || kind.starts_with("aws") && mentions(block, "lifecycle_rule")
        {
            self.import.error(
                at,
                "lifecycle rules or schedules are misplaced here",
                "check for a missing or extra brace above",
            );
        } else if UNSUPPORTED_TYPES.contains(&kind) && has_rules {
            let fix = "remove this resource from the imported files, or import the AWS CLI's JSON for \
                a general purpose bucket";
            self.import.error(at, format!("the rules of {kind} cannot be imported"), fix);
        }
        None
    }

    fn classify_module(&mut self, block: &Block, at: At) -> Option<&'static str> {
        let source = source(block);
        let has_rules = mentions(block, "lifecycle");
        if is_bucket_module(block) {
            return if has_rules { Some(BUCKET_MODULE) } else { None };
        }
        if source.starts_with("./") || source.starts_with("../") {
            return Some(LOCAL_MODULE);
        }
        let message =
            format!("tagwright does not read the module {}, because it is not a local module", quoted(source));
        if has_rules || source.contains("dlm") || source.contains("ssm-activation") {
            self.import.error(at, message, USE_JSON);
        } else {
            self.import.note(at, message, format!("if the module has lifecycle rules or DLM policies, {USE_JSON}"));
        }
        None
    }

    fn instances<'a>(
        &mut self,
        call: &ModuleCall,
        evaluator: &mut Evaluator<'a>,
        block: &'a Block,
        kind: &'static str,
    ) {
        let at = evaluator.locate(&block.ident);
        let instances = match evaluator.instances(block, |evaluator| evaluator.arguments(block)) {
            Ok(instances) => instances,
            Err(obstacle) => return self.import.refuse(&Val::blocked(at, obstacle), "`count` or `for_each`", "known"),
        };
        if instances.is_empty() {
            let message = "this block is not imported, because it has no instances with these variable values";
            self.import.note(
                at,
                message,
                "if the block is deployed, check the variables that `count` or `for_each` uses",
            );
        }
        for (key, mut values) in instances {
            let parts = [call.label.as_str(), last_label(block), if key == "0" { "" } else { &key }];
            let label = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
            if self.import.budget.spend(at, INSTANCE_STEPS + label.len() / BYTES_PER_UNIT).is_err() {
                return;
            }
            if kind == POLICY || kind == ACTIVATION {
                values = self.with_provider_tags(call, block, kind, values);
            }
            if kind == LOCAL_MODULE {
                self.local_module(call, block, label, &values);
            } else if self.import.budget.spend_on_reading(&values).is_ok() {
                self.instances.push(Instance { kind, label, values });
            }
        }
    }

    /// Adds the provider's `default_tags` to the values of a DLM policy or an SSM activation.
    fn with_provider_tags(&mut self, call: &ModuleCall, block: &Block, kind: &str, values: Val) -> Val {
        if kind == POLICY && block.body.has_attribute("provider") {
            let message = "this policy has its own provider, but the imported policy applies in every region \
                that uses the rules table";
            self.import.note(
                values.at,
                message,
                "to limit the policy to its provider's region, add `match: {region: …}`",
            );
        }
        let Some(defaults) = call.providers.tags_for(block) else {
            let message =
                "this resource's provider is not in the imported files, so the resource gets no `default_tags`";
            self.import.note(values.at, message, "import the root module's whole folder");
            return values;
        };
        with_default_tags(&values, &defaults)
    }

    fn local_module(&mut self, caller: &ModuleCall, block: &Block, label: String, arguments: &Val) {
        let folder = caller.folder.join(source(block));
        let real_path = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        if caller.ancestry.contains(&real_path) || caller.ancestry.len() == MAX_MODULE_DEPTH {
            let message =
                format!("a module calls itself, or module nesting exceeds the limit of {MAX_MODULE_DEPTH} levels");
            self.import.budget.refuse(arguments.at, message);
            return;
        }
        let files = self.folder(&folder, &real_path);
        if files.is_empty() {
            return self.import.error(arguments.at, "this module's folder has no .tf files that can be read", USE_JSON);
        }
        let ancestry = [&caller.ancestry[..], &[real_path]].concat();
        let call = ModuleCall { folder, label, ancestry, providers: caller.providers.passed_to(block) };
        self.module(call, &files, arguments.entries().to_vec());
    }

    fn folder(&mut self, folder: &Path, real_path: &Path) -> Rc<[Parsed]> {
        let parsed = self.folders.entry(real_path.into()).or_insert_with(|| {
            let paths = files_in(folder, is_configuration);
            let files: Vec<_> = paths.iter().filter_map(|path| self.import.open(path)).collect();
            self.import.parse_module(&files).into()
        });
        parsed.clone()
    }
}
