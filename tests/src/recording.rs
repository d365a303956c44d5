//! A recording as plain text, and the oracle that it is held to. Nothing here uses the code under test.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use test_metrics_server::Served;

use crate::command::run;
use crate::wait::eventually_some;

const HEADER: &str = "timestamp,namespace,pod,container,cpu_millicores,memory_bytes,window_seconds";
/// Prints each file under its name, and fails if one was rotated meanwhile. In the C locale closed files sort first.
pub(crate) const DUMP: &str = r#"set -e; export LC_ALL=C; files=$(ls usage*.log events*.log)
for file in $files; do echo "==> $file"; cat "$file"; done; [ "$files" = "$(ls usage*.log events*.log)" ]"#;

#[derive(Debug, Default)]
pub struct Recording {
    pub files: Vec<String>,
    /// Of all files, oldest first, without headers.
    pub rows: Vec<String>,
    pub events: Vec<Value>,
}

impl Recording {
    pub fn in_folder(dir: &Path) -> Self {
        let script = format!("cd '{}'; {DUMP}", dir.display());
        Self::parse(&eventually_some("the files hold still", || run("sh", &["-c", &script], "").ok()))
    }

    /// Panics unless every file has its header and every line is whole.
    pub(crate) fn parse(dump: &str) -> Self {
        let (mut recording, mut lines) = (Self::default(), dump.lines());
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

    /// The oracle: the rows are the distinct samples that were served, digit for digit, in order, each once, and
    /// every hole has a `Gap`. Read `served` after the recording, so it may go on a little further.
    #[track_caller]
    pub fn assert_is(&self, served: &[Served]) {
        let expected = Self::rows_served(served);
        assert!(!self.rows.is_empty());
        assert_eq!(self.rows, expected[..self.rows.len().min(expected.len())]);
        self.assert_holes_have_gaps();
    }

    #[track_caller]
    pub fn assert_holes_have_gaps(&self) {
        for pair in self.rows.windows(2) {
            let (from, to) = (&pair[0][..20], &pair[1][..20]);
            let Ok(window) = pair[1].rsplit(',').next().unwrap().parse::<f64>() else { continue };
            let hole = to.parse::<Timestamp>().unwrap().duration_since(from.parse().unwrap());
            let is_excused = |event: &Value| {
                matches!(event["type"].as_str(), Some("SettingsChanged" | "PodStarted"))
                    && (from..=to).contains(&event["time"].as_str().unwrap())
            };
            let has_cause = self.is_told(from, to) || self.events.iter().any(is_excused);
            assert!(
                has_cause || hole < SignedDuration::from_secs_f64(2.0 * window + 1.0),
                "no Gap from {from} to {to}"
            );
        }
    }

    /// A collector that is killed before the sample that ends a gap tells the rest in another.
    fn is_told(&self, from: &str, to: &str) -> bool {
        let mut ends =
            self.events.iter().filter(|event| event["from"] == from).filter_map(|event| event["to"].as_str());
        ends.any(|end| end == to || (from < end && end < to && self.is_told(end, to)))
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
