//! Converts between XML and JSON values, so that a field path such as `Stacks.member` can be looked up in the same way
//! in XML replies and in JSON replies.

use std::borrow::Cow;

use serde_json::map::Entry;
use serde_json::{Map, Value};
use xmlparser::{ElementEnd, StrSpan, Token, Tokenizer};

/// The deepest nesting of elements that is accepted. Real replies are far shallower.
const MAX_DEPTH: usize = 32;

/// Returns the root element's name and content, or None if the document is malformed or truncated. An element becomes
/// its text, or an object of its children. Children that share a name become a list.
///
/// Elements that fail `is_wanted` are skipped with their content, because they fill megabytes in a page of instances.
pub fn read(body: &[u8], is_wanted: impl Fn(&str) -> bool) -> Option<(String, Value)> {
    let xml = str::from_utf8(body).ok()?.trim_ascii_start();
    let masked = mask_forbidden_characters(xml);
    // Take text from `xml`, where no characters were replaced, and do not trim it. An EC2 tag may hold any character,
    // and must be read exactly.
    let original = |text: StrSpan| xml.get(text.range());
    // The prefix and name of every open element, including those that are being skipped.
    let mut tags = Vec::new();
    // The open elements that are wanted, with their content so far.
    let mut open = Vec::<(&str, Value)>::new();
    let mut root = None;
    for token in Tokenizer::from(&*masked) {
        let is_skipping = tags.len() > open.len();
        match token.ok()? {
            Token::ElementStart { .. } if open.len() == MAX_DEPTH => return None,
            Token::ElementStart { prefix, local, .. } => {
                tags.push((prefix.as_str(), local.as_str()));
                if !is_skipping && (open.is_empty() || is_wanted(&local)) {
                    open.push((local.as_str(), Value::String(String::new())));
                }
            }
            Token::ElementEnd { end: end @ (ElementEnd::Close(..) | ElementEnd::Empty), .. } => {
                let start = tags.pop()?;
                // xmlparser does not check that an end tag matches its start tag.
                if matches!(end, ElementEnd::Close(prefix, local) if (prefix.as_str(), local.as_str()) != start) {
                    return None;
                }
                if !is_skipping {
                    let (name, content) = open.pop()?;
                    match open.last_mut() {
                        Some((_, parent)) => add_child(parent, name.into(), content),
                        None => root = Some((name.into(), content)),
                    }
                }
            }
            Token::Text { text } if !is_skipping => append_text(&mut open, &unescape(original(text)?)?),
            Token::Cdata { text, .. } if !is_skipping => append_text(&mut open, original(text)?),
            _ => {}
        }
    }
    root
}

/// Replaces the characters that XML forbids, such as control characters. An EC2 tag may hold them, and xmlparser would
/// then reject the whole reply. Each replacement has the same length in bytes, so the caller can use the parser's
/// offsets to get the real text from the original.
fn mask_forbidden_characters(xml: &str) -> Cow<'_, str> {
    let is_control = |c: char| c < ' ' && !matches!(c, '\t' | '\n' | '\r');
    let is_noncharacter = |c: char| matches!(c, '\u{FFFE}' | '\u{FFFF}');
    if xml.contains(|c| is_control(c) || is_noncharacter(c)) {
        xml.replace(is_control, "?").replace(is_noncharacter, "\u{FFFD}").into()
    } else {
        xml.into()
    }
}

/// Resolves references such as `&amp;` and `&#xD;`. Returns None if a reference is unknown or unfinished.
fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split('&');
    let mut plain = String::from(parts.next()?);
    for part in parts {
        let (reference, rest) = part.split_once(';')?;
        plain.push(match reference {
            "amp" => '&',
            "lt" => '<',
            "gt" => '>',
            "apos" => '\'',
            "quot" => '"',
            _ => char::from_u32(match reference.strip_prefix("#x") {
                Some(hex) => u32::from_str_radix(hex, 16).ok()?,
                None => reference.strip_prefix('#')?.parse().ok()?,
            })?,
        });
        plain.push_str(rest);
    }
    Some(plain)
}

