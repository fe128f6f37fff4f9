//! Implements Terraform's type conversions: converting a value to the type that an operator or function needs, and
//! finding a common type for several values.

use std::collections::{BTreeMap, HashSet};

use icu_normalizer::ComposingNormalizerBorrowed;

use super::numbers;
use crate::import::obstacle::Obstacle;
use crate::import::value::{Data, Entries, Evaluated, Val, ValueType};

/// Normalizes text to Unicode NFC. Terraform does this to every string, so a deployed S3 prefix is in NFC too.
pub fn normalised(text: &str) -> String {
    if text.is_ascii() { text.into() } else { ComposingNormalizerBorrowed::new_nfc().normalize(text).into_owned() }
}

/// Explains why `value` cannot be used as `wanted`: either the value is unresolved, or it has the wrong type.
pub fn type_error(value: &Val, wanted: &str) -> Obstacle {
    value.obstacle().unwrap_or_else(|| Obstacle::invalid(format!("expected {wanted}")))
}

pub fn text(value: &Val) -> Evaluated<String> {
    value.as_text().ok_or_else(|| type_error(value, "text"))
}

pub fn boolean(value: &Val) -> Evaluated<bool> {
    match &value.data {
        Data::Bool(boolean) => Ok(*boolean),
        Data::Text(text) if matches!(&**text, "true" | "1") => Ok(true),
        Data::Text(text) if matches!(&**text, "false" | "0") => Ok(false),
        _ => Err(type_error(value, "true or false")),
    }
}

pub fn number(value: &Val) -> Evaluated<f64> {
    match &value.data {
        Data::Number(number) => Ok(*number),
        Data::Text(text) => numbers::parse(text),
        _ => Err(type_error(value, "a number")),
    }
}

pub fn whole_number(value: &Val) -> Evaluated<i64> {
    let number = number(value)?;
    if number.fract() != 0.0 {
        return Err(Obstacle::unsure("the result of using a fraction where a whole number is expected"));
    }
    Ok(number as i64)
}

/// Returns the items of a tuple, list or set. Their order may differ from Terraform's; use `ordered` if order matters.
pub fn items(value: &Val) -> Evaluated<&[Val]> {
    if let Data::List(items) = &value.data { Ok(items) } else { Err(type_error(value, "a list")) }
}

/// Returns a collection's items in Terraform's order. Terraform sorts a set of strings, numbers or booleans. It
/// guarantees no order for other sets, such as a set of objects, so this fails if such a set has several items.
pub fn ordered(value: &Val) -> Evaluated<&[Val]> {
    match (items(value)?, value.declared()) {
        ([_, _, ..], Some(ValueType::Set(element))) if !element.is_primitive() => {
            Err(Obstacle::unsure("this set's order"))
        }
        (items, _) => Ok(items),
    }
}

/// Returns a list's items, after checking that its declared item type can convert to the primitive type `wanted`. For
/// example, `join` needs strings. As in Terraform, the check applies even to an empty list.
pub fn primitives<'v>(value: &'v Val, wanted: &ValueType) -> Evaluated<&'v [Val]> {
    let converts = |own: &ValueType| {
        own == wanted
            || matches!(own, ValueType::Any | ValueType::Text)
            || own.is_primitive() && *wanted == ValueType::Text
    };
    match value.declared() {
        Some(ValueType::List(own) | ValueType::Set(own)) if !converts(own) => Err(own
            .obstacle()
            .unwrap_or_else(|| Obstacle::unsure("how this list converts to the required element type"))),
        _ => ordered(value),
    }
}

/// Returns the items of a tuple or list, and fails on a set. Used by the Terraform functions that do not accept sets.
pub fn indexed(value: &Val) -> Evaluated<&[Val]> {
    match value.declared() {
        Some(ValueType::Set(_)) => Err(Obstacle::unsure("the result of using a set where a list is expected")),
        _ => items(value),
    }
}

