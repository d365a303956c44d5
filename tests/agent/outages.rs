//! An agent that cannot reach the API server, and a collector that cannot reach the agent.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use podmonitor_tests::private_agent::PrivateAgent;
use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::runtime::{agent_pod, in_network, signal};
use podmonitor_tests::{KernelLog, TestNamespace, assert_has, eventually, rounds, workload};
use serde_json::json;

#[test]
fn without_the_api_server_the_agent_reads_on_and_names_the_new_containers_afterwards() {
    let ns = TestNamespace::new("agent-outage");
    let proxy = Proxy::start(ns.read_only_agent());
    ns.apply(&workload::idle("steady"));
    let (agent, token) = (PrivateAgent::start(&proxy.credentials, &[]), ns.reader_token());
    ns.wait_phase("steady", "Running");
    let steady = agent.open(&ns.stream_path("steady"), Some(&token)).1;
    let (mut steady, mut text) = (steady.lines().map(Result::unwrap), String::new());
    let mut read_until_now = || {
        let now = Timestamp::now();
        while KernelLog::parse(&text).rows.last().is_none_or(|row| row.time < now) {
            text.extend([steady.next().unwrap(), "\n".into()]);
        }
        KernelLog::parse(&text)
    };
    read_until_now();

    proxy.set(|traffic| traffic.reset = true);
    let began = Instant::now();
    agent.process.wait_stderr("cannot watch pods");
    // It succeeds at its third run, and a status names only the last two.
    let mut job = workload::once("job", "sleep 1; echo >>/runs/count; [ $(wc -l </runs/count) = 3 ]");
    job["spec"]["restartPolicy"] = json!("OnFailure");
    job["spec"]["volumes"] = json!([{"name": "runs", "emptyDir": {}}]);
    job["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "runs", "mountPath": "/runs"}]);
    ns.apply(&job);
    ns.apply(&workload::idle("new"));
    ns.wait_phase("job", "Succeeded");
    assert_eq!(agent.get(&ns.stream_path("job"), Some(&token)).0, 503);
    // An open stream goes on all the while.
    while began.elapsed() < Duration::from_secs(rounds(20, 300).into()) {
        read_until_now();
    }
    assert_eq!((read_until_now().holes("app"), agent.get("/healthz", None).0), (vec![], 200));

    let ended = Timestamp::now();
    proxy.set(|traffic| traffic.reset = false);
    eventually("it watches again", || agent.get("/metrics", Some(&token)).1.contains("pod_watch_up 1\n"));
    let job = KernelLog::parse(&agent.get(&ns.stream_path("job"), Some(&token)).1);
    let runs: BTreeSet<_> = job.rows.iter().map(|row| &row.run).collect();
    let named = ns.get("pods/job")["status"]["containerStatuses"][0].to_string();
    assert!(!runs.is_empty() && runs.iter().all(|run| named.contains(&run[3..])), "{runs:?} in {named}");
    assert!(job.rows[0].window.is_some() && job.rows.last().unwrap().is_last);
    eventually("the first run is counted", || agent.metric("unnamed_runs_total", &token) >= 1);

    let new = agent.open(&ns.stream_path("new"), Some(&token)).1.lines().map(Result::unwrap);
    let new = KernelLog::parse(&new.take_while(|line| line != "#").collect::<Vec<_>>().join("\n"));
    assert!(new.rows[0].time < ended && new.rows[0].window.is_some() && new.holes("app").is_empty());
}

#[test]
fn behind_a_network_that_drops_its_packets_a_monitor_records_as_ever_and_catches_up_later() {
    let ns = TestNamespace::new("dropped");
    let monitor = ns.recorded(json!({}));
    monitor.wait_kernel_row("app");
    // The collector's packets for the agent go to a hardware address that nobody has.
    let agent = agent_pod()["status"]["podIP"].take();
    let neighbour = |verb, more: &[&str]| {
        in_network(
            &monitor.pod(),
            &[&["ip", "neigh", verb, agent.as_str().unwrap(), "dev", "eth0"], more].concat(),
        );
    };
    neighbour("replace", &["lladdr", "02:00:00:00:00:fe"]);
    assert_has!(monitor.wait_condition("KernelReadings", "AgentUnreachable"), "a NetworkPolicy must allow");
    monitor.wait_state("Recording");
    let recording = monitor.recording();
    recording.assert_matches_served(&ns.served("web"));

    // A collector that starts behind that network reports too.
    let first = monitor.status()["collectorInstance"].take();
    signal(&monitor.pod(), "SIGTERM");
    eventually("a new collector reports", || monitor.status()["collectorInstance"] != first);
    monitor.wait_condition("KernelReadings", "AgentUnreachable");
    monitor.wait_state("Recording");

    neighbour("del", &[]);
    monitor.wait_kernel_row("app");
    assert_eq!(monitor.kernel_gaps("app"), [""; 0]);
}
