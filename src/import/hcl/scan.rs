//! Scans an HCL file before parsing, to work around input that the `hcl-edit` parser rejects, misreads or is slow on:
//! repeated keys, Terraform 0.11 maps, empty heredocs, unclosed quotes, very large maps and deeply nested expressions.

use std::collections::HashSet;
use std::ops::Range;

const REPEATED_KEY_PREFIX: &str = "tagwright-twin-";
const MAX_REPEATED_KEYS: usize = 200;
/// The maximum number of keys in a map. The HCL parser compares each key with all earlier keys, so a larger map would
/// be too slow to parse.
const MAX_KEYS: usize = 5000;
const MAX_DEPTH: usize = 64;
/// When `X` in `a + b + (X)` has a syntax error, the parser reads `X` twice, so its work doubles with each level of
/// nesting. To find such an error quickly, the expressions at depths 6, 12, 18 and so on are first parsed by
/// themselves, innermost first.
const CHECKED_LEVELS: usize = 6;

/// Returns a map key as the user wrote it. The parser would drop or reject a repeated key, so `scan` makes each repeat
/// unique by adding a prefix. This function removes that prefix.
pub fn original_key(key: &str) -> &str {
    key.strip_prefix(REPEATED_KEY_PREFIX).and_then(|rest| rest.split_once('-')).map_or(key, |(_, key)| key)
}

pub struct Insertion {
    pub offset: usize,
    pub text: String,
}

pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
}

#[derive(Default)]
pub struct Scan {
    /// Patches that make the HCL parser read the file as Terraform does. They are sorted by offset.
    pub insertions: Vec<Insertion>,
    /// The byte ranges of deeply nested expressions, innermost first. Each is parsed separately before the whole file,
    /// as `CHECKED_LEVELS` explains. An expression with no further brackets inside it is left out.
    pub deep_terms: Vec<Range<usize>>,
}

pub fn scan(text: &str) -> Result<Scan, SyntaxError> {
    let mut scanner = Scanner { text, ..Scanner::default() };
    while scanner.offset < text.len() {
        scanner.code(Inside::Block)?;
    }
    scanner.found.insertions.sort_by_key(|insertion| insertion.offset);
    Ok(scanner.found)
}

#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Block,
    Object,
    /// Brackets whose content has no keys: a list, parentheses, an interpolation or a `for` expression.
    Brackets,
}

struct Key<'t> {
    offset: usize,
    text: &'t str,
}

#[derive(Default)]
struct Scanner<'t> {
    text: &'t str,
    offset: usize,
    depth: usize,
    brackets_opened: usize,
    repeated_keys: usize,
    comparisons: usize,
    found: Scan,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}

