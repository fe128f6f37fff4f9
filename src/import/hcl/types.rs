//! Terraform's types. They change values: beside text, `1` becomes `"1"`, and beside a set, a list loses its order.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::coerce::{attributes, boolean, items, number, ordered, text};
use super::functions::json;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::{Data, Entries, Extent, Val};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Of a bare `null`, and of the items of an empty list that was given no other.
    Any,
    Text,
    Number,
    Bool,
    List(Rc<Type>),
    Set(Rc<Type>),
    Map(Rc<Type>),
    Tuple(Rc<[Type]>),
    Object(Rc<BTreeMap<String, Type>>),
    /// Of a value that is not resolved.
    Unknown(Rc<Obstacle>),
}

impl Type {
    pub fn of(value: &Val) -> Self {
        if let Some(declared) = value.declared() {
            return declared.clone();
        }
        match &value.data {
            Data::Null => Self::Any,
            Data::Bool(_) => Self::Bool,
            Data::Number(_) | Data::Inexact(_) => Self::Number,
            Data::Text(_) | Data::Retyped(..) => Self::Text,
            Data::List(items) => Self::Tuple(items.iter().map(Self::of).collect()),
            Data::Map(entries) => Self::object(entries.iter().map(|(key, value)| (key.clone(), Self::of(value)))),
            Data::Resource(_) => {
                Self::Unknown(Obstacle::unknown("a resource's type is known only to Terraform").into())
            }
            Data::Unresolved(obstacle) => Self::Unknown(obstacle.clone()),
        }
    }

    pub fn object(attributes: impl IntoIterator<Item = (String, Type)>) -> Self {
        Self::Object(Rc::new(attributes.into_iter().collect()))
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Text | Self::Number | Self::Bool)
    }

    fn parts(&self) -> Vec<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => vec![element],
            Self::Tuple(items) => items.iter().collect(),
            Self::Object(attributes) => attributes.values().collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_any(&self) -> bool {
        *self == Self::Any || self.parts().into_iter().any(Self::has_any)
    }

    /// What keeps a part of this type from being known.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self {
            Self::Unknown(obstacle) => Some(Obstacle::clone(obstacle)),
            _ => self.parts().into_iter().find_map(Self::obstacle),
        }
    }

    pub fn size(&self) -> Extent {
        match self {
            Self::Object(attributes) => {
                attributes.iter().fold(Extent::LEAF, |size, (key, part)| size.holding(key, part.size()))
            }
            _ => self.parts().into_iter().fold(Extent::LEAF, |size, part| size.holding("", part.size())),
        }
    }
}

/// The type that Terraform gives to values that must share one. It finds more than this does, so none is no failure.
pub fn unify(types: &[Type]) -> Outcome<Type> {
    let Some(first) = types.first() else { return Ok(Type::Any) };
    let all = |test: fn(&Type) -> bool| types.iter().all(test);
    if types.iter().all(|other| other == first) {
        return Ok(first.clone());
    }
    if let Some(unknown) = types.iter().find(|each| matches!(each, Type::Unknown(_))) {
        return Ok(unknown.clone());
    }
    let unified = if all(|each| each.is_primitive() || *each == Type::Any) {
        unify_primitives(types)
    } else if types.iter().all(|other| same_shape(first, other)) {
        Some(unify_parts(types)?)
    } else if all(|each| matches!(each, Type::Object(_) | Type::Map(_))) {
        Some(Type::Map(unify_elements(types)?.into()))
    } else if all(|each| matches!(each, Type::Tuple(_) | Type::List(_))) {
        Some(Type::List(unify_elements(types)?.into()))
    } else if all(|each| matches!(each, Type::Set(_))) {
        Some(Type::Set(unify_elements(types)?.into()))
    } else if let [set @ Type::Set(element), Type::Tuple(items)] | [Type::Tuple(items), set @ Type::Set(element)] =
        types
        && items.iter().all(|item| item == &**element)
    {
        Some(set.clone())
    } else {
        None
    };
    unified.ok_or_else(|| Obstacle::unsure("the type that these values take together"))
}

fn unify_primitives(types: &[Type]) -> Option<Type> {
    match (types.contains(&Type::Text), types.contains(&Type::Number), types.contains(&Type::Bool)) {
        (true, _, _) => Some(Type::Text),
        (false, true, false) => Some(Type::Number),
        (false, false, true) => Some(Type::Bool),
        _ => None,
    }
}

fn same_shape(one: &Type, other: &Type) -> bool {
    match (one, other) {
        (Type::Tuple(one), Type::Tuple(other)) => one.len() == other.len(),
        (Type::Object(one), Type::Object(other)) => one.keys().eq(other.keys()),
        _ => false,
    }
}

