//! Makes a table from Terraform, CloudFormation or AWS CLI files. It never guesses and never takes
//! part of a rule: one wrong guess can turn a prefix's expiry into the whole bucket's.

mod assemble;
mod aws_cli;
mod cloudformation;
mod hcl;
mod lifecycle;
mod policies;
mod strict;
mod terraform;
mod terraform_json;
mod value;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::document::{self, Diagnostic, Diagnostics, Limits, Severity, Span};
use crate::owner::Owner;
use crate::table::Table;
use value::{At, Val};

/// Bounds the work that loops and functions can cause.
const FUEL: usize = 20_000_000;

pub struct File {
    pub name: String,
    pub text: String,
    pub findings: Diagnostics,
}

/// Gives a file's name and text, or none once it has shown why not.
type Read<'a> = &'a dyn Fn(&Path, Limits) -> Option<(String, String)>;

pub struct Request<'a> {
    pub paths: &'a [PathBuf],
    pub bucket: Option<&'a str>,
    pub variables: &'a [(String, String)],
    pub owner: &'a Owner,
    pub read: Read<'a>,
}

struct Import<'a> {
    owner: &'a Owner,
    variables: &'a [(String, String)],
    read: Read<'a>,
    files: Vec<File>,
    found: assemble::Found,
    errors: usize,
    /// Terraform's JSON has "" and 0 for what is unset.
    from_state: bool,
    /// The variables and parameters that the sources have.
    declared: Vec<String>,
    /// Text that was put into a file to parse it: the file, where, and how much.
    insertions: Vec<(usize, usize, usize)>,
    module_calls: usize,
    fuel: Rc<Cell<usize>>,
}

/// The files with their findings, and the table or why there is none.
pub fn import(request: &Request) -> (Vec<File>, Result<String, String>) {
    let mut import = Import {
        owner: request.owner,
        variables: request.variables,
        read: request.read,
        files: Vec::new(),
        found: Default::default(),
        errors: 0,
        from_state: false,
        declared: Vec::new(),
        insertions: Vec::new(),
        module_calls: 0,
        fuel: Rc::new(Cell::new(FUEL)),
    };
    let table = import.paths(request.paths).and_then(|()| import.finish(request.bucket));
    (import.files, table)
}

