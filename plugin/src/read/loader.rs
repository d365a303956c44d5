//! Gathers files into one recording, and counts what is wrong with them.

use std::collections::HashSet;
use std::fmt;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fnv::FnvHashMap;
use podmonitor_analysis::{Key, Point, Recording};
use podmonitor_api::names;
use podmonitor_recording::lines::{Line, Lines};
use podmonitor_recording::text::printable;
use podmonitor_recording::{Checkpoint, Event, EventKind, FORMAT, Row, Target};

use super::line_ends::LineEnds;
use super::rows::{Placed, Rows};
use super::table;
use crate::source::{File, Kind};

const MOST_CONTAINERS: usize = 10_000;
/// Repeats and lines that are no rows count too, so that a small archive cannot keep the reader busy for long.
const MOST_ROWS: u64 = 50_000_000;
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
    series: Vec<(Key, Rows)>,
    lines: u64,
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
                let summaries = &mut self.recording.summaries;
                let summary =
                    checkpoint.ok().map(|it| it.summary).filter(|summary| !summaries.contains(summary));
                summaries.extend(summary);
                Ok(())
            }
        };
        outcome.with_context(|| self.label().to_owned())
    }

    fn label(&self) -> &str {
        self.labels.last().map_or("", String::as_str)
    }

    /// Call it for each line, before anything else is done with it.
    pub fn count_line(&mut self) -> Result<()> {
        self.lines += 1;
        // Each file may have a header.
        ensure!(
            self.lines <= MOST_ROWS + self.labels.len() as u64,
            "a report takes at most 50 million rows, repeats included; split the recording"
        );
        Ok(())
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
        let point = Point::new(row.time, row.cpu, row.memory, row.window);
        self.series[index].1.add(Placed { point, place: (u32::try_from(self.labels.len() - 1)?, line) })
    }

    fn add_series(&mut self, row: &Row<'_>, line: u32) -> Result<usize> {
        ensure!(
            self.index.len() < MOST_CONTAINERS,
            "line {line}: more than {MOST_CONTAINERS} containers; split the file"
        );
        let strange =
            [row.namespace, row.pod, row.container].into_iter().find(|name| !names::is_subdomain(name));
        if let Some(name) = strange {
            let place = format!("{}, line {line}: {name:?}", self.label());
            self.strange_names.add(|| place);
        }
        let target = Target { namespace: row.namespace.to_owned(), pod: row.pod.to_owned() };
        let key = Key::new(&target, row.container);
        // Two strange names can be the same once they are made safe to print.
        let namesake = strange.and_then(|_| self.series.iter().position(|(known, _)| *known == key));
        let index = namesake.unwrap_or_else(|| {
            self.series.push((key, Rows::default()));
            self.series.len() - 1
        });
        self.index.insert(self.joined_names.clone(), index);
        Ok(index)
    }

    fn add_events(&mut self, text: impl BufRead) -> Result<()> {
        let (mut lines, mut number) = (Lines::new(text), 0_u32);
        while let Some(line) = lines.next_line()? {
            number = number.saturating_add(1);
            self.count_line()?;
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
        let mut conflicts = Tally::default();
        for (key, rows) in self.series {
            let rows = rows.finish();
            for pair in rows.windows(2).filter(|pair| pair[0].point.time == pair[1].point.time) {
                let place =
                    |Placed { place: (file, line), .. }| format!("{}, line {line}", labels[file as usize]);
                conflicts.add(|| {
                    format!("{key} at {}, in {} and {}", pair[0].point.time, place(pair[0]), place(pair[1]))
                });
            }
            recording.series.insert(key, rows.into_iter().map(|row| row.point).collect());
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

#[cfg(test)]
mod tests {
    use podmonitor_recording::sample::HEADER;

    use super::*;

    #[test]
    fn the_row_past_the_limit_is_refused_without_reading_on() {
        let read = |rows: &mut dyn Read| {
            let mut loader = Loader { lines: MOST_ROWS - 3, ..Loader::default() };
            let content = &mut HEADER.as_bytes().chain(rows);
            loader.add(File { name: "usage.log", label: "big.csv".to_owned(), kind: Kind::Usage, content })
        };
        let row = "2026-12-25T09:42:27Z,default,web,app,1,1,15\n";
        read(&mut row.repeat(3).as_bytes()).unwrap();
        for mut endless in
            [row.repeat(4).as_bytes().chain(std::io::repeat(b'x')), b"".chain(std::io::repeat(b'\n'))]
        {
            let error = format!("{:#}", read(&mut endless).unwrap_err());
            assert!(error.starts_with("big.csv: a report takes at most 50 million rows"), "{error}");
        }
    }
}
