//! tagwright keeps an AWS account's tags, S3 lifecycle rules and EBS snapshot policies in line with
//! one rules table. The library is the whole of its two programs, and offers their entry points
//! and one way to plan without AWS.

#[macro_use]
mod shapes;

mod aws;
mod buckets;
mod calls;
#[cfg(feature = "cli")]
mod cli;
mod document;
mod engine;
mod events;
mod function;
#[cfg(feature = "cli")]
mod import;
mod log;
mod managed_instances;
mod offline;
mod owner;
mod queue;
mod regions;
mod report;
#[cfg(test)]
mod simulation;
mod snapshot_policies;
mod store;
mod table;
mod tags;

#[cfg(feature = "cli")]
pub use cli::run as run_cli;
pub use function::run as run_function;
pub use offline::plan as plan_offline;
