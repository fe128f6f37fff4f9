//! Converts between XML and JSON values, so that a field path such as `Stacks.member` can be looked up in the same way
//! in XML replies and in JSON replies.

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;
use serde_json::map::Entry;
use serde_json::{Map, Value};

/// The deepest nesting of elements that is accepted. Real replies are far shallower.
const MAX_DEPTH: usize = 32;

/// Returns the root element's name and content, or None if the document is malformed or truncated. An element becomes
/// its text, or an object of its children. Children that share a name become a list.
///
/// Elements that fail `is_wanted` are skipped with their content, because they fill megabytes in a page of instances.
pub fn read(body: &[u8], is_wanted: impl Fn(&str) -> bool) -> Option<(String, Value)> {
    let mut reader = Reader::from_str(str::from_utf8(body).ok()?);
    reader.config_mut().expand_empty_elements = true;
    // The open elements, with their content so far.
    let mut open = Vec::<(String, Value)>::new();
    let mut root = None;
    loop {
        match reader.read_event().ok()? {
            Event::Start(_) if root.is_some() || open.len() == MAX_DEPTH => return None,
            Event::Start(start) => {
                let name = start.local_name().into_inner();
                if open.is_empty() || is_wanted(name) {
                    open.push((name.into(), Value::String(String::new())));
                } else {
                    reader.read_to_end(start.name()).ok()?;
                }
            }
            Event::End(_) => {
                let (name, content) = open.pop()?;
                match open.last_mut() {
                    Some((_, parent)) => add_child(parent, name, content),
                    None => root = Some((name, content)),
                }
            }
            // Text is neither trimmed nor normalized. An EC2 tag may hold any character, and must be read exactly.
            Event::Text(text) => append_text(&mut open, &text),
            Event::CData(text) => append_text(&mut open, &text),
            Event::GeneralRef(reference) => match reference.resolve_char_ref().ok()? {
                Some(character) => append_text(&mut open, character.encode_utf8(&mut [0; 4])),
                None => append_text(&mut open, resolve_xml_entity(&reference)?),
            },
            Event::Eof => return root,
            _ => {}
        }
    }
}

/// Escapes text for XML. Carriage returns are escaped too, because AWS's parser would read them as line feeds.
fn escape(text: &str) -> String {
    let references = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;"), ('\r', "&#13;")];
    references.into_iter().fold(text.into(), |text, (character, reference)| text.replace(character, reference))
}

fn append_text(open: &mut [(String, Value)], more: &str) {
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
