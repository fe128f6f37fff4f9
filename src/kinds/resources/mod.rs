//! The types of the catalogue, which have only tags.

pub mod catalogue;
pub mod port;

#[rustfmt::skip]
pub use {port::*};
