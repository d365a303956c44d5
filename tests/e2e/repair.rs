//! What is broken or taken from a monitor, the operator mends or explains.

use std::time::{Duration, Instant};

use podmonitor_tests::{Scene, api, assert_has, eventually, eventually_within, kubectl, rounds};
use serde_json::json;

const ACCOUNT: &str = "serviceaccounts/podmonitor-collector";
const BINDING: &str = "rolebindings/podmonitor-collector";

#[test]
fn a_collector_that_the_kubelet_evicts_is_replaced() {
    let scene = Scene::new("evicted");
    let monitor =
        scene.recorded(json!({"collector": {"resources": {"limits": {"ephemeral-storage": "4Mi"}}}}));
    let pod = monitor.pod_uid();
    monitor.sh("head -c 8000000 /dev/zero >/data/ballast");
    // The kubelet measures a volume only every minute or two.
    eventually_within(Duration::from_mins(5), "it is evicted", || (monitor.pod_uid() != pod).then_some(()));
    monitor.wait_successor(&pod);
    assert_has!(scene.wait_event("SuccessfulDelete"), "Deleted pod pm-web");
    assert!(!scene.list("events?fieldSelector=reason=Evicted").is_empty());
    scene.wait_event("RecordingLost");
}

#[test]
fn a_pod_that_fails_at_once_is_replaced_ever_more_slowly() {
    let scene = Scene::new("backoff");
    // No kubelet takes it, so the test can fail it.
    let monitor =
        scene.monitor("web", &json!({"podName": "web", "collector": {"nodeSelector": {"no": "such-node"}}}));
    let (mut failed, mut waits) = (json!(null), Vec::new());
    for _ in 0..4 {
        let start = Instant::now();
        eventually("there is a new pod", || ![json!(null), failed.clone()].contains(&monitor.pod_uid()));
        waits.push(start.elapsed().as_secs());
        failed = monitor.pod_uid();
        scene.patch("pods/pm-web/status", &json!({"status": {"phase": "Failed", "reason": "OutOfmemory"}}));
    }
    assert_has!(monitor.wait_state("CollectorFailed"), "OutOfmemory");
    assert!(waits[2] + waits[3] >= 5, "{waits:?}");
}

#[test]
fn a_collector_that_crashes_does_not_show_as_recording() {
    let scene = Scene::new("crash");
    let monitor = scene.recorded(json!({}));
    for restarts in 0..2 {
        eventually("it runs", || monitor.collector_restarts() == restarts && monitor.samples() > 0);
        // The exec ends with the container.
        let _ = scene.try_kubectl(&["exec", "pm-web", "--", "kill", "1"]);
    }
    assert_has!(monitor.wait_state("CollectorFailed"), "kubectl logs pm-web --previous");
    monitor.wait_state("Recording");
    assert_eq!(monitor.recording().of_type("RecordingStarted").len(), 1);
}

#[test]
fn a_deleted_binding_or_account_is_made_again() {
    let scene = Scene::new("account");
    let kept = scene.recorded(json!({}));
    let replaced = scene.monitor("claim", &json!({"podName": "web", "storage": {"size": "1Gi"}}));
    replaced.wait_state("Recording");
    let (pods, subjects) = ([kept.pod_uid(), replaced.pod_uid()], scene.get(BINDING)["subjects"].take());

    scene.delete(BINDING);
    eventually("the binding is back", || scene.get(BINDING)["subjects"] == subjects);
    scene.patch(BINDING, &json!({"subjects": []}));
    eventually("the binding is mended", || scene.get(BINDING)["subjects"] == subjects);
    kept.wait_samples(2);

    scene.delete(ACCOUNT);
    replaced.wait_successor(&pods[1]);
    assert_has!(kept.wait_state("Forbidden"), "copy the recording out, then `kubectl delete pod pm-web`");
    assert_eq!(kept.pod_uid(), pods[0]);
    scene.delete("pods/pm-web");
    kept.wait_successor(&pods[0]);
}

#[test]
fn each_cascade_mode_completes_and_so_does_deleting_the_namespace() {
    let scene = Scene::new("cascade");
    let monitors = ["background", "foreground", "orphan", "last"].map(|name| {
        scene.monitor(name, &json!({"podName": name, "storage": {"size": "1Gi", "reclaimPolicy": "Delete"}}))
    });
    for monitor in &monitors {
        monitor.wait_state("WaitingForPod");
    }
    for mode in ["background", "foreground", "orphan"] {
        scene.kubectl(&["delete", "pm", mode, "--timeout=2m", &format!("--cascade={mode}")]);
    }
    for children in ["pods", "persistentvolumeclaims"] {
        eventually("only the orphans and the last are left", || {
            scene.names(children) == ["pm-last", "pm-orphan"]
        });
    }
    kubectl(&["delete", "namespace", &scene.namespace, "--timeout=2m"]);
    assert!(api::get(&format!("/api/v1/namespaces/{}", scene.namespace)).is_null());
}

#[test]
fn a_chain_of_good_and_bad_changes_converges() {
    let scene = Scene::new("chain");
    let monitor = scene.recorded(json!({"storage": {"size": "1Gi"}}));
    let changes = [
        (json!({}), "Recording"),
        (json!({"interval": "3s", "output": {"logFormat": "JSON"}}), "Recording"),
        (json!({"collector": {"resources": {"limits": {"memory": "40Mi"}}}}), "Recording"),
        (json!({"suspend": true}), "Suspended"),
        (json!({"timeZone": "Nowhere"}), "ValidationFailed"),
        (json!({"collector": {"nodeSelector": {"no": "such-node"}}}), "CollectorPending"),
        (
            json!({"collector": {"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}}}),
            "CollectorRejected",
        ),
    ];
    let reset =
        json!({"interval": null, "output": null, "collector": null, "suspend": null, "timeZone": null});
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..rounds(12, 150) {
        let (change, state) = rng.choice(&changes).unwrap();
        monitor.set(&reset);
        monitor.set(change);
        // Half of the changes are overtaken by the next.
        if rng.bool() {
            monitor.wait_state(state);
        }
    }
    monitor.set(&reset);
    monitor.wait_state("Recording");
    monitor.wait_condition("UpToDate", "UpToDate");
    assert_eq!(scene.names("pods"), ["pm-web", "web"]);
    assert_eq!(monitor.recording().of_type("RecordingStarted").len(), 1);
}
