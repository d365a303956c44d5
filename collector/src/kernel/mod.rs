//! Records the node agent's readings of the pod in `kernel.log`, beside the samples and without holding them up.

mod connection;
mod cursors;
mod follower;
mod log;
#[cfg(test)]
mod log_tests;
mod recorder;
mod status;
#[cfg(test)]
mod stream_tests;

pub(crate) use self::follower::AgentFollower;
pub(crate) use self::recorder::KernelRecorder;
pub use self::status::{KernelState, KernelStatus};
