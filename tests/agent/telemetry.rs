//! The `/metrics` of the DaemonSet's agent, judged by Prometheus' own tools.

use podmonitor_tests::prometheus::{self, Prometheus, ask_agent, job, promtool};
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::{Node, TestNamespace, cases, eventually, eventually_some, repository, workload};
use serde_json::{Value, json};

#[test]
fn a_real_prometheus_scrapes_peaks_throttling_and_kills_with_a_token() {
    let ns = TestNamespace::new("agent-metrics");
    let spike = format!("dd if=/dev/zero of=/dev/null bs=40M count=1; {}", workload::IDLE);
    let mut busy = workload::container("busy", "while :; do :; done");
    busy["resources"]["limits"]["cpu"] = json!("30m");
    ns.apply(&workload::pod("web", &[workload::container("spike", &spike), busy]));
    ns.apply(&workload::once("killed", workload::OUTGROW_THE_LIMIT));
    let (token, address) = (ns.reader_token(), prometheus::address(&agent_pod()));
    // Prometheus usually sends its ordinary token. This one's account has the right, and only the audience is wrong.
    let jobs = [("ordinary", Some(&*ns.token("default", None))), ("audience", Some(&token)), ("none", None)]
        .map(|(name, token)| job(name, &address, token));
    let prometheus = Prometheus::start(19091, &jobs);
    let query = |expression: &str| prometheus.query(expression);

    let of = |name: &str, pod: &str, container: &str| {
        let labels = format!("job='audience',namespace='{}',pod='{pod}',container='{container}'", ns.name);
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
    for job in ["none", "ordinary"] {
        eventually("it is down", || query(&format!("max_over_time(up{{job='{job}'}}[5m])")) == Some(0.0));
    }

    promtool(&["check", "metrics"], &ask_agent(&format!("http://{address}/metrics"), &token));
}

#[test]
fn each_query_of_the_dashboard_has_an_answer_and_the_alerts_fire() {
    let ns = TestNamespace::new("dashboard");
    ns.start_on(Node::V1, cases::leak("leak", 80));
    ns.apply(&workload::once("killed", workload::OUTGROW_THE_LIMIT));
    let mut busy = workload::once("busy", "while :; do :; done");
    busy["spec"]["containers"][0]["resources"]["limits"]["cpu"] = json!("20m");
    ns.apply(&busy);
    let agent = job("agent", &prometheus::address(&agent_pod()), Some(&ns.reader_token()));
    let prometheus =
        Prometheus::start(19092, &[agent, job("operator", &prometheus::operator_address(), None)]);

    let dashboard = std::fs::read_to_string(repository().join("deploy/dashboard.json")).unwrap();
    let dashboard = dashboard
        .replace("$namespace", &ns.name)
        .replace("$__rate_interval", "30s")
        .replace("$__range", "1h");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<_> = targets.map(|target| target["expr"].as_str().unwrap().to_owned()).collect();
    assert_eq!(queries.len(), 9);
    let alerts = ["PodMonitorOOMKill", "PodMonitorMemoryLeakSuspected"].map(|name| {
        format!("max_over_time(ALERTS{{alertname='{name}',alertstate='firing',namespace='{}'}}[5m])", ns.name)
    });
    for query in queries.iter().chain(&alerts) {
        eventually(query, || prometheus.query(query).is_some());
    }
}
