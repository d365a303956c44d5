//! The containers of a recording, as sizing takes them: those of one name are replicas, and share a template.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::profile::{InForce, Version};
use podmonitor_recording::time::elapsed;

use crate::cause::{Cause, Ending};
use crate::kernel::{Throttling, Trend};
use crate::readings::{ContainerResources, Distribution, Growth, Pair, Point, START_UP, Values, whole};
use crate::sizing::{self, Cpu, Doubt, History, Kill, Memory, Past, Seen};
use crate::usage::Container;

/// What one container of one pod used.
pub fn history(container: &Container<'_>, cpu_percentile: u8) -> History {
    let (points, coverage) = container.curve();
    let is_whole = container.kernel_in_use().is_none_or(|kernel| kernel.is_whole);
    let completed = container.terminations.iter().filter(|end| is_whole && end.diagnosis.is_none());
    let seen = Seen {
        source: container.source(),
        span: points.first().zip(points.last()).map(|(first, last)| (first.time, last.time)),
        seconds: whole(coverage.covered_seconds),
        pod_seconds: whole(coverage.covered_seconds),
        completed_runs: completed.count() as u64,
        samples: container.usage.samples,
    };
    let mut means: Vec<_> = coverage.means(points).collect();
    let is_service = !container.timeline.workload.object.is_batch()
        && container.role != Some(Role::Init)
        && seen.completed_runs == 0;
    if let Some(kernel) = container.kernel_in_use().filter(|_| is_service) {
        let is_of_start = |mean: &Point| {
            let started = &kernel.starts[..kernel.starts.partition_point(|start| *start <= mean.time)];
            started
                .last()
                .is_some_and(|start| elapsed(*start, mean.time) < START_UP && mean.window() < Some(START_UP))
        };
        means.retain(|mean| !is_of_start(mean));
    }
    let weighted = means.iter().map(|mean| (mean.cpu.0, mean.window().unwrap_or_default()));
    let level = weighted.collect::<Distribution>().percentile(cpu_percentile.into());
    let counted = container.kernel_in_use().map_or_else(Throttling::default, |kernel| kernel.throttling);
    let throttling = container.best_usage().cpu_at_limit.then_some(counted);
    let version = |(id, (first_seen, last_seen))| Version {
        id,
        first_seen,
        last_seen,
        seconds: seen.seconds,
        runs: seen.completed_runs,
        ..Version::default()
    };
    History {
        seen,
        cpu: Cpu { level, throttling, ..Cpu::default() },
        memory: memory(container),
        program: None,
        past: Arc::new(Past::of_points(points, &means, cpu_percentile)),
        // Of a version, a recording has only the image.
        versions: container.timeline.image.clone().zip(seen.span).map(version).into_iter().collect(),
        resources: resources(container, seen.span.map(|(_, to)| to)),
    }
}

fn resources(container: &Container<'_>, last_read: Option<Timestamp>) -> Vec<InForce> {
    let changes = &container.timeline.resource_changes;
    let in_force = changes.iter().enumerate().map(|(index, (from, resources))| {
        let until = changes.get(index + 1).map(|(next, _)| *next);
        let is_then =
            |end: &&Ending| (index == 0 || end.time >= *from) && until.is_none_or(|until| end.time < until);
        let deaths = container.endings().filter(is_then).filter_map(|end| Some((end.time, end.cause()?)));
        let (died, cause) = deaths.filter(|(_, cause)| cause.may_be_of_resources()).max().unzip();
        let last_seen = until.or(last_read.max(died)).unwrap_or(*from);
        InForce { died, cause: cause.map(|it| it.to_string()), ..resources.own.in_force(*from, last_seen) }
    });
    in_force.collect()
}

fn memory(container: &Container<'_>) -> Memory {
    let kernel = container.kernel_in_use();
    let highest = container.highest();
    let limit = container.timeline.latest.own.memory.limit.map(Bytes);
    let trend = kernel
        .and_then(|kernel| kernel.live_run)
        .map(|run| Trend::of(run, limit, container.timeline.program.as_ref()))
        .unwrap_or_default();
    let scale_of_samples = limit.or(highest).filter(|_| kernel.is_none());
    let leaks = container.endings().filter_map(Ending::leak_per_hour);
    Memory {
        peak: kernel.and_then(|kernel| kernel.peak_bytes).or(highest),
        mark: kernel.and_then(|kernel| kernel.high_water_bytes),
        working_set: kernel
            .into_iter()
            .flat_map(|it| &it.runs)
            .filter_map(|run| run.working_set_with_cache())
            .max()
            .map(Bytes),
        doubt: doubt(container).filter(|_| highest.is_some() || container.endings().next().is_some()),
        is_growing: trend.is_growing || scale_of_samples.is_some_and(|scale| is_growing(container, scale)),
        leak_per_hour: leaks.chain(trend.leak_per_hour).max(),
        level: trend.level,
        kills: container.endings().filter_map(kill).collect(),
        rescues: None,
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

fn doubt(container: &Container<'_>) -> Option<Doubt> {
    let causes = || container.endings().filter_map(Ending::cause);
    (causes().contains(&Cause::Unknown).then_some(Doubt::Failed { is_unexplained: true }))
        .or(container.kernel_in_use().map_or(Some(Doubt::OnlySamples), |kernel| kernel.doubt))
        .or(causes().any(|it| it != Cause::Stopped).then_some(Doubt::Failed { is_unexplained: false }))
        .or(container.timeline.resource_changes.is_empty().then_some(Doubt::EndsUnknown))
}

/// It leaves out the containers that are gone. A recording shows none of a workload's constraints.
pub fn workload(containers: &[&Container<'_>]) -> sizing::Workload {
    let by_name = containers.iter().copied().filter(|it| !it.gone).into_group_map_by(|it| &it.key.container);
    let mut workload =
        sizing::Workload::new(containers.first().map(|it| it.timeline.workload.clone()).unwrap_or_default());
    for (name, replicas) in BTreeMap::from_iter(by_name) {
        let ContainerResources { own, pod_limits } = present(&replicas).unwrap_or_default();
        let histories: Vec<_> =
            replicas.iter().map(|it| (it.key.pod.as_str(), &it.advice.container.history)).collect();
        let newest = replicas.iter().map(|it| &it.timeline).max_by_key(|it| it.last_pod_start);
        workload.containers.push(sizing::Container {
            name: name.clone(),
            role: replicas[0].role,
            declared: own,
            present: own,
            is_injected: replicas[0].role == Some(Role::Ephemeral),
            program_by_spec: newest.and_then(|it| it.program.clone()),
            version: newest.and_then(|it| it.image.clone()),
            reads_limit: false,
            history: History::of_replicas(&histories),
        });
        workload.pod = Values::from_fn(|metric| Pair { request: None, limit: pod_limits[metric] });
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
    let limit = |it: &ContainerResources| it.own.memory.limit.unwrap_or(u64::MAX);
    known.max_by_key(|(it, pod)| (!pod.pod_has_ended, pod.last_pod_start, limit(it))).map(|(it, _)| it)
}

fn recorded_resources(container: &Container<'_>) -> Option<ContainerResources> {
    if !container.timeline.resource_changes.is_empty() {
        return Some(container.timeline.latest);
    }
    let mut resources = ContainerResources::default();
    resources.own.memory.limit = Some(container.terminations.last()?.memory_limit_bytes?.0);
    Some(resources)
}
