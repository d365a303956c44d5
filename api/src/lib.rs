//! PodMonitor's custom resources: their types, defaults, validation and derived names. No I/O.

pub mod agent;
pub mod backup;
pub mod ceiling;
pub mod conditions;
pub mod crd;
pub mod cron;
pub mod duration;
pub mod incident;
mod invalid;
mod monitor;
pub mod names;
pub mod profile;
mod rules;
mod scalar;
pub mod set;
pub mod settings;
mod status;
mod stored;

pub use conditions::State;
pub use monitor::{
    CollectorSpec, EmptyDir, LogFormat, OutputSpec, PodMonitor, PodMonitorSpec, ReclaimPolicy, ResourceList,
    ResourcesSpec, StorageSpec, Template,
};
pub use scalar::Scalar;
pub use status::{OomKill, PodMonitorStatus, Usage};
pub use stored::StoredMonitor;
