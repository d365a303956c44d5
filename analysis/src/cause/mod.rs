//! Why a container died. [`diagnose`] says only what the [`Evidence`] shows, and marks each inference.

mod diagnosis;
mod evidence;
mod exit;
mod kernel;
mod kubelet;
mod memory;
mod probe;

pub(crate) use self::diagnosis::MemoryKill;
pub use self::diagnosis::{Cause, Diagnosis};
pub use self::evidence::{ContainerEvidence, Evidence, PodEvidence};
pub use self::kernel::child_killed;
pub(crate) use self::kernel::{FATAL_MILLIS, fatal_kill};
pub(crate) use self::kubelet::lost_with_node;

/// Names the cause of one run's end. It is `None` for a container that finished by itself with exit code 0.
///
/// An OOM kill outranks every other cause, and what is known outranks what is inferred.
pub fn diagnose(evidence: &Evidence<'_>) -> Option<Diagnosis> {
    let stop = kubelet::restart_of_all(evidence)
        .or_else(|| probe::failed_hook(evidence))
        .or_else(|| probe::failed_probe(evidence))
        .or_else(|| kubelet::known_stop(evidence));
    let outlived =
        memory::outlived_kill(evidence, stop.as_ref()).filter(|_| !kernel::shows_fatal_kill(evidence));
    outlived
        .or_else(|| kernel::oom_kill(evidence))
        .or_else(|| memory::oom_kill(evidence, stop.is_some()))
        .or_else(|| exit::start_error(evidence))
        .or(stop)
        .or_else(|| probe::failed_probe_of_last_container(evidence))
        .or_else(|| kubelet::unexplained_stop(evidence))
        .or_else(|| kubelet::probable_stop(evidence))
        .or_else(|| memory::probable_oom_kill(evidence))
        .or_else(|| probe::probable_hook_kill(evidence))
        .or_else(|| probe::probable_probe_kill(evidence))
        .or_else(|| exit::by_exit_code(evidence))
}
