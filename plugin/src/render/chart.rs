//! What the HTML report's charts draw. `assets/report.js` describes the same types.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::Serialize;

use crate::metric::{Metric, float, millicores};
use crate::read::Point;
use crate::report::Container;
use crate::report::allowance::Allowance;
use crate::report::coverage::Gap;
use crate::wording::count;

/// The slices of time in all charts of one metric together. With two points each, they bound the page's size.
const SLICES_IN_ALL: usize = 24_000;
const MOST_SLICES: usize = 8_000;

#[derive(Debug, Serialize)]
pub struct Charts {
    cpu: Series,
    memory: Series,
    gaps: Vec<(f64, f64, &'static str)>,
    markers: Vec<Marker>,
}

#[derive(Debug, Serialize)]
struct Series {
    /// In seconds since 1970. A null value breaks the line.
    points: Vec<(f64, Option<f64>)>,
    /// Each value holds from its time on, and the first before that too.
    request: Vec<(f64, Option<f64>)>,
    limit: Vec<(f64, Option<f64>)>,
}

#[derive(Debug, Serialize)]
struct Marker {
    time: f64,
    kind: MarkerKind,
    text: String,
}

/// In falling order of how much a reader needs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum MarkerKind {
    Oom,
    Exit,
    Restart,
}

/// How many slices each chart of a page with this many containers gets.
pub fn slices(containers: usize) -> usize {
    (SLICES_IN_ALL / containers.max(1)).clamp(1, MOST_SLICES)
}

impl Charts {
    pub fn new(container: &Container<'_>, slices: usize) -> Self {
        let most_notes = slices / 16 + 1;
        let mut gaps: Vec<_> =
            container.coverage.gaps.iter().chain(&container.coverage.pauses).copied().collect();
        gaps.sort_by_key(|gap| Reverse(gap.length()));
        gaps.truncate(most_notes);
        gaps.sort_by_key(|gap| gap.from);
        let mut markers = markers(container);
        markers.truncate(most_notes);
        Self {
            cpu: Series::new(container, Metric::Cpu, &gaps, slices),
            memory: Series::new(container, Metric::Memory, &gaps, slices),
            gaps: gaps.iter().map(|gap| (seconds(gap.from), seconds(gap.to), gap.cause)).collect(),
            markers,
        }
    }
}

impl Series {
    fn new(container: &Container<'_>, metric: Metric, gaps: &[Gap], slices: usize) -> Self {
        let scale = |value| if metric == Metric::Cpu { millicores(value) } else { float(value) };
        let (mut points, mut rest) = (Vec::new(), container.points);
        let slice_length = container.points.len().div_ceil(slices).max(1);
        for gap in gaps.iter().map(Some).chain([None]) {
            let run;
            (run, rest) =
                rest.split_at(rest.partition_point(|point| gap.is_none_or(|gap| point.time <= gap.from)));
            points.extend(
                thin(run, metric, slice_length).map(|p| (seconds(p.time), Some(scale(p.value(metric))))),
            );
            points.extend(gap.map(|gap| (f64::midpoint(seconds(gap.from), seconds(gap.to)), None)));
        }
        let steps = |pick: &dyn Fn(&Allowance) -> Option<u64>| {
            let allowances = container.history.allowances.iter();
            let mut steps: Vec<_> = allowances.map(|(time, allowance)| (*time, pick(allowance))).collect();
            steps.dedup_by_key(|(_, value)| *value);
            steps.into_iter().map(|(time, value)| (seconds(time), value.map(scale))).collect()
        };
        Self { points, request: steps(&|a| a.requests.get(metric)), limit: steps(&|a| a.limit(metric)) }
    }
}

/// The lowest and the highest of each slice, so that no peak is averaged away, and both ends of the run.
fn thin(run: &[Point], metric: Metric, slice_length: usize) -> impl Iterator<Item = &Point> {
    let mut kept = Vec::new();
    for start in (0..run.len()).step_by(slice_length) {
        let (slice, value) =
            (start..run.len().min(start + slice_length), |index: &usize| run[*index].value(metric));
        kept.extend(slice.clone().min_by_key(value).into_iter().chain(slice.max_by_key(value)));
    }
    kept.extend(run.len().checked_sub(1).into_iter().flat_map(|last| [0, last]));
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|index| &run[index])
}

fn markers(container: &Container<'_>) -> Vec<Marker> {
    let endings = container.terminations.iter().rev().map(|ending| Marker {
        time: seconds(ending.time),
        kind: if ending.oom_killed { MarkerKind::Oom } else { MarkerKind::Exit },
        text: ending.describe(),
    });
    let restarts = container.history.restarts.iter().rev().map(|(time, restarts)| Marker {
        time: seconds(*time),
        kind: MarkerKind::Restart,
        text: count(*restarts, "restart"),
    });
    let mut markers: Vec<_> = endings.chain(restarts).collect();
    markers.sort_by_key(|marker| marker.kind);
    markers
}

fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}
