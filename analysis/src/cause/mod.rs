//! Why a container died. A recording, a pod's status and the agent each fill an [`Evidence`], and [`judge`] names the
//! cause. It says only what the evidence shows, and marks each inference.

mod diagnosis;
mod ending;
mod evidence;
mod exit;
mod judge;
mod kernel;
mod kubelet;
mod memory;
mod probe;

pub(crate) use self::diagnosis::MemoryKill;
pub use self::diagnosis::{Cause, Diagnosis};
pub use self::ending::{EndId, Ending};
pub use self::evidence::{ContainerEvidence, Evidence, Outcome, PodEvidence};
pub use self::judge::judge;
pub(crate) use self::kubelet::lost_with_node;
