//! Terraform's string functions.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex, RegexBuilder};

use super::{FunctionCall, json};
use crate::import::hcl::convert::{boolean, ordered, primitives, text, whole_number};
use crate::import::obstacle::Obstacle;
use crate::import::value::{BYTES_PER_UNIT, Data, Evaluated, Val, ValueType};

/// Splits text into characters as Terraform counts them, which is by grapheme cluster. This handles only text in which
/// each `char` is its own cluster. So it fails on CR LF, and on any character from U+0300 up, where the combining marks
/// begin.
pub fn graphemes(text: &str) -> Evaluated<Vec<char>> {
    if text.contains("\r\n") || text.chars().any(|c| c >= '\u{300}') {
        return Err(Obstacle::unsure("how many characters this text has"));
    }
    Ok(text.chars().collect())
}

/// Changes the case of text. Fails in the two cases where Rust may disagree with Go, which Terraform uses:
/// - One letter becomes several, as `ß` becomes `SS`. Go always maps one character to one character.
/// - The old or new letter is above U+052F, the end of the Cyrillic blocks. Go has older Unicode tables.
fn change_case<Mapped: Iterator<Item = char>>(text: &str, map: fn(char) -> Mapped) -> Evaluated<String> {
    let one = |c: char| {
        let mut mapped = map(c);
        match (mapped.next(), mapped.next()) {
            (Some(only), None) if only == c || only.max(c) < '\u{530}' => Ok(only),
            _ => Err(Obstacle::unsure(&format!("how `{c}` changes case"))),
        }
    };
    text.chars().map(one).collect()
}

struct Verb {
    padding: Padding,
    width: usize,
    /// The explicit argument number in a verb such as `%[2]s`, counted from 1.
    argument: Option<usize>,
    letter: char,
}

enum Padding {
    Before,
    After,
    Zeros,
}

/// Parses the `format` verb that follows a `%`. Returns the verb and the remaining text.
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

/// Recognizes the regular expressions that mean the same in Go (which Terraform uses) and in `regex_lite`. It rejects
/// named groups, nested character classes, repeated groups, and all flags except a leading `(?i)`.
static SHARED_SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let escape = r"\\[dDwWsSnrt.*+?()\[\]{}|^$\\/_:-]";
    let member = format!(r"[a-zA-Z0-9]-[a-zA-Z0-9]|{escape}|[^\[\]\\&~^-]");
    let class = format!(r"\[\^?(?:-?(?:{member})+-?|-)\]");
    let atom = format!(r"(?:[^\\\[\](){{}}*+?|^$]|{escape}|{class})");
    let repeat = r"(?:[*+?]|\{(?:0|[1-9]\d?)(?:,(?:[1-9]\d?)?)?\})\??";
    Regex::new(&format!(r"^(?:\(\?i\))?(?:{atom}(?:{repeat})?|\((?:\?:)?|\)\??|[|^$]|\\b)*$")).ok()
});
/// Matches the replacement strings that Go and `regex_lite` expand in the same way: those that use only `$$`, `$1` and
/// `${1}`. `$1x` is excluded, because Go reads `1x` as a group name.
static SHARED_REPLACEMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(?:[^$]|\$\$|\$\{\d\}|\$\d\b)*$").ok());

fn fits(syntax: &Option<Regex>, text: &str) -> bool {
    syntax.as_ref().is_some_and(|syntax| syntax.is_match(text))
}

