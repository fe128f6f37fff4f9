//! Errors and warnings about a file. Each has a position, a message and a suggested fix.

use std::collections::BTreeSet;

use super::printable;

/// A position in a file. Lines and columns start at 1, and columns count characters, not bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub line: u32,
    pub column: u32,
    pub length: u32,
}

impl Span {
    pub const START: Span = Span { line: 1, column: 1, length: 1 };

    /// The position of the character that follows the text `before`.
    pub fn after(before: &str) -> Span {
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Span { line: before.matches('\n').count() as u32 + 1, column: last_line.chars().count() as u32 + 1, length: 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub span: Span,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { span, severity: Severity::Error, message: message.into(), fix: fix.into() }
    }

    pub fn one_line(&self, file: &str) -> String {
        printable(&format!("{file}:{}:{}: {}; {}", self.span.line, self.span.column, self.message, self.fix))
    }
}

/// All the errors and warnings for one file, sorted by position. A mistake in a YAML anchor is listed once, however
/// many aliases use that anchor.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    found: BTreeSet<Diagnostic>,
    errors_raised: usize,
    warnings_raised: usize,
}

impl Diagnostics {
    /// At most this many errors and this many warnings are kept, so that a file full of mistakes is rejected quickly.
    pub const KEPT: usize = 500;

    pub fn error(&mut self, span: Span, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Diagnostic::error(span, message, fix));
    }

    pub fn warn(&mut self, span: Span, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message, fix) });
    }

    pub fn add(&mut self, diagnostic: Diagnostic) {
        let raised = match diagnostic.severity {
            Severity::Error => &mut self.errors_raised,
            Severity::Warning => &mut self.warnings_raised,
        };
        *raised += 1;
        if *raised <= Self::KEPT {
            self.found.insert(diagnostic);
        }
    }

    pub fn with(mut self, others: &Self) -> Self {
        others.iter().for_each(|other| self.add(other.clone()));
        self
    }

    /// The number of errors so far, including duplicates. A caller can compare the count before and after reading part
    /// of a file to learn whether that part had errors.
    pub fn errors_raised(&self) -> usize {
        self.errors_raised
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.found.iter()
    }

    /// Joins the first 20 errors into a single line, for a log or an error reply.
    pub fn summary(&self, file: &str) -> String {
        const SHOWN: usize = 20;
        let errors: Vec<_> = self.iter().filter(|found| found.severity == Severity::Error).collect();
        let mut text = errors.iter().take(SHOWN).map(|error| error.one_line(file)).collect::<Vec<_>>().join(" | ");
        if errors.len() > SHOWN {
            text.push_str(" | and more: `tagwright validate` lists them");
        }
        text
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut all = Self::default();
        all.add(diagnostic);
        all
    }
}

/// Formats a user's text for a message: in backticks, with invisible characters escaped, and cut to 80 characters.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("`{}…`", printable(&text[..end])),
        None => format!("`{}`", printable(text)),
    }
}

/// The suggested fix for an unknown word: the closest known word, or else the list of all known words.
pub fn did_you_mean(typed: &str, known: &[&str]) -> String {
    match suggestion(typed, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

/// Returns the known word that `typed` is most likely a misspelling of, or `None` if no word is close.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.len() > 64 {
        return None;
    }
    let bare = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let typed = bare(typed);
    let distances = known.into_iter().map(|word| (strsim::osa_distance(&typed, &bare(word)), word));
    distances
        .filter(|(distance, word)| *distance <= word.len().div_ceil(4))
        .min_by_key(|near| near.0)
        .map(|near| near.1)
}
