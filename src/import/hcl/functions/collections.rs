//! Functions of maps and objects, and those that take any type.

use std::collections::{BTreeMap, HashSet};

use super::FunctionCall;
use super::lists::element_type;
use super::strings::graphemes;
use crate::import::hcl::coerce::{attributes, indexed, primitives, text, unfit};
use crate::import::hcl::types::{Type, common_type, convert, unify};
use crate::import::obstacle::Outcome;
use crate::import::value::{Data, Entries, Val};

impl FunctionCall<'_> {
    pub(super) fn collection_function(&self) -> Outcome<Option<Val>> {
        Ok(Some(match (self.name, self.arguments) {
            ("length", [value]) => Val::count(self.at, self.length(value)?),
            ("lookup", [map, key]) => self.lookup(map, &text(key)?, None)?,
            ("lookup", [map, key, default]) => self.lookup(map, &text(key)?, Some(default))?,
            ("keys", [map]) => {
                let keys = attributes(map)?.into_iter().map(|(key, entry)| Val::text(entry.at, key));
                if map.declared().is_some() { self.list(Type::Text, keys) } else { Val::list(self.at, keys) }
            }
            ("values", [map]) => match (attributes(map)?.into_values().cloned(), map.declared()) {
                (values, Some(Type::Map(element))) => self.list(Type::clone(element), values),
                (values, _) => Val::list(self.at, values),
            },
            ("merge", _) => self.merge()?,
            ("zipmap", [keys, values]) => self.zipmap(primitives(keys, &Type::Text)?, values)?,
            ("coalesce", [_, ..]) => self.coalesce()?,
            ("tostring", [value]) => self.cast(value, Type::Text)?,
            ("tonumber", [value]) => self.cast(value, Type::Number)?,
            ("tobool", [value]) => self.cast(value, Type::Bool)?,
            ("tolist", [null]) if null.is_null() => self.cast(null, Type::List(Type::Any.into()))?,
            ("toset", [null]) if null.is_null() => self.cast(null, Type::Set(Type::Any.into()))?,
            ("tomap", [null]) if null.is_null() => self.cast(null, Type::Map(Type::Any.into()))?,
            ("tolist", [list]) => convert(list, &Type::List(element_type(list)?.into()))?,
            ("toset", [list]) => convert(list, &Type::Set(element_type(list)?.into()))?,
            ("tomap", [map]) if map.declared().is_some() && matches!(map.data, Data::Map(_)) => map.clone(),
            ("tomap", [map]) => convert(map, &Type::Map(common_type(attributes(map)?.into_values())?.into()))?,
            _ => return Ok(None),
        }))
    }

    /// A null of one type does not convert to every other.
    fn cast(&self, value: &Val, to: Type) -> Outcome {
        if value.is_null() && value.declared().is_some_and(|declared| *declared != to) {
            return Err(self.unsure("of a null of another type"));
        }
        if let Data::Resource(_) = value.data { Err(unfit(value, "a value")) } else { convert(value, &to) }
    }

    fn length(&self, value: &Val) -> Outcome<usize> {
        match &value.data {
            Data::Text(text) => Ok(graphemes(text)?.len()),
            Data::List(items) => Ok(items.len()),
            Data::Map(entries) => {
                self.budget.spend(self.at, entries.len())?;
                Ok(attributes(value)?.len())
            }
            _ => Err(unfit(value, "text or a collection")),
        }
    }

    fn lookup(&self, map: &Val, key: &str, default: Option<&Val>) -> Outcome {
        if !matches!(map.data, Data::Map(_)) {
            return Err(unfit(map, "a map"));
        }
        // A map's default takes the type of its values, and must be able to even where the key is found.
        let default = match (default, map.declared()) {
            (Some(default), Some(Type::Map(element))) => Some(self.as_element(default, element)?),
            _ => default.cloned(),
        };
        map.entry(key).cloned().or(default).ok_or_else(|| self.fails("finds no value"))
    }

    fn as_element(&self, default: &Val, element: &Type) -> Outcome {
        self.budget.spend(self.at, default.size().units + element.size().units)?;
        let own = Type::of(default);
        let is_scalar = element.is_primitive() && !default.is_null();
        if let Some(obstacle) = element.obstacle() {
            Err(obstacle)
        } else if is_scalar || own == Type::Any || *element == Type::Any || unify(&[own, element.clone()])? == *element
        {
            convert(default, element)
        } else {
            Err(self.unsure("with a default of another type"))
        }
    }

    /// Maps of one type give a map, and anything else an object.
    fn merge(&self) -> Outcome {
        let types: Vec<_> = self.arguments.iter().map(Type::of).collect();
        let mut later_keys = HashSet::new();
        let mut parts = Vec::new();
        for (map, its_type) in self.arguments.iter().zip(&types).rev() {
            match (&map.data, its_type) {
                (Data::Map(_), _) | (Data::Null, Type::Any | Type::Map(_) | Type::Object(_)) => {}
                _ => return Err(map.obstacle().unwrap_or_else(|| self.unsure("of what is no map"))),
            }
            // A key that one literal repeats stays repeated, so that it is still noticed.
            parts.push(map.entries().iter().filter(|(key, _)| !later_keys.contains(key)).cloned().collect::<Entries>());
            later_keys.extend(map.entries().iter().map(|(key, _)| key));
        }
        let merged = Val::map(self.at, parts.into_iter().rev().flatten());
        match types.first() {
            Some(first @ Type::Map(_)) if types.iter().all(|other| other == first) => Ok(merged.typed(first.clone())),
            Some(Type::Object(_)) if self.arguments.iter().all(Val::is_null) => Err(self.unsure("of nothing but null")),
            _ => Ok(merged),
        }
    }

    fn zipmap(&self, keys: &[Val], values: &Val) -> Outcome {
        if keys.iter().any(Val::is_null) {
            return Err(self.unsure("with a null"));
        }
        if keys.len() != indexed(values)?.len() {
            return Err(self.fails("needs lists of one length"));
        }
        let entries = keys.iter().zip(values.items()).map(|(key, value)| Ok((text(key)?, value.clone())));
        let zipped = Val::map(self.at, entries.collect::<Outcome<BTreeMap<_, _>>>()?);
        match values.declared() {
            Some(Type::List(element)) => Ok(zipped.typed(Type::Map(element.clone()))),
            _ => Ok(zipped),
        }
    }

    fn coalesce(&self) -> Outcome {
        let typed: Vec<_> = self.arguments.iter().filter(|value| Type::of(value) != Type::Any).collect();
        let common = if let [only] = typed[..] { Type::of(only) } else { common_type(self.arguments)? };
        let is_set = |value: &&Val| !value.is_null() && value.as_text().is_none_or(|text| !text.is_empty());
        convert(self.arguments.iter().find(is_set).ok_or_else(|| self.fails("finds no value"))?, &common)
    }
}
