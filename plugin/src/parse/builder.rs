//! Gathers rows and events into one recording, and counts what is wrong with them.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Result, ensure};
use fnv::FnvHashMap;
use podmonitor_analysis::{Key, Point, Recording, Span};
use podmonitor_api::names;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Event, Summary, Target};

use super::container::{Container, Place};
use super::schema::AnyRow;

const MOST_CONTAINERS: usize = 10_000;
/// Repeats and lines that are no rows count too, so that a small archive cannot keep the reader busy for long.
const MOST_ROWS: u64 = 50_000_000;
/// With more kernel readings than this, a report merges them. These take about 100 MiB.
const MOST_UNMERGED: usize = 500_000;

/// How often one kind of problem came up, and where first. A file may have a million.
#[derive(Debug, Default)]
struct ProblemCount {
    count: u64,
    first: String,
}

impl ProblemCount {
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
pub struct RecordingBuilder {
    recording: Recording,
    labels: Vec<String>,
    series: Vec<(Key, Container)>,
    lines: u64,
    /// The place in `series` of a row's names, joined by line ends, which no name can hold.
    index: FnvHashMap<String, usize>,
    joined_names: String,
    known_events: HashSet<String>,
    damaged: ProblemCount,
    rounded: ProblemCount,
    strange_names: ProblemCount,
}

impl RecordingBuilder {
    pub fn begin_file(&mut self, label: String) {
        self.labels.push(label);
    }

    pub fn label(&self) -> &str {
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

    pub fn add_row(&mut self, row: AnyRow<'_>, line: u32) -> Result<()> {
        let [namespace, pod, container] = row.names();
        self.joined_names.clear();
        self.joined_names.extend([namespace, "\n", pod, "\n", container]);
        let index = match self.index.get(&self.joined_names) {
            Some(index) => *index,
            None => self.add_series(row.names(), line)?,
        };
        let (_, rows) = &mut self.series[index];
        let place = (u32::try_from(self.labels.len() - 1)?, line);
        match row {
            AnyRow::Sample(row) => {
                rows.add_sample(Point::new(row.time, row.cpu, row.memory, row.window), place)
            }
            AnyRow::Kernel(row) => rows.add_reading(&row.reading),
        }
    }

    fn add_series(&mut self, [namespace, pod, container]: [&str; 3], line: u32) -> Result<usize> {
        ensure!(
            self.index.len() < MOST_CONTAINERS,
            "line {line}: more than {MOST_CONTAINERS} containers; split the file"
        );
        let strange = [namespace, pod, container].into_iter().find(|name| !names::is_subdomain(name));
        if let Some(name) = strange {
            let place = format!("{}, line {line}: {name:?}", self.label());
            self.strange_names.add(|| place);
        }
        let target = Target { namespace: namespace.to_owned(), pod: pod.to_owned() };
        let key = Key::new(&target, container);
        // Two strange names can be the same once they are made safe to print.
        let namesake = strange.and_then(|_| self.series.iter().position(|(known, ..)| *known == key));
        let index = namesake.unwrap_or_else(|| {
            self.series.push((key, Container::default()));
            self.series.len() - 1
        });
        self.index.insert(self.joined_names.clone(), index);
        Ok(index)
    }

    pub fn skip_event(&mut self, line: u32) {
        self.recording.has_damaged_events = true;
        self.skip(line, "it is not an event");
    }

    pub fn add_summary(&mut self, summary: Summary) {
        if !self.recording.summaries.contains(&summary) {
            self.recording.summaries.push(summary);
        }
    }

    pub fn add_event(&mut self, event: Event) {
        if self.known_events.insert(event.to_json()) {
            self.recording.events.push(event);
        }
    }

    /// `reported` are the spans of the reports that will be made, or `None` if every reading is needed as it is.
    pub fn finish(mut self, reported: Option<&[Span]>) -> Recording {
        let readings: usize = self.series.iter().map(|(_, rows)| rows.count_readings()).sum();
        let merge_for = reported.filter(|_| readings > MOST_UNMERGED);
        let kills: Vec<_> = self.recording.summaries.iter().filter_map(|s| s.last_oom_kill.clone()).collect();
        for kill in kills {
            self.add_event(kill);
        }
        let Self { mut recording, labels, .. } = self;
        recording.events.sort_by_key(|event| event.time);
        let mut conflicts = ProblemCount::default();
        let place = |(file, line): Place| format!("{}, line {line}", labels[file as usize]);
        for (key, rows) in self.series {
            let (samples, readings) = rows.finish(merge_for);
            for [(one, here), (other, there)] in samples.array_windows() {
                if one.time == other.time {
                    conflicts
                        .add(|| format!("{key} at {}, in {} and {}", one.time, place(*here), place(*there)));
                }
            }
            if !readings.is_empty() {
                recording.kernel.insert(key.clone(), readings);
            }
            if !samples.is_empty() {
                recording.series.insert(key, samples.into_iter().map(|(point, _)| point).collect());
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

#[cfg(test)]
impl RecordingBuilder {
    pub fn with_room_for(rows: u64) -> Self {
        Self { lines: MOST_ROWS - rows, ..Self::default() }
    }
}
