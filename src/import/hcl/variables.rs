//! Where a variable's value comes from, and what its type does to it.

use std::path::Path;

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::Body;

use super::evaluate::{Module, Scope};
use super::{files_in, is_automatic, label};
use crate::document::{self, Diagnostics, Limits};
use crate::import::Import;
use crate::import::value::{At, Entries, Kind, Val};

impl Import<'_> {
    /// In Terraform's order, so that a later entry wins. Using a default that a file beside it overrides would be a guess.
    pub(super) fn root_inputs(&mut self, folder: &Path, bodies: &[(usize, Body)], named_files: &[usize]) -> Entries {
        let bare = |name: &str| name.trim_end_matches(".json").to_owned();
        let mut automatic = files_in(folder, is_automatic);
        automatic.sort_by_key(|path| {
            !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("terraform.tfvars"))
        });
        let files: Vec<_> = automatic.iter().filter_map(|path| self.open(path)).collect();
        let unread =
            files_in(folder, |name| bare(name).ends_with(".tfvars")).into_iter().find(|path| !automatic.contains(path));
        if let (Some(path), Some((file, _)), []) = (unread, bodies.first(), named_files) {
            self.note(
                At::Bytes(*file, 0, 1),
                format!("{} is not read, so variables have their defaults", path.display()),
                "name it too, if it is in use",
            );
        }
        let constants = Module::new(&[], Vec::new(), self.fuel.clone());
        let mut inputs = Entries::new();
        for &file in files.iter().chain(named_files) {
            if self.files[file].name.ends_with(".json") {
                let mut found = Diagnostics::default();
                let root = document::parse(&self.files[file].text, Limits::TYPED, &mut found);
                self.adopt(file, &found);
                inputs.extend(root.into_iter().flat_map(|root| Val::from_node(file, &root).entries().to_vec()));
            } else if let Some(body) = self.parse_hcl(file) {
                inputs.extend(
                    body.attributes()
                        .map(|each| (each.key.to_string(), constants.value(file, &each.value, &Scope::new()))),
                );
            }
        }
        let declarations: Vec<_> =
            bodies.iter().flat_map(|(file, body)| body.get_blocks("variable").map(|block| (*file, block))).collect();
        for (name, value) in
            inputs.iter().filter(|(name, _)| declarations.iter().all(|(_, block)| label(block, 0) != name))
        {
            self.note(
                value.at,
                format!("no file here declares the variable {}", document::quoted(name)),
                "check its spelling",
            );
        }
        for (name, text) in self.variables {
            let declared = declarations.iter().copied().find(|(_, block)| label(block, 0) == name);
            let Some(file) = declared.map(|(file, _)| file).or(bodies.first().map(|(file, _)| *file)) else { continue };
            if declared.is_some()
                || bodies.iter().any(|(file, _)| self.files[*file].text.contains(&format!("var.{name}")))
            {
                self.declared.push(name.clone());
            }
            // As in Terraform, the text is an expression unless the variable is a string or has no type.
            let kind = declared.and_then(|(_, block)| block.body.get_attribute("type"));
            let parsed = kind
                .filter(|kind| kind.value.as_variable().is_none_or(|word| word.as_str() != "string"))
                .map(|_| text.parse::<Expression>());
            let at = declared.map_or(At::Bytes(file, 0, 1), |(file, block)| super::evaluate::place(file, &block.ident));
            let value = match parsed {
                None => Val::text(at, text.as_str()),
                Some(Ok(expression)) => placed(&constants.value(file, &expression, &Scope::new()), at),
                Some(Err(_)) => Val::invalid(at, format!("--var {name} is not a value of the variable's type")),
            };
            inputs.push((name.clone(), value));
        }
        inputs
    }
}

/// A value from the command line has no place of its own in any file.
fn placed(value: &Val, at: At) -> Val {
    match &value.kind {
        Kind::List(items) => Val::list(at, items.iter().map(|item| placed(item, at))),
        Kind::Map(entries) => Val::map(at, entries.iter().map(|(key, value)| (key.clone(), placed(value, at)))),
        other => Val::new(at, other.clone()),
    }
}

impl Module<'_> {
    /// Converts a value to its declared type, which fills in the defaults of `optional` attributes.
    pub(super) fn conform(&self, file: usize, value: &Val, kind: &Expression) -> Val {
        let at = value.at;
        if value.is_null() || value.is_unresolved() {
            return value.clone();
        }
        let Some(call) = kind.as_func_call() else {
            let converted = match kind.as_variable().map(|word| word.as_str()) {
                Some("string") => value.as_text().map(|text| Kind::Text(text.into())),
                Some("number") => value.as_number().map(Kind::Number),
                Some("bool") => value.as_bool().map(Kind::Bool),
                _ => return value.clone(),
            };
            return converted
                .map_or_else(|| value.or_invalid("a value of the variable's type"), |kind| Val::new(at, kind));
        };
        match (call.name.name.as_str(), call.args.get(0), &value.kind) {
            ("optional", Some(inner), _) => self.conform(file, value, inner),
            ("list", Some(inner), Kind::List(items)) => {
                Val::list(at, items.iter().map(|item| self.conform(file, item, inner)))
            }
            ("set", Some(inner), Kind::List(items)) => {
                super::functions::set(Val::list(at, items.iter().map(|item| self.conform(file, item, inner))))
            }
            ("map", Some(inner), Kind::Map(entries)) => {
                Val::map(at, entries.iter().map(|(key, each)| (key.clone(), self.conform(file, each, inner))))
            }
            ("object", Some(Expression::Object(attributes)), Kind::Map(entries)) => {
                let name = |key: &ObjectKey| {
                    key.as_ident()
                        .map(|ident| ident.to_string())
                        .or(key.as_expr().and_then(Expression::as_str).map(Into::into))
                };
                let declared: Vec<_> =
                    attributes.iter().filter_map(|(key, kind)| Some((name(key)?, kind.expr()))).collect();
                if let Some((key, extra)) = entries.iter().find(|(key, _)| declared.iter().all(|(name, _)| name != key))
                {
                    return Val::unknown(
                        extra.at,
                        format!("`{key}` is not in the variable's type, so Terraform drops it in silence"),
                    );
                }
                Val::map(
                    at,
                    declared.into_iter().map(|(name, kind)| {
                        let optional = kind.as_func_call().filter(|call| call.name.name.as_str() == "optional");
                        let default = optional
                            .and_then(|call| call.args.get(1))
                            .map(|default| self.value(file, default, &Scope::new()));
                        let given = value.get(&name).cloned().or(default).unwrap_or(Val::new(at, Kind::Null));
                        (name, self.conform(file, &given, kind))
                    }),
                )
            }
            ("tuple", ..) => value.clone(),
            _ => value.or_invalid("a value of the variable's type"),
        }
    }
}
