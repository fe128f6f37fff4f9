//! What a variable's `type` does to its value.

use hcl_edit::expr::{Expression, Object, ObjectKey};

use super::convert::{attributes, common_type, convert, items, ordered};
use super::evaluate::Evaluator;
use crate::document::quoted;
use crate::import::obstacle::Obstacle;
use crate::import::value::{Data, Entries, Evaluated, Type, Val};

/// A type such as `list(string)` as its word and its arguments. Terraform 0.11 put the word in quotes.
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

pub fn declared_type(constraint: &Expression) -> Type {
    let (word, arguments) = word_and_arguments(constraint);
    let inner = || arguments.first().map_or(Type::Any, |inner| declared_type(inner));
    match (word, &arguments[..]) {
        ("any", []) => Type::Any,
        ("string", []) => Type::Text,
        ("number", []) => Type::Number,
        ("bool", []) => Type::Bool,
        ("optional", _) => inner(),
        ("list", _) => Type::List(inner().into()),
        ("set", _) => Type::Set(inner().into()),
        ("map", _) => Type::Map(inner().into()),
        ("tuple", [Expression::Array(items)]) => Type::Tuple(items.iter().map(declared_type).collect()),
        ("object", [Expression::Object(attributes)]) => {
            Type::object(attributes.iter().map(|(key, entry)| (attribute_name(key), declared_type(entry.expr()))))
        }
        _ => Type::Unknown(Obstacle::unsure("this variable's type").into()),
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
            (_, "tuple", _) => Err(Obstacle::invalid("the tuple has another length")),
            _ => convert(value, &wanted),
        };
        conformed.map_err(|obstacle| obstacle.placed(value.at))
    }

    /// A part that does not fit is an error only where the table needs it.
    fn conform_part(&mut self, part: &Val, constraint: Option<&'a Expression>) -> Val {
        match constraint {
            Some(constraint) => {
                self.conform(part, constraint).unwrap_or_else(|obstacle| Val::blocked(part.at, obstacle))
            }
            None => part.clone(),
        }
    }

    fn conform_collection(&mut self, value: &Val, wanted: Type, inner: Option<&'a Expression>) -> Evaluated {
        let at = value.at;
        let parts = if let Type::Map(_) = wanted {
            attributes(value)?;
            Val::map(at, value.entries().iter().map(|(key, entry)| (key.clone(), self.conform_part(entry, inner))))
        } else {
            let items = if let Type::Set(_) = wanted { items(value)? } else { ordered(value)? };
            Val::list(at, items.iter().map(|item| self.conform_part(item, inner)))
        };
        self.budget().spend(at, parts.size().units)?;
        if !wanted.has_any() || parts.is_blank() {
            return convert(&parts, &wanted);
        }
        let resolved = match wanted {
            Type::Map(_) => Type::Map(common_type(attributes(&parts)?.into_values())?.into()),
            Type::Set(_) => Type::Set(common_type(parts.items())?.into()),
            _ => Type::List(common_type(parts.items())?.into()),
        };
        convert(&parts, &resolved)
    }

    fn conform_object(&mut self, value: &Val, declared: &'a Object) -> Evaluated {
        let mut given = attributes(value)?;
        let mut entries = Entries::new();
        for (key, entry) in declared {
            let name = attribute_name(key);
            let (word, arguments) = word_and_arguments(entry.expr());
            let part = match (given.remove(name.as_str()), word, &arguments[..]) {
                (part, "optional", [_, default]) if part.is_none_or(Val::is_null) => self.whole(default),
                (Some(part), ..) => part.clone(),
                (None, "optional", _) => Val::null(value.at),
                (None, ..) => return Err(Obstacle::invalid(format!("the attribute {} is missing", quoted(&name)))),
            };
            entries.push((name, self.conform_part(&part, Some(entry.expr()))));
        }
        if let Some((key, extra)) = given.pop_first() {
            let why = format!("{} is not in the variable's type, so Terraform drops it in silence", quoted(key));
            return Err(Obstacle::unknown(why).placed(extra.at));
        }
        Ok(Val::map(value.at, entries))
    }
}
