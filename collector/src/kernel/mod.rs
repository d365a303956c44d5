//! Records the node agent's readings of the pod in `kernel.log`, beside the samples and without holding them up.

mod connection;
mod cursors;
mod follower;
mod log;
#[cfg(test)]
mod log_tests;
#[cfg(test)]
mod stream_tests;

pub use self::connection::{KernelState, KernelStatus};
pub(crate) use self::follower::AgentFollower;
