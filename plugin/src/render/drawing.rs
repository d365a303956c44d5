//! Draws a chart as SVG and HTML, so that it prints, follows the colour scheme, and needs no script.

use std::fmt::Write;

use askama::Template;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use podmonitor_analysis::readings::{Metric, float, whole};
use podmonitor_analysis::wording::count;

use super::chart::{Chart, Kind, Line, Slice};

/// The units of the SVG, which is stretched to fit. They are fine enough for the deepest zoom.
const WIDTH: f64 = 1_000_000.0;
const HEIGHT: f64 = 100_000.0;
/// With more marks than this, only their signs are drawn, above the curve.
const MOST_MARKER_LINES: usize = 6;
/// Further lines are all drawn thin and grey.
const LINE_CLASSES: [&str; 3] = ["line-0", "line-1", "line-2"];
/// From the bottom up.
const PARTS: [(&str, &str); 3] =
    [("heap", "heap"), ("files", "shared memory and files in memory"), ("cache", "cache, on top")];

#[derive(Template)]
#[template(path = "chart.html", whitespace = "minimize")]
struct Drawing<'a> {
    chart: &'a Chart,
    /// Of the scale.
    top: f64,
}

impl Chart {
    /// Of its lines and its bounds.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.lines.iter().chain(&self.bounds).flat_map(|line| &line.points).filter_map(|(_, value)| *value)
    }

    pub fn drawn(&self) -> impl Template {
        let Self { metric, slices, .. } = self;
        let stacks = slices.iter().filter_map(|slice| slice.parts).map(|parts| parts.map(float).iter().sum());
        // Half of the top has a label too, so both must be round.
        let (base, least, steps): (f64, f64, &[f64]) = match metric {
            Metric::Cpu => (10.0, 1.9, &[1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0]),
            Metric::Memory => (2.0, 7.5e6, &[1.25, 1.5, 1.75, 2.0]),
        };
        let highest = self.values().chain(stacks).fold(least, f64::max) * 1.02;
        let unit = base.powf(highest.log(base).floor());
        let top = steps.iter().map(|step| step * unit).find(|top| *top >= highest).unwrap_or(highest);
        Drawing { chart: self, top }
    }

    fn show(&self, value: f64) -> String {
        self.metric.show(whole(if self.metric == Metric::Cpu { value * 1e6 } else { value }))
    }
}

