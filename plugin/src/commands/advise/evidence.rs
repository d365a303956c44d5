//! What each workload used: from the agent's profiles, or where there are none, from the monitors' recordings.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_analysis::advice::{Factors, Profiled};
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::kernel::Throttling;
use podmonitor_analysis::metric::{Metric, whole};
use podmonitor_analysis::resources::ContainerResources;
use podmonitor_analysis::sizing::Seen;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Report, Span, WorkloadName};
use podmonitor_api::StoredMonitor;
use podmonitor_api::profile::{ContainerProfile, KEPT_DAYS, StoredProfile};
use podmonitor_client::explain;
use podmonitor_recording::Bytes;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::list::Scope;
use crate::load;

/// Each agent looks for growth when it writes, which is every half hour.
const STILL_GROWING: Duration = Duration::from_mins(40);
const NO_PROFILES: &str = "The node agent writes a profile within 2 minutes of a workload's start. If it is not installed, \
    add it with `kubectl apply -k deploy/agent`, or Helm's `--set agent.enabled=true`.";
const FROM_RECORDINGS: &str = "There is no profile, so this is from the monitors' recordings. Samples miss spikes, and so \
    never lower a limit.";

pub struct Evidence {
    pub workloads: BTreeMap<WorkloadName, Used>,
    pub notes: Vec<String>,
    /// From the first to the last time that any of them was seen.
    pub span: Option<(Timestamp, Timestamp)>,
}

/// By container.
pub enum Used {
    Profiled(BTreeMap<String, Profiled>),
    Recorded(BTreeMap<String, Seen>),
}

impl Used {
    pub fn containers(&self) -> Vec<&str> {
        match self {
            Self::Profiled(all) => all.keys().map(String::as_str).collect(),
            Self::Recorded(all) => all.keys().map(String::as_str).collect(),
        }
    }

    pub fn seen(&self, container: &str, present: &ContainerResources, factors: Factors) -> Option<Seen> {
        match self {
            Self::Recorded(all) => all.get(container).cloned(),
            Self::Profiled(all) => all.get(container).map(|it| Seen {
                advice: it.advice(present, factors),
                seconds: it.seconds_seen,
                completed_runs: it.completed_runs,
                peak: it.peak,
            }),
        }
    }
}

impl Evidence {
    pub fn read(
        scope: &Scope<'_>,
        is_wanted: impl Fn(&WorkloadName) -> bool,
        since: Option<Timestamp>,
        factors: Factors,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (mut workloads, mut damaged, mut too_old) = (BTreeMap::new(), Vec::new(), false);
        let mut times = Vec::new();
        scope.list(("lsalab.nthu/v1", "usageprofiles"), |StoredProfile { metadata, spec }| {
            let [namespace, name] = [metadata.namespace, metadata.name].map(Option::unwrap_or_default);
            let Ok(spec) = spec else { return damaged.push(format!("{namespace}/{name}")) };
            let name = WorkloadName {
                namespace,
                name: printable(&spec.workload.name),
                kind: Some(printable(&spec.workload.kind)),
            };
            if is_wanted(&name) {
                times.extend(spec.containers.iter().flat_map(|it| [it.first_seen, it.last_seen]));
                let each = spec
                    .containers
                    .into_iter()
                    .filter_map(|it| Some((printable(&it.name), profiled(it, since, factors)?)));
                let containers: BTreeMap<_, _> = each.collect();
                too_old |= containers.is_empty();
                workloads.extend((!containers.is_empty()).then_some((name, Used::Profiled(containers))));
            }
        })?;
        warnings.extend(damaged.first().map(|first| {
            format!(
                "left out {}, such as {first}; the agent starts each anew",
                count(damaged.len(), "damaged profile")
            )
        }));
        let mut notes = Vec::new();
        if workloads.is_empty() && too_old {
            notes.push("Every profile is from before --since.".to_owned());
        } else if workloads.is_empty() {
            workloads = recorded(scope, since, factors, &mut times, warnings)?;
            workloads.retain(|name, _| is_wanted(name));
            notes.extend(
                (!workloads.is_empty())
                    .then_some(FROM_RECORDINGS)
                    .into_iter()
                    .chain([NO_PROFILES])
                    .map(str::to_owned),
            );
        }
        // A profile remembers when it began, but keeps only its last days.
        let last = times.iter().copied().max();
        let oldest_kept =
            last.and_then(|last| last.checked_sub(Duration::from_hours(24 * u64::from(KEPT_DAYS))).ok());
        let first = times.into_iter().min().max(since).max(oldest_kept);
        Ok(Self { workloads, notes, span: first.zip(last) })
    }
}

