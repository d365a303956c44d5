//! Each way to install, upgrade and uninstall. A test ends with the installation that it found.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use podmonitor_api::agent::AGENT;
use podmonitor_tests::operator::wait_until_no_monitors;
use podmonitor_tests::{
    Credentials, Monitor, Process, Running, TestNamespace, api, assert_has, eventually, helm, kubectl,
    repository, run, tag_image, workload,
};
use serde_json::{Value, json};

const OPERATOR: &str = "deployment/podmonitor-operator";
/// On the loopback of the cluster's network, which is the node's too.
const REGISTRY: &str = "127.0.0.1:5000";

/// Applies `deploy/` when it is dropped.
struct Reinstall;

impl Drop for Reinstall {
    fn drop(&mut self) {
        kubectl(&["apply", "--kustomize=deploy"]);
        TestNamespace::system().kubectl(&["rollout", "status", "--timeout=3m", OPERATOR]);
    }
}

/// Applies `deploy/rescue` when it is dropped.
struct ReinstallAgent;

impl Drop for ReinstallAgent {
    fn drop(&mut self) {
        // A rolling update would wait for a second node, which is slow.
        kubectl(&["delete", "daemonsets", "--all", "--namespace", AGENT]);
        kubectl(&["apply", "--kustomize=deploy/rescue"]);
        wait_agent("localhost/podmonitor-agent:");
    }
}

/// Waits for the first node's agent to be ready with an image that starts like this.
#[track_caller]
fn wait_agent(image: &str) {
    eventually(&format!("the agent runs {image}"), || {
        api::list(&api::path(AGENT, "pods?fieldSelector=spec.nodeName=node")).iter().any(|pod| {
            pod["spec"]["containers"][0]["image"].as_str().is_some_and(|it| it.starts_with(image))
                && pod["status"]["containerStatuses"][0]["ready"] == true
                && pod["metadata"]["deletionTimestamp"].is_null()
        })
    });
}

/// What the cluster has of ours outside the namespaces, but for the agent's.
fn installed() -> Vec<String> {
    installed_with_agent().into_iter().filter(|name| !name.contains(AGENT)).collect()
}

fn installed_with_agent() -> Vec<String> {
    let kinds =
        "crd,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings";
    let names = kubectl(&["get", kinds, "--output=name"]);
    names
        .lines()
        .filter(|name| name.contains("/podmonitor") || name.ends_with(".lsalab.nthu"))
        .map(str::to_owned)
        .collect()
}

#[track_caller]
fn assert_only_the_operator_is_gone(ns: &TestNamespace, monitor: &Monitor<'_>) {
    let operators = "/api/v1/pods?labelSelector=app.kubernetes.io/name=podmonitor-operator";
    eventually("the operator is gone", || api::list(operators).is_empty());
    let left = installed();
    assert!(left.iter().all(|name| !name.contains("podmonitor-operator")), "{left:?}");
    monitor.wait_samples(2);
    assert_eq!(ns.get("persistentvolumeclaims/pm-web")["status"]["phase"], "Bound");
}

/// The garbage collector may take a minute to watch a CRD that was just installed. If the CRD goes before
/// that, its objects' children stay. Only a garbage collector that watches can finish a foreground deletion.
fn wait_until_the_garbage_collector_watches_monitors(ns: &TestNamespace) {
    ns.monitor("probe", &json!({"podName": "absent"}));
    ns.kubectl(&["delete", "podmonitor/probe", "--cascade=foreground", "--timeout=3m"]);
}

#[track_caller]
fn assert_only_the_claim_is_left(ns: &TestNamespace) {
    eventually("nothing is installed", || installed().is_empty());
    ns.wait_gone("pods/pm-web");
    assert_eq!(ns.get("persistentvolumeclaims/pm-web")["status"]["phase"], "Bound");
}

/// As an administrator who starts both by hand on a cluster that has nothing of ours.
fn assert_the_operator_names_what_is_missing_and_why_needs_nothing(ns: &TestNamespace) {
    let credentials = Credentials::administrator();
    let mut operator = Process::spawn("pm-operator", &["run", "--log-format=JSON"], &credentials);
    operator.wait_stderr("kubectl apply -k crds");
    operator.wait_stderr("kubectl apply -k rbac");
    // It tries once a second, and the scrapes are two seconds apart.
    ns.wait_scrapes("web", 2);
    operator.signal("TERM");
    assert!(operator.wait_exit().success());
    let level = |line| serde_json::from_str::<Value>(line).unwrap()["level"].take();
    assert_eq!(operator.stderr().lines().map(level).collect::<Vec<_>>(), ["WARN", "WARN"]);
    let (answer, warnings) = Process::plugin(&ns.name, "why", &credentials).finish(0);
    assert_eq!((answer.starts_with("No death is known"), &*warnings), (true, ""), "{answer}");
}

