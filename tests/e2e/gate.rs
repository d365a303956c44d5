//! `record --wait` with a budget, as a pipeline runs it again and again.

use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::workload::{self, OUTGROW_THE_LIMIT, WAIT_FOR_GO, container};
use podmonitor_tests::{Credentials, Process, TestNamespace, User, api, assert_has, cases, eventually};
use serde_json::{Value, json};

fn wait_samples(recorder: &Process) {
    eventually("three samples are shown", || recorder.stderr().matches("web/app  cpu=").count() >= 3);
}

/// The first pod is OOM killed and deleted. The second is healthy, and the third is too short for a sample.
fn each_run_is_judged_by_its_own_pod(ns: &TestNamespace, flags: &str, between_runs: impl Fn()) {
    let user = User::editor(ns);
    let start = |pod: &Value, source: &str| {
        let recorder =
            user.start(&format!("record web --wait --no-oom --max-memory 32Mi -o json{flags}{source}"));
        recorder.wait_stderr("is armed");
        ns.apply(pod);
        recorder
    };
    let app = |recorder: Process, code| {
        serde_json::from_str::<Value>(&recorder.finish(code).0).unwrap()["containers"][0].take()
    };
    let recorder = start(
        &workload::pod("web", &[container("app", &format!("{WAIT_FOR_GO}; sleep 1; {OUTGROW_THE_LIMIT}"))]),
        "",
    );
    wait_samples(&recorder);
    ns.go("web");
    recorder.wait_stderr("reason=OOMKilled");
    ns.kubectl(&["delete", "pod", "web"]);
    assert_eq!(app(recorder, 1)["oom_kills"], 1);

    between_runs();
    let recorder = start(&workload::idle("web"), "");
    wait_samples(&recorder);
    ns.kubectl(&["delete", "pod", "web"]);
    assert_eq!(app(recorder, 0)["oom_kills"], 0);

    between_runs();
    assert_eq!(app(start(&workload::once("web", "true"), " --source metrics"), 3)["samples"], 0);
}

#[test]
fn a_reused_monitor_does_not_mix_runs() {
    each_run_is_judged_by_its_own_pod(&TestNamespace::new("gate-again"), "", || {});
}

#[test]
fn a_retained_claim_does_not_mix_runs() {
    let ns = TestNamespace::new("gate-claim");
    each_run_is_judged_by_its_own_pod(&ns, " --storage 1Gi", || {
        ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);
    });
}

#[test]
fn a_local_folder_does_not_mix_runs() {
    let folder = tempfile::tempdir().unwrap();
    each_run_is_judged_by_its_own_pod(
        &TestNamespace::new("gate-local"),
        &format!(" --local {}", folder.path().display()),
        || {},
    );
}

#[test]
fn one_command_serves_every_run_of_a_job() {
    let (ns, folder) = (TestNamespace::new("gate-job"), tempfile::tempdir().unwrap());
    let (user, baseline) = (User::editor(&ns), folder.path().join("baseline"));
    let command = format!(
        "record job/web --wait --replace --baseline {0} --save {0} --allow-missing-baseline --max-increase 10% \
         -o markdown",
        baseline.display()
    );
    let run = |megabytes: u32, code| {
        let recorder = user.start(&command);
        recorder.wait_stderr("is armed");
        let hold = format!("dd if=/dev/zero bs={megabytes}M count=1 | sleep inf & {WAIT_FOR_GO}; sleep 1");
        ns.apply(&workload::controller("Job", "web", &hold));
        eventually("six samples are shown", || recorder.stderr().matches("/app  cpu=").count() >= 6);
        ns.go(&ns.names("pods?labelSelector=app=web")[0]);
        let said = recorder.finish(code);
        ns.kubectl(&["delete", "job", "web", "--cascade=foreground"]);
        said
    };
    let (summary, progress) = run(1, 0);
    assert_has!(summary, "it has no baseline yet");
    assert_has!(progress, "Saved this run");
    let (summary, progress) = run(40, 1);
    assert_has!(summary, "| over | app | peak memory");
    assert_has!(progress, "Removed the earlier run's PodMonitorSet web");
}

