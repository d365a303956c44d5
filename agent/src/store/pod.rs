//! One pod, and the runs of its containers.

use std::collections::BTreeMap;
use std::sync::Arc;

use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::kernel::Life;
use podmonitor_analysis::program::Processes;
use podmonitor_analysis::{Ending, WorkloadName};
use podmonitor_api::agent::AGENT;
use podmonitor_api::agent::CEILING_ANNOTATION;
use podmonitor_api::ceiling::Ceilings;
use podmonitor_client::pod::Pod;
use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading, Ring, RunId};

use super::rescue::{Obstacle, Rescue};
use super::run::{Progress, Run, Totals};
use crate::clock::{Now, SECOND};

/// How long a pod's status may take to name a container that started with those that it does name.
const NAMING_DELAY: u64 = 10 * SECOND;
/// A run has not levelled off any sooner after a rise.
const SETTLING: u64 = 50 * SECOND;
/// More kills than this wait only while the API server is down, and the bounds on incidents would skip them.
const MOST_WAITING_KILLS: usize = 8;

/// What the sampler should do about a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplerAction {
    Read,
    /// It is the pod's pause container.
    Skip,
    /// It has terminated, though its cgroup is still there.
    Finish,
}

#[derive(Debug, Default)]
pub struct PodEntry {
    /// As last seen, with only the metadata that a cause needs.
    pub pod: Option<Arc<Pod>>,
    pub is_deleted: bool,
    pub workload: Option<WorkloadName>,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// It rises with each change that a stream should pass on at once.
    pub version: u64,
    /// When a container's memory last rose notably, until its profile has taken that in.
    pub rose_at: Option<u64>,
    /// Each container's latest death of each cause, on its way into the workload's profile.
    pub failures: BTreeMap<(String, Cause), Ending>,
    /// By its annotation. The error names the mistake.
    pub ceilings: Option<Result<Ceilings, String>>,
    /// Its annotation, as last checked for mistakes.
    pub checked_annotation: Option<String>,
    /// By container.
    pub rescues: BTreeMap<String, Rescue>,
    /// The totals of the runs that were dropped, so that a counter never falls.
    dropped: BTreeMap<String, Totals>,
}

impl PodEntry {
    pub fn set_pod(&mut self, pod: Arc<Pod>, is_deleted: bool) {
        self.runs.iter_mut().for_each(|run| run.learn_from(&pod));
        self.ceilings = pod.annotation(CEILING_ANNOTATION).map(str::parse);
        self.pod = Some(pod);
        self.is_deleted = is_deleted;
        self.version += 1;
    }

    pub fn ceiling(&self, container: &str) -> Option<Bytes> {
        self.ceilings.as_ref()?.as_ref().ok()?.of(container)
    }

    /// Whether it can get no more, and has needed more.
    pub fn is_at_ceiling(&self, container: &str) -> bool {
        let limit = self.pod.as_ref().and_then(|pod| pod.memory_limit(container));
        let has_needed_more = self
            .rescues
            .get(container)
            .is_some_and(|it| it.raises > 0 || matches!(it.obstacle, Some(Obstacle::Ceiling(_))));
        let was_raised = self.pod.as_ref().is_some_and(|pod| pod.resized_by() == Some(AGENT));
        (has_needed_more || was_raised)
            && self.ceiling(container).is_some_and(|ceiling| limit >= Some(ceiling))
    }

    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.id == id)
    }

    pub fn has_run(&self, id: RunId) -> bool {
        self.run(id).is_some()
    }

    /// With their containers' names.
    pub fn named_runs(&self) -> impl Iterator<Item = (&str, &Run)> {
        self.runs.iter().filter_map(|run| Some((run.container.as_deref()?, run)))
    }

    pub fn begin_run(&mut self, id: RunId, has_start: bool, now: Now) {
        let mut run = Run {
            id,
            container: None,
            ring: Ring::default(),
            life: Life::default(),
            processes: Processes::default(),
            found_at: now.mono,
            ended_at: None,
            has_start,
            may_be_sandbox: self.runs.is_empty(),
            progress: Progress::default(),
        };
        self.pod.iter().for_each(|pod| run.learn_from(pod));
        self.runs.reserve_exact(1);
        self.runs.push(run);
    }

    /// `killed_processes` is the kernel's count at that reading.
    pub fn add(&mut self, reading: &KernelReading, killed_processes: Option<u64>, now: Now) {
        let Some(run) = self.runs.iter_mut().rfind(|run| Some(run.id) == reading.run) else { return };
        run.ring.push(reading);
        run.life.push(reading);
        if run.has_risen(reading) {
            self.rose_at = Some(now.mono);
            run.progress.settling = Some((now.mono, now.mono + SETTLING));
        }
        run.ended_at = reading.end.map(|_| now.mono);
        let Progress { totals, kills, .. } = &mut run.progress;
        totals.periods += reading.get(Field::Periods).unwrap_or(0);
        totals.throttled_periods += reading.get(Field::ThrottledPeriods).unwrap_or(0);
        totals.oom_kills += reading.get(Field::OomKills).unwrap_or(0);
        if reading.has_kill() && reading.end.is_none() && kills.len() < MOST_WAITING_KILLS {
            kills.push((reading.millis, killed_processes.unwrap_or(0)));
        }
        self.version += u64::from(reading.has_kill() || reading.end.is_some());
    }

    pub fn sampler_action(&mut self, id: RunId, now: Now) -> SamplerAction {
        let is_named = self.run(id).is_some_and(|run| run.container.is_some());
        let last_named = if is_named { None } else { self.named_runs().map(|(_, run)| run.found_at).max() };
        match self.runs.iter_mut().rfind(|run| run.id == id) {
            Some(run) if run.progress.has_terminated => SamplerAction::Finish,
            Some(run @ Run { container: None, .. })
                if Some(run.found_at) <= last_named && now.mono > run.found_at + NAMING_DELAY =>
            {
                (run.ring, run.has_start, run.may_be_sandbox) = (Ring::default(), false, true);
                SamplerAction::Skip
            }
            _ => SamplerAction::Read,
        }
    }

    pub(super) fn has_final_status(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| self.is_deleted || pod.has_ended())
    }

    /// Whether no run of it that has a name will get another reading.
    pub fn is_over(&self) -> bool {
        self.has_final_status() && self.named_runs().all(|(_, run)| run.ended_at.is_some())
    }

    pub fn totals(&self, container: &str) -> Totals {
        let mut totals = self.dropped.get(container).copied().unwrap_or_default();
        self.named_runs()
            .filter(|(name, _)| *name == container)
            .for_each(|(_, run)| run.add_totals_to(&mut totals));
        totals
    }

    /// Drops the runs for which `should_drop` holds, and returns them.
    pub(super) fn drop_runs(&mut self, should_drop: impl Fn(&Run) -> bool) -> Vec<Run> {
        let runs: Vec<_> = self.runs.extract_if(.., |run| should_drop(run)).collect();
        self.runs.shrink_to_fit();
        for (run, container) in runs.iter().filter_map(|run| Some((run, run.container.clone()?))) {
            run.add_totals_to(self.dropped.entry(container).or_default());
        }
        runs
    }

    /// The pod's status names these running containers `app`.
    #[cfg(test)]
    pub fn name(&mut self, runs: &[u64]) {
        use serde_json::json;
        let status =
            |run| json!({"name": "app", "containerID": format!("{run:012}"), "state": {"running": {}}});
        let pod = json!({"status": {"containerStatuses": runs.iter().map(status).collect::<Vec<_>>()}});
        self.set_pod(Arc::new(serde_json::from_value(pod).unwrap()), false);
    }
}
