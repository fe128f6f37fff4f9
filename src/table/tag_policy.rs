//! An AWS Organizations tag policy, either as it was written or in its effective form.

use std::collections::BTreeSet;

use super::KindId;
use crate::document::{self, Diagnostics, Limits, Node, Span, did_you_mean, quoted};
use crate::model::tags::same_letters;
use crate::rules::Glob;

const FIELDS: [&str; 4] = ["tag_key", "tag_value", "enforced_for", "report_required_tag_for"];
/// This operator limits what other policies may do, and has no effect on tags.
const CHILD_OPERATORS: &str = "@@operators_allowed_for_child_policies";

#[derive(Clone, Default)]
pub struct TagPolicy {
    pub keys: Vec<PolicyKey>,
}

#[derive(Clone)]
pub struct PolicyKey {
    /// The spelling that the policy demands.
    pub key: String,
    /// The allowed values, in which `*` is a wildcard. `None` allows every value.
    pub values: Option<Vec<String>>,
    /// The types on which AWS refuses a wrong spelling or value, as the policy names them.
    pub enforced_for: Vec<(String, Span)>,
    pub enforced_kinds: BTreeSet<KindId>,
    pub required_for: Vec<(String, Span)>,
    pub span: Span,
}

impl TagPolicy {
    /// Parses the JSON that `DescribeEffectivePolicy` returns.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut mistakes = Diagnostics::default();
        let policy = document::parse(text, Limits::TYPED, &mut mistakes).map(|root| Self::read(&root, &mut mistakes));
        policy.filter(|_| mistakes.errors_raised() == 0).ok_or_else(|| mistakes.summary("the tag policy"))
    }

    pub fn read(root: &Node, mistakes: &mut Diagnostics) -> Self {
        let Some(tags) = root.get("tags") else { return Self::default() };
        let mut policy = Self::default();
        for (name, node) in entries(tags, mistakes) {
            let key = read_key(name, node, mistakes);
            if policy.key(&key.key).is_some() {
                mistakes.error(
                    name.span,
                    format!("the policy has the key {} twice", quoted(&key.key)),
                    "merge the two",
                );
            }
            policy.keys.push(key);
        }
        policy
    }

    /// Says why AWS would refuse this tag on a resource of this kind.
    pub fn refusal(&self, kind: KindId, key: &str, value: &str) -> Option<String> {
        self.key(key).filter(|demands| demands.enforced_kinds.contains(&kind))?.objection(key, Some(value))
    }

    /// The policy's entry for a key, in any case.
    pub fn key(&self, key: &str) -> Option<&PolicyKey> {
        self.keys.iter().find(|each| same_letters(&each.key, key))
    }
}

impl PolicyKey {
    /// The allowed values that have no wildcard.
    pub fn exact_values(&self) -> impl Iterator<Item = &String> {
        self.values.iter().flatten().filter(|value| !value.contains('*'))
    }

    pub fn allows(&self, value: &str) -> bool {
        self.value_globs().is_none_or(|globs| globs.iter().any(|glob| glob.matches(value)))
    }

    /// Says why the tag does not comply. Pass `None` if its value is not known.
    pub fn objection(&self, key: &str, value: Option<&str>) -> Option<String> {
        const MOST_SHOWN: usize = 20;
        match &self.values {
            Some(allowed) if allowed.is_empty() => Some("the tag policy forbids that key".into()),
            _ if key != self.key => Some(format!("the tag policy spells that key {}", self.key)),
            Some(allowed) if value.is_some_and(|value| !self.allows(value)) => {
                let more = if allowed.len() > MOST_SHOWN {
                    format!(" and {} more", allowed.len() - MOST_SHOWN)
                } else {
                    String::new()
                };
                Some(format!(
                    "the tag policy allows only {}{more}",
                    allowed[..allowed.len().min(MOST_SHOWN)].join(", ")
                ))
            }
            _ => None,
        }
    }

    pub fn value_globs(&self) -> Option<Vec<Glob>> {
        Some(self.values.as_ref()?.iter().map(|value| Glob::with_stars(value)).collect())
    }
}

