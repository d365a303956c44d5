//! Jobs that are too short for the metrics API.

use podmonitor_api::agent::{AGENT, END_OF_POD, PORT};
use podmonitor_tests::cases::container;
use podmonitor_tests::prometheus::ask_agent;
use podmonitor_tests::workload::controller;
use podmonitor_tests::{Node, TestNamespace, api, assert_has, eventually_within, run};
use serde_json::{Value, json};

use crate::recorded::{MI, kernel, on_both_nodes};

on_both_nodes!(each_short_run_has_its_peak_and_its_cpu_time, a_short_job_is_judged_by_its_peak);

/// Its termination message is the CPU time that its cgroup had counted by then.
const TELL_CPU: &str =
    "cd /sys/fs/cgroup; { cat cpuacct/cpuacct.usage || grep usage_usec cpu.stat; } >/dev/termination-log";

fn job(node: Node, name: &str, mebibytes: u32, seconds: u32) -> Value {
    let script =
        format!("dd if=/dev/zero bs={mebibytes}M count=1 | {{ head -c1; sleep {seconds}; }}; {TELL_CPU}");
    let mut job = controller("Job", name, "");
    job["spec"]["template"]["spec"]["containers"][0] = container("app", "256Mi", &script);
    node.place(&mut job["spec"]["template"]["spec"]);
    job
}

fn each_short_run_has_its_peak_and_its_cpu_time(node: Node) {
    // An emulated VM can take a minute for each pod.
    let (runs, at_once) = if node == Node::V1 { (20, 4) } else { (1, 1) };
    let ns = TestNamespace::new("short-runs");
    for (name, seconds, parallelism) in [("one", 1, 1), ("eight", 8, at_once)] {
        let mut job = job(node, name, 40, seconds);
        (job["spec"]["completions"], job["spec"]["parallelism"]) = (json!(runs), json!(parallelism));
        ns.apply(&job);
    }
    let pods = eventually_within(2 * node.timeout(), "all runs are complete", || {
        Some(ns.list("pods?fieldSelector=status.phase=Succeeded")).filter(|pods| pods.len() == 2 * runs)
    });

    // A collector for each would only slow the other tests, so their streams are saved as one table.
    let agent =
        api::list(&api::path(AGENT, &format!("pods?fieldSelector=spec.nodeName={}", node.name()))).remove(0);
    let (address, token) = (agent["status"]["podIP"].as_str().unwrap(), ns.reader_token());
    let mut table = String::new();
    for pod in &pods {
        let url =
            format!("http://{address}:{PORT}{}", ns.stream_path(pod["metadata"]["name"].as_str().unwrap()));
        let stream = ask_agent(&url, &token);
        assert_has!(stream, END_OF_POD);
        table.extend(stream.lines().filter(|line| !line.starts_with('#')).flat_map(|line| [line, "\n"]));
    }
    let report = run("kubectl", &["pm", "report", "--from", "/dev/stdin", "-o", "json"], &table).unwrap();
    let report: Value = serde_json::from_str(&report).unwrap();

    for pod in &pods {
        let app = report["containers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["pod"] == pod["metadata"]["name"])
            .unwrap();
        let told =
            pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"].as_str().unwrap().trim();
        let told = told.strip_prefix("usage_usec ").map_or_else(
            || told.parse::<f64>().unwrap() / 1e9,
            |micros| micros.parse::<f64>().unwrap() / 1e6,
        );
        // The shell still has to exit after it has told.
        assert!((told * 0.99..told * 1.5).contains(&kernel(app, "cpu_seconds")), "{told} in {app:#}");
        assert!((36.0..44.0).contains(&(kernel(app, "peak_bytes") / MI)), "{app:#}");
    }
}

fn a_short_job_is_judged_by_its_peak(node: Node) {
    let ns = TestNamespace::new("short-gate");
    for (name, mebibytes, seconds, word, code) in
        [("heavy", 150, 8, "over", 1), ("light", 30, 1, "within", 0)]
    {
        ns.apply(&job(node, name, mebibytes, seconds));
        let script = format!(
            "kubectl pm -n {} record job/{name} --wait --timeout 5m --max-memory 64Mi; echo exit $?",
            ns.name
        );
        let output = run("sh", &["-c", &script], "").unwrap();
        assert_has!(output, &format!("is {word} 64Mi"));
        assert_has!(output, &format!("exit {code}"));
    }
}
