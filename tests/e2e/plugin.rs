//! `kubectl pm`, as a user with the ClusterRole `edit` in one namespace.

use jiff::Timestamp;
use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::workload::{self, WAIT_FOR_GO};
use podmonitor_tests::{
    Credentials, Process, Recording, TestNamespace, User, assert_has, eventually, eventually_some,
};
use serde_json::{Value, json};

fn first_container(report: &str) -> Value {
    serde_json::from_str::<Value>(report).unwrap()["containers"][0].take()
}

/// Starts the pod `job`, which runs `script` once `recorder` has shown three samples.
fn run_job(ns: &TestNamespace, recorder: &Process, script: &str) {
    recorder.wait_stderr("is armed");
    ns.apply(&workload::once("job", &format!("{WAIT_FOR_GO}; sleep 1; {script}")));
    eventually("three samples are shown", || recorder.stderr().matches("job/app  cpu=").count() >= 3);
    ns.kubectl(&["exec", "job", "--", "touch", "/tmp/go"]);
}

#[test]
fn a_job_that_is_killed_fails_the_run_and_the_report_says_why() {
    let ns = TestNamespace::new("pm-ci");
    let user = User::editor(&ns);
    let recorder = user.start("record job --wait --timeout 5m --max-memory 32Mi -o json");
    run_job(&ns, &recorder, "exec dd if=/dev/zero of=/dev/null bs=128M count=1");
    let app = first_container(&recorder.finish(1).0);
    assert_eq!([&app["oom_kills"], &app["limits"]["memory_bytes"]], [1, 64 << 20]);
    assert_has!(user.run("report job --max-memory 64Mi", 0).0, "limit of 64Mi");
    assert_has!(user.run("record job --wait", 2).1, "has finished");
}

#[test]
fn a_local_recording_needs_only_the_rights_to_read() {
    let ns = TestNamespace::new("pm-local");
    ns.kubectl(&["create", "role", "reader", "--verb=get,list,watch", "--resource=pods,pods.metrics.k8s.io"]);
    let (user, folder) = (User::with(&ns, "--role=reader"), tempfile::tempdir().unwrap());
    let recorder =
        user.start(&format!("record job --local {} --wait --max-cpu 1 -o json", folder.path().display()));
    run_job(&ns, &recorder, "true");
    let (report, progress) = recorder.finish(0);
    assert!(!progress.contains("until the monitor is deleted"), "{progress}");
    let app = first_container(&report);
    let recording = Recording::in_folder(folder.path());
    assert_eq!(app["samples"], recording.rows.len());
    assert_eq!(recording.of_type("PodFinished").len(), 1);
    assert!(ns.names("podmonitors").is_empty());
    assert_has!(user.run("doctor", 1).0, "you lack: create podmonitors.lsalab.nthu");
}

#[test]
fn a_wait_ends_at_the_timeout_or_when_the_pod_is_deleted() {
    let ns = TestNamespace::new("pm-wait");
    let user = User::editor(&ns);
    ns.recorded(json!({}));
    assert_has!(user.run("record web --wait --timeout 5s", 2).1, "did not end within --timeout");
    let recorder = user.start("record web --wait");
    recorder.wait_stderr("web/app  cpu=");
    ns.kubectl(&["delete", "pod", "web"]);
    assert_has!(recorder.finish(0).0, "web/proxy");
}

#[test]
fn an_export_is_whole_while_the_files_rotate() {
    let ns = TestNamespace::new("pm-rotate");
    let user = User::editor(&ns);
    let monitor = ns.recorded(json!({"output": {"maxFileSize": "1Ki", "maxFiles": 100}}));
    let mut exports = Vec::new();
    eventually("the file has rotated twice", || {
        exports.push(user.run("export web --format csv", 0).0);
        monitor.sh("ls /data").matches("usage-").count() >= 2
    });
    let folder = tempfile::tempdir().unwrap();
    let read_at = jiff::Timestamp::now();
    user.run(&format!("export web -o {}", folder.path().display()), 0);
    let copy = Recording { read_at, ..Recording::in_folder(folder.path()) };
    copy.assert_matches_served(&ns.served("web"));
    let mut length = 0;
    for export in exports {
        let rows: Vec<_> = export.lines().skip(1).collect();
        assert!(rows.len() >= length);
        length = rows.len();
        assert_eq!(rows, copy.rows[..length]);
    }
}

