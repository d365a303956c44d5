//! The containers of a recording, as sizing takes them: those of one name are replicas, and share a template.

use std::collections::BTreeMap;

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;

use crate::cause::Cause;
use crate::cause::Ending;
use crate::kernel::{Throttling, Trend};
use crate::readings::growth::Growth;
use crate::readings::metric::whole;
use crate::readings::percentile::Distribution;
use crate::readings::resources::ContainerResources;
use crate::sizing::{self, Cpu, Doubt, History, Kill, Memory, Seen, Values};
use crate::usage::container::Container;
use crate::usage::kernel::KernelUsage;

/// What one container of one pod used.
pub fn history(container: &Container<'_>, cpu_percentile: u8) -> History {
    let (points, coverage) = container.curve();
    let is_whole = container.kernel_in_use().is_none_or(|kernel| kernel.is_whole);
    let completed = container.terminations.iter().filter(|end| is_whole && end.diagnosis.is_none());
    let seen = Seen {
        source: container.source(),
        span: points.first().zip(points.last()).map(|(first, last)| (first.time, last.time)),
        seconds: whole(coverage.covered_seconds),
        completed_runs: completed.count() as u64,
        samples: container.usage.samples,
    };
    let means = coverage.means(points).map(|mean| (mean.cpu.0, mean.window().unwrap_or_default()));
    let level = means.collect::<Distribution>().percentile(cpu_percentile.into());
    let counted = container.kernel_in_use().map_or_else(Throttling::default, |kernel| kernel.throttling);
    let cpu = Cpu { level, throttling: container.best_usage().cpu_at_limit.then_some(counted) };
    History { seen, cpu, memory: memory(container) }
}

fn memory(container: &Container<'_>) -> Memory {
    let kernel = container.kernel_in_use();
    let highest = container.best_usage().memory.map(|memory| Bytes(memory.max));
    let limit = container.timeline.latest.limits.memory;
    let trend = match kernel {
        Some(kernel) => kernel.live_run.map_or(Trend::Level, |run| Trend::of(run, limit)),
        None if limit.or(highest).is_some_and(|scale| is_growing(container, scale)) => Trend::Growing,
        None => Trend::Level,
    };
    let kills: Vec<_> = container.endings().filter_map(kill).collect();
    let leaks = container.endings().filter_map(Ending::leak_per_hour);
    Memory {
        peak: kernel.and_then(|kernel| kernel.peak_bytes).or(highest),
        mark: kernel.and_then(|kernel| kernel.high_water_bytes),
        doubt: doubt(container, kernel).filter(|_| highest.is_some() || container.endings().next().is_some()),
        is_growing: trend != Trend::Level,
        leak_per_hour: leaks.chain(trend.leak_per_hour()).max(),
        kills,
        pod: None,
    }
}

/// By the samples of the run that was still going at the last one.
fn is_growing(container: &Container<'_>, scale: Bytes) -> bool {
    let last_start = container.terminations.last().map(|end| end.time).max(container.timeline.last_pod_start);
    let first = container.points.partition_point(|point| Some(point.time) <= last_start);
    Growth::find(&container.points[first..], scale).is_some()
}

fn kill(ending: &Ending) -> Option<Kill> {
    let evidence = ending.memory_kill()?;
    let is_leak = evidence.growth.is_some();
    Some(Kill { cause: ending.cause()?, limit: ending.memory_limit_bytes, is_leak, evidence })
}

fn doubt(container: &Container<'_>, kernel: Option<&KernelUsage<'_>>) -> Option<Doubt> {
    let causes = || container.endings().filter_map(Ending::cause);
    let doubts = [
        (causes().any(|cause| cause == Cause::Unknown), Doubt::UnexplainedEnd),
        (kernel.is_none(), Doubt::OnlySamples),
        (kernel.is_some_and(|it| it.unread_until.is_some()), Doubt::ReadingsEndEarly),
        (kernel.is_some_and(|it| it.has_missed_end), Doubt::MissedEnd),
        (kernel.is_some_and(|it| it.is_partial && it.high_water_bytes.is_none()), Doubt::MissedStart),
        (causes().any(|cause| cause != Cause::Stopped), Doubt::Failed),
        (container.timeline.resource_changes.is_empty(), Doubt::EndsUnknown),
    ];
    doubts.into_iter().find(|(applies, _)| *applies).map(|(_, doubt)| doubt)
}

/// It leaves out the containers that are gone. A recording shows none of a workload's constraints.
pub fn workload(containers: &[&Container<'_>]) -> sizing::Workload {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for container in containers.iter().filter(|it| !it.gone) {
        by_name.entry(&container.key.container).or_default().push(*container);
    }
    let name = containers.first().map(|it| it.timeline.workload.clone()).unwrap_or_default();
    let mut workload =
        sizing::Workload { is_batch: name.object.is_batch(), name, ..sizing::Workload::default() };
    for (name, replicas) in by_name {
        let ContainerResources { requests, limits, pod_limits } = present(&replicas).unwrap_or_default();
        let histories: Vec<_> = replicas.iter().map(|it| (it.key.pod.as_str(), &it.advice.history)).collect();
        workload.containers.push(sizing::Container {
            name: name.clone(),
            role: replicas[0].role,
            declared: Values { requests, limits },
            present: Values { requests, limits },
            is_injected: replicas[0].role == Some(Role::Ephemeral),
            sized_by: None,
            history: History::of_replicas(&histories),
        });
        workload.pod.limits = pod_limits;
        workload.replicas =
            workload.replicas.max(replicas.iter().filter(|it| !it.timeline.pod_has_ended).count() as u64);
    }
    workload.containers.sort_by_key(|it| it.role.is_none());
    workload
}

/// What the template most likely says now: what the newest pod has, of those that run if any does. Among pods that are
/// as new, the highest memory limit is taken, so that the advice lowers no pod's.
fn present(replicas: &[&Container<'_>]) -> Option<ContainerResources> {
    let known = replicas.iter().filter_map(|it| Some((recorded_resources(it)?, &it.timeline)));
    let newest = known.max_by_key(|(it, pod)| {
        (!pod.pod_has_ended, pod.last_pod_start, it.limits.memory.unwrap_or(Bytes(u64::MAX)))
    });
    newest.map(|(it, _)| it)
}

fn recorded_resources(container: &Container<'_>) -> Option<ContainerResources> {
    if !container.timeline.resource_changes.is_empty() {
        return Some(container.timeline.latest);
    }
    let mut resources = ContainerResources::default();
    resources.limits.memory = Some(container.terminations.last()?.memory_limit_bytes?);
    Some(resources)
}