/// Escapes text for XML. Carriage returns are escaped too, because AWS's parser would read them as line feeds.
fn escape(text: &str) -> String {
    let references = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;"), ('\r', "&#13;")];
    references.into_iter().fold(text.into(), |text, (character, reference)| text.replace(character, reference))
}

fn append_text(open: &mut [(&str, Value)], more: &str) {
    if let Some((_, Value::String(text))) = open.last_mut() {
        text.push_str(more);
    }
}

fn add_child(parent: &mut Value, name: String, child: Value) {
    let Value::Object(children) = parent else {
        *parent = Value::Object(Map::from_iter([(name, child)]));
        return;
    };
    match children.entry(name) {
        Entry::Vacant(entry) => {
            entry.insert(child);
        }
        Entry::Occupied(earlier) => match earlier.into_mut() {
            Value::Array(items) => items.push(child),
            first => *first = Value::Array(vec![first.take(), child]),
        },
    }
}

/// Builds an XML request body. Each key of `members` is a dotted path from the root element. For example, `{"A.B":
/// "x"}` becomes `<A><B>x</B></A>`. If the value is a list, `<B>` is repeated for each item.
pub fn write(members: &Map<String, Value>, namespace: &str) -> String {
    let document = |(path, value): (&String, &Value)| {
        let (root, rest) = path.split_once('.').unwrap_or((path, ""));
        format!("<{root} xmlns=\"{namespace}\">{}</{root}>", elements(rest, value))
    };
    members.iter().map(document).collect()
}

fn elements(path: &str, value: &Value) -> String {
    let (name, content) = match (path.split_once('.'), value) {
        (Some((outer, rest)), _) => (outer, elements(rest, value)),
        (None, Value::Array(items)) => return items.iter().map(|item| elements(path, item)).collect(),
        (None, Value::Object(members)) => (path, members.iter().map(|(name, inner)| elements(name, inner)).collect()),
        (None, Value::String(text)) => (path, escape(text)),
        (None, other) => (path, other.to_string()),
    };
    format!("<{name}>{content}</{name}>")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    const REPLY: &str = "<?xml version=\"1.0\"?>\n<R xmlns=\"x\">\n <item><v> a&amp;&lt;&#xD;&#1;\r\n\u{2}\u{FFFF}é </v></item>\n \
        <secret><v>no</v><secret/></secret><item><v/></item><item><v><![CDATA[<&>]]></v></item></R>";

    #[test]
    fn text_is_kept_exactly_and_unwanted_elements_are_dropped() {
        let items = json!({"item": [{"v": " a&<\r\u{1}\r\n\u{2}\u{FFFF}é "}, {"v": ""}, {"v": "<&>"}]});
        assert_eq!(super::read(REPLY.as_bytes(), |name| name != "secret"), Some(("R".into(), items)));
    }

    #[test]
    fn written_text_is_escaped_and_reads_back() {
        let text = "&lt;<>'\"\r\n";
        let xml = super::write(json!({"R.v": text}).as_object().unwrap(), "x");
        assert_eq!(xml, "<R xmlns=\"x\"><v>&amp;lt;&lt;&gt;&apos;&quot;&#13;\n</v></R>");
        assert_eq!(super::read(xml.as_bytes(), |_| true), Some(("R".into(), json!({"v": text}))));
    }

    #[test]
    fn a_truncated_or_malformed_document_is_rejected() {
        for end in 0..REPLY.len() {
            assert_eq!(super::read(&REPLY.as_bytes()[..end], |name| name != "secret"), None, "{end}");
        }
        assert_eq!(super::read(b"<a><b><c></b></c></a>", |_| false), None);
        for other in [
            "<a></b>",
            "<a>&amp</a>",
            "<a>&#xD800;</a>",
            "<a/><a/>",
            "<a>&nbsp;</a>",
            &format!("{}{}", "<a>".repeat(99), "</a>".repeat(99)),
        ] {
            assert_eq!(super::read(other.as_bytes(), |_| true), None, "{other}");
        }
    }
}
