//! One pass over a file before the parser sees it, for what the parser refuses, misreads or is slow at:
//! repeated keys, Terraform 0.11's maps, empty heredocs, unclosed quotes, very large maps and deep terms.

use std::collections::HashSet;
use std::ops::Range;

const TWIN: &str = "tagwright-twin-";
const MAX_TWINS: usize = 200;
/// The parser compares each key of a map with all that came before it.
const MAX_KEYS: usize = 5000;
const MAX_DEPTH: usize = 64;
/// The parser reads a faulty `X` in `a + b + (X)` twice, and so doubles its work with each such level. Parsing terms
/// by themselves first, from the inside out, finds a fault within this many levels of it.
const CHECKED_LEVELS: usize = 6;

/// A key as it was written, before it was renamed to get it past the parser.
pub fn original_key(key: &str) -> &str {
    key.strip_prefix(TWIN).and_then(|rest| rest.split_once('-')).map_or(key, |(_, key)| key)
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
    /// What to put into the text, in order, for the parser to read it as Terraform does.
    pub insertions: Vec<Insertion>,
    /// Terms with brackets inside brackets, at every `CHECKED_LEVELS`th level. Inner ones come first.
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
    /// Anything that has no keys.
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
    twins: usize,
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

    /// Reads past the next closing bracket, and returns the keys on the way. A mismatch is the parser's to find.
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
            let message = format!("nesting passes the limit of {MAX_DEPTH} levels");
            return Err(SyntaxError { offset: self.offset, message });
        }
        self.offset += 1;
        self.depth += 1;
        self.brackets_opened += 1;
        let keys = self.code(inside)?;
        self.depth -= 1;
        Ok(keys)
    }

    /// Terraform 0.11 wrote maps as blocks. Those that are no valid blocks today get their `=`.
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
                let message = format!("this file passes the limit of {MAX_KEYS} keys in one map, or fewer in several");
                return Err(SyntaxError { offset: key.offset, message });
            }
            if seen.insert(key.text) {
                continue;
            }
            self.twins += 1;
            if self.twins > MAX_TWINS {
                let message = format!("this file passes the limit of {MAX_TWINS} repeated keys");
                return Err(SyntaxError { offset: key.offset, message });
            }
            let renaming = format!("{TWIN}{}-", self.twins);
            if is_name(key.text) {
                self.insert(key.offset, renaming);
            } else if key.text.starts_with('"') && key.text.ends_with('"') {
                self.insert(key.offset + 1, renaming);
            }
        }
        Ok(())
    }

    /// One character of a string or a heredoc, or one whole `${…}`.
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
                // The parser would read on to the next quote, and blame that line or none.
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
                    // The parser would take an empty heredoc's end for text, and read on to the next one's.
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
        Err(SyntaxError { offset: start, message: "this is not valid Terraform: this heredoc has no end".into() })
    }
}
