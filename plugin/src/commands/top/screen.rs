//! Draws the screen: a title, the table or another page, the notes, and the keys.
//!
//! It keeps the terminal's own background and uses only red and magenta, which can be read on light and dark. No
//! colour says anything that the words do not.

use jiff::Timestamp;
use podmonitor_analysis::live::Trouble;
use podmonitor_analysis::wording::{count, duration};
use podmonitor_recording::time::elapsed;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line as Text, Span};
use ratatui::widgets::{Paragraph, Row, Table};

use super::cells::{self, FIGURES};
use super::detail;
use super::model::{Line, Model};
use super::view::{KEYS, Mode, View};

const MOST_NOTE_LINES: usize = 4;
const FIGURE_WIDTHS: [u16; 7] = [6, 4, 4, 4, 6, 4, 3];
/// From this width on, the table has a line of memory and the node too.
const WIDE: u16 = 130;

pub fn draw(frame: &mut Frame<'_>, view: &mut View, model: &Model, lines: &[Line], now: Timestamp) {
    let (notes, width) = (model.notes(), usize::from(frame.area().width).max(1));
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let notes: Vec<_> = notes
        .iter()
        .flat_map(|it| textwrap::wrap(it, &options))
        .take(MOST_NOTE_LINES)
        .map(Text::raw)
        .collect();
    let heights = [Length(1), Fill(1), Length(notes.len().try_into().unwrap_or(0)), Length(1)];
    let [title_area, body, notes_area, keys_area] = Layout::vertical(heights).areas(frame.area());

    let moment = match view.paused_at {
        Some(time) => Span::raw(format!(
            " paused at {} UTC, {} ago ",
            time.strftime("%T"),
            duration(elapsed(time, now))
        ))
        .reversed(),
        None => Span::raw(format!(" live {} UTC", now.strftime("%T"))),
    };
    let order = format!(
        "  {} by {}{}",
        count(lines.len(), "container"),
        view.order,
        if view.is_reversed { ", reversed" } else { "" }
    );
    frame.render_widget(Text::from(vec![model.extent.describe().bold(), order.into()]), title_area);
    frame.render_widget(Text::from(moment).right_aligned(), title_area);
    match (view.mode, &view.opened) {
        (Mode::Help, _) => frame.render_widget(help(), body),
        (_, Some(key)) => {
            detail::draw(frame, body, view, key, lines.iter().find(|it| it.row.key == *key), model.detail());
        }
        _ => table(frame, body, view, lines, model.extent.namespace.is_none()),
    }
    frame.render_widget(Paragraph::new(notes), notes_area);
    let keys = match view.mode {
        Mode::Typing => format!("/{}▏", view.filter),
        _ if view.opened.is_some() => {
            "Esc back  w why  a advice  Space pause  ←→ step  ? keys  q quit".to_owned()
        }
        _ if !view.filter.is_empty() => format!("/{}  Esc clear  Enter open  ? keys  q quit", view.filter),
        _ => "Enter open  w why  a advice  / filter  Space pause  ←→ step  ? keys  q quit".to_owned(),
    };
    frame.render_widget(Text::raw(keys).bold(), keys_area);
}

fn help() -> Paragraph<'static> {
    let keys = KEYS.iter().map(|(key, words)| Text::from(vec![format!("{key:12}").bold(), (*words).into()]));
    let columns = [
        "",
        "/REQ and /LIM are the figure before them over its request and its limit.",
        "THR is the share of CPU periods in the last 5 s that the limit cut short.",
        "MEMORY is what it needs, without page cache. RST counts its restarts.",
    ];
    Paragraph::new(keys.chain(columns.map(Text::raw)).collect::<Vec<_>>())
        .wrap(ratatui::widgets::Wrap { trim: false })
}

fn table(frame: &mut Frame<'_>, area: Rect, view: &mut View, lines: &[Line], has_namespaces: bool) {
    let is_wide = area.width >= WIDE;
    let (line_width, room_for_note, node_width) =
        if is_wide { (12, 24, 14) } else { (6, (area.width / 5).min(24), 0) };
    let mut widths = FIGURE_WIDTHS.to_vec();
    widths.extend(
        [line_width]
            .into_iter()
            .chain(is_wide.then_some([line_width, node_width]).into_iter().flatten())
            .chain([room_for_note]),
    );
    let name_width = area.width.saturating_sub(widths.iter().map(|it| it + 1).sum());
    let row = |name: String, figures: [String; 7], [cpu, memory, node]: [String; 3], note: String| {
        let figures = figures.into_iter().map(|it| Text::raw(it).right_aligned());
        // Reversed, a line of bars would read upside down.
        let [cpu, memory] = [cpu, memory].map(|it| Text::raw(it).not_reversed());
        let wide = is_wide.then_some([memory, Text::raw(node)]).into_iter().flatten();
        Row::new(
            [Text::raw(name)].into_iter().chain(figures).chain([cpu]).chain(wide).chain([Text::raw(note)]),
        )
    };

    // Only the rows on the screen are made.
    let (chosen, height) = (view.position(lines), usize::from(area.height.saturating_sub(1)).max(1));
    view.offset = view
        .offset
        .min(lines.len().saturating_sub(height))
        .clamp((chosen + 1).saturating_sub(height), chosen);
    let rows = lines.iter().enumerate().skip(view.offset).take(height).map(|(index, line)| {
        let [cpu, memory] =
            [&line.row.cpu, &line.row.memory].map(|it| cells::sparkline(it, line_width.into()));
        let name = shortened(&cells::name(line, has_namespaces), name_width.into());
        let style = style(line, view.has_colour);
        row(
            name,
            cells::figures(line),
            [cpu, memory, shortened(&line.node, node_width.into())],
            cells::note(line),
        )
        .style(if index == chosen { style.reversed() } else { style })
    });
    let lines = if is_wide { ["CPU, 1 MIN", "MEMORY", "NODE"] } else { ["CPU", "", ""] };
    let headings =
        row("CONTAINER".to_owned(), FIGURES.map(str::to_owned), lines.map(str::to_owned), "NOTE".to_owned());
    let widths = [name_width].into_iter().chain(widths.iter().copied());
    frame.render_widget(Table::new(rows, widths).header(headings.underlined()), area);
}

fn style(line: &Line, has_colour: bool) -> Style {
    match line.row.troubles.first() {
        None | Some(Trouble::Raised { .. }) => Style::new(),
        Some(_) if !has_colour => Style::new().bold(),
        Some(worst) => {
            Style::new().bold().fg(if *worst > Trouble::Throttled { Color::Red } else { Color::Magenta })
        }
    }
}

/// It loses its middle, since replicas differ at their ends.
fn shortened(name: &str, width: usize) -> String {
    let letters: Vec<_> = name.chars().collect();
    if letters.len() <= width || width == 0 {
        return name.to_owned();
    }
    let head = (width - 1) * 2 / 5;
    letters[..head].iter().chain(&['…']).chain(&letters[letters.len() - (width - 1 - head)..]).collect()
}
