//! `kubectl pm report` on one and ten million rows, beside pandas.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::figure::Unit::{Bytes, Ratio, Seconds};
use crate::figure::{Figure, MIB, median};

const ROUNDS: usize = 5;
const CONTAINERS: [&str; 4] = ["app", "cache", "logs", "proxy"];

pub fn measure(plugin: &Path, python: &Path, gnu_time: &Path) -> Vec<Figure> {
    let folder = TempDir::new().unwrap();
    let [million, ten_million] = [1_000_000, 10_000_000].map(|rows| write_recording(folder.path(), rows));
    let report = |source: &str, format| Report::run(gnu_time, plugin, source, format);
    let pandas = || -> Value {
        let script = include_str!("../percentiles.py");
        serde_json::from_str(&output(Command::new(python).args(["-c", script, &million]))).unwrap()
    };
    // In turns, so that whatever else the machine does falls on all three alike.
    let rounds: Vec<_> =
        (0..ROUNDS).map(|_| (pandas(), report(&million, "json"), report(&ten_million, "json"))).collect();
    let (peer, small, large) = &rounds[0];
    assert_agree(&serde_json::from_str(&small.output).unwrap(), peer);

    let pandas_seconds = median(rounds.iter().map(|(peer, ..)| peer["seconds"].as_f64().unwrap()));
    let seconds = median(rounds.iter().map(|(_, small, _)| small.seconds));
    let large_seconds = median(rounds.iter().map(|(.., large)| large.seconds));
    let pages = [&million, &ten_million].map(|source| report(source, "html"));
    let largest_page = pages[0].output.len().max(pages[1].output.len());
    vec![
        Ratio.of("report_seconds_vs_pandas", seconds / pandas_seconds).at_most(1.0),
        Bytes.of("report_peak_rss_bytes", small.peak_rss.max(pages[0].peak_rss)).at_most(100.0 * MIB),
        Ratio.of("report_seconds_10m_vs_1m", large_seconds / seconds).at_most(12.0),
        Bytes.of("report_html_bytes", largest_page as f64).at_most(6e6),
        Seconds.of("report_seconds", seconds),
        Seconds.of("pandas_seconds", pandas_seconds),
        Bytes.of("report_peak_rss_bytes_10m", large.peak_rss.max(pages[1].peak_rss)),
    ]
}

/// Returns the file's path. The values are noise, which neither sorts nor thins any easier than real ones.
fn write_recording(folder: &Path, rows: usize) -> String {
    let path = folder.join(format!("{rows}.csv"));
    let (mut file, mut random) = (BufWriter::new(File::create(&path).unwrap()), fastrand::Rng::with_seed(1));
    writeln!(file, "timestamp,namespace,pod,container,cpu_millicores,memory_bytes,window_seconds").unwrap();
    let mut time = Timestamp::constant(1_750_000_000, 0);
    for _ in 0..rows / CONTAINERS.len() {
        time += SignedDuration::from_secs(15);
        let stamp = time.to_string();
        for container in CONTAINERS {
            let (whole, fraction, pages) =
                (random.u32(..500), random.u32(..1_000_000), random.u64(10_000..100_000));
            writeln!(file, "{stamp},default,web,{container},{whole}.{fraction:06},{},15", pages * 4096)
                .unwrap();
        }
    }
    // Or the kernel would write it out while the readers are timed.
    file.into_inner().unwrap().sync_all().unwrap();
    path.display().to_string()
}

pub struct Report {
    pub output: String,
    pub seconds: f64,
    pub peak_rss: f64,
}

impl Report {
    pub fn run(gnu_time: &Path, plugin: &Path, source: &str, format: &str) -> Self {
        let (kibibytes, mut command) = (NamedTempFile::new().unwrap(), Command::new(gnu_time));
        command.args(["--format=%M", "--output"]).args([kibibytes.path(), plugin]);
        command.args(["report", "--from", source, "-o", format]);
        let start = Instant::now();
        let output = output(&mut command);
        let seconds = start.elapsed().as_secs_f64();
        let kibibytes: f64 = fs::read_to_string(kibibytes).unwrap().trim().parse().unwrap();
        Self { output, seconds, peak_rss: kibibytes * 1024.0 }
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{} has failed", command.get_program().display());
    String::from_utf8(output.stdout).unwrap()
}

/// The race is fair only if both have done the same work.
fn assert_agree(report: &Value, pandas: &Value) {
    let containers = report["containers"].as_array().unwrap();
    assert_eq!(containers.len(), CONTAINERS.len());
    for ours in containers {
        let name = ours["container"].as_str().unwrap();
        for (column, ranks) in pandas["containers"][name].as_object().unwrap() {
            for (rank, theirs) in ranks.as_object().unwrap() {
                let [ours, theirs] = [&ours[column][rank], theirs].map(|value| value.as_f64().unwrap());
                assert!(
                    (ours - theirs).abs() < 1e-6,
                    "{rank} of {name}'s {column}: {ours}, but {theirs} by pandas"
                );
            }
        }
    }
}
