//! A line as text, for the screen and for the printed table.

use itertools::Itertools;
use podmonitor_analysis::Source;
use podmonitor_analysis::live::{Gauge, Trouble};
use podmonitor_analysis::readings::millicores;
use podmonitor_recording::Bytes;

use super::model::Line;
use crate::render::sparkline;

/// `/REQ` and `/LIM` are the figure before them over its request and its limit.
pub const FIGURES: [&str; 7] = ["CPU", "/REQ", "/LIM", "THR", "MEMORY", "/LIM", "RST"];

pub fn name(Line { row, .. }: &Line, has_namespaces: bool) -> String {
    if has_namespaces { format!("{}/{}", row.key.namespace, row.key) } else { row.key.to_string() }
}

/// What is unknown, or has nothing to be a share of, is blank.
pub fn figures(Line { row, .. }: &Line) -> [String; 7] {
    let percent = |share: Option<f64>| {
        share.map(
            |it| if it < 9.995 { format!("{:.0}%", it * 100.0) } else { format!("{:.0}×", it.min(999.0)) },
        )
    };
    let figures = [
        row.cpu.used.map(|it| format!("{:.0}m", millicores(it))),
        percent(row.cpu.share_of(row.cpu.request)),
        percent(row.cpu.share_of(row.cpu.limit)),
        percent(row.throttled_percent.map(|it| it / 100.0)),
        row.memory.used.map(short),
        percent(row.memory.share_of(row.memory.limit)),
        Some(row.restarts.to_string()),
    ];
    figures.map(Option::unwrap_or_default)
}

/// In at most six letters.
fn short(bytes: u64) -> String {
    match bytes >> 20 {
        9 => Bytes(bytes >> 20 << 20).to_string(),
        9999.. => format!("{}Gi", (bytes >> 29).div_ceil(2)),
        _ => Bytes(bytes).to_string(),
    }
}

pub fn note(line: &Line) -> String {
    let source = if line.is_node_silent {
        Some("node silent")
    } else {
        (line.source == Some(Source::Metrics)).then_some("metrics API")
    };
    line.row.troubles.iter().map(Trouble::tag).chain(source.map(str::to_owned)).join(", ")
}

/// Its last `width` steps.
pub fn sparkline(gauge: &Gauge, width: usize) -> String {
    gauge
        .line
        .iter()
        .tail(width)
        .map(|step| step.map_or(' ', |percent| sparkline::bar(f64::from(percent) / 100.0)))
        .collect()
}