fn profiled(mut profile: ContainerProfile, since: Option<Timestamp>, factors: Factors) -> Option<Profiled> {
    profile.days.retain(|day| Some(day.date) >= since.map(|time| Offset::UTC.to_datetime(time).date()));
    let (total, seconds_seen) = (profile.total(), profile.seconds_seen());
    // What was mended some days ago must not count as trouble for two weeks.
    let newest = profile.days.iter().map(|day| day.date).max()?;
    profile.days.retain(|day| day.date >= newest.yesterday().unwrap_or(newest));
    let recent = profile.total();
    let kills = total.kills.iter().map(|(cause, limit)| {
        let cause = serde_json::from_value(cause.as_str().into()).unwrap_or(Cause::OutOfMemory);
        (cause, (*limit > 0).then_some(Bytes(*limit)))
    });
    Some(Profiled {
        seconds_seen,
        completed_runs: total.runs,
        cpu: total.cpu.percentile(factors.cpu_percentile),
        throttling: Throttling::counted(
            Some(recent.periods),
            Some(recent.throttled),
            recent.seconds.saturating_mul(1000),
        ),
        peak: total.peak.map(Bytes),
        mark: total.mark.map(Bytes),
        leak_per_hour: total.leak.map(Bytes),
        kills: kills.collect(),
        has_failed: recent.failed == Some(true) || !recent.kills.is_empty(),
        has_missed_start: recent.missed_start == Some(true),
        is_growing: profile.last_growing.is_some_and(|time| elapsed(time, profile.last_seen) < STILL_GROWING),
    })
}

fn recorded(
    scope: &Scope<'_>,
    since: Option<Timestamp>,
    factors: Factors,
    times: &mut Vec<Timestamp>,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<WorkloadName, Used>> {
    let (mut monitors, mut workloads) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    let listed = scope.try_list(("lsalab.nthu/v1", "podmonitors"), |monitor: StoredMonitor| {
        if monitor.status.recording_id.is_some() {
            monitors.entry(monitor.namespace().to_owned()).or_default().push(monitor.name().to_owned());
        }
    })?;
    warnings.extend(
        listed
            .err()
            .map(|error| format!("no recording was used: cannot list podmonitors: {}", explain(&error))),
    );
    for (namespace, names) in monitors {
        let mut recording = load::monitors(&scope.cluster.in_namespace(&namespace), &names)?;
        // One rule holds for all rows, and the note says which. `report` has the advice from kernel readings.
        recording.kernel.clear();
        warnings.extend(recording.warnings.iter().cloned());
        let report =
            Report::with_factors(String::new(), &recording, Span { since, until: None }, &[], factors);
        times.extend(report.from.into_iter().chain(report.to));
        for workload in report.workloads.iter().filter(|it| it.name.kind.is_some()) {
            let seen = |(name, advice): (&String, _)| {
                let own = report.containers.iter().filter(|it| {
                    it.key.namespace == workload.name.namespace
                        && workload.pods.contains(&it.key.pod)
                        && it.key.container == *name
                });
                (name.clone(), Seen { advice: Clone::clone(advice), ..history(own) })
            };
            workloads
                .insert(workload.name.clone(), Used::Recorded(workload.advice.iter().map(seen).collect()));
        }
    }
    Ok(workloads)
}

/// Of one container in all pods of a workload.
fn history<'a>(replicas: impl Iterator<Item = &'a podmonitor_analysis::Container<'a>> + Clone) -> Seen {
    let times = replicas
        .clone()
        .flat_map(|it| it.curve().0.first().into_iter().chain(it.curve().0.last()))
        .map(|point| point.time);
    let span = times.clone().min().zip(times.max()).map_or(0, |(first, last)| elapsed(first, last).as_secs());
    let ends = replicas.clone().flat_map(|it| &it.terminations);
    Seen {
        seconds: span.min(whole(replicas.clone().map(|it| it.curve().1.covered_seconds).sum())),
        completed_runs: ends.filter(|end| end.cause().is_none()).count() as u64,
        peak: replicas
            .filter_map(|it| it.best_usage().of(Metric::Memory))
            .map(|memory| Bytes(memory.max))
            .max(),
        ..Seen::default()
    }
}
