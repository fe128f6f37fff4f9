//! CloudFormation templates, with parameters at their defaults and the functions that need no account.

use std::cell::Cell;

use super::Import;
use super::lifecycle::Dialect;
use super::policies::Spelling;
use super::value::{At, Kind, Val};
use crate::document::{self, Node, quoted};

const RESOURCE_KEYS: [&str; 9] = [
    "Type",
    "Properties",
    "Condition",
    "DependsOn",
    "Metadata",
    "DeletionPolicy",
    "UpdateReplacePolicy",
    "UpdatePolicy",
    "CreationPolicy",
];

struct Template<'a> {
    file: usize,
    root: &'a Node,
    variables: &'a [(String, String)],
    /// Conditions can name each other, and in a circle.
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl Import<'_> {
    pub(super) fn cloudformation(&mut self, file: usize, root: &Node) {
        let template = Template { file, root, variables: self.variables, steps: Cell::new(0), depth: Cell::new(0) };
        self.declared.extend(
            root.get("Parameters")
                .and_then(Node::entries)
                .unwrap_or_default()
                .iter()
                .map(|(name, _)| name.key().into()),
        );
        for (id, node) in root.get("Resources").and_then(Node::entries).unwrap_or_default() {
            let (name, at, kind) =
                (id.key(), At::Span(file, id.span), node.get("Type").and_then(Node::text).unwrap_or_default());
            if name.starts_with("Fn::") {
                self.error(
                    at,
                    format!("{} may hide buckets and policies", quoted(name)),
                    "import the processed template, from `aws cloudformation get-template`",
                );
            } else if kind == "AWS::CloudFormation::Stack" {
                self.note(at, "a nested stack is not looked into", "import its template too");
            }
            let properties = node.get("Properties").and_then(Node::entries).unwrap_or_default();
            let about_lifecycle = |(key, _): &(Node, Node)| {
                key.key().to_lowercase().contains("lifecycle") || key.key().starts_with("Fn::") || key.key() == "Rules"
            };
            let has_rules = properties.iter().chain(node.entries().unwrap_or_default()).any(about_lifecycle);
            if !(kind == "AWS::DLM::LifecyclePolicy" || kind == "AWS::S3::Bucket" && has_rules) {
                if kind.to_lowercase().starts_with("aws::s3") && has_rules
                    || kind.to_lowercase().starts_with("aws::dlm")
                {
                    self.error(
                        at,
                        format!("the table cannot express the rules of {}", quoted(kind)),
                        "correct the type, or leave this resource out",
                    );
                }
                continue;
            }
            let resource = template.value(node);
            self.block(&resource, "this resource", &RESOURCE_KEYS);
            let condition = node.get("Condition").map(|name| template.condition(name));
            if condition.is_some_and(|holds| {
                holds.as_bool().or_else(|| self.refuse(&holds, "the resource's condition", "true or false"))
                    != Some(true)
            }) {
                self.note(
                    at,
                    "with these parameters this resource's condition does not hold, so it is left out",
                    "use --var if it does",
                );
                continue;
            }
            let properties = resource.get("Properties").unwrap_or(&resource);
            match kind {
                "AWS::S3::Bucket" => self.cloudformation_bucket(name, at, properties),
                _ => self.policy(name, properties, Spelling::Api, &[]),
            }
        }
    }

    fn cloudformation_bucket(&mut self, name: &str, at: At, properties: &Val) {
        self.check_lifecycle_keys(properties, &["LifecycleConfiguration"]);
        let size = "TransitionDefaultMinimumObjectSize";
        if let Some(configuration) = self.inner(properties, "LifecycleConfiguration", &["Rules", size]) {
            self.minimum_size(configuration, size);
            self.add_bucket(
                name,
                at,
                properties.get("BucketName"),
                &self.each(configuration, "Rules"),
                Dialect::CloudFormation,
            );
        }
    }
}

