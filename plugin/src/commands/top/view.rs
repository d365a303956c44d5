//! What the user has chosen to see, and the keys that change it.

use std::cmp::Ordering;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::{SignedDuration, Timestamp};
use podmonitor_analysis::Key;
use podmonitor_analysis::live::{KEPT_MILLIS, Row, Trouble};
use podmonitor_recording::ObjectName;
use podmonitor_recording::time::shifted;

use super::model::Line;

const PAGE: isize = 15;

pub const KEYS: [(&str, &str); 12] = [
    ("↑ ↓ j k", "Choose a container. Also PgUp, PgDn, g and G"),
    ("Enter", "Open it: its last 15 minutes, its processes and its deaths"),
    ("Esc", "Go back, clear the filter, or go live again"),
    ("w", "Why did it die, or what is wrong with it?"),
    ("a", "What should its workload ask for?"),
    ("/", "Filter by name or node"),
    ("C M T R N W", "Sort by CPU, memory, throttling, restarts, name or worst; twice: up"),
    ("Space", "Pause, or go live again"),
    ("← → h l", "One second back or on, within the last 15 minutes"),
    ("[ ]", "30 seconds back or on"),
    ("?", "These keys"),
    ("q", "Quit"),
];

pub enum Action {
    Quit,
    Why(Key),
    Advise(String, ObjectName),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Order {
    #[default]
    Worst,
    #[strum(to_string = "CPU")]
    Cpu,
    Memory,
    Throttling,
    Restarts,
    Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Browsing,
    Typing,
    Help,
}

#[derive(Debug, Default)]
pub struct View {
    pub has_colour: bool,
    pub mode: Mode,
    pub order: Order,
    pub is_reversed: bool,
    pub filter: String,
    /// It is followed as the rows move. `None` is for the first.
    pub chosen: Option<Key>,
    pub opened: Option<Key>,
    pub paused_at: Option<Timestamp>,
    /// The first row on the screen.
    pub offset: usize,
}

/// Of two leaks, that with less time left is the worse.
fn urgency(row: &Row) -> Option<Trouble> {
    row.troubles.first().map(|worst| match worst {
        Trouble::Leak { seconds_left } => Trouble::Leak { seconds_left: u64::MAX - seconds_left },
        other => other.clone(),
    })
}

impl View {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, ..Self::default() }
    }

    /// Filters and sorts.
    pub fn arrange(&self, mut lines: Vec<Line>) -> Vec<Line> {
        let filter = self.filter.to_lowercase();
        lines.retain(|Line { row, node, .. }| {
            filter.is_empty() || format!("{}/{} {node}", row.key.namespace, row.key).contains(&filter)
        });
        lines.sort_by(|Line { row: a, .. }, Line { row: b, .. }| {
            let order = match self.order {
                // In steps of 10m, so that idle rows stay in their places.
                Order::Worst => urgency(b).cmp(&urgency(a)).then(
                    (b.cpu.used.unwrap_or(0) / 10_000_000).cmp(&(a.cpu.used.unwrap_or(0) / 10_000_000)),
                ),
                Order::Cpu => b.cpu.used.cmp(&a.cpu.used),
                Order::Memory => b.memory.used.cmp(&a.memory.used),
                Order::Throttling => {
                    b.throttled_percent.unwrap_or(-1.0).total_cmp(&a.throttled_percent.unwrap_or(-1.0))
                }
                Order::Restarts => b.restarts.cmp(&a.restarts),
                Order::Name => Ordering::Equal,
            };
            let order = order.then_with(|| a.key.cmp(&b.key));
            if self.is_reversed { order.reverse() } else { order }
        });
        lines
    }

    pub fn position(&self, lines: &[Line]) -> usize {
        lines.iter().position(|it| Some(&it.row.key) == self.chosen.as_ref()).unwrap_or(0)
    }

    pub fn press(
        &mut self,
        KeyEvent { code, modifiers, .. }: KeyEvent,
        lines: &[Line],
        now: Timestamp,
    ) -> Option<Action> {
        let chosen = match &self.opened {
            Some(key) => lines.iter().find(|it| it.row.key == *key),
            None => lines.get(self.position(lines)),
        };
        let chosen = chosen.map(|it| &it.row);
        match (self.mode, code) {
            (_, KeyCode::Char('c')) if modifiers.contains(KeyModifiers::CONTROL) => {
                return Some(Action::Quit);
            }
            (Mode::Typing, KeyCode::Char(letter)) if !letter.is_control() => self.filter.push(letter),
            (Mode::Typing, KeyCode::Backspace) => drop(self.filter.pop()),
            (Mode::Typing, KeyCode::Esc) => (self.mode, self.filter) = Default::default(),
            (_, KeyCode::Char('q')) => return Some(Action::Quit),
            (Mode::Typing, KeyCode::Enter) | (Mode::Help, _) => self.mode = Mode::Browsing,
            (_, KeyCode::Char('?')) => self.mode = Mode::Help,
            (_, KeyCode::Char('/')) => (self.mode, self.opened) = (Mode::Typing, None),
            (_, KeyCode::Char('w')) => {
                return Some(Action::Why(self.opened.clone().or(chosen.map(|it| it.key.clone()))?));
            }
            (_, KeyCode::Char('a')) => {
                return chosen.map(|it| Action::Advise(it.key.namespace.clone(), it.workload.clone()));
            }
            (_, KeyCode::Enter) => self.opened = chosen.map(|it| it.key.clone()),
            (_, KeyCode::Esc) if self.opened.is_some() => self.chosen = self.opened.take(),
            (_, KeyCode::Esc) if !self.filter.is_empty() => self.filter.clear(),
            (_, KeyCode::Esc) => self.paused_at = None,
            (_, KeyCode::Char(' ')) => self.paused_at = self.paused_at.xor(Some(now)),
            (_, KeyCode::Left | KeyCode::Char('h')) => self.step(-1, now),
            (_, KeyCode::Right | KeyCode::Char('l')) => self.step(1, now),
            (_, KeyCode::Char('[')) => self.step(-30, now),
            (_, KeyCode::Char(']')) => self.step(30, now),
            (_, KeyCode::Up | KeyCode::Char('k')) => self.choose(-1, lines),
            (_, KeyCode::Down | KeyCode::Char('j')) => self.choose(1, lines),
            (_, KeyCode::PageUp) => self.choose(-PAGE, lines),
            (_, KeyCode::PageDown) => self.choose(PAGE, lines),
            (_, KeyCode::Home | KeyCode::Char('g')) => self.chosen = None,
            (_, KeyCode::End | KeyCode::Char('G')) => self.choose(isize::MAX, lines),
            (_, KeyCode::Char(letter)) => self.sort(letter),
            _ => {}
        }
        None
    }

    fn choose(&mut self, step: isize, lines: &[Line]) {
        let line = lines.get(self.position(lines).saturating_add_signed(step)).or(lines.last());
        self.chosen =
            line.map(|it| it.row.key.clone()).filter(|_| self.opened.is_none()).or(self.chosen.take());
    }

    /// A step past now goes live again.
    fn step(&mut self, seconds: i64, now: Timestamp) {
        let moment = shifted(self.paused_at.unwrap_or(now), SignedDuration::from_secs(seconds));
        self.paused_at =
            (moment < now).then(|| moment.max(shifted(now, SignedDuration::from_millis(-KEPT_MILLIS))));
    }

    fn sort(&mut self, letter: char) {
        let order = match letter.to_ascii_uppercase() {
            'W' => Order::Worst,
            'C' | 'P' => Order::Cpu,
            'M' => Order::Memory,
            'T' => Order::Throttling,
            'R' => Order::Restarts,
            'N' => Order::Name,
            _ => return,
        };
        (self.is_reversed, self.order, self.chosen) = (order == self.order && !self.is_reversed, order, None);
    }
}
