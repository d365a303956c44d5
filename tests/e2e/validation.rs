//! A bad spec is refused or reported, with the field and what to write instead.

use podmonitor_tests::{Monitor, TestNamespace, assert_has, kubectl};
use serde_json::{Value, json};

#[track_caller]
fn assert_refused(ns: &TestNamespace, spec: &Value, field: &str, remedy: &str) {
    let refusal = ns.try_apply(&Monitor::manifest("web", spec)).expect_err(&spec.to_string());
    assert_has!(refusal, field);
    assert_has!(refusal, remedy);
}

#[test]
fn the_schema_refuses_invalid_specs_at_apply() {
    let ns = TestNamespace::new("refused");
    assert_refused(&ns, &json!({}), "spec.podName", "Required");
    assert_refused(&ns, &json!({"podName": "pod/web"}), "spec.podName", "the pod's name alone");
    for (mut spec, field, remedy) in [
        (json!({"interval": "0s"}), "spec.interval", "from 1s to 24h"),
        (json!({"interval": "25h"}), "spec.interval", "from 1s to 24h"),
        (json!({"interval": 15}), "spec.interval", "such as 15s"),
        (json!({"interval": "15s", "schedule": "@daily"}), "spec.schedule", "not both"),
        (json!({"schedule": "often"}), "spec.schedule", "five fields"),
        (json!({"duration": "1w"}), "spec.duration", "7d"),
        (
            json!({"containers": (0..65).map(|n| format!("c{n}")).collect::<Vec<_>>()}),
            "spec.containers",
            "at most 64",
        ),
        (json!({"output": {"maxFileSize": "16MB"}}), "spec.output.maxFileSize", "such as 16Mi"),
        (json!({"output": {"logFormat": "yaml"}}), "spec.output.logFormat", "\"JSON\""),
        (json!({"storage": {}}), "spec.storage", "either size"),
        (json!({"storage": {"claimName": "c", "reclaimPolicy": "Delete"}}), "spec.storage", "never deleted"),
        (json!({"storage": {"size": "1Gi", "emptyDir": {}}}), "spec.storage", "or emptyDir"),
        (json!({"storage": {"emptyDir": {}, "storageClassName": "fast"}}), "spec.storage", "go with size"),
        (json!({"collector": {"image": "mine"}}), "spec.collector.image", "unknown field"),
    ] {
        spec["podName"] = json!("web");
        assert_refused(&ns, &spec, field, remedy);
    }
}

#[test]
fn what_is_immutable_cannot_be_changed_added_or_removed() {
    let ns = TestNamespace::new("immutable");
    // Its bad cron keeps it from getting a collector or a claim.
    let with = |mut spec: Value| {
        spec.as_object_mut().unwrap().entry("podName").or_insert(json!("web"));
        spec.as_object_mut().unwrap().entry("storage").or_insert(Value::Null);
        spec["schedule"] = json!("0 0 30 2 *");
        spec
    };
    ns.monitor("web", &with(json!({})));
    assert_refused(&ns, &with(json!({"podName": "db"})), "spec.podName", "make a new monitor");
    assert_refused(&ns, &with(json!({"podNamespace": "shop"})), "spec.podNamespace", "make a new monitor");
    assert_refused(
        &ns,
        &with(json!({"storage": {"size": "1Gi"}})),
        "spec.storage",
        "cannot be added or removed",
    );

    ns.delete("podmonitors/web");
    ns.monitor("web", &with(json!({"storage": {"size": "1Gi"}})));
    assert_refused(&ns, &with(json!({})), "spec.storage", "cannot be added or removed");
    assert_refused(&ns, &with(json!({"storage": {"size": "1000Mi"}})), "spec.storage.size", "only grow");
    assert_refused(&ns, &with(json!({"storage": {"claimName": "c"}})), "spec.storage.claimName", "immutable");
    assert_refused(&ns, &with(json!({"storage": {"emptyDir": {}}})), "spec.storage.emptyDir", "immutable");
    let class = json!({"storage": {"size": "1Gi", "storageClassName": "fast"}});
    assert_refused(&ns, &with(class), "spec.storage.storageClassName", "immutable");
}

#[test]
fn other_invalid_specs_are_reported_and_a_running_collector_continues() {
    let ns = TestNamespace::new("reported");
    let monitor = ns.recorded(json!({}));
    for (change, message) in [
        (json!({"schedule": "61 * * * *"}), "spec.schedule: \"61 * * * *\" is not a cron"),
        (json!({"schedule": "0 0 30 2 *"}), "never fires"),
        (json!({"schedule": null, "interval": "2d"}), "spec.interval: 2d is too long"),
        (
            json!({"interval": null, "timeZone": "Taipei"}),
            "spec.timeZone: \"Taipei\" is not a time zone; write an IANA name",
        ),
    ] {
        monitor.set(&change);
        assert_has!(monitor.wait_state("ValidationFailed"), message);
        monitor.wait_samples(1);
    }
    monitor.set(&json!({"timeZone": "Asia/Taipei"}));
    monitor.wait_state("Recording");
    monitor.recording().assert_matches_served(&ns.served("web"));
}

#[test]
fn kubectl_explains_the_fields() {
    assert_has!(kubectl(&["explain", "pm.spec.storage.reclaimPolicy"]), "What becomes of that claim");
}

#[test]
fn the_plain_manifests_apply_as_they_are() {
    assert_has!(kubectl(&["apply", "--dry-run=server", "-f", "crds", "-f", "rbac"]), "podmonitor-collector");
}
