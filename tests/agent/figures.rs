//! What a report says of real pods, against what they are known to do and what their cgroups count.

use podmonitor_tests::cases::{self, container};
use podmonitor_tests::workload::{self, IDLE};
use podmonitor_tests::{Monitor, Node, TestNamespace, assert_has};
use serde_json::json;

use crate::recorded::{MI, kernel, on_both_nodes, record, reported};

on_both_nodes!(
    a_moments_allocation_is_the_peak,
    cpu_and_throttling_agree_with_the_cgroups_files,
    reading_files_is_no_leak_and_needs_no_more,
    looking_up_missing_files_needs_no_memory,
    a_restart_leaves_the_other_rows_unbroken_and_keeps_runs_apart,
);

fn a_moments_allocation_is_the_peak(node: Node) {
    let (ns, sizes) = (TestNamespace::new("peak"), [20, 150, 400]);
    let spike = |size| format!("sleep 5; dd if=/dev/zero of=/dev/null bs={size}M count=1; {IDLE}");
    record(
        &ns,
        node,
        workload::pod("web", &sizes.map(|size| container(&format!("of-{size}"), "1Gi", &spike(size)))),
    );
    for size in sizes {
        let (size, subject) = (f64::from(size), format!("web/of-{size}"));
        let doubt = (size / 20.0).max(4.0);
        let app = reported(&ns, node, &subject, |app| kernel(app, "peak_bytes") / MI >= size - doubt);
        assert!(kernel(&app, "peak_bytes") / MI <= size + doubt, "{app:#}");
    }
}

fn cpu_and_throttling_agree_with_the_cgroups_files(node: Node) {
    let ns = TestNamespace::new("throttled");
    // Its mean is under half of its limit, yet each burst is throttled.
    let bursts =
        "for _ in 1 2 3 4 5; do timeout 1 sh -c 'while :; do :; done'; sleep 2; done; exec sleep inf";
    let mut app = workload::container("app", bursts);
    app["resources"]["limits"]["cpu"] = json!("50m");
    record(&ns, node, workload::pod("web", &[app]));
    reported(&ns, node, "web/app", |app| kernel(app, "readings") > 20.0);
    let id = ns.get("pods/web")["status"]["containerStatuses"][0]["containerID"].take();
    let files = format!(
        "-path '*{}*' '(' -name cpu.stat -o -name cpuacct.usage ')'",
        id.as_str().unwrap().split_once("://").unwrap().1
    );
    let files = node.run(&format!("find /sys/fs/cgroup -ignore_readdir_race {files}")).replace('\n', " ");
    let app = reported(&ns, node, "web/app", |app| {
        let text = node.run(&format!("cat {}", files.trim()));
        let value = |prefix| text.lines().find_map(|line| line.strip_prefix(prefix)?.parse::<f64>().ok());
        let seconds = value("").map(|nanos| nanos / 1e9).or(value("usage_usec ").map(|micros| micros / 1e6));
        let counted = [
            ("cpu_seconds", seconds),
            ("throttled_periods", value("nr_throttled ")),
            ("periods", value("nr_periods ")),
        ];
        counted.iter().all(|(key, truth)| (kernel(app, key) / truth.unwrap() - 1.0).abs() <= 0.01)
    });
    assert_eq!(app["kernel"]["throttled"], true, "{app:#}");
    assert_has!(ns.pm(&["report", "web"]), "web/app was throttled in");
}

fn reading_files_is_no_leak_and_needs_no_more(node: Node) {
    let ns = TestNamespace::new("cache");
    let read = "dd of=/files/big bs=1M seek=512 count=0 && dd if=/files/big of=/dev/null bs=1M && sleep 3";
    let mut pod = workload::once("web", "");
    pod["spec"]["containers"][0] = container("app", "128Mi", read);
    pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "files", "mountPath": "/files"}]);
    pod["spec"]["volumes"] = json!([{"name": "files", "emptyDir": {}}]);
    record(&ns, node, pod);
    let app = reported(&ns, node, "web/app", |app| {
        app["advice"]["memory_request"].is_string() && app["terminations"][0].is_object()
    });
    assert!(kernel(&app, "cache_bytes") > 100.0 * MI && kernel(&app, "peak_bytes") < 64.0 * MI, "{app:#}");
    assert_eq!(
        json!([app["terminations"][0]["cause"], app["advice"]["memory_limit"]]),
        json!([null, "128Mi"])
    );
    assert!(!app["advice"].to_string().contains("growing"), "{app:#}");
}

fn looking_up_missing_files_needs_no_memory(node: Node) {
    let ns = TestNamespace::new("slab");
    // Each name leaves a dentry of about 200 bytes.
    let look = r#"awk 'BEGIN { for (i = 0; i < 150000; i++) { name = "/scratch/" i; getline < name; close(name) } }'"#;
    record(&ns, node, cases::with_volume(cases::once("web", &format!("{look}; sleep 3")), &json!({})));
    let app =
        reported(&ns, node, "web/app", |app| app["kernel"].is_object() && app["terminations"][0].is_object());
    assert!(kernel(&app, "cache_bytes") > 24.0 * MI && kernel(&app, "peak_bytes") < 12.0 * MI, "{app:#}");
}

fn a_restart_leaves_the_other_rows_unbroken_and_keeps_runs_apart(node: Node) {
    let ns = TestNamespace::new("restart");
    let first = "touch /state/ran; dd if=/dev/zero of=/dev/null bs=60M count=1; sleep 3; exit 1";
    let mut app = container("app", "128Mi", &format!("[ -e /state/ran ] || {{ {first}; }}; {IDLE}"));
    app["volumeMounts"] = json!([{"name": "state", "mountPath": "/state"}]);
    let mut pod = workload::pod("web", &[container("steady", "64Mi", IDLE), app]);
    pod["spec"]["volumes"] = json!([{"name": "state", "emptyDir": {}}]);
    record(&ns, node, pod);
    let app = reported(&ns, node, "web/app", |app| app["restarts"] == 1 && app["kernel"].is_object());
    let monitor = Monitor::existing(&ns, "web");
    monitor.wait_kernel_row("app");
    let log = monitor.kernel_log();
    let rows = log.of("app");
    let runs: Vec<_> = rows.chunk_by(|a, b| a.run == b.run).collect();
    assert!(runs.len() == 2 && runs[0].last().unwrap().is_last && log.holes("steady").is_empty(), "{log:?}");
    assert_eq!(app["terminations"][0]["cause"], "Crashed");
    let second =
        ns.pm(&["report", "web", "-c", "app", "-o", "json", "--since", &runs[1][0].time.to_string()]);
    let second = serde_json::from_str::<serde_json::Value>(&second).unwrap()["containers"][0].take();
    assert!(
        kernel(&app, "peak_bytes") > 56.0 * MI && kernel(&second, "peak_bytes") < 16.0 * MI,
        "{app:#} {second:#}"
    );
}
