//! Draws one container: its last 15 minutes, its processes and its deaths.

use itertools::Itertools;
use podmonitor_analysis::Key;
use podmonitor_analysis::live::{Detail, Gauge, STEP_MILLIS, Step};
use podmonitor_analysis::readings::{Metric, float, whole};
use podmonitor_analysis::wording::seconds;
use podmonitor_recording::Bytes;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::Line as Text;
use ratatui::widgets::{Axis, Block, Chart, Dataset, GraphType, Paragraph};

use super::cells;
use super::model::Line;
use super::view::View;

const LISTED: u16 = 4;

pub fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    view: &View,
    key: &Key,
    line: Option<&Line>,
    detail: Option<&Detail>,
) {
    let [name_area, cpu_area, memory_area, lists] =
        Layout::vertical([Length(1), Fill(1), Fill(1), Length(LISTED + 1)]).areas(area);
    let facts = line.map(|it| format!(" on {}  {}", it.node, cells::note(it))).unwrap_or_default();
    frame.render_widget(Text::from(vec![key.to_string().bold(), facts.into()]), name_area);
    let Some((Line { row, .. }, Detail { steps, processes, deaths })) = line.zip(detail) else {
        return frame.render_widget(
            Text::raw("Its node's agent has given no readings of it for this moment."),
            cpu_area,
        );
    };

    let last = steps.last().copied().unwrap_or_default();
    let [cpu_pressure, memory_pressure] =
        last.pressure.map(|it| it.map(|percent| format!(", pressure {percent:.0}%")).unwrap_or_default());
    let throttled = row.throttled_percent.map(|it| format!(", throttled {it:.0}%")).unwrap_or_default();
    let title = format!("CPU {}{throttled}{cpu_pressure}", against(Metric::Cpu, &row.cpu));
    chart(frame, cpu_area, view, title, (Metric::Cpu, &row.cpu), [points(steps, |it| it.cpu), Vec::new()]);
    let title = format!(
        "Memory {}. ⣀ heap {}, • cache {} on top{memory_pressure}",
        against(Metric::Memory, &row.memory),
        Bytes(last.heap),
        Bytes(last.cache)
    );
    let series = [points(steps, |it| it.heap), points(steps, |it| it.heap.saturating_add(it.cache))];
    chart(frame, memory_area, view, title, (Metric::Memory, &row.memory), series);

    let processes = processes
        .iter()
        .map(|(pid, name, held)| format!("{:>6}  {name} (PID {pid})", held.to_string()))
        .collect();
    let deaths = deaths.iter().map(|(ago, what)| format!("{} ago: {what}", seconds(*ago))).collect();
    let both: [(_, Vec<_>, _); 2] =
        [("Largest processes", processes, "unknown"), ("Deaths (w says why)", deaths, "none")];
    for ((title, lines, if_none), area) in
        both.into_iter().zip(Layout::horizontal([Fill(1); 2]).areas::<2>(lists))
    {
        let text = if lines.is_empty() { if_none.to_owned() } else { lines.iter().join("\n") };
        frame.render_widget(Paragraph::new(text).block(Block::new().title(title.underlined())), area);
    }
}

/// Such as `120m of 500m`.
fn against(metric: Metric, gauge: &Gauge) -> String {
    let used = gauge.used.map_or("none".to_owned(), |it| metric.show(it));
    gauge.limit.map_or(format!("{used}, no limit"), |limit| format!("{used} of {}", metric.show(limit)))
}

/// Seconds before now, and the value. A hole in the readings starts a new stretch.
fn points(steps: &[Step], value: fn(&Step) -> u64) -> Vec<Vec<(f64, f64)>> {
    let stretches =
        steps.chunk_by(|a, b| a.seconds_ago.abs_diff(b.seconds_ago) * 1000 <= STEP_MILLIS.unsigned_abs());
    stretches
        .map(|stretch| stretch.iter().map(|it| (-float(it.seconds_ago), float(value(it)))).collect())
        .collect()
}

/// Its top is the limit, unless that would flatten the curve.
fn chart(
    frame: &mut Frame<'_>,
    area: Rect,
    view: &View,
    title: String,
    (metric, gauge): (Metric, &Gauge),
    [main, second]: [Vec<Vec<(f64, f64)>>; 2],
) {
    let all = || main.iter().chain(&second).flatten();
    let highest = all().map(|(_, value)| *value).fold(1e7, f64::max);
    let top = gauge
        .limit
        .map(float)
        .filter(|limit| (highest / 1.1..highest * 4.0).contains(limit))
        .unwrap_or(highest);
    let span =
        [60.0, 300.0, 900.0].into_iter().find(|span| all().all(|(time, _)| -time <= *span)).unwrap_or(900.0);
    let clipped = |stretches: &[Vec<(f64, f64)>]| {
        stretches
            .iter()
            .map(|it| it.iter().map(|(time, value)| (*time, value.min(top))).collect_vec())
            .collect_vec()
    };
    let (main, second) = (clipped(&main), clipped(&second));
    let colour = if view.has_colour { Style::new().fg(Color::Magenta) } else { Style::new() };
    let behind = second
        .iter()
        .map(|it| Dataset::default().data(it).marker(Marker::Dot).graph_type(GraphType::Line).style(colour));
    let in_front =
        main.iter().map(|it| Dataset::default().data(it).marker(Marker::Braille).graph_type(GraphType::Line));
    let chart = Chart::new(behind.chain(in_front).collect())
        .block(Block::new().title(title.underlined()))
        .x_axis(
            Axis::default()
                .bounds([-span, 0.0])
                .labels([format!("-{}", seconds(whole(span))), "0s".to_owned()]),
        )
        .y_axis(
            Axis::default()
                .bounds([0.0, top])
                .labels(["0".to_owned(), metric.show(whole(top))].map(|it| format!("{it:>6}"))),
        );
    frame.render_widget(chart, area);
}
