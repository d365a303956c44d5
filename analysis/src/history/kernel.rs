//! Finds a container's kernel readings, and the kills in them that it outlived.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::event::Termination;
use podmonitor_recording::kernel::{Field, KernelReading};

use super::pods::PodEvents;
use crate::cause::FATAL_MILLIS;
use crate::kernel::{self, KernelRun};
use crate::recording::Recording;
use crate::series::Key;

/// The runs of each container of one pod, by the container's name.
pub type PodRuns<'a> = BTreeMap<&'a str, Vec<KernelRun<'a>>>;

/// `key` is that of any of its containers.
pub fn of_pod<'a>(key: &Key, pod: &PodEvents<'_>, recording: &'a Recording) -> PodRuns<'a> {
    let keys = recording.kernel.range(key.sibling("")..).map(|(key, _)| key);
    let keys = keys.take_while(|it| it.namespace == key.namespace && it.pod == key.pod);
    keys.map(|key| (key.container.as_str(), runs(key, pod, recording))).collect()
}

fn runs<'a>(key: &Key, pod: &PodEvents<'_>, recording: &'a Recording) -> Vec<KernelRun<'a>> {
    let Some(readings) = recording.kernel.get(key) else { return Vec::new() };
    let container = pod.containers.get(&key.container);
    let steps = container.iter().flat_map(|container| &container.steps);
    let starts: Vec<Timestamp> = steps.filter(|step| step.end.is_none()).map(|step| step.time).collect();
    // Files that nobody holds must not raise the limit of a sidecar that has nothing to do with them.
    let counts_leftover = pod.containers.len() <= 1
        || container.and_then(|it| it.description).is_some_and(|it| !it.memory_volumes.is_empty())
        || readings.iter().any(|reading| reading.get(Field::Shmem) >= Some(1 << 20));
    let mut runs = kernel::runs(readings, &starts, counts_leftover);
    runs.retain(|it| pod.span.contains(it.run.readings[0].time()));
    runs
}

/// The indices of the readings that count a kill which did not end the run. `end` is when the run ended.
pub fn survived_kills(readings: &[KernelReading], end: Option<Timestamp>) -> impl Iterator<Item = usize> {
    let last = readings.last().filter(|last| last.end.is_some());
    // A kill at the very end of a recording must count too, though its outcome is not known yet.
    let alive_until = end.map(Timestamp::as_millisecond).or(last.map(|last| last.millis)).unwrap_or(i64::MAX);
    let is_survived =
        move |it: &KernelReading| it.has_kill() && it.end.is_none() && it.millis + FATAL_MILLIS < alive_until;
    (0..readings.len()).filter(move |index| is_survived(&readings[*index]))
}

/// The run that was going at `time`, or had only just ended.
pub fn run_at<'a>(runs: &[KernelRun<'a>], time: Timestamp) -> Option<KernelRun<'a>> {
    let millis = time.as_millisecond();
    runs.iter()
        .rfind(|it| it.run.readings[0].start_millis() <= millis + 1000)
        .filter(|it| it.last().millis + FATAL_MILLIS >= millis)
        .copied()
}

/// A runtime calls a run `OOMKilled` if any of its processes ever was. This is the end without that reason.
pub fn without_oom_reason(end: &Termination) -> Termination {
    Termination { reason: if end.exit_code == 0 { "Completed" } else { "Error" }.to_owned(), ..end.clone() }
}
