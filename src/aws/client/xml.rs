//! XML as JSON values, so that one kind of path reads every reply.

use quick_xml::Reader;
use quick_xml::escape::{escape, resolve_xml_entity};
use quick_xml::events::Event;
use serde_json::map::Entry;
use serde_json::{Map, Value};

/// Far more than any reply has.
const DEEPEST: usize = 32;

/// The root's name and content, or None if the document is not whole. An element is its text, or an object of its
/// children, in which those with one name are a list.
///
/// Elements that are not wanted are passed over: a page of instances has megabytes of them.
pub fn read(body: &[u8], is_wanted: impl Fn(&str) -> bool) -> Option<(String, Value)> {
    let mut reader = Reader::from_str(str::from_utf8(body).ok()?);
    reader.config_mut().expand_empty_elements = true;
    let mut open = Vec::<(String, Value)>::new();
    let mut root = None;
    loop {
        match reader.read_event().ok()? {
            Event::Start(_) if root.is_some() || open.len() == DEEPEST => return None,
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
                    Some((_, parent)) => adopt(parent, name, content),
                    None => root = Some((name, content)),
                }
            }
            // As it was sent, with its spaces and line ends: an EC2 tag may hold any character.
            Event::Text(text) => append(&mut open, &text),
            Event::CData(text) => append(&mut open, &text),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().ok()? {
                Some(character) => append(&mut open, character.encode_utf8(&mut [0; 4])),
                None => append(&mut open, resolve_xml_entity(&entity)?),
            },
            Event::Eof => return root,
            _ => {}
        }
    }
}

fn append(open: &mut [(String, Value)], more: &str) {
    if let Some((_, Value::String(text))) = open.last_mut() {
        text.push_str(more);
    }
}

fn adopt(parent: &mut Value, name: String, child: Value) {
    let Value::Object(children) = parent else {
        *parent = Value::Object(Map::from_iter([(name, child)]));
        return;
    };
    match children.entry(name) {
        Entry::Vacant(place) => drop(place.insert(child)),
        Entry::Occupied(earlier) => match earlier.into_mut() {
            Value::Array(items) => items.push(child),
            first => *first = Value::Array(vec![first.take(), child]),
        },
    }
}

/// A member's name is its path from the root, with dots. A list repeats the last element of the path.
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
        (None, Value::String(text)) => (path, escape(text.as_str()).into_owned()),
        (None, other) => (path, other.to_string()),
    };
    format!("<{name}>{content}</{name}>")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    const REPLY: &str = "<?xml version=\"1.0\"?>\n<R xmlns=\"x\">\n <item><v> a&amp;&lt;&#xD;&#1;\r\n\u{2}é </v></item>\n \
        <secret><v>no</v><secret/></secret><item><v/></item><item><v><![CDATA[<&>]]></v></item></R>";

    #[test]
    fn text_survives_exactly_and_the_unwanted_is_dropped() {
        let items = json!({"item": [{"v": " a&<\r\u{1}\r\n\u{2}é "}, {"v": ""}, {"v": "<&>"}]});
        assert_eq!(super::read(REPLY.as_bytes(), |name| name != "secret"), Some(("R".into(), items)));
    }

    #[test]
    fn no_part_of_a_document_is_a_document() {
        for end in 0..REPLY.len() {
            assert_eq!(super::read(&REPLY.as_bytes()[..end], |name| name != "secret"), None, "{end}");
        }
        for other in ["<a></b>", "<a/><a/>", "<a>&nbsp;</a>", &format!("{}{}", "<a>".repeat(99), "</a>".repeat(99))] {
            assert_eq!(super::read(other.as_bytes(), |_| true), None, "{other}");
        }
    }
}
