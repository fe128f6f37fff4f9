//! The entries of `rename_values` that compute the new value from the old one: `case`, and a regex in `from`.

use super::{Captures, Facts, Glob, Known, Pattern, Source, Template};
use crate::document::Span;
use crate::model::{Characters, tags};

#[derive(Debug)]
pub struct Rewrite {
    pub tag: String,
    pub method: RewriteMethod,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum RewriteMethod {
    Lower,
    Upper,
    Regex { from: Pattern, to: Template },
}

impl Rewrite {
    /// The new value, or `None` if this rewrite does not change `value`.
    pub fn apply(&self, value: &str) -> Option<String> {
        let new = match &self.method {
            RewriteMethod::Lower => change_case(value, str::to_lowercase)?,
            RewriteMethod::Upper => change_case(value, str::to_uppercase)?,
            RewriteMethod::Regex { from, to } if from.matches(value) => {
                let captures = Captures::from_iter(from.captures(value));
                to.render(&captures, &NoFacts, Characters::Any).ok()?
            }
            RewriteMethod::Regex { .. } => return None,
        };
        (new != value).then_some(new)
    }
}

/// Returns `None` if AWS would refuse the result. A few letters grow, or gain a combining mark, when their case changes.
fn change_case(value: &str, change: fn(&str) -> String) -> Option<String> {
    let new = change(value);
    let is_common = |text: &str| tags::check_value("", text, Characters::Common).is_ok();
    let is_accepted = if is_common(value) { is_common(&new) } else { tags::length(&new) <= tags::MAX_VALUE };
    is_accepted.then_some(new)
}

/// The new value may use only the regex's groups, which the parser checks.
struct NoFacts;

impl Facts for NoFacts {
    fn read(&self, _: &Source) -> Known<'_> {
        Known::Absent
    }

    fn may_have_key(&self, _: &Source, _: &Glob) -> bool {
        false
    }
}
