//! Evaluates Terraform's unary and binary operators, and the conditional `a ? b : c`.

use hcl_edit::expr::*;
use hcl_edit::template::Element;

use super::convert::{boolean, convert, equal, number, unify};
use super::evaluate::Evaluator;
use super::numbers;
use crate::import::obstacle::{At, Obstacle, ObstacleKind};
use crate::import::value::{Data, Evaluated, Val, ValueType};

/// Returns an expression's type if the syntax alone determines it. For example, `a + b` is always a number.
fn type_from_syntax(expression: &Expression) -> Option<ValueType> {
    use BinaryOperator::{Div, Minus, Mod, Mul, Plus};
    match expression {
        Expression::StringTemplate(template) => match template.as_single_element() {
            Some(Element::Interpolation(only)) => type_from_syntax(&only.expr),
            _ => Some(ValueType::Text),
        },
        Expression::HeredocTemplate(_) => Some(ValueType::Text),
        Expression::Parenthesis(inner) => type_from_syntax(inner.inner()),
        Expression::UnaryOp(operation) if *operation.operator.value() == UnaryOperator::Neg => Some(ValueType::Number),
        Expression::BinaryOp(operation) if matches!(operation.operator.value(), Plus | Minus | Mul | Div | Mod) => {
            Some(ValueType::Number)
        }
        Expression::UnaryOp(_) | Expression::BinaryOp(_) => Some(ValueType::Bool),
        _ => None,
    }
}

impl<'a> Evaluator<'a> {
    pub fn unary(&mut self, operation: &'a UnaryOp, at: At) -> Evaluated {
        let value = self.value(&operation.expr)?;
        match operation.operator.value() {
            UnaryOperator::Not => Ok(Val::boolean(at, !boolean(&value)?)),
            UnaryOperator::Neg => Ok(Val::new(at, numbers::negate(number(&value)?)?)),
        }
    }

    pub fn binary(&mut self, operation: &'a BinaryOp, at: At) -> Evaluated {
        let operator = *operation.operator.value();
        if matches!(operator, BinaryOperator::And | BinaryOperator::Or) {
            return Ok(Val::boolean(at, self.logical(operation, operator == BinaryOperator::Or)?));
        }
        let left = self.value(&operation.lhs_expr)?;
        let right = self.value(&operation.rhs_expr)?;
        if !left.is_null() && !right.is_null() {
            self.budget().spend(at, left.size().units + right.size().units)?;
        }
        let data = match operator {
            BinaryOperator::Eq => Data::Bool(equal(&left, &right)?),
            BinaryOperator::NotEq => Data::Bool(!equal(&left, &right)?),
            BinaryOperator::Less => Data::Bool(number(&left)? < number(&right)?),
            BinaryOperator::LessEq => Data::Bool(number(&left)? <= number(&right)?),
            BinaryOperator::Greater => Data::Bool(number(&left)? > number(&right)?),
            BinaryOperator::GreaterEq => Data::Bool(number(&left)? >= number(&right)?),
            BinaryOperator::Plus => numbers::add(number(&left)?, number(&right)?)?,
            BinaryOperator::Minus => numbers::subtract(number(&left)?, number(&right)?)?,
            BinaryOperator::Mul => numbers::multiply(number(&left)?, number(&right)?)?,
            BinaryOperator::Div => numbers::divide(number(&left)?, number(&right)?)?,
            _ => numbers::remainder(number(&left)?, number(&right)?)?,
        };
        Ok(Val::new(at, data))
    }

    /// Evaluates `&&` or `||`. `decisive` is the value that short-circuits: false for `&&`, and true for `||`.
    ///
    /// Take `x != null && x.on` when `x` is null. New Terraform versions short-circuit and return false, but old
    /// versions fail on `x.on`. The importer assumes that the configuration was deployed, so it returns false. Inside
    /// `try()`, an old version would deploy too, but with the fallback value. So there the result is unresolved.
    fn logical(&mut self, operation: &'a BinaryOp, decisive: bool) -> Evaluated<bool> {
        let by_version = "the right side of `&&` or `||` has an error, which only newer Terraform versions ignore";
        match (self.condition(&operation.lhs_expr), self.condition(&operation.rhs_expr)) {
            (Ok(left), Ok(right)) => Ok(if left == decisive { left } else { right }),
            (Ok(left), Err(_)) if left == decisive && self.fails_as_boolean(operation) => {
                self.doubt(Obstacle::unknown(by_version));
                Ok(left)
            }
            (Err(obstacle), _) | (_, Err(obstacle)) if obstacle.kind != ObstacleKind::Invalid => Err(obstacle),
            (Err(failure), _) | (_, Err(failure)) => Err(Obstacle { kind: ObstacleKind::Unsure, ..failure }),
        }
    }

    /// True if the right operand fails to evaluate but could have been a boolean, like `x.on` when `x` is null. False
    /// if the operand evaluates, even to a value of the wrong type.
    fn fails_as_boolean(&mut self, operation: &'a BinaryOp) -> bool {
        self.value(&operation.rhs_expr).is_err()
            && matches!(self.branch_type(&operation.rhs_expr), ValueType::Any | ValueType::Bool)
    }

