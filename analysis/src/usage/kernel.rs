//! The figures of one container from its kernel readings. Where it has none, the metrics API's samples fill in.

use jiff::Timestamp;
use podmonitor_recording::kernel::{Field, KernelReading, RunEnd};
use podmonitor_recording::{Bytes, Nanocores};
use serde::Serialize;

use super::coverage::{Coverage, Gap};
use crate::kernel::{MARK_NOISE, Run, Throttling, hides_spikes};
use crate::readings::{Point, Span, float};
use crate::sizing::Doubt;
use crate::timeline::Timeline;

/// A collector writes the readings in batches, so the newest samples may be this much ahead of them.
const WRITE_LAG_MILLIS: i64 = 30_000;
/// In a run of fewer readings than this, the last second is a notable part.
const SHORT_RUN: usize = 30;

#[derive(Debug, Serialize)]
pub struct KernelUsage<'a> {
    pub readings: usize,
    /// The most that it needed, over the whole life of each run in the span.
    pub peak_bytes: Option<Bytes>,
    /// The most that it needed at the instant of any reading. Anything above that was a spike between two.
    pub highest_reading_bytes: Option<Bytes>,
    /// The kernel's mark, which includes page cache.
    pub high_water_bytes: Option<Bytes>,
    /// The highest of each part, which need not be of the same moment.
    pub heap_bytes: Option<Bytes>,
    pub files_in_memory_bytes: Option<Bytes>,
    pub cache_bytes: Option<Bytes>,
    pub cpu_seconds: Option<f64>,
    #[serde(flatten)]
    pub throttling: Throttling,
    pub cpu_stall_seconds: Option<f64>,
    pub memory_stall_seconds: Option<f64>,
    pub gaps: Vec<Gap>,
    /// The runs that have readings in the span, each cut to it.
    #[serde(skip)]
    pub runs: Vec<Run<'a>>,
    /// The CPU and the need of each reading in the span, and the samples for which there is none.
    #[serde(skip)]
    pub points: Vec<Point>,
    #[serde(skip)]
    pub coverage: Coverage,
    /// When each run began whose start was read.
    #[serde(skip)]
    pub(crate) starts: Vec<Timestamp>,
    /// The readings of a run that has not ended.
    #[serde(skip)]
    pub(crate) live_run: Option<&'a [KernelReading]>,
    /// The mean CPU and the highest need of each 15 s, which can be compared with samples.
    #[serde(skip)]
    pub(crate) means: Vec<Point>,
    /// Why the peak may not be all that it needs.
    #[serde(skip)]
    pub(crate) doubt: Option<Doubt>,
    /// Every run was read from its start to its end.
    #[serde(skip)]
    pub(crate) is_whole: bool,
    /// A short run ended before its final figures were read, so much of it is unknown.
    #[serde(skip)]
    pub(crate) has_missed_end: bool,
    /// The kills that the kernel counted.
    #[serde(skip)]
    pub(crate) kills: usize,
}

