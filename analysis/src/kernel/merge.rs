//! Merges the calm stretches of a long recording, so that a report on millions of readings takes little memory.
//!
//! Invariants:
//! - Readings near a start, an end or a kill stay as they are, so no cause changes.
//! - A merged reading spans about 15 s of one run, and never a hole or the edge of a report's span.
//! - It keeps the highest need and each field's highest value or sum, so peaks and totals stay exact.

use std::num::NonZeroU32;

use podmonitor_recording::kernel::{Field, KernelReading, Merged};

use super::need::{PAGE, Run};
use super::runs::{is_same_run, runs};
use crate::readings::{STEP, Span};

/// As much as an incident keeps of the time before a death.
const KEPT_BEFORE_MILLIS: i64 = 300_000;
const KEPT_AFTER_MILLIS: i64 = 60_000;
/// Needs are worked out for this many readings at a time.
const BLOCK: usize = 4096;
/// A spike depends on the 2 s around it, which have no more readings than this.
const CONTEXT: usize = 32;
const SUMS: [Field; 6] = [
    Field::Window,
    Field::Periods,
    Field::ThrottledPeriods,
    Field::OomKills,
    Field::CpuStall,
    Field::MemoryStall,
];

/// `readings` are those of one container, as [`super::sort_by_run`] leaves them. `spans` are all that will be reported on.
pub fn merge(readings: impl Iterator<Item = KernelReading> + Clone, spans: &[Span]) -> Vec<KernelReading> {
    let moments = notable_moments(readings.clone());
    let edges = spans.iter().flat_map(|span| [span.since, span.until]).flatten();
    let edges: Vec<_> = edges.map(jiff::Timestamp::as_nanosecond).collect();
    let side =
        |it: &KernelReading| edges.iter().filter(|edge| **edge <= i128::from(it.millis) * 1_000_000).count();
    let is_calm = |it: &KernelReading| {
        let next = moments.get(moments.partition_point(|moment| *moment < it.millis - KEPT_AFTER_MILLIS));
        it.merged.is_some() && next.is_none_or(|moment| *moment > it.millis + KEPT_BEFORE_MILLIS)
    };
    let (mut merged, mut group) = (Vec::new(), Vec::<KernelReading>::new());
    for_each_with_need(readings, |reading| {
        let joins = |(first, last): (&KernelReading, &KernelReading)| {
            u128::from(last.millis.abs_diff(first.start_millis())) < STEP.as_millis()
                && reading.start_millis().abs_diff(last.millis) <= 1000
                && reading.get(Field::Leftover) == last.get(Field::Leftover)
                && side(&reading) == side(last)
        };
        let is_calm = is_calm(&reading);
        if !(is_calm && group.first().zip(group.last()).is_some_and(joins)) {
            merged.extend(combine(&group));
            group.clear();
        }
        if is_calm { &mut group } else { &mut merged }.push(reading);
    });
    merged.extend(combine(&group));
    merged.shrink_to_fit();
    merged
}

/// The times of the kills, and of each run's first and last reading, in ascending order.
fn notable_moments(readings: impl Iterator<Item = KernelReading>) -> Vec<i64> {
    let (mut moments, mut last) = (Vec::new(), None::<KernelReading>);
    for reading in readings {
        if reading.has_kill() || last.as_ref().is_none_or(|last| !is_same_run(last, &reading, &[])) {
            moments.extend(last.map(|last| last.millis).into_iter().chain([reading.millis]));
        }
        last = Some(reading);
    }
    moments.extend(last.map(|last| last.millis));
    moments.sort_unstable();
    moments
}

/// Gives each reading its need while its neighbours are still there to work that out. A run's first reading gets none,
/// since only the events tell whether its high-water mark counts.
fn for_each_with_need(
    mut readings: impl Iterator<Item = KernelReading>,
    mut each: impl FnMut(KernelReading),
) {
    let (mut block, mut done) = (Vec::with_capacity(BLOCK), 0);
    loop {
        block.extend(readings.by_ref().take(BLOCK - block.len()));
        let is_last = block.len() < BLOCK;
        let end = if is_last { block.len() } else { BLOCK - CONTEXT };
        runs(&block, &[], false).into_iter().flat_map(with_needs).take(end).skip(done).for_each(&mut each);
        if is_last {
            return;
        }
        block.drain(..end - CONTEXT);
        done = CONTEXT;
    }
}