impl FunctionCall<'_> {
    pub(super) fn string_function(&self) -> Evaluated<Option<Val>> {
        Ok(Some(match (self.name, self.arguments) {
            ("lower", [whole]) => self.text(&change_case(&text(whole)?, char::to_lowercase)?),
            ("upper", [whole]) => self.text(&change_case(&text(whole)?, char::to_uppercase)?),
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
            ("split", [separator, whole]) => self.split(&text(separator)?, &text(whole)?)?,
            ("join", [separator, lists @ ..]) if !lists.is_empty() => self.join(&text(separator)?, lists)?,
            ("replace", [whole, old, new]) => self.replace(&text(whole)?, &text(old)?, &text(new)?)?,
            ("regex", [pattern, whole]) => self.regex(&text(pattern)?, &text(whole)?)?,
            ("regexall", [pattern, whole]) => self.regexall(&text(pattern)?, &text(whole)?)?,
            ("format", [pattern, values @ ..]) => self.format(&text(pattern)?, values)?,
            ("formatlist", [pattern, values @ ..]) => self.formatlist(&text(pattern)?, values)?,
            ("jsonencode", [value]) => self.text(&json::encode(value)?),
            ("jsondecode", [json]) => self.jsondecode(&text(json)?)?,
            _ => return Ok(None),
        }))
    }

    fn title(&self, whole: &str) -> Evaluated {
        if !whole.is_ascii() {
            return Err(self.unsure("for non-ASCII text"));
        }
        let mut titled = String::new();
        for c in whole.chars() {
            let in_word = titled.ends_with(|last: char| last.is_ascii_alphanumeric() || last == '_');
            titled.push(if in_word { c } else { c.to_ascii_uppercase() });
        }
        Ok(self.text(&titled))
    }

    fn substr(&self, whole: &str, offset: i64, length: i64) -> Evaluated {
        if offset < 0 && length == 0 {
            return Err(self.unsure("with a negative offset and a length of 0"));
        }
        let characters = graphemes(whole)?;
        let start = if offset < 0 { offset + characters.len() as i64 } else { offset };
        let part = characters.iter().skip(usize::try_from(start).unwrap_or(0));
        Ok(self.text(&part.take(usize::try_from(length).unwrap_or(usize::MAX)).collect::<String>()))
    }

    fn split(&self, separator: &str, whole: &str) -> Evaluated {
        let mut pieces = Vec::new();
        // With an empty separator, Rust yields an empty piece at each end. Terraform's Go code does not.
        for piece in whole.split(separator).filter(|piece| !(separator.is_empty() && piece.is_empty())) {
            self.budget.spend(self.at, 2)?;
            pieces.push(self.text(piece));
        }
        Ok(self.list(ValueType::Text, pieces))
    }

    fn join(&self, separator: &str, lists: &[Val]) -> Evaluated {
        let mut pieces = Vec::new();
        for list in lists {
            for item in primitives(list, &ValueType::Text)? {
                pieces.push(text(item)?);
            }
        }
        self.budget.spend_on_text(self.at, separator.len() * pieces.len())?;
        Ok(self.text(&pieces.join(separator)))
    }

    fn replace(&self, whole: &str, old: &str, new: &str) -> Evaluated {
        if let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            return self.replace_matches(whole, pattern, new);
        }
        for _ in whole.matches(old) {
            self.budget.spend(self.at, 1 + new.len() / BYTES_PER_UNIT)?;
        }
        Ok(self.text(&whole.replace(old, new)))
    }

    /// Implements `format` for the verbs `%s`, `%d`, `%v`, `%q` and `%t`, with optional widths and argument numbers.
    fn format(&self, pattern: &str, values: &[Val]) -> Evaluated {
        // If an argument is a null with no type, Terraform's `format` returns "known after apply" instead of a string,
        // even during apply.
        if values
            .iter()
            .any(|value| value.is_null() && matches!(ValueType::of(value), ValueType::Any | ValueType::Unknown(_)))
        {
            return Err(self.unsure("with an untyped null"));
        }
        self.budget.spend_on_text(self.at, pattern.len())?;
        let mut result = String::new();
        let mut rest = pattern;
        let mut next = 1;
        let mut highest = 0;
        while let Some((before, after)) = rest.split_once('%') {
            self.budget.spend(self.at, 2)?;
            result += before;
            if let Some(after) = after.strip_prefix('%') {
                result.push('%');
                rest = after;
                continue;
            }
            let (verb, after) = verb(after).ok_or_else(|| self.unsure("with this % format"))?;
            let number = verb.argument.unwrap_or(next);
            result +=
                &self.formatted(&verb, values.get(number - 1).ok_or_else(|| self.fails("has too few arguments"))?)?;
            next = number + 1;
            highest = highest.max(number);
            rest = after;
        }
        if highest < values.len() {
            return Err(self.fails("has too many arguments"));
        }
        Ok(self.text(&(result + rest)))
    }

    fn formatted(&self, verb: &Verb, value: &Val) -> Evaluated<String> {
        self.budget.spend(self.at, value.size().units + verb.width / BYTES_PER_UNIT)?;
        let plain = match (verb.letter, &value.data) {
            // Outside this range, Terraform's `%v` switches to exponent notation.
            ('v', Data::Number(number)) if *number != 0.0 && !(1e-4..1e6).contains(&number.abs()) => {
                return Err(self.unsure("when %v is given a very large or very small number"));
            }
            ('s', _) | ('v', Data::Text(_)) => text(value)?,
            ('v', _) => json::encode(value)?,
            ('q', _) => json::encode(&self.text(&text(value)?))?,
            ('d', _) => whole_number(value)?.to_string(),
            ('t', _) if verb.width == 0 => boolean(value)?.to_string(),
            _ => return Err(self.unsure("with this % format")),
        };
        if verb.width == 0 {
            return Ok(plain);
        }
        let padding_width = verb.width.saturating_sub(graphemes(&plain)?.len());
        match verb.padding {
            Padding::Before => Ok(" ".repeat(padding_width) + &plain),
            Padding::After => Ok(plain + &" ".repeat(padding_width)),
            Padding::Zeros if verb.letter == 'd' && !plain.starts_with('-') => Ok("0".repeat(padding_width) + &plain),
            Padding::Zeros => Err(self.unsure("with zero padding for this value")),
        }
    }

    /// Implements `formatlist`. Row N uses item N of each list argument, and other arguments are repeated in every row.
    fn formatlist(&self, pattern: &str, values: &[Val]) -> Evaluated {
        let mut rows = None;
        for value in values {
            if value.is_null() || value.is_unresolved() {
                return Err(value.obstacle().unwrap_or_else(|| self.unsure("with a null")));
            }
            if let Data::List(_) = value.data {
                let length = ordered(value)?.len();
                if rows.is_some_and(|rows| rows != length) {
                    return Err(self.fails("needs lists of the same length"));
                }
                rows = Some(length);
            }
        }
        let texts = (0..rows.unwrap_or(1)).map(|row| {
            self.budget.spend(self.at, values.len())?;
            let row: Vec<_> = values.iter().map(|value| value.items().get(row).unwrap_or(value).clone()).collect();
            self.format(pattern, &row)
        });
        Ok(self.list(ValueType::Text, texts.collect::<Evaluated<Vec<_>>>()?))
    }

    fn compile(&self, pattern: &str, whole: &str) -> Evaluated<Regex> {
        self.budget.spend(self.at, 20 * (pattern.len() + 1))?;
        // Accept only ASCII without vertical tabs, because Go and `regex_lite` differ on other text. With `(?i)`, only
        // Go matches `é` to `É`. And only `regex_lite` counts a vertical tab as whitespace.
        let is_plain = |text: &str| text.is_ascii() && !text.contains('\u{b}');
        if is_plain(pattern)
            && is_plain(whole)
            && fits(&SHARED_SYNTAX, pattern)
            && let Ok(regex) = RegexBuilder::new(pattern).size_limit(1 << 14).build()
        {
            return Ok(regex);
        }
        Err(self.unsure("with this regular expression and text"))
    }

    /// Finds up to `most` matches. Each search is charged to the work budget at its worst case, which is reading the
    /// rest of the text once for each state of the pattern.
    fn matches<'t>(&self, regex: &Regex, whole: &'t str, most: usize) -> Evaluated<Vec<Captures<'t>>> {
        let states = regex.as_str().len() + 100 * regex.as_str().matches('{').count();
        let search_from = |start: usize| self.budget.spend(self.at, 4 + (whole.len() - start) * (4 + states) / 8);
        search_from(0)?;
        let mut all = Vec::new();
        for found in regex.captures_iter(whole).take(most) {
            search_from(found.get(0).map_or(0, |matched| matched.end()))?;
            all.push(found);
        }
        Ok(all)
    }

    fn replace_matches(&self, whole: &str, pattern: &str, new: &str) -> Evaluated {
        let regex = self.compile(pattern, whole)?;
        self.budget.spend(self.at, 4 * new.len())?;
        if !new.is_ascii() || !fits(&SHARED_REPLACEMENT, new) {
            return Err(self.unsure("with this replacement"));
        }
        let mut result = String::new();
        let mut copied = 0;
        for found in self.matches(&regex, whole, usize::MAX)? {
            let Some(matched) = found.get(0) else { continue };
            self.budget.spend_on_text(self.at, new.len() * (1 + matched.len()))?;
            result += &whole[copied..matched.start()];
            found.expand(new, &mut result);
            copied = matched.end();
        }
        Ok(self.text(&(result + &whole[copied..])))
    }

    fn regex(&self, pattern: &str, whole: &str) -> Evaluated {
        let first = self.matches(&self.compile(pattern, whole)?, whole, 1)?.pop();
        self.groups(&first.ok_or_else(|| self.fails("finds no match"))?)
    }

    fn regexall(&self, pattern: &str, whole: &str) -> Evaluated {
        let regex = self.compile(pattern, whole)?;
        let element = match regex.captures_len() {
            1 => ValueType::Text,
            length => ValueType::Tuple(vec![ValueType::Text; length - 1].into()),
        };
        let all = self.matches(&regex, whole, usize::MAX)?;
        Ok(self.list(element, all.iter().map(|found| self.groups(found)).collect::<Evaluated<Vec<_>>>()?))
    }

    /// Converts a match as Terraform's `regex` does: the matched text, or a tuple of the capture groups if there are
    /// any.
    fn groups(&self, found: &Captures) -> Evaluated {
        if found.len() == 1 {
            return Ok(self.text(&found[0]));
        }
        let texts: Option<Vec<_>> = found.iter().skip(1).map(|group| Some(self.text(group?.as_str()))).collect();
        Ok(Val::list(self.at, texts.ok_or_else(|| self.unsure("when a capture group takes no part in the match"))?))
    }
}
