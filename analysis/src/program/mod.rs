//! What runs in a container: how large its heap or its cache may grow, and which of its processes did.

mod account;
mod capacity;
mod processes;

pub(crate) use self::capacity::{Capacity, Pool};
pub use self::processes::{Process, Processes, SMALLEST_PROGRAM};
