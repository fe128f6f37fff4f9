//! Builds a rules table from Terraform, CloudFormation or AWS CLI files, or a tag policy. The importer never guesses a value and never
//! imports part of a rule. For example, if it dropped a prefix that it could not resolve, a rule that expires `logs/`
//! would expire every object in the bucket.

mod assemble;
mod aws_cli;
mod budget;
mod cloudformation;
mod findings;
mod hcl;
mod lifecycle;
mod notation;
mod obstacle;
mod policies;
mod strict;
mod tag_policies;
mod terraform;
mod terraform_json;
mod value;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use budget::Budget;
use obstacle::At;
use value::Val;

use crate::document::{self, Diagnostics, Limits};
use crate::model::Owner;
use crate::table::Table;

pub struct File {
    pub name: String,
    pub text: String,
    pub findings: Diagnostics,
}

/// A callback that returns a file's name and text. If the file cannot be read, the callback prints the error itself and
/// returns `None`.
type ReadFile<'a> = &'a dyn Fn(&Path, Limits) -> Option<(String, String)>;

pub struct ImportJob<'a> {
    pub paths: &'a [PathBuf],
    pub bucket: Option<&'a str>,
    pub variables: &'a [(String, String)],
    pub owner: &'a Owner,
    pub read: ReadFile<'a>,
}

struct Import<'a> {
    job: &'a ImportJob<'a>,
    files: Vec<File>,
    found: assemble::Found,
    errors: usize,
    reported: HashSet<(At, String)>,
    /// True while reading the output of `terraform show -json`, where "" and 0 mean that an argument is unset.
    from_state: bool,
    /// The `--var` names that the source files declare or use. Any other `--var` name is reported as a likely typo.
    known_variables: HashSet<&'a str>,
    budget: Rc<Budget>,
}

/// Runs the import. Returns every file that was read, with its errors and warnings, and either the rules table as YAML
/// or the reason that the import failed.
pub fn import(job: &ImportJob) -> (Vec<File>, Result<String, String>) {
    let mut import = Import {
        job,
        files: Vec::new(),
        found: Default::default(),
        errors: 0,
        reported: HashSet::new(),
        from_state: false,
        known_variables: HashSet::new(),
        budget: Rc::default(),
    };
    let table = import.read_paths().and_then(|()| import.finish());
    (import.files, table)
}

