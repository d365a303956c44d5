//! A collector finds a name, whoever else wants it.

use podmonitor_tests::{TestNamespace, workload};
use serde_json::json;

#[test]
fn two_monitors_of_one_pod_and_an_unrelated_pod_called_pm_web_coexist() {
    let ns = TestNamespace::new("crowd");
    ns.apply(&workload::idle("pm-web"));
    ns.wait_phase("pm-web", "Running");
    let stranger = ns.get("pods/pm-web");
    let first = ns.recorded(json!({}));
    let second = ns.monitor("again", &json!({"podName": "web"}));
    second.wait_state("Recording");
    assert_ne!(first.collector(), second.collector());
    assert!(first.collector().starts_with("pm-web-"));

    ns.kubectl(&["delete", "pm", "--all", "--cascade=foreground"]);
    assert_eq!(ns.names("pods"), ["pm-web", "web"]);
    for part in
        ["/metadata/uid", "/metadata/labels", "/metadata/ownerReferences", "/metadata/generation", "/spec"]
    {
        assert_eq!(ns.get("pods/pm-web").pointer(part), stranger.pointer(part), "{part}");
    }
}

#[test]
fn long_names_with_dots_record() {
    let ns = TestNamespace::new("long");
    let monitors = [63, 64, 200].map(|length| {
        let name = format!("{}x", &"abcdefghi.".repeat(20)[..length - 1]);
        ns.apply(&workload::idle(&name));
        ns.monitor(&name, &json!({"podName": name, "storage": {"size": "1Gi"}}))
    });
    for monitor in monitors {
        monitor.wait_state("Recording");
        assert_eq!(monitor.collector() == format!("pm-{}", monitor.name), monitor.name.len() < 200);
        monitor.recording().assert_matches_served(&ns.served(&monitor.name));
    }
}

#[test]
fn delete_and_apply_at_once_gives_the_same_name_again() {
    let ns = TestNamespace::new("again");
    let old = ns.recorded(json!({})).pod_uid();
    ns.delete("podmonitors/web");
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    monitor.wait_new_collector(&old);
    assert_eq!(ns.names("pods"), ["pm-web", "web"]);
}