    /// Evaluates `a ? b : c`. Terraform converts the chosen branch to a type that fits both branches, so the type of
    /// the other branch matters too.
    pub fn conditional(&mut self, choice: &'a Conditional) -> Evaluated {
        let (chosen, other) = self.branches(choice)?;
        let chosen = self.value(chosen)?;
        if matches!(chosen.data, Data::Unresolved(_)) {
            return Ok(chosen);
        }
        self.budget().spend(chosen.at, chosen.size().units)?;
        let common = match [ValueType::of(&chosen), self.branch_type(other)] {
            [_, ValueType::Any] => return Ok(chosen),
            [ValueType::Any, other] => return Ok(chosen.typed(other)),
            both => unify(&both)?,
        };
        if let Some(obstacle) = common.obstacle() {
            self.doubt(obstacle);
        }
        convert(&chosen, &common)
    }

    /// Evaluates the condition, and returns the chosen branch followed by the other branch.
    fn branches(&mut self, choice: &'a Conditional) -> Evaluated<(&'a Expression, &'a Expression)> {
        if self.condition(&choice.cond_expr)? {
            Ok((&choice.true_expr, &choice.false_expr))
        } else {
            Ok((&choice.false_expr, &choice.true_expr))
        }
    }

    /// Evaluates a resource argument or a `for_each`. This resolves more conditionals than `top_level` does.
    ///
    /// `true ? 30 : x` normally needs the type of `x`, because the result could be `30` or `"30"`. In an argument that
    /// makes no difference, since Terraform converts the value to the type in the resource's schema. So if the chosen
    /// branch is a scalar or is empty, it is returned even when the other branch's type is unknown.
    pub fn argument(&mut self, expression: &'a Expression) -> Val {
        let value = self.top_level(expression);
        if value.is_unresolved()
            && let Expression::Conditional(choice) = expression
            && let (Ok((chosen, other)), None) = self.isolate_doubt(|evaluator| evaluator.branches(choice))
            && let (ValueType::Unknown(_), _) = self.isolate_doubt(|evaluator| evaluator.branch_type(other))
        {
            let chosen = self.top_level(chosen);
            if chosen.is_blank() || chosen.as_text().is_some() {
                return chosen;
            }
        }
        value
    }

    /// Returns the type of the branch that a conditional did not choose. Terraform ignores errors in that branch, but
    /// still uses whatever it can infer about the branch's type.
    fn branch_type(&mut self, branch: &'a Expression) -> ValueType {
        match self.value(branch) {
            Ok(value) if self.budget().spend(value.at, value.size().units).is_ok() => {
                type_from_syntax(branch).unwrap_or_else(|| ValueType::of(&value))
            }
            _ => type_from_syntax(branch).or_else(|| self.type_of_failing_branch(branch)).unwrap_or_else(|| {
                ValueType::Unknown(
                    Obstacle::unsure("the type of this conditional, because its unused branch has an error")
                        .or_at(self.locate(branch))
                        .into(),
                )
            }),
        }
    }

    fn type_of_failing_branch(&mut self, branch: &'a Expression) -> Option<ValueType> {
        match branch {
            Expression::FuncCall(_) => Some(ValueType::Any),
            Expression::Parenthesis(inner) => self.type_of_failing_branch(inner.inner()),
            Expression::StringTemplate(template) => {
                self.type_of_failing_branch(&template.as_single_element()?.as_interpolation()?.expr)
            }
            Expression::Array(items) => {
                Some(ValueType::Tuple(items.iter().map(|item| self.branch_type(item)).collect()))
            }
            Expression::Object(object) => {
                let attributes = object.iter().map(|(key, entry)| match key {
                    ObjectKey::Ident(name) => Some((name.to_string(), self.branch_type(entry.expr()))),
                    ObjectKey::Expression(name) => Some((self.text(name).ok()?, self.branch_type(entry.expr()))),
                });
                Some(ValueType::object(attributes.collect::<Option<Vec<_>>>()?))
            }
            Expression::Traversal(traversal) => {
                let has_plain_root = traversal.expr.is_variable() || self.leaves_no_type(&traversal.expr);
                let has_plain_steps = traversal.operators.iter().all(|step| match step.value() {
                    TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_) => true,
                    TraversalOperator::Index(key) => self.leaves_no_type(key),
                    TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => false,
                });
                if has_plain_root && has_plain_steps { Some(ValueType::Any) } else { None }
            }
            Expression::ForExpr(each) => match self.value(&each.intro.collection_expr) {
                Ok(collection) if collection.is_null() => Some(ValueType::Any),
                Ok(_) => None,
                Err(_) => {
                    self.type_of_failing_branch(&each.intro.collection_expr).filter(|failed| *failed == ValueType::Any)
                }
            },
            Expression::Conditional(choice) => {
                let one = self.branch_type(&choice.true_expr);
                let other = self.branch_type(&choice.false_expr);
                if one == other && one.is_primitive() { Some(one) } else { None }
            }
            _ => None,
        }
    }

    /// Checks one part of a failed reference, such as the `a` or the `i` in `a[i]`. A part passes if it evaluates, or
    /// if it fails and Terraform infers no type for it. If every part passes, the whole reference has no type.
    fn leaves_no_type(&mut self, part: &'a Expression) -> bool {
        self.value(part).is_ok() || self.type_of_failing_branch(part) == Some(ValueType::Any)
    }
}