#[track_caller]
fn wait_image(monitor: &Monitor<'_>, start: &str) {
    eventually(&format!("the collector runs {start}"), || {
        let pod = monitor.pod();
        pod["spec"]["containers"][0]["image"].as_str().is_some_and(|image| image.starts_with(start))
            && pod["metadata"]["annotations"]["lsalab.nthu/upgrade"].is_null()
    });
    monitor.wait_state("Recording");
}

#[test]
fn kustomize_and_helm_each_uninstall_without_the_monitors_unless_asked() {
    wait_until_no_monitors();
    let _reinstall = Reinstall;
    let ns = TestNamespace::new("install");
    let on_a_claim = json!({"storage": {"size": "1Gi"}});
    let monitor = ns.recorded(on_a_claim.clone());
    let (first, by_kustomize) = (monitor.pod_uid(), installed());
    kubectl(&["delete", "--kustomize=deploy", "--selector=app.kubernetes.io/name=podmonitor-operator"]);
    assert_only_the_operator_is_gone(&ns, &monitor);
    drop(Reinstall);
    monitor.set(&json!({"interval": "2s"}));
    monitor.wait_state("Recording");
    assert_eq!(monitor.pod_uid(), first);
    wait_until_the_garbage_collector_watches_monitors(&ns);
    kubectl(&["delete", "--kustomize=deploy"]);
    assert_only_the_claim_is_left(&ns);

    assert_the_operator_names_what_is_missing_and_why_needs_nothing(&ns);

    let home = TestNamespace::new("chart");
    let upgrade = |values: &Value| {
        let args = ["upgrade", "--install", "podmonitor", "deploy/chart", "--wait", "--values=-"];
        helm(&home.name, &args, values).unwrap();
    };
    let uninstall = || helm(&home.name, &["uninstall", "podmonitor"], &Value::Null).unwrap();
    upgrade(&json!({"collector": {"labels": {"team": "sre"}}}));
    assert_eq!(installed(), by_kustomize);
    let monitor = ns.recorded(on_a_claim);
    assert_eq!(monitor.pod()["metadata"]["labels"]["team"], "sre");
    let user = format!("--as=system:serviceaccount:{}:podmonitor-operator", home.name);
    assert_has!(ns.try_kubectl(&[&user, "delete", "pod/web"]).unwrap_err(), "ValidatingAdmissionPolicy");

    for name in ["operator", "collector"] {
        let [old, new] =
            [env!("CARGO_PKG_VERSION"), "next"].map(|tag| format!("localhost/podmonitor-{name}:{tag}"));
        tag_image(&old, &new);
    }
    let controllers = json!({"group": "apps", "version": "v1", "kind": "ControllerRevision", "resource": "controllerrevisions"});
    let core = json!({"group": "", "version": "v1", "kind": "ReplicationController", "resource": "replicationcontrollers"});
    upgrade(&json!({
        "image": {"tag": "next"}, "replicas": 2, "watchKinds": [controllers, core], "networkPolicy": {"enabled": true},
    }));
    wait_image(&monitor, "localhost/podmonitor-collector:next");
    assert_eq!(home.get("deployments/podmonitor-operator")["status"]["readyReplicas"], 2);
    home.kubectl(&["get", "networkpolicy/podmonitor-operator"]);
    kubectl(&["auth", "can-i", &user, "watch", "controllerrevisions"]);
    let mut old = workload::controller("ReplicationController", "old", workload::IDLE);
    (old["apiVersion"], old["spec"]["selector"]) = (json!("v1"), json!({"app": "old"}));
    old["metadata"]["labels"] = json!({"lsalab.nthu/monitor": "true"});
    ns.apply(&old);
    eventually("its set finds its pod", || ns.get("podmonitorsets/old")["status"]["matched"] == 1);
    assert_has!(kubectl(&["pm", "doctor"]), format!("{}/podmonitor-operator is available", home.name));
    uninstall();
    assert_only_the_operator_is_gone(&ns, &monitor);

    upgrade(&json!({"keepMonitors": false}));
    wait_until_the_garbage_collector_watches_monitors(&ns);
    uninstall();
    assert_only_the_claim_is_left(&ns);
}

#[track_caller]
fn assert_the_agent_is_gone() {
    eventually("its namespace is gone", || api::get(&format!("/api/v1/namespaces/{AGENT}")).is_null());
    assert_eq!(installed_with_agent(), installed());
    assert_has!(kubectl(&["pm", "doctor"]), "note  Agent     the node agent is not installed. It would add");
}

