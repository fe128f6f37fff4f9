//! Builds CloudFormation's intrinsic functions as JSON, writes them as YAML, and measures documents as AWS does.

use serde_json::{Map, Value, json};

const WIDTH: usize = 116;
/// The longest value that each reference can have. Sizes are measured with these, so a document fits in every region.
const LONGEST: [(&str, &str); 4] = [
    ("AWS::Partition", "aws-us-gov"),
    ("AWS::Region", "xxxxxxxxxxxxxxxxxxxx"),
    ("Region", "xxxxxxxxxxxxxxxxxxxx"),
    ("AWS::AccountId", "000000000000"),
];

pub fn reference(name: &str) -> Value {
    json!({"Ref": name})
}

pub fn arn_of(resource: &str) -> Value {
    json!({"Fn::GetAtt": format!("{resource}.Arn")})
}

pub fn substituted(text: &str) -> Value {
    json!({"Fn::Sub": text})
}

pub fn choose(condition: &str, then: impl Into<Value>, otherwise: impl Into<Value>) -> Value {
    json!({"Fn::If": [condition, then.into(), otherwise.into()]})
}

pub fn only_if(condition: &str, value: impl Into<Value>) -> Value {
    choose(condition, value, reference("AWS::NoValue"))
}

pub fn resource(kind: &str, condition: Option<&str>, properties: Value) -> Value {
    match condition {
        Some(condition) => json!({"Type": kind, "Condition": condition, "Properties": properties}),
        None => json!({"Type": kind, "Properties": properties}),
    }
}

/// The length of an IAM policy or event pattern as compact JSON, once CloudFormation has filled in its references.
pub fn size(document: &Value) -> usize {
    let fill = |text: &str| {
        LONGEST.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    };
    match (intrinsic(document), document) {
        (Some(("Ref", Value::String(name))), _) => fill(&format!("${{{name}}}")).len() + 2,
        (Some(("Sub", argument)), _) => {
            fill(argument.get(0).unwrap_or(argument).as_str().unwrap_or_default()).len() + 2
        }
        (_, Value::Array(items)) => 1 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        (_, Value::Object(members)) => {
            1 + members.iter().map(|(key, inner)| key.len() + 4 + size(inner)).sum::<usize>()
        }
        (_, Value::String(text)) => text.len() + 2,
        (_, other) => other.to_string().len(),
    }
}

/// Splits the items, in order, into documents of at most `limit` characters. The caller must make sure that no single
/// item is too large for a document.
pub fn packed<T>(items: &[T], limit: usize, document: impl Fn(&[T]) -> Value) -> Vec<Value> {
    let mut documents = Vec::new();
    let mut rest = items;
    while !rest.is_empty() {
        let counts: Vec<_> = (1..=rest.len()).collect();
        let fitting = counts.partition_point(|count| size(&document(&rest[..*count])) <= limit).max(1);
        documents.push(document(&rest[..fitting]));
        rest = &rest[fitting..];
    }
    documents
}

/// Returns the name and argument of an intrinsic function that can be written in YAML's short form, such as `!Ref`.
fn intrinsic(value: &Value) -> Option<(&str, &Value)> {
    let (key, argument) = value.as_object().filter(|members| members.len() == 1)?.iter().next()?;
    let name = key.strip_prefix("Fn::").or((key == "Ref" || key == "Condition").then_some(key))?;
    // YAML does not allow one short form directly after another.
    intrinsic(argument).is_none().then_some((name, argument))
}

fn inline(value: &Value) -> String {
    match (intrinsic(value), value) {
        (Some((name, argument)), _) => format!("!{name} {}", inline(argument)),
        (_, Value::Object(members)) => {
            let entries = members.iter().map(|(key, inner)| format!("{key}: {}", inline(inner)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        (_, Value::Array(items)) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        (_, Value::String(text)) if needs_no_quotes(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn needs_no_quotes(text: &str) -> bool {
    const OTHER_MEANINGS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _.:-".contains(c))
        && !OTHER_MEANINGS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Writes a map or list as YAML. A nested value stays on one line if it fits.
pub fn yaml(value: &Value) -> String {
    block(value, WIDTH)
}

/// Writes a template's section, with an empty line between its entries.
pub fn spaced_yaml(entries: &Map<String, Value>) -> String {
    entries.iter().map(|(name, entry)| yaml(&json!({name: entry}))).collect::<Vec<_>>().join("\n")
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("  {line}\n") }).collect()
}

fn block(value: &Value, width: usize) -> String {
    let inner_width = width.saturating_sub(2);
    let item = |item: &Value| {
        let text = one_line(item, inner_width).map_or_else(|| block(item, inner_width), |line| line + "\n");
        format!("-{}", &indented(&text)[1..])
    };
    let entry = |(key, inner): (&String, &Value)| match (
        one_line(inner, inner_width.saturating_sub(key.len())),
        intrinsic(inner),
    ) {
        (Some(line), _) => format!("{key}: {line}\n"),
        (None, Some((name, argument))) => format!("{key}: !{name}\n{}", indented(&block(argument, inner_width))),
        (None, None) => format!("{key}:\n{}", indented(&block(inner, inner_width))),
    };
    match (intrinsic(value), value) {
        (Some((name, argument)), _) => format!("!{name}\n{}", block(argument, width)),
        (_, Value::Array(items)) => items.iter().map(item).collect(),
        (_, Value::Object(members)) => members.iter().map(entry).collect(),
        _ => inline(value) + "\n",
    }
}

fn one_line(value: &Value, width: usize) -> Option<String> {
    let content = intrinsic(value).map_or(value, |(_, argument)| argument);
    Some(inline(value)).filter(|line| line.len() <= width || !content.is_object() && !content.is_array())
}