impl Import<'_> {
    fn paths(&mut self, paths: &[PathBuf]) -> Result<(), String> {
        // The .tf files of one folder are one module, and share its variables.
        let (mut modules, mut variable_files) = (BTreeMap::<PathBuf, Vec<usize>>::new(), Vec::new());
        for given in paths {
            let inside = if given.is_dir() { hcl::files_in(given, hcl::is_configuration) } else { vec![given.clone()] };
            if inside.is_empty() {
                return Err(format!("{} has no .tf files; name the files to import", given.display()));
            }
            for path in inside {
                let known = self.files.len();
                let Some(file) = self.open(&path).filter(|file| *file >= known) else { continue };
                let File { name, text, .. } = &self.files[file];
                if name.trim_end_matches(".json").ends_with(".tfvars") {
                    variable_files.push((path, file));
                } else if hcl::looks_like_hcl(text)
                    || hcl::is_configuration(name) && !text.trim_start().starts_with(['{', '['])
                    || name.ends_with(".tf.json")
                {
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
        if let Some((path, _)) = variable_files.first().filter(|_| modules.len() > 1) {
            return Err(format!(
                "{} could belong to any of these folders; import one folder at a time",
                path.display()
            ));
        }
        let variable_files: Vec<_> = variable_files.into_iter().map(|(_, file)| file).collect();
        modules.iter().for_each(|(folder, files)| self.terraform_files(folder, files, &variable_files));
        Ok(())
    }

    fn finish(&mut self, bucket: Option<&str>) -> Result<String, String> {
        let table = self.table(bucket);
        if self.errors > 0 {
            return Err("nothing was imported".into());
        }
        // A misspelt name would leave the default in force.
        if let Some((name, _)) = self.variables.iter().find(|(name, _)| !self.declared.contains(name)) {
            return Err(format!(
                "--var names {}, which the sources do not have; check its spelling",
                document::quoted(name)
            ));
        }
        let table = table.ok_or("the sources have no lifecycle rules, snapshot policies or activation tags; check that these are the right files")?;
        Table::parse(&table, self.owner)
            .map_err(|mistakes| format!("the sources do not fit in one table: {}", mistakes.summary("table")))?;
        Ok(table)
    }

    fn open(&mut self, path: &Path) -> Option<usize> {
        let is_hcl = path.extension().is_some_and(|ending| ending == "tf" || ending == "tfvars");
        let Some((name, text)) = (self.read)(path, if is_hcl { Limits::TYPED } else { Limits::GENERATED }) else {
            self.errors += 1;
            return None;
        };
        let known = self.files.iter().position(|file| file.name == name);
        self.files.extend(known.is_none().then(|| File { name, text, findings: Diagnostics::default() }));
        Some(known.unwrap_or(self.files.len() - 1))
    }

    fn document(&mut self, file: usize, label: &str) {
        let text = &self.files[file].text;
        // Only Terraform's JSON is ever large, and it has no aliases to multiply.
        let limits =
            if text.len() > Limits::TYPED.bytes() && text.starts_with('{') { Limits::GENERATED } else { Limits::TYPED };
        let mut found = Diagnostics::default();
        let root = document::parse(text, Limits { intrinsics: true, ..limits }, &mut found);
        self.adopt(file, &found);
        let Some(root) = root.filter(|_| found.errors_raised() == 0) else { return };
        // `aws cloudformation get-template` wraps a template so: JSON as it is, and YAML as text.
        let template = root.get("TemplateBody").unwrap_or(&root);
        if let Some(text) = root.get("TemplateBody").and_then(document::Node::text) {
            let name = format!("{} (TemplateBody)", self.files[file].name);
            self.files.push(File { name, text: text.into(), findings: Diagnostics::default() });
            return self.document(self.files.len() - 1, label);
        }
        if template.get("Resources").is_some() {
            return self.cloudformation(file, template);
        }
        let root = Val::from_node(file, &root);
        if root.get("format_version").is_some() {
            self.terraform_json(&root);
        } else if root.get("terraform_version").is_some() {
            self.error(
                root.at,
                "this is a raw state file, whose form Terraform does not promise",
                "import the output of `terraform show -json`",
            );
        } else if !self.aws_cli(label, &root) {
            let mend = "give .tf files, `terraform show -json`, a CloudFormation template, or the AWS CLI's JSON for a lifecycle or a DLM policy";
            self.error(root.at, "this file's format is not one that can be imported", mend);
        }
    }

    fn adopt(&mut self, file: usize, found: &Diagnostics) {
        self.errors += found.errors_raised();
        found.iter().for_each(|finding| self.files[file].findings.add(finding.clone()));
    }

    fn error(&mut self, at: At, message: impl Into<String>, mend: impl Into<String>) {
        self.errors += 1;
        self.record(at, Severity::Error, message.into(), mend.into());
    }

    fn note(&mut self, at: At, message: impl Into<String>, mend: impl Into<String>) {
        self.record(at, Severity::Warning, message.into(), mend.into());
    }

    fn record(&mut self, at: At, severity: Severity, message: String, mend: String) {
        let (At::Span(file, _) | At::Bytes(file, ..)) = at;
        if self.errors > Diagnostics::KEPT {
            return;
        }
        let span = match at {
            At::Span(_, span) => span,
            At::Bytes(_, start, end) => {
                let inserted = self.insertions.iter().rev().filter(|(other, ..)| *other == file);
                let original = |offset| {
                    inserted
                        .clone()
                        .fold(offset, |offset: usize, (_, at, length)| offset - offset.saturating_sub(*at).min(*length))
                };
                let text = &self.files[file].text;
                let [start, end] = [start, end].map(|offset| text.floor_char_boundary(original(offset)));
                let length = text[start..end.max(start)].lines().next().unwrap_or_default().chars().count();
                Span { length: length.max(1) as u32, ..Span::after(&text[..start]) }
            }
        };
        self.files[file].findings.add(Diagnostic { span, severity, message, mend });
    }
}

#[cfg(test)]
pub mod tests;