impl Import<'_> {
    fn read_paths(&mut self) -> Result<(), String> {
        // The .tf files of one folder are one module, and share its variables.
        let mut modules = BTreeMap::<PathBuf, Vec<usize>>::new();
        let mut variable_files = Vec::new();
        for argument in self.job.paths {
            let paths =
                if argument.is_dir() { hcl::files_in(argument, hcl::is_configuration) } else { vec![argument.clone()] };
            if paths.is_empty() {
                return Err(format!("{} has no .tf files; name the files to import", argument.display()));
            }
            for path in paths {
                let already_open = self.files.len();
                let Some(file) = self.open(&path).filter(|file| *file >= already_open) else { continue };
                let File { name, text, .. } = &self.files[file];
                if hcl::is_variables(name) {
                    variable_files.push((path, file));
                } else if hcl::is_terraform(name, text) {
                    modules.entry(path.parent().unwrap_or(&path).into()).or_default().push(file);
                } else {
                    self.document(file, &path.file_stem().unwrap_or_default().to_string_lossy());
                }
            }
        }
        // Terraform loads `terraform.tfvars` and `*.auto.tfvars` automatically, in a fixed order, and `root_inputs`
        // does the same. If the user also named such a file, remove it from this list so that it is not read twice.
        variable_files.retain(|(path, _)| {
            !(hcl::is_automatic(&path.file_name().unwrap_or_default().to_string_lossy())
                && path.parent().is_some_and(|folder| modules.contains_key(folder)))
        });
        if modules.len() > 1
            && let Some((path, _)) = variable_files.first()
        {
            let path = path.display();
            return Err(format!("cannot tell which folder {path} sets variables for; import one folder at a time"));
        }
        let variable_files: Vec<_> = variable_files.into_iter().map(|(_, file)| file).collect();
        for (folder, files) in &modules {
            self.terraform_files(folder, files, &variable_files);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<String, String> {
        self.report_limit();
        let table = self.table()?;
        if self.errors > 0 {
            return Err("nothing was imported".into());
        }
        // Reject an unknown `--var` name. Otherwise a typo would silently leave the variable at its default.
        let mut names = self.job.variables.iter().map(|(name, _)| name.as_str());
        if let Some(name) = names.find(|name| !self.known_variables.contains(name)) {
            let name = document::quoted(name);
            return Err(format!("--var sets {name}, but the imported files do not use that name; check its spelling"));
        }
        let table = table.ok_or(
            "found no lifecycle rules, snapshot policies, SSM activation tags or tag policy keys; check that these are the right files",
        )?;
        Table::parse(&table, self.job.owner).map_err(|mistakes| {
            format!("the imported rules are not valid when combined in one table: {}", mistakes.summary("table"))
        })?;
        Ok(table)
    }

    fn open(&mut self, path: &Path) -> Option<usize> {
        let is_hcl = path.extension().is_some_and(|ending| ending == "tf" || ending == "tfvars");
        let Some((name, text)) = (self.job.read)(path, if is_hcl { Limits::TYPED } else { Limits::GENERATED }) else {
            self.errors += 1;
            return None;
        };
        match self.files.iter().position(|file| file.name == name) {
            Some(known) => Some(known),
            None => Some(self.add_file(name, text)),
        }
    }

    fn add_file(&mut self, name: String, text: String) -> usize {
        self.files.push(File { name, text, findings: Diagnostics::default() });
        self.files.len() - 1
    }

    fn document(&mut self, file: usize, label: &str) {
        let text = &self.files[file].text;
        // Allow JSON files to be larger than YAML files, because the output of `terraform show -json` can be very
        // large.
        let limits =
            if text.len() > Limits::TYPED.bytes() && text.starts_with('{') { Limits::GENERATED } else { Limits::TYPED };
        let root = self.parse_document(file, Limits { intrinsics: true, ..limits });
        let Some(root) = root.filter(|_| self.files[file].findings.errors_raised() == 0) else { return };
        // `aws cloudformation get-template` puts the template under `TemplateBody`: a JSON template as an object, and a
        // YAML template as a string that must be parsed again.
        if let Some(text) = root.get("TemplateBody").and_then(document::Node::text) {
            let inner = self.add_file(format!("{} (TemplateBody)", self.files[file].name), text.into());
            return self.document(inner, label);
        }
        if let Some(text) = tag_policies::described_content(&root) {
            let inner = self.add_file(format!("{} (policy content)", self.files[file].name), text.into());
            return self.document(inner, label);
        }
        if tag_policies::is_tag_policy(&root) {
            return self.tag_policy(file, &root);
        }
        let template = root.get("TemplateBody").unwrap_or(&root);
        if template.get("Resources").is_some() {
            return self.cloudformation(file, template);
        }
        let root = Val::from_node(file, &root);
        if root.get("format_version").is_some() {
            self.terraform_json(&root);
        } else if root.get("terraform_version").is_some() {
            let message = "a raw Terraform state file cannot be imported, because its format is not stable";
            self.error(root.at, message, "import the output of `terraform show -json`");
        } else if !self.aws_cli(label, &root) {
            let fix = "import .tf files, `terraform show -json`, a CloudFormation template, a tag policy, or the AWS \
                CLI's JSON for a lifecycle configuration or a DLM policy";
            self.error(root.at, "this file is not in a format that can be imported", fix);
        }
    }
}

#[cfg(test)]
pub mod tests;
