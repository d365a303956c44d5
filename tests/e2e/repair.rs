//! What is broken or taken from a monitor, the operator mends or explains.

use std::time::{Duration, Instant};

use podmonitor_tests::{TestNamespace, api, assert_has, eventually, eventually_within, kubectl, rounds};
use serde_json::json;

const ACCOUNT: &str = "serviceaccounts/podmonitor-collector";
const BINDING: &str = "rolebindings/podmonitor-collector";

#[test]
fn a_collector_that_the_kubelet_evicts_is_replaced() {
    let ns = TestNamespace::new("evicted");
    let monitor = ns.recorded(json!({"collector": {"resources": {"limits": {"ephemeral-storage": "4Mi"}}}}));
    let pod = monitor.pod_uid();
    monitor.sh("head -c 8000000 /dev/zero >/data/ballast");
    // The kubelet measures a volume only every minute or two.
    eventually_within(Duration::from_mins(5), "it is evicted", || (monitor.pod_uid() != pod).then_some(()));
    monitor.wait_new_collector(&pod);
    assert_has!(ns.wait_event("SuccessfulDelete"), "Deleted pod pm-web");
    assert!(!ns.list("events?fieldSelector=reason=Evicted").is_empty());
    ns.wait_event("RecordingLost");
}

#[test]
fn a_pod_that_fails_at_once_is_replaced_ever_more_slowly() {
    let ns = TestNamespace::new("backoff");
    // No kubelet takes it, so the test can fail it.
    let monitor =
        ns.monitor("web", &json!({"podName": "web", "collector": {"nodeSelector": {"no": "such-node"}}}));
    let (mut failed, mut waits) = (json!(null), Vec::new());
    for _ in 0..4 {
        let start = Instant::now();
        eventually("there is a new pod", || ![json!(null), failed.clone()].contains(&monitor.pod_uid()));
        waits.push(start.elapsed().as_secs());
        failed = monitor.pod_uid();
        ns.patch("pods/pm-web/status", &json!({"status": {"phase": "Failed", "reason": "OutOfmemory"}}));
    }
    assert_has!(monitor.wait_state("CollectorFailed"), "OutOfmemory");
    assert!(waits[2] + waits[3] >= 5, "{waits:?}");
}

#[test]
fn a_collector_that_crashes_does_not_show_as_recording() {
    let ns = TestNamespace::new("crash");
    let monitor = ns.recorded(json!({}));
    for restarts in 0..2 {
        eventually("it runs", || monitor.collector_restarts() == restarts && monitor.samples() > 0);
        // The exec ends with the container.
        let _ = ns.try_kubectl(&["exec", "pm-web", "--", "kill", "1"]);
    }
    assert_has!(monitor.wait_state("CollectorFailed"), "kubectl logs pm-web --previous");
    monitor.wait_state("Recording");
    assert_eq!(monitor.recording().of_type("RecordingStarted").len(), 1);
}

#[test]
fn a_deleted_binding_or_account_is_made_again() {
    let ns = TestNamespace::new("account");
    let kept = ns.recorded(json!({}));
    let replaced = ns.monitor("claim", &json!({"podName": "web", "storage": {"size": "1Gi"}}));
    replaced.wait_state("Recording");
    let (pods, subjects) = ([kept.pod_uid(), replaced.pod_uid()], ns.get(BINDING)["subjects"].take());

    ns.delete(BINDING);
    eventually("the binding is back", || ns.get(BINDING)["subjects"] == subjects);
    ns.patch(BINDING, &json!({"subjects": []}));
    eventually("the binding is mended", || ns.get(BINDING)["subjects"] == subjects);
    kept.wait_samples(2);

    ns.delete(ACCOUNT);
    replaced.wait_new_collector(&pods[1]);
    assert_has!(kept.wait_state("Forbidden"), "copy the recording out, then `kubectl delete pod pm-web`");
    assert_eq!(kept.pod_uid(), pods[0]);
    ns.delete("pods/pm-web");
    kept.wait_new_collector(&pods[0]);
}

#[test]
fn each_cascade_mode_completes_and_so_does_deleting_the_namespace() {
    let ns = TestNamespace::new("cascade");
    let monitors = ["background", "foreground", "orphan", "last"].map(|name| {
        ns.monitor(name, &json!({"podName": name, "storage": {"size": "1Gi", "reclaimPolicy": "Delete"}}))
    });
    for monitor in &monitors {
        monitor.wait_state("WaitingForPod");
    }
    for mode in ["background", "foreground", "orphan"] {
        ns.kubectl(&["delete", "pm", mode, "--timeout=2m", &format!("--cascade={mode}")]);
    }
    for children in ["pods", "persistentvolumeclaims"] {
        eventually("only the orphans and the last are left", || {
            ns.names(children) == ["pm-last", "pm-orphan"]
        });
    }
    kubectl(&["delete", "namespace", &ns.name, "--timeout=2m"]);
    assert!(api::get(&format!("/api/v1/namespaces/{}", ns.name)).is_null());
}

#[test]
fn a_chain_of_good_and_bad_changes_converges() {
    let ns = TestNamespace::new("chain");
    let monitor = ns.recorded(json!({"storage": {"size": "1Gi"}}));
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
    assert_eq!(ns.names("pods"), ["pm-web", "web"]);
    assert_eq!(monitor.recording().of_type("RecordingStarted").len(), 1);
}
