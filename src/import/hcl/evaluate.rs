//! Evaluates the Terraform expressions that need no provider. The result is either exactly what Terraform would
//! compute, or an `Obstacle` that says why the value cannot be determined.
//!
//! The evaluators in the HCL crates are not used, for three reasons. They keep no source positions, so errors could not
//! name a line. They stop at the first unknown value, and a real module has many unknown values that the import does
//! not need. And they drop repeated map keys, but the import must keep every value of a key that is repeated in
//! `target_tags`.

use std::collections::BTreeMap;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ForExpr, FuncCall, Object, ObjectKey};
use hcl_edit::template::{Element, HeredocTemplate, StringTemplate, Template};

use super::convert::{boolean, elements, normalised, ordered, text};
use super::functions::FunctionCall;
use super::module::Module;
use super::numbers;
use super::parse::Parsed;
use super::scan::original_key;
use crate::document::quoted;
use crate::import::budget::Budget;
use crate::import::obstacle::{At, Obstacle, ObstacleKind};
use crate::import::value::{Data, Entries, Evaluated, Val};

pub struct Evaluator<'a> {
    pub module: &'a Module<'a>,
    pub file: &'a Parsed,
    /// The variables in scope from loops, `count` and `for_each`, with the innermost last.
    bindings: Vec<(&'a str, Val)>,
    /// Set when a subexpression could not be resolved, and holds the reason. Even an unused subexpression can affect
    /// the result. For example, `try([1, x][0], 2)` is 1 if Terraform can evaluate `x`, and 2 if it cannot.
    doubt: Option<Obstacle>,
}

const ITERATION_STEPS: usize = 8;
/// The reason attached to the placeholder loop variables in `check_empty_loop_condition`. Those variables are unknown
/// on purpose, so `Evaluator::doubt` ignores an obstacle with this reason.
const PLACEHOLDER_REASON: &str = "the loop has no iterations";

fn loop_names(each: &ForExpr, key: Val, value: Val) -> [(&str, Val); 2] {
    let key_name = each.intro.key_var.as_ref().map_or("", |name| name.as_str());
    [(key_name, key), (each.intro.value_var.as_str(), value)]
}

/// A piece of a heredoc: either the result of an interpolation, or literal text up to the end of a line.
struct Piece {
    text: String,
    is_literal: bool,
    starts_line: bool,
}

impl Piece {
    /// Returns the piece's indentation, which is used to find the least indented line of a `<<-` heredoc. Returns
    /// `None` if the piece does not count, because it is a blank line or starts in the middle of a line.
    fn indent(&self) -> Option<usize> {
        let is_blank_line = self.is_literal && self.text.ends_with('\n') && self.text.trim().is_empty();
        if !self.starts_line || is_blank_line {
            None
        } else if self.is_literal {
            Some(self.text.chars().take_while(|c| c.is_whitespace()).count())
        } else {
            Some(0)
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Module<'a>, file: &'a Parsed) -> Self {
        Self { module, file, bindings: Vec::new(), doubt: None }
    }

    pub fn locate(&self, part: &impl Span) -> At {
        self.file.locate(part)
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
        let may_replace = self.doubt.as_ref().is_none_or(|earlier| earlier.kind == ObstacleKind::Unknown);
        if may_replace && &*obstacle.why != PLACEHOLDER_REASON {
            self.doubt = Some(obstacle);
        }
    }

    /// Runs `work` with an empty `self.doubt`, and returns the result along with any doubt that `work` raised. The
    /// earlier `self.doubt` is then restored, so the enclosing expression is unaffected.
    pub fn isolate_doubt<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Obstacle>) {
        let outer = self.doubt.take();
        let result = work(self);
        (result, std::mem::replace(&mut self.doubt, outer))
    }

    /// Evaluates a top-level expression, such as the value of a local. An error becomes an unresolved value.
    ///
    /// An unknown subexpression is ignored if the result does not need it. It is safe to assume that Terraform can
    /// evaluate the subexpression, because otherwise the configuration could not have been deployed.
    pub fn top_level(&mut self, expression: &'a Expression) -> Val {
        let at = self.locate(expression);
        match self.isolate_doubt(|evaluator| evaluator.value(expression)) {
            (Err(obstacle), _) => Val::blocked(at, obstacle),
            (Ok(value), Some(doubt)) if doubt.kind == ObstacleKind::Unsure && value.obstacle_within().is_none() => {
                Val::blocked(at, doubt)
            }
            (Ok(value), _) => value,
        }
    }