// Writing to a `String` cannot fail, so those results are dropped.
impl Drawing<'_> {
    /// Each with its classes, from the back to the front.
    fn paths(&self) -> Vec<(String, String)> {
        let Chart { lines, bounds, slices, .. } = self.chart;
        let mut paths = Vec::new();
        for (index, (class, _)) in PARTS.iter().enumerate().rev() {
            let height = |slice: &Slice| Some(slice.parts?.map(float)[..=index].iter().sum());
            paths.push(((*class).to_owned(), self.bars(slices, height)));
        }
        let throttled = self.bars(slices, |it| it.throttled.as_ref().map(|_| self.top));
        paths.push(("throttled".to_owned(), throttled));
        paths.extend(bounds.iter().map(|bound| (bound.name.clone(), self.steps(bound))));
        for (index, line) in lines.iter().enumerate().rev() {
            let (class, (path, dots)) = (LINE_CLASSES.get(index).unwrap_or(&"others"), self.line(line));
            paths.extend([(format!("{class} of-{index}"), path), (format!("{class} of-{index} dots"), dots)]);
        }
        paths.retain(|(_, path)| !path.is_empty());
        paths
    }

    fn times(&self) -> [String; 3] {
        let (start, end) = self.chart.timeline;
        [start, f64::midpoint(start, end), end].map(|seconds| {
            let time = SignedDuration::try_from_secs_f64(seconds).and_then(Timestamp::from_duration);
            time.map(|time| time.strftime("%F %T").to_string()).unwrap_or_default()
        })
    }

    fn legend(&self) -> Vec<(&'static str, String)> {
        let Chart { lines, bounds, slices, gaps, markers, .. } = self.chart;
        let mut legend: Vec<_> =
            LINE_CLASSES.into_iter().zip(lines.iter().map(|it| it.name.clone())).collect();
        let others = lines.len().saturating_sub(LINE_CLASSES.len());
        legend.extend((others > 0).then(|| ("others", count(others, "other pod"))));
        for name in ["request", "limit", "advised request", "advised limit"] {
            let values = bounds.iter().filter(|it| it.name == name).flat_map(|it| &it.points);
            let range = values.filter_map(|(_, value)| *value).minmax().into_option();
            let mut shown =
                range.into_iter().flat_map(<[f64; 2]>::from).dedup().map(|it| self.chart.show(it));
            legend.extend(range.map(|_| (name, format!("{name} {}", shown.join(" to ")))));
        }
        for (index, (class, name)) in PARTS.into_iter().enumerate() {
            let is_there = slices.iter().any(|slice| slice.parts.is_some_and(|parts| parts[index] > 0));
            legend.extend(is_there.then(|| (class, name.to_owned())));
        }
        let is_throttled = slices.iter().any(|slice| slice.throttled.is_some());
        legend.extend(is_throttled.then(|| ("throttled", "shaded: throttled".to_owned())));
        legend.extend(gaps.first().map(|_| ("gap", "no readings".to_owned())));
        for kind in [Kind::Oom, Kind::Exit, Kind::Restart] {
            let total: u64 = markers.iter().filter(|it| it.kind == kind).map(|it| it.count).sum();
            legend.extend((total > 0).then(|| (kind.into(), count(total, kind.noun()))));
        }
        legend
    }

    fn json(&self) -> serde_json::Result<String> {
        // In JSON a `<` can only be in a string, where it could otherwise end the script element.
        Ok(serde_json::to_string(self.chart)?.replace('<', "\\u003c"))
    }

    fn labels(&self) -> [String; 3] {
        let show = |value| self.chart.show(value);
        [show(self.top), show(self.top / 2.0), "0".to_owned()]
    }

    fn x(&self, time: f64) -> f64 {
        let (start, end) = self.chart.timeline;
        (((time - start) / (end - start)).clamp(0.0, 1.0) * WIDTH).round()
    }

    fn y(&self, value: f64) -> f64 {
        ((1.0 - value / self.top) * HEIGHT).round()
    }

    fn share(&self, time: f64) -> f64 {
        self.x(time) / WIDTH
    }

    /// The line, and the dots of the points that have no neighbour to be joined with.
    fn line(&self, line: &Line) -> (String, String) {
        let (mut path, mut dots) = (String::new(), String::new());
        for stretch in line.points.split(|(_, value)| value.is_none()) {
            let (out, end) = if stretch.len() == 1 { (&mut dots, "h0") } else { (&mut path, "") };
            for (index, (time, value)) in stretch.iter().enumerate() {
                let (command, y) = (if index == 0 { 'M' } else { ' ' }, self.y(value.unwrap_or(0.0)));
                let _ = write!(out, "{command}{} {y}{end}", self.x(*time));
            }
        }
        (path, dots)
    }

    fn steps(&self, Line { points, .. }: &Line) -> String {
        let mut path = String::new();
        for (index, (time, value)) in points.iter().enumerate() {
            let from = if index == 0 { 0.0 } else { self.x(*time) };
            let to = points.get(index + 1).map_or(WIDTH, |(next, _)| self.x(*next));
            let _ = value.map(|value| write!(path, "M{from} {}H{to}", self.y(value)));
        }
        path
    }

    /// A bar up from zero for each slice that has a height. Bars that touch are one shape, so that no seam shows.
    fn bars(&self, slices: &[Slice], height: impl Fn(&Slice) -> Option<f64>) -> String {
        let bars: Vec<_> = slices.iter().filter_map(|slice| Some((slice, height(slice)?))).collect();
        let mut path = String::new();
        for touching in bars.chunk_by(|(a, _), (b, _)| (b.from - a.to).abs() < 0.1) {
            let _ = write!(path, "M{} {HEIGHT}", self.x(touching[0].0.from));
            for (slice, height) in touching {
                let _ = write!(path, "V{}H{}", self.y(*height), self.x(slice.to));
            }
            let _ = write!(path, "V{HEIGHT}z");
        }
        path
    }
}
