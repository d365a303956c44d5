//! From the images and manifests of the last release to today's. `cargo xtask test --soak` builds that release.

use std::path::Path;

use podmonitor_api::agent::AGENT;
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::sizing::{of_kind, oversized};
use podmonitor_tests::{
    Monitor, Node, Recording, TestNamespace, assert_has, cluster, eventually, eventually_some, kubectl, run,
    tag_image, workload,
};
use serde_json::{Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const FOLDERS: [&str; 2] = ["deploy", "deploy/agent"];

fn wait_for_the_operator_and_the_agent(tag: &str) {
    TestNamespace::system().kubectl(&["rollout", "status", "--timeout=3m", "deployment/podmonitor-operator"]);
    eventually("the agent is ready", || {
        let pod = agent_pod();
        pod["spec"]["containers"][0]["image"] == format!("localhost/{AGENT}:{tag}")
            && pod["status"]["containerStatuses"][0]["ready"] == true
    });
}

fn install_the_last_release() {
    let release = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("last-release");
    for folder in FOLDERS {
        kubectl(&["delete", "--kustomize", folder]);
    }
    // Both may have the same version, and so the same tag.
    for name in ["operator", "collector", "agent"] {
        let [today, renamed] = [VERSION, "today"].map(|tag| format!("localhost/podmonitor-{name}:{tag}"));
        tag_image(&today, &renamed);
        cluster(&["load", release.join(format!("target/images/podmonitor-{name}.tar")).to_str().unwrap()]);
    }
    for folder in FOLDERS {
        kubectl(&["apply", "--kustomize", release.join(folder).to_str().unwrap()]);
    }
    wait_for_the_operator_and_the_agent(VERSION);
}

fn upgrade() {
    for folder in FOLDERS {
        let manifests = kubectl(&["kustomize", folder]).replace(&format!(":{VERSION}"), ":today");
        run("kubectl", &["apply", "--filename=-"], &manifests).unwrap();
    }
    wait_for_the_operator_and_the_agent("today");
}

/// Rolls out a Deployment that once needs this much, and gives its container's profile when that has the peak.
fn profile_of_a_spike(ns: &TestNamespace, mebibytes: u64) -> Value {
    let script = format!("sleep 3; dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1; {}", workload::IDLE);
    ns.apply(&of_kind("Deployment", "api", workload::pod_spec(&[oversized("app", &script)])));
    eventually_some("its profile has the peak", || {
        let profile = ns.get("usageprofiles/deployment-api")["spec"]["containers"][0].clone();
        let has_peak =
            profile["days"].as_array()?.iter().any(|day| day["peak"].as_u64() >= Some((mebibytes - 5) << 20));
        has_peak.then_some(profile)
    })
}

#[test]
fn an_upgrade_from_the_last_release_loses_no_row_incident_or_profile() {
    install_the_last_release();
    let (ns, system) = (TestNamespace::new("released"), TestNamespace::system());
    ns.apply(&workload::pair("web"));
    let monitors = [
        ns.monitor("empty-dir", &json!({"podName": "web", "storage": null})),
        ns.monitor("claim", &json!({"podName": "web", "storage": {"size": "1Gi"}})),
        system.monitor("afar", &json!({"podName": "web", "podNamespace": ns.name, "storage": null})),
    ];
    for monitor in &monitors {
        monitor.wait_state("Recording");
        monitor.wait_samples(3);
        monitor.wait_condition("KernelReadings", "Streaming");
    }
    assert_eq!(monitors[0].status()["storage"], "emptyDir", "this is not the released operator");
    ns.apply(&workload::once("killed", workload::OUTGROW_THE_LIMIT));
    let incident = ns.wait_incident(Node::V1, "killed/app");
    ns.kubectl(&["delete", "pod", "killed"]);
    let profile = profile_of_a_spike(&ns, 60);
    let before = monitors.each_ref().map(|monitor| (monitor.pod_uid(), monitor.recording()));
    let readings = monitors[0].sh("cat /data/kernel.log");

    upgrade();
    for (monitor, (pod, before)) in monitors.iter().zip(before) {
        wait_until_upgraded(monitor);
        let after = monitor.recording();
        assert_eq!((monitor.pod_uid(), after.of_type("RecordingStarted").len()), (pod, 1));
        assert!(after.rows.starts_with(&before.rows) && after.rows.len() > before.rows.len());
        after.assert_holes_have_gaps();
        let served = Recording::rows_served(&ns.served("web"));
        assert!(after.rows.iter().all(|row| served.contains(row)));
    }
    assert_eq!(monitors[0].status()["storage"], "emptyDir");
    eventually("today's readings follow the released ones", || {
        let now = monitors[0].sh("cat /data/kernel.log");
        now.starts_with(&readings) && now.len() > readings.len()
    });
    assert_eq!(ns.incidents("killed"), [incident]);
    assert_has!(ns.pm(&["why", "killed"]), "ran out of memory");
    assert_eq!(profile_of_a_spike(&ns, 120)["firstSeen"], profile["firstSeen"]);
    assert_has!(ns.pm(&["advise", "deployment/api"]), "app");
    assert_has!(ns.pm(&["report", "claim"]), "proxy");
    assert_has!(ns.pm(&["doctor"]), "a collector would be admitted");
}

fn wait_until_upgraded(monitor: &Monitor<'_>) {
    eventually("it has today's image", || {
        let pod = monitor.pod();
        pod["spec"]["containers"][0]["image"] == "localhost/podmonitor-collector:today"
            && pod["metadata"]["annotations"]["lsalab.nthu/upgrade"].is_null()
    });
    monitor.wait_state("Recording");
    monitor.wait_condition("KernelReadings", "Streaming");
    monitor.wait_samples(2);
}
