//! Where a recording lives, and what outlives what.

use podmonitor_tests::{TestNamespace, assert_has, eventually};
use serde_json::json;

const CLAIM: &str = "persistentvolumeclaims/pm-web";

#[test]
fn a_lost_empty_dir_is_reported() {
    let ns = TestNamespace::new("lost");
    let monitor = ns.recorded(json!({}));
    let (pod, id) = (monitor.pod_uid(), monitor.status()["recordingID"].take());
    ns.kubectl(&["delete", "pod", "pm-web"]);
    monitor.wait_new_collector(&pod);
    assert_has!(ns.wait_event("RecordingLost"), id.as_str().unwrap());
    let recording = monitor.recording();
    assert_eq!(recording.gap_reasons()[0], "RecordingLost");
    assert_eq!(recording.of_type("RecordingStarted")[0]["recording_id"], monitor.status()["recordingID"]);
    assert_ne!(monitor.status()["recordingID"], id);
}

#[test]
fn a_claim_outlives_the_collector_and_the_monitor_and_is_continued() {
    let ns = TestNamespace::new("retain");
    let monitor = ns.recorded(json!({"storage": {"size": "1Gi"}}));
    let (pod, id) = (monitor.pod_uid(), monitor.status()["recordingID"].take());
    ns.kubectl(&["delete", "pod", "pm-web"]);
    monitor.wait_new_collector(&pod);
    let before = monitor.recording().rows;

    ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);
    ns.wait_scrapes("web", 3);
    // It did not make the claim, so it may not delete it.
    let monitor =
        ns.monitor("web", &json!({"podName": "web", "storage": {"size": "1Gi", "reclaimPolicy": "Delete"}}));
    monitor.wait_state("Recording");
    monitor.wait_samples(2);
    let recording = monitor.recording();
    assert!(recording.rows.starts_with(&before));
    recording.assert_holes_have_gaps();
    assert_eq!(recording.of_type("RecordingStarted").len(), 1);
    assert_eq!(recording.of_type("ContainerStarted").len(), 2);
    assert!(recording.gap_reasons().contains(&"CollectorDown"));
    assert_eq!(monitor.status()["recordingID"], id);
    ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);
    assert!(ns.get(CLAIM)["metadata"]["deletionTimestamp"].is_null());

    // The same name for another pod is another recording.
    ns.monitor("web", &json!({"podName": "db", "storage": {"size": "1Gi"}})).wait_state("WaitingForPod");
    assert_eq!(ns.names("persistentvolumeclaims").len(), 2);
}

#[test]
fn a_claim_can_grow_and_goes_with_its_monitor_under_delete() {
    let ns = TestNamespace::new("delete");
    let spec = json!({"podName": "web", "storage": {"size": "1Gi", "storageClassName": "standard", "reclaimPolicy": "Delete"}});
    let monitor = ns.recorded(spec.clone());
    let first = ns.get(CLAIM)["metadata"]["uid"].take();
    monitor.set(&json!({"storage": {"size": "2Gi", "reclaimPolicy": "Retain"}}));
    eventually("it grows", || ns.get(CLAIM)["spec"]["resources"]["requests"]["storage"] == "2Gi");
    assert!(ns.get(CLAIM)["metadata"]["ownerReferences"].is_null());
    monitor.set(&json!({"storage": {"reclaimPolicy": "Delete"}}));
    monitor.wait_state("Recording");

    // Applied again at once, it must not take the doomed claim.
    ns.delete("podmonitors/web");
    ns.monitor("web", &spec).wait_state("Recording");
    assert_ne!(ns.get(CLAIM)["metadata"]["uid"], first);
    ns.kubectl(&["delete", "pm", "web"]);
    ns.wait_gone(CLAIM);
}

#[test]
fn an_unrelated_claim_of_the_same_name_is_left_alone() {
    let ns = TestNamespace::new("their-claim");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    ns.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "pm-web"}, "spec": spec}));
    let monitor = ns.recorded(json!({"storage": {"size": "1Gi", "reclaimPolicy": "Delete"}}));
    assert_has!(monitor.status()["storage"], "pvc/pm-web-");
    ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);
    assert_eq!(ns.names("persistentvolumeclaims"), ["pm-web"]);
    assert_eq!(ns.get(CLAIM)["spec"]["resources"], spec["resources"]);
}
