//! Where a recording lives, and what outlives what.

use podmonitor_tests::{Finally, Monitor, TestNamespace, api, assert_has, eventually, set, workload};
use serde_json::{Value, json};

const CLAIM: &str = "persistentvolumeclaims/pm-web";

#[test]
fn by_default_no_row_is_lost_with_the_collector_and_the_claim_goes_with_the_monitor() {
    let ns = TestNamespace::new("default");
    let monitor = ns.recorded(json!({"storage": null}));
    assert_has!(ns.kubectl(&["get", "pm"]), "pvc/pm-web");
    let (pod, id, before) =
        (monitor.pod_uid(), monitor.status()["recordingID"].take(), monitor.recording().rows);

    // No new collector is admitted for a few samples, as while a drained node is away.
    ns.kubectl(&["create", "quota", "full", "--hard=pods=1"]);
    eventually("the quota counts", || ns.get("resourcequotas/full")["status"]["used"]["pods"] == "2");
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pm-web"}});
    api::send("POST", &api::path(&ns.name, "pods/pm-web/eviction"), &eviction).unwrap();
    monitor.wait_state("CollectorRejected");
    ns.wait_scrapes("web", 3);
    ns.delete("resourcequotas/full");
    monitor.wait_new_collector(&pod);
    monitor.wait_samples(2);
    let recording = monitor.recording();
    assert!(!before.is_empty() && recording.rows.starts_with(&before));
    assert!(recording.gap_reasons().contains(&"CollectorDown"));
    recording.assert_holes_have_gaps();
    assert_eq!(monitor.status()["recordingID"], id);

    ns.kubectl(&["delete", "pm", "web"]);
    ns.wait_gone(CLAIM);
}

#[test]
fn a_sets_monitors_get_the_default_claim_unless_its_template_asks_for_an_empty_dir() {
    let ns = TestNamespace::new("set-storage");
    for (name, template, storage) in
        [("a", json!({}), "pvc/pm-a"), ("b", json!({"storage": {"emptyDir": {}}}), "emptyDir")]
    {
        let mut pod = workload::idle(name);
        pod["metadata"]["labels"] = json!({"app": name});
        ns.apply(&pod);
        ns.apply(&set::manifest(
            name,
            &json!({"selector": {"matchLabels": {"app": name}}, "template": template}),
        ));
        set::wait_counts(&ns, name, [1, 1, 0, 0, 0]);
        assert_eq!(Monitor::existing(&ns, name).status()["storage"], storage);
    }
    ns.kubectl(&["delete", "pms", "a"]);
    ns.wait_gone("persistentvolumeclaims/pm-a");
}

/// A monitor with the default storage records on an emptyDir, says why, and leaves nothing Pending.
#[track_caller]
fn assert_falls_back(ns: &TestNamespace, spec: Value, reason: &str, cause: &str) {
    let monitor = ns.recorded(spec);
    assert_has!(monitor.wait_condition("Persistent", reason), cause);
    assert_has!(ns.wait_event("NotPersistent"), cause);
    assert_has!(ns.kubectl(&["get", "pm"]), "emptyDir");
    ns.wait_gone(CLAIM);
}

#[test]
fn the_room_in_a_quota_on_claims_is_left_to_its_namespace() {
    let ns = TestNamespace::new("claim-quota");
    ns.kubectl(&[
        "create",
        "quota",
        "disks",
        "--hard=standard.storageclass.storage.k8s.io/requests.storage=50Gi",
    ]);
    eventually("the quota counts", || ns.get("resourcequotas/disks")["status"]["used"].is_object());
    assert_falls_back(&ns, json!({"storage": null}), "QuotaLimitsClaims", "ResourceQuota disks");
}

#[test]
fn a_refused_claim_becomes_an_empty_dir() {
    let ns = TestNamespace::new("claim-refused");
    let limits = json!([{"type": "PersistentVolumeClaim", "min": {"storage": "5Gi"}}]);
    ns.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "disks"}, "spec": {"limits": limits}}));
    assert_falls_back(&ns, json!({"storage": null}), "ClaimRefused", "minimum storage usage");
}

#[test]
fn a_pod_that_is_refused_for_its_claim_gets_an_empty_dir() {
    let ns = TestNamespace::new("no-claims");
    let [policies, bindings] = ["policies", "policybindings"]
        .map(|it| format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{it}"));
    let _remove = Finally(|| {
        for path in [&policies, &bindings] {
            drop(api::send("DELETE", &format!("{path}/{}", ns.name), &Value::Null));
        }
    });
    let pods =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": ns.name}});
    let rule = json!({"expression": "!object.spec.?securityContext.?fsGroup.hasValue()", "message": "no fsGroup here"});
    let policy = json!({"matchConstraints": {"resourceRules": [pods], "namespaceSelector": here}, "validations": [rule]});
    for (path, spec) in
        [(&policies, policy), (&bindings, json!({"policyName": ns.name, "validationActions": ["Deny"]}))]
    {
        api::send("POST", path, &json!({"metadata": {"name": ns.name}, "spec": spec})).unwrap();
    }
    let mut probe = workload::idle("probe");
    probe["spec"]["securityContext"]["fsGroup"] = json!(1);
    eventually("the policy holds", || {
        api::send("POST", &api::path(&ns.name, "pods?dryRun=All"), &probe).is_err()
    });
    assert_falls_back(&ns, json!({"storage": null}), "ClaimRefused", "no fsGroup here");
}

#[test]
fn a_claim_that_does_not_bind_becomes_an_empty_dir() {
    // These files need a larger claim than any volume of the cluster. The pod itself asks for little.
    let (output, limits) =
        (json!({"maxFileSize": "1Gi", "maxFiles": 20}), json!({"ephemeral-storage": "200Mi"}));
    let spec = json!({"storage": null, "output": output, "collector": {"resources": {"limits": limits}}});
    assert_falls_back(&TestNamespace::new("unbound"), spec, "ClaimNotBound", "got no volume");
}

#[test]
fn a_lost_empty_dir_is_reported() {
    let ns = TestNamespace::new("lost");
    let monitor = ns.recorded(json!({}));
    let (pod, id) = (monitor.pod_uid(), monitor.status()["recordingID"].take());
    ns.delete_and_wait("pods/pm-web");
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
    ns.delete_and_wait("pods/pm-web");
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
