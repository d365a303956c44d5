//! A recording's report: its findings, and the advice for its workloads.

mod caveats;
pub(crate) mod conclusions;
pub mod deaths;
pub mod findings;
mod replicas;
pub mod workload;
