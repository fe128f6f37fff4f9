//! Reads the root module's variable values from `.tfvars` files and `--var`, and converts values to each variable's
//! declared `type`.

use std::collections::HashMap;
use std::path::Path;

use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::Block;

use super::convert::{attributes, convert, items, normalised, ordered, to_list, to_map, to_set};
use super::evaluate::Evaluator;
use super::functions::json;
use super::module::{Module, WORKSPACE};
use super::parse::Parsed;
use super::{attribute, files_in, first_label, is_automatic, is_variables};
use crate::document::{Limits, quoted};
use crate::import::Import;
use crate::import::obstacle::{At, Obstacle};
use crate::import::value::{Data, Entries, Evaluated, Val, ValueType};

/// True if `text` refers to the variable `name`. For the name `day`, `var.day` counts but `var.days` does not.
fn uses_variable(text: &str, name: &str) -> bool {
    let reference = format!("var.{name}");
    text.split(&reference).skip(1).any(|after| !after.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c)))
}

/// Sets the source position of a value and all its parts to `at`. A `--var` value needs this, because it does not come
/// from any file.
fn with_position(value: &Val, at: At) -> Val {
    match &value.data {
        Data::List(items) => Val::list(at, items.iter().map(|item| with_position(item, at))),
        Data::Map(entries) => Val::map(at, entries.iter().map(|(key, value)| (key.clone(), with_position(value, at)))),
        other => Val::new(at, other.clone()),
    }
}

/// Splits a type such as `list(string)` into its keyword and arguments. Terraform 0.11 put the keyword in quotes.
fn word_and_arguments(constraint: &Expression) -> (&str, Vec<&Expression>) {
    match constraint {
        Expression::Variable(word) => (word.as_str(), Vec::new()),
        Expression::String(word) => (word.as_str(), Vec::new()),
        Expression::FuncCall(call) => (call.name.name.as_str(), call.args.iter().collect()),
        _ => ("", Vec::new()),
    }
}

fn attribute_name(key: &ObjectKey) -> String {
    match key {
        ObjectKey::Ident(name) => name.to_string(),
        ObjectKey::Expression(name) => name.as_str().unwrap_or_default().into(),
    }
}

fn declared_type(constraint: &Expression) -> ValueType {
    let (word, arguments) = word_and_arguments(constraint);
    let inner = || arguments.first().map_or(ValueType::Any, |inner| declared_type(inner));
    match (word, &arguments[..]) {
        ("any", []) => ValueType::Any,
        ("string", []) => ValueType::Text,
        ("number", []) => ValueType::Number,
        ("bool", []) => ValueType::Bool,
        ("optional", _) => inner(),
        ("list", _) => ValueType::List(inner().into()),
        ("set", _) => ValueType::Set(inner().into()),
        ("map", _) => ValueType::Map(inner().into()),
        ("tuple", [Expression::Array(items)]) => ValueType::Tuple(items.iter().map(declared_type).collect()),
        ("object", [Expression::Object(attributes)]) => {
            ValueType::object(attributes.iter().map(|(key, entry)| (attribute_name(key), declared_type(entry.expr()))))
        }
        _ => ValueType::Unknown(Obstacle::unsure("this variable's type").into()),
    }
}

