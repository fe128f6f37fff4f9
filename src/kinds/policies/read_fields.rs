//! What policies and their schedules are read with alike.

use crate::document::{Span, quoted};
use crate::model::{Arn, Place, Tag, is_account_id, tags};
use crate::rules::{Fields, Reader};

/// What a policy makes, which decides the options that it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    VolumeSnapshots,
    InstanceSnapshots,
    Amis,
}

/// What a schedule must fit in the policy around it.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub product: Product,
    pub location: &'a str,
    pub targets: &'a [Tag],
    /// False if the policy relies on the stack's role.
    pub has_role: bool,
}

pub fn check_dlm_text(reader: &mut Reader, text: &str, most: usize, span: Span, what: &str, or: &str) {
    let legal = text.chars().all(|c| c.is_ascii_alphanumeric() || " _-".contains(c));
    if !legal || !(1..=most).contains(&text.len()) {
        let fix = format!("use 1 to {most} ASCII letters, digits, spaces, `_` and `-`{or}");
        reader.error(span, format!("DLM would refuse the {what} {}", quoted(text)), fix);
    }
}

/// The ARN as it is in one place.
pub fn placed(arn: &str, place: &Place) -> String {
    arn.replace("${account_id}", &place.account_id).replace("${region}", &place.region)
}

/// An ARN may hold what `placed` fills in.
pub fn text_or_arn(reader: &mut Reader, fields: Fields, name: &str) -> Option<String> {
    let typed = fields.get(name)?.text().filter(|text| text.starts_with("arn:") && !text.contains("$${"));
    let Some(arn) = typed else { return reader.text(fields, name) };
    if placed(arn, &Place::new("", "")).contains("${") {
        reader.error(
            fields.span(name),
            "an ARN may hold only `${account_id}` and `${region}`",
            "write the rest as text",
        );
        return None;
    }
    Some(arn.into())
}

pub fn read_arn(reader: &mut Reader, fields: Fields, name: &str, service: &str, kind: &str) -> Option<String> {
    let arn = text_or_arn(reader, fields, name)?;
    let fits = Arn::parse(&placed(&arn, &Place::new("111122223333", "us-east-1"))).is_some_and(|parsed| {
        let name = parsed.resource.strip_prefix(kind).unwrap_or_default();
        let is_named = !name.is_empty() && !name.contains(char::is_whitespace);
        parsed.partition.starts_with("aws") && parsed.service == service && is_account_id(parsed.account_id) && is_named
    });
    if !fits || arn.len() > 2048 {
        let fix = format!("give the full ARN, as in `arn:aws:{service}:…:111122223333:{kind}…`");
        reader.error(fields.span(name), format!("{} is not an ARN that `{name}` takes", quoted(&arn)), fix);
    }
    Some(arn)
}

/// Tags that stand on EC2 resources, where any character is allowed. Repeats count once.
pub fn ec2_tags(reader: &mut Reader, fields: Fields, name: &str, most: usize) -> Vec<Tag> {
    let mut list = Vec::new();
    for (key, value, span) in reader.pairs(fields, name) {
        if !(1..=128).contains(&tags::length(&key)) || tags::length(&value) > 256 {
            reader.error(
                span,
                "EC2 would refuse this tag",
                "use a key of 1 to 128 characters and a value of up to 256",
            );
        } else if key.contains(char::is_control) || value.contains(char::is_control) {
            reader.error(span, "this tag holds a control character", "keep it on one line");
        } else if name == "target_tags" && key.contains(['\\', '=']) {
            reader.error(
                span,
                format!("DLM refuses `\\` and `=` in the target key {}", quoted(&key)),
                "write `key: value`",
            );
        } else if name == "target_tags" && value.contains('*') {
            reader.found.warn(span, "target tags are literal: `*` is no wildcard here", "list each value");
        } else if matches!(name, "tags_to_add" | "variable_tags") && tags::is_reserved(&key) {
            reader.error(span, "keys that start with `aws:` belong to AWS", "use another key");
        }
        list.push(Tag { key, value });
    }
    list.sort();
    list.dedup();
    if list.len() > most {
        reader.error(fields.span(name), format!("`{name}` passes DLM's limit of {most} tags"), "use fewer");
    }
    list
}

/// Refuses a key that this kind of policy cannot have.
pub fn only_for(reader: &mut Reader, fields: Fields, name: &str, allowed: bool, kind: &str) {
    if !allowed && fields.get(name).is_some() {
        reader.error(
            fields.span(name),
            format!("DLM takes `{name}` only in {kind}"),
            "remove it, or change the policy's type",
        );
    }
}
