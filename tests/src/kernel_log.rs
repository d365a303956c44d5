//! Kernel readings as plain text, and the assertions about them. Nothing here uses the code under test.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::monitor::Monitor;
use crate::wait::eventually;

/// The agent reads each second. A longer distance than this between two rows is a hole.
const LONGEST_WINDOW: f64 = 5.0;

#[derive(Clone, Debug, PartialEq)]
pub struct KernelRow {
    pub time: Timestamp,
    pub container: String,
    pub run: String,
    pub window: Option<f64>,
    pub is_last: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct KernelLog {
    pub rows: Vec<KernelRow>,
}

impl KernelLog {
    /// Parses files or a stream. Panics unless each row is whole, and later than the one before it in its run.
    pub fn parse(text: &str) -> Self {
        let (mut rows, mut header, mut latest) = (Vec::new(), Vec::new(), HashMap::new());
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let cells: Vec<_> = line.split(',').collect();
            if cells[0] == "timestamp" {
                header = cells;
                continue;
            }
            assert_eq!(cells.len(), header.len(), "a bad row: {line}");
            let cell = |name| cells[header.iter().position(|column| *column == name).unwrap()];
            let time: Timestamp = cell("timestamp").parse().unwrap();
            assert!(latest.insert(cell("run"), time) < Some(time), "a repeated row: {line}");
            let (container, run) = (cell("container").to_owned(), cell("run").to_owned());
            let (window, is_last) = (cell("window_seconds").parse().ok(), !cell("end").is_empty());
            rows.push(KernelRow { time, container, run, window, is_last });
        }
        Self { rows }
    }

    pub fn of(&self, container: &str) -> Vec<&KernelRow> {
        self.rows.iter().filter(|row| row.container == container).collect()
    }

    /// The times of the two rows around each hole in a container's runs.
    pub fn holes(&self, container: &str) -> Vec<(Timestamp, Timestamp)> {
        let is_hole = |pair: &&[&KernelRow]| {
            let distance = pair[1].time.duration_since(pair[0].time).as_secs_f64();
            let is_joined = pair[1].window.is_some_and(|window| (distance - window).abs() < 0.5);
            !pair[0].is_last && (!is_joined || distance > LONGEST_WINDOW)
        };
        self.of(container).windows(2).filter(is_hole).map(|pair| (pair[0].time, pair[1].time)).collect()
    }
}

impl Monitor<'_> {
    pub fn kernel_log(&self) -> KernelLog {
        KernelLog::parse(&self.sh("export LC_ALL=C; cat /data/kernel*.log 2>/dev/null || true"))
    }

    /// Waits until it has recorded a reading of the container that is taken from now on.
    #[track_caller]
    pub fn wait_kernel_row(&self, container: &str) {
        self.ns.wait_phase(&self.collector(), "Running");
        let now = Timestamp::now();
        eventually("kernel.log has a new row", || {
            self.kernel_log().of(container).iter().any(|row| row.time > now)
        });
    }

    /// Asserts that the container's holes and its `KernelGap` events are the same, and gives their reasons.
    #[track_caller]
    pub fn kernel_gaps(&self, container: &str) -> Vec<String> {
        // A gap is written before the row that ends it, so the rows are read first.
        let (log, recording) = (self.kernel_log(), self.recording());
        let mut gaps = recording.of_type("KernelGap");
        gaps.retain(|gap| gap["container"] == container);
        let time = |value: &serde_json::Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
        let spans: Vec<_> = gaps.iter().map(|gap| (time(&gap["from"]), time(&gap["to"]))).collect();
        assert_eq!(log.holes(container), spans, "{gaps:#?}");
        gaps.iter().map(|gap| gap["reason"].as_str().unwrap().to_owned()).collect()
    }
}
