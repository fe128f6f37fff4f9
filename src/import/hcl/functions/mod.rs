//! Implements Terraform's common functions. Each function returns a value only for arguments where the result is
//! certain to match Terraform's.

mod collections;
pub mod json;
mod math;
mod strings;

use super::convert::normalised;
use crate::import::budget::Budget;
use crate::import::obstacle::{At, Obstacle};
use crate::import::value::{Data, Evaluated, Val, ValueType};

/// Terraform functions that need not read every value in a collection. A call to one of them uses less of the work
/// budget.
const SHALLOW: [&str; 3] = ["element", "length", "lookup"];

pub struct FunctionCall<'c> {
    pub name: &'c str,
    pub arguments: &'c [Val],
    pub at: At,
    pub budget: &'c Budget,
}

impl FunctionCall<'_> {
    pub fn evaluate(&self) -> Evaluated {
        for argument in self.arguments {
            if SHALLOW.contains(&self.name) && !matches!(argument.data, Data::Text(_)) {
                self.budget.spend_on_search(self.at, argument.entries().len())?;
            } else {
                self.budget.spend(self.at, 2 * argument.size().units)?;
            }
        }
        for family in [Self::string_function, Self::math_function, Self::collection_function] {
            if let Some(result) = family(self)? {
                return Ok(result);
            }
        }
        Err(Obstacle::unknown(format!(
            "tagwright cannot evaluate the function `{}`, or this call has the wrong number of arguments",
            self.name
        )))
    }

    /// Finds the first unresolved value inside the arguments, and returns its obstacle. Even if the call succeeded
    /// here, Terraform sees the real value and might fail on it. Functions such as `length` and `keys` cannot fail that
    /// way, so for them this returns `None`.
    pub fn doubt(&self) -> Option<Obstacle> {
        if SHALLOW.contains(&self.name) || matches!(self.name, "merge" | "keys" | "values" | "ceil" | "floor") {
            return None;
        }
        self.arguments.iter().find_map(Val::obstacle_within)
    }

    fn text(&self, text: &str) -> Val {
        Val::text(self.at, normalised(text))
    }

    fn boolean(&self, boolean: bool) -> Val {
        Val::boolean(self.at, boolean)
    }

    fn list(&self, element: ValueType, items: impl IntoIterator<Item = Val>) -> Val {
        Val::list(self.at, items).typed(ValueType::List(element.into()))
    }

    fn not_null<'v>(&self, value: &'v Val) -> Evaluated<&'v Val> {
        if value.is_null() { Err(self.unsure("with a null")) } else { Ok(value) }
    }

    fn fails(&self, why: &str) -> Obstacle {
        Obstacle::invalid(format!("`{}` {why}", self.name))
    }

    fn unsure(&self, of: &str) -> Obstacle {
        Obstacle::unsure(&format!("the result of `{}` {of}", self.name))
    }
}
