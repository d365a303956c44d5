//! The curves of an incident: the container's last minutes, its whole life, and the pod's other containers.

use std::ops::Range;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use podmonitor_analysis::kernel::{PodRuns, Run, mean_cpu};
use podmonitor_api::incident::{Curve, CurveSpan, LONGEST_TIMELINE, MOST_CURVES, Series};
use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading};

use super::death::Death;

pub const RECENT_SECONDS: i64 = 300;
const LIFE_STEPS: i64 = 90;
const NEIGHBOUR_STEP: u32 = 10;

#[derive(Debug, Default)]
pub struct Timeline {
    pub curves: Vec<Curve>,
    pub peak: Option<Bytes>,
}

pub fn of(runs: &PodRuns<'_>, death: &Death) -> Timeline {
    let runs = runs.iter().flat_map(|(name, runs)| runs.iter().map(move |run| (*name, *run)));
    let Some((_, mut own)) = runs.clone().find(|(_, run)| run.readings[0].run == death.run) else {
        return Timeline::default();
    };
    if death.kill.is_some() {
        own.readings = &own.readings[..own.readings.partition_point(|it| it.time() <= death.time).max(1)];
    }
    let life = seconds(own);
    let others: Vec<_> = runs
        .filter(|(name, run)| *name != death.container && seconds(*run).contains(&(life.end - 2)))
        .collect();
    let peak = own.window_needs().flatten().max().map(Bytes);
    // A container of many gigabytes has long numbers, and so fewer of them.
    let mut attempts = [RECENT_SECONDS, 200, 100, 30].into_iter().map(|length| {
        let recent = life.start.max(life.end - length)..life.end;
        let mut curves = vec![curve(&death.container, own, CurveSpan::Recent, recent.clone(), 1)];
        if life.start < recent.start {
            let step = u32::try_from((life.end - life.start) / LIFE_STEPS + 1).unwrap_or(u32::MAX);
            curves.push(curve(&death.container, own, CurveSpan::Life, life.clone(), step));
        }
        let room = MOST_CURVES - curves.len();
        curves.extend(neighbours(&others, &recent).into_iter().take(room));
        curves
    });
    let curves = attempts.find(|curves| curves.iter().map(Curve::size).sum::<usize>() <= LONGEST_TIMELINE);
    Timeline { curves: curves.unwrap_or_default(), peak }
}

fn seconds(run: Run<'_>) -> Range<i64> {
    run.readings[0].time().as_second()..run.readings[run.readings.len() - 1].time().as_second() + 1
}

/// The one that held most comes first.
fn neighbours(others: &[(&str, Run<'_>)], recent: &Range<i64>) -> Vec<Curve> {
    let brief = |(name, run): &(&str, Run<'_>)| Curve {
        cache_ki: None,
        throttled_percent: None,
        ..curve(name, *run, CurveSpan::Recent, recent.clone(), NEIGHBOUR_STEP)
    };
    let mut curves: Vec<_> = others.iter().map(brief).collect();
    curves.sort_by_key(|curve| std::cmp::Reverse(curve.memory_ki.values().max()));
    curves
}

/// Memory is the highest in each step. A step without a reading has nothing.
fn curve(container: &str, run: Run<'_>, span: CurveSpan, seconds: Range<i64>, step: u32) -> Curve {
    let needs: Vec<_> = run.window_needs().collect();
    let index = |second| run.readings.partition_point(|it| it.time().as_second() < second);
    let steps =
        || seconds.clone().step_by(step as usize).map(|from| index(from)..index(from + i64::from(step)));
    let unless_zero = |value: &dyn Fn(&[KernelReading]) -> Option<u64>| {
        let series: Series = steps().map(|step| value(&run.readings[step])).collect();
        Some(series).filter(|it| it.values().any(|value| value > Some(0)))
    };
    let files = |it: &KernelReading| it.get(Field::Shmem).map(|_| run.files(it));
    let throttled =
        |all: &[_]| (Field::ThrottledPeriods.sum(all)? * 100).checked_div(Field::Periods.sum(all)?);
    // The summary of a life has only memory.
    let is_recent = span == CurveSpan::Recent;
    Curve {
        container: container.to_owned(),
        span,
        start: Time(Timestamp::from_second(seconds.start).unwrap_or_default()),
        step_seconds: step,
        memory_ki: steps().map(|step| Some(needs[step].iter().flatten().max()? >> 10)).collect(),
        files_ki: unless_zero(&|all| Some(all.iter().filter_map(files).max()? >> 10)),
        cache_ki: unless_zero(&|all| Some(Field::Cache.highest(all)? >> 10)),
        cpu_millicores: unless_zero(&|all| Some(mean_cpu(all)?.div_ceil(1_000_000))).filter(|_| is_recent),
        throttled_percent: unless_zero(&throttled).filter(|_| is_recent),
    }
}
