//! Limits the work that evaluating the source files may take, since loops can make a small file expand enormously.
//! Exceeding any limit fails the whole import.

use std::cell::{Cell, OnceCell};

use super::obstacle::{At, Obstacle};
use super::value::{BYTES_PER_UNIT, Evaluated, Val};

/// The work budget of one import. A step is about the work of copying one scalar, or `BYTES_PER_UNIT` bytes of text.
const MAX_STEPS: usize = 1_000_000;
const MAX_DEPTH: usize = 200;
const STEPS_PER_EXPRESSION: usize = 3;
/// Converting a resource into rules costs this many steps for each unit of its size. A unit is one scalar, or
/// `BYTES_PER_UNIT` bytes of text.
const STEPS_PER_UNIT_READ: usize = 4;

#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
    exceeded: OnceCell<(At, String)>,
}

impl Budget {
    /// Returns the position and error message of the first limit that was exceeded, if any.
    pub fn exceeded(&self) -> Option<&(At, String)> {
        self.exceeded.get()
    }

    pub fn refuse(&self, at: At, message: String) -> Obstacle {
        let (_, first) = self.exceeded.get_or_init(|| (at, message));
        Obstacle::invalid(first.as_str())
    }

    /// Charges `steps` to the budget, and fails if the budget is used up. Call this before any operation whose work can
    /// be much larger than its inputs.
    pub fn spend(&self, at: At, steps: usize) -> Evaluated<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > MAX_STEPS || self.exceeded().is_some() {
            return Err(self.too_much(at));
        }
        Ok(())
    }

    pub fn spend_on_text(&self, at: At, bytes: usize) -> Evaluated<()> {
        self.spend(at, bytes / BYTES_PER_UNIT)
    }

    /// Charges the work budget for a linear search through a map that has `entries` keys.
    pub fn spend_on_search(&self, at: At, entries: usize) -> Evaluated<()> {
        self.spend(at, entries / 16)
    }

    pub fn spend_on_reading(&self, resource: &Val) -> Evaluated<()> {
        self.spend(resource.at, resource.size().units * STEPS_PER_UNIT_READ)
    }

    /// Evaluates one expression within the step and depth limits. The result's size is checked too, because a cheap
    /// expression can produce a huge value. For example, `[a, a]` is twice the size of `a`, but copies only two `Rc`
    /// pointers.
    pub fn evaluate(&self, at: At, work: impl FnOnce() -> Evaluated) -> Evaluated {
        self.spend(at, STEPS_PER_EXPRESSION)?;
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
        self.refuse(
            at,
            format!("expanding the loops, functions and modules in these files exceeds the limit of {MAX_STEPS} steps"),
        )
    }

    fn too_deep(&self, at: At) -> Obstacle {
        self.refuse(
            at,
            format!("this expression refers to itself, or its nesting exceeds the limit of {MAX_DEPTH} levels"),
        )
    }
}
