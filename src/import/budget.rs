//! Bounds the work that a small source can cause. Once a limit is passed, the whole import is refused.

use std::cell::{Cell, OnceCell};

use super::obstacle::{At, Obstacle};
use super::value::{BYTES_PER_UNIT, Evaluated, Val};

/// A step is about as much work as copying one unit of a value's size.
const MAX_STEPS: usize = 1_000_000;
const MAX_DEPTH: usize = 200;
const EXPRESSION: usize = 3;
/// The steps that it takes to turn one unit of a value into part of the table.
const READING: usize = 4;

#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
    passed: OnceCell<(At, String)>,
}

impl Budget {
    /// The first limit that was passed, and where.
    pub fn passed(&self) -> Option<&(At, String)> {
        self.passed.get()
    }

    pub fn refuse(&self, at: At, message: String) -> Obstacle {
        let (_, first) = self.passed.get_or_init(|| (at, message));
        Obstacle::invalid(first.as_str())
    }

    /// Call this before the work, wherever the work can be much more than its inputs.
    pub fn spend(&self, at: At, steps: usize) -> Evaluated<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MAX_STEPS || self.passed().is_some() {
            return Err(self.too_much(at));
        }
        Ok(())
    }

    pub fn spend_on_text(&self, at: At, bytes: usize) -> Evaluated<()> {
        self.spend(at, bytes / BYTES_PER_UNIT)
    }

    /// Looking for a key among `entries`.
    pub fn spend_on_search(&self, at: At, entries: usize) -> Evaluated<()> {
        self.spend(at, entries / 16)
    }

    pub fn spend_on_reading(&self, resource: &Val) -> Evaluated<()> {
        self.spend(resource.at, resource.size().units * READING)
    }

    /// Evaluates one expression. Values share their parts, so a result can be far larger than the work that made it.
    pub fn evaluate(&self, at: At, work: impl FnOnce() -> Evaluated) -> Evaluated {
        self.spend(at, EXPRESSION)?;
        if self.depth.get() == MAX_DEPTH {
            return Err(self.too_deep(at));
        }
        self.depth.set(self.depth.get() + 1);
        let outcome = work();
        self.depth.set(self.depth.get() - 1);
        match &outcome {
            Ok(value) if value.size().units > MAX_STEPS => Err(self.too_much(at)),
            Ok(value) if value.size().depth > MAX_DEPTH => Err(self.too_deep(at)),
            _ => outcome,
        }
    }

    fn too_much(&self, at: At) -> Obstacle {
        self.refuse(at, format!("expanding the sources passes the limit of {MAX_STEPS} steps"))
    }

    fn too_deep(&self, at: At) -> Obstacle {
        self.refuse(at, format!("this refers to itself, or nests past the limit of {MAX_DEPTH} levels"))
    }
}
