//! Terraform's operators and its most used functions. In each result, the error is the value that stood in the way.

use std::collections::BTreeMap;

use hcl_edit::expr::{BinaryOperator, UnaryOperator};

use crate::import::value::{At, Kind, Val};

pub fn text(value: &Val) -> Result<String, Val> {
    value.as_text().ok_or_else(|| value.or_invalid("text"))
}

pub fn boolean(value: &Val) -> Result<bool, Val> {
    value.as_bool().ok_or_else(|| value.or_invalid("true or false"))
}

fn number(value: &Val) -> Result<f64, Val> {
    value.as_number().ok_or_else(|| value.or_invalid("a number"))
}

pub fn list(value: &Val) -> Result<&[Val], Val> {
    if matches!(value.kind, Kind::List(_)) { Ok(value.items()) } else { Err(value.or_invalid("a list")) }
}

/// In key order, with the last of a repeated key.
fn map(value: &Val) -> Result<BTreeMap<String, Val>, Val> {
    if matches!(value.kind, Kind::Map(_)) {
        Ok(value.entries().iter().cloned().collect())
    } else {
        Err(value.or_invalid("a map"))
    }
}

fn known(value: &Val) -> Result<&Val, Val> {
    value.unresolved().cloned().map_or(Ok(value), Err)
}

/// A set of strings is in order and without repeats.
pub fn set(items: Val) -> Val {
    let texts: Option<BTreeMap<_, _>> =
        items.items().iter().map(|item| Some((item.as_text()?, item.clone()))).collect();
    match texts {
        Some(texts) if matches!(items.kind, Kind::List(_)) => Val::list(items.at, texts.into_values()).into_set(),
        _ => items,
    }
}

/// The keys and values that a loop sees.
pub fn elements(value: &Val) -> Result<Vec<(Val, Val)>, Val> {
    if let Kind::List(items) = &value.kind {
        let key = |index: usize, item: &Val| {
            if value.is_set { item.clone() } else { Val::new(value.at, Kind::Number(index as f64)) }
        };
        return Ok(items.iter().enumerate().map(|(index, item)| (key(index, item), item.clone())).collect());
    }
    Ok(map(value)?.into_iter().map(|(key, entry)| (Val::text(entry.at, key), entry)).collect())
}

pub fn member(value: &Val, key: &str, at: At) -> Val {
    let found = match &value.kind {
        Kind::Unknown(_) | Kind::Invalid(_) => Some(value),
        Kind::Bucket(name) if matches!(key, "id" | "bucket" | "s3_bucket_id") => Some(&**name),
        Kind::Bucket(_) => return Val::unknown(at, format!("a bucket's `{key}` is known only to Terraform")),
        Kind::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
        _ => value.entries().iter().rfind(|(name, _)| name == key).map(|(_, entry)| entry),
    };
    found.cloned().unwrap_or_else(|| Val::invalid(at, format!("there is no `{key}` in this value")))
}

fn equal(one: &Val, other: &Val) -> Result<bool, Val> {
    match (&one.kind, &other.kind) {
        (Kind::Unknown(_) | Kind::Invalid(_), _) => Err(one.clone()),
        (_, Kind::Unknown(_) | Kind::Invalid(_)) => Err(other.clone()),
        // Whether a list equals a tuple depends on types that are not tracked here.
        (Kind::List(_), Kind::List(_)) | (Kind::Map(_), Kind::Map(_)) | (Kind::Bucket(_), Kind::Bucket(_)) => {
            Err(Val::unknown(one.at, "collections are not compared"))
        }
        (a, b) => Ok(std::mem::discriminant(a) == std::mem::discriminant(b) && one.as_text() == other.as_text()),
    }
}

pub fn unary(operator: UnaryOperator, value: &Val, at: At) -> Result<Val, Val> {
    Ok(Val::new(
        at,
        if operator == UnaryOperator::Not { Kind::Bool(!boolean(value)?) } else { Kind::Number(-number(value)?) },
    ))
}

pub fn binary(operator: BinaryOperator, left: &Val, right: &Val, at: At) -> Result<Val, Val> {
    use BinaryOperator::*;
    let kind = match operator {
        Eq | NotEq => Kind::Bool(equal(left, right)? == (operator == Eq)),
        And => Kind::Bool(boolean(left)? & boolean(right)?),
        Or => Kind::Bool(boolean(left)? | boolean(right)?),
        Less => Kind::Bool(number(left)? < number(right)?),
        LessEq => Kind::Bool(number(left)? <= number(right)?),
        Greater => Kind::Bool(number(left)? > number(right)?),
        GreaterEq => Kind::Bool(number(left)? >= number(right)?),
        Plus => Kind::Number(number(left)? + number(right)?),
        Minus => Kind::Number(number(left)? - number(right)?),
        Mul => Kind::Number(number(left)? * number(right)?),
        Div => Kind::Number(number(left)? / number(right)?),
        Mod => Kind::Number(number(left)? % number(right)?),
    };
    Ok(Val::new(at, kind))
}