/// Tuples of one length place by place, and objects with the same keys key by key.
fn unify_parts(types: &[Type]) -> Outcome<Type> {
    let rows: Vec<_> = types.iter().map(Type::parts).collect();
    let column = |index| unify(&rows.iter().map(|row: &Vec<&Type>| Type::clone(row[index])).collect::<Vec<_>>());
    let parts: Vec<_> = (0..rows[0].len()).map(column).collect::<Outcome<_>>()?;
    Ok(match &types[0] {
        Type::Object(attributes) => Type::object(attributes.keys().cloned().zip(parts)),
        _ => Type::Tuple(parts.into()),
    })
}

/// Terraform first makes one collection of the tuples or objects, and then unifies the collections.
fn unify_elements(types: &[Type]) -> Outcome<Type> {
    let (literals, collections): (Vec<_>, Vec<_>) =
        types.iter().partition(|each| matches!(each, Type::Tuple(_) | Type::Object(_)));
    let parts = |types: Vec<&Type>| types.into_iter().flat_map(Type::parts).cloned().collect::<Vec<_>>();
    let mut elements = parts(collections);
    elements.push(unify(&parts(literals))?);
    elements.retain(|element| *element != Type::Any);
    unify(&elements)
}

pub fn common_type<'v>(values: impl IntoIterator<Item = &'v Val>) -> Outcome<Type> {
    unify(&values.into_iter().map(Type::of).collect::<Vec<_>>())
}

/// `to` is a primitive type, or one that `unify` gave for this value.
pub fn convert(value: &Val, to: &Type) -> Outcome {
    let at = value.at;
    let each = |items: &[Val], element| items.iter().map(|item| convert(item, element)).collect::<Outcome<Vec<_>>>();
    Ok(match (&value.data, to) {
        (Data::Unresolved(_) | Data::Resource(_), _) | (_, Type::Any) | (Data::Inexact(_), Type::Number) => {
            value.clone()
        }
        (Data::Null, Type::Map(_)) if matches!(value.declared(), Some(Type::Object(_))) => {
            return Err(Obstacle::unsure("a null object as a map"));
        }
        (Data::Null, _) => Val::null(at).typed(to.clone()),
        // Nothing is preferred to text, so it stays text whatever it stands beside.
        (Data::Text(_), Type::Text | Type::Unknown(_)) => value.clone(),
        (_, Type::Unknown(obstacle)) => Val::blocked(at, Obstacle::clone(obstacle)),
        (_, Type::Text) => Val::text(at, text(value)?),
        (_, Type::Number) => Val::new(at, Data::Number(number(value)?)),
        (_, Type::Bool) => Val::boolean(at, boolean(value)?),
        (_, Type::List(element)) => Val::list(at, each(ordered(value)?, element)?).typed(to.clone()),
        (_, Type::Set(element)) => Val::list(at, set_items(each(items(value)?, element)?)?).typed(to.clone()),
        (_, Type::Tuple(types)) => {
            let items = items(value)?.iter().zip(types.iter()).map(|(item, to)| convert(item, to));
            Val::list(at, items.collect::<Outcome<Vec<_>>>()?)
        }
        (_, Type::Map(element)) => convert_entries(value, |_| element)?.typed(to.clone()),
        (_, Type::Object(types)) => convert_entries(value, |key| types.get(key).unwrap_or(&Type::Any))?,
    })
}

/// A repeated key stays repeated, so that it is still noticed. Terraform converts only its last value.
fn convert_entries<'t>(value: &Val, type_of: impl Fn(&str) -> &'t Type) -> Outcome {
    let last = attributes(value)?;
    let entries = value.entries().iter().map(|(key, entry)| {
        let is_last = last.get(key.as_str()).is_some_and(|last| std::ptr::eq(*last, entry));
        Ok((key.clone(), if is_last { convert(entry, type_of(key))? } else { entry.clone() }))
    });
    Ok(Val::map(value.at, entries.collect::<Outcome<Entries>>()?))
}

/// Without repeats, and sorted if Terraform's order is known.
fn set_items(items: Vec<Val>) -> Outcome<Vec<Val>> {
    if items.iter().any(Val::is_null) {
        return Err(Obstacle::unsure("a set with a null in it"));
    }
    let mut items = json::distinct(&items)?;
    items.sort_by(|one, other| match (&one.data, &other.data) {
        (Data::Text(one), Data::Text(other)) => one.cmp(other),
        (Data::Number(one), Data::Number(other)) => one.total_cmp(other),
        (Data::Bool(one), Data::Bool(other)) => one.cmp(other),
        _ => std::cmp::Ordering::Equal,
    });
    Ok(items)
}