impl<'a> KernelUsage<'a> {
    /// `None` if no run has a reading in the span, or all are zero, as in the empty cgroups of a sandbox.
    pub(crate) fn new(
        mut all: Vec<&Run<'a>>,
        samples: &[Point],
        timeline: &Timeline,
        span: Span,
    ) -> Option<Self> {
        let limit = timeline.latest.own.memory.limit.map(Bytes);
        let gaps: Vec<_> = timeline.kernel_gaps.iter().map(Gap::in_kernel_readings).collect();
        let cut = |it: &Run<'a>| span.cut(it.readings, KernelReading::time);
        all.retain(|it| !cut(it).is_empty());
        let last = all.last()?.last();
        let runs: Vec<_> = all.iter().map(|it| Run { readings: cut(it), has_start: false, ..**it }).collect();
        let readings = || runs.iter().flat_map(|run| run.readings);
        let highest = |value: fn(Run<'a>, &KernelReading) -> Option<u64>| {
            runs.iter().flat_map(|run| run.readings.iter().filter_map(|it| value(*run, it))).max().map(Bytes)
        };
        let is_used = |it: &KernelReading| {
            [Field::Memory, Field::Anon, Field::Peak].iter().any(|field| it.get(*field) > Some(0))
        };
        readings().find(|it| is_used(it))?;
        let core_seconds =
            |it: &KernelReading| Some(float(it.get(Field::Cpu)?) / 1e9 * it.window()?.as_secs_f64());

        let unread: Vec<_> =
            samples.iter().filter(|sample| !is_read(&all, sample.time, last)).copied().collect();
        let mut points: Vec<_> =
            all.iter().flat_map(|it| points(it, span)).chain(unread.iter().copied()).collect();
        points.sort_by_key(|point| point.time);
        let coverage = Coverage::of_readings(&points);
        let high_water_bytes = Field::Peak.highest(all.iter().flat_map(|it| it.readings)).map(Bytes);
        let has_missed_end =
            all.iter().any(|it| it.last().end == Some(RunEnd::Missed) && it.readings.len() < SHORT_RUN);
        let is_partial = !gaps.is_empty() || all.iter().any(|it| !it.has_start);
        let needs = all.iter().flat_map(|it| it.needs(it.has_start || it.trusts_first_mark(limit)).flatten());
        Some(Self {
            readings: readings().map(KernelReading::count).sum(),
            peak_bytes: needs.map(Bytes).chain(unread.iter().map(|it| it.memory)).max(),
            highest_reading_bytes: highest(Run::level),
            high_water_bytes,
            heap_bytes: Field::Anon.highest(readings()).map(Bytes),
            files_in_memory_bytes: highest(|run, it| it.get(Field::Shmem).map(|_| run.files(it))),
            cache_bytes: Field::Cache.highest(readings()).map(Bytes),
            cpu_seconds: readings().filter_map(core_seconds).reduce(|a, b| a + b),
            throttling: Throttling::of(readings()),
            cpu_stall_seconds: Field::CpuStall.sum(readings()).map(|micros| float(micros) / 1e6),
            memory_stall_seconds: Field::MemoryStall.sum(readings()).map(|micros| float(micros) / 1e6),
            starts: all.iter().filter(|it| it.has_start).map(|it| it.readings[0].time()).collect(),
            live_run: runs.last().filter(|_| last.end.is_none()).map(|run| run.readings),
            means: coverage.means(&points).collect(),
            is_whole: !is_partial && all.iter().all(|it| it.last().end == Some(RunEnd::Read)),
            has_missed_end,
            kills: readings().filter(|it| it.has_kill()).count(),
            gaps,
            points,
            coverage,
            doubt: (unread.last().filter(|it| it.time > last.time()).map(|_| Doubt::ReadingsEndEarly))
                .or(has_missed_end.then_some(Doubt::MissedEnd))
                .or((is_partial && high_water_bytes.is_none()).then_some(Doubt::MissedStart)),
            runs,
        })
    }

    /// The high-water mark, if page cache may account for it. A spike below the mark would then not show.
    pub fn mark_above_need(&self) -> Option<Bytes> {
        self.high_water_bytes.filter(|mark| self.peak_bytes.is_some_and(|need| hides_spikes(*mark, need)))
    }

    /// Whether its peak was well above every reading.
    pub fn peaks_in_spikes(&self) -> bool {
        let noise = self.highest_reading_bytes.map(|Bytes(read)| Bytes(read + MARK_NOISE.max(read / 10)));
        noise.is_some() && self.peak_bytes > noise
    }
}

/// Whether readings cover the time of a sample.
fn is_read(runs: &[&Run<'_>], time: Timestamp, last: &KernelReading) -> bool {
    let millis = time.as_millisecond();
    let covers = |it: &&Run<'_>| {
        let next = it.readings.get(it.readings.partition_point(|reading| reading.millis < millis - 2000));
        next.is_some_and(|reading| reading.start_millis() <= millis + 2000)
    };
    (last.millis..last.millis + WRITE_LAG_MILLIS).contains(&millis) || runs.iter().any(covers)
}

fn points(it: &Run<'_>, span: Span) -> impl Iterator<Item = Point> {
    let points = it.readings.iter().zip(it.window_needs()).filter_map(|(reading, need)| {
        Some(Point::new(reading.time(), Nanocores(reading.get(Field::Cpu)?), Bytes(need?), reading.window()))
    });
    points.filter(move |point| span.contains(point.time))
}
