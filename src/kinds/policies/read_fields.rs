//! Parsing helpers shared by snapshot policies and their schedules.

use crate::document::{Span, quoted};
use crate::model::{Arn, Place, Tag, is_account_id, tags};
use crate::rules::{Fields, Reader};

/// The kind of backup that a policy creates. This decides which options the policy may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    VolumeSnapshots,
    InstanceSnapshots,
    Amis,
}

/// The settings of a policy that its schedules are validated against.
#[derive(Clone, Copy)]
pub struct PolicyContext<'a> {
    pub product: Product,
    pub location: &'a str,
    pub targets: &'a [Tag],
    /// True if the policy sets `execution_role_arn`, and false if it uses the stack's default DLM role.
    pub has_role: bool,
}

pub fn check_dlm_text(reader: &mut Reader, text: &str, most: usize, span: Span, what: &str, other_fix: &str) {
    let legal = text.chars().all(|c| c.is_ascii_alphanumeric() || " _-".contains(c));
    if !legal || !(1..=most).contains(&text.len()) {
        let fix = format!("use 1 to {most} ASCII letters, digits, spaces, `_` and `-`{other_fix}");
        reader.error(span, format!("DLM would refuse the {what} {}", quoted(text)), fix);
    }
}

/// Replaces `${account_id}` and `${region}` in an ARN.
pub fn fill_in_arn(arn: &str, place: &Place) -> String {
    arn.replace("${account_id}", &place.account_id).replace("${region}", &place.region)
}

/// Reads a text field. If the text is an ARN, it may contain the placeholders `${account_id}` and `${region}`.
pub fn text_or_arn(reader: &mut Reader, fields: Fields, name: &str) -> Option<String> {
    let typed = fields.get(name)?.text().filter(|text| text.starts_with("arn:") && !text.contains("$${"));
    let Some(arn) = typed else { return reader.text(fields, name) };
    if fill_in_arn(arn, &Place::new("", "")).contains("${") {
        reader.error(
            fields.span(name),
            "the only placeholders allowed in an ARN are `${account_id}` and `${region}`",
            "replace any other placeholder with its value",
        );
        return None;
    }
    Some(arn.into())
}

pub fn read_arn(reader: &mut Reader, fields: Fields, name: &str, service: &str, kind: &str) -> Option<String> {
    let arn = text_or_arn(reader, fields, name)?;
    let fits = Arn::parse(&fill_in_arn(&arn, &Place::new("111122223333", "us-east-1"))).is_some_and(|parsed| {
        let name = parsed.resource.strip_prefix(kind).unwrap_or_default();
        let is_named = !name.is_empty() && !name.contains(char::is_whitespace);
        parsed.partition.starts_with("aws") && parsed.service == service && is_account_id(parsed.account_id) && is_named
    });
    if !fits || arn.len() > 2048 {
        let fix = format!("use the full ARN, as in `arn:aws:{service}:…:111122223333:{kind}…`");
        reader.error(fields.span(name), format!("{} is not a valid ARN for `{name}`", quoted(&arn)), fix);
    }
    Some(arn)
}

/// Reads a list of tags for EC2 resources, which allow more characters than other services. Duplicates are removed.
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
                "write each target as `key: value`, not as `key=value`",
            );
        } else if name == "target_tags" && value.contains('*') {
            reader.found.warn(span, "target tags are literal: `*` is not a wildcard here", "list each value");
        } else if matches!(name, "tags_to_add" | "variable_tags") && tags::is_reserved(&key) {
            reader.error(span, "keys that start with `aws:` belong to AWS", "use another key");
        }
        list.push(Tag { key, value });
    }
    list.sort();
    list.dedup();
    if list.len() > most {
        reader.error(fields.span(name), format!("`{name}` exceeds DLM's limit of {most} tags"), "use fewer");
    }
    list
}

/// Reports an error if the field `name` is present and `allowed` is false. `kind` tells the user which policies may
/// have the field, such as "AMI policies".
pub fn only_for(reader: &mut Reader, fields: Fields, name: &str, allowed: bool, kind: &str) {
    if !allowed && fields.get(name).is_some() {
        reader.error(
            fields.span(name),
            format!("DLM takes `{name}` only in {kind}"),
            "remove it, or change the policy's type",
        );
    }
}
