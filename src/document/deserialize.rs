//! A serde deserializer for the parsed tree. It lets every file go through the same parser, and gives serde's errors a
//! line and column.

use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::{Diagnostic, Diagnostics, Limits, Node, Span, Value, did_you_mean, parse, printable, quoted};

pub fn from_text<T: DeserializeOwned>(text: &str, limits: Limits) -> Result<T, Diagnostics> {
    let mut found = Diagnostics::default();
    match parse(text, limits, &mut found) {
        Some(root) if found.errors_raised() == 0 => Ok(root.deserialize()?),
        _ => Err(found),
    }
}

impl Node {
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        T::deserialize(self)
            .map_err(|error| Diagnostic::error(error.span.unwrap_or(self.span), error.message, error.fix))
    }

    fn with_span<T>(&self, result: Result<T, Mismatch>) -> Result<T, Mismatch> {
        result.map_err(|error| Mismatch { span: error.span.or(Some(self.span)), ..error })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mismatch {
    message: String,
    fix: String,
    span: Option<Span>,
}

impl Mismatch {
    fn unknown(what: &str, typed: &str, known: &[&str]) -> Self {
        Self { message: format!("unknown {what} {}", quoted(typed)), fix: did_you_mean(typed, known), span: None }
    }
}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: printable(&message.to_string()), fix: "correct this value".into(), span: None }
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("key", field, expected)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("word", variant, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self { message: format!("`{field}` is missing"), fix: format!("add `{field}`"), span: None }
    }
}

impl<'de> IntoDeserializer<'de, Mismatch> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Defines `deserialize_*` methods that also accept a number or boolean in quotes.
macro_rules! parsed {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            match self.text().map(|text| text.to_ascii_lowercase().parse()) {
                Some(Ok(value)) => self.with_span(visitor.$visit(value)),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &'de Node {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.with_span(match &self.value {
            _ if self.is_null() => visitor.visit_unit(),
            Value::Scalar { text, plain } => match (plain, text.parse::<bool>(), text.parse::<i64>()) {
                (true, Ok(boolean), _) => visitor.visit_bool(boolean),
                (true, _, Ok(number)) if number.to_string() == **text => visitor.visit_i64(number),
                _ => visitor.visit_str(text),
            },
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Map(entries) => {
                visitor.visit_map(MapDeserializer::new(entries.iter().map(|(key, value)| (key, value))))
            }
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.text() {
            Some(text) if !self.is_null() => self.with_span(visitor.visit_str(text)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_string(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.with_span(visitor.visit_seq(SeqDeserializer::new(self.items().into_iter())))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        self.with_span(visitor.visit_newtype_struct(self))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, words: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        let Some(typed) = self.text() else { return self.deserialize_any(visitor) };
        let word = words.iter().find(|word| word.eq_ignore_ascii_case(typed)).unwrap_or(&typed);
        self.with_span(visitor.visit_enum(word.into_deserializer()))
    }

    parsed!(deserialize_bool => visit_bool, deserialize_i32 => visit_i64, deserialize_i64 => visit_i64,
        deserialize_u32 => visit_i64, deserialize_u64 => visit_i64);

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct map struct ignored_any
    }
}

/// A `version` field that accepts only the number 1, for files and messages that have had only one format so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version1;

impl TryFrom<u32> for Version1 {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == 1).then_some(Self).ok_or_else(|| format!("this tagwright reads version 1, not {version}"))
    }
}

impl From<Version1> for u32 {
    fn from(_: Version1) -> u32 {
        1
    }
}
