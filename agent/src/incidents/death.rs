//! Something that may deserve an incident: a container's end, or a kill that it may have outlived.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::names::with_hash;
use podmonitor_client::pod::{Pod, Terminated};
use podmonitor_recording::kernel::RunId;
use podmonitor_recording::time::elapsed;

use crate::store::PodEntry;

/// A new agent makes incidents of the ends that are this recent. An earlier agent may have been killed before it could.
const LOOK_BACK: Duration = Duration::from_mins(10);
const LONGEST_NAME: usize = 120;

#[derive(Clone, Debug)]
pub struct Death {
    pub cgroup_uid: String,
    /// As it was when this was found.
    pub pod: Arc<Pod>,
    /// When it happened. For an end that the kubelet made up, when it wrote that.
    pub time: Timestamp,
    pub container: String,
    /// `None` for an end that the kubelet made up, as it does for a container that it has removed.
    pub run: Option<RunId>,
    /// The kernel's count of killed processes, or `None` for an end.
    pub kill: Option<u64>,
}

impl Death {
    /// The ends that `pod` shows, and its version `before` did not.
    pub fn new_ends(
        cgroup_uid: &str,
        pod: &Arc<Pod>,
        before: Option<&Pod>,
        written: Timestamp,
        now: Timestamp,
    ) -> Vec<Self> {
        let is_new = |(container, end): &(&str, &Terminated)| match before {
            Some(before) => before.ends().all(|(name, known)| (name, known.run()) != (*container, end.run())),
            None => elapsed(end.finished_at.unwrap_or(written), now) <= LOOK_BACK,
        };
        let death = |(container, end): (&str, &Terminated)| {
            let mut pod = Pod::clone(pod);
            if let Some((id, before)) = end.container_id.as_ref().zip(before) {
                pod.restore_resources(id, before);
            }
            let time = end.finished_at.unwrap_or(written);
            let (cgroup_uid, container) = (cgroup_uid.to_owned(), container.to_owned());
            Self { cgroup_uid, pod: Arc::new(pod), time, container, run: end.run(), kill: None }
        };
        pod.ends().filter(is_new).map(death).collect()
    }

    /// Gives each kill that the sampler has found once, as soon as its container's name is known.
    pub fn take_kills(cgroup_uid: &str, entry: &mut PodEntry) -> Vec<Self> {
        let mut deaths = Vec::new();
        for run in &mut entry.runs {
            let Some((pod, container)) = entry.pod.as_ref().zip(run.container.as_ref()) else { continue };
            deaths.extend(run.progress.kills.drain(..).map(|(millis, number)| Self {
                cgroup_uid: cgroup_uid.to_owned(),
                pod: Arc::clone(pod),
                time: Timestamp::from_millisecond(millis).unwrap_or_default(),
                container: container.clone(),
                run: Some(run.id),
                kill: Some(number),
            }));
        }
        deaths
    }

    /// Every agent gives one death the same name, so a retry makes no second incident.
    pub fn incident_name(&self) -> String {
        let run = self.run.map_or_else(|| self.container.clone(), |run| run.to_string());
        let identity = format!("{}/{run}/{}", self.pod.uid(), self.kill.unwrap_or(0));
        with_hash(&format!("{}-{}", self.pod.name(), self.container), &identity, LONGEST_NAME)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(uid: &str, last_state: &Value, state: &Value) -> Arc<Pod> {
        let status =
            json!({"name": "app", "lastState": {"terminated": last_state}, "state": {"terminated": state}});
        let pod = json!({"metadata": {"name": "web", "uid": uid}, "status": {"containerStatuses": [status]}});
        Arc::new(from_value(pod).unwrap())
    }

    fn end(run: u8, second: i64) -> Value {
        json!({"containerID": format!("containerd://{run:012}"), "finishedAt": Timestamp::from_second(second).unwrap()})
    }

    fn names(pod: &Arc<Pod>, before: Option<&Pod>) -> Vec<String> {
        let now = Timestamp::from_second(1000).unwrap();
        Death::new_ends("", pod, before, now, now).iter().map(Death::incident_name).collect()
    }

    #[test]
    fn an_end_is_found_once_wherever_the_status_moves_it() {
        let (ended, waiting) = (pod("a", &Value::Null, &end(1, 990)), pod("a", &end(1, 990), &Value::Null));
        let first = names(&ended, Some(&Pod::default()));
        assert!(first.len() == 1 && first[0].starts_with("web-app-"));
        assert_eq!((names(&waiting, Some(&ended)).len(), names(&waiting, None)), (0, first.clone()));
        let next = names(&pod("a", &end(1, 990), &end(2, 999)), Some(&waiting));
        assert!(
            next.len() == 1 && next != first && names(&pod("b", &end(1, 990), &Value::Null), None) != first
        );
    }

    #[test]
    fn a_death_has_the_limit_that_was_in_force_and_not_that_of_a_pending_resize() {
        let with = |state: Value, limit: &str| {
            let status = json!({"name": "app", "containerID": end(1, 1)["containerID"], "state": state, "resources": {"limits": {"memory": limit}}});
            Arc::new(from_value::<Pod>(json!({"status": {"containerStatuses": [status]}})).unwrap())
        };
        let (before, after) =
            (with(json!({"running": {}}), "128Mi"), with(json!({"terminated": end(1, 1)}), "32Mi"));
        let deaths = Death::new_ends("", &after, Some(&before), Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH);
        assert_eq!(deaths[0].pod.memory_limit("app"), "128Mi".parse().ok());
    }

    #[test]
    fn a_new_agent_leaves_old_ends_alone_and_two_made_up_ends_are_one() {
        assert_eq!(names(&pod("a", &end(1, 1), &end(2, 999)), None).len(), 1);
        let made_up = json!({"reason": "ContainerStatusUnknown", "finishedAt": null});
        assert_eq!(names(&pod("a", &made_up, &made_up), None).len(), 1);
    }
}
