//! `kubectl pm report` on six million kernel readings, beside pandas.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use podmonitor_recording::kernel::{Field, KernelReading, KernelRow, RunId};
use podmonitor_recording::layout::KERNEL_HEADER;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::figure::Unit::{Bytes, Ratio, Seconds};
use crate::figure::{Figure, MIB, median};
use crate::report::{Report, output};

const ROUNDS: usize = 3;
const CONTAINERS: [&str; 4] = ["app", "cache", "logs", "proxy"];
const SECONDS: i64 = 1_500_000;

pub fn measure(plugin: &Path, python: &Path, gnu_time: &Path) -> Vec<Figure> {
    let file = write_recording();
    let path = file.path().to_str().unwrap();
    let round = |_| {
        let peer = output(Command::new(python).args(["-c", include_str!("../kernel_figures.py"), path]));
        (serde_json::from_str(&peer).unwrap(), Report::run(gnu_time, plugin, path, "json"))
    };
    let rounds: Vec<(Value, _)> = (0..ROUNDS).map(round).collect();
    assert_agree(&serde_json::from_str(&rounds[0].1.output).unwrap(), &rounds[0].0);
    let pandas_seconds = median(rounds.iter().map(|(peer, _)| peer["seconds"].as_f64().unwrap()));
    let seconds = median(rounds.iter().map(|(_, ours)| ours.seconds));
    let peak_rss = rounds[0].1.peak_rss.max(Report::run(gnu_time, plugin, path, "html").peak_rss);
    vec![
        Ratio.of("kernel_report_seconds_vs_pandas", seconds / pandas_seconds).at_most(0.5),
        Bytes.of("kernel_report_peak_rss_bytes", peak_rss).at_most(200.0 * MIB),
        Seconds.of("kernel_report_seconds", seconds),
        Seconds.of("kernel_pandas_seconds", pandas_seconds),
    ]
}

/// 17 days of one pod, in which CPU, throttling, heap and cache are noise that changes every second.
fn write_recording() -> NamedTempFile {
    let (file, mut random) = (NamedTempFile::with_suffix(".csv").unwrap(), fastrand::Rng::with_seed(1));
    let (mut out, mut marks) = (BufWriter::new(file.as_file()), [0; CONTAINERS.len()]);
    out.write_all(KERNEL_HEADER.as_bytes()).unwrap();
    for second in 0..SECONDS {
        for (index, container) in CONTAINERS.into_iter().enumerate() {
            let run = RunId::parse(&format!("{index}123456789ab"));
            let mut reading = KernelReading::new((1_750_000_000 + second) * 1000, run);
            let (heap, cache) = (random.u64(200 << 20..260 << 20), random.u64(40 << 20..50 << 20));
            marks[index] = marks[index].max(heap + cache);
            for field in Field::ALL {
                let value = match field {
                    Field::Window => 1000,
                    Field::Cpu => random.u64(..500_000_000),
                    Field::Periods => 10,
                    Field::ThrottledPeriods => random.u64(..2),
                    Field::Memory => heap + cache / 2,
                    Field::Anon => heap,
                    Field::Cache => cache,
                    Field::Peak => marks[index],
                    Field::Mapped => 8 << 20,
                    Field::CpuStall => random.u64(..20_000),
                    Field::Shmem | Field::OomKills | Field::Leftover | Field::MemoryStall => 0,
                };
                reading.set(field, Some(value));
            }
            writeln!(out, "{}", KernelRow { namespace: "default", pod: "web", container, reading }).unwrap();
        }
    }
    // Or the kernel would write it out while the readers are timed.
    out.into_inner().unwrap().sync_all().unwrap();
    file
}

/// The percentiles are left out: the report's are of 15 s, and of what was needed.
fn assert_agree(report: &Value, pandas: &Value) {
    let containers = report["containers"].as_array().unwrap();
    assert_eq!(containers.len(), CONTAINERS.len());
    for ours in containers {
        let theirs = &pandas["containers"][ours["container"].as_str().unwrap()];
        for key in ["readings", "high_water_bytes", "heap_bytes", "throttled_periods", "cpu_seconds"] {
            let [ours, theirs] = [&ours["kernel"][key], &theirs[key]].map(|value| value.as_f64().unwrap());
            let tolerance = if key == "cpu_seconds" { theirs * 1e-5 } else { 0.0 };
            assert!((ours - theirs).abs() <= tolerance, "{key} is {ours}, but {theirs} by pandas");
        }
    }
}
