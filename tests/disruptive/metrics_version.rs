//! The metrics API under another version than `v1beta1`.

use podmonitor_tests::{Finally, TestNamespace, api, assert_has, eventually, kubectl, try_kubectl};
use serde_json::json;

#[test]
fn collectors_and_the_plugin_follow_the_metrics_api_to_a_new_version() {
    const SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
    let ns = TestNamespace::new("metrics-v1");
    let running = ns.recorded(json!({}));
    let _restore = Finally(|| {
        kubectl(&["apply", "--filename=tests/cluster/metrics-api.yaml"]);
        kubectl(&["delete", "apiservice/v1.metrics.k8s.io"]);
        eventually("v1beta1 is back", || try_kubectl(&["get", "--raw=/apis/metrics.k8s.io/v1beta1"]).is_ok());
    });
    let mut spec = api::get(&format!("{SERVICES}/v1beta1.metrics.k8s.io"))["spec"].take();
    spec["version"] = json!("v1");
    api::send("POST", SERVICES, &json!({"metadata": {"name": "v1.metrics.k8s.io"}, "spec": spec})).unwrap();
    kubectl(&["wait", "--for=condition=Available", "apiservice/v1.metrics.k8s.io"]);
    kubectl(&["delete", "apiservice/v1beta1.metrics.k8s.io"]);
    eventually("v1beta1 is gone", || try_kubectl(&["get", "--raw=/apis/metrics.k8s.io/v1beta1"]).is_err());

    ns.monitor("new", &json!({"podName": "web"})).wait_state("Recording");
    running.wait_samples(2);
    assert_has!(ns.pm(&["doctor"]), "ok    Metrics");
}
