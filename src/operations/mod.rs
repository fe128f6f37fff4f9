//! The logic of `push`, `rollback` and `undo`, without any printing or prompts. The CLI and the simulation tests both
//! run this code.

pub mod abandoned;
pub mod idle_patterns;
pub mod push;
pub mod rollback;
pub mod undo;

use crate::calls::CallError;
use crate::reconcile::JournalError;
use crate::table::TableError;

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Table(#[from] TableError),
    /// The command was refused. The text gives the cause and the fix.
    #[error("{0}")]
    Refused(String),
}
