//! Why a container died. A recording, a pod's status and the agent each fill an [`Evidence`], and [`judge`] names the
//! cause. It says only what the evidence shows, and marks each inference. [`review`] revises that by the log.

mod ending;
mod evidence;
mod exit;
mod heap;
mod judge;
mod kernel;
mod kubelet;
mod log_error;
mod memory;
mod probe;
mod review;
mod shared_memory;
mod types;

pub use self::ending::{EndId, Ending};
pub use self::evidence::{ContainerEvidence, Evidence, Outcome, PodEvidence};
pub use self::heap::HeapEvidence;
pub use self::judge::judge;
pub(crate) use self::kubelet::lost_with_node;
pub use self::log_error::{LogError, LogLine};
pub use self::review::Log;
pub(crate) use self::types::MemoryKill;
pub use self::types::{Cause, Diagnosis};
