//! The collector's memory after a million samples, and at a start on the volume that they have filled.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use podmonitor_tests::Running;
use serde_json::json;
use tempfile::TempDir;

use crate::figure::Figure;
use crate::figure::Unit::{Bytes, Ratio};
use crate::loopback::{CONTAINERS, Loopback, POD};
use crate::process::Process;

const SAMPLES: usize = 1_000_000;
/// What a fresh collector has taken when it is measured: five minutes' worth.
const FRESH: usize = 20;
/// On a disk, the million syncs would take most of an hour.
const TMPFS: &str = "/dev/shm";

pub fn measure(program: &Path) -> Vec<Figure> {
    let (mut source, folder) = (Loopback::start(), TempDir::new_in(TMPFS).unwrap());
    let kubeconfig = json!({
        "current-context": "loopback",
        "clusters": [{"name": "loopback", "cluster": {"server": format!("http://{}", source.address)}}],
        "contexts": [{"name": "loopback", "context": {"cluster": "loopback"}}],
    });
    fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();

    let mut collector = Collector::start(program, folder.path());
    let fresh = collector.after(FRESH, &mut source);
    let old = collector.after(SAMPLES - FRESH, &mut source);
    drop(collector);
    source.forget_watch();
    let events = fs::read_to_string(folder.path().join("data/events.log")).unwrap();
    assert!(events.contains("FileDropped"), "the volume is not full");
    let on_full_volume = Collector::start(program, folder.path()).after(FRESH, &mut source);

    vec![
        Ratio.of("collector_rss_after_million_vs_fresh", old.rss / fresh.rss).at_most(1.1),
        Ratio.of("collector_rss_on_full_volume_vs_fresh", on_full_volume.rss / fresh.rss).at_most(1.1),
        Bytes.of("collector_anonymous_bytes_fresh", fresh.anonymous),
        Bytes.of("collector_anonymous_bytes_after_million", old.anonymous),
        Bytes.of("collector_anonymous_bytes_on_full_volume", on_full_volume.anonymous),
    ]
}

struct Memory {
    rss: f64,
    anonymous: f64,
}

struct Collector {
    running: Running,
    stdout: Lines<BufReader<ChildStdout>>,
}

impl Collector {
    fn start(program: &Path, folder: &Path) -> Self {
        let mut running = Running::start(
            Command::new(program)
                .args(["--kubeconfig=kubeconfig", "--data-dir=data", "--log-level=error", "--pod", POD])
                .current_dir(folder)
                .stdout(Stdio::piped()),
        );
        let stdout = BufReader::new(running.0.stdout.take().unwrap()).lines();
        Self { running, stdout }
    }

    /// A sample is printed once it is on the volume, so each that is counted here was recorded.
    fn after(&mut self, samples: usize, source: &mut Loopback) -> Memory {
        for _ in 0..samples {
            let rows = self.stdout.by_ref().map(Result::unwrap).filter(|line| line.contains("  cpu="));
            assert_eq!(rows.take(CONTAINERS.len()).count(), CONTAINERS.len(), "the collector has ended");
            source.nudge();
        }
        let process = Process::of(&self.running);
        Memory { rss: process.rss(), anonymous: process.anonymous() }
    }
}