/// Returns a map's entries sorted by key. If a key is repeated, the last value wins.
pub fn attributes(value: &Val) -> Evaluated<BTreeMap<&str, &Val>> {
    match &value.data {
        Data::Map(entries) => Ok(entries.iter().map(|(key, value)| (key.as_str(), value)).collect()),
        _ => Err(type_error(value, "a map")),
    }
}

/// Returns the key and value for each iteration over a collection. A list's keys are its indexes, and a set's keys are
/// its values.
pub fn elements(value: &Val) -> Evaluated<Vec<(Val, Val)>> {
    Ok(match (&value.data, value.declared()) {
        (Data::List(items), Some(ValueType::Set(_))) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
        (Data::List(items), _) => {
            items.iter().enumerate().map(|(index, item)| (Val::count(item.at, index), item.clone())).collect()
        }
        (Data::Map(_), _) => {
            attributes(value)?.into_iter().map(|(key, entry)| (Val::text(entry.at, key), entry.clone())).collect()
        }
        _ => return Err(type_error(value, "a list or a map")),
    })
}

/// Finds the common type that Terraform converts `types` to. For example, a number and a string become strings.
/// Terraform handles more combinations than this function does. So if no common type is found, the error is `Unsure`
/// rather than `Invalid`.
pub fn unify(types: &[ValueType]) -> Evaluated<ValueType> {
    let Some(first) = types.first() else { return Ok(ValueType::Any) };
    let all = |test: fn(&ValueType) -> bool| types.iter().all(test);
    if types.iter().all(|other| other == first) {
        return Ok(first.clone());
    }
    if let Some(unknown) = types.iter().find(|each| matches!(each, ValueType::Unknown(_))) {
        return Ok(unknown.clone());
    }
    let unified = if all(|each| each.is_primitive() || *each == ValueType::Any) {
        unify_primitives(types)
    } else if types.iter().all(|other| same_shape(first, other)) {
        Some(unify_parts(types)?)
    } else if all(|each| matches!(each, ValueType::Object(_) | ValueType::Map(_))) {
        Some(ValueType::Map(unify_elements(types)?.into()))
    } else if all(|each| matches!(each, ValueType::Tuple(_) | ValueType::List(_))) {
        Some(ValueType::List(unify_elements(types)?.into()))
    } else if all(|each| matches!(each, ValueType::Set(_))) {
        Some(ValueType::Set(unify_elements(types)?.into()))
    } else if let [set @ ValueType::Set(element), ValueType::Tuple(items)]
    | [ValueType::Tuple(items), set @ ValueType::Set(element)] = types
        && items.iter().all(|item| item == &**element)
    {
        Some(set.clone())
    } else {
        None
    };
    unified.ok_or_else(|| Obstacle::unsure("the common type of these values"))
}

fn unify_primitives(types: &[ValueType]) -> Option<ValueType> {
    match (types.contains(&ValueType::Text), types.contains(&ValueType::Number), types.contains(&ValueType::Bool)) {
        (true, _, _) => Some(ValueType::Text),
        (false, true, false) => Some(ValueType::Number),
        (false, false, true) => Some(ValueType::Bool),
        _ => None,
    }
}

fn same_shape(one: &ValueType, other: &ValueType) -> bool {
    match (one, other) {
        (ValueType::Tuple(one), ValueType::Tuple(other)) => one.len() == other.len(),
        (ValueType::Object(one), ValueType::Object(other)) => one.keys().eq(other.keys()),
        _ => false,
    }
}

/// Finds the common type of several tuples, position by position, or of several objects, key by key. The tuples must
/// have the same length, and the objects must have the same keys.
fn unify_parts(types: &[ValueType]) -> Evaluated<ValueType> {
    let rows: Vec<_> = types.iter().map(ValueType::parts).collect();
    let column =
        |index| unify(&rows.iter().map(|row: &Vec<&ValueType>| ValueType::clone(row[index])).collect::<Vec<_>>());
    let parts: Vec<_> = (0..rows[0].len()).map(column).collect::<Evaluated<_>>()?;
    Ok(match &types[0] {
        ValueType::Object(attributes) => ValueType::object(attributes.keys().cloned().zip(parts)),
        _ => ValueType::Tuple(parts.into()),
    })
}

