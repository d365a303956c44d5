//! The operator's own metrics, judged by Prometheus' own tools.

use podmonitor_tests::prometheus::{self, Prometheus, curl, job, promtool};
use podmonitor_tests::{TestNamespace, assert_has, eventually, s3, workload};
use serde_json::json;

#[test]
fn the_metrics_pass_promtool_and_a_real_prometheus_scrapes_them() {
    let ns = TestNamespace::new("telemetry");
    s3::secret(&ns, "s3", &json!({}));
    ns.apply(&workload::idle("web"));
    let spec = json!({"podName": "web", "backups": [s3::schedule("often", "*/5 * * * * *", "s3")]});
    ns.monitor("web", &spec).wait_condition("BackedUp", "BackedUp");
    let address = prometheus::operator_address();
    for probe in ["healthz", "readyz"] {
        assert_eq!(curl(&[&format!("http://{address}/{probe}")]).unwrap(), "ok\n");
    }
    let metrics = curl(&[&format!("http://{address}/metrics")]).unwrap();
    promtool(&["check", "metrics"], &metrics);
    for series in [
        "podmonitor_leader 1",
        "podmonitor_monitors{ready=\"true\"",
        "podmonitor_reconcile_errors_total{",
        "duration_seconds_bucket{",
    ] {
        assert_has!(metrics, series);
    }

    let prometheus = Prometheus::start(19090, &[job("operator", &address, None)]);
    let series =
        format!("podmonitor_backup_last_success_timestamp_seconds{{monitor_namespace='{}'}}", ns.name);
    eventually("it has the backup's time", || prometheus.query(&series) > Some(0.0));
}

#[test]
fn the_alert_rules_fire_when_they_should() {
    assert_has!(promtool(&["test", "rules", "tests/alerts.yaml"], ""), "SUCCESS");
}
