//! The operator stopped, doubled, or given other flags.

use std::time::{Duration, Instant};

use podmonitor_tests::operator::{Operator, ScaledDown, wait_until_no_monitors};
use podmonitor_tests::{Monitor, TestNamespace, api, assert_has, eventually, kubectl};
use serde_json::{Value, json};

fn lease() -> Value {
    TestNamespace::system().get("leases/podmonitor-operator")["spec"].take()
}

#[test]
fn recording_goes_on_without_the_operator_and_its_return_writes_nothing() {
    wait_until_no_monitors();
    let ns = TestNamespace::new("no-operator");
    let monitor = ns.recorded(json!({}));
    let _down = ScaledDown::start();
    monitor.set(&json!({"output": {"logFormat": "JSON"}}));
    monitor.wait_log("{\"timestamp\"");
    monitor.wait_samples(2);
    monitor.recording().assert_matches_served(&ns.served("web"));
    let catching_up = Operator::start(&[]);
    monitor.wait_state("Recording");
    drop(catching_up);

    let operator = Operator::start(&["--default-storage-size=1Gi", "--log-format=CSV"]);
    operator.process.wait_stderr("only a collector has --log-format CSV");
    // Once a later monitor is served, the earlier one has been looked at.
    let new = ns.monitor("new", &json!({"podName": "db", "storage": null}));
    new.wait_state("WaitingForPod");
    let writes = operator.proxy.traffic().writes;
    assert!(!writes.is_empty() && writes.iter().all(|write| !write.contains("web")), "{writes:?}");
    assert_eq!([&monitor.status()["storage"], &new.status()["storage"]], ["emptyDir", "pvc/pm-new"]);
    ns.kubectl(&["delete", "pm", "new", "--cascade=foreground"]);
    assert!(ns.get("persistentvolumeclaims/pm-new")["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(ns.names("persistentvolumeclaims"), ["pm-new"]);
}

#[test]
fn a_leader_that_is_cut_off_stops_before_the_other_takes_over() {
    let _down = ScaledDown::start();
    let mut first = Operator::behind(Operator::proxy(), &["--identity=first"]);
    first.process.wait_stderr("leading");
    let second = Operator::behind(Operator::proxy(), &["--identity=second"]);
    second.process.wait_stderr("standing by while first leads");
    let ns = TestNamespace::new("leader");
    ns.monitor("a", &json!({"podName": "a"})).wait_state("WaitingForPod");
    assert_eq!(second.proxy.traffic().writes, [""; 0]);

    first.proxy.set(|traffic| traffic.cut = true);
    let cut = Instant::now();
    assert!(!first.process.wait_exit().success());
    assert_has!(first.process.stderr(), "lost the Lease");
    assert_eq!(lease()["holderIdentity"], "first");
    eventually("the other leads", || lease()["holderIdentity"] == "second");
    assert!(cut.elapsed() < Duration::from_secs(20), "{:?}", cut.elapsed());
    ns.monitor("b", &json!({"podName": "b"})).wait_state("WaitingForPod");
}

#[test]
fn a_stored_object_that_no_longer_parses_affects_only_itself() {
    const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/podmonitors.lsalab.nthu";
    let ns = TestNamespace::new("unparsable");
    // As an older, looser schema would have let it be stored.
    let mut versions = api::get(CRD)["spec"]["versions"].take();
    versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["suspend"] =
        json!({"type": "string"});
    api::send("PATCH", CRD, &json!({"spec": {"versions": versions}})).unwrap();
    let broken = Monitor::manifest("broken", &json!({"podName": "web", "suspend": "maybe"}));
    eventually("it is stored", || ns.try_apply(&broken).is_ok());
    kubectl(&["apply", "--kustomize=crds"]);

    let broken = Monitor::existing(&ns, "broken");
    assert_has!(broken.wait_state("ValidationFailed"), "cannot be read");
    ns.recorded(json!({}));
    broken.set(&json!({"suspend": true}));
    broken.wait_state("Suspended");
}
