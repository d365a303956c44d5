//! A container's samples as one line of bars.

use podmonitor_analysis::Container;
use podmonitor_analysis::readings::{Metric, float};
use podmonitor_recording::time::elapsed;

const SPARKLINE_WIDTH: usize = 72;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// For a share of the scale, from 0 to 1.
pub fn bar(share: f64) -> char {
    BARS[index(share, BARS.len())]
}

/// Of a share from 0 to 1.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
fn index(share: f64, count: usize) -> usize {
    ((share * float(count as u64)) as usize).min(count - 1)
}

/// Each bar is the highest sample of its slice of time, on a scale from zero. A slice in a gap is blank.
pub fn sparkline(container: &Container<'_>, metric: Metric) -> String {
    let ((points, coverage), usage) = (container.curve(), container.best_usage());
    let (Some(first), Some(last), Some(figures)) = (points.first(), points.last(), usage.of(metric)) else {
        return String::new();
    };
    // One reading of CPU can be higher than the highest mean of 15 s.
    let highest = points.iter().map(|point| point.value(metric)).fold(figures.max, u64::max);
    let (width, length) = (points.len().min(SPARKLINE_WIDTH), elapsed(first.time, last.time));
    let slice = |time| index(elapsed(first.time, time).div_duration_f64(length), width);
    let mut peaks = vec![None; width];
    for point in points {
        let peak = &mut peaks[slice(point.time)];
        *peak = (*peak).max(Some(point.value(metric)));
    }
    let mut is_missing = vec![false; width];
    for gap in coverage.gaps.iter().chain(&coverage.pauses) {
        is_missing[slice(gap.from)..=slice(gap.to)].fill(true);
    }
    // Unevenly spaced samples can leave a slice empty where none is missing.
    let mut last = ' ';
    let bars = peaks.iter().zip(is_missing).map(|(peak, is_missing)| {
        last = match peak {
            Some(peak) => bar(float(*peak) / float(highest)),
            None if is_missing => ' ',
            None => last,
        };
        last
    });
    bars.collect()
}
