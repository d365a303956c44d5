//! PodMonitor's custom resources: their types, defaults, validation and derived names. No I/O.

pub mod backup;
pub mod condition;
pub mod crd;
pub mod cron;
pub mod duration;
mod monitor;
pub mod names;
mod scalar;
mod schema;
pub mod set;
pub mod settings;
mod status;
mod stored;

pub use condition::State;
pub use monitor::{
    CollectorSpec, LogFormat, OutputSpec, PodMonitor, PodMonitorSpec, ReclaimPolicy, ResourceList,
    ResourcesSpec, StorageSpec, Template,
};
pub use scalar::Scalar;
pub use status::{OomKill, PodMonitorStatus, Usage};
pub use stored::StoredMonitor;