#[test]
fn an_init_container_that_was_killed_once_fails_the_run() {
    let ns = TestNamespace::new("gate-init");
    let user = User::editor(&ns);
    let recorder = user.start("record web --wait --no-oom");
    recorder.wait_stderr("is armed");
    let mut pod = workload::idle("web");
    let mut init =
        container("migrate", &format!("mkdir /state/tried || exit 0; sleep 2; {OUTGROW_THE_LIMIT}"));
    init["volumeMounts"] = json!([{"name": "state", "mountPath": "/state"}]);
    pod["spec"]["initContainers"] = json!([init]);
    pod["spec"]["volumes"] = json!([{"name": "state", "emptyDir": {}}]);
    ns.apply(&pod);
    ns.wait_phase("web", "Running");
    ns.kubectl(&["delete", "pod", "web"]);
    assert_has!(recorder.finish(1).0, "web/migrate: 1 OOM kill");
}

/// The pod is OOM killed and removed while the recorder has no network. Returns the report.
fn killed_behind_a_cut(topic: &str, history_expires: bool, code: i32) -> String {
    // An incident would tell of the kill either way.
    let (ns, folder) = (TestNamespace::without_incidents(topic), tempfile::tempdir().unwrap());
    let proxy = Proxy::start(Credentials::administrator());
    let command = format!("record web --wait --no-oom --local {}", folder.path().display());
    let recorder = Process::plugin(&ns.name, &command, &proxy.credentials);
    ns.apply(&workload::once("web", &format!("{WAIT_FOR_GO}; sleep 1; {OUTGROW_THE_LIMIT}")));
    wait_samples(&recorder);
    proxy.set(|traffic| traffic.reset = true);
    ns.go("web");
    ns.wait_phase("web", "Failed");
    ns.kubectl(&["delete", "pod", "web"]);
    proxy.set(|traffic| (traffic.reset, traffic.expire_watches) = (false, history_expires));
    recorder.finish(code).0
}

#[test]
fn a_kill_behind_a_network_cut_is_learned_afterwards() {
    assert_has!(killed_behind_a_cut("gate-cut", false, 1), "web/app: 1 OOM kill");
}

#[test]
fn a_kill_that_cannot_be_learned_any_more_does_not_pass() {
    assert_has!(killed_behind_a_cut("gate-lost", true, 3), "1 end unaccounted for");
}

#[test]
fn a_killed_child_that_a_local_recording_lacks_fails_the_run_by_its_incident() {
    let (ns, folder) = (TestNamespace::new("gate-child"), tempfile::tempdir().unwrap());
    let user = User::editor(&ns);
    let recorder = user.start(&format!("record web --wait --no-oom --local {}", folder.path().display()));
    ns.apply(&workload::once("web", &format!("{WAIT_FOR_GO}; ({OUTGROW_THE_LIMIT}); sleep 3")));
    wait_samples(&recorder);
    ns.go("web");
    assert_has!(recorder.finish(1).0, "web/app: 1 OOM kill");
}

#[test]
fn a_pod_that_is_evicted_for_its_files_fails_the_run_and_a_drained_one_cannot_be_told() {
    let ns = TestNamespace::new("gate-evicted");
    let user = User::editor(&ns);
    let [files, web] =
        ["files", "web"].map(|pod| user.start(&format!("record {pod} --wait --max-memory 1Gi")));
    files.wait_stderr("is armed");
    web.wait_stderr("is armed");
    ns.apply(&cases::evicted("files"));
    ns.apply(&workload::idle("web"));
    wait_samples(&web);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}});
    api::send("POST", &api::path(&ns.name, "pods/web/eviction"), &eviction).unwrap();
    assert_has!(web.finish(3).0, "web: an eviction cut its run short");
    assert_has!(files.finish(1).0, "files: it was evicted for its own use");
}
