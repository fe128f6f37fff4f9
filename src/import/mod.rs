//! Makes a table from Terraform, CloudFormation or AWS CLI files. It never guesses and never takes
//! part of a rule: one wrong guess can turn a prefix's expiry into the whole bucket's.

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

/// Gives a file's name and text, or none once it has shown why not.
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
    /// Terraform's JSON has "" and 0 for what is unset.
    from_state: bool,
    /// The names from `--var` that mean something to the sources.
    known_variables: HashSet<&'a str>,
    budget: Rc<Budget>,
}

/// The files with their findings, and the table or why there is none.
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
        for given in self.job.paths {
            let inside = if given.is_dir() { hcl::files_in(given, hcl::is_configuration) } else { vec![given.clone()] };
            if inside.is_empty() {
                return Err(format!("{} has no .tf files; name the files to import", given.display()));
            }
            for path in inside {
                let known = self.files.len();
                let Some(file) = self.open(&path).filter(|file| *file >= known) else { continue };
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
        // An automatic file is read with its own folder, in Terraform's order, whether it was named or not.
        variable_files.retain(|(path, _)| {
            !(hcl::is_automatic(&path.file_name().unwrap_or_default().to_string_lossy())
                && path.parent().is_some_and(|folder| modules.contains_key(folder)))
        });
        if modules.len() > 1
            && let Some((path, _)) = variable_files.first()
        {
            let path = path.display();
            return Err(format!("{path} could belong to any of these folders; import one folder at a time"));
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
        // A misspelt name would leave the default in force.
        let mut names = self.job.variables.iter().map(|(name, _)| name.as_str());
        if let Some(name) = names.find(|name| !self.known_variables.contains(name)) {
            let name = document::quoted(name);
            return Err(format!("--var names {name}, which the sources do not have; check its spelling"));
        }
        let table = table.ok_or("the sources have no lifecycle rules, snapshot policies or activation tags; check that these are the right files")?;
        Table::parse(&table, self.job.owner)
            .map_err(|mistakes| format!("the sources do not fit in one table: {}", mistakes.summary("table")))?;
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
        // Only Terraform's JSON is ever large, and it has no aliases to multiply.
        let limits =
            if text.len() > Limits::TYPED.bytes() && text.starts_with('{') { Limits::GENERATED } else { Limits::TYPED };
        let root = self.parse_document(file, Limits { intrinsics: true, ..limits });
        let Some(root) = root.filter(|_| self.files[file].findings.errors_raised() == 0) else { return };
        // `aws cloudformation get-template` wraps a template so: JSON as it is, and YAML as text.
        if let Some(text) = root.get("TemplateBody").and_then(document::Node::text) {
            let inner = self.add_file(format!("{} (TemplateBody)", self.files[file].name), text.into());
            return self.document(inner, label);
        }
        let template = root.get("TemplateBody").unwrap_or(&root);
        if template.get("Resources").is_some() {
            return self.cloudformation(file, template);
        }
        let root = Val::from_node(file, &root);
        if root.get("format_version").is_some() {
            self.terraform_json(&root);
        } else if root.get("terraform_version").is_some() {
            let message = "this is a raw state file, whose form Terraform does not promise";
            self.error(root.at, message, "import the output of `terraform show -json`");
        } else if !self.aws_cli(label, &root) {
            let fix = "give .tf files, `terraform show -json`, a CloudFormation template, or the AWS CLI's JSON for a lifecycle or a DLM policy";
            self.error(root.at, "this file's format is not one that can be imported", fix);
        }
    }
}

#[cfg(test)]
pub mod tests;
