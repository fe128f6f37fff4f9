//! The CLI's input and output: reading files, prompting, and rendering reports.

mod by_cause;
mod entries;
pub mod files;
pub mod markdown;
pub mod output;
pub mod outside;
pub mod render;
mod tallies;

pub use files::TextFile;
pub use output::{
    BOLD, DIM, Failure, GREEN, RED, YELLOW, confirm, counted, paint, print, print_file, print_json, progress_bar,
    progress_in_bytes, say, show, stop_on_interrupt, style_of, thousands,
};
