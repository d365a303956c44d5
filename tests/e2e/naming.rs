//! A collector finds a name, whoever else wants it.

use podmonitor_tests::{Scene, workload};
use serde_json::json;

#[test]
fn two_monitors_of_one_pod_and_a_stranger_called_pm_web_coexist() {
    let scene = Scene::new("crowd");
    scene.apply(&workload::idle("pm-web"));
    scene.wait_phase("pm-web", "Running");
    let stranger = scene.get("pods/pm-web");
    let first = scene.recorded(json!({}));
    let second = scene.monitor("again", &json!({"podName": "web"}));
    second.wait_state("Recording");
    assert_ne!(first.collector(), second.collector());
    assert!(first.collector().starts_with("pm-web-"));

    scene.kubectl(&["delete", "pm", "--all", "--cascade=foreground"]);
    assert_eq!(scene.names("pods"), ["pm-web", "web"]);
    for part in
        ["/metadata/uid", "/metadata/labels", "/metadata/ownerReferences", "/metadata/generation", "/spec"]
    {
        assert_eq!(scene.get("pods/pm-web").pointer(part), stranger.pointer(part), "{part}");
    }
}

#[test]
fn long_names_with_dots_record() {
    let scene = Scene::new("long");
    let monitors = [63, 64, 200].map(|length| {
        let name = format!("{}x", &"abcdefghi.".repeat(20)[..length - 1]);
        scene.apply(&workload::idle(&name));
        scene.monitor(&name, &json!({"podName": name, "storage": {"size": "1Gi"}}))
    });
    for monitor in monitors {
        monitor.wait_state("Recording");
        assert_eq!(monitor.collector() == format!("pm-{}", monitor.name), monitor.name.len() < 200);
        monitor.recording().assert_is(&scene.served(&monitor.name));
    }
}

#[test]
fn delete_and_apply_at_once_gives_the_same_name_again() {
    let scene = Scene::new("again");
    let old = scene.recorded(json!({})).pod_uid();
    scene.delete("podmonitors/web");
    let monitor = scene.monitor("web", &json!({"podName": "web"}));
    monitor.wait_successor(&old);
    assert_eq!(scene.names("pods"), ["pm-web", "web"]);
}
