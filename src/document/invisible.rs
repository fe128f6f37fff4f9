//! Characters that a reader cannot see, or that change how other text is shown. All output shows them escaped.

use std::io::{self, Write};

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use unicode_properties::GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, SpaceSeparator};
use unicode_properties::UnicodeGeneralCategory;

/// The blank Braille pattern, the placeholder for an embedded object, and two code points that are not characters.
const OTHER_BLANKS: [char; 4] = ['\u{2800}', '\u{fffc}', '\u{fffe}', '\u{ffff}'];

/// True if the character must be escaped in output. That includes every kind of space except the ordinary U+0020, since
/// a reader cannot tell them apart.
pub fn is_invisible(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    matches!(c.general_category(), Control | Format | LineSeparator | ParagraphSeparator | SpaceSeparator)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
        || OTHER_BLANKS.contains(&c)
}

/// Returns the text with each invisible character replaced by an escape, such as `\n` or `\u{202e}`.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A writer that replaces the invisible characters in JSON with `\u` escapes. The JSON still parses to the same value.
///
/// Each write must contain whole UTF-8 characters. The writes from `serde_json` and `tracing` do.
pub struct EscapedJson<W>(pub W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(json).map_err(io::Error::other)?;
        // Characters below U+0020 are already escaped inside JSON strings. Any that remain are line breaks between
        // values, and must stay.
        let needs_escape = |c: char| c > ' ' && is_invisible(c);
        if !text.contains(needs_escape) {
            return self.0.write_all(json).map(|()| json.len());
        }
        let mut escaped = Vec::new();
        for c in text.chars() {
            if needs_escape(c) {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(escaped, "\\u{unit:04x}")?;
                }
            } else {
                write!(escaped, "{c}")?;
            }
        }
        self.0.write_all(&escaped).map(|()| json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
