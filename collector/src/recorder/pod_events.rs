//! The events that a pod's status holds and the recording does not yet.
//!
//! The comparison is with the recording's summary, not with the pod's previous version. So what happened while
//! the collector was down is found in the same way, and nothing is recorded twice.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_client::pod::{Container, ContainerStatus, Pod, Terminated, describe};
use podmonitor_recording::event::{Resources, Role};
use podmonitor_recording::summary::ContainerSummary;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Event, EventKind, Record, Summary, Target};

use super::records::RecordBuffer;

/// Those that a recording which began now would have.
pub fn events_of(pod: &Pod, now: Timestamp) -> Vec<Event> {
    let target = Target { namespace: pod.namespace().to_owned(), pod: pod.name().to_owned() };
    let mut records = RecordBuffer { target, summary: Summary::default(), pending: Vec::new() };
    let start = pod.status.start_time.unwrap_or(now);
    records.event(start, None, EventKind::PodStarted(describe::identity(pod)));
    record_changes(&mut records, pod, start);
    if pod.has_ended() {
        records.event(
            describe::end_time(pod).unwrap_or(now),
            None,
            EventKind::PodFinished(describe::end(pod)),
        );
    }
    records.pending.iter().filter_map(Record::event).cloned().collect()
}

/// Records the spec, the deletion, the starts and the terminations of the pod that is the summary's latest.
pub fn record_changes(records: &mut RecordBuffer, pod: &Pod, now: Timestamp) {
    // Readers sort by time, and a collector's clock may be behind the node's.
    let now = now.max(pod.status.start_time.unwrap_or(now));
    describe_once(records, pod, now);
    let known = records.summary.pod.as_ref().and_then(|pod| pod.resources.as_ref());
    let own = pod.shared_resources().map(|shared| resources(shared, None));
    if let Some(own) = own.filter(|own| Some(own) != known) {
        records.event(now, None, EventKind::Resources(own));
    }
    for (container, role) in pod.containers() {
        let status = pod.status_of(&container.name);
        Runs { records, container, role, now }.record_changes(status);
    }
}

fn describe_once(records: &mut RecordBuffer, pod: &Pod, now: Timestamp) {
    let Some(known) = &records.summary.pod else { return };
    let (is_described, is_deleting) = (known.description.is_some(), known.deleting_since.is_some());
    if !is_described {
        let start = pod.status.start_time.unwrap_or(now);
        for (container, _) in pod.containers() {
            if let Some(description) = describe::container(pod, container) {
                records.event(start, Some(&container.name), EventKind::ContainerDescribed(description));
            }
        }
        // This comes last, since readers take it to mean that the containers have been described.
        records.event(start, None, EventKind::PodDescribed(describe::pod(pod)));
    }
    if let Some((time, deletion)) = describe::deletion(pod).filter(|_| !is_deleting) {
        records.event(time, None, EventKind::PodDeleting(deletion));
    }
}

struct Runs<'a> {
    records: &'a mut RecordBuffer,
    container: &'a Container,
    role: Option<Role>,
    now: Timestamp,
}

