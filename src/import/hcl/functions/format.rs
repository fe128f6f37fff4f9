//! `format` and `formatlist`, with the verbs `%s`, `%d`, `%v`, `%q` and `%t`, widths and argument numbers.

use super::strings::graphemes;
use super::{FunctionCall, json};
use crate::import::hcl::coerce::{boolean, ordered, text, whole_number};
use crate::import::hcl::types::Type;
use crate::import::obstacle::Outcome;
use crate::import::value::{Data, Val};

struct Verb {
    padding: Padding,
    width: usize,
    /// Counted from 1.
    argument: Option<usize>,
    letter: char,
}

enum Padding {
    Before,
    After,
    Zeros,
}

/// The verb that follows a `%`, and the text after it.
fn verb(text: &str) -> Option<(Verb, &str)> {
    let (options, rest) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let (options, argument) = match options.split_once('[') {
        Some((options, number)) => (options, Some(positive(number.strip_suffix(']')?)?)),
        None => (options, None),
    };
    let (padding, width) = match options.split_at_checked(1) {
        Some(("-", width)) => (Padding::After, width),
        Some(("0", width)) => (Padding::Zeros, width),
        _ => (Padding::Before, options),
    };
    let width = if options.is_empty() { 0 } else { positive(width)? };
    Some((Verb { padding, width, argument, letter: rest.chars().next()? }, &rest[1..]))
}

fn positive(digits: &str) -> Option<usize> {
    if digits.starts_with(|c| matches!(c, '1'..='9')) { digits.parse().ok() } else { None }
}

impl FunctionCall<'_> {
    pub(super) fn format(&self, pattern: &str, values: &[Val]) -> Outcome {
        // Terraform's answer to these is "known after apply", for ever.
        if values.iter().any(|value| value.is_null() && matches!(Type::of(value), Type::Any | Type::Unknown(_))) {
            return Err(self.unsure("with a bare null"));
        }
        self.budget.spend_on_text(self.at, pattern.len())?;
        let mut result = String::new();
        let mut rest = pattern;
        let (mut next, mut highest) = (1, 0);
        while let Some((before, after)) = rest.split_once('%') {
            self.budget.spend(self.at, 2)?;
            result += before;
            if let Some(after) = after.strip_prefix('%') {
                result.push('%');
                rest = after;
                continue;
            }
            let (verb, after) = verb(after).ok_or_else(|| self.unsure("with this verb"))?;
            let number = verb.argument.unwrap_or(next);
            result += &self.formatted(&verb, values.get(number - 1).ok_or_else(|| self.fails("lacks an argument"))?)?;
            next = number + 1;
            highest = highest.max(number);
            rest = after;
        }
        if highest < values.len() {
            return Err(self.fails("has too many arguments"));
        }
        Ok(self.text(&(result + rest)))
    }

    fn formatted(&self, verb: &Verb, value: &Val) -> Outcome<String> {
        self.budget.spend(self.at, value.size().units + verb.width / Val::BYTES_PER_UNIT)?;
        let plain = match (verb.letter, &value.data) {
            // Beyond these, `%v` writes an exponent.
            ('v', Data::Number(number)) if *number != 0.0 && !(1e-4..1e6).contains(&number.abs()) => {
                return Err(self.unsure("with %v of this number"));
            }
            ('s', _) | ('v', Data::Text(_)) => text(value)?,
            ('v', _) => json::encode(value)?,
            ('q', _) => json::encode(&self.text(&text(value)?))?,
            ('d', _) => whole_number(value)?.to_string(),
            ('t', _) if verb.width == 0 => boolean(value)?.to_string(),
            _ => return Err(self.unsure("with this verb")),
        };
        if verb.width == 0 {
            return Ok(plain);
        }
        let lacking = verb.width.saturating_sub(graphemes(&plain)?.len());
        match verb.padding {
            Padding::Before => Ok(" ".repeat(lacking) + &plain),
            Padding::After => Ok(plain + &" ".repeat(lacking)),
            Padding::Zeros if verb.letter == 'd' && !plain.starts_with('-') => Ok("0".repeat(lacking) + &plain),
            Padding::Zeros => Err(self.unsure("with zeros before this value")),
        }
    }

    /// Lists are read side by side, and any other value stands in every row.
    pub(super) fn formatlist(&self, pattern: &str, values: &[Val]) -> Outcome {
        let mut rows = None;
        for value in values {
            if value.is_null() || value.is_unresolved() {
                return Err(value.obstacle().unwrap_or_else(|| self.unsure("with a null")));
            }
            if let Data::List(_) = value.data {
                let length = ordered(value)?.len();
                if rows.is_some_and(|rows| rows != length) {
                    return Err(self.fails("needs lists of one length"));
                }
                rows = Some(length);
            }
        }
        let texts = (0..rows.unwrap_or(1)).map(|row| {
            self.budget.spend(self.at, values.len())?;
            let row: Vec<_> = values.iter().map(|value| value.items().get(row).unwrap_or(value).clone()).collect();
            self.format(pattern, &row)
        });
        Ok(self.list(Type::Text, texts.collect::<Outcome<Vec<_>>>()?))
    }
}
