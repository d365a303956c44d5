//! Records the node agent's readings of the pod in `kernel.log`, beside the samples and without holding them up.

mod connection;
mod cursors;
mod follower;
mod log;
mod recorder;
mod status;

pub(crate) use self::follower::AgentFollower;
pub(crate) use self::recorder::KernelRecorder;
pub use self::status::{KernelState, KernelStatus};
