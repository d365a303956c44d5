//! Groups a report's containers so that the replicas of one share their charts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::sizing::Advice;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Container, Report};

use super::chart::{self, Chart, Gap, Line, Marker, Slice, seconds};
use super::lines::{self, PageShare};
use super::{marks, phrases};

/// One container of a workload, in all its pods.
pub struct Group<'a> {
    /// Those that were killed or restarted come first, and then the largest.
    pub replicas: Vec<&'a Container<'a>>,
    pub advice: &'a Advice,
    /// Memory and CPU, or none if nothing was measured.
    pub charts: Vec<Chart>,
}

/// Those with failures come first.
pub fn groups<'a>(report: &'a Report<'a>, share: PageShare) -> Vec<Group<'a>> {
    let members = report.containers.iter().into_group_map_by(|it| (&it.timeline.workload, &it.key.container));
    let workloads: BTreeMap<_, _> = report.workloads.iter().map(|it| (&it.name, &it.advice)).collect();
    let mut groups = Vec::new();
    for ((workload, name), mut replicas) in BTreeMap::from_iter(members) {
        replicas.sort_by_key(|it| Reverse((failures(it), it.highest())));
        let advice = if report.all_pods.is_some() { &workloads[workload][name] } else { &replicas[0].advice };
        let is_measured = replicas.iter().any(|it| it.absence().is_none());
        let metrics = [Metric::Memory, Metric::Cpu].into_iter().filter(|_| is_measured);
        let charts = metrics.map(|it| chart(&replicas, it, share)).collect();
        groups.push(Group { replicas, advice, charts });
    }
    groups.sort_by_key(|group| Reverse(failures(group.replicas[0])));
    share_timeline(report, &mut groups);
    groups
}

fn failures(container: &Container<'_>) -> (usize, u64) {
    (container.oom_kills, container.restarts)
}

impl Group<'_> {
    pub fn title(&self) -> String {
        let first = self.replicas[0];
        if self.replicas.len() == 1 {
            return phrases::title(first);
        }
        let (Container { timeline, key, .. }, pods) = (first, count(self.replicas.len(), "pod"));
        format!("{} of {}/{}, in {pods}", key.container, key.namespace, timeline.workload)
    }
}

fn share_timeline(report: &Report<'_>, groups: &mut [Group<'_>]) {
    let mut times: Vec<_> = report.from.into_iter().chain(report.to).map(seconds).collect();
    for Chart { gaps, markers, .. } in groups.iter().filter_map(|group| group.charts.first()) {
        times.extend(gaps.iter().flat_map(|gap| [gap.from, gap.to]).chain(markers.iter().map(|it| it.time)));
    }
    let timeline = chart::timeline(&times);
    for chart in groups.iter_mut().flat_map(|group| &mut group.charts) {
        chart.timeline = timeline;
    }
}

fn chart(replicas: &[&Container<'_>], metric: Metric, share: PageShare) -> Chart {
    let (caption, timeline, lines, bounds, slices, gaps, markers) = Default::default();
    let mut chart = Chart { metric, caption, timeline, lines, bounds, slices, gaps, markers };
    for replica in replicas {
        let (pod, is_alone) = (&replica.key.pod, replicas.len() == 1);
        let named = |text: String| if is_alone { text } else { format!("{pod}: {text}") };
        let name = if is_alone { metric.name() } else { pod }.to_owned();
        chart.lines.push(Line { name, points: lines::usage(replica, metric, share) });
        chart.bounds.extend(lines::bounds(replica, metric));
        let gaps = marks::gaps(replica, share.marks).into_iter();
        chart.gaps.extend(gaps.map(|gap| Gap { text: named(gap.text), ..gap }));
        let markers = marks::markers(replica, share.marks).into_iter();
        chart.markers.extend(markers.map(|marker| Marker { text: named(marker.text), ..marker }));
        let slices = replica.kernel_in_use().map(|kernel| lines::slices(kernel, share.slices.div_ceil(4)));
        // The parts of memory can be stacked only under a single line.
        chart.slices.extend(slices.into_iter().flatten().filter_map(|slice| match metric {
            Metric::Memory => is_alone.then_some(Slice { throttled: None, ..slice }),
            Metric::Cpu => Some(Slice { throttled: Some(named(slice.throttled?)), parts: None, ..slice }),
        }));
    }
    chart.explain_holes(share.marks.min(share.slices.div_ceil(8)));
    // Replicas nearly always have the same, and dashes that are drawn over each other make a solid line.
    let look = |it: &Line| {
        (it.name.clone(), it.points.iter().map(|(_, value)| value.map(f64::to_bits)).collect_vec())
    };
    chart.bounds = chart.bounds.into_iter().unique_by(look).collect();
    chart
}
