//! What a workload has used in the last 14 days. Each figure adds up, takes a maximum or is a set, so the agents of
//! any number of nodes can merge their parts in, in any order.

mod container;
mod histogram;
mod resource;

pub use self::container::{ContainerProfile, Day, KEPT_DAYS};
pub use self::histogram::Histogram;
pub use self::resource::{
    LAST_WRITE_ANNOTATION, MOST_IN_NAMESPACE, REMEMBERED_WRITES, SINGLE_RUN_LABEL, StoredProfile,
    UsageProfile, UsageProfileSpec, name_for,
};
