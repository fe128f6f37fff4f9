//! Terraform's functions for lists, sets and maps, and those that accept any type.

use std::collections::{BTreeMap, HashSet};

use super::FunctionCall;
use super::strings::graphemes;
use crate::import::hcl::convert::*;
use crate::import::obstacle::Obstacle;
use crate::import::value::{Data, Entries, Evaluated, Val, ValueType};

fn is_null_string(item: &Val) -> bool {
    item.is_null() && matches!(ValueType::of(item), ValueType::Any | ValueType::Text)
}

impl FunctionCall<'_> {
    pub(super) fn collection_function(&self) -> Evaluated<Option<Val>> {
        Ok(Some(match (self.name, self.arguments) {
            ("element", [list, index]) => self.element(indexed(list)?, whole_number(index)?)?,
            ("slice", [list, start, end]) => self.slice(list, whole_number(start)?, whole_number(end)?)?,
            ("reverse", [list]) => self.sequence_like(list, ordered(list)?.iter().rev().cloned()),
            ("one", [list]) => self.one(list)?,
            ("index", [list, wanted]) => {
                let position = self.position(indexed(list)?, wanted)?;
                Val::count(self.at, position.ok_or_else(|| self.fails("did not find the item in the list"))?)
            }
            ("contains", [list, wanted]) => self.boolean(self.position(items(list)?, wanted)?.is_some()),
            ("distinct", [list]) => {
                let list = to_list(list)?;
                self.sequence_like(&list, distinct(list.items())?)
            }
            ("compact", [list]) => {
                let texts =
                    self.texts(primitives(list, &ValueType::Text)?.iter().filter(|item| !is_null_string(item)))?;
                self.list(ValueType::Text, texts.into_iter().filter(|item| !item.is_blank()))
            }
            ("sort", [list]) => {
                let mut texts = self.texts(primitives(list, &ValueType::Text)?.iter())?;
                texts.sort_by_cached_key(Val::as_text);
                self.list(ValueType::Text, texts)
            }
            ("alltrue", [list]) => self.boolean(!self.booleans(list)?.contains(&false)),
            ("anytrue", [list]) => self.boolean(self.booleans(list)?.contains(&true)),
            ("concat", [_, ..]) => self.concat()?,
            ("coalescelist", [_, ..]) => self.coalescelist()?,
            ("flatten", [list]) => Val::list(self.at, self.flatten(ordered(list)?)?),
            ("setunion" | "setintersection", [_, ..]) | ("setsubtract", [_, _]) => self.set_operation()?,
            ("setproduct", [_, _, ..]) => self.setproduct()?,
            ("length", [value]) => Val::count(self.at, self.length(value)?),
            ("lookup", [map, key]) => self.lookup(map, &text(key)?, None)?,
            ("lookup", [map, key, default]) => self.lookup(map, &text(key)?, Some(default))?,
            ("keys", [map]) => {
                let keys = attributes(map)?.into_iter().map(|(key, entry)| Val::text(entry.at, key));
                if map.declared().is_some() { self.list(ValueType::Text, keys) } else { Val::list(self.at, keys) }
            }
            ("values", [map]) => match (attributes(map)?.into_values().cloned(), map.declared()) {
                (values, Some(ValueType::Map(element))) => self.list(ValueType::clone(element), values),
                (values, _) => Val::list(self.at, values),
            },
            ("merge", _) => self.merge()?,
            ("zipmap", [keys, values]) => self.zipmap(primitives(keys, &ValueType::Text)?, values)?,
            ("coalesce", [_, ..]) => self.coalesce()?,
            ("tostring", [value]) => self.cast(value, ValueType::Text)?,
            ("tonumber", [value]) => self.cast(value, ValueType::Number)?,
            ("tobool", [value]) => self.cast(value, ValueType::Bool)?,
            ("tolist", [null]) if null.is_null() => self.cast(null, ValueType::List(ValueType::Any.into()))?,
            ("toset", [null]) if null.is_null() => self.cast(null, ValueType::Set(ValueType::Any.into()))?,
            ("tomap", [null]) if null.is_null() => self.cast(null, ValueType::Map(ValueType::Any.into()))?,
            ("tolist", [list]) => to_list(list)?,
            ("toset", [list]) => to_set(list)?,
            ("tomap", [map]) if map.declared().is_some() && matches!(map.data, Data::Map(_)) => map.clone(),
            ("tomap", [map]) => to_map(map)?,
            _ => return Ok(None),
        }))
    }

    /// Returns `items` as a tuple if `source` is a tuple. Otherwise returns them as a list with the same element type
    /// as `source`.
    fn sequence_like(&self, source: &Val, items: impl IntoIterator<Item = Val>) -> Val {
        match source.declared() {
            Some(ValueType::List(element) | ValueType::Set(element)) => self.list(ValueType::clone(element), items),
            _ => Val::list(self.at, items),
        }
    }

    fn texts<'v>(&self, items: impl Iterator<Item = &'v Val>) -> Evaluated<Vec<Val>> {
        items.map(|item| Ok(Val::text(item.at, text(self.not_null(item)?)?))).collect()
    }

    fn booleans(&self, list: &Val) -> Evaluated<Vec<bool>> {
        primitives(list, &ValueType::Bool)?.iter().map(|item| boolean(self.not_null(item)?)).collect()
    }

    fn element(&self, items: &[Val], index: i64) -> Evaluated {
        // Only newer Terraform versions count a negative index from the end, so the result depends on the version.
        let index = usize::try_from(index).map_err(|_| self.unsure("with a negative index"))?;
        let index = index.checked_rem(items.len()).ok_or_else(|| self.fails("was called with an empty list"))?;
        Ok(items[index].clone())
    }

    fn slice(&self, list: &Val, start: i64, end: i64) -> Evaluated {
        let part = match (usize::try_from(start), usize::try_from(end)) {
            (Ok(start), Ok(end)) => indexed(list)?.get(start..end),
            _ => None,
        };
        Ok(self
            .sequence_like(list, part.ok_or_else(|| self.fails("was called with an index outside the list"))?.to_vec()))
    }

    fn one(&self, list: &Val) -> Evaluated {
        match items(list)? {
            [] => convert(&Val::null(self.at), &element_type(list)?),
            [only] => Ok(only.clone()),
            _ => Err(self.fails("was called with more than one item")),
        }
    }

    fn position(&self, items: &[Val], wanted: &Val) -> Evaluated<Option<usize>> {
        self.not_null(wanted)?;
        for (index, item) in items.iter().enumerate() {
            self.budget.spend(self.at, wanted.size().units)?;
            if equal(item, wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Implements `concat`. If all arguments are lists, the items are converted to a common type. If any argument is a
    /// tuple, the result is a tuple and nothing is converted.
    fn concat(&self) -> Evaluated {
        let all = self.arguments.iter().map(indexed).collect::<Evaluated<Vec<_>>>()?.concat();
        let joined = Val::list(self.at, all);
        if self.arguments.iter().any(|list| list.declared().is_none()) {
            return Ok(joined);
        }
        convert(&joined, &common_type(self.arguments)?)
    }

    fn coalescelist(&self) -> Evaluated {
        if self.arguments.iter().any(Val::is_null) {
            return Err(self.unsure("with a null"));
        }
        for list in self.arguments {
            indexed(list)?;
        }
        self.arguments
            .iter()
            .find(|list| !list.is_blank())
            .cloned()
            .ok_or_else(|| self.fails("was called with only empty lists"))
    }

    fn flatten(&self, items: &[Val]) -> Evaluated<Vec<Val>> {
        let mut flat = Vec::new();
        for item in items {
            match &item.data {
                Data::List(_) => flat.extend(self.flatten(ordered(item)?)?),
                Data::Unresolved(obstacle) => return Err(Obstacle::clone(obstacle)),
                Data::Null if !ValueType::of(item).is_primitive() => return Err(self.unsure("with a null")),
                _ => flat.push(item.clone()),
            }
        }
        Ok(flat)
    }

    fn set_operation(&self) -> Evaluated {
        let sets: Vec<_> = self.arguments.iter().map(to_set).collect::<Evaluated<_>>()?;
        let mut elements = sets.iter().map(element_type).collect::<Evaluated<Vec<_>>>()?;
        elements.retain(|element| *element != ValueType::Any);
        let common = ValueType::Set(unify(&elements)?.into());
        let mut result = convert(&sets[0], &common)?.items().to_vec();
        for set in &sets[1..] {
            let set = convert(set, &common)?;
            if self.name == "setunion" {
                result.extend_from_slice(set.items());
                continue;
            }
            self.budget.spend(self.at, sets[0].size().units)?;
            let members: HashSet<_> = set.items().iter().map(identity).collect::<Evaluated<_>>()?;
            let keeps_members = self.name == "setintersection";
            result.retain(|item| identity(item).is_ok_and(|identity| members.contains(&identity) == keeps_members));
        }
        convert(&Val::list(self.at, result), &common)
    }

    fn setproduct(&self) -> Evaluated {
        let mut rows = vec![Vec::new()];
        let mut types = Vec::new();
        for list in self.arguments {
            types.push(element_type(list)?);
            let list = to_list(list)?;
            self.budget.spend(self.at, rows.len() * list.size().units * types.len())?;
            let longer = |row: &Vec<Val>| {
                list.items().iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()).collect::<Vec<_>>()
            };
            rows = rows.iter().flat_map(longer).collect();
        }
        let row_type = ValueType::Tuple(types.into());
        let product = self.list(row_type.clone(), rows.into_iter().map(|row| Val::list(self.at, row)));
        self.budget.spend(self.at, product.size().units)?;
        if self.arguments.iter().any(|list| matches!(list.declared(), Some(ValueType::Set(_)))) {
            return convert(&product, &ValueType::Set(row_type.into()));
        }
        Ok(product)
    }

    /// Implements conversions such as `tostring`. In Terraform a null can have a type, which may make the conversion
    /// fail. So converting a typed null to a different type gives an unresolved result.
    fn cast(&self, value: &Val, to: ValueType) -> Evaluated {
        if value.is_null() && value.declared().is_some_and(|declared| *declared != to) {
            return Err(self.unsure("for a null of a different type"));
        }
        if let Data::Resource(_) = value.data { Err(type_error(value, "a value")) } else { convert(value, &to) }
    }

    fn length(&self, value: &Val) -> Evaluated<usize> {
        match &value.data {
            Data::Text(text) => Ok(graphemes(text)?.len()),
            Data::List(items) => Ok(items.len()),
            Data::Map(entries) => {
                self.budget.spend(self.at, entries.len())?;
                Ok(attributes(value)?.len())
            }
            _ => Err(type_error(value, "text or a collection")),
        }
    }

    fn lookup(&self, map: &Val, key: &str, default: Option<&Val>) -> Evaluated {
        if !matches!(map.data, Data::Map(_)) {
            return Err(type_error(map, "a map"));
        }
        // For a typed map, Terraform converts the default to the map's element type. That conversion must succeed even
        // if the key is found.
        let default = match (default, map.declared()) {
            (Some(default), Some(ValueType::Map(element))) => Some(self.as_element(default, element)?),
            _ => default.cloned(),
        };
        map.entry(key).cloned().or(default).ok_or_else(|| self.fails("did not find the key, and has no default"))
    }

    fn as_element(&self, default: &Val, element: &ValueType) -> Evaluated {
        self.budget.spend(self.at, default.size().units + element.size().units)?;
        let own = ValueType::of(default);
        let is_scalar = element.is_primitive() && !default.is_null();
        if let Some(obstacle) = element.obstacle() {
            Err(obstacle)
        } else if is_scalar
            || own == ValueType::Any
            || *element == ValueType::Any
            || unify(&[own, element.clone()])? == *element
        {
            convert(default, element)
        } else {
            Err(self.unsure("with a default whose type differs from the map's values"))
        }
    }

    /// Implements `merge`. The result is a map if all arguments are maps of the same type, and otherwise an object.
    fn merge(&self) -> Evaluated {
        let types: Vec<_> = self.arguments.iter().map(ValueType::of).collect();
        let mut later_keys = HashSet::new();
        let mut parts = Vec::new();
        for (map, its_type) in self.arguments.iter().zip(&types).rev() {
            match (&map.data, its_type) {
                (Data::Map(_), _) | (Data::Null, ValueType::Any | ValueType::Map(_) | ValueType::Object(_)) => {}
                _ => return Err(map.obstacle().unwrap_or_else(|| self.unsure("with an argument that is not a map"))),
            }
            // A later argument overrides the keys of an earlier one. But if a single argument repeats a key, keep both
            // entries, so that the importer can report the repetition.
            parts.push(map.entries().iter().filter(|(key, _)| !later_keys.contains(key)).cloned().collect::<Entries>());
            later_keys.extend(map.entries().iter().map(|(key, _)| key));
        }
        let merged = Val::map(self.at, parts.into_iter().rev().flatten());
        match types.first() {
            Some(first @ ValueType::Map(_)) if types.iter().all(|other| other == first) => {
                Ok(merged.typed(first.clone()))
            }
            Some(ValueType::Object(_)) if self.arguments.iter().all(Val::is_null) => {
                Err(self.unsure("with only null arguments"))
            }
            _ => Ok(merged),
        }
    }

    fn zipmap(&self, keys: &[Val], values: &Val) -> Evaluated {
        if keys.iter().any(Val::is_null) {
            return Err(self.unsure("with a null"));
        }
        if keys.len() != indexed(values)?.len() {
            return Err(self.fails("needs lists of the same length"));
        }
        let entries = keys.iter().zip(values.items()).map(|(key, value)| Ok((text(key)?, value.clone())));
        let zipped = Val::map(self.at, entries.collect::<Evaluated<BTreeMap<_, _>>>()?);
        match values.declared() {
            Some(ValueType::List(element)) => Ok(zipped.typed(ValueType::Map(element.clone()))),
            _ => Ok(zipped),
        }
    }

    fn coalesce(&self) -> Evaluated {
        let typed: Vec<_> = self.arguments.iter().filter(|value| ValueType::of(value) != ValueType::Any).collect();
        let common = if let [only] = typed[..] { ValueType::of(only) } else { common_type(self.arguments)? };
        let is_set = |value: &&Val| !value.is_null() && value.as_text().is_none_or(|text| !text.is_empty());
        convert(
            self.arguments
                .iter()
                .find(is_set)
                .ok_or_else(|| self.fails("was called with only null or empty values"))?,
            &common,
        )
    }
}
