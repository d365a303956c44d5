//! Samples, and the CSV rows that they become.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::layout;
use crate::quantity::{self, Bytes, Decimal, Nanocores};

pub const HEADER: &str = layout::USAGE_HEADER;

/// The pod that is recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub namespace: String,
    pub pod: String,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.pod)
    }
}

/// What the metrics API published for a pod at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub time: Timestamp,
    /// The span over which CPU is a mean, if the API gave a usable one.
    pub window: Option<Duration>,
    /// Sorted by container.
    pub readings: Vec<Reading>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reading {
    pub container: String,
    pub cpu: Nanocores,
    pub memory: Bytes,
}

/// One container in one sample: a line of `usage.log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    pub time: Timestamp,
    pub namespace: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
    pub cpu: Nanocores,
    pub memory: Bytes,
    pub window: Option<Duration>,
}

impl Sample {
    pub fn cpu(&self) -> Nanocores {
        Nanocores(self.readings.iter().fold(0, |sum: u64, reading| sum.saturating_add(reading.cpu.0)))
    }

    pub fn memory(&self) -> Bytes {
        Bytes(self.readings.iter().fold(0, |sum: u64, reading| sum.saturating_add(reading.memory.0)))
    }

    pub fn rows<'a>(&'a self, target: &'a Target) -> impl Iterator<Item = Row<'a>> {
        self.readings.iter().map(|reading| Row {
            time: self.time,
            namespace: &target.namespace,
            pod: &target.pod,
            container: &reading.container,
            cpu: reading.cpu,
            memory: reading.memory,
            window: self.window,
        })
    }

    /// Its rows as they are in `usage.log`.
    pub fn to_csv(&self, target: &Target) -> Result<Vec<u8>, csv::Error> {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
        for row in self.rows(target) {
            writer.write_record(row.cells())?;
        }
        writer.into_inner().map_err(|error| error.into_error().into())
    }
}

impl<'a> Row<'a> {
    /// The cells, in the order of [`HEADER`].
    pub fn cells(&self) -> [String; 7] {
        [
            self.time.to_string(),
            self.namespace.to_owned(),
            self.pod.to_owned(),
            self.container.to_owned(),
            self.cpu.millicores().to_string(),
            self.memory.0.to_string(),
            self.window_seconds().map(|seconds| seconds.to_string()).unwrap_or_default(),
        ]
    }

    /// A JSON object with the keys of [`HEADER`]. It is put together by hand to keep the numbers' exact digits.
    pub fn to_json(&self) -> String {
        let [namespace, pod, container] =
            [self.namespace, self.pod, self.container].map(serde_json::Value::from);
        let window = self.window_seconds().map_or("null".to_owned(), |seconds| seconds.to_string());
        format!(
            r#"{{"timestamp":"{}","namespace":{namespace},"pod":{pod},"container":{container},"cpu_millicores":{},"memory_bytes":{},"window_seconds":{window}}}"#,
            self.time,
            self.cpu.millicores(),
            self.memory.0,
        )
    }

    fn window_seconds(&self) -> Option<Decimal> {
        Some(Decimal { units: u64::try_from(self.window?.as_nanos()).ok()?, places: 9 })
    }

    /// Reads a line exactly as a collector writes it. Kubernetes' names never need quotes, so each line
    /// stands alone and damage cannot spread to the next.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut cells = str::from_utf8(line).ok()?.split(',');
        let mut next = || cells.next();
        let row = Self::from_cells([next()?, next()?, next()?, next()?, next()?, next()?, next()?]);
        row.filter(|_| next().is_none())
    }

    /// The reverse of [`Self::cells`].
    pub fn from_cells([time, namespace, pod, container, cpu, memory, window]: [&'a str; 7]) -> Option<Self> {
        let (cpu, memory) = (Nanocores::from_millicores(cpu).ok()?, Bytes(memory.parse().ok()?));
        let window = match window {
            "" => None,
            seconds => Some(Duration::from_nanos(quantity::decimal(seconds, 9).ok()?)),
        };
        Some(Self { time: time.parse().ok()?, namespace, pod, container, cpu, memory, window })
    }
}

/// For people.
impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}/{}  cpu={}  memory={}", self.time, self.pod, self.container, self.cpu, self.memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "2026-12-25T09:42:27Z,default,web,app,100.049469,274432,14.995";

    #[test]
    fn a_row_keeps_its_digits_in_every_form() {
        let row = Row::parse(LINE.as_bytes()).unwrap();
        assert_eq!(row.cells().join(","), LINE);
        assert_eq!(row.to_string(), "2026-12-25T09:42:27Z  web/app  cpu=100m  memory=268Ki");
        assert_eq!(
            row.to_json(),
            r#"{"timestamp":"2026-12-25T09:42:27Z","namespace":"default","pod":"web","container":"app","cpu_millicores":100.049469,"memory_bytes":274432,"window_seconds":14.995}"#
        );
    }

    #[test]
    fn an_unknown_window_is_an_empty_cell() {
        let row = Row::parse(LINE.trim_end_matches("14.995").as_bytes()).unwrap();
        assert_eq!((row.window, row.cells()[6].as_str()), (None, ""));
        assert!(row.to_json().ends_with(r#""window_seconds":null}"#));
    }

    #[test]
    fn the_header_and_damaged_lines_are_not_rows() {
        for line in
            [HEADER.trim_end(), "", &LINE[..50], &format!("{LINE}{LINE}"), &LINE.replace("100.", "-1.")]
        {
            assert_eq!(Row::parse(line.as_bytes()), None, "{line}");
        }
    }
}
