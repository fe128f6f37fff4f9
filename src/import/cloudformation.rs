//! Imports the S3 lifecycle rules and DLM policies of a CloudFormation template.

use super::Import;
use super::budget::Budget;
use super::notation::Notation;
use super::obstacle::{At, Obstacle};
use super::value::{Data, Evaluated, Val};
use crate::document::{self, Node, quoted};

const BUCKET: &str = "AWS::S3::Bucket";
const POLICY: &str = "AWS::DLM::LifecyclePolicy";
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

/// True if a resource may have lifecycle rules. This includes a misspelled or misplaced property, such as `Rules`
/// directly under `Properties`, so that the mistake is reported and the rules are not dropped silently.
fn may_have_rules(resource: &Node) -> bool {
    let places = [resource.get("Properties"), Some(resource)];
    let mut keys = places.into_iter().flatten().filter_map(Node::entries).flatten().map(|(key, _)| key.key());
    keys.any(|key| key.to_lowercase().contains("lifecycle") || key.starts_with("Fn::") || key == "Rules")
}

const TOPICS: &str = "AWS::NotificationARNs";
const PSEUDO_PARAMETERS: [&str; 7] =
    ["AWS::AccountId", TOPICS, "AWS::Partition", "AWS::Region", "AWS::StackId", "AWS::StackName", "AWS::URLSuffix"];

/// Evaluates a template's parameters, conditions and intrinsic functions, as far as possible without calling AWS.
struct Intrinsics<'a> {
    file: usize,
    root: &'a Node,
    variables: &'a [(String, String)],
    budget: &'a Budget,
}

/// Detects unquoted text that CloudFormation would change. CloudFormation parses YAML 1.1, where `YES` is a boolean and
/// `010` is a number, and then deploys the parsed value rather than the original text.
fn retyped(text: &str) -> Option<Data> {
    let digits = text.trim_start_matches(['+', '-']).replace('_', "");
    let is_numeric = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && (digits.parse::<f64>().is_ok() || digits.starts_with("0x"));
    let boolean = match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "True" | "TRUE" => Some(true),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "False" | "FALSE" => Some(false),
        _ if is_numeric => None,
        _ => return None,
    };
    Some(Data::Retyped(text.into(), boolean))
}

/// Explains why an intrinsic function cannot use `value` as an argument of the type `wanted`.
fn type_error(value: &Val, wanted: &str) -> Obstacle {
    let why = match &value.data {
        Data::Retyped(text, _) => format!("a bare {} is ambiguous, and needs quotes", quoted(text)),
        _ => format!("expected {wanted}"),
    };
    value.obstacle().unwrap_or(Obstacle { at: Some(value.at), ..Obstacle::unknown(why) })
}

fn text(value: &Val) -> Evaluated<String> {
    value.as_text().ok_or_else(|| type_error(value, "text"))
}

fn items(value: &Val) -> Evaluated<&[Val]> {
    if let Data::List(items) = &value.data { Ok(items) } else { Err(type_error(value, "a list")) }
}

fn is_true(value: &Val) -> Evaluated<bool> {
    value.as_bool().ok_or_else(|| type_error(value, "a condition"))
}

