//! Fills the evidence about a death from a pod's status, and has it judged.

use jiff::Timestamp;
use podmonitor_analysis::cause::{self, ContainerEvidence, Evidence, Outcome, PodEvidence};
use podmonitor_analysis::kernel::{PodRuns, Run};
use podmonitor_analysis::program::Processes;
use podmonitor_analysis::{Ending, Recording};
use podmonitor_recording::event::{Resources, Termination};

use super::cluster_events::ClusterEvents;
use super::describe;
use super::model::Pod;
use super::status::ContainerStatus;

/// A pod's status, with whatever else is known of the pod.
#[derive(Clone, Copy)]
pub struct Witness<'a> {
    pub pod: &'a Pod,
    /// `None` if they could not be listed.
    pub events: Option<&'a ClusterEvents>,
    /// Only its samples are used.
    pub recording: Option<&'a Recording>,
    pub runs: &'a PodRuns<'a>,
    /// Of the run that is judged.
    pub processes: Option<&'a Processes>,
    pub now: Timestamp,
}

impl Witness<'_> {
    /// The ends that `status` shows, and the run that goes on if that is lost with its node.
    pub fn endings(self, status: &ContainerStatus) -> Vec<Ending> {
        let (pod, name) = (self.pod, &status.name);
        let ends = status.ends().filter_map(|(end, count)| {
            let termination =
                describe::termination(pod.container(name)?.0, end, count, pod.memory_limit(name));
            let time = end.finished_at.or(pod.last_write()).unwrap_or(self.now);
            self.judge(name, time, Outcome::Ended, &termination)
        });
        let lost = status.state.running.as_ref().and_then(|running| {
            let run = Termination { started_at: running.started_at, ..Termination::default() };
            self.judge(name, self.now, Outcome::NoEndSeen, &run)
        });
        ends.map(|ending| with_doubt_of_resize(ending, pod)).chain(lost).collect()
    }

    /// `termination` may be from an earlier version of the pod, since a status soon drops an end.
    pub fn judge(
        self,
        container: &str,
        time: Timestamp,
        outcome: Outcome,
        termination: &Termination,
    ) -> Option<Ending> {
        let (pod, status) = (self.pod, self.pod.status_of(container));
        let descriptions: Vec<_> = pod.containers().map(|(it, _)| describe::container(pod, it)).collect();
        let all = pod.containers().zip(&descriptions).map(|((it, role), description)| {
            let samples = self.recording.and_then(|all| all.series.get(&pod.key(&it.name)));
            let end = pod.status_of(&it.name).and_then(|status| status.state.terminated.as_ref());
            ContainerEvidence {
                name: &it.name,
                role,
                memory_limit: pod.resources_of(&it.name).and_then(Resources::memory_limit),
                description: description.as_ref(),
                readings: samples.map_or(&[], Vec::as_slice),
                last_end: end.and_then(|end| Some((end.finished_at?, end.exit_code))),
                runs: self.runs.get(it.name.as_str()).map_or(&[], Vec::as_slice),
                kernel: Run::default(),
            }
        });
        let (mut own, neighbours): (Vec<_>, Vec<_>) = all.partition(|it| it.name == container);
        let (description, deletion) = (describe::pod(pod), describe::deletion(pod));
        let end = pod.has_ended().then(|| (describe::end_time(pod).unwrap_or(self.now), describe::end(pod)));
        let events = self.events.and_then(|all| all.for_end(pod, container, time, self.now));
        let latest = status.filter(|it| it.state.running.is_none()).and_then(|it| it.ends().last());
        cause::judge(Evidence {
            time,
            outcome,
            termination,
            is_last_run: latest.is_some_and(|(end, _)| end.container_id == termination.container_id),
            container: own.pop()?,
            neighbours,
            processes: self.processes,
            program: None,
            events: events.as_ref().map(|all| all.iter().collect()),
            pod: PodEvidence {
                description: Some(&description),
                limits_known: true,
                memory_limit: pod.shared_resources().and_then(Resources::memory_limit),
                deletion: deletion.as_ref().map(|(time, deletion)| (*time, deletion)),
                end: end.as_ref().map(|(time, end)| (*time, end)),
                gone: None,
            },
        })
    }
}

