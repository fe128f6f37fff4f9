//! Functions of text.

use std::collections::HashSet;

use super::FunctionCall;
use crate::import::hcl::coerce::{primitives, text, whole_number};
use crate::import::hcl::types::Type;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::Val;

/// Terraform counts grapheme clusters. Before the first combining mark, each character but CR LF is one.
pub fn graphemes(text: &str) -> Outcome<Vec<char>> {
    if text.contains("\r\n") || text.chars().any(|c| c >= '\u{300}') {
        return Err(Obstacle::unsure("how many characters this text has"));
    }
    Ok(text.chars().collect())
}

/// Go maps one character to one, and knows an older Unicode. Up to the end of Cyrillic, it agrees with Rust.
fn recased<Mapped: Iterator<Item = char>>(text: &str, map: fn(char) -> Mapped) -> Outcome<String> {
    let one = |c: char| {
        let mut mapped = map(c);
        match (mapped.next(), mapped.next()) {
            (Some(only), None) if only == c || only.max(c) < '\u{530}' => Ok(only),
            _ => Err(Obstacle::unsure(&format!("the other case of `{c}`"))),
        }
    };
    text.chars().map(one).collect()
}

impl FunctionCall<'_> {
    pub(super) fn string_function(&self) -> Outcome<Option<Val>> {
        Ok(Some(match (self.name, self.arguments) {
            ("lower", [whole]) => self.text(&recased(&text(whole)?, char::to_lowercase)?),
            ("upper", [whole]) => self.text(&recased(&text(whole)?, char::to_uppercase)?),
            ("title", [whole]) => self.title(&text(whole)?)?,
            ("chomp", [whole]) => self.text(text(whole)?.trim_end_matches(['\r', '\n'])),
            ("trimspace", [whole]) => self.text(text(whole)?.trim()),
            ("trim", [whole, cut]) => {
                let cut: HashSet<_> = text(cut)?.chars().collect();
                self.text(text(whole)?.trim_matches(|c| cut.contains(&c)))
            }
            ("trimprefix", [whole, part]) => {
                let whole = text(whole)?;
                self.text(whole.strip_prefix(&text(part)?).unwrap_or(&whole))
            }
            ("trimsuffix", [whole, part]) => {
                let whole = text(whole)?;
                self.text(whole.strip_suffix(&text(part)?).unwrap_or(&whole))
            }
            ("startswith", [whole, part]) => self.boolean(text(whole)?.starts_with(&text(part)?)),
            ("endswith", [whole, part]) => self.boolean(text(whole)?.ends_with(&text(part)?)),
            ("strcontains", [whole, part]) => self.boolean(text(whole)?.contains(&text(part)?)),
            ("strrev", [whole]) => self.text(&graphemes(&text(whole)?)?.iter().rev().collect::<String>()),
            ("substr", [whole, offset, length]) => {
                self.substr(&text(whole)?, whole_number(offset)?, whole_number(length)?)?
            }
            ("split", [glue, whole]) => self.split(&text(glue)?, &text(whole)?)?,
            ("join", [glue, lists @ ..]) if !lists.is_empty() => self.join(&text(glue)?, lists)?,
            ("replace", [whole, old, new]) => self.replace(&text(whole)?, &text(old)?, &text(new)?)?,
            ("regex", [pattern, whole]) => self.regex(&text(pattern)?, &text(whole)?)?,
            ("regexall", [pattern, whole]) => self.regexall(&text(pattern)?, &text(whole)?)?,
            ("format", [pattern, values @ ..]) => self.format(&text(pattern)?, values)?,
            ("formatlist", [pattern, values @ ..]) => self.formatlist(&text(pattern)?, values)?,
            ("jsonencode", [value]) => self.text(&super::json::encode(value)?),
            ("jsondecode", [json]) => self.jsondecode(&text(json)?)?,
            _ => return Ok(None),
        }))
    }

    fn title(&self, whole: &str) -> Outcome {
        if !whole.is_ascii() {
            return Err(self.unsure("beyond ASCII"));
        }
        let mut titled = String::new();
        for c in whole.chars() {
            let in_word = titled.ends_with(|last: char| last.is_ascii_alphanumeric() || last == '_');
            titled.push(if in_word { c } else { c.to_ascii_uppercase() });
        }
        Ok(self.text(&titled))
    }

    fn substr(&self, whole: &str, offset: i64, length: i64) -> Outcome {
        if offset < 0 && length == 0 {
            return Err(self.unsure("of no length from the end"));
        }
        let characters = graphemes(whole)?;
        let start = if offset < 0 { offset + characters.len() as i64 } else { offset };
        let part = characters.iter().skip(usize::try_from(start).unwrap_or(0));
        Ok(self.text(&part.take(usize::try_from(length).unwrap_or(usize::MAX)).collect::<String>()))
    }

    fn split(&self, glue: &str, whole: &str) -> Outcome {
        let mut pieces = Vec::new();
        // With no glue, Rust finds an empty piece at each end, and Go does not.
        for piece in whole.split(glue).filter(|piece| !(glue.is_empty() && piece.is_empty())) {
            self.budget.spend(self.at, 2)?;
            pieces.push(self.text(piece));
        }
        Ok(self.list(Type::Text, pieces))
    }

    fn join(&self, glue: &str, lists: &[Val]) -> Outcome {
        let mut pieces = Vec::new();
        for list in lists {
            for item in primitives(list, &Type::Text)? {
                pieces.push(text(item)?);
            }
        }
        self.budget.spend_on_text(self.at, glue.len() * pieces.len())?;
        Ok(self.text(&pieces.join(glue)))
    }

    fn replace(&self, whole: &str, old: &str, new: &str) -> Outcome {
        if let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            return self.replace_matches(whole, pattern, new);
        }
        for _ in whole.matches(old) {
            self.budget.spend(self.at, 1 + new.len() / Val::BYTES_PER_UNIT)?;
        }
        Ok(self.text(&whole.replace(old, new)))
    }
}
