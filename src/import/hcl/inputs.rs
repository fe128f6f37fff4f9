//! The values that the root module's variables get from files and from `--var`.

use std::collections::HashMap;
use std::path::Path;

use hcl_edit::structure::Block;

use super::convert::normalised;
use super::evaluate::Evaluator;
use super::functions::json;
use super::module::{Module, WORKSPACE};
use super::parse::Parsed;
use super::variables::declared_type;
use super::{attribute, files_in, first_label, is_automatic, is_variables};
use crate::document::{Limits, quoted};
use crate::import::Import;
use crate::import::obstacle::{At, Obstacle};
use crate::import::value::{Data, Entries, Val};

/// Whether the text has `var.NAME`, and not just a longer name that starts so.
fn uses_variable(text: &str, name: &str) -> bool {
    let reference = format!("var.{name}");
    text.split(&reference).skip(1).any(|after| !after.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c)))
}

/// A value from the command line has no place of its own in any file.
fn placed(value: &Val, at: At) -> Val {
    match &value.data {
        Data::List(items) => Val::list(at, items.iter().map(|item| placed(item, at))),
        Data::Map(entries) => Val::map(at, entries.iter().map(|(key, value)| (key.clone(), placed(value, at)))),
        other => Val::new(at, other.clone()),
    }
}

impl Import<'_> {
    /// In Terraform's order, so that a later entry wins. Using a default that a file beside it overrides would be a guess.
    pub(super) fn root_inputs(&mut self, folder: &Path, files: &[Parsed], named_files: &[usize]) -> Entries {
        let Some(first) = files.first() else { return Entries::new() };
        let mut inputs = Entries::new();
        for file in self.variable_files(folder, named_files, At::start_of(first.file)) {
            inputs.extend(self.variable_file(file));
        }
        let mut declarations = HashMap::new();
        for file in files {
            declarations.extend(file.body.get_blocks("variable").map(|block| (first_label(block), (file, block))));
        }
        for (name, value) in inputs.iter().filter(|(name, _)| !declarations.contains_key(name.as_str())) {
            self.note(value.at, format!("no file here declares the variable {}", quoted(name)), "check its spelling");
        }
        for (name, text) in self.job.variables {
            let value = match declarations.get(name.as_str()) {
                Some((file, block)) => self.given(text, block, file.place(&block.ident)),
                None if name == WORKSPACE || files.iter().any(|file| uses_variable(&file.text, name)) => {
                    Val::text(At::start_of(first.file), normalised(text))
                }
                None => continue,
            };
            self.known_variables.insert(name);
            inputs.push((name.clone(), value));
        }
        inputs
    }

    fn variable_files(&mut self, folder: &Path, named_files: &[usize], at: At) -> Vec<usize> {
        let mut automatic = files_in(folder, is_automatic);
        automatic.sort_by_key(|path| {
            !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("terraform.tfvars"))
        });
        if named_files.is_empty()
            && let Some(unread) = files_in(folder, |name| is_variables(name) && !is_automatic(name)).first()
        {
            let message = format!("{} is not read, so variables have their defaults", unread.display());
            self.note(at, message, "name it too, if it is in use");
        }
        automatic.iter().filter_map(|path| self.open(path)).chain(named_files.iter().copied()).collect()
    }

    fn variable_file(&mut self, file: usize) -> Entries {
        if !self.files[file].name.ends_with(".json") {
            return self.parse_hcl(file).map(|parsed| self.constants(&parsed)).unwrap_or_default();
        }
        let root = self.parse_document(file, Limits::TYPED);
        root.map(|root| json::from_node(&root, &|node| At::node(file, node)).entries().to_vec()).unwrap_or_default()
    }

    fn constants(&self, file: &Parsed) -> Entries {
        let module = Module::new(&[], Entries::new(), &self.budget);
        let mut evaluator = Evaluator::new(&module, file);
        file.body.attributes().map(|each| (each.key.to_string(), evaluator.whole(&each.value))).collect()
    }

    /// As in Terraform, the text is an expression unless the variable has a primitive type or none.
    fn given(&self, text: &str, variable: &Block, at: At) -> Val {
        if attribute(variable, "type").is_none_or(|constraint| declared_type(constraint).is_primitive()) {
            return Val::text(at, normalised(text));
        }
        let values = Parsed::new(at.file(), &format!("value = {text}\n")).map(|parsed| self.constants(&parsed));
        match values.as_deref() {
            Ok([(_, value)]) if value.obstacle_within().is_none() => placed(value, at),
            _ => {
                let name = first_label(variable);
                Val::blocked(
                    at,
                    Obstacle::unknown(format!("--var {name} is not a value of the variable's type")).given_by(name),
                )
            }
        }
    }
}