fn with_needs(run: Run<'_>) -> impl Iterator<Item = KernelReading> {
    let pages = |bytes: Option<u64>| u32::try_from(bytes? / PAGE).ok();
    run.readings.iter().zip(run.needs(false)).enumerate().map(move |(index, (reading, need))| {
        let is_whole = index > 0 && reading.get(Field::Cpu).and(reading.window()).is_some();
        let known = pages(run.level(reading)).zip(pages(need)).filter(|_| is_whole);
        let mut reading = *reading;
        reading.merged = known.map(|(level, need)| Merged { readings: NonZeroU32::MIN, level, need });
        reading
    })
}

fn combine(group: &[KernelReading]) -> Option<KernelReading> {
    let mut all = *group.last()?;
    for field in Field::ALL {
        all.set(field, if SUMS.contains(&field) { field.sum(group) } else { field.highest(group) });
    }
    all.set(Field::Cpu, mean_cpu(group));
    all.merged = group.iter().filter_map(|it| it.merged).reduce(|a, b| Merged {
        readings: a.readings.saturating_add(b.readings.get()),
        level: a.level.max(b.level),
        need: a.need.max(b.need),
    });
    Some(all)
}

/// In nanocores, over the windows in which it is known.
pub fn mean_cpu(readings: &[KernelReading]) -> Option<u64> {
    let known = || readings.iter().filter_map(|it| it.get(Field::Cpu).zip(it.get(Field::Window)));
    let used: u128 = known().map(|(cpu, window)| u128::from(cpu) * u128::from(window)).sum();
    used.checked_div(known().map(|(_, window)| u128::from(window)).sum())?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use podmonitor_recording::kernel::{RunEnd, RunId};

    use super::*;
    use crate::{Key, Recording, Report};

    const START: i64 = 1_800_000_000_000;

    /// Two runs with spikes, a cache that comes and goes, holes and killed children.
    fn simulated(seed: u64) -> Vec<KernelReading> {
        let (mut random, mut readings) = (fastrand::Rng::with_seed(seed), Vec::new());
        for (run, seconds) in [("aaaaaaaaaaaa", 0..9000), ("bbbbbbbbbbbb", 9010..20_000)] {
            let (mut mark, mut cache) = (0, 0);
            for second in seconds.filter(|second| second % 3000 < 2950) {
                cache = if random.u16(..400) == 0 { 0 } else { cache + random.u64(..50) };
                let (heap, files) = (random.u64(9000..12_000), random.u64(..500));
                let spike = if random.u16(..900) == 0 { random.u64(..90_000) } else { 0 };
                mark = u64::max(mark, heap + files + cache + spike);
                let reading = KernelReading::new(START + second * 1000, RunId::parse(run))
                    .with(Field::Anon, heap * PAGE)
                    .with(Field::Shmem, files * PAGE)
                    .with(Field::Cache, cache * PAGE)
                    .with(Field::Peak, mark * PAGE)
                    .with(Field::Window, 1000)
                    .with(Field::Cpu, random.u64(..900_000_000))
                    .with(Field::Periods, 10)
                    .with(Field::ThrottledPeriods, random.u64(..3))
                    .with(Field::OomKills, u64::from(random.u16(..5000) == 0));
                readings.push(reading);
            }
            readings.last_mut().unwrap().end = Some(RunEnd::Read);
        }
        readings
    }

    /// The figures that must not change, and the CPU seconds, which are rounded.
    fn figures(readings: Vec<KernelReading>, span: Span) -> (String, f64) {
        let recording = Recording { kernel: [(Key::default(), readings)].into(), ..Recording::default() };
        let report = Report::new(String::new(), &recording, span, &[]);
        let (container, it) = (&report.containers[0], report.containers[0].kernel.as_ref().unwrap());
        let peaks =
            [it.peak_bytes, it.highest_reading_bytes, it.high_water_bytes, it.heap_bytes, it.cache_bytes];
        let causes: Vec<_> = container.endings().map(|end| (end.time, end.cause())).collect();
        let highest = container.best_usage().memory.unwrap().max;
        (format!("{:?}", (peaks, highest, it.readings, it.throttling, causes)), it.cpu_seconds.unwrap())
    }

    #[test]
    fn merging_changes_no_peak_no_total_and_no_cause() {
        let at = |second: i64| Timestamp::from_millisecond(START + second * 1000).ok();
        let spans = [Span::default(), Span { since: at(4007), until: at(15_004) }];
        for seed in 0..10 {
            let readings = simulated(seed);
            let merged = merge(readings.iter().copied(), &spans);
            assert!(merged.len() < readings.len() / 3, "{} are left", merged.len());
            for span in spans {
                let (exact, found) = (figures(readings.clone(), span), figures(merged.clone(), span));
                assert_eq!(exact.0, found.0, "seed {seed}");
                assert!((exact.1 - found.1).abs() < 0.05, "{exact:?}, {found:?}");
            }
        }
    }
}