/// Finds the common element type of several collections, in two steps as Terraform does. First it finds the common type
/// of the elements of all tuples and objects. Then it combines that with the element types of the lists, sets and maps.
fn unify_elements(types: &[ValueType]) -> Evaluated<ValueType> {
    let (literals, collections): (Vec<_>, Vec<_>) =
        types.iter().partition(|each| matches!(each, ValueType::Tuple(_) | ValueType::Object(_)));
    let parts = |types: Vec<&ValueType>| types.into_iter().flat_map(ValueType::parts).cloned().collect::<Vec<_>>();
    let mut elements = parts(collections);
    elements.push(unify(&parts(literals))?);
    elements.retain(|element| *element != ValueType::Any);
    unify(&elements)
}

pub fn common_type<'v>(values: impl IntoIterator<Item = &'v Val>) -> Evaluated<ValueType> {
    unify(&values.into_iter().map(ValueType::of).collect::<Vec<_>>())
}

/// Returns the element type that a tuple, list or set has once it is converted to a list or a set.
pub fn element_type(list: &Val) -> Evaluated<ValueType> {
    match (items(list)?, list.declared()) {
        (_, Some(ValueType::List(element) | ValueType::Set(element))) => Ok(ValueType::clone(element)),
        (items, _) => common_type(items),
    }
}

pub fn to_list(list: &Val) -> Evaluated {
    convert(list, &ValueType::List(element_type(list)?.into()))
}

pub fn to_set(list: &Val) -> Evaluated {
    convert(list, &ValueType::Set(element_type(list)?.into()))
}

pub fn to_map(map: &Val) -> Evaluated {
    convert(map, &ValueType::Map(common_type(attributes(map)?.into_values())?.into()))
}

/// Converts a value to another type. The target must be a primitive type, or a common type that `unify` found for this
/// value and others.
pub fn convert(value: &Val, to: &ValueType) -> Evaluated {
    let at = value.at;
    let each = |items: &[Val], element| items.iter().map(|item| convert(item, element)).collect::<Evaluated<Vec<_>>>();
    Ok(match (&value.data, to) {
        (Data::Unresolved(_) | Data::Resource(_), _) | (_, ValueType::Any) | (Data::Inexact(_), ValueType::Number) => {
            value.clone()
        }
        (Data::Null, ValueType::Map(_)) if matches!(value.declared(), Some(ValueType::Object(_))) => {
            return Err(Obstacle::unsure("how a null object converts to a map"));
        }
        (Data::Null, _) => Val::null(at).typed(to.clone()),
        // In `true ? "a" : x`, the result is a string whichever primitive type `x` has. So a string needs no
        // conversion, even if the common type is unknown.
        (Data::Text(_), ValueType::Text | ValueType::Unknown(_)) => value.clone(),
        (_, ValueType::Unknown(obstacle)) => Val::blocked(at, Obstacle::clone(obstacle)),
        (_, ValueType::Text) => Val::text(at, text(value)?),
        (_, ValueType::Number) => Val::number(at, number(value)?),
        (_, ValueType::Bool) => Val::boolean(at, boolean(value)?),
        (_, ValueType::List(element)) => Val::list(at, each(ordered(value)?, element)?).typed(to.clone()),
        (_, ValueType::Set(element)) => Val::list(at, set_items(each(items(value)?, element)?)?).typed(to.clone()),
        (_, ValueType::Tuple(types)) => {
            let items = items(value)?.iter().zip(types.iter()).map(|(item, to)| convert(item, to));
            Val::list(at, items.collect::<Evaluated<Vec<_>>>()?)
        }
        (_, ValueType::Map(element)) => convert_entries(value, |_| element)?.typed(to.clone()),
        (_, ValueType::Object(types)) => convert_entries(value, |key| types.get(key).unwrap_or(&ValueType::Any))?,
    })
}

