//! tagwright keeps an AWS account's tags, S3 lifecycle rules and EBS snapshot policies in line with one rules table.
//!
//! This library holds all the code of the Lambda function and of the CLI. It exports only their entry points, and
//! `plan_offline`, which makes a plan without calling AWS.

// Without the `cli` feature, shared code that only the CLI calls is unused, so silence those warnings. The linker drops
// that code from the Lambda function.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[macro_use]
mod model;

#[cfg(feature = "cli")]
mod audit;
mod aws;
#[cfg(feature = "cli")]
mod bills;
mod calls;
#[cfg(feature = "cli")]
mod cli;
mod clock;
#[cfg(feature = "cli")]
mod dependents;
mod document;
mod engine;
mod function;
#[cfg(feature = "cli")]
mod import;
mod kinds;
mod log;
mod offline;
#[cfg(feature = "cli")]
mod operations;
mod reconcile;
mod rules;
#[cfg(test)]
mod simulation;
#[cfg(feature = "cli")]
mod stack;
#[cfg(feature = "cli")]
mod survey;
mod table;
mod tagged;

#[cfg(feature = "cli")]
pub use cli::run as run_cli;
pub use function::run as run_function;
pub use offline::plan as plan_offline;

#[cfg(test)]
mod tests {
    mod layers;
}
