//! A recording as plain text, and the assertions about it. Nothing here uses the code under test.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use test_metrics_server::Served;

use crate::command::run;
use crate::wait::eventually_some;

const HEADER: &str = "timestamp,namespace,pod,container,cpu_millicores,memory_bytes,window_seconds";
/// The longest that a collector may take to write a sample that it was served.
const WRITE_DELAY: SignedDuration = SignedDuration::from_secs(5);
/// Prints each file under its name, and fails if one was rotated meanwhile. In the C locale closed files sort first.
pub(crate) const DUMP: &str = r#"set -e; export LC_ALL=C; files=$(ls usage*.log events*.log)
for file in $files; do echo "==> $file"; cat "$file"; done; [ "$files" = "$(ls usage*.log events*.log)" ]"#;

#[derive(Debug, Default)]
pub struct Recording {
    pub files: Vec<String>,
    /// Of all files, oldest first, without headers.
    pub rows: Vec<String>,
    pub events: Vec<Value>,
    /// A time before the files were read.
    pub read_at: Timestamp,
}

impl Recording {
    pub fn in_folder(dir: &Path) -> Self {
        let script = format!("cd '{}'; {DUMP}", dir.display());
        Self::read(|| run("sh", &["-c", &script], "").ok())
    }

    /// Parses the output of [`DUMP`]. Panics unless every file has its header and every line is whole.
    pub(crate) fn read(dump: impl FnMut() -> Option<String>) -> Self {
        let mut recording = Self { read_at: Timestamp::now(), ..Self::default() };
        let dump = eventually_some("the files are read between two rotations", dump);
        let mut lines = dump.lines();
        assert!(dump.ends_with('\n'), "a torn last line in:\n{dump}");
        while let Some(line) = lines.next() {
            if let Some(file) = line.strip_prefix("==> ") {
                assert!(
                    file.starts_with("events") || lines.next() == Some(HEADER),
                    "{file} lacks the header"
                );
                recording.files.push(file.to_owned());
            } else if recording.files.last().unwrap().starts_with("events") {
                recording
                    .events
                    .push(serde_json::from_str(line).unwrap_or_else(|_| panic!("a bad event: {line}")));
            } else {
                assert!(
                    line.split(',').count() == 7 && line[..20].parse::<Timestamp>().is_ok(),
                    "a bad row: {line}"
                );
                recording.rows.push(line.to_owned());
            }
        }
        recording
    }

