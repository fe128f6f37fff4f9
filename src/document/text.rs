//! Reads and decodes a file's bytes, and recognizes common typing mistakes that the YAML parser's own errors would not explain.

use super::{Diagnostic, Limits, Span};

/// Reads a file, or standard input for `-`. Reading stops just past the size limit, so that endless input cannot fill
/// the memory. `decode` then reports it.
#[cfg(feature = "cli")]
pub fn read_bytes(path: &std::path::Path, limits: Limits) -> std::io::Result<Vec<u8>> {
    use std::io::Read;

    let file: Box<dyn Read> =
        if path.as_os_str() == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    // Read up to twice the limit, because the file may be UTF-16, which uses two bytes for each ASCII character.
    let mut bytes = Vec::new();
    file.take(2 * limits.bytes() as u64 + 4).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. The byte order mark is dropped, and line endings are kept.
#[cfg(feature = "cli")]
pub fn decode(bytes: Vec<u8>, limits: Limits) -> Result<String, Diagnostic> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if text.len() > limits.bytes() {
        return Err(limits.too_large());
    }
    match text.find(|c| c == '\0' || damaged && c == char::REPLACEMENT_CHARACTER) {
        None => Ok(text.into_owned()),
        Some(at) => Err(Diagnostic::error(
            Span::after(&text[..at]),
            "this file's encoding is neither UTF-8 nor UTF-16 with a byte order mark",
            "save it as UTF-8",
        )),
    }
}

const SMART_QUOTES: [char; 6] = ['“', '”', '‘', '’', '„', '«'];

fn smart_quotes(span: Span) -> Diagnostic {
    Diagnostic::error(span, "smart quotes (curly quotes) do not quote text", "retype them as straight quotes, \" or '")
}

/// Reports smart quotes or a non-breaking space in an unquoted scalar. Such text is valid YAML, but does not mean what
/// its author intended.
pub fn mistyped(plain: &str, span: Span) -> Option<Diagnostic> {
    if plain.starts_with(SMART_QUOTES) {
        return Some(smart_quotes(span));
    }
    (plain.starts_with('\u{a0}') || plain.ends_with('\u{a0}') || plain.contains(":\u{a0}"))
        .then(|| non_breaking_space(span))
}

fn non_breaking_space(span: Span) -> Diagnostic {
    Diagnostic::error(span, "a non-breaking space (U+00A0) is used instead of an ordinary space", "retype the spaces")
}

/// Builds the error for invalid syntax, and guesses the likely cause from the text around it.
pub fn syntax_error(text: &str, span: Span, reason: &str) -> Diagnostic {
    let line = text.lines().nth(span.line.saturating_sub(1) as usize).unwrap_or_default();
    let next = text.lines().nth(span.line as usize).unwrap_or_default();
    let tab_indented = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    if !is_json(text) && (tab_indented(line) || reason.contains("tab")) {
        let line = span.line + u32::from(!tab_indented(line) && tab_indented(next));
        let span = Span { line, column: 1, length: 1 };
        return Diagnostic::error(span, "YAML does not allow a tab as indentation", "indent with spaces");
    }
    if line.contains(SMART_QUOTES) {
        return smart_quotes(span);
    }
    if let Some(at) = text.find(":\u{a0}") {
        return non_breaking_space(Span::after(&text[..=at]));
    }
    if text.trim_start().starts_with("```") {
        return Diagnostic::error(
            Span::START,
            "the text is inside a Markdown code fence",
            "remove the two lines of backticks",
        );
    }
    if let Some(at) = text.lines().position(|line| line.trim_start().starts_with("//")) {
        let span = Span { line: at as u32 + 1, ..Span::START };
        return Diagnostic::error(
            span,
            "`//` does not start a comment in YAML or JSON",
            "remove the line, or start it with `#`",
        );
    }
    let fix = if reason.contains("anchor") || reason.contains("alias") {
        "define the anchor above this line; if this is a glob that starts with `*`, put it in quotes"
    } else if line.contains("${") && !line.contains("\"${") {
        "put text that holds `${…}` in quotes"
    } else if reason.contains("escape") {
        "use single quotes around text with backslashes"
    } else {
        "check the indentation, brackets and quotes here and on the line before"
    };
    Diagnostic::error(span, format!("this is not valid YAML or JSON: {reason}"), fix)
}

pub fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}
