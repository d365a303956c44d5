//! What the events say about each container and each pod.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::event::{Pacing, Resources, Role, Termination};
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, Event, EventKind, GapReason, Summary};

use super::Span;
use super::allowance::{Allowance, Amounts};
use super::ending::Ending;
use crate::metric::Metric;
use crate::read::{Key, Recording};

/// One container within the span.
#[derive(Debug, Default)]
pub struct History {
    pub role: Option<Role>,
    /// Each holds from its time on, and the first before that too.
    pub allowances: Vec<(Timestamp, Allowance)>,
    /// When, and how many: a collector that was away sees several at once.
    pub restarts: Vec<(Timestamp, u32)>,
    /// Those that only the checkpoint remembers.
    pub dropped_restarts: u64,
    pub endings: Vec<Ending>,
    latest: Allowance,
    restart_count: u32,
}

impl History {
    pub fn allowance_at(&self, time: Timestamp) -> Option<&Allowance> {
        let next = self.allowances.partition_point(|(since, _)| *since <= time);
        self.allowances.get(next.saturating_sub(1)).map(|(_, allowance)| allowance)
    }

    /// The most that it could ever have used, if it always had a limit.
    pub fn ceiling(&self, metric: Metric) -> Option<u64> {
        let limits: Option<Vec<_>> = self.allowances.iter().map(|(_, a)| a.limit(metric)).collect();
        limits?.into_iter().max()
    }

    fn resize(&mut self, time: Timestamp, resources: &Resources, pod_limits: Amounts, span: Span) {
        self.role = resources.role;
        let [requests, limits] = [&resources.requests, &resources.limits].map(Amounts::new);
        self.allow(time, Allowance { requests, limits, pod_limits }, span);
    }

    fn allow(&mut self, time: Timestamp, allowance: Allowance, span: Span) {
        self.latest = allowance;
        if !span.has_begun(time) {
            self.allowances.clear();
        }
        if self.allowances.last().is_none_or(|(_, last)| *last != allowance && !span.has_ended(time)) {
            self.allowances.push((time, allowance));
        }
    }

    fn reach(&mut self, time: Timestamp, restart_count: u32, span: Span) {
        if restart_count > self.restart_count && span.contains(time) {
            self.restarts.push((time, restart_count - self.restart_count));
        }
        self.restart_count = self.restart_count.max(restart_count);
    }

    fn end(&mut self, time: Timestamp, end: &Termination, span: Span) {
        self.reach(time, end.restart_count, span);
        if span.contains(time) {
            self.endings.push(Ending {
                time,
                started_at: end.started_at,
                exit_code: end.exit_code,
                reason: printable(&end.reason),
                oom_killed: end.is_oom_kill(),
                memory_limit_bytes: end.memory_limit_bytes.or(self.latest.limit(Metric::Memory).map(Bytes)),
            });
        }
    }
}

/// When a pod's samples were owed, and when the collector says that they were missed.
#[derive(Debug, Default)]
pub struct PodHistory {
    pub gaps: Vec<(Timestamp, Timestamp, GapReason)>,
    pub pacings: Vec<(Timestamp, Pacing)>,
    limits: Amounts,
}

#[derive(Debug, Default)]
pub struct Histories {
    pub containers: BTreeMap<Key, History>,
    /// Under a key with no container.
    pods: BTreeMap<Key, PodHistory>,
}

impl Histories {
    pub fn new(recording: &Recording, span: Span) -> Self {
        let mut histories = Self::default();
        for event in &recording.events {
            histories.add(event, span);
        }
        for summary in &recording.summaries {
            histories.fill_in(summary, span);
        }
        for pod in histories.pods.values_mut() {
            pod.gaps.sort_unstable();
        }
        histories
    }

    pub fn pod(&self, key: &Key) -> Option<&PodHistory> {
        self.pods.get(&Key { container: String::new(), ..key.clone() })
    }

    fn add(&mut self, event: &Event, span: Span) {
        let (time, pod_key) = (event.time, Key::new(&event.target, ""));
        let pod = self.pods.entry(pod_key.clone()).or_default();
        if let Some(name) = &event.container {
            let history = self.containers.entry(Key::new(&event.target, name));
            match &event.kind {
                EventKind::Resources(resources) => {
                    history.or_default().resize(time, resources, pod.limits, span);
                }
                EventKind::ContainerStarted { restart_count, .. } => {
                    history.or_default().reach(time, *restart_count, span);
                }
                EventKind::ContainerTerminated(end) => history.or_default().end(time, end, span),
                _ => {}
            }
            return;
        }
        let members = self.containers.range_mut(&pod_key..);
        let members =
            members.take_while(|(key, _)| key.namespace == pod_key.namespace && key.pod == pod_key.pod);
        match &event.kind {
            EventKind::Gap { from, to, reason } => pod.gaps.push((*from, *to, *reason)),
            EventKind::SettingsChanged(pacing) => pod.pacings.push((time, pacing.clone())),
            EventKind::PodStarted(_) => {
                pod.limits = Amounts::default();
                members.for_each(|(_, history)| history.restart_count = 0);
            }
            EventKind::Resources(resources) => {
                pod.limits = Amounts::new(&resources.limits);
                for (_, history) in members.filter(|(_, history)| !history.allowances.is_empty()) {
                    history.allow(time, Allowance { pod_limits: pod.limits, ..history.latest }, span);
                }
            }
            _ => {}
        }
    }

    /// Takes from a checkpoint what was only in files that have been dropped.
    fn fill_in(&mut self, summary: &Summary, span: Span) {
        let Some(pod) = &summary.pod else { return };
        let pacings = &mut self.pods.entry(Key::new(&pod.target, "")).or_default().pacings;
        if pacings.is_empty() && summary.pacing != Pacing::default() {
            pacings.push((Timestamp::MIN, summary.pacing.clone()));
        }
        let pod_limits = pod.resources.as_ref().map(|pod| Amounts::new(&pod.limits)).unwrap_or_default();
        for (name, known) in &pod.containers {
            let history = self.containers.entry(Key::new(&pod.target, name)).or_default();
            if let Some(resources) = known.resources.as_ref().filter(|_| history.allowances.is_empty()) {
                history.resize(Timestamp::MIN, resources, pod_limits, span);
            }
            if span.since.is_none() && span.until.is_none() {
                let seen: u64 = history.restarts.iter().map(|(_, count)| u64::from(*count)).sum();
                history.dropped_restarts = u64::from(known.restart_count).saturating_sub(seen);
            }
        }
    }
}
