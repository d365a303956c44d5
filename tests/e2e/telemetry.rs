//! The operator's own metrics, judged by Prometheus' own tools.

use std::process::{Command, Stdio};

use podmonitor_tests::{
    Running, TestNamespace, api, assert_has, eventually, eventually_some, repository, run, s3, workload,
};
use serde_json::json;

/// From the Debian package that `cargo xtask test` unpacks.
fn tool(name: &str) -> String {
    format!("{}/../debian/prometheus/usr/bin/{name}", env!("CARGO_TARGET_TMPDIR"))
}

fn fetch(url: &str) -> Result<String, String> {
    run("tests/cluster/cluster", &["run", "curl", "--silent", "--fail", "--noproxy", "*", url], "")
}

#[test]
fn the_metrics_pass_promtool_and_a_real_prometheus_scrapes_them() {
    let ns = TestNamespace::new("telemetry");
    s3::secret(&ns, "s3", &json!({}));
    ns.apply(&workload::idle("web"));
    let spec = json!({"podName": "web", "backups": [s3::schedule("often", "*/5 * * * * *", "s3")]});
    ns.monitor("web", &spec).wait_condition("BackedUp", "BackedUp");
    let pods = TestNamespace::system().list("pods?labelSelector=app.kubernetes.io/name=podmonitor-operator");
    let operator = pods.iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null()).unwrap();
    let address = format!("{}:8080", operator["status"]["podIP"].as_str().unwrap());
    for probe in ["healthz", "readyz"] {
        assert_eq!(fetch(&format!("http://{address}/{probe}")).unwrap(), "ok\n");
    }
    let metrics = fetch(&format!("http://{address}/metrics")).unwrap();
    run(&tool("promtool"), &["check", "metrics"], &metrics).unwrap();
    for series in [
        "podmonitor_leader 1",
        "podmonitor_monitors{ready=\"true\"",
        "podmonitor_reconcile_errors_total{",
        "duration_seconds_bucket{",
    ] {
        assert_has!(metrics, series);
    }

    let dir = tempfile::tempdir_in(api::cluster_dir()).unwrap();
    let job =
        json!({"job_name": "operator", "scrape_interval": "1s", "static_configs": [{"targets": [address]}]});
    std::fs::write(dir.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let mut prometheus = Command::new(repository().join("tests/cluster/cluster"));
    prometheus.args([
        "run",
        &tool("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:19090",
    ]);
    let _running = Running::start(prometheus.current_dir(&dir).stderr(Stdio::null()));
    let query =
        "http://127.0.0.1:19090/api/v1/query?query=podmonitor_backup_last_success_timestamp_seconds%3E0";
    eventually_some("Prometheus answers", || fetch(query).ok());
    eventually("it has the backup's time", || fetch(query).unwrap().contains(&ns.name));
}

#[test]
fn the_alert_rules_fire_when_they_should() {
    assert_has!(run(&tool("promtool"), &["test", "rules", "tests/alerts.yaml"], "").unwrap(), "SUCCESS");
}