/// The types that a policy means by an entry such as `ec2:instance` or `rds:ALL_SUPPORTED`.
pub fn kinds_named(entry: &str) -> Vec<KindId> {
    let Some((service, resource)) = entry.split_once(':') else { return Vec::new() };
    let is_meant = |kind: &KindId| {
        let Some(taggable) = kind.spec().taggable else { return false };
        if is_whole_service(entry) {
            return taggable.service == service;
        }
        // Queues and topics are their services' only types, so tagwright names them `sqs` and `sns`.
        taggable.name == entry || ["sqs:queue", "sns:topic"].contains(&entry) && taggable.name == service
    };
    let by_name: Vec<_> = KindId::all().filter(is_meant).collect();
    let has_that_arn = |kind: &KindId| {
        kind.spec()
            .taggable
            .is_some_and(|each| each.service == service && each.lead.trim_matches([':', '/']) == resource)
    };
    if by_name.is_empty() { KindId::all().filter(has_that_arn).collect() } else { by_name }
}

pub fn is_whole_service(entry: &str) -> bool {
    entry.ends_with(":ALL_SUPPORTED") || entry.ends_with(":*")
}

fn entries<'n>(node: &'n Node, mistakes: &mut Diagnostics) -> Vec<&'n (Node, Node)> {
    if node.entries().is_none() {
        let message = format!("expected a map, found {}", node.description());
        mistakes.error(node.span, message, r#"write it as in {"tags": {"owner": {"tag_key": {"@@assign": "Owner"}}}}"#);
    }
    node.entries().unwrap_or_default().iter().filter(|(key, _)| key.key() != CHILD_OPERATORS).collect()
}

fn read_key(name: &Node, node: &Node, mistakes: &mut Diagnostics) -> PolicyKey {
    let mut key = PolicyKey {
        key: name.key().to_lowercase(),
        values: None,
        enforced_for: Vec::new(),
        enforced_kinds: BTreeSet::new(),
        required_for: Vec::new(),
        span: name.span,
    };
    for (field, value) in entries(node, mistakes) {
        if !FIELDS.contains(&field.key()) {
            let message = format!("unknown key {} in this tag policy", quoted(field.key()));
            mistakes.error(field.span, message, did_you_mean(field.key(), &FIELDS));
            continue;
        }
        let Some(texts) = assigned(value, mistakes) else { continue };
        match (field.key(), &texts[..]) {
            ("tag_key", [(spelling, _)]) if same_letters(spelling, name.key()) => key.key.clone_from(spelling),
            ("tag_key", _) => {
                let fix = format!("write {} with the capitals that you want", quoted(name.key()));
                mistakes.error(value.span, "`tag_key` must be the policy's own key, apart from its case", fix);
            }
            ("tag_value", _) => key.values = Some(texts.into_iter().map(|(text, _)| text).collect()),
            ("enforced_for", _) => key.enforced_for = texts,
            _ => key.required_for = texts,
        }
    }
    key.enforced_kinds = key.enforced_for.iter().flat_map(|(entry, _)| kinds_named(entry)).collect();
    key
}

/// The texts of a field. A written policy puts them under `@@assign`, and an effective policy gives them directly.
fn assigned(node: &Node, mistakes: &mut Diagnostics) -> Option<Vec<(String, Span)>> {
    let mut value = node.entries().is_none().then_some(node);
    for (operator, operand) in node.entries().unwrap_or_default() {
        match operator.key() {
            "@@assign" => value = Some(operand),
            CHILD_OPERATORS => {}
            "@@append" | "@@remove" => mistakes.error(
                operator.span,
                format!("`{}` changes an inherited list, so this file is only part of the policy", operator.key()),
                "import the output of `aws organizations describe-effective-policy --policy-type TAG_POLICY`",
            ),
            other => mistakes.error(operator.span, format!("unknown operator {}", quoted(other)), "use `@@assign`"),
        }
    }
    let mut texts = Vec::new();
    for item in value?.items() {
        match item.text().filter(|_| !item.is_null()) {
            Some(text) => texts.push((text.into(), item.span)),
            None => {
                mistakes.error(item.span, format!("expected text, found {}", item.description()), "write it in quotes")
            }
        }
    }
    Some(texts)
}