impl Intrinsics<'_> {
    /// True if `--var` can set `name`. The name must be a parameter, a pseudo parameter, a resource's logical ID, or
    /// `Resource.Attribute`.
    fn can_be_set_by_var(&self, name: &str) -> bool {
        let resource = name.split_once('.').map_or(name, |(resource, _)| resource);
        PSEUDO_PARAMETERS.contains(&name)
            || self.find(&["Parameters", name]).is_some()
            || self.find(&["Resources", resource]).is_some()
    }

    fn find(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self.root, |node, key| self.search(node, key))
    }

    fn search<'n>(&self, map: &'n Node, key: &str) -> Option<&'n Node> {
        self.budget.spend_on_search(At::node(self.file, map), map.entries()?.len()).ok()?;
        map.get(key)
    }

    fn evaluate(&self, at: At, work: impl FnOnce() -> Evaluated) -> Val {
        self.budget.evaluate(at, work).unwrap_or_else(|obstacle| Val::blocked(at, obstacle))
    }

    fn value(&self, node: &Node) -> Val {
        let at = At::node(self.file, node);
        self.evaluate(at, || match &node.value {
            document::Value::Scalar { text, plain } => self.scalar(node, text, *plain),
            document::Value::List(items) => Ok(Val::list(at, items.iter().map(|item| self.value(item)))),
            document::Value::Map(entries) => match &entries[..] {
                [(name, argument)] if name.key() == "Ref" || name.key().starts_with("Fn::") => match &argument.value {
                    document::Value::List(arguments) => self.call(name.key(), arguments, at),
                    _ => self.call(name.key(), std::slice::from_ref(argument), at),
                },
                _ => {
                    self.budget.spend_on_text(at, entries.iter().map(|(key, _)| key.key().len()).sum())?;
                    Ok(Val::map(at, entries.iter().map(|(key, value)| (key.key().into(), self.value(value)))))
                }
            },
        })
    }

    fn scalar(&self, node: &Node, text: &str, plain: bool) -> Evaluated {
        if node.is_null() {
            return Err(Obstacle::unknown("the value is blank (use AWS::NoValue to leave a property unset)"));
        }
        let value = self.reject_dynamic_reference(Val::from_node(self.file, node))?;
        if plain
            && matches!(value.data, Data::Text(_))
            && let Some(data) = retyped(text)
        {
            return Ok(Val::new(value.at, data));
        }
        Ok(value)
    }

    /// Rejects text that contains a dynamic reference (`{{resolve:…}}`), whose value is known only at deployment.
    /// CloudFormation resolves these in any string, even a string built by `Fn::Join` or `Fn::Sub`.
    fn reject_dynamic_reference(&self, value: Val) -> Evaluated {
        self.budget.spend(value.at, value.size().units)?;
        match &value.data {
            Data::Text(text) if text.contains("{{resolve:") => {
                Err(Obstacle::unknown("the value is a dynamic reference, which CloudFormation resolves at deployment"))
            }
            _ => Ok(value),
        }
    }

    /// Resolves a name that is used in `Ref`, `Fn::GetAtt` or `Fn::Sub`.
    fn reference(&self, name: &str, at: At) -> Val {
        self.evaluate(at, || {
            if name == "AWS::NoValue" {
                return Ok(Val::null(at));
            }
            let parameter = self.find(&["Parameters", name]);
            let kind = parameter.and_then(|parameter| self.search(parameter, "Type")?.text()).unwrap_or_default();
            let missing = |why: &str| Obstacle::unknown(format!("{} {why}", quoted(name)));
            let value = match (self.variables.iter().rfind(|(given, _)| given == name), parameter) {
                (Some((_, text)), _) => self.reject_dynamic_reference(Val::text(at, text.as_str()))?,
                // The default of an SSM-typed parameter is a name in Parameter Store, not the value itself.
                (None, Some(_)) if kind.starts_with("AWS::SSM::Parameter::Value") => {
                    return Err(missing("is read from Parameter Store").fixed_by_var(name));
                }
                (None, Some(parameter)) => {
                    let default = self.search(parameter, "Default");
                    self.value(default.ok_or_else(|| missing("is a parameter with no default").fixed_by_var(name))?)
                }
                (None, None) if self.can_be_set_by_var(name) => {
                    return Err(missing("is known only in AWS").fixed_by_var(name));
                }
                (None, None) => return Err(missing("is not in this template")),
            };
            match value.as_text() {
                Some(text) if kind.contains("List") || name == TOPICS => {
                    self.pieces(text.split(',').map(str::trim), at)
                }
                _ => Ok(value),
            }
        })
    }

    fn condition(&self, name: &Node) -> Val {
        self.evaluate(At::node(self.file, name), || match self.find(&["Conditions", name.key()]) {
            Some(definition) => Ok(self.test(definition)),
            None => Err(Obstacle::unknown("the template does not define this condition")),
        })
    }

    fn test(&self, node: &Node) -> Val {
        match node.get("Condition") {
            Some(name) => self.condition(name),
            None => self.value(node),
        }
    }

    fn text(&self, node: &Node) -> Evaluated<String> {
        text(&self.value(node))
    }

    fn call(&self, name: &str, arguments: &[Node], at: At) -> Evaluated {
        let tests = || arguments.iter().map(|node| is_true(&self.test(node))).collect::<Evaluated<Vec<_>>>();
        Ok(match (name, arguments) {
            ("Ref" | "Fn::GetAtt", [name]) => self.reference(&self.text(name)?, at),
            ("Fn::GetAtt", [resource, attribute]) => {
                self.reference(&format!("{}.{}", self.text(resource)?, self.text(attribute)?), at)
            }
            ("Fn::Condition", [name]) => self.condition(name),
            ("Fn::If", [name, yes, no]) => self.value(if is_true(&self.condition(name))? { yes } else { no }),
            ("Fn::Equals", [one, other]) => Val::boolean(at, self.text(one)? == self.text(other)?),
            ("Fn::Not", [_]) => Val::boolean(at, tests()? == [false]),
            ("Fn::And", _) => Val::boolean(at, !tests()?.contains(&false)),
            ("Fn::Or", _) => Val::boolean(at, tests()?.contains(&true)),
            ("Fn::Join", [delimiter, list]) => self.join(&self.text(delimiter)?, items(&self.value(list))?, at)?,
            ("Fn::Split", [delimiter, whole]) => match self.text(delimiter)?.as_str() {
                "" => return Err(Obstacle::unknown("Fn::Split needs a delimiter")),
                delimiter => self.pieces(self.text(whole)?.split(delimiter), at)?,
            },
            ("Fn::Select", [index, list]) => {
                let list = self.value(list);
                let index = self.text(index)?.parse().unwrap_or(usize::MAX);
                items(&list)?
                    .get(index)
                    .ok_or_else(|| Obstacle::unknown("the list has no item at this Fn::Select index"))?
                    .clone()
            }
            ("Fn::FindInMap", [map, first, second]) => {
                let entry = self.find(&["Mappings", &self.text(map)?, &self.text(first)?, &self.text(second)?]);
                self.value(
                    entry.ok_or_else(|| Obstacle::unknown("Mappings has no entry for these Fn::FindInMap keys"))?,
                )
            }
            ("Fn::Sub", [pattern, own @ ..]) => self.substitute(&self.text(pattern)?, own.first(), at)?,
            _ => return Err(Obstacle::unknown(format!("tagwright cannot evaluate this use of {name}"))),
        })
    }

    fn pieces<'t>(&self, pieces: impl Iterator<Item = &'t str>, at: At) -> Evaluated {
        let mut items = Vec::new();
        for piece in pieces {
            self.budget.spend(at, 1)?;
            items.push(Val::text(at, piece));
        }
        Ok(Val::list(at, items))
    }

    fn join(&self, delimiter: &str, items: &[Val], at: At) -> Evaluated {
        self.budget.spend_on_text(at, delimiter.len() * items.len())?;
        let texts: Vec<_> = items.iter().filter(|item| !item.is_null()).map(text).collect::<Evaluated<_>>()?;
        self.reject_dynamic_reference(Val::text(at, texts.join(delimiter)))
    }

    fn substitute(&self, pattern: &str, own: Option<&Node>, at: At) -> Evaluated {
        let mut pieces = pattern.split("${");
        let mut result = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) =
                piece.split_once('}').ok_or_else(|| Obstacle::unknown("a `${` in Fn::Sub has no closing brace"))?;
            if let Some(kept) = name.strip_prefix('!') {
                result += &format!("${{{kept}}}");
            } else if let Some(value) = own.and_then(|own| self.search(own, name)) {
                result += &self.text(value)?;
            } else {
                result += &text(&self.reference(name, at))?;
            }
            result += rest;
        }
        self.reject_dynamic_reference(Val::text(at, result))
    }
}