/// A status does not keep the limit of a run that has ended, and nothing in it tells a resize from another change.
fn with_doubt_of_resize(mut ending: Ending, pod: &Pod) -> Ending {
    let was_changed = pod.metadata.generation > Some(1) && pod.metadata.deletion_timestamp.is_none();
    let is_doubtful = was_changed && ending.memory_limit_bytes.is_some();
    if let Some(diagnosis) = ending.diagnosis.as_mut().filter(|it| is_doubtful && it.cause.is_oom_kill()) {
        let doubt = "The pod's spec has changed since it was made. If that was a resize, another limit may have been in force.";
        diagnosis.evidence.push(doubt.to_owned());
    }
    ending
}

#[cfg(test)]
mod tests {
    use podmonitor_analysis::cause::Cause;
    use serde_json::{Value, from_value, json};

    use super::*;

    const START: &str = "2026-12-25T09:00:00Z";
    const END: &str = "2026-12-25T09:10:00Z";

    fn ended(exit_code: i32, reason: &str) -> Value {
        json!({"terminated": {"exitCode": exit_code, "reason": reason, "startedAt": START, "finishedAt": END}})
    }

    /// Of the container `app`.
    fn endings(pod: Value) -> Vec<Ending> {
        let (pod, runs): (Pod, _) = (from_value(pod).unwrap(), PodRuns::new());
        let witness = Witness {
            pod: &pod,
            events: None,
            recording: None,
            runs: &runs,
            processes: None,
            now: END.parse().unwrap(),
        };
        witness.endings(pod.status_of("app").unwrap())
    }

    fn causes(metadata: &Value, status: &Value) -> Vec<Option<Cause>> {
        let pod = json!({"metadata": metadata, "spec": {"containers": [{"name": "app"}]}, "status": status});
        endings(pod).iter().map(Ending::cause).collect()
    }

    #[test]
    fn a_deletion_explains_only_the_last_run_and_a_silent_node_the_one_that_goes_on() {
        let deleted = json!({"deletionTimestamp": START});
        let app = |state: Value| json!([{"name": "app", "restartCount": 1, "lastState": ended(1, "Error"), "state": state}]);
        let (waiting, running) = (app(json!({})), app(json!({"running": {"startedAt": END}})));
        assert_eq!(causes(&deleted, &json!({"containerStatuses": waiting})), [Some(Cause::Stopped)]);
        assert_eq!(causes(&deleted, &json!({"containerStatuses": running})), [Some(Cause::Crashed)]);
        let silent = json!([{"type": "Ready", "status": "False", "lastTransitionTime": END}]);
        let status = json!({"containerStatuses": running, "conditions": silent});
        assert_eq!(causes(&deleted, &status), [Some(Cause::Crashed), Some(Cause::NodeLost)]);
    }

    #[test]
    fn a_sidecar_is_stopped_once_the_main_container_has_ended_for_good() {
        for (policy, cause) in [("Never", Cause::Stopped), ("Always", Cause::Unknown)] {
            let sidecar = json!([{"name": "app", "restartPolicy": "Always"}]);
            let spec =
                json!({"restartPolicy": policy, "initContainers": sidecar, "containers": [{"name": "main"}]});
            let status = json!({
                "initContainerStatuses": [{"name": "app", "state": ended(137, "Error")}],
                "containerStatuses": [{"name": "main", "state": ended(0, "Completed")}],
            });
            assert_eq!(endings(json!({"spec": spec, "status": status}))[0].cause(), Some(cause));
        }
    }

    #[test]
    fn the_limit_of_a_pod_that_was_changed_is_in_doubt() {
        for generation in [1, 2] {
            let spec = json!({"containers": [{"name": "app", "resources": {"limits": {"memory": "32Mi"}}}]});
            let status = json!({"containerStatuses": [{"name": "app", "state": ended(137, "OOMKilled")}]});
            let all =
                endings(json!({"metadata": {"generation": generation}, "spec": spec, "status": status}));
            assert_eq!(json!(all)[0]["evidence"].to_string().contains("a resize"), generation == 2);
        }
    }
}
