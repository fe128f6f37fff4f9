//! Attributes, indexes and splats.

use hcl_edit::Decorated;
use hcl_edit::expr::{Traversal, TraversalOperator};

use super::coerce::{normalised, ordered, text, unfit, whole_number};
use super::evaluate::Evaluator;
use super::types::Type;
use crate::document::quoted;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::{At, Data, Val};

type Steps<'a> = &'a [Decorated<TraversalOperator>];

impl<'a> Evaluator<'a> {
    pub fn traverse(&mut self, traversal: &'a Traversal, at: At) -> Outcome {
        self.budget().spend_on_text(at, self.written(traversal).len())?;
        if let Some(root) = traversal.expr.as_variable().filter(|root| self.bound(root).is_none())
            && let [first, rest @ ..] = &traversal.operators[..]
            && let TraversalOperator::GetAttr(name) = first.value()
        {
            let value = self.module.named(&format!("{}.{}", root.as_str(), name.as_str()), at)?;
            return self.follow(value, rest, at);
        }
        let value = self.value(&traversal.expr)?;
        self.follow(value, &traversal.operators, at)
    }

    fn follow(&mut self, mut value: Val, mut steps: Steps<'a>, at: At) -> Outcome {
        while let [step, rest @ ..] = steps {
            self.budget().spend(at, 1)?;
            self.budget().spend_on_search(at, value.entries().len())?;
            steps = rest;
            value = match step.value() {
                TraversalOperator::GetAttr(name) => attribute(&value, &normalised(name))?,
                TraversalOperator::LegacyIndex(index) => {
                    member(&value, &Val::new(at, Data::Number(*index.value() as f64)))?
                }
                TraversalOperator::Index(key) => {
                    let key = self.value(key)?;
                    self.budget().spend(at, key.size().units)?;
                    member(&value, &key)?
                }
                TraversalOperator::FullSplat(_) => return self.budget().evaluate(at, || self.splat(&value, rest, at)),
                // The older `.*` reaches only as far as the next bracket.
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

    fn splat(&mut self, value: &Val, steps: Steps<'a>, at: At) -> Outcome {
        self.budget().spend(at, value.size().units)?;
        let items = match (&value.data, Type::of(value)) {
            (Data::Null, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => return Err(unfit(value, "a list")),
            (Data::Null | Data::Unresolved(_), Type::Unknown(obstacle)) => return Err(Obstacle::clone(&obstacle)),
            (Data::Null, _) => &[],
            (Data::List(_), _) => ordered(value)?,
            _ => std::slice::from_ref(value),
        };
        let results: Vec<_> = items.iter().map(|item| self.follow(item.clone(), steps, at)).collect::<Outcome<_>>()?;
        let Some(Type::List(element) | Type::Set(element)) = value.declared() else {
            return Ok(Val::list(at, results));
        };
        let types: Vec<_> = results.iter().map(Type::of).collect();
        let element = match types.first() {
            None => followed_type(element, steps),
            Some(first) if types.iter().all(|other| other == first) => Some(first.clone()),
            Some(_) => types.iter().find(|each| each.obstacle().is_some()).cloned(),
        };
        let element = element.ok_or_else(|| Obstacle::unsure("the type of this splat"))?;
        Ok(Val::list(at, results).typed(Type::List(element.into())))
    }
}

/// What the steps would give, in a list with no items.
fn followed_type(element: &Type, steps: Steps) -> Option<Type> {
    steps.iter().try_fold(element.clone(), |outer, step| match (outer, step.value()) {
        (Type::Object(attributes), TraversalOperator::GetAttr(name)) => attributes.get(name.as_str()).cloned(),
        (Type::Any, TraversalOperator::GetAttr(_)) => Some(Type::Any),
        _ => None,
    })
}

fn attribute(value: &Val, name: &str) -> Outcome {
    match &value.data {
        Data::Resource(known) => match known.iter().find(|(key, _)| key == name) {
            Some((_, value)) => Ok(value.clone()),
            None => Err(Obstacle::unknown(format!("a bucket's {} is known only to Terraform", quoted(name)))),
        },
        Data::Map(_) => value
            .entry(name)
            .cloned()
            .ok_or_else(|| Obstacle::invalid(format!("there is no {} in this value", quoted(name)))),
        _ => Err(unfit(value, &format!("an object with {}", quoted(name)))),
    }
}

fn member(value: &Val, key: &Val) -> Outcome {
    match (&value.data, value.declared()) {
        (Data::List(_), Some(Type::Set(_))) => Err(Obstacle::invalid("a set has no indexes")),
        (Data::List(items), _) => {
            let index = whole_number(key)?;
            let item = usize::try_from(index).ok().and_then(|index| items.get(index));
            item.cloned().ok_or_else(|| Obstacle::invalid(format!("this list has no item {index}")))
        }
        _ => attribute(value, &text(key)?),
    }
}
