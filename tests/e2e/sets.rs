//! Whole workloads, by a PodMonitorSet or by a label.

use podmonitor_tests::set::{self, wait_counts};
use podmonitor_tests::workload::{IDLE, WAIT_FOR_GO, controller};
use podmonitor_tests::{Monitor, Scene, assert_has, eventually, workload};
use serde_json::json;

const LABEL: &str = "lsalab.nthu/monitor=true";

#[test]
fn the_template_reaches_the_monitors_and_hand_edits_are_put_back() {
    let scene = Scene::new("template");
    scene.apply(&controller("Deployment", "web", IDLE));
    scene.apply(&controller("Deployment", "other", IDLE));
    scene.kubectl(&["apply", "-f", "samples/set.yaml"]);
    wait_counts(&scene, "web", [1, 1, 0, 0, 0]);
    let table = scene.kubectl(&["get", "pms"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has!(
        table,
        "TARGET MATCHED RECORDING KEPT SKIPPED STATE AGE web Deployment/web 1 1 0 0 Following"
    );
    let pod = scene.names("pods?labelSelector=app=web").remove(0);
    let monitor = Monitor::existing(&scene, &pod);
    assert_eq!(monitor.collector(), format!("pm-{pod}"));

    let template = json!({"interval": "5s", "storage": {"size": "1Gi"}});
    scene.patch("podmonitorsets/web", &json!({"spec": {"template": template}}));
    monitor.wait_log("\"interval\":\"5s\"");
    monitor.set(&json!({"interval": "9s", "containers": ["x"]}));
    eventually("it is put back", || monitor.get()["spec"]["interval"] == "5s");
    assert!(monitor.get()["spec"]["containers"].is_null() && monitor.get()["spec"]["storage"].is_null());

    // At the limit the kept monitor makes room, and its successor has the new storage.
    scene.patch("podmonitorsets/web", &json!({"spec": {"maxMonitors": 1}}));
    scene.delete(&format!("pods/{pod}"));
    assert_has!(scene.wait_event("MadeRoom"), pod);
    wait_counts(&scene, "web", [1, 1, 0, 0, 0]);
    assert_eq!(scene.list("podmonitors")[0]["spec"]["storage"]["reclaimPolicy"], "Delete");
    scene.kubectl(&["scale", "deployment", "web", "--replicas=2"]);
    wait_counts(&scene, "web", [2, 1, 0, 1, 0]);

    scene.patch("podmonitorsets/web", &json!({"spec": {"template": {"timeZone": "Nowhere"}}}));
    assert_has!(set::wait_state(&scene, "web", "ValidationFailed"), "spec.template.timeZone");
    assert_has!(
        scene.try_apply(&set::manifest("neither", &json!({}))).unwrap_err(),
        "either selector or targetRef"
    );
}

#[test]
fn a_stateful_sets_new_pod_continues_one_recording_until_the_label_goes() {
    let scene = Scene::new("stateful");
    scene.apply(&set::manifest("db", &json!({"selector": {"matchLabels": {"app": "none"}}})));
    scene.apply(&controller("StatefulSet", "db", IDLE));
    scene.kubectl(&["label", "statefulset", "db", LABEL]);
    wait_counts(&scene, "db-statefulset", [1, 1, 0, 0, 0]);
    assert_has!(scene.wait_event("NameTaken"), "db-statefulset");
    assert!(scene.get("podmonitorsets/db")["spec"]["targetRef"].is_null());

    let monitor = Monitor::existing(&scene, "db-0");
    scene.delete("pods/db-0");
    eventually("it records the second pod", || monitor.logs().matches("PodStarted").count() == 2);
    monitor.wait_samples(1);
    assert_eq!(monitor.recording().of_type("RecordingStarted").len(), 1);

    scene.patch("podmonitorsets/db-statefulset", &json!({"spec": {"template": {"interval": "3s"}}}));
    for (label, state) in
        [("lsalab.nthu/monitor-", "Suspended"), (LABEL, "Recording"), ("lsalab.nthu/monitor-", "Suspended")]
    {
        scene.kubectl(&["label", "statefulset", "db", label]);
        monitor.wait_state(state);
    }
    assert_eq!(monitor.get()["spec"]["interval"], "3s");
    scene.patch("podmonitorsets/db-statefulset", &json!({"spec": {"keepDeletedFor": "2s"}}));
    scene.wait_gone("podmonitorsets/db-statefulset");
    assert_eq!((scene.names("podmonitors").len(), scene.names("podmonitorsets")), (0, vec!["db".to_owned()]));
}

#[test]
fn a_labelled_jobs_recording_outlives_its_ttl() {
    let scene = Scene::new("ttl");
    let mut job = controller("Job", "build", WAIT_FOR_GO);
    (job["spec"]["ttlSecondsAfterFinished"], job["metadata"]["labels"]) =
        (json!(0), json!({"lsalab.nthu/monitor": "true"}));
    scene.apply(&job);
    wait_counts(&scene, "build", [1, 1, 0, 0, 0]);
    let monitor = Monitor::existing(&scene, &scene.names("podmonitors")[0]);
    let _ = scene.try_kubectl(&["exec", &monitor.name, "--", "touch", "/tmp/go"]);
    scene.wait_gone("jobs/build");
    set::wait_state(&scene, "build", "Released");
    wait_counts(&scene, "build", [0, 0, 1, 0, 0]);
    monitor.wait_state("Finished");
    monitor.recording().assert_is(&scene.served(&monitor.name));
}

#[test]
fn each_run_of_a_cron_job_gets_its_own_recording() {
    let scene = Scene::new("cron-job");
    let spec = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": controller("Job", "run", IDLE)["spec"]}});
    scene.apply(
        &json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}),
    );
    scene.kubectl(&["label", "cronjob", "nightly", LABEL]);
    for run in ["first", "second"] {
        scene.kubectl(&["create", "job", run, "--from=cronjob/nightly"]);
    }
    wait_counts(&scene, "nightly", [2, 2, 0, 0, 0]);
    let monitors = scene.list("podmonitors");
    assert_ne!(monitors[0]["status"]["recordingID"], monitors[1]["status"]["recordingID"]);
}

#[test]
fn overlapping_sets_do_not_fight_and_no_selector_matches_a_collector() {
    let scene = Scene::new("overlap");
    scene.apply(&workload::idle("a"));
    scene.apply(&workload::idle("b"));
    scene.monitor("mine", &json!({"podName": "b"}));
    let everything = json!({"selector": {}});
    scene.apply(&set::manifest("first", &everything));
    wait_counts(&scene, "first", [2, 1, 0, 0, 1]);
    scene.apply(&set::manifest("second", &everything));
    wait_counts(&scene, "second", [2, 0, 0, 0, 2]);
    assert_eq!(scene.get("podmonitors/a")["metadata"]["generation"], 1);

    scene.delete("podmonitorsets/first");
    wait_counts(&scene, "second", [2, 1, 0, 0, 1]);
    assert_eq!(scene.names("podmonitors"), ["a", "mine"]);
    assert_eq!(scene.names("pods"), ["a", "b", "pm-a", "pm-b"]);
}
