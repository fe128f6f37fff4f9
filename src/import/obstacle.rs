//! Why an expression has no value here.

use std::rc::Rc;

use super::value::{At, Val};

pub type Outcome<T = Val> = Result<T, Obstacle>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The value comes from outside these files, or from a function that is not evaluated.
    Unknown,
    /// Everything is at hand, but Terraform's answer is not certain, nor that it has one.
    Unsure,
    /// Terraform surely fails. `try` passes over this and nothing else, so a doubt must never be given this reason.
    Invalid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub reason: Reason,
    pub why: Rc<str>,
    /// The NAME of a `--var` that would remove it.
    pub variable: Option<Rc<str>>,
    /// None until the expression in which it arose has given it a place.
    pub at: Option<At>,
}

impl Obstacle {
    fn new(reason: Reason, why: impl Into<Rc<str>>) -> Self {
        Self { reason, why: why.into(), variable: None, at: None }
    }

    pub fn unknown(why: impl Into<Rc<str>>) -> Self {
        Self::new(Reason::Unknown, why)
    }

    pub fn unsure(what: &str) -> Self {
        Self::new(Reason::Unsure, format!("only Terraform can be sure of {what}"))
    }

    pub fn invalid(why: impl Into<Rc<str>>) -> Self {
        Self::new(Reason::Invalid, why)
    }

    /// At `at`, unless it has a place already.
    pub fn placed(self, at: At) -> Self {
        Self { at: self.at.or(Some(at)), ..self }
    }

    pub fn given_by(self, variable: &str) -> Self {
        Self { variable: Some(variable.into()), ..self }
    }

    pub fn mend(&self) -> String {
        match &self.variable {
            Some(name) => format!("give it with --var {name}=VALUE"),
            None => {
                "write the value out, or import what is deployed: `terraform show -json`, or the AWS CLI's JSON".into()
            }
        }
    }
}
