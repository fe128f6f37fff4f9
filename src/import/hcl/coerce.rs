//! Takes a value as what an operator or a function needs, by Terraform's own conversions.

use std::collections::BTreeMap;

use icu_normalizer::ComposingNormalizerBorrowed;

use super::numbers;
use super::types::Type;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::{Data, Val};

/// Terraform keeps all text in NFC, so that is the prefix which S3 has.
pub fn normalised(text: &str) -> String {
    if text.is_ascii() { text.into() } else { ComposingNormalizerBorrowed::new_nfc().normalize(text).into_owned() }
}

/// Why `value` cannot serve: it is unresolved, or else it is surely not what is `wanted`.
pub fn unfit(value: &Val, wanted: &str) -> Obstacle {
    value.obstacle().unwrap_or_else(|| Obstacle::invalid(format!("{wanted} is needed here")))
}

pub fn text(value: &Val) -> Outcome<String> {
    value.as_text().ok_or_else(|| unfit(value, "text"))
}

pub fn boolean(value: &Val) -> Outcome<bool> {
    match &value.data {
        Data::Bool(boolean) => Ok(*boolean),
        Data::Text(text) if matches!(&**text, "true" | "1") => Ok(true),
        Data::Text(text) if matches!(&**text, "false" | "0") => Ok(false),
        _ => Err(unfit(value, "true or false")),
    }
}

pub fn number(value: &Val) -> Outcome<f64> {
    match &value.data {
        Data::Number(number) => Ok(*number),
        Data::Text(text) => numbers::parse(text),
        _ => Err(unfit(value, "a number")),
    }
}

pub fn whole_number(value: &Val) -> Outcome<i64> {
    let number = number(value)?;
    if number.fract() == 0.0 {
        Ok(number as i64)
    } else {
        Err(Obstacle::unsure("a fraction where a whole number belongs"))
    }
}

/// The items of a tuple, list or set, in no sure order.
pub fn items(value: &Val) -> Outcome<&[Val]> {
    if let Data::List(items) = &value.data { Ok(items) } else { Err(unfit(value, "a list")) }
}

/// Terraform sorts a set of text, numbers or booleans. It promises no order for any other.
pub fn ordered(value: &Val) -> Outcome<&[Val]> {
    match (items(value)?, value.declared()) {
        ([_, _, ..], Some(Type::Set(element))) if !element.is_primitive() => Err(Obstacle::unsure("this set's order")),
        (items, _) => Ok(items),
    }
}

/// The items, for a function that takes a list of one primitive type. Even an empty list must be able to convert.
pub fn primitives<'v>(value: &'v Val, wanted: &Type) -> Outcome<&'v [Val]> {
    let converts = |own: &Type| {
        own == wanted || matches!(own, Type::Any | Type::Text) || own.is_primitive() && *wanted == Type::Text
    };
    match value.declared() {
        Some(Type::List(own) | Type::Set(own)) if !converts(own) => {
            Err(own.obstacle().unwrap_or_else(|| Obstacle::unsure("a list of another type")))
        }
        _ => ordered(value),
    }
}

/// The items of a tuple or list, for the functions that take no set.
pub fn indexed(value: &Val) -> Outcome<&[Val]> {
    match value.declared() {
        Some(Type::Set(_)) => Err(Obstacle::unsure("a set where a list belongs")),
        _ => items(value),
    }
}

/// In key order, with the last of a repeated key.
pub fn attributes(value: &Val) -> Outcome<BTreeMap<&str, &Val>> {
    match &value.data {
        Data::Map(entries) => Ok(entries.iter().map(|(key, value)| (key.as_str(), value)).collect()),
        _ => Err(unfit(value, "a map")),
    }
}

/// The keys and values that a loop sees.
pub fn elements(value: &Val) -> Outcome<Vec<(Val, Val)>> {
    Ok(match (&value.data, value.declared()) {
        (Data::List(items), Some(Type::Set(_))) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
        (Data::List(items), _) => {
            items.iter().enumerate().map(|(index, item)| (Val::count(item.at, index), item.clone())).collect()
        }
        (Data::Map(_), _) => {
            attributes(value)?.into_iter().map(|(key, entry)| (Val::text(entry.at, key), entry.clone())).collect()
        }
        _ => return Err(unfit(value, "a list or a map")),
    })
}