/// CloudFormation reads YAML 1.1, and deploys the text of whatever a bare scalar became.
fn retyped(text: &str) -> Option<Option<bool>> {
    let spelt = |words: [&str; 3]| {
        words.iter().any(|word| {
            [word.to_string(), word.to_uppercase(), word[..1].to_uppercase() + &word[1..]]
                .iter()
                .any(|form| form == text)
        })
    };
    let digits = text.trim_start_matches(['+', '-']).replace('_', "");
    let numeric = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && (digits.parse::<f64>().is_ok() || digits.starts_with("0x"));
    match () {
        _ if spelt(["yes", "on", "true"]) => Some(Some(true)),
        _ if spelt(["no", "off", "false"]) => Some(Some(false)),
        _ => numeric.then_some(None),
    }
}

impl Template<'_> {
    fn section(&self, section: &str, name: &str) -> Option<&Node> {
        self.root.get(section)?.get(name)
    }

    fn value(&self, node: &Node) -> Val {
        let at = At::Span(self.file, node.span);
        if self.steps.replace(self.steps.get() + 1) > 2_000_000 || self.depth.get() > 100 {
            return Val::unknown(at, "the template refers to itself, or is too intricate");
        }
        self.depth.set(self.depth.get() + 1);
        let value = match &node.value {
            _ if node.is_null() => Val::unknown(at, "it is blank, and only AWS::NoValue means absent"),
            document::Value::Scalar { text, .. } if text.contains("{{resolve:") => {
                Val::unknown(at, "it is a dynamic reference")
            }
            document::Value::Scalar { text, plain } => {
                match (Val::from_node(self.file, node), retyped(text).filter(|_| *plain)) {
                    (Val { kind: Kind::Text(_), .. }, Some(boolean)) => {
                        Val::new(at, Kind::Retyped(text.clone(), boolean))
                    }
                    (value, _) => value,
                }
            }
            document::Value::List(items) => Val::list(at, items.iter().map(|item| self.value(item))),
            document::Value::Map(entries) => match &entries[..] {
                [(name, argument)] if name.key() == "Ref" || name.key().starts_with("Fn::") => {
                    self.function(name.key(), argument, at)
                }
                _ => Val::map(at, entries.iter().map(|(key, value)| (key.key().into(), self.value(value)))),
            },
        };
        self.depth.set(self.depth.get() - 1);
        value
    }

    fn parameter(&self, name: &str, at: At) -> Val {
        let Some(parameter) = self.section("Parameters", name) else {
            return if name == "AWS::NoValue" {
                Val::new(at, Kind::Null)
            } else {
                Val::unknown(at, format!("{} is known only in AWS", quoted(name)))
            };
        };
        let kind = parameter.get("Type").and_then(Node::text).unwrap_or_default();
        let value = match (self.variables.iter().rfind(|(given, _)| given == name), parameter.get("Default")) {
            (Some((_, text)), _) => Val::text(at, text.as_str()),
            // The default of such a parameter is where to look, and not the value.
            _ if kind.starts_with("AWS::SSM::Parameter::Value") => {
                Val::unknown(at, format!("{} is read from Parameter Store", quoted(name)))
            }
            (None, Some(default)) => self.value(default),
            (None, None) => Val::unknown(at, format!("the parameter {} has no default", quoted(name))),
        };
        match value.as_text().filter(|_| kind.contains("List")) {
            Some(text) => Val::list(at, text.split(',').map(|item| Val::text(at, item.trim()))),
            None => value,
        }
    }

    fn condition(&self, name: &Node) -> Val {
        match self.section("Conditions", name.key()) {
            Some(definition) => self.test(definition),
            None => Val::unknown(At::Span(self.file, name.span), "there is no such condition"),
        }
    }

    fn test(&self, node: &Node) -> Val {
        // As a function, so that the depth limit also ends conditions that name each other.
        match node.get("Condition").filter(|_| self.depth.get() <= 100) {
            Some(name) => {
                self.depth.set(self.depth.get() + 1);
                let holds = self.condition(name);
                self.depth.set(self.depth.get() - 1);
                holds
            }
            None => self.value(node),
        }
    }

    fn function(&self, name: &str, argument: &Node, at: At) -> Val {
        let arguments =
            if let document::Value::List(items) = &argument.value { items } else { std::slice::from_ref(argument) };
        self.call(name, arguments, at).unwrap_or_else(|obstacle| match obstacle.kind {
            Kind::Unknown(_) | Kind::Retyped(..) => obstacle,
            _ => Val::unknown(at, format!("{name} cannot be worked out here")),
        })
    }

    /// The error is the argument that stood in the way.
    fn call(&self, name: &str, arguments: &[Node], at: At) -> Result<Val, Val> {
        let none = || Val::new(at, Kind::Null);
        let text_of = |value: &Val| value.as_text().ok_or_else(|| value.clone());
        let text = |node: &Node| text_of(&self.value(node));
        let holds = |value: Val| value.as_bool().ok_or(value);
        let list = |node: &Node| {
            Some(self.value(node))
                .map(|value| if matches!(value.kind, Kind::List(_)) { Ok(value) } else { Err(value) })
                .ok_or_else(none)?
        };
        let all = || arguments.iter().map(|node| holds(self.test(node))).collect::<Result<Vec<_>, _>>();
        let boolean = |value| Val::new(at, Kind::Bool(value));
        Ok(match (name, arguments) {
            ("Ref", [name]) => self.parameter(name.key(), at),
            ("Fn::Condition", [name]) => self.condition(name),
            ("Fn::If", [name, yes, no]) => self.value(if holds(self.condition(name))? { yes } else { no }),
            ("Fn::Equals", [one, other]) => boolean(text(one)? == text(other)?),
            ("Fn::Not", [_]) => boolean(all()? == [false]),
            ("Fn::And", _) => boolean(!all()?.contains(&false)),
            ("Fn::Or", _) => boolean(all()?.contains(&true)),
            ("Fn::Join", [glue, items]) => {
                let items = list(items)?;
                Val::text(
                    at,
                    items
                        .items()
                        .iter()
                        .filter(|item| !item.is_null())
                        .map(text_of)
                        .collect::<Result<Vec<_>, _>>()?
                        .join(&text(glue)?),
                )
            }
            ("Fn::Split", [glue, whole]) => {
                Val::list(at, text(whole)?.split(&text(glue)?).map(|item| Val::text(at, item)))
            }
            ("Fn::Select", [index, items]) => {
                list(items)?.items().get(text(index)?.parse::<usize>().map_err(|_| none())?).ok_or_else(none)?.clone()
            }
            ("Fn::FindInMap", [map, first, second]) => {
                let (first, second) = (text(first)?, text(second)?);
                self.value(
                    self.section("Mappings", &text(map)?)
                        .and_then(|map| map.get(&first)?.get(&second))
                        .ok_or_else(none)?,
                )
            }
            ("Fn::Sub", [pattern, own @ ..]) => {
                let pattern = text(pattern)?;
                let mut pieces = pattern.split("${");
                let mut result = pieces.next().unwrap_or_default().to_owned();
                for piece in pieces {
                    let (name, rest) = piece.split_once('}').ok_or_else(none)?;
                    result += &match (name.strip_prefix('!'), own.first().and_then(|own| own.get(name))) {
                        (Some(kept), _) => format!("${{{kept}}}"),
                        (_, Some(value)) => text(value)?,
                        _ => text_of(&self.parameter(name, at))?,
                    };
                    result += rest;
                    (result.len() < 1 << 16).then_some(()).ok_or_else(none)?;
                }
                Val::text(at, result)
            }
            _ => return Err(none()),
        })
    }
}
