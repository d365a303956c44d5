//! From the images and manifests of the last release to today's. `cargo xtask test --soak` builds that release.

use std::path::Path;

use podmonitor_tests::{
    Monitor, Recording, TestNamespace, assert_has, cluster, eventually, kubectl, run, tag_image, try_kubectl,
    workload,
};
use serde_json::json;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn wait_for_the_operator() {
    TestNamespace::system().kubectl(&["rollout", "status", "--timeout=3m", "deployment/podmonitor-operator"]);
}

#[test]
fn an_upgrade_from_the_last_release_loses_no_row() {
    let release = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("last-release");
    kubectl(&["delete", "--kustomize=deploy"]);
    // Both may have the same version, and so the same tag.
    for name in ["operator", "collector"] {
        let [today, renamed] = [VERSION, "today"].map(|tag| format!("localhost/podmonitor-{name}:{tag}"));
        tag_image(&today, &renamed);
        cluster(&["load", release.join(format!("target/images/podmonitor-{name}.tar")).to_str().unwrap()]);
    }
    kubectl(&["apply", "--kustomize", release.join("deploy").to_str().unwrap()]);
    wait_for_the_operator();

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
        assert!(
            !monitor.status().to_string().contains("KernelReadings"),
            "this is not the released collector"
        );
    }
    let before = monitors.each_ref().map(|monitor| (monitor.pod_uid(), monitor.recording()));
    let account = "--as=system:serviceaccount:podmonitor-system:podmonitor-collector";
    let may_write = || {
        try_kubectl(&["auth", "can-i", account, "-n", &ns.name, "patch", "pm", "--subresource=status"])
            .is_ok()
    };
    assert!(may_write());

    let manifests = kubectl(&["kustomize", "deploy"]).replace(&format!(":{VERSION}"), ":today");
    run("kubectl", &["apply", "--filename=-"], &manifests).unwrap();
    wait_for_the_operator();
    assert!(!may_write());
    for (monitor, (pod, before)) in monitors.iter().zip(before) {
        wait_until_upgraded(monitor);
        let after = monitor.recording();
        assert_eq!((monitor.pod_uid(), after.of_type("RecordingStarted").len()), (pod, 1));
        assert!(after.rows.starts_with(&before.rows) && after.rows.len() > before.rows.len());
        after.assert_holes_have_gaps();
        let served = Recording::rows_served(&ns.served("web"));
        assert!(after.rows.iter().all(|row| served.contains(row)));
    }
    assert_eq!(
        monitors[1].pod()["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"],
        "true"
    );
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
    monitor.wait_samples(2);
}
