//! Evaluates references such as `var.rules[0].days`: first the root name, then each attribute, index or splat.

use hcl_edit::Decorated;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::structure::Block;

use super::convert::{boolean, normalised, ordered, text, type_error, whole_number};
use super::evaluate::Evaluator;
use super::module::{Defined, WORKSPACE};
use super::{attribute, first_label};
use crate::document::quoted;
use crate::import::obstacle::{At, Obstacle};
use crate::import::value::{Data, Evaluated, Val, ValueType};

type Steps<'a> = &'a [Decorated<TraversalOperator>];

/// Finds the item type of a splat's result when the list is empty, so that there is no item to inspect. For
/// `list[*].name`, `element` is the list's item type, `steps` is `.name`, and the result is that attribute's type.
fn type_after_steps(element: &ValueType, steps: Steps) -> Option<ValueType> {
    steps.iter().try_fold(element.clone(), |outer, step| match (outer, step.value()) {
        (ValueType::Object(attributes), TraversalOperator::GetAttr(name)) => attributes.get(name.as_str()).cloned(),
        (ValueType::Any, TraversalOperator::GetAttr(_)) => Some(ValueType::Any),
        _ => None,
    })
}

fn field(value: &Val, name: &str) -> Evaluated {
    match &value.data {
        Data::Resource(known) => match known.iter().find(|(key, _)| key == name) {
            Some((_, value)) => Ok(value.clone()),
            None => Err(Obstacle::unknown(format!("a bucket's {} is known only to Terraform", quoted(name)))),
        },
        Data::Map(_) => value
            .entry(name)
            .cloned()
            .ok_or_else(|| Obstacle::invalid(format!("this object has no attribute {}", quoted(name)))),
        _ => Err(type_error(value, &format!("an object with {}", quoted(name)))),
    }
}

fn member(value: &Val, key: &Val) -> Evaluated {
    match (&value.data, value.declared()) {
        (Data::List(_), Some(ValueType::Set(_))) => Err(Obstacle::invalid("a set cannot be indexed")),
        (Data::List(items), _) => {
            let index = whole_number(key)?;
            let item = usize::try_from(index).ok().and_then(|index| items.get(index));
            item.cloned().ok_or_else(|| Obstacle::invalid(format!("this list has no item at index {index}")))
        }
        _ => field(value, &text(key)?),
    }
}

impl<'a> Evaluator<'a> {
    pub fn traverse(&mut self, traversal: &'a Traversal, at: At) -> Evaluated {
        self.budget().spend_on_text(at, self.written(traversal).len())?;
        if let Some(root) = traversal.expr.as_variable().filter(|root| self.bound(root).is_none())
            && let [first, rest @ ..] = &traversal.operators[..]
            && let TraversalOperator::GetAttr(name) = first.value()
        {
            let value = self.named(&format!("{}.{}", root.as_str(), name.as_str()), at)?;
            return self.follow(value, rest, at);
        }
        let value = self.value(&traversal.expr)?;
        self.follow(value, &traversal.operators, at)
    }

