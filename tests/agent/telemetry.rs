//! The `/metrics` of the DaemonSet's agent, judged by Prometheus' own tools.

use std::process::{Command, Stdio};

use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::{Running, TestNamespace, api, eventually, eventually_some, repository, run, workload};
use serde_json::{Value, json};

const PROMETHEUS: &str = "127.0.0.1:19091";

/// From the Debian package that `cargo xtask test` unpacks.
fn tool(name: &str) -> String {
    format!("{}/../debian/prometheus/usr/bin/{name}", env!("CARGO_TARGET_TMPDIR"))
}

fn curl(args: &[&str]) -> Result<String, String> {
    run(
        "tests/cluster/cluster",
        &[&["run", "curl", "--silent", "--fail", "--noproxy", "*"], args].concat(),
        "",
    )
}

fn query(expression: &str) -> Option<f64> {
    let reply = curl(&[
        "--data-urlencode",
        &format!("query={expression}"),
        &format!("http://{PROMETHEUS}/api/v1/query"),
    ]);
    serde_json::from_str::<Value>(&reply.ok()?).ok()?["data"]["result"][0]["value"][1].as_str()?.parse().ok()
}

#[test]
fn a_real_prometheus_scrapes_peaks_throttling_and_kills_with_a_token() {
    let ns = TestNamespace::new("agent-metrics");
    let spike = format!("dd if=/dev/zero of=/dev/null bs=40M count=1; {}", workload::IDLE);
    let mut busy = workload::container("busy", "while :; do :; done");
    busy["resources"]["limits"]["cpu"] = json!("30m");
    ns.apply(&workload::pod("web", &[workload::container("spike", &spike), busy]));
    ns.apply(&workload::once("killed", workload::OUTGROW_THE_LIMIT));
    let (token, address) =
        (ns.reader_token(), format!("{}:8080", agent_pod()["status"]["podIP"].as_str().unwrap()));

    let dir = tempfile::tempdir_in(api::cluster_dir()).unwrap();
    // Prometheus usually sends its ordinary token, and may be given one that only the agent accepts.
    let jobs =
        [("ordinary", Some(ns.token("default", None))), ("audience", Some(token.clone())), ("none", None)];
    let jobs = jobs.map(|(name, token)| {
        let authorization = token.map(|token| json!({"credentials": token}));
        json!({"job_name": name, "scrape_interval": "1s", "authorization": authorization, "static_configs": [{"targets": [address]}]})
    });
    std::fs::write(dir.path().join("prometheus.yml"), json!({"scrape_configs": jobs}).to_string()).unwrap();
    let mut prometheus = Command::new(repository().join("tests/cluster/cluster"));
    prometheus.args(["run", &tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    prometheus.arg(format!("--web.listen-address={PROMETHEUS}"));
    let _running = Running::start(prometheus.current_dir(&dir).stderr(Stdio::null()));

    let of = |name: &str, pod: &str, container: &str| {
        let labels = format!("job='ordinary',namespace='{}',pod='{pod}',container='{container}'", ns.name);
        query(&format!("max_over_time(podmonitor_container_{name}{{{labels}}}[5m])"))
    };
    let peak = eventually_some("it has the spike", || {
        of("memory_peak_bytes", "web", "spike")
            .map(|bytes| bytes / f64::from(1 << 20))
            .filter(|peak| *peak > 36.0)
    });
    assert!(peak < 48.0, "{peak}");
    eventually("it has the throttling", || of("cpu_throttled_periods_total", "web", "busy") > Some(20.0));
    assert!(of("cpu_throttled_periods_total", "web", "busy") <= of("cpu_periods_total", "web", "busy"));
    eventually("it has the kill", || of("oom_kills_total", "killed", "app") == Some(1.0));
    assert_eq!(of("oom_kills_total", "web", "spike"), Some(0.0));
    eventually("it has the agent's health", || {
        query("podmonitor_agent_pod_watch_up{job='audience'}") == Some(1.0)
    });
    eventually("the job without a token is down", || query("max_over_time(up{job='none'}[5m])") == Some(0.0));

    let page =
        curl(&["--header", &format!("Authorization: Bearer {token}"), &format!("http://{address}/metrics")]);
    run(&tool("promtool"), &["check", "metrics"], &page.unwrap()).unwrap();
}
