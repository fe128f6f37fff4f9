//! What commands read from people, and show them.

pub mod files;
pub mod markdown;
pub mod output;
pub mod render;
mod tallies;

#[rustfmt::skip]
pub use {files::*, output::*};