/// Converts a map's values. If a key is repeated, only its last value is converted, as in Terraform. The earlier values
/// are kept, so that the repeated key can be reported later.
fn convert_entries<'t>(value: &Val, type_of: impl Fn(&str) -> &'t ValueType) -> Evaluated {
    let last = attributes(value)?;
    let entries = value.entries().iter().map(|(key, entry)| {
        let is_last = last.get(key.as_str()).is_some_and(|last| std::ptr::eq(*last, entry));
        Ok((key.clone(), if is_last { convert(entry, type_of(key))? } else { entry.clone() }))
    });
    Ok(Val::map(value.at, entries.collect::<Evaluated<Entries>>()?))
}

/// Turns items into a set: removes duplicates, and sorts strings, numbers and booleans as Terraform does.
fn set_items(items: Vec<Val>) -> Evaluated<Vec<Val>> {
    if items.iter().any(Val::is_null) {
        return Err(Obstacle::unsure("the value of a set that contains null"));
    }
    let mut items = distinct(&items)?;
    items.sort_by(|one, other| match (&one.data, &other.data) {
        (Data::Text(one), Data::Text(other)) => one.cmp(other),
        (Data::Number(one), Data::Number(other)) => one.total_cmp(other),
        (Data::Bool(one), Data::Bool(other)) => one.cmp(other),
        _ => std::cmp::Ordering::Equal,
    });
    Ok(items)
}

/// Implements Terraform's `==`, which converts nothing: `1` differs from `"1"`, and a list differs from a tuple.
pub fn equal(one: &Val, other: &Val) -> Evaluated<bool> {
    match (&one.data, &other.data) {
        (Data::Unresolved(obstacle), _) | (_, Data::Unresolved(obstacle)) => return Err(Obstacle::clone(obstacle)),
        (Data::Null, _) | (_, Data::Null) => return Ok(one.is_null() && other.is_null()),
        (Data::Text(one), Data::Text(other)) => return Ok(one == other),
        _ => {}
    }
    let types = [ValueType::of(one), ValueType::of(other)];
    if let Some(obstacle) = types.iter().find_map(ValueType::obstacle) {
        return Err(obstacle);
    }
    if types.iter().any(ValueType::has_any) {
        return Err(Obstacle::unsure("whether these collections are equal, because part of one has no type"));
    }
    Ok(types[0] == types[1] && identity(one)? == identity(other)?)
}

/// Returns a string that identifies the value in comparisons. Two values of the same type get the same string only if
/// they are equal.
pub fn identity(value: &Val) -> Evaluated<String> {
    let parts = match &value.data {
        Data::List(items) => {
            let mut parts = items.iter().map(identity).collect::<Evaluated<Vec<_>>>()?;
            if let Some(ValueType::Set(_)) = value.declared() {
                parts.sort();
            }
            parts
        }
        Data::Map(_) => {
            let parts = attributes(value)?.into_iter().map(|(key, entry)| Ok(format!("{key:?}:{}", identity(entry)?)));
            parts.collect::<Evaluated<_>>()?
        }
        Data::Null => return Ok("null".into()),
        Data::Text(text) => return json_text(text),
        _ => return text(value),
    };
    Ok(format!("[{}]", parts.join(",")))
}

/// Removes duplicates, keeping the first occurrence. All items must have the same type.
pub fn distinct(items: &[Val]) -> Evaluated<Vec<Val>> {
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for item in items {
        if seen.insert(identity(item)?) {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

/// Encodes a JSON string as Go, and therefore Terraform, does. Go also escapes `<`, `>` and `&`.
pub fn json_text(text: &str) -> Evaluated<String> {
    // Go versions differ in how they escape backspace and form feed.
    if text.contains(['\u{8}', '\u{c}']) {
        return Err(Obstacle::unsure("how a control character is written in JSON"));
    }
    let mut json = serde_json::Value::from(text).to_string();
    for c in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        json = json.replace(c, &format!("\\u{:04x}", c as u32));
    }
    Ok(json)
}