#[test]
fn a_claim_is_read_after_its_monitor_is_gone_and_the_reader_is_removed() {
    let ns = TestNamespace::new("pm-claim");
    ns.kubectl(&["label", "namespace", &ns.name, "pod-security.kubernetes.io/enforce=restricted"]);
    let user = User::editor(&ns);
    assert_has!(user.run("record web --storage 1Gi", 0).0, "is armed (WaitingForPod");
    ns.apply(&workload::idle("web"));
    let samples = |source: &str| {
        // Until the pod has started, the report has no container.
        user.json(&format!("report {source}"), 0)["containers"][0]["samples"].as_u64()
    };
    eventually("there are samples", || samples("web") >= Some(2));
    let before = samples("web");
    let image = ns.get("pods/pm-web")["spec"]["containers"][0]["image"].as_str().unwrap().to_owned();
    let claim = ns.get("persistentvolumeclaims/pm-web");
    assert_eq!(claim["metadata"]["annotations"]["lsalab.nthu/collector-image"], image);
    ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);

    assert_has!(user.run("report web", 2).1, "use `--from pvc/pm-web`");
    assert!(samples("--from pvc/pm-web") >= before);
    // This user may not see the operator, so the claim is what names the image.
    let missing = json!({"lsalab.nthu/collector-image": "localhost/podmonitor-collector:missing"});
    ns.patch("persistentvolumeclaims/pm-web", &json!({"metadata": {"annotations": missing}}));
    assert_has!(user.run("report --from pvc/pm-web", 2).1, "podmonitor-collector:missing");
    assert!(samples(&format!("--from pvc/pm-web --image {image}")) >= before);
    // An administrator may see the operator, and so which image it uses.
    assert_has!(ns.pm(&["report", "--from", "pvc/pm-web"]), "web/app");
    assert_has!(user.run(&format!("report --from pvc/pm-web/other --image {image}"), 2).1, "/data/other");
    eventually("the readers are gone", || ns.names("pods") == ["web"]);
}

#[test]
fn a_reader_ends_within_a_minute_of_losing_its_plugin() {
    let ns = TestNamespace::new("pm-orphan");
    ns.recorded(json!({"storage": {"size": "1Gi"}}));
    let proxy = Proxy::start(Credentials::administrator());
    proxy.set(|traffic| traffic.write_limit = Some(1));
    let mut plugin = Process::plugin(&ns.name, "report --from pvc/pm-web", &proxy.credentials);
    let readers = "pods?labelSelector=app.kubernetes.io/managed-by=kubectl-pm";
    let reader = eventually_some("there is a reader", || ns.names(readers).pop());
    plugin.kill();
    ns.wait_phase(&reader, "Succeeded");
    let run = ns.list(readers)[0]["status"]["containerStatuses"][0]["state"]["terminated"].take();
    let [start, end] =
        ["startedAt", "finishedAt"].map(|key| run[key].as_str().unwrap().parse::<Timestamp>().unwrap());
    assert!(end.duration_since(start).as_secs() < 60, "{run}");
    ns.pm(&["report", "--from", "pvc/pm-web"]);
    eventually("the next reading removes it", || ns.names(readers).is_empty());
}

#[test]
fn a_lost_recording_cannot_be_within_budget() {
    let ns = TestNamespace::new("pm-lost");
    let (user, monitor) = (User::editor(&ns), ns.recorded(json!({})));
    user.run("report web --max-memory 1Gi", 0);
    let pod = monitor.pod_uid();
    ns.delete_and_wait("pods/pm-web");
    monitor.wait_new_collector(&pod);
    assert_has!(user.run("report web --max-memory 1Gi", 3).0, "was lost");
}

#[test]
fn doctor_passes_on_a_healthy_cluster() {
    let findings = podmonitor_tests::kubectl(&["pm", "doctor"]);
    // The agent of a second node may still be starting.
    let passes = findings.lines().filter(|line| line.starts_with("ok") && !line.contains("Agent"));
    assert_eq!(passes.count(), 14, "{findings}");
    assert_has!(findings, "Agent     the node agent is ready on ");
    for summary in [findings, podmonitor_tests::kubectl(&["pm"])] {
        assert_has!(summary, "the agent allows `advise`");
        assert_has!(summary, "\nNext: ");
    }
}

#[test]
fn doctor_tells_a_tenant_that_the_agent_is_out_of_sight() {
    let ns = TestNamespace::new("pm-doctor");
    let (findings, _) = User::editor(&ns).run("doctor", 0);
    assert_has!(findings, "note  Agent     you may not see whether the node agent is installed");
}
