//! What one chart shows. `assets/readout.js` describes the same types. Times are seconds since 1970.

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_analysis::readings::{Metric, float, millicores};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Chart {
    pub metric: Metric,
    #[serde(skip)]
    pub caption: String,
    /// From its left edge to its right.
    #[serde(skip)]
    pub timeline: (f64, f64),
    /// The most important first.
    pub lines: Vec<Line>,
    /// Each is named `request` or `limit`, or that after `advised`. A value holds from its time on, and the first before that too.
    pub bounds: Vec<Line>,
    pub slices: Vec<Slice>,
    pub gaps: Vec<Gap>,
    pub markers: Vec<Marker>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub name: String,
    /// In millicores or bytes. `None` breaks the line.
    pub points: Vec<(f64, Option<f64>)>,
}

/// A stretch of one run, from kernel readings.
#[derive(Clone, Debug, Serialize)]
pub struct Slice {
    pub from: f64,
    pub to: f64,
    /// Heap, files in memory and page cache, at the reading at which the first two were highest.
    pub parts: Option<[u64; 3]>,
    /// How much, if it was throttled in a tenth of its periods or more.
    pub throttled: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub from: f64,
    pub to: f64,
    /// It is written into the gap where it fits.
    #[serde(skip)]
    pub label: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Marker {
    pub time: f64,
    pub kind: Kind,
    /// Those that do not fit on the page are merged.
    pub count: u64,
    pub text: String,
}

/// In falling order of how much a reader needs them. Each name is a class of `chart.css`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Oom,
    Exit,
    Restart,
}

impl Chart {
    /// Adds a gap for the first `most` holes of each line that have none.
    pub fn explain_holes(&mut self, most: usize) {
        let mut added = Vec::new();
        for Line { name, points } in &self.lines {
            let stretches = points.split(|(_, value)| value.is_none()).filter(|it| !it.is_empty());
            let holes =
                stretches.tuple_windows().map(|(before, after)| (before[before.len() - 1].0, after[0].0));
            let is_unexplained = |(from, to): &(f64, f64)| {
                to - from > 2.5 && !self.gaps.iter().any(|gap| gap.from < *to && gap.to > *from)
            };
            added.extend(holes.filter(is_unexplained).take(most).map(|(from, to)| {
                let has_end = self.markers.iter().any(|it| (from - 3.0..=to + 3.0).contains(&it.time));
                let (label, text) = if has_end {
                    ("between runs", "Between two runs: it had ended, or had only just started again")
                } else {
                    ("no readings", "No readings: it did not run, or nothing read it")
                };
                let text = if self.lines.len() > 1 { format!("{name}: {text}") } else { text.to_owned() };
                Gap { from, to, label: label.to_owned(), text }
            }));
        }
        self.gaps.extend(added);
    }
}

impl Kind {
    pub fn noun(self) -> &'static str {
        if self == Self::Oom { "OOM kill" } else { self.into() }
    }
}

pub fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

/// Nanocores or bytes, in a chart's unit.
pub fn plotted(metric: Metric, value: u64) -> f64 {
    if metric == Metric::Cpu { millicores(value) } else { float(value) }
}

/// From the first of these times to the last, with a margin that keeps marks off the edges.
pub fn timeline(times: &[f64]) -> (f64, f64) {
    let [first, last] = [f64::min, f64::max].map(|pick| times.iter().copied().reduce(pick).unwrap_or(0.0));
    let margin = ((last - first) / 80.0).max(1.0);
    (first - margin, last + margin)
}