impl Runs<'_> {
    fn record_changes(&mut self, status: Option<&ContainerStatus>) {
        // While a resize is pending the spec is not what is in force, so it is used only until the status has resources.
        let in_force = status.and_then(|status| status.resources.as_ref());
        if self.known().is_none_or(|known| known.resources.is_none()) {
            self.resources(in_force.unwrap_or(&self.container.resources));
        }
        let Some(status) = status else { return };
        let (count, state) = (status.restart_count, &status.state);
        if let Some((last, count)) = status.previous_end() {
            self.ended(status, last, count);
        }
        // After the previous run's end, which was under the previous limits.
        if let Some(in_force) = in_force.filter(|_| state.running.is_some()) {
            self.resources(in_force);
        }
        if let Some(running) = &state.running {
            self.started(status, status.container_id.as_deref(), count, running.started_at);
        }
        if let Some(current) = &state.terminated {
            self.ended(status, current, count);
        }
    }

    fn known(&self) -> Option<&ContainerSummary> {
        self.records.summary.pod.as_ref()?.containers.get(&self.container.name)
    }

    fn record(&mut self, time: Option<Timestamp>, kind: EventKind) {
        self.records.event(time.unwrap_or(self.now), Some(&self.container.name), kind);
    }

    fn resources(&mut self, requirements: &Resources) {
        let resources = resources(requirements, self.role);
        if self.known().and_then(|known| known.resources.as_ref()) != Some(&resources) {
            self.record(None, EventKind::Resources(resources));
        }
    }

    fn started(
        &mut self,
        status: &ContainerStatus,
        id: Option<&str>,
        restart_count: u32,
        time: Option<Timestamp>,
    ) {
        let container_id = id.map(printable);
        if self.known().is_none_or(|known| !known.started.contains(container_id.as_deref(), restart_count)) {
            let image = printable(&status.image);
            self.record(time, EventKind::ContainerStarted { restart_count, image, container_id });
        }
    }

    fn ended(&mut self, status: &ContainerStatus, run: &Terminated, restart_count: u32) {
        let container_id = run.container_id.as_deref().map(printable);
        if self.known().is_some_and(|known| known.terminated.contains(container_id.as_deref(), restart_count))
        {
            return;
        }
        if run.started_at.is_some() {
            self.started(status, run.container_id.as_deref(), restart_count, run.started_at);
        }
        let pod_level = self.records.summary.pod.as_ref().and_then(|pod| pod.resources.as_ref());
        let own = self.known().and_then(|known| known.resources.as_ref());
        let limit = own.into_iter().chain(pod_level).filter_map(Resources::memory_limit).min();
        let termination = describe::termination(self.container, run, restart_count, limit);
        self.record(run.finished_at, EventKind::ContainerTerminated(termination));
    }
}

fn resources(requirements: &Resources, role: Option<Role>) -> Resources {
    let cpu_and_memory = |all: &BTreeMap<String, String>| {
        ["cpu", "memory"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), printable(all.get(name)?))))
            .collect()
    };
    Resources {
        requests: cpu_and_memory(&requirements.requests),
        limits: cpu_and_memory(&requirements.limits),
        role,
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::event::{PodIdentity, RESTARTING_ALL};
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(policy: &str, status: &Value) -> Pod {
        let spec = json!({"containers": [{"name": "app", "terminationMessagePolicy": policy}]});
        from_value(json!({"spec": spec, "status": {"containerStatuses": [status]}})).unwrap()
    }

    /// The events of a recording that sees each of these versions of a pod.
    fn recorded(versions: &[Pod]) -> Vec<Event> {
        let mut records =
            RecordBuffer { target: Target::default(), summary: Summary::default(), pending: Vec::new() };
        records.event(Timestamp::UNIX_EPOCH, None, EventKind::PodStarted(PodIdentity::default()));
        for pod in versions {
            record_changes(&mut records, pod, Timestamp::UNIX_EPOCH);
        }
        records.pending.iter().filter_map(Record::event).cloned().collect()
    }

    #[test]
    fn a_termination_message_that_may_be_the_log_is_never_recorded() {
        for (policy, reason, is_recorded) in [
            ("File", "Error", true),
            ("FallbackToLogsOnError", "StartError", true),
            ("FallbackToLogsOnError", "Error", false),
            ("FallbackToLogsOnError", "OOMKilled", false),
            ("FallbackToLogsOnError", "Unknown", false),
        ] {
            let end = json!({"terminated": {"exitCode": 1, "reason": reason, "message": "password=hunter2"}});
            for state in ["state", "lastState"] {
                let pod = pod(policy, &json!({"name": "app", state: end}));
                let lines = json!(recorded(&[pod])).to_string();
                assert!(lines.contains(reason) && lines.contains("hunter2") == is_recorded, "{lines}");
            }
        }
    }

    #[test]
    fn a_restart_of_all_containers_is_recorded_once_as_the_end_of_the_run_before() {
        let end = json!({"terminated": {"exitCode": 137, "reason": RESTARTING_ALL}});
        let versions = [json!({"waiting": {}}), json!({"running": {}})].map(|state| {
            pod("File", &json!({"name": "app", "restartCount": 1, "state": state, "lastState": end}))
        });
        let count = |event: &Event| Some(event.termination()?.restart_count);
        assert_eq!(recorded(&versions).iter().filter_map(count).collect::<Vec<_>>(), [0]);
    }
}
