//! How much of the time the samples stand for, and where they are missing.
//!
//! A sample stands for the time since the one before it, unless one is missing in between. Then it stands for
//! its own window. The collector's `Gap` events say when that is; for a CSV file without events, and for one container
//! that was down while the others ran, the spacing does.

use std::time::Duration;

use itertools::Itertools;
use jiff::{SpanRelativeTo, Timestamp};
use podmonitor_recording::event::{KernelGapReason, Pacing, Role};
use podmonitor_recording::time::elapsed;
use podmonitor_recording::{Bytes, GapReason};
use serde::Serialize;

use crate::readings::{Mean, Point, Span, median};
use crate::timeline::{PodTimeline, Timeline};

/// Sample times are whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Timestamp,
    pub cause: &'static str,
}

impl Gap {
    pub(crate) fn in_kernel_readings(&(from, to, reason): &(Timestamp, Timestamp, KernelGapReason)) -> Self {
        let cause = match reason {
            KernelGapReason::AgentRestarted => "the agent was down",
            KernelGapReason::AgentStalled => "the agent took no readings",
            KernelGapReason::NotReceived => "the agent could not be reached",
            KernelGapReason::Unknown => "for a reason that only a newer kubectl pm knows",
        };
        Self { from, to, cause }
    }

    pub fn length(&self) -> Duration {
        elapsed(self.from, self.to)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    pub covered_seconds: f64,
    /// From 0 to 1, of the time in which samples were expected.
    #[serde(rename = "coverage")]
    pub share: Option<f64>,
    pub gaps: Vec<Gap>,
    /// While the monitor was suspended. No samples were expected, so these are no gaps.
    #[serde(skip)]
    pub pauses: Vec<Gap>,
}

impl Coverage {
    pub(crate) fn new(points: &[Point], timeline: &Timeline, pod: &PodTimeline<'_>, span: Span) -> Self {
        let spacing = median_spacing(points);
        let window = |point: &Point| point.window().unwrap_or(spacing);
        let mut coverage = Self::default();
        coverage.covered_seconds += points.first().map_or(0.0, |it| window(it).as_secs_f64());
        let mut missing = 0.0;
        for (before, point) in points.iter().tuple_windows() {
            let (from, to, window) = (before.time, point.time, window(point));
            let hole = elapsed(from, to);
            let mut covered = window.min(hole);
            // A long window may span a recorded gap.
            match (hole > window.min(spacing) + ROUNDING).then(|| Hole::new(from, to, pod)) {
                Some(it) if it.is_pause() => {
                    coverage.pauses.push(Gap { from, to, cause: "the monitor was suspended" });
                }
                Some(it) if let Some(cause) = it.cause(window, spacing, timeline) => {
                    coverage.gaps.push(Gap { from, to, cause });
                    missing += hole.saturating_sub(window).as_secs_f64();
                }
                _ => covered = hole,
            }
            coverage.covered_seconds += covered.as_secs_f64();
        }
        if timeline.role != Some(Role::Init) {
            for gap in outer_gaps(points, pod, span) {
                missing += gap.length().as_secs_f64();
                coverage.gaps.push(gap);
            }
        }
        coverage.gaps.sort_by_key(|gap| gap.from);
        let expected = coverage.covered_seconds + missing;
        coverage.share = (expected > 0.0).then(|| coverage.covered_seconds / expected);
        coverage
    }

    /// Of kernel readings. Each hole between two points is a pause here, which only says that neither stands for it.
    pub(crate) fn of_readings(points: &[Point]) -> Self {
        let window = |point: &Point| point.window().unwrap_or_default();
        let mut coverage = Self::default();
        coverage.covered_seconds += points.first().map_or(0.0, |it| window(it).as_secs_f64());
        for (before, point) in points.iter().tuple_windows() {
            let hole = elapsed(before.time, point.time);
            if hole > window(point) + ROUNDING {
                coverage.pauses.push(Gap {
                    from: before.time,
                    to: point.time,
                    cause: "there are no readings",
                });
            }
            coverage.covered_seconds += hole.min(window(point)).as_secs_f64();
        }
        coverage
    }

    /// Whether a gap or a pause begins at the sample of this time.
    pub(crate) fn breaks_after(&self, time: Timestamp) -> bool {
        [&self.gaps, &self.pauses].iter().any(|gaps| gaps.binary_search_by_key(&time, |gap| gap.from).is_ok())
    }

    /// The mean CPU and the highest memory of each 15 s, within which there is no break.
    pub(crate) fn means<'a>(&'a self, points: &'a [Point]) -> impl Iterator<Item = Point> + 'a {
        let mut open = Mean::default();
        let mut highest = Bytes(0);
        points.iter().zip(self.weights(points)).enumerate().filter_map(move |(index, (point, weight))| {
            open.add(point.cpu, weight.max(Duration::from_nanos(1)));
            highest = highest.max(point.memory);
            let (cpu, span) = open.take(index + 1 == points.len() || self.breaks_after(point.time))?;
            Some(Point::new(point.time, cpu, std::mem::take(&mut highest), Some(span)))
        })
    }

