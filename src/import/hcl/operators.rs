//! Terraform's operators.

use hcl_edit::expr::{BinaryOp, BinaryOperator, UnaryOperator};

use super::coerce::{boolean, number};
use super::evaluate::Evaluator;
use super::functions::json;
use super::numbers;
use super::types::Type;
use crate::import::obstacle::{Obstacle, Outcome, Reason};
use crate::import::value::{At, Data, Val};

pub fn unary(operator: UnaryOperator, value: &Val, at: At) -> Outcome {
    match operator {
        UnaryOperator::Not => Ok(Val::boolean(at, !boolean(value)?)),
        UnaryOperator::Neg => Ok(Val::new(at, numbers::negate(number(value)?)?)),
    }
}

/// Nothing is converted: `1` is not `"1"`, and a list is not a tuple.
pub fn equal(one: &Val, other: &Val) -> Outcome<bool> {
    match (&one.data, &other.data) {
        (Data::Unresolved(obstacle), _) | (_, Data::Unresolved(obstacle)) => return Err(Obstacle::clone(obstacle)),
        (Data::Null, _) | (_, Data::Null) => return Ok(one.is_null() && other.is_null()),
        (Data::Text(one), Data::Text(other)) => return Ok(one == other),
        _ => {}
    }
    let types = [Type::of(one), Type::of(other)];
    if let Some(obstacle) = types.iter().find_map(Type::obstacle) {
        return Err(obstacle);
    }
    if types.iter().any(Type::has_any) {
        return Err(Obstacle::unsure("how collections with untyped parts compare"));
    }
    Ok(types[0] == types[1] && json::identity(one)? == json::identity(other)?)
}

impl<'a> Evaluator<'a> {
    pub fn binary(&mut self, operation: &'a BinaryOp, at: At) -> Outcome {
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

    /// `&&` and `||`, where a side that is `decisive` settles the answer.
    ///
    /// New versions then ignore a failure on the other side, and old ones do not. So `x != null && x.on` is false
    /// wherever it was deployed, but a `try` around it has no sure answer.
    fn logical(&mut self, operation: &'a BinaryOp, decisive: bool) -> Outcome<bool> {
        let by_version = "whether `&&` and `||` pass over a failure depends on Terraform's version";
        match (self.condition(&operation.lhs_expr), self.condition(&operation.rhs_expr)) {
            (Ok(left), Ok(right)) => Ok(if left == decisive { left } else { right }),
            (Ok(left), Err(_)) if left == decisive && self.fails_as_boolean(operation) => {
                self.doubt(Obstacle::unknown(by_version));
                Ok(left)
            }
            (Err(obstacle), _) | (_, Err(obstacle)) if obstacle.reason != Reason::Invalid => Err(obstacle),
            (Err(failure), _) | (_, Err(failure)) => Err(Obstacle { reason: Reason::Unsure, ..failure }),
        }
    }

    /// Whether the right side fails in itself, and not by being of a type that is no boolean.
    fn fails_as_boolean(&mut self, operation: &'a BinaryOp) -> bool {
        self.value(&operation.rhs_expr).is_err()
            && matches!(self.branch_type(&operation.rhs_expr), Type::Any | Type::Bool)
    }
}