impl<'t> Scanner<'t> {
    fn rest(&self) -> &'t [u8] {
        self.text.as_bytes().get(self.offset..).unwrap_or_default()
    }

    fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.found.insertions.push(Insertion { offset, text: text.into() });
    }

    fn skip_to(&mut self, end: &str) {
        self.offset = self.text[self.offset..].find(end).map_or(self.text.len(), |distance| self.offset + distance);
    }

    /// Scans up to and including the next closing bracket, and returns the keys found at this level. Mismatched
    /// brackets are left for the parser to report.
    fn code(&mut self, mut inside: Inside) -> Result<Vec<Key<'t>>, SyntaxError> {
        let mut keys = Vec::new();
        let mut item_start = None;
        let mut in_value = false;
        loop {
            match self.rest() {
                [] | [b'}' | b']' | b')', ..] => break,
                [b'#', ..] | [b'/', b'/', ..] => self.skip_to("\n"),
                [b'/', b'*', ..] => {
                    self.offset += 2;
                    self.skip_to("*/");
                    self.offset += 2;
                }
                [b' ' | b'\t' | b'\r', ..] => self.offset += 1,
                [b'\n' | b',', ..] => {
                    item_start = None;
                    in_value = false;
                    self.offset += 1;
                }
                [b'f', b'o', b'r', b' ' | b'\t' | b'\r' | b'\n' | b'#' | b'/', ..]
                    if inside == Inside::Object && keys.is_empty() && item_start.is_none() =>
                {
                    inside = Inside::Brackets;
                }
                [b'=' | b':', ..] if inside != Inside::Brackets && !in_value => {
                    let offset = item_start.unwrap_or(self.offset);
                    keys.push(Key { offset, text: self.text[offset..self.offset].trim_end() });
                    in_value = true;
                    self.offset += 1;
                }
                [b'{', ..] if inside == Inside::Block && !in_value => self.block(item_start.unwrap_or(self.offset))?,
                _ => {
                    item_start = item_start.or(Some(self.offset));
                    self.token()?;
                }
            }
        }
        self.offset += 1;
        Ok(keys)
    }

    fn token(&mut self) -> Result<(), SyntaxError> {
        let start = self.offset;
        let opened_before = self.brackets_opened;
        match self.rest() {
            [b'"', ..] => self.quoted()?,
            [b'<', b'<', ..] => self.heredoc()?,
            [b'(' | b'[', ..] => {
                self.nested(Inside::Brackets)?;
            }
            [b'{', ..] => {
                let keys = self.nested(Inside::Object)?;
                self.object(&keys)?;
            }
            _ => self.offset += 1,
        }
        if self.depth > 0 && self.depth.is_multiple_of(CHECKED_LEVELS) && self.brackets_opened > opened_before + 1 {
            self.found.deep_terms.push(start..self.offset.min(self.text.len()));
        }
        Ok(())
    }

    fn nested(&mut self, inside: Inside) -> Result<Vec<Key<'t>>, SyntaxError> {
        if self.depth > MAX_DEPTH {
            let message = format!("nesting exceeds the limit of {MAX_DEPTH} levels");
            return Err(SyntaxError { offset: self.offset, message });
        }
        self.offset += 1;
        self.depth += 1;
        self.brackets_opened += 1;
        let keys = self.code(inside)?;
        self.depth -= 1;
        Ok(keys)
    }

    /// Scans a block. Terraform 0.11 allowed a map to be written like a block, as in `tags { "k" = "v" }`. The parser
    /// rejects that, so this inserts `=` to make it `tags = { "k" = "v" }`. Valid blocks are left unchanged.
    fn block(&mut self, start: usize) -> Result<(), SyntaxError> {
        let brace = self.offset;
        let name = self.text[start..brace].trim_end();
        let keys = self.nested(Inside::Block)?;
        let has_quoted_key = keys.iter().any(|key| key.text.starts_with('"'));
        let has_repeats = keys.iter().map(|key| key.text).collect::<HashSet<_>>().len() < keys.len();
        let shares_a_line = keys.windows(2).any(|pair| !self.text[pair[0].offset..pair[1].offset].contains('\n'));
        let holds_tags = matches!(name, "tags" | "target_tags" | "tags_to_add");
        if self.depth > 0 && is_name(name) && (has_quoted_key || holds_tags && (has_repeats || shares_a_line)) {
            self.insert(brace, "=");
            self.object(&keys)?;
        }
        Ok(())
    }

    fn object(&mut self, keys: &[Key]) -> Result<(), SyntaxError> {
        let mut seen = HashSet::new();
        for (earlier, key) in keys.iter().enumerate() {
            self.comparisons += earlier;
            if self.comparisons > MAX_KEYS * MAX_KEYS / 2 {
                let message = format!(
                    "this file exceeds the limit of {MAX_KEYS} keys in one map (the limit is lower if the \
                     file has several large maps)"
                );
                return Err(SyntaxError { offset: key.offset, message });
            }
            if seen.insert(key.text) {
                continue;
            }
            self.repeated_keys += 1;
            if self.repeated_keys > MAX_REPEATED_KEYS {
                let message = format!("this file exceeds the limit of {MAX_REPEATED_KEYS} repeated keys");
                return Err(SyntaxError { offset: key.offset, message });
            }
            let renaming = format!("{REPEATED_KEY_PREFIX}{}-", self.repeated_keys);
            if is_name(key.text) {
                self.insert(key.offset, renaming);
            } else if key.text.starts_with('"') && key.text.ends_with('"') {
                self.insert(key.offset + 1, renaming);
            }
        }
        Ok(())
    }

    /// Skips one character of a string or heredoc, or one whole `${…}` interpolation.
    fn template_part(&mut self) -> Result<(), SyntaxError> {
        match self.rest() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => self.offset += 3,
            [b'$' | b'%', b'{', ..] => {
                self.offset += 1;
                self.nested(Inside::Brackets)?;
            }
            _ => self.offset += 1,
        }
        Ok(())
    }

    fn quoted(&mut self) -> Result<(), SyntaxError> {
        let offset = self.offset;
        self.offset += 1;
        loop {
            match self.rest() {
                // Report an unclosed quote here. The parser would read on to the next quote, and then report the wrong
                // line or no error at all.
                [] | [b'\n', ..] => {
                    let message = "this is not valid Terraform: this quote is not closed on its line".into();
                    return Err(SyntaxError { offset, message });
                }
                [b'\\', ..] => self.offset += 2,
                [b'"', ..] => break,
                _ => self.template_part()?,
            }
        }
        self.offset += 1;
        Ok(())
    }

    fn heredoc(&mut self) -> Result<(), SyntaxError> {
        let start = self.offset;
        self.skip_to("\n");
        let header_end = self.offset;
        let delimiter = self.text[start..header_end].trim_start_matches(['<', '-']).trim_end();
        while let [first, ..] = self.rest() {
            if *first == b'\n' {
                let line = self.text[self.offset + 1..].lines().next().unwrap_or_default();
                if line.trim() == delimiter {
                    let end = self.offset + 1 + line.len();
                    // The parser treats the end marker of an empty heredoc as text, and reads on to the end of the next
                    // heredoc. Replace the heredoc with `""` by commenting it out.
                    if self.offset == header_end {
                        self.insert(start, "\"\"/*");
                        self.insert(end, "*/");
                    }
                    self.offset = end;
                    return Ok(());
                }
            }
            self.template_part()?;
        }
        Err(SyntaxError {
            offset: start,
            message: "this is not valid Terraform: this heredoc has no end marker".into(),
        })
    }
}
