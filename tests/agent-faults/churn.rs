//! 300 short containers in a minute, while one reader of a stream never reads.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, Read};
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use podmonitor_tests::private_agent::{PrivateAgent, cgroup_root};
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::{KernelLog, TestNamespace, eventually, workload};
use serde_json::json;

const CONTAINERS: u32 = 300;
/// Too little for all of them.
const RING_SIZE: u64 = 256 << 10;

/// Stands in for a runtime, which could not start containers this fast here. The cgroups and processes are real.
fn run_short_containers(pod_uid: &str, mut after_each: impl FnMut()) {
    let start = Instant::now();
    for number in 1..=CONTAINERS {
        let path = format!("kubepods/burstable/pod{pod_uid}/{number:012}{:052}", 0);
        let folders: BTreeSet<PathBuf> =
            ["memory", "cpu", "cpuacct"].map(|it| cgroup_root(it).join(&path)).into();
        for folder in &folders {
            fs::create_dir(folder).unwrap();
        }
        let script = r#"for it; do echo $$ >"$it/cgroup.procs"; done; exec sleep 0.15"#;
        assert!(Command::new("sh").args(["-ec", script, "sh"]).args(&folders).status().unwrap().success());
        for folder in &folders {
            eventually("the cgroup is removed", || fs::remove_dir(folder).is_ok());
        }
        after_each();
        // The rate is the fault itself.
        thread::sleep((Duration::from_mins(1) / CONTAINERS * number).saturating_sub(start.elapsed()));
    }
}

/// A figure in kilobytes from the agent's `/proc/PID/status`.
fn status_field(agent: &PrivateAgent, name: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", agent.process.child.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok()).unwrap()
}

/// Reads a stream to its end. Gives its text, and how old the newest row of a batch was at the most.
fn follow(stream: impl BufRead) -> (String, SignedDuration) {
    let (mut text, mut newest, mut lag) = (String::new(), None, SignedDuration::ZERO);
    for line in stream.lines().map(Result::unwrap) {
        lag = lag.max(newest.map_or(lag, |time| Timestamp::now().duration_since(time)));
        newest = newest.max(line.split(',').next().unwrap().parse::<Timestamp>().ok());
        text.extend([&line, "\n"]);
    }
    (text, lag)
}

#[test]
fn many_short_containers_and_a_reader_that_never_reads_take_bounded_memory_and_hold_up_nobody() {
    // Long names make long rows, which soon fill the buffers between the agent and a reader.
    let (ns, pod) = (TestNamespace::new("churn"), "long".repeat(35));
    let names = ["a", "b", "c", "d", "e", "f"].map(|letter| letter.repeat(60));
    ns.apply(&workload::pod(&pod, &names.each_ref().map(|name| workload::container(name, workload::IDLE))));
    ns.apply(&workload::idle("churn"));
    let (monitor, token) = (ns.monitor("churn", &json!({"podName": "churn"})), ns.reader_token());
    ns.wait_phase(&pod, "Running");
    monitor.wait_condition("KernelReadings", "Streaming");
    let (credentials, shared_agent) = (PrivateAgent::credentials(), agent_pod());
    let agent = PrivateAgent::start(&credentials, &[&format!("--ring-size={RING_SIZE}")]);
    let [(200, mut stalled), (200, live)] = [(); 2].map(|()| agent.open(&ns.stream_path(&pod), Some(&token)))
    else {
        panic!("a stream was refused");
    };
    let live = thread::spawn(|| follow(live));
    let (heap, table) = (status_field(&agent, "RssAnon:"), status_field(&agent, "FDSize:"));

    let uid = ns.get("pods/churn")["metadata"]["uid"].take();
    run_short_containers(uid.as_str().unwrap(), || assert!(status_field(&agent, "RssAnon:") < heap + 4096));
    assert!(
        agent.metric("ring_bytes", &token) <= RING_SIZE && agent.metric("evicted_runs_total", &token) > 0
    );
    assert!(status_field(&agent, "FDSize:") <= 2 * table, "it keeps the files of ended containers open");
    assert_eq!(agent.metric("streams", &token), 2);

    // The DaemonSet's agent saw them too, and gave none of them to the pod's real container.
    monitor.wait_kernel_row("app");
    assert_eq!(monitor.kernel_gaps("app"), [""; 0]);
    assert_eq!(monitor.kernel_log().rows.iter().map(|row| &row.run).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(agent_pod()["status"]["containerStatuses"], shared_agent["status"]["containerStatuses"]);

    ns.delete("pods/churn");
    ns.delete(&format!("pods/{pod}"));
    let (text, lag) = live.join().unwrap();
    assert!(
        text.len() > 100 << 10 && lag < SignedDuration::from_secs(10),
        "{} bytes, {lag:#} late",
        text.len()
    );
    let log = KernelLog::parse(&text);
    assert!(names.iter().all(|name| log.holes(name).is_empty() && log.of(name).len() >= 60));
    eventually("each short container is counted", || {
        agent.metric("evicted_runs_total", &token) + agent.metric("unnamed_runs_total", &token)
            >= CONTAINERS.into()
    });

    // The other stream is still waiting, and goes on where it stopped.
    assert_eq!(agent.metric("streams", &token), 1);
    let mut late = String::new();
    stalled.read_to_string(&mut late).unwrap();
    assert!(
        late.ends_with("# done\n") && KernelLog::parse(&late).rows.iter().all(|row| log.rows.contains(row))
    );
}