    pub fn of_type(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    pub fn gap_reasons(&self) -> Vec<&str> {
        self.of_type("Gap").iter().map(|gap| gap["reason"].as_str().unwrap()).collect()
    }

    /// One numeric column of one container's rows.
    pub fn column(&self, container: &str, name: &str) -> Vec<f64> {
        let index = HEADER.split(',').position(|column| column == name).unwrap();
        let rows = self.rows.iter().map(|row| row.split(',').collect::<Vec<_>>());
        rows.filter(|cells| cells[3] == container).map(|cells| cells[index].parse().unwrap()).collect()
    }

    /// The time of each sample.
    pub fn times(&self) -> Vec<Timestamp> {
        let mut times: Vec<_> = self.rows.iter().map(|row| row[..20].parse().unwrap()).collect();
        times.dedup();
        times
    }

    /// Asserts that the rows are the distinct samples that were served, digit for digit, in order and each once,
    /// and that every hole has a `Gap`. Get `served` after the recording, so that it is at least as long.
    #[track_caller]
    pub fn assert_matches_served(&self, served: &[Served]) {
        // A collector writes a reply before it asks again, so only the last reply may still have been unwritten
        // when the files were read, and only if it was recent.
        let mut due = served.partition_point(|reply| reply.at < self.read_at);
        if due > 0 && self.read_at.duration_since(served[due - 1].at) < WRITE_DELAY {
            due -= 1;
        }
        let (required, all) = (Self::rows_served(&served[..due]).len(), Self::rows_served(served));
        assert_eq!(self.rows, all[..self.rows.len().max(required).max(1).min(all.len())]);
        assert!(!self.rows.is_empty(), "no sample was served");
        self.assert_holes_have_gaps();
    }

    /// A sample's window reaches back to the sample before it, so a longer distance means that one is missing.
    #[track_caller]
    pub fn assert_holes_have_gaps(&self) {
        for pair in self.rows.windows(2) {
            let (from, to) = (&pair[0][..20], &pair[1][..20]);
            let Ok(window) = pair[1].rsplit(',').next().unwrap().parse::<f64>() else { continue };
            let distance = to.parse::<Timestamp>().unwrap().duration_since(from.parse().unwrap());
            // Timestamps are whole seconds, and the scrapes of a busy machine are uneven.
            let is_on_time = distance.as_secs_f64() <= window + (window / 2.0).max(1.0);
            assert!(
                is_on_time || self.has_gap(from, to) || self.expects_no_samples(from, to),
                "no Gap from {from} to {to} in {:#?}",
                self.events
            );
        }
    }

    /// Whether the pod was replaced, or the monitor suspended or given an interval, between these times.
    fn expects_no_samples(&self, from: &str, to: &str) -> bool {
        let later_pods = self.of_type("PodStarted").into_iter().skip(1);
        let mut changes = later_pods.chain(self.of_type("SettingsChanged"));
        changes.any(|event| (from..=to).contains(&event["time"].as_str().unwrap()))
    }

    /// If a collector is killed before the sample that ends a gap, the next one records the rest as a second gap.
    fn has_gap(&self, from: &str, to: &str) -> bool {
        let gaps = [self.of_type("Gap"), self.of_type("ClockStepped")].concat();
        let gaps = gaps.into_iter().filter(|gap| gap["from"] == from);
        let mut ends = gaps.filter_map(|gap| gap["to"].as_str());
        ends.any(|end| end == to || (from < end && end < to && self.has_gap(end, to)))
    }

    /// The rows of the distinct samples among the replies.
    pub fn rows_served(served: &[Served]) -> Vec<String> {
        let (mut seen, mut rows) = (BTreeSet::new(), Vec::new());
        for sample in served.iter().filter_map(Served::sample) {
            let text = |pointer: &str| sample.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let mut containers = sample["containers"].as_array().cloned().unwrap_or_default();
            if containers.is_empty() || !seen.insert(text("/timestamp").to_owned()) {
                continue;
            }
            containers.sort_by_key(|container| container["name"].to_string());
            rows.extend(containers.iter().map(|container| {
                let (name, usage) = (container["name"].as_str().unwrap(), &container["usage"]);
                let (cpu, memory) =
                    (millicores(usage["cpu"].as_str().unwrap()), bytes(usage["memory"].as_str().unwrap()));
                let (time, namespace, pod) =
                    (text("/timestamp"), text("/metadata/namespace"), text("/metadata/name"));
                format!("{time},{namespace},{pod},{name},{cpu},{memory},{}", seconds(text("/window")))
            }));
        }
        rows
    }
}

fn amount(quantity: &str, units: &[(&str, u64)]) -> u64 {
    let value =
        |(suffix, unit): &(&str, u64)| Some(quantity.strip_suffix(suffix)?.parse::<u64>().ok()? * unit);
    units.iter().find_map(value).unwrap_or_else(|| panic!("an unexpected quantity: {quantity}"))
}

fn fixed_point(units: u64, places: u32) -> String {
    let one = 10_u64.pow(places);
    let text = format!("{}.{:0width$}", units / one, units % one, width = places as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn millicores(cpu: &str) -> String {
    fixed_point(amount(cpu, &[("n", 1), ("u", 1_000), ("m", 1_000_000), ("", 1_000_000_000)]), 6)
}

fn bytes(memory: &str) -> u64 {
    amount(memory, &[("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30), ("", 1)])
}

fn seconds(window: &str) -> String {
    let nanos = window.parse::<SignedDuration>().map(|window| u64::try_from(window.as_nanos()).unwrap());
    nanos.map(|nanos| fixed_point(nanos, 9)).unwrap_or_default()
}
