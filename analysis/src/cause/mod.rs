//! Why a container died. [`diagnose`] says only what the [`Evidence`] shows, and marks each inference.

mod diagnosis;
mod evidence;
mod exit;
mod kubelet;
mod memory;

pub(crate) use self::diagnosis::MemoryKill;
pub use self::diagnosis::{Cause, Diagnosis};
pub use self::evidence::{ContainerEvidence, Evidence, PodEvidence};
pub(crate) use self::exit::STATUS_UNKNOWN;

/// Names the cause of one run's end. It is `None` for a container that finished by itself with exit code 0.
pub fn diagnose(evidence: &Evidence<'_>) -> Option<Diagnosis> {
    memory::oom_kill(evidence)
        .or_else(|| exit::start_error(evidence))
        .or_else(|| kubelet::known_kill(evidence))
        .or_else(|| kubelet::probable_stop(evidence))
        .or_else(|| memory::probable_oom_kill(evidence))
        .or_else(|| kubelet::probable_hook_kill(evidence))
        .or_else(|| kubelet::probable_probe_kill(evidence))
        .or_else(|| exit::by_exit_code(evidence))
}
