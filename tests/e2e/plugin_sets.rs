//! `kubectl pm` on whole workloads, as a user with the ClusterRole `edit` in one namespace.

use podmonitor_tests::workload::{IDLE, WAIT_FOR_GO, container, controller, pod_spec};
use podmonitor_tests::{Process, TestNamespace, User, assert_has, eventually, eventually_some, try_kubectl};
use serde_json::{Value, json};

fn deployment(name: &str, replicas: u32) -> Value {
    let mut deployment = controller("Deployment", name, IDLE);
    deployment["spec"]["replicas"] = json!(replicas);
    deployment
}

/// Each of its pods exits with the code that [`release`] gives it.
fn job(parallel: u32, retries: u32) -> Value {
    let mut pod = pod_spec(&[container("app", &format!("{WAIT_FOR_GO}; sleep 1; exit $(cat /tmp/go)"))]);
    pod["restartPolicy"] = json!("Never");
    let spec = json!({"parallelism": parallel, "completions": parallel, "backoffLimit": retries, "template": {"spec": pod}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "build"}, "spec": spec})
}

/// Ends one more pod of the Job for each code, once `recorder` has shown three samples of it.
fn release(ns: &TestNamespace, recorder: &Process, codes: &[u8]) {
    let mut released = Vec::new();
    for code in codes {
        let pod = eventually_some("another pod has three samples", || {
            let shown = recorder.stderr();
            let is_ready = |pod: &String| shown.matches(&format!("{pod}/app  cpu=")).count() >= 3;
            ns.names("pods").into_iter().find(|pod| !released.contains(pod) && is_ready(pod))
        });
        ns.kubectl(&["exec", &pod, "--", "sh", "-c", &format!("echo {code} > /tmp/go")]);
        released.push(pod);
    }
}

fn pods_of(report: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(report).unwrap()["workload"]["pods"].as_array().unwrap().clone()
}

fn has_samples(pods: &[Value], count: usize) -> bool {
    pods.len() == count && pods.iter().all(|pod| pod["samples"].as_u64() > Some(0))
}

fn every_attempt_counts(ns: &TestNamespace, user: &User<'_>, flags: &str) {
    let command = format!("record job/build --wait --timeout 5m --max-memory 32Mi -o json{flags}");
    let recorder = user.start(&command);
    recorder.wait_stderr("is armed");
    ns.apply(&job(2, 1));
    release(ns, &recorder, &[1, 0, 0]);
    let report = recorder.finish(0).0;
    assert!(has_samples(&pods_of(&report), 3), "{report}");
    assert_has!(report, "ended with exit code 1");
    assert_has!(user.run(&command, 2).1, "holds an earlier run");
}

fn a_failed_job_fails_the_run(ns: &TestNamespace, user: &User<'_>, flags: &str) {
    let recorder = user.start(&format!("record job/build --wait --timeout 5m --max-memory 512Mi{flags}"));
    recorder.wait_stderr("is armed");
    ns.apply(&job(1, 0));
    release(ns, &recorder, &[7]);
    let report = recorder.finish(1).0;
    assert!(report.starts_with("Job build failed: BackoffLimitExceeded"), "{report}");
    assert_has!(report, "ended with exit code 7");
    assert_has!(report, "Budget: within");
}

fn reader(ns: &TestNamespace) -> User<'_> {
    let resources = "--resource=pods,pods.metrics.k8s.io,jobs,replicasets";
    ns.kubectl(&["create", "role", "reader", "--verb=get,list,watch", resources]);
    User::with(ns, "--role=reader")
}

#[test]
fn a_set_covers_every_attempt_and_parallel_pod_of_a_job() {
    let ns = TestNamespace::new("pms-job");
    every_attempt_counts(&ns, &User::editor(&ns), "");
}

#[test]
fn a_local_recording_covers_every_attempt_and_parallel_pod_of_a_job() {
    let (ns, folder) = (TestNamespace::new("pms-local-job"), tempfile::tempdir().unwrap());
    every_attempt_counts(&ns, &reader(&ns), &format!(" --local {}", folder.path().display()));
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_set_of_a_failed_job_fails_the_run() {
    let ns = TestNamespace::new("pms-fail");
    a_failed_job_fails_the_run(&ns, &User::editor(&ns), "");
}

#[test]
fn a_local_recording_of_a_failed_job_fails_the_run() {
    let (ns, folder) = (TestNamespace::new("pms-local-fail"), tempfile::tempdir().unwrap());
    a_failed_job_fails_the_run(&ns, &reader(&ns), &format!(" --local {}", folder.path().display()));
}

#[test]
fn a_local_recording_of_a_deployment_leaves_other_pods_out() {
    let (ns, folder) = (TestNamespace::new("pms-local-web"), tempfile::tempdir().unwrap());
    ns.apply(&deployment("web", 2));
    ns.apply(&deployment("web-2", 1));
    ns.kubectl(&["wait", "deployment", "--all", "--for=condition=Available", "--timeout=2m"]);
    let command = format!("record deploy/web --local {} --for 10s --wait -o json", folder.path().display());
    let report = reader(&ns).run(&command, 0).0;
    assert!(has_samples(&pods_of(&report), 2), "{report}");
}

#[test]
fn a_set_is_read_with_its_deleted_pods_and_those_of_other_monitors() {
    let ns = TestNamespace::new("pms-web");
    let user = User::editor(&ns);
    ns.apply(&deployment("web", 2));
    let pods = eventually_some("there are two pods", || Some(ns.names("pods")).filter(|it| it.len() == 2));
    ns.monitor("mine", &json!({"podName": pods[0]})).wait_state("Recording");
    assert_has!(user.run("record deployment/web", 0).0, "kubectl pm report pms/web");
    let wait_for = |count| {
        eventually("each pod has samples", || {
            let report = try_kubectl(&["pm", "-n", &ns.name, "report", "pms/web", "-o", "json"]);
            report.is_ok_and(|report| has_samples(&pods_of(&report), count))
        });
    };
    wait_for(2);
    ns.kubectl(&["delete", "pod", &pods[0], &pods[1]]);
    wait_for(4);
    assert_eq!(user.run("report pms/web --max-memory 64Mi", 0).0.matches("Advice for app").count(), 1);

    let folder = tempfile::tempdir().unwrap();
    user.run(&format!("export pms/web -o {}", folder.path().display()), 0);
    assert!(pods.iter().all(|pod| folder.path().join(pod).join("usage.log").exists()));
    let copy = user.run(&format!("report --from {} -o json", folder.path().display()), 0).0;
    assert!(has_samples(&pods_of(&copy), 4), "{copy}");
    assert_has!(user.run("record -l app=web", 2).1, "records Deployment/web");
}

#[test]
fn a_set_that_skips_a_pod_cannot_be_within_budget() {
    let ns = TestNamespace::new("pms-skip");
    let user = User::editor(&ns);
    ns.apply(&deployment("web", 2));
    let report = user.run("record -l app=web --max-monitors 1 --for 5s --wait --max-memory 1Gi", 3).0;
    assert_has!(report, "pms/web has no monitor for 1 pod");
}