    /// The time that each of the points stands for, which is its weight in the statistics.
    pub(crate) fn weights<'a>(&'a self, points: &'a [Point]) -> impl Iterator<Item = Duration> + 'a {
        let spacing = median_spacing(points);
        points.iter().enumerate().map(move |(index, point)| {
            let window = point.window().unwrap_or(spacing);
            let Some(before) = index.checked_sub(1).map(|before| points[before].time) else { return window };
            let hole = elapsed(before, point.time);
            // The window is more exact than two times that were cut to whole seconds.
            let is_rounded = point.window().is_some_and(|window| hole.abs_diff(window) <= ROUNDING)
                && [before, point.time].iter().all(|time| time.subsec_nanosecond() == 0);
            if is_rounded || hole.is_zero() {
                window
            } else if self.breaks_after(before) {
                window.min(hole)
            } else {
                hole
            }
        })
    }
}

/// Reads an interval as the collector records it, such as `1d12h`.
fn parse_interval(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// The time between two samples, with the settings that were in force during it.
struct Hole<'a> {
    from: Timestamp,
    to: Timestamp,
    pod: &'a PodTimeline<'a>,
    pacings: &'a [(Timestamp, &'a Pacing)],
}

impl<'a> Hole<'a> {
    fn new(from: Timestamp, to: Timestamp, pod: &'a PodTimeline<'a>) -> Self {
        let count_until = |time| pod.pacings.partition_point(|(since, _)| *since <= time);
        let pacings = &pod.pacings[count_until(from).saturating_sub(1)..count_until(to)];
        Self { from, to, pod, pacings }
    }

    fn is_pause(&self) -> bool {
        self.pacings.iter().any(|(_, pacing)| pacing.suspend || pacing.expired)
    }

    /// Why a sample is missing, if one is.
    fn cause(&self, window: Duration, spacing: Duration, timeline: &Timeline) -> Option<&'static str> {
        let earlier = &self.pod.gaps[..self.pod.gaps.partition_point(|(from, ..)| *from < self.to)];
        let recorded = earlier.last().filter(|(_, to, _)| *to > self.from).map(|(.., reason)| *reason);
        let is_unexplained = recorded.is_none_or(|reason| reason == GapReason::NoSample);
        let longest = self.longest_expected(window, spacing);
        if recorded.is_none() && longest.is_none_or(|it| elapsed(self.from, self.to) <= it + ROUNDING) {
            return None;
        }
        let next_end = timeline.endings.get(timeline.endings.partition_point(|end| end.time < self.from));
        if is_unexplained && next_end.is_some_and(|end| end.time <= self.to) {
            return Some("the container was restarting");
        }
        Some(recorded.map_or("no samples were recorded", describe))
    }

    /// A schedule may leave any time between two samples.
    fn longest_expected(&self, window: Duration, spacing: Duration) -> Option<Duration> {
        let mut longest = if self.pod.pacings.is_empty() { window.max(spacing) } else { window }.mul_f64(1.5);
        for (_, pacing) in self.pacings {
            if pacing.schedule.is_some() {
                return None;
            }
            let interval = pacing.interval.as_deref().and_then(parse_interval);
            longest = longest.max(interval.unwrap_or_default() + window);
        }
        Some(longest)
    }
}

/// The recorded gaps before the first sample and after the last.
fn outer_gaps<'a>(
    points: &'a [Point],
    pod: &'a PodTimeline<'a>,
    span: Span,
) -> impl Iterator<Item = Gap> + 'a {
    let gaps = pod.gaps.iter().map(move |(from, to, reason)| Gap {
        from: span.since.map_or(*from, |since| since.max(*from)),
        to: span.until.map_or(*to, |until| until.min(*to)),
        cause: describe(*reason),
    });
    gaps.filter(|gap| gap.from < gap.to).filter(|gap| {
        points.first().is_none_or(|first| gap.to <= first.time)
            || points.last().is_some_and(|last| gap.from >= last.time)
    })
}

pub(crate) fn median_spacing(points: &[Point]) -> Duration {
    // A few thousand, spread over the whole, give the same answer as millions.
    let pairs = points.windows(2).step_by(points.len() / 4096 + 1);
    median(pairs.map(|pair| elapsed(pair[0].time, pair[1].time))).unwrap_or_default()
}

fn describe(reason: GapReason) -> &'static str {
    match reason {
        GapReason::NoSample => "the metrics API had no sample",
        GapReason::MetricsUnavailable => "the metrics API was down",
        GapReason::MetricsNotInstalled => "metrics-server was not installed",
        GapReason::Forbidden => "the collector was denied access",
        GapReason::CollectorDown => "the collector was down",
        GapReason::StorageFailed => "the volume could not be written",
        GapReason::RecordingLost => "the recording was lost with its volume",
        GapReason::Unknown => "for a reason that only a newer kubectl pm knows",
    }
}
