//! Places in the sources, and why an expression there has no value.

use std::rc::Rc;

use crate::document::{Node, Span};

/// A file, by its index, and a place in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum At {
    Line { file: usize, line: u32, column: u32, length: u32 },
    Bytes { file: usize, start: usize, end: usize },
}

impl At {
    pub fn node(file: usize, node: &Node) -> Self {
        let Span { line, column, length } = node.span;
        Self::Line { file, line, column, length }
    }

    pub fn start_of(file: usize) -> Self {
        Self::Bytes { file, start: 0, end: 1 }
    }

    pub fn file(self) -> usize {
        let (Self::Line { file, .. } | Self::Bytes { file, .. }) = self;
        file
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hindrance {
    /// The value comes from outside these files, or from a function that is not evaluated.
    Unknown,
    /// Everything is at hand, but Terraform's answer is not certain, nor that it has one.
    Unsure,
    /// Terraform surely fails. `try` passes over this and nothing else, so a doubt must never be given this kind.
    Invalid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub kind: Hindrance,
    pub why: Rc<str>,
    /// The NAME of a `--var` that would remove it.
    pub variable: Option<Rc<str>>,
    /// None until the expression in which it arose has given it a place.
    pub at: Option<At>,
}

impl Obstacle {
    fn new(kind: Hindrance, why: impl Into<Rc<str>>) -> Self {
        Self { kind, why: why.into(), variable: None, at: None }
    }

    pub fn unknown(why: impl Into<Rc<str>>) -> Self {
        Self::new(Hindrance::Unknown, why)
    }

    pub fn unsure(what: &str) -> Self {
        Self::new(Hindrance::Unsure, format!("only Terraform can be sure of {what}"))
    }

    pub fn invalid(why: impl Into<Rc<str>>) -> Self {
        Self::new(Hindrance::Invalid, why)
    }

    /// At `at`, unless it has a place already.
    pub fn placed(self, at: At) -> Self {
        Self { at: self.at.or(Some(at)), ..self }
    }

    pub fn given_by(self, variable: &str) -> Self {
        Self { variable: Some(variable.into()), ..self }
    }

    pub fn fix(&self) -> String {
        match &self.variable {
            Some(name) => format!("give it with --var {name}=VALUE"),
            None => {
                "write the value out, or import what is deployed: `terraform show -json`, or the AWS CLI's JSON".into()
            }
        }
    }
}