/// Whether Terraform would have a value. With an unknown in it, that cannot be told.
fn succeeds(value: &Val) -> Result<bool, Val> {
    match value.unresolved() {
        Some(obstacle) if matches!(obstacle.kind, Kind::Unknown(_)) => Err(obstacle.clone()),
        obstacle => Ok(obstacle.is_none()),
    }
}

fn flatten(value: &Val, into: &mut Vec<Val>) {
    if matches!(value.kind, Kind::List(_)) {
        value.items().iter().for_each(|item| flatten(item, into))
    } else {
        into.push(value.clone())
    }
}

fn format(pattern: &str, mut arguments: std::slice::Iter<Val>, at: At) -> Result<String, Val> {
    let (mut result, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        match (c, (c == '%').then(|| chars.next()).flatten()) {
            ('%', Some('%')) => result.push('%'),
            ('%', Some('s' | 'd' | 'v')) => {
                result += &text(arguments.next().ok_or(Val::invalid(at, "`format` lacks an argument"))?)?
            }
            ('%', _) => return Err(Val::unknown(at, "`format` is evaluated only with %s, %d and %v")),
            _ => result.push(c),
        }
    }
    Ok(result)
}

pub fn call(name: &str, arguments: &[Val], at: At) -> Result<Val, Val> {
    let first = |wanted: &dyn Fn(&Val) -> Result<bool, Val>| {
        let found =
            arguments.iter().find_map(|each| wanted(each).map(|wanted| wanted.then(|| each.clone())).transpose());
        found.unwrap_or_else(|| Err(Val::invalid(at, format!("`{name}` finds no value"))))
    };
    if arguments.iter().map(Val::weight).sum::<usize>() > 200_000 {
        return Err(Val::unknown(at, "it is too large"));
    }
    Ok(match (name, arguments) {
        ("try", _) => first(&succeeds)?,
        ("can", [value]) => Val::new(at, Kind::Bool(succeeds(value)?)),
        ("coalesce", _) => {
            first(&|value| Ok(!known(value)?.is_null() && value.as_text().is_none_or(|text| !text.is_empty())))?
        }
        ("lookup", [within, key, default @ ..]) => map(within)?
            .get(&text(key)?)
            .or(default.first())
            .cloned()
            .ok_or(Val::invalid(at, "`lookup` finds no value"))?,
        ("merge", _) => {
            let maps = arguments.iter().filter(|each| !each.is_null()).map(map).collect::<Result<Vec<_>, _>>()?;
            // A key that one literal repeats stays repeated, so that it is still noticed.
            let kept = arguments.iter().filter(|each| !each.is_null()).enumerate().flat_map(|(index, each)| {
                let later = &maps[index + 1..];
                each.entries().iter().filter(move |(key, _)| later.iter().all(|map| !map.contains_key(key))).cloned()
            });
            Val::map(at, kept)
        }
        ("concat", _) => Val::list(at, arguments.iter().map(list).collect::<Result<Vec<_>, _>>()?.concat()),
        ("flatten", [value]) => {
            let mut items = Vec::new();
            list(value)?.iter().for_each(|item| flatten(item, &mut items));
            items.iter().find(|item| item.is_unresolved()).cloned().map_or(Ok(Val::list(at, items.clone())), Err)?
        }
        ("keys", [value]) => Val::list(at, map(value)?.into_keys().map(|key| Val::text(at, key))),
        ("values", [value]) => Val::list(at, map(value)?.into_values()),
        ("length", [value]) => {
            let length = if let Kind::Text(text) = &value.kind { text.chars().count() } else { elements(value)?.len() };
            Val::new(at, Kind::Number(length as f64))
        }
        ("contains", [items, wanted]) => Val::new(
            at,
            Kind::Bool(
                list(items)?.iter().map(|item| equal(item, wanted)).collect::<Result<Vec<_>, _>>()?.contains(&true),
            ),
        ),
        ("toset" | "tolist" | "tomap" | "tostring" | "tonumber" | "tobool", [value]) if value.is_null() => {
            value.clone()
        }
        ("toset", [value]) => set(known(value)?.clone()),
        ("tolist", [value]) => Val::list(at, list(value)?.to_vec()),
        ("tomap", [value]) => map(value).map(|_| value.clone())?,
        ("tostring", [value]) => Val::text(at, text(value)?),
        ("tonumber", [value]) => Val::new(at, Kind::Number(number(value)?)),
        ("tobool", [value]) => Val::new(at, Kind::Bool(boolean(value)?)),
        ("lower", [value]) => Val::text(at, text(value)?.to_lowercase()),
        ("upper", [value]) => Val::text(at, text(value)?.to_uppercase()),
        ("join", [glue, items]) if glue.weight() < 100 => {
            Val::text(at, list(items)?.iter().map(text).collect::<Result<Vec<_>, _>>()?.join(&text(glue)?))
        }
        ("format", [pattern, rest @ ..]) => Val::text(at, format(&text(pattern)?, rest.iter(), at)?),
        _ => Val::unknown(at, format!("the function `{name}` is not evaluated")),
    })
}
