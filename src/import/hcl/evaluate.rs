//! Evaluates the part of Terraform's language that needs no provider. The answer is Terraform's, or an obstacle.
//!
//! The evaluator is our own because the HCL crates' cannot do three things that an import needs. They keep no places,
//! so no error could name a line. They stop at the first value that they lack, where most of a real module is unknown
//! and does not matter. And they drop a repeated key, which in `target_tags` is a value to keep.

use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, Object, ObjectKey};

use super::coerce::{boolean, normalised, ordered, text};
use super::functions::FunctionCall;
use super::loops::STAND_IN;
use super::module::Module;
use super::parse::Parsed;
use super::scan::original_key;
use super::{numbers, operators};
use crate::document::quoted;
use crate::import::budget::Budget;
use crate::import::obstacle::{Obstacle, Outcome, Reason};
use crate::import::value::{At, Data, Entries, Val};

pub struct Evaluator<'a> {
    pub module: &'a Module<'a>,
    pub file: &'a Parsed,
    /// The names that loops and instances bind, innermost last.
    bindings: Vec<(&'a str, Val)>,
    /// Something on the way that was not resolved. The result may not need its value, but Terraform may fail on it.
    doubt: Option<Obstacle>,
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Module<'a>, file: &'a Parsed) -> Self {
        Self { module, file, bindings: Vec::new(), doubt: None }
    }

    pub fn place(&self, part: &impl Span) -> At {
        self.file.place(part)
    }

    pub fn written(&self, part: &impl Span) -> &'a str {
        part.span().and_then(|span| self.file.text.get(span)).unwrap_or_default()
    }

    pub fn budget(&self) -> &'a Budget {
        self.module.budget
    }

    pub fn bound(&self, name: &str) -> Option<&Val> {
        self.bindings.iter().rfind(|(bound, _)| *bound == name).map(|(_, value)| value)
    }

    pub fn with<T>(&mut self, bindings: &[(&'a str, Val)], work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        self.bindings.extend_from_slice(bindings);
        let result = work(self);
        self.bindings.truncate(outer);
        result
    }

    pub fn doubt(&mut self, obstacle: Obstacle) {
        let is_graver = self.doubt.as_ref().is_none_or(|earlier| earlier.reason == Reason::Unknown);
        if is_graver && &*obstacle.why != STAND_IN {
            self.doubt = Some(obstacle);
        }
    }

    /// The result of `work` and the doubt that it met, which is kept from the expressions around it.
    pub fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Obstacle>) {
        let outer = self.doubt.take();
        let result = work(self);
        (result, std::mem::replace(&mut self.doubt, outer))
    }

    /// An expression that is part of no other.
    ///
    /// An unknown part that the result does not need is let be: if Terraform failed on it, nothing was deployed.
    pub fn whole(&mut self, expression: &'a Expression) -> Val {
        let at = self.place(expression);
        match self.apart(|evaluator| evaluator.value(expression)) {
            (Err(obstacle), _) => Val::blocked(at, obstacle),
            (Ok(value), Some(doubt)) if doubt.reason == Reason::Unsure && value.obstacle_within().is_none() => {
                Val::blocked(at, doubt)
            }
            (Ok(value), _) => value,
        }
    }

    /// An error only where Terraform fails. Any other obstacle becomes an unresolved value.
    pub fn value(&mut self, expression: &'a Expression) -> Outcome {
        let at = self.place(expression);
        let value = match self.budget().evaluate(at, || self.evaluate(expression, at)) {
            Ok(value) => value,
            Err(failure) if failure.reason == Reason::Invalid => return Err(failure.placed(at)),
            Err(obstacle) => Val::blocked(at, obstacle),
        };
        if let Data::Unresolved(obstacle) = &value.data {
            self.doubt(Obstacle::clone(obstacle));
        }
        Ok(value)
    }

    fn evaluate(&mut self, expression: &'a Expression, at: At) -> Outcome {
        match expression {
            Expression::Null(_) => Ok(Val::null(at)),
            Expression::Bool(boolean) => Ok(Val::boolean(at, *boolean.value())),
            Expression::Number(number) => {
                let digits = number.as_repr().map_or(String::new(), |digits| digits.replace([' ', '\t'], ""));
                self.budget().spend(at, digits.len())?;
                Ok(Val::new(at, Data::Number(numbers::parse(&digits)?)))
            }
            Expression::String(text) => {
                self.budget().spend_on_text(at, text.len())?;
                Ok(Val::text(at, normalised(text)))
            }
            Expression::StringTemplate(template) => self.string(template, at),
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc, at),
            Expression::Array(items) => Ok(Val::list(at, self.values(items.iter())?)),
            Expression::Object(object) => self.object(object, at),
            Expression::Parenthesis(inner) => self.value(inner.inner()),
            Expression::Variable(name) => self
                .bound(name)
                .cloned()
                .ok_or_else(|| Obstacle::unknown(format!("{} is not known here", quoted(name)))),
            Expression::Traversal(traversal) => self.traverse(traversal, at),
            Expression::Conditional(choice) => self.conditional(choice),
            Expression::FuncCall(call) => self.call(call, at),
            Expression::UnaryOp(operation) => {
                operators::unary(*operation.operator.value(), &self.value(&operation.expr)?, at)
            }
            Expression::BinaryOp(operation) => self.binary(operation, at),
            Expression::ForExpr(each) => self.comprehension(each, at),
        }
    }

    fn values(&mut self, expressions: impl Iterator<Item = &'a Expression>) -> Outcome<Vec<Val>> {
        expressions.map(|expression| self.value(expression)).collect()
    }

    /// An expression's value as text, which copies it.
    pub fn text(&mut self, expression: &'a Expression) -> Outcome<String> {
        let at = self.place(expression);
        let text = text(&self.value(expression)?).map_err(|obstacle| obstacle.placed(at))?;
        self.budget().spend_on_text(at, text.len())?;
        Ok(text)
    }

    pub fn condition(&mut self, expression: &'a Expression) -> Outcome<bool> {
        boolean(&self.value(expression)?).map_err(|obstacle| obstacle.placed(self.place(expression)))
    }

    fn object(&mut self, object: &'a Object, at: At) -> Outcome {
        let mut entries = Entries::new();
        for (key, entry) in object {
            let key = match key {
                ObjectKey::Ident(name) => {
                    self.budget().spend_on_text(at, name.len())?;
                    normalised(name)
                }
                ObjectKey::Expression(Expression::Null(_)) => "null".into(),
                ObjectKey::Expression(Expression::Traversal(_)) => {
                    return Err(Obstacle::unsure("a key that is a reference without parentheses"));
                }
                ObjectKey::Expression(key) => self.text(key)?,
            };
            entries.push((original_key(&key).into(), self.value(entry.expr())?));
        }
        Ok(Val::map(at, entries))
    }

    fn call(&mut self, call: &'a FuncCall, at: At) -> Outcome {
        let name = call.name.name.as_str();
        if call.name.is_namespaced() {
            return Err(Obstacle::unknown("a provider's function is not evaluated"));
        }
        if matches!(name, "try" | "can") && !call.args.expand_final() {
            return self.attempt(name, &call.args.iter().collect::<Vec<_>>(), at);
        }
        let mut arguments = self.values(call.args.iter())?;
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            self.budget().spend(at, last.items().len())?;
            arguments.extend_from_slice(ordered(&last)?);
        }
        let call = FunctionCall { name, arguments: &arguments, at, budget: self.budget() };
        let result = call.evaluate();
        if let Some(obstacle) = call.doubt() {
            self.doubt(obstacle);
        }
        result
    }

    /// `try` and `can`, which answer only if it is certain whether Terraform fails.
    fn attempt(&mut self, name: &str, arguments: &[&'a Expression], at: At) -> Outcome {
        if name == "can" && arguments.len() != 1 {
            return Err(Obstacle::invalid("`can` takes one argument"));
        }
        for argument in arguments {
            match self.apart(|evaluator| evaluator.value(argument)) {
                (_, Some(doubt)) => return Err(doubt),
                (Ok(_), None) if name == "can" => return Ok(Val::boolean(at, true)),
                (Ok(value), None) => return Ok(value),
                (Err(_), None) => {}
            }
        }
        if name == "can" { Ok(Val::boolean(at, false)) } else { Err(Obstacle::invalid("`try` finds no value")) }
    }
}
