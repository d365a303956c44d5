//! A container's usage, requests and limits as the lines and slices of a chart, thinned to fit the page.

use std::collections::BTreeSet;

use itertools::Itertools;
use podmonitor_analysis::kernel::Throttling;
use podmonitor_analysis::readings::{ContainerResources, Metric};
use podmonitor_analysis::usage::KernelUsage;
use podmonitor_analysis::{Container, Point};
use podmonitor_recording::kernel::{Field, KernelReading};

use crate::render::chart::{Line, Slice, plotted, seconds};
use crate::render::marks;

/// The slices of time in all charts of one metric together. With two points each, they bound the page's size.
const SLICES_IN_ALL: usize = 24_000;
const MOST_SLICES: usize = 8_000;
const MARKS_IN_ALL: usize = 3_000;

/// What each container may take of the page.
#[derive(Clone, Copy, Debug)]
pub struct PageShare {
    pub slices: usize,
    /// Of each kind. What calm containers do not use goes to the others.
    pub marks: usize,
}

impl PageShare {
    pub fn new(containers: &[Container<'_>]) -> Self {
        let wanted: Vec<_> = containers.iter().flat_map(marks::wanted).filter(|count| *count > 0).collect();
        let fits = |most: &usize| wanted.iter().map(|count| count.min(most)).sum::<usize>() <= MARKS_IN_ALL;
        Self {
            slices: (SLICES_IN_ALL / containers.len().max(1)).clamp(1, MOST_SLICES),
            marks: (1..=MARKS_IN_ALL).collect::<Vec<_>>().partition_point(fits).max(1),
        }
    }
}

/// The ascending indices of the points that follow a gap, or begin a new run. No line leads to them.
fn breaks(container: &Container<'_>) -> Vec<usize> {
    let (Container { terminations, timeline, .. }, (points, coverage)) = (container, container.curve());
    let after = |time| points.partition_point(|point| point.time <= time);
    let mut indices: Vec<_> =
        coverage.gaps.iter().chain(&coverage.pauses).map(|gap| after(gap.from)).collect();
    if let Some(kernel) = container.kernel_in_use() {
        // The times in a pod's status are whole seconds, which would cut a run before its last reading.
        indices.extend(kernel.runs.iter().filter_map(|run| Some(after(run.readings.last()?.time()))));
    } else {
        let ends: BTreeSet<_> = terminations.iter().map(|end| end.time).collect();
        indices.extend(ends.iter().map(|end| Point::count_until(points, *end)));
        let starts = timeline.restarts.iter().map(|(time, _)| time).chain(&timeline.pod_starts);
        let starts = starts.filter(|start| !ends.contains(start));
        indices.extend(starts.map(|start| points.partition_point(|point| point.time < *start)));
    }
    indices.into_iter().filter(|index| (1..points.len()).contains(index)).sorted_unstable().dedup().collect()
}

pub fn usage(container: &Container<'_>, metric: Metric, share: PageShare) -> Vec<(f64, Option<f64>)> {
    let breaks = breaks(container);
    let run_of = |index: usize| breaks.partition_point(|start| *start <= index);
    let (all, mut points, mut previous) = (container.curve().0, Vec::new(), None::<usize>);
    for index in thin(all, metric, &breaks, share) {
        let time = seconds(all[index].time);
        // However few points are kept, two that have a break between them are never joined.
        if let Some(previous) = previous.replace(index).filter(|previous| run_of(*previous) != run_of(index))
        {
            points.push((f64::midpoint(seconds(all[previous].time), time), None));
        }
        points.push((time, Some(plotted(metric, all[index].value(metric)))));
    }
    points
}

/// Its request and its limit, if it ever had them.
pub fn bounds(container: &Container<'_>, metric: Metric) -> impl Iterator<Item = Line> {
    let line = |name: &str, pick: &dyn Fn(&ContainerResources) -> Option<u64>| {
        let steps = container.timeline.resource_changes.iter().dedup_by(|a, b| pick(&a.1) == pick(&b.1));
        let points = steps.map(|(time, it)| (seconds(*time), pick(it).map(|it| plotted(metric, it))));
        Line { name: name.to_owned(), points: points.collect() }
    };
    let both = [line("request", &|it| it.own[metric].request), line("limit", &|it| it.limit(metric))];
    both.into_iter().filter(|line| line.points.iter().any(|(_, value)| value.is_some()))
}

/// The indices to draw: the lowest and the highest of each slice, so that no peak is averaged away, and the
/// points on both sides of each break if there is room for them.
fn thin(points: &[Point], metric: Metric, breaks: &[usize], share: PageShare) -> Vec<usize> {
    let (slice_length, mut kept) = (points.len().div_ceil(share.slices).max(1), Vec::new());
    for start in (0..points.len()).step_by(slice_length) {
        let (slice, value) =
            (start..points.len().min(start + slice_length), |index: &usize| points[*index].value(metric));
        kept.extend(slice.clone().min_by_key(value).into_iter().chain(slice.max_by_key(value)));
    }
    kept.extend(points.len().checked_sub(1).into_iter().flat_map(|last| [0, last]));
    if breaks.len() <= 2 * share.marks {
        kept.extend(breaks.iter().flat_map(|start| [start - 1, *start]));
    }
    kept.into_iter().sorted_unstable().dedup().collect()
}

/// The parts of memory and the times of throttling, in about `most` slices in the order of time.
pub fn slices(kernel: &KernelUsage<'_>, most: usize) -> Vec<Slice> {
    let length = kernel.runs.iter().map(|run| run.readings.len()).sum::<usize>().div_ceil(most).max(1);
    let is_joined = |a: &KernelReading, b: &KernelReading| b.start_millis() <= a.millis + 1000;
    let mut slices = Vec::new();
    for run in &kernel.runs {
        let parts = |it: &KernelReading| Some([it.get(Field::Anon)?, run.files(it), it.get(Field::Cache)?]);
        for readings in run.readings.chunk_by(is_joined).flat_map(|unbroken| unbroken.chunks(length)) {
            let throttling = Throttling::of(readings);
            let throttled = throttling.describe().filter(|_| throttling.throttled_percent >= Some(10.0));
            slices.push(Slice {
                from: seconds(readings[0].time()) - readings[0].window().unwrap_or_default().as_secs_f64(),
                to: seconds(readings[readings.len() - 1].time()),
                parts: readings.iter().filter_map(parts).max_by_key(|[heap, files, _]| heap + files),
                throttled,
            });
        }
    }
    // A crash loop can have more runs than there is room for.
    let step = slices.len().div_ceil(2 * most).max(1);
    slices.into_iter().step_by(step).collect()
}