    /// Evaluates a subexpression. Returns an error only if Terraform would certainly fail too. Any other obstacle
    /// becomes an unresolved value.
    pub fn value(&mut self, expression: &'a Expression) -> Evaluated {
        let at = self.locate(expression);
        let value = match self.budget().evaluate(at, || self.evaluate(expression, at)) {
            Ok(value) => value,
            Err(failure) if failure.kind == ObstacleKind::Invalid => return Err(failure.or_at(at)),
            Err(obstacle) => Val::blocked(at, obstacle),
        };
        if let Data::Unresolved(obstacle) = &value.data {
            self.doubt(Obstacle::clone(obstacle));
        }
        Ok(value)
    }

    fn evaluate(&mut self, expression: &'a Expression, at: At) -> Evaluated {
        match expression {
            Expression::Null(_) => Ok(Val::null(at)),
            Expression::Bool(boolean) => Ok(Val::boolean(at, *boolean.value())),
            Expression::Number(number) => {
                let digits = number.as_repr().map_or(String::new(), |digits| digits.replace([' ', '\t'], ""));
                self.budget().spend(at, digits.len())?;
                Ok(Val::number(at, numbers::parse(&digits)?))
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
                .ok_or_else(|| Obstacle::unknown(format!("{} is not defined here", quoted(name)))),
            Expression::Traversal(traversal) => self.traverse(traversal, at),
            Expression::Conditional(choice) => self.conditional(choice),
            Expression::FuncCall(call) => self.call(call, at),
            Expression::UnaryOp(operation) => self.unary(operation, at),
            Expression::BinaryOp(operation) => self.binary(operation, at),
            Expression::ForExpr(each) => self.comprehension(each, at),
        }
    }

    fn values(&mut self, expressions: impl Iterator<Item = &'a Expression>) -> Evaluated<Vec<Val>> {
        expressions.map(|expression| self.value(expression)).collect()
    }

    /// Evaluates an expression as a string, and charges the work budget for copying the text.
    pub fn text(&mut self, expression: &'a Expression) -> Evaluated<String> {
        let at = self.locate(expression);
        let text = text(&self.value(expression)?).map_err(|obstacle| obstacle.or_at(at))?;
        self.budget().spend_on_text(at, text.len())?;
        Ok(text)
    }

    pub fn condition(&mut self, expression: &'a Expression) -> Evaluated<bool> {
        boolean(&self.value(expression)?).map_err(|obstacle| obstacle.or_at(self.locate(expression)))
    }

    fn object(&mut self, object: &'a Object, at: At) -> Evaluated {
        let mut entries = Entries::new();
        for (key, entry) in object {
            let key = match key {
                ObjectKey::Ident(name) => {
                    self.budget().spend_on_text(at, name.len())?;
                    normalised(name)
                }
                ObjectKey::Expression(Expression::Null(_)) => "null".into(),
                ObjectKey::Expression(Expression::Traversal(_)) => {
                    return Err(Obstacle::unsure("the meaning of a map key that is a reference without parentheses"));
                }
                ObjectKey::Expression(key) => self.text(key)?,
            };
            entries.push((original_key(&key).into(), self.value(entry.expr())?));
        }
        Ok(Val::map(at, entries))
    }

    fn call(&mut self, call: &'a FuncCall, at: At) -> Evaluated {
        let name = call.name.name.as_str();
        if call.name.is_namespaced() {
            return Err(Obstacle::unknown("tagwright cannot evaluate provider-defined functions"));
        }
        if matches!(name, "try" | "can") && !call.args.expand_final() {
            return self.try_or_can(name, &call.args.iter().collect::<Vec<_>>(), at);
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

    /// Evaluates `try()` or `can()`, trying the arguments in order. If the importer cannot tell whether Terraform would
    /// fail on the current argument, the whole call is unresolved.
    fn try_or_can(&mut self, name: &str, arguments: &[&'a Expression], at: At) -> Evaluated {
        if name == "can" && arguments.len() != 1 {
            return Err(Obstacle::invalid("`can` takes one argument"));
        }
        for argument in arguments {
            match self.isolate_doubt(|evaluator| evaluator.value(argument)) {
                (_, Some(doubt)) => return Err(doubt),
                (Ok(_), None) if name == "can" => return Ok(Val::boolean(at, true)),
                (Ok(value), None) => return Ok(value),
                (Err(_), None) => {}
            }
        }
        if name == "can" {
            Ok(Val::boolean(at, false))
        } else {
            Err(Obstacle::invalid("every argument of `try` fails"))
        }
    }

    fn comprehension(&mut self, each: &'a ForExpr, at: At) -> Evaluated {
        let collection = self.value(&each.intro.collection_expr)?;
        self.budget().spend(at, collection.size().units)?;
        let elements =
            elements(&collection).map_err(|obstacle| obstacle.or_at(self.locate(&each.intro.collection_expr)))?;
        let keeps_order = each.key_expr.is_none() || each.grouping;
        if keeps_order && matches!(collection.data, Data::List(_)) {
            ordered(&collection)?;
        }
        if elements.is_empty() {
            self.check_empty_loop_condition(each, at)?;
        }
        let mut groups = BTreeMap::<String, Vec<Val>>::new();
        for (key, value) in elements {
            self.budget().spend(at, ITERATION_STEPS)?;
            let Some((key, value)) = self.with(&loop_names(each, key, value), |inner| inner.iteration(each))? else {
                continue;
            };
            groups.entry(key).or_default().push(value);
        }
        if each.key_expr.is_none() {
            return Ok(Val::list(at, groups.into_values().flatten()));
        }
        let entries = groups.into_iter().map(|(key, values)| match &values[..] {
            [only] if !each.grouping => Ok((key, only.clone())),
            _ if each.grouping => Ok((key, Val::list(at, values))),
            _ => Err(Obstacle::invalid(format!("this `for` expression produces the key {} twice", quoted(&key)))),
        });
        Ok(Val::map(at, entries.collect::<Evaluated<Entries>>()?))
    }

    /// Evaluates one iteration of a `for` expression into a key and a value, or `None` if the `if` clause skips it. The
    /// key is "" when the loop builds a tuple.
    fn iteration(&mut self, each: &'a ForExpr) -> Evaluated<Option<(String, Val)>> {
        if let Some(condition) = &each.cond
            && !self.condition(&condition.expr)?
        {
            return Ok(None);
        }
        let key = match &each.key_expr {
            Some(key) => self.text(key)?,
            None => String::new(),
        };
        Ok(Some((key, self.value(&each.value_expr)?)))
    }

    /// Checks the `if` clause of a `for` expression over an empty collection. Terraform first evaluates the clause with
    /// unknown loop variables, so it can fail even when there are no iterations.
    fn check_empty_loop_condition(&mut self, each: &'a ForExpr, at: At) -> Evaluated<()> {
        let Some(condition) = &each.cond else { return Ok(()) };
        let unknown = Val::blocked(at, Obstacle::unknown(PLACEHOLDER_REASON));
        let names = loop_names(each, unknown.clone(), unknown);
        match self.with(&names, |inner| inner.condition(&condition.expr)) {
            Err(obstacle) if obstacle.kind != ObstacleKind::Unknown => {
                Err(Obstacle::unsure("whether the condition of this `for` expression is valid"))
            }
            _ => Ok(()),
        }
    }

    fn string(&mut self, template: &'a StringTemplate, at: At) -> Evaluated {
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.value(&only.expr);
        }
        let mut text = String::new();
        for element in template.iter() {
            text += &self.element(element, at)?;
        }
        Ok(Val::text(at, normalised(&text)))
    }

    fn heredoc(&mut self, heredoc: &'a HeredocTemplate, at: At) -> Evaluated {
        let pieces = self.pieces(&heredoc.template, at)?;
        let is_indented = self.written(heredoc).starts_with("<<-");
        let indent = if is_indented { pieces.iter().filter_map(Piece::indent).min().unwrap_or(0) } else { 0 };
        let mut text = String::new();
        for piece in &pieces {
            text.extend(piece.text.chars().skip(if piece.indent().is_some() { indent } else { 0 }));
        }
        Ok(Val::text(at, normalised(&text)))
    }

    /// Splits a heredoc into pieces. Literal text is taken from the file rather than from the parser, because the
    /// parser strips indentation differently from Terraform.
    fn pieces(&mut self, template: &'a Template, at: At) -> Evaluated<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut starts_line = true;
        for element in template {
            let text = self.element(element, at)?;
            if !element.is_literal() {
                pieces.push(Piece { text, is_literal: false, starts_line });
                starts_line = false;
                continue;
            }
            for line in self.written(element).split_inclusive('\n') {
                self.budget().spend(at, 1)?;
                let text = line.replace("$${", "${").replace("%%{", "%{");
                pieces.push(Piece { text, is_literal: true, starts_line });
                starts_line = line.ends_with('\n');
            }
        }
        Ok(pieces)
    }

    fn element(&mut self, element: &'a Element, at: At) -> Evaluated<String> {
        match element {
            Element::Literal(text) => {
                self.budget().spend_on_text(at, text.len())?;
                Ok(text.to_string())
            }
            Element::Interpolation(piece) if !piece.strip.strip_start() && !piece.strip.strip_end() => {
                self.text(&piece.expr)
            }
            _ => Err(Obstacle::unknown("tagwright cannot evaluate `%{…}` or `~` in a string template")),
        }
    }
}
