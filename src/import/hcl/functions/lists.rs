//! Functions of lists, tuples and sets.

use std::collections::HashSet;

use super::{FunctionCall, json};
use crate::import::hcl::coerce::{boolean, indexed, items, ordered, primitives, text, whole_number};
use crate::import::hcl::operators::equal;
use crate::import::hcl::types::{Type, common_type, convert, unify};
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::{Data, Val};

/// The type that the items of a tuple, list or set take as a list or a set.
pub fn element_type(list: &Val) -> Outcome<Type> {
    match (items(list)?, list.declared()) {
        (_, Some(Type::List(element) | Type::Set(element))) => Ok(Type::clone(element)),
        (items, _) => common_type(items),
    }
}

fn is_absent_text(item: &Val) -> bool {
    item.is_null() && matches!(Type::of(item), Type::Any | Type::Text)
}

impl FunctionCall<'_> {
    pub(super) fn list_function(&self) -> Outcome<Option<Val>> {
        Ok(Some(match (self.name, self.arguments) {
            ("element", [list, index]) => self.element(indexed(list)?, whole_number(index)?)?,
            ("slice", [list, start, end]) => self.slice(list, whole_number(start)?, whole_number(end)?)?,
            ("reverse", [list]) => self.like(list, ordered(list)?.iter().rev().cloned()),
            ("one", [list]) => self.one(list)?,
            ("index", [list, wanted]) => {
                let position = self.position(indexed(list)?, wanted)?;
                Val::count(self.at, position.ok_or_else(|| self.fails("finds no such item"))?)
            }
            ("contains", [list, wanted]) => self.boolean(self.position(items(list)?, wanted)?.is_some()),
            ("distinct", [list]) => {
                let list = convert(list, &Type::List(element_type(list)?.into()))?;
                self.like(&list, json::distinct(list.items())?)
            }
            ("compact", [list]) => {
                let texts = self.texts(primitives(list, &Type::Text)?.iter().filter(|item| !is_absent_text(item)))?;
                self.list(Type::Text, texts.into_iter().filter(|item| !item.is_blank()))
            }
            ("sort", [list]) => {
                let mut texts = self.texts(primitives(list, &Type::Text)?.iter())?;
                texts.sort_by_cached_key(Val::as_text);
                self.list(Type::Text, texts)
            }
            ("alltrue", [list]) => self.boolean(!self.booleans(list)?.contains(&false)),
            ("anytrue", [list]) => self.boolean(self.booleans(list)?.contains(&true)),
            ("concat", [_, ..]) => self.concat()?,
            ("coalescelist", [_, ..]) => self.coalescelist()?,
            ("flatten", [list]) => Val::list(self.at, self.flatten(ordered(list)?)?),
            ("setunion" | "setintersection", [_, ..]) | ("setsubtract", [_, _]) => self.set_operation()?,
            ("setproduct", [_, _, ..]) => self.setproduct()?,
            _ => return Ok(None),
        }))
    }

    /// Items from `source`: a tuple if that is one, and otherwise a list.
    fn like(&self, source: &Val, items: impl IntoIterator<Item = Val>) -> Val {
        match source.declared() {
            Some(Type::List(element) | Type::Set(element)) => self.list(Type::clone(element), items),
            _ => Val::list(self.at, items),
        }
    }

    fn texts<'v>(&self, items: impl Iterator<Item = &'v Val>) -> Outcome<Vec<Val>> {
        items
            .map(
                |item| {
                    if item.is_null() { Err(self.unsure("with a null")) } else { Ok(Val::text(item.at, text(item)?)) }
                },
            )
            .collect()
    }

    fn booleans(&self, list: &Val) -> Outcome<Vec<bool>> {
        primitives(list, &Type::Bool)?
            .iter()
            .map(|item| if item.is_null() { Err(self.unsure("with a null")) } else { boolean(item) })
            .collect()
    }

    fn element(&self, items: &[Val], index: i64) -> Outcome {
        // Only new versions count a negative index from the end.
        let index = usize::try_from(index).map_err(|_| self.unsure("with a negative index"))?;
        let index = index.checked_rem(items.len()).ok_or_else(|| self.fails("is given an empty list"))?;
        Ok(items[index].clone())
    }

    fn slice(&self, list: &Val, start: i64, end: i64) -> Outcome {
        let part = match (usize::try_from(start), usize::try_from(end)) {
            (Ok(start), Ok(end)) => indexed(list)?.get(start..end),
            _ => None,
        };
        Ok(self.like(list, part.ok_or_else(|| self.fails("reaches outside the list"))?.to_vec()))
    }

    fn one(&self, list: &Val) -> Outcome {
        match items(list)? {
            [] => convert(&Val::null(self.at), &element_type(list)?),
            [only] => Ok(only.clone()),
            _ => Err(self.fails("is given several items")),
        }
    }

    fn position(&self, items: &[Val], wanted: &Val) -> Outcome<Option<usize>> {
        if wanted.is_null() {
            return Err(self.unsure("with a null"));
        }
        for (index, item) in items.iter().enumerate() {
            self.budget.spend(self.at, wanted.size().units)?;
            if equal(item, wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Lists alone give a list, of one type. With a tuple among them, nothing is converted.
    fn concat(&self) -> Outcome {
        let all = self.arguments.iter().map(indexed).collect::<Outcome<Vec<_>>>()?.concat();
        let joined = Val::list(self.at, all);
        if self.arguments.iter().any(|list| list.declared().is_none()) {
            return Ok(joined);
        }
        convert(&joined, &common_type(self.arguments)?)
    }

    fn coalescelist(&self) -> Outcome {
        if self.arguments.iter().any(Val::is_null) {
            return Err(self.unsure("with a null"));
        }
        for list in self.arguments {
            indexed(list)?;
        }
        self.arguments.iter().find(|list| !list.is_blank()).cloned().ok_or_else(|| self.fails("finds no items"))
    }

    fn flatten(&self, items: &[Val]) -> Outcome<Vec<Val>> {
        let mut flat = Vec::new();
        for item in items {
            match &item.data {
                Data::List(_) => flat.extend(self.flatten(ordered(item)?)?),
                Data::Unresolved(obstacle) => return Err(Obstacle::clone(obstacle)),
                Data::Null if !Type::of(item).is_primitive() => return Err(self.unsure("with a null")),
                _ => flat.push(item.clone()),
            }
        }
        Ok(flat)
    }

    fn set_operation(&self) -> Outcome {
        let mut sets = Vec::new();
        for list in self.arguments {
            sets.push(convert(list, &Type::Set(element_type(list)?.into()))?);
        }
        let mut elements = sets.iter().map(element_type).collect::<Outcome<Vec<_>>>()?;
        elements.retain(|element| *element != Type::Any);
        let common = Type::Set(unify(&elements)?.into());
        let mut result = convert(&sets[0], &common)?.items().to_vec();
        for set in &sets[1..] {
            let set = convert(set, &common)?;
            if self.name == "setunion" {
                result.extend_from_slice(set.items());
                continue;
            }
            self.budget.spend(self.at, sets[0].size().units)?;
            let members: HashSet<_> = set.items().iter().map(json::identity).collect::<Outcome<_>>()?;
            let keeps_members = self.name == "setintersection";
            result
                .retain(|item| json::identity(item).is_ok_and(|identity| members.contains(&identity) == keeps_members));
        }
        convert(&Val::list(self.at, result), &common)
    }

    fn setproduct(&self) -> Outcome {
        let mut rows = vec![Vec::new()];
        let mut types = Vec::new();
        for list in self.arguments {
            let element = element_type(list)?;
            let list = convert(list, &Type::List(element.clone().into()))?;
            types.push(element);
            self.budget.spend(self.at, rows.len() * list.size().units * types.len())?;
            let longer = |row: &Vec<Val>| {
                list.items().iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()).collect::<Vec<_>>()
            };
            rows = rows.iter().flat_map(longer).collect();
        }
        let row_type = Type::Tuple(types.into());
        let product = self.list(row_type.clone(), rows.into_iter().map(|row| Val::list(self.at, row)));
        self.budget.spend(self.at, product.size().units)?;
        if self.arguments.iter().any(|list| matches!(list.declared(), Some(Type::Set(_)))) {
            return convert(&product, &Type::Set(row_type.into()));
        }
        Ok(product)
    }
}
