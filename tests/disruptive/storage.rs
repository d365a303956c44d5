//! The default claim, where the cluster has no default StorageClass or its node is drained.

use podmonitor_tests::{Finally, TestNamespace, assert_has, kubectl};
use serde_json::json;

fn set_default_class(is_default: bool) {
    let annotation = format!("storageclass.kubernetes.io/is-default-class={is_default}");
    kubectl(&["annotate", "--overwrite", "storageclass/standard", &annotation]);
}

#[test]
fn without_a_default_class_a_monitor_gets_an_empty_dir_and_keeps_it() {
    let ns = TestNamespace::new("no-class");
    let restore = Finally(|| set_default_class(true));
    set_default_class(false);
    let monitor = ns.recorded(json!({"storage": null}));
    assert_has!(ns.wait_event("NotPersistent"), "no default StorageClass");
    assert_has!(ns.kubectl(&["get", "pm"]), "emptyDir");

    drop(restore);
    let pod = monitor.pod_uid();
    ns.delete("pods/pm-web");
    monitor.wait_new_collector(&pod);
    monitor.wait_condition("Persistent", "NoDefaultStorageClass");
    assert_eq!(ns.names("persistentvolumeclaims"), [""; 0]);
}

#[test]
fn a_claim_that_cannot_follow_a_drain_is_kept_and_reported() {
    let ns = TestNamespace::new("drain");
    let monitor = ns.recorded(json!({"storage": null}));
    let drain = || {
        let (pod, uid) = (monitor.pod_uid(), monitor.get()["metadata"]["uid"].take());
        kubectl(&[
            "drain",
            "node",
            &format!("--pod-selector=lsalab.nthu/monitor-uid={}", uid.as_str().unwrap()),
        ]);
        assert_has!(monitor.wait_state("CollectorPending"), "kept on claim pm-web");
        pod
    };
    let uncordon = || drop(kubectl(&["uncordon", "node"]));
    let _uncordon = Finally(uncordon);
    let (id, before) = (monitor.status()["recordingID"].take(), monitor.recording().rows);
    let pod = drain();
    assert_has!(ns.wait_event("ClaimKept"), "`kubectl delete pvc pm-web`");
    ns.wait_scrapes("web", 3);
    uncordon();
    monitor.wait_new_collector(&pod);
    monitor.wait_samples(2);
    let recording = monitor.recording();
    assert!(recording.rows.starts_with(&before) && recording.gap_reasons().contains(&"CollectorDown"));
    assert_eq!(monitor.status()["recordingID"], id);

    // What the message says to do if the node is gone for good.
    let pod = drain();
    ns.delete_and_wait("persistentvolumeclaims/pm-web");
    uncordon();
    monitor.wait_new_collector(&pod);
    assert_has!(ns.wait_event("RecordingLost"), id.as_str().unwrap());
    assert_eq!(monitor.status()["storage"], "pvc/pm-web");
}
