//! The commands for the stored table and the deployed stack.

mod coverage;
pub mod doctor;
mod hops;
mod moves;
pub mod redrive;
pub mod rollback;
pub mod ship;
pub mod stored;
