//! A recording's report: its findings, and the advice for its workloads.

mod caveats;
mod conclusions;
pub mod deaths;
mod findings;
mod replicas;
mod workload;

pub use self::conclusions::Report;
pub use self::findings::Finding;
pub use self::workload::{AllPods, Pod, Workload};
