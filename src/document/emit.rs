//! Writes YAML. A string is quoted if our parser or a YAML 1.1 parser might read it as something else, such as `no` (a
//! boolean) or `012` (a number).

use serde_json::Value;

use super::is_invisible;

const WIDTH: usize = 100;

/// Formats the value as block-style YAML. Small maps and lists of scalars are kept on one line.
pub fn yaml(value: &Value) -> String {
    let mut out = String::new();
    block(value, 0, false, &mut out);
    out
}

/// Formats the value as flow-style YAML, on one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// Escapes text for a rules table, where `${` would otherwise start an expression.
#[cfg(feature = "cli")]
pub fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./@".contains(c))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if plain {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\u{10000}'.. if is_invisible(c) => format!("\\U{:08x}", c as u32),
        _ if is_invisible(c) => format!("\\u{:04x}", c as u32),
        _ => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn one_line(value: &Value, indent: usize) -> Option<String> {
    let flat = |child: &Value| match child {
        Value::Object(entries) => entries.is_empty(),
        Value::Array(items) => !items.iter().any(Value::is_object),
        _ => true,
    };
    let simple = match value {
        Value::Object(entries) => entries.values().all(flat),
        Value::Array(_) => flat(value),
        _ => return Some(flow(value)),
    };
    simple.then(|| flow(value)).filter(|line| line.len() == 2 || indent + line.len() <= WIDTH)
}

/// Appends the value in block style. `after_dash` means that the current line already has a list item's dash, so the
/// first entry needs no indentation.
fn block(value: &Value, indent: usize, mut after_dash: bool, out: &mut String) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(entries) => entries.iter().map(|(key, child)| (format!("{}:", scalar(key)), child)).collect(),
        Value::Array(items) => items.iter().map(|child| ("-".into(), child)).collect(),
        other => return out.push_str(&(flow(other) + "\n")),
    };
    for (lead, child) in children {
        if !std::mem::take(&mut after_dash) {
            out.push_str(&" ".repeat(indent));
        }
        out.push_str(&lead);
        match one_line(child, indent + lead.len()) {
            Some(line) => out.push_str(&format!(" {line}\n")),
            None => {
                out.push(if value.is_array() { ' ' } else { '\n' });
                block(child, indent + 2, value.is_array(), out);
            }
        }
    }
}