impl Import<'_> {
    /// Collects the root module's variable values in Terraform's order of precedence, so a later entry wins.
    /// `terraform.tfvars` and `*.auto.tfvars` are read even if the user did not name them, because Terraform always
    /// reads them.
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
            self.note(
                value.at,
                format!("none of the imported files declares the variable {}", quoted(name)),
                "check its spelling",
            );
        }
        for (name, text) in self.job.variables {
            let value = match declarations.get(name.as_str()) {
                Some((file, block)) => self.command_line_value(text, block, file.locate(&block.ident)),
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
            let message =
                format!("{} was not read, so its values do not override the variables' defaults", unread.display());
            self.note(at, message, "if you deploy with that file, add it to the import command");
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
        file.body.attributes().map(|each| (each.key.to_string(), evaluator.top_level(&each.value))).collect()
    }

    /// Parses a `--var` value as Terraform does. The text is a plain string if the variable has a primitive type or no
    /// type, and otherwise an HCL expression.
    fn command_line_value(&self, text: &str, variable: &Block, at: At) -> Val {
        if attribute(variable, "type").is_none_or(|constraint| declared_type(constraint).is_primitive()) {
            return Val::text(at, normalised(text));
        }
        let values = Parsed::new(at.file(), &format!("value = {text}\n")).map(|parsed| self.constants(&parsed));
        match values.as_deref() {
            Ok([(_, value)]) if value.obstacle_within().is_none() => with_position(value, at),
            _ => {
                let name = first_label(variable);
                let why = format!("--var {name} is not a value of the variable's type");
                Val::blocked(at, Obstacle::unknown(why).fixed_by_var(name))
            }
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Converts a value to its declared type, and fills in the defaults of `optional` attributes.
    pub fn conform(&mut self, value: &Val, constraint: &'a Expression) -> Evaluated {
        let wanted = declared_type(constraint);
        self.budget().spend(value.at, 4 * wanted.size().units + value.size().units)?;
        let (word, arguments) = word_and_arguments(constraint);
        let conformed = match (&value.data, word, &arguments[..]) {
            (Data::Unresolved(_), ..) | (_, "any", _) => Ok(value.clone()),
            (Data::Null, ..) => Ok(Val::null(value.at).typed(wanted)),
            (_, "optional", [inner, ..]) => self.conform(value, inner),
            (_, "list" | "set" | "map", _) => self.conform_collection(value, wanted, arguments.first().copied()),
            (_, "object", [Expression::Object(declared)]) => self.conform_object(value, declared),
            (_, "tuple", [Expression::Array(declared)]) if ordered(value)?.len() == declared.len() => {
                let items = value.items().iter().zip(declared).map(|(item, inner)| self.conform(item, inner));
                Ok(Val::list(value.at, items.collect::<Evaluated<Vec<_>>>()?))
            }
            (_, "tuple", _) => Err(Obstacle::invalid("the tuple has the wrong number of items")),
            _ => convert(value, &wanted),
        };
        conformed.map_err(|obstacle| obstacle.or_at(value.at))
    }

    /// Converts one element or attribute to its declared type. A mismatch becomes an unresolved value, so it causes an
    /// error only if the rules table needs that part.
    fn conform_part(&mut self, part: &Val, constraint: Option<&'a Expression>) -> Val {
        let Some(constraint) = constraint else { return part.clone() };
        self.conform(part, constraint).unwrap_or_else(|obstacle| Val::blocked(part.at, obstacle))
    }

    fn conform_collection(&mut self, value: &Val, wanted: ValueType, inner: Option<&'a Expression>) -> Evaluated {
        let at = value.at;
        let parts = if let ValueType::Map(_) = wanted {
            attributes(value)?;
            Val::map(at, value.entries().iter().map(|(key, entry)| (key.clone(), self.conform_part(entry, inner))))
        } else {
            let items = if let ValueType::Set(_) = wanted { items(value)? } else { ordered(value)? };
            Val::list(at, items.iter().map(|item| self.conform_part(item, inner)))
        };
        self.budget().spend(at, parts.size().units)?;
        if !wanted.has_any() || parts.is_blank() {
            return convert(&parts, &wanted);
        }
        match wanted {
            ValueType::Map(_) => to_map(&parts),
            ValueType::Set(_) => to_set(&parts),
            _ => to_list(&parts),
        }
    }

    fn conform_object(&mut self, value: &Val, declared: &'a Object) -> Evaluated {
        let mut given = attributes(value)?;
        let mut entries = Entries::new();
        for (key, entry) in declared {
            let name = attribute_name(key);
            let (word, arguments) = word_and_arguments(entry.expr());
            let part = match (given.remove(name.as_str()), word, &arguments[..]) {
                (part, "optional", [_, default]) if part.is_none_or(Val::is_null) => self.top_level(default),
                (Some(part), ..) => part.clone(),
                (None, "optional", _) => Val::null(value.at),
                (None, ..) => return Err(Obstacle::invalid(format!("the attribute {} is missing", quoted(&name)))),
            };
            entries.push((name, self.conform_part(&part, Some(entry.expr()))));
        }
        if let Some((key, extra)) = given.pop_first() {
            let why = format!("{} is not in the variable's type, so Terraform silently drops it", quoted(key));
            return Err(Obstacle::unknown(why).or_at(extra.at));
        }
        Ok(Val::map(value.at, entries))
    }
}
