//! Positions in the source files, and the reasons why an expression cannot be evaluated.

use std::rc::Rc;

use crate::document::{Node, Span};

/// A position in a source file. `file` is an index into `Import::files`.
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
pub enum ObstacleKind {
    /// The value comes from outside the imported files, or from a function that the importer does not implement.
    Unknown,
    /// All inputs are known, but the importer cannot be sure what Terraform would return, or whether it would fail.
    Unsure,
    /// Terraform would certainly fail on the expression. Use this kind only when that is certain: `try(a, b)` returns
    /// `b` if `a` is `Invalid`, so a wrong `Invalid` would import `b` where Terraform uses `a`.
    Invalid,
}

/// The reason why an expression cannot be evaluated.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub why: Rc<str>,
    /// The name of the variable that the user could set with `--var` to make the expression resolvable.
    pub variable: Option<Rc<str>>,
    /// Where the problem is in the source. This is `None` until the evaluator attaches the expression's position.
    pub at: Option<At>,
}

impl Obstacle {
    fn new(kind: ObstacleKind, why: impl Into<Rc<str>>) -> Self {
        Self { kind, why: why.into(), variable: None, at: None }
    }

    pub fn unknown(why: impl Into<Rc<str>>) -> Self {
        Self::new(ObstacleKind::Unknown, why)
    }

    pub fn unsure(what: &str) -> Self {
        Self::new(ObstacleKind::Unsure, format!("only Terraform can determine {what}"))
    }

    pub fn invalid(why: impl Into<Rc<str>>) -> Self {
        Self::new(ObstacleKind::Invalid, why)
    }

    /// Sets the obstacle's source position to `at`, unless it already has a position.
    pub fn or_at(self, at: At) -> Self {
        Self { at: self.at.or(Some(at)), ..self }
    }

    pub fn fixed_by_var(self, variable: &str) -> Self {
        Self { variable: Some(variable.into()), ..self }
    }

    pub fn fix(&self) -> String {
        match &self.variable {
            Some(name) => format!("set it with --var {name}=VALUE"),
            None => {
                "replace it with a literal value, or import the output of `terraform show -json` or the AWS CLI's JSON"
                    .into()
            }
        }
    }
}
