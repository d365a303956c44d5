//! Gathers files into one recording, and counts what is wrong with them.

use std::collections::HashSet;
use std::fmt;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fnv::FnvHashMap;
use podmonitor_api::names;
use podmonitor_recording::lines::{Line, Lines};
use podmonitor_recording::text::printable;
use podmonitor_recording::{Checkpoint, Event, EventKind, FORMAT, Row, Target};

use super::line_ends::LineEnds;
use super::{Key, Point, Recording, table};
use crate::source::{File, Kind};

const MOST_CONTAINERS: usize = 10_000;
const LARGEST_CHECKPOINT: u64 = 1 << 20;

/// A count of like troubles, and the first of them. A file may have a million.
#[derive(Debug, Default)]
struct Tally {
    count: u64,
    first: String,
}

impl Tally {
    fn add(&mut self, describe: impl FnOnce() -> String) {
        if self.count == 0 {
            self.first = describe();
        }
        self.count += 1;
    }

    fn warning(&self, one: &str, many: &str) -> Option<String> {
        match self.count {
            0 => None,
            1 => Some(format!("1 {one}: {}", self.first)),
            count => Some(format!("{count} {many}; the first: {}", self.first)),
        }
    }
}

#[derive(Debug, Default)]
pub struct Loader {
    recording: Recording,
    labels: Vec<String>,
    series: Vec<(Key, Vec<Point>)>,
    /// The place in `series` of a row's names, joined by line ends, which no name can hold.
    index: FnvHashMap<String, usize>,
    joined_names: String,
    known_events: HashSet<String>,
    damaged: Tally,
    rounded: Tally,
    strange_names: Tally,
}

impl Loader {
    pub fn add(&mut self, file: File<'_>) -> Result<()> {
        self.labels.push(file.label);
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file.content);
        let text = BufReader::with_capacity(64 << 10, LineEnds::new(decoded));
        let outcome = match file.kind {
            Kind::Usage => table::read(text, self),
            Kind::Events => self.add_events(text),
            Kind::Checkpoint => {
                // Like the collector, do without a damaged one: the other files hold all but the dropped past.
                let checkpoint = serde_json::from_reader::<_, Checkpoint>(text.take(LARGEST_CHECKPOINT));
                self.recording.summaries.extend(checkpoint.ok().map(|checkpoint| checkpoint.summary));
                Ok(())
            }
        };
        outcome.with_context(|| self.label().to_owned())
    }

    fn label(&self) -> &str {
        self.labels.last().map_or("", String::as_str)
    }

    pub fn skip(&mut self, line: u32, cause: impl fmt::Display) {
        let label = self.labels.last().map_or("", String::as_str);
        self.damaged.add(|| format!("{label}, line {line}: {cause}"));
    }

    pub fn note_rounding(&mut self, line: u32) {
        let label = self.labels.last().map_or("", String::as_str);
        self.rounded.add(|| format!("{label}, line {line}; save the column as plain numbers"));
    }

    pub fn add_row(&mut self, row: &Row<'_>, line: u32) -> Result<()> {
        self.joined_names.clear();
        self.joined_names.extend([row.namespace, "\n", row.pod, "\n", row.container]);
        let index = match self.index.get(&self.joined_names) {
            Some(index) => *index,
            None => self.add_series(row, line)?,
        };
        let window_nanos = row.window.and_then(|window| window.as_nanos().try_into().ok()).unwrap_or(0);
        let place = (u32::try_from(self.labels.len() - 1)?, line);
        self.series[index].1.push(Point {
            time: row.time,
            cpu: row.cpu,
            memory: row.memory,
            window_nanos,
            place,
        });
        Ok(())
    }

    fn add_series(&mut self, row: &Row<'_>, line: u32) -> Result<usize> {
        let index = self.series.len();
        ensure!(
            index < MOST_CONTAINERS,
            "line {line}: more than {MOST_CONTAINERS} containers; split the file"
        );
        if let Some(name) =
            [row.namespace, row.pod, row.container].iter().find(|name| !names::is_subdomain(name))
        {
            let place = format!("{}, line {line}: {name:?}", self.label());
            self.strange_names.add(|| place);
        }
        let target = Target { namespace: row.namespace.to_owned(), pod: row.pod.to_owned() };
        self.series.push((Key::new(&target, row.container), Vec::new()));
        self.index.insert(self.joined_names.clone(), index);
        Ok(index)
    }

    fn add_events(&mut self, text: impl BufRead) -> Result<()> {
        let (mut lines, mut number) = (Lines::new(text), 0_u32);
        while let Some(line) = lines.next_line()? {
            number = number.saturating_add(1);
            let event = match line {
                Line::Whole(line) | Line::Unfinished(line) if line.trim_ascii().is_empty() => continue,
                Line::Whole(line) | Line::Unfinished(line) => Event::parse(line),
                Line::TooLong => None,
            };
            let Some(event) = event else {
                self.recording.has_damaged_events = true;
                self.skip(number, "it is not an event");
                continue;
            };
            if let EventKind::RecordingStarted { format, .. } = event.kind {
                ensure!(
                    format <= FORMAT,
                    "it has format {format}, and this plugin knows {FORMAT}; upgrade it"
                );
            }
            self.add_event(event);
        }
        Ok(())
    }

    fn add_event(&mut self, event: Event) {
        if self.known_events.insert(event.to_json()) {
            self.recording.events.push(event);
        }
    }

    pub fn finish(mut self) -> Recording {
        let kills: Vec<_> = self.recording.summaries.iter().filter_map(|s| s.last_oom_kill.clone()).collect();
        for kill in kills {
            self.add_event(kill);
        }
        let Self { mut recording, labels, .. } = self;
        recording.events.sort_by_key(|event| event.time);
        for (key, points) in self.series {
            recording.series.entry(key).and_modify(|all| all.extend(&points)).or_insert(points);
        }
        let mut conflicts = Tally::default();
        for (key, points) in &mut recording.series {
            points.sort_unstable_by_key(|point| (point.time, point.cpu, point.memory, point.place));
            points.dedup_by_key(|point| (point.time, point.cpu, point.memory));
            for pair in points.windows(2).filter(|pair| pair[0].time == pair[1].time) {
                let place =
                    |Point { place: (file, line), .. }| format!("{}, line {line}", labels[file as usize]);
                conflicts.add(|| {
                    format!("{key} at {}, in {} and {}", pair[0].time, place(pair[0]), place(pair[1]))
                });
            }
        }
        let warnings = [
            self.damaged.warning("damaged line was skipped", "damaged lines were skipped"),
            conflicts.warning(
                "time has two different readings, and both count",
                "times have two different readings, and all count",
            ),
            self.rounded.warning("memory value looks rounded", "memory values look rounded"),
            self.strange_names.warning(
                "container has a name that Kubernetes does not allow, and is reported apart",
                "containers have a name that Kubernetes does not allow, and are reported apart",
            ),
        ];
        recording.warnings = warnings.iter().flatten().map(|warning| printable(warning)).collect();
        recording
    }
}
