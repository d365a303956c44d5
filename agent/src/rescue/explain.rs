//! Why a container that asked to be rescued was killed all the same.

use podmonitor_analysis::cause::Cause;
use podmonitor_recording::Bytes;

use super::plan::why_fixed;
use crate::store::{Obstacle, Rescue, Store};

/// A sentence for its incident. `None` if it did not ask, or more memory was not what it lacked.
pub fn explain(store: &Store, cgroup_uid: &str, container: &str, cause: Cause) -> Option<String> {
    let entry = store.pods.get(cgroup_uid)?;
    let (pod, rescue) = (entry.pod.as_ref()?, entry.rescues.get(container));
    let reason = match (entry.ceilings.as_ref()?, cause) {
        (_, Cause::HeapExhausted) => {
            "its runtime fixed its heap at its start, and the kernel was not about to kill it".to_owned()
        }
        _ if !cause.is_oom_kill() => return None,
        _ if !store.is_rescuing => "the agent is installed without agent.rescue".to_owned(),
        (Err(mistake), _) => format!("its annotation is wrong: {mistake}"),
        (_, Cause::NodeMemory | Cause::PodLimit) => "it was not its own limit that was reached".to_owned(),
        _ => {
            let ceiling = entry.ceiling(container)?;
            let obstacle = (why_fixed(pod, container, true).map(|it| Obstacle::Fixed(it.to_owned())))
                .or((pod.memory_limit(container) >= Some(ceiling)).then_some(Obstacle::Ceiling(ceiling)))
                .or(rescue.and_then(|it| it.obstacle.clone()));
            obstacle.map_or("its memory grew too fast for a resize to follow".to_owned(), |it| it.to_string())
        }
    };
    let raised = rescue
        .and_then(Rescue::raised_from)
        .map(|from| format!(" Its limit had been raised from {}.", Bytes(from)));
    Some(format!("Rescue could not help: {reason}.{}", raised.unwrap_or_default()))
}