    fn follow(&mut self, mut value: Val, mut steps: Steps<'a>, at: At) -> Evaluated {
        while let [step, rest @ ..] = steps {
            self.budget().spend(at, 1)?;
            self.budget().spend_on_search(at, value.entries().len())?;
            steps = rest;
            value = match step.value() {
                TraversalOperator::GetAttr(name) => field(&value, &normalised(name))?,
                TraversalOperator::LegacyIndex(index) => member(&value, &Val::number(at, *index.value() as f64))?,
                TraversalOperator::Index(key) => {
                    let key = self.value(key)?;
                    self.budget().spend(at, key.size().units)?;
                    member(&value, &key)?
                }
                TraversalOperator::FullSplat(_) => return self.budget().evaluate(at, || self.splat(&value, rest, at)),
                // The legacy splat `.*` applies only to the steps up to the next `[`. In `a.*.b[0]`, it applies `.b` to
                // each item, and then `[0]` picks the first result.
                TraversalOperator::AttrSplat(_) => {
                    let is_dotted = |step: &&Decorated<TraversalOperator>| {
                        matches!(step.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let (within, after) = rest.split_at(rest.iter().take_while(is_dotted).count());
                    steps = after;
                    self.splat(&value, within, at)?
                }
            };
        }
        Ok(value)
    }

    fn splat(&mut self, value: &Val, steps: Steps<'a>, at: At) -> Evaluated {
        self.budget().spend(at, value.size().units)?;
        let items = match (&value.data, ValueType::of(value)) {
            (Data::Null, ValueType::List(_) | ValueType::Set(_) | ValueType::Tuple(_)) => {
                return Err(type_error(value, "a list"));
            }
            (Data::Null | Data::Unresolved(_), ValueType::Unknown(obstacle)) => return Err(Obstacle::clone(&obstacle)),
            (Data::Null, _) => &[],
            (Data::List(_), _) => ordered(value)?,
            _ => std::slice::from_ref(value),
        };
        let results: Vec<_> =
            items.iter().map(|item| self.follow(item.clone(), steps, at)).collect::<Evaluated<_>>()?;
        let Some(ValueType::List(element) | ValueType::Set(element)) = value.declared() else {
            return Ok(Val::list(at, results));
        };
        let types: Vec<_> = results.iter().map(ValueType::of).collect();
        let element = match types.first() {
            None => type_after_steps(element, steps),
            Some(first) if types.iter().all(|other| other == first) => Some(first.clone()),
            Some(_) => types.iter().find(|each| each.obstacle().is_some()).cloned(),
        };
        let element = element.ok_or_else(|| Obstacle::unsure("the type of this splat"))?;
        Ok(Val::list(at, results).typed(ValueType::List(element.into())))
    }

    /// Evaluates an address such as `var.days`, and caches the result. `at` is the position of the reference.
    fn named(&self, address: &str, at: At) -> Evaluated {
        if let Some(known) = self.module.memo.borrow().get(address) {
            return Ok(known.clone());
        }
        let Some(&(file, defined)) = self.module.definitions.get(address) else { return self.undefined(address, at) };
        let mut evaluator = Evaluator::new(self.module, file);
        let value = match defined {
            Defined::Variable(block) => evaluator.variable(block)?,
            Defined::Local(expression) => evaluator.top_level(expression),
            Defined::Bucket(block) => {
                evaluator.buckets(block, at).unwrap_or_else(|obstacle| Val::blocked(at, obstacle))
            }
            Defined::Elsewhere => return Err(Obstacle::unknown(format!("{address} is known only to Terraform"))),
        };
        self.module.memo.borrow_mut().insert(address.into(), value.clone());
        Ok(value)
    }

    fn undefined(&self, address: &str, at: At) -> Evaluated {
        if address == WORKSPACE || address == "tofu.workspace" {
            let missing = || Obstacle::unknown("the Terraform workspace is not known").fixed_by_var(WORKSPACE);
            return self.module.workspace.map(|name| Val::text(at, normalised(name))).ok_or_else(missing);
        }
        if let Some(name) = address.strip_prefix("var.") {
            let missing = || self.variable_obstacle(name, format!("{address} is not defined in the imported files"));
            return self.module.inputs.get(name).cloned().ok_or_else(missing);
        }
        Err(Obstacle::unknown(format!("{address} is not defined in the imported files, or is known only to Terraform")))
    }

    fn variable_obstacle(&self, variable: &str, why: String) -> Obstacle {
        if self.module.is_root { Obstacle::unknown(why).fixed_by_var(variable) } else { Obstacle::unknown(why) }
    }

    fn variable(&mut self, block: &'a Block) -> Evaluated {
        let name = first_label(block);
        let nullable = attribute(block, "nullable").and_then(Expression::as_bool).unwrap_or(true);
        let value = match (self.module.inputs.get(name), attribute(block, "default")) {
            (Some(input), _) if nullable || !input.is_null() => input.clone(),
            (_, Some(default)) => self.top_level(default),
            (_, None) => return Err(self.variable_obstacle(name, format!("var.{name} has no value"))),
        };
        let Some(constraint) = attribute(block, "type") else { return Ok(value) };
        Ok(self.conform(&value, constraint).unwrap_or_else(|obstacle| {
            let mismatch =
                self.variable_obstacle(name, format!("var.{name} does not match its declared type: {}", obstacle.why));
            Val::blocked(value.at, Obstacle { at: obstacle.at, ..mismatch })
        }))
    }

    /// Evaluates a reference to a bucket resource or module. The result is a single bucket, a tuple if the block has
    /// `count`, or an object if it has `for_each`.
    fn buckets(&mut self, block: &'a Block, at: At) -> Evaluated {
        let names: &[&str] = if block.has_ident("module") { &["s3_bucket_id"] } else { &["id", "bucket"] };
        let instances = self.instances(block, |evaluator| {
            let name = evaluator.bucket_name(block).unwrap_or_else(|obstacle| Val::blocked(at, obstacle));
            Val::new(at, Data::Resource(names.iter().map(|key| (key.to_string(), name.clone())).collect()))
        })?;
        match &instances[..] {
            _ if block.body.has_attribute("for_each") => Ok(Val::map(at, instances)),
            [(_, only)] if !block.body.has_attribute("count") => Ok(only.clone()),
            _ => Ok(Val::list(at, instances.into_iter().map(|(_, bucket)| bucket))),
        }
    }

    fn bucket_name(&mut self, block: &'a Block) -> Evaluated {
        let arguments = self.block(block, &|name| matches!(name, "bucket" | "create_bucket"));
        if let Some(create) = arguments.get("create_bucket")
            && !boolean(create)?
        {
            return Err(Obstacle::unknown("this module creates no bucket, because `create_bucket` is false"));
        }
        let name = arguments.get("bucket").filter(|name| !name.is_blank());
        let name = name.ok_or_else(|| Obstacle::unknown("`bucket` is not set, so Terraform generates the name"))?;
        Ok(Val::text(name.at, text(name)?))
    }
}
