//! tagwright keeps an AWS account's tags, S3 lifecycle rules and EBS snapshot policies in line with
//! one rules table. The library is the whole of its two programs, and offers only their entry points.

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
mod log;
mod managed_instances;
mod offline;
mod owner;
mod queue;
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
