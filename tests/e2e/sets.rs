//! Whole workloads, by a PodMonitorSet or by a label.

use podmonitor_tests::set::{self, wait_counts};
use podmonitor_tests::workload::{IDLE, WAIT_FOR_GO, controller};
use podmonitor_tests::{Monitor, TestNamespace, assert_has, eventually, workload};
use serde_json::json;

const LABEL: &str = "lsalab.nthu/monitor=true";

#[test]
fn the_template_reaches_the_monitors_and_hand_edits_are_put_back() {
    let ns = TestNamespace::new("template");
    ns.apply(&controller("Deployment", "web", IDLE));
    ns.apply(&controller("Deployment", "other", IDLE));
    ns.kubectl(&["apply", "-f", "samples/set.yaml"]);
    wait_counts(&ns, "web", [1, 1, 0, 0, 0]);
    let table = ns.kubectl(&["get", "pms"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has!(
        table,
        "TARGET MATCHED RECORDING KEPT SKIPPED STATE AGE web Deployment/web 1 1 0 0 Following"
    );
    let pod = ns.names("pods?labelSelector=app=web").remove(0);
    let monitor = Monitor::existing(&ns, &pod);
    assert_eq!(monitor.collector(), format!("pm-{pod}"));

    let template = json!({"interval": "5s", "storage": {"size": "1Gi"}});
    ns.patch("podmonitorsets/web", &json!({"spec": {"template": template}}));
    monitor.wait_log("\"interval\":\"5s\"");
    monitor.set(&json!({"interval": "9s", "containers": ["x"]}));
    eventually("it is put back", || monitor.get()["spec"]["interval"] == "5s");
    assert!(monitor.get()["spec"]["containers"].is_null() && monitor.get()["spec"]["storage"].is_null());

    // At the limit the kept monitor makes room, and its successor has the new storage.
    ns.patch("podmonitorsets/web", &json!({"spec": {"maxMonitors": 1}}));
    ns.delete(&format!("pods/{pod}"));
    assert_has!(ns.wait_event("MadeRoom"), pod);
    wait_counts(&ns, "web", [1, 1, 0, 0, 0]);
    assert_eq!(ns.list("podmonitors")[0]["spec"]["storage"]["reclaimPolicy"], "Delete");
    ns.kubectl(&["scale", "deployment", "web", "--replicas=2"]);
    wait_counts(&ns, "web", [2, 1, 0, 1, 0]);

    ns.patch("podmonitorsets/web", &json!({"spec": {"template": {"timeZone": "Nowhere"}}}));
    assert_has!(set::wait_state(&ns, "web", "ValidationFailed"), "spec.template.timeZone");
    assert_has!(
        ns.try_apply(&set::manifest("neither", &json!({}))).unwrap_err(),
        "either selector or targetRef"
    );
}

#[test]
fn a_stateful_sets_new_pod_continues_one_recording_until_the_label_goes() {
    let ns = TestNamespace::new("stateful");
    ns.apply(&set::manifest("db", &json!({"selector": {"matchLabels": {"app": "none"}}})));
    ns.apply(&controller("StatefulSet", "db", IDLE));
    ns.kubectl(&["label", "statefulset", "db", LABEL]);
    wait_counts(&ns, "db-statefulset", [1, 1, 0, 0, 0]);
    assert_has!(ns.wait_event("NameTaken"), "db-statefulset");
    assert!(ns.get("podmonitorsets/db")["spec"]["targetRef"].is_null());

    let monitor = Monitor::existing(&ns, "db-0");
    ns.delete("pods/db-0");
    eventually("it records the second pod", || monitor.logs().matches("PodStarted").count() == 2);
    monitor.wait_samples(1);
    assert_eq!(monitor.recording().of_type("RecordingStarted").len(), 1);

    ns.patch("podmonitorsets/db-statefulset", &json!({"spec": {"template": {"interval": "3s"}}}));
    for (label, state) in
        [("lsalab.nthu/monitor-", "Suspended"), (LABEL, "Recording"), ("lsalab.nthu/monitor-", "Suspended")]
    {
        ns.kubectl(&["label", "statefulset", "db", label]);
        monitor.wait_state(state);
    }
    assert_eq!(monitor.get()["spec"]["interval"], "3s");
    ns.patch("podmonitorsets/db-statefulset", &json!({"spec": {"keepDeletedFor": "2s"}}));
    ns.wait_gone("podmonitorsets/db-statefulset");
    assert_eq!((ns.names("podmonitors").len(), ns.names("podmonitorsets")), (0, vec!["db".to_owned()]));
}

#[test]
fn a_labelled_jobs_recording_outlives_its_ttl() {
    let ns = TestNamespace::new("ttl");
    let mut job = controller("Job", "build", WAIT_FOR_GO);
    (job["spec"]["ttlSecondsAfterFinished"], job["metadata"]["labels"]) =
        (json!(0), json!({"lsalab.nthu/monitor": "true"}));
    ns.apply(&job);
    wait_counts(&ns, "build", [1, 1, 0, 0, 0]);
    let monitor = Monitor::existing(&ns, &ns.names("podmonitors")[0]);
    let _ = ns.try_kubectl(&["exec", &monitor.name, "--", "touch", "/tmp/go"]);
    ns.wait_gone("jobs/build");
    set::wait_state(&ns, "build", "Released");
    wait_counts(&ns, "build", [0, 0, 1, 0, 0]);
    monitor.wait_state("Finished");
    monitor.recording().assert_matches_served(&ns.served(&monitor.name));
}

#[test]
fn each_run_of_a_cron_job_gets_its_own_recording() {
    let ns = TestNamespace::new("cron-job");
    let spec = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": controller("Job", "run", IDLE)["spec"]}});
    ns.apply(
        &json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}),
    );
    ns.kubectl(&["label", "cronjob", "nightly", LABEL]);
    for run in ["first", "second"] {
        ns.kubectl(&["create", "job", run, "--from=cronjob/nightly"]);
    }
    wait_counts(&ns, "nightly", [2, 2, 0, 0, 0]);
    let monitors = ns.list("podmonitors");
    assert_ne!(monitors[0]["status"]["recordingID"], monitors[1]["status"]["recordingID"]);
}

#[test]
fn overlapping_sets_do_not_fight_and_no_selector_matches_a_collector() {
    let ns = TestNamespace::new("overlap");
    ns.apply(&workload::idle("a"));
    ns.apply(&workload::idle("b"));
    ns.monitor("mine", &json!({"podName": "b"}));
    let everything = json!({"selector": {}});
    ns.apply(&set::manifest("first", &everything));
    wait_counts(&ns, "first", [2, 1, 0, 0, 1]);
    ns.apply(&set::manifest("second", &everything));
    wait_counts(&ns, "second", [2, 0, 0, 0, 2]);
    assert_eq!(ns.get("podmonitors/a")["metadata"]["generation"], 1);

    ns.delete("podmonitorsets/first");
    wait_counts(&ns, "second", [2, 1, 0, 0, 1]);
    assert_eq!(ns.names("podmonitors"), ["a", "mine"]);
    assert_eq!(ns.names("pods"), ["a", "b", "pm-a", "pm-b"]);
}