impl Import<'_> {
    pub(super) fn cloudformation(&mut self, file: usize, root: &Node) {
        let budget = self.budget.clone();
        let template = Intrinsics { file, root, variables: self.job.variables, budget: &budget };
        let names = self.job.variables.iter().map(|(name, _)| name.as_str());
        self.known_variables.extend(names.filter(|name| template.can_be_set_by_var(name)));
        for (id, resource) in root.get("Resources").and_then(Node::entries).unwrap_or_default() {
            let at = At::node(file, id);
            let kind = resource.get("Type").and_then(Node::text).unwrap_or_default();
            let is_kind_of = |service| kind.to_lowercase().starts_with(service);
            if kind == BUCKET
                && let Some(tags) = resource.get("Properties").and_then(|properties| properties.get("Tags"))
            {
                self.found.tagged_buckets.push(At::node(file, tags));
            }
            if id.key().starts_with("Fn::") {
                let fix = "import the processed template, from `aws cloudformation get-template`";
                self.error(
                    at,
                    format!("{} may generate buckets or policies that tagwright cannot see", quoted(id.key())),
                    fix,
                );
            } else if kind == "AWS::CloudFormation::Stack" {
                self.note(at, "tagwright does not read nested stacks", "import the nested stack's template too");
            } else if kind == POLICY || kind == BUCKET && may_have_rules(resource) {
                self.stack_resource(&template, id, kind, resource);
            } else if is_kind_of("aws::dlm") || is_kind_of("aws::s3") && may_have_rules(resource) {
                let at = At::node(file, resource.get("Type").unwrap_or(id));
                let message = format!("the rules table cannot express the rules of {}", quoted(kind));
                self.error(at, message, "correct the type, or remove this resource from the imported template");
            }
        }
    }

    fn stack_resource(&mut self, template: &Intrinsics, id: &Node, kind: &str, node: &Node) {
        let at = At::node(template.file, id);
        let resource = template.value(node);
        if self.budget.spend_on_reading(&resource).is_err() {
            return;
        }
        self.check_keys(&resource, "this resource", &RESOURCE_KEYS);
        if let Some(name) = node.get("Condition") {
            let condition = template.condition(name);
            match condition.as_bool() {
                Some(true) => {}
                Some(false) => {
                    let message =
                        "this resource is not imported, because its condition is false with these parameter values";
                    return self.note(
                        at,
                        message,
                        "if the resource is deployed, set the parameters that its condition uses with --var",
                    );
                }
                None => return self.refuse(&condition, "the resource's condition", "true or false"),
            }
        }
        let properties = resource.get("Properties").unwrap_or(&resource);
        if kind == POLICY {
            return self.policy(id.key(), properties, Notation::Api, &[]);
        }
        self.check_lifecycle_keys(properties, "LifecycleConfiguration");
        let size = "TransitionDefaultMinimumObjectSize";
        if let Some(configuration) = self.inner(properties, "LifecycleConfiguration", &["Rules", size]) {
            self.minimum_size(configuration, size);
            // Without `BucketName`, CloudFormation generates the bucket's name. Evaluate the name as a `Ref` to the
            // bucket, so that the user can supply it with `--var LogicalId=NAME`.
            let name = properties.get("BucketName").cloned().unwrap_or_else(|| template.reference(id.key(), at));
            self.add_bucket(id.key(), at, Some(&name), &self.each(configuration, "Rules"), Notation::CloudFormation);
        }
    }
}