#[test]
fn kustomize_and_helm_each_add_and_remove_the_agent_under_a_running_monitor() {
    wait_until_no_monitors();
    let (_reinstall, _reinstall_agent) = (Reinstall, ReinstallAgent);
    let by_kustomize = installed_with_agent();
    kubectl(&["delete", "--kustomize=deploy/rescue"]);
    assert_the_agent_is_gone();
    kubectl(&["delete", "--kustomize=deploy"]);

    let home = TestNamespace::new("chart");
    let upgrade = |agent: Value| {
        let args = ["upgrade", "--install", "podmonitor", "deploy/chart", "--values=-"];
        helm(&home.name, &args, &json!({"keepMonitors": false, "agent": agent})).unwrap()
    };
    assert_has!(
        upgrade(json!({"enabled": true, "rescue": true, "nodeSelector": {"pool": "none"}})),
        "The node agent runs in"
    );
    assert_eq!(installed_with_agent(), by_kustomize);
    home.kubectl(&["rollout", "status", "--timeout=3m", OPERATOR]);
    let findings = kubectl(&["pm", "doctor"]);
    assert_has!(findings, "warn  Agent     the node agent is ready on 0 of ");
    assert_has!(findings, "has no pod on node");
    let ns = TestNamespace::new("with-agent");
    let monitor = ns.recorded(json!({}));
    let first = monitor.pod_uid();
    monitor.wait_condition("KernelReadings", "NoAgent");

    upgrade(json!({"enabled": true}));
    wait_agent("localhost/podmonitor-agent:");
    // A collector that has found no agent looks again only now and then.
    monitor.set(&json!({"suspend": true}));
    monitor.wait_state("Suspended");
    monitor.set(&json!({"suspend": false}));
    monitor.wait_condition("KernelReadings", "Streaming");

    assert_has!(upgrade(json!({})), "The node agent is off");
    assert_the_agent_is_gone();
    monitor.wait_condition("KernelReadings", "NoAgent");
    monitor.wait_samples(2);
    assert_eq!(monitor.pod_uid(), first);
    helm(&home.name, &["uninstall", "podmonitor"], &Value::Null).unwrap();
    eventually("nothing is installed", || installed_with_agent().is_empty());
}

/// Debian's docker-registry, which `cargo xtask test` unpacks beside the programs.
fn start_registry(folder: &Path) -> Running {
    let config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": REGISTRY}});
    fs::write(folder.join("config.yaml"), config.to_string()).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut serve = Command::new(repository().join("tests/cluster/cluster"));
    serve.arg("run").arg(target.join("debian/docker-registry/usr/bin/docker-registry"));
    serve.arg("serve").arg(folder.join("config.yaml")).stdout(Stdio::null()).stderr(Stdio::null());
    let registry = Running::start(&mut serve);
    let probe = ["run", "socat", "/dev/null", &format!("TCP:{REGISTRY}")];
    eventually("the registry listens", || run("tests/cluster/cluster", &probe, "").is_ok());
    registry
}

#[test]
fn install_pushes_to_a_registry_that_the_node_then_pulls_from() {
    wait_until_no_monitors();
    let install = |flags: &[&str]| {
        let line = [&["run", "xtask", "install", "--context=local", "--quick"], flags].concat();
        run("tests/cluster/cluster", &line, "")
    };
    assert_has!(install(&[]).unwrap_err(), "add --registry");

    let (_reinstall, _reinstall_agent) = (Reinstall, ReinstallAgent);
    let folder = tempfile::tempdir().unwrap();
    let _registry = start_registry(folder.path());
    let ns = TestNamespace::new("registry");
    let monitor = ns.recorded(json!({}));
    let first = monitor.pod_uid();
    let registry = format!("--registry={REGISTRY}/team");
    let agent = || kubectl(&["get", "daemonset", AGENT, "--namespace", AGENT, "--output=jsonpath={.spec}"]);
    let agent_before = agent();
    let doctor = install(&[&registry]).unwrap();
    assert_eq!(agent(), agent_before);
    assert_has!(doctor, "ok    Operator");
    wait_image(&monitor, &format!("{REGISTRY}/team/podmonitor-collector:"));
    assert_eq!(monitor.pod_uid(), first);
    ns.monitor("new", &json!({"podName": "db"})).wait_state("WaitingForPod");

    // A second node cannot pull from this registry, and would hold up a rolling update.
    kubectl(&["delete", "daemonset", AGENT, "--namespace", AGENT]);
    assert_has!(install(&[&registry, "--agent"]).unwrap(), "the node agent is ready on 1 ");
    wait_agent(&format!("{REGISTRY}/team/podmonitor-agent:"));
}
