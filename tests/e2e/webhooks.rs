//! Collectors on a cluster whose webhooks change every pod. The webhook is real, and does what the named products do.

use std::fs;
use std::process::{Command, Stdio};

use podmonitor_api::names::{COLLECTOR_IMAGE, MANAGED_BY_LABEL, OPERATOR};
use podmonitor_tests::{
    Finally, Running, TestNamespace, api, assert_has, eventually, kubectl, repository, run, tag_image,
    try_kubectl, workload,
};
use serde_json::{Value, json};

/// Changes the collectors of one namespace with a jq program, until it is dropped. Each test needs a port of its own.
fn webhook(ns: &TestNamespace, port: u16, filter: &str) -> impl Sized + use<> {
    let mut serve = Command::new(repository().join("tests/cluster/webhook"));
    let running = Running::start(serve.args(["serve", &port.to_string(), filter]).stderr(Stdio::null()));
    let authority = api::cluster_dir().join("pki/ca.crt");
    let authority = run("base64", &["--wrap=0", authority.to_str().unwrap()], "").unwrap();
    let hook = json!({
        "name": "pods.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://127.0.0.1:{port}"), "caBundle": authority},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "objectSelector": {"matchLabels": {MANAGED_BY_LABEL: OPERATOR}},
    });
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    api::send("POST", path, &json!({"metadata": {"name": ns.name}, "webhooks": [hook]})).unwrap();
    let mut probe = workload::idle("probe");
    probe["metadata"]["labels"] = json!({MANAGED_BY_LABEL: OPERATOR});
    eventually("the webhook is called", || {
        let create = ["create", "--dry-run=server", "--namespace", &ns.name, "--output=json", "--filename=-"];
        run("kubectl", &create, &probe.to_string()).is_ok_and(|pod| pod.contains("injected"))
    });
    let path = format!("{path}/{}", ns.name);
    (Finally(move || drop(api::send("DELETE", &path, &Value::Null))), running)
}

/// Sets one of the policy's lists, until it is dropped. Each test needs a list of its own.
fn allow(list: &str, item: &str) -> impl Sized + use<> {
    const POLICY: &str = "validatingadmissionpolicy/podmonitor-operator";
    let names = kubectl(&["get", POLICY, "--output=jsonpath={.spec.variables[*].name}"]);
    let index = names.split(' ').position(|name| name == list).unwrap();
    let set = move |items: Value| {
        let pointer = format!("/spec/variables/{index}/expression");
        let patch = json!([{"op": "replace", "path": pointer, "value": items.to_string()}]);
        kubectl(&["patch", POLICY, "--type=json", "--patch", &patch.to_string()]);
    };
    set(json!([item]));
    Finally(move || set(json!([])))
}

/// A jq program that adds these to a new pod.
fn adding(env: &Value, volume: &Value, place: &str) -> String {
    let mount = json!({"name": volume["name"], "mountPath": place});
    format!(
        "if $creates then .containers[0].env += {env} | .volumes += [{volume}] | .containers[0].volumeMounts += [{mount}] else . end"
    )
}

#[test]
fn what_aks_gardener_and_datadog_add_to_every_pod_is_admitted_and_harmless() {
    let ns = TestNamespace::new("injected");
    let env = json!([
        // Nothing listens there.
        {"name": "HTTPS_PROXY", "value": "http://10.244.0.1:9"},
        {"name": "http_proxy", "value": "http://10.244.0.1:9"},
        {"name": "NO_PROXY", "value": "localhost,,.svc"},
        {"name": "KUBERNETES_SERVICE_HOST", "value": "10.244.0.1"},
        {"name": "DD_AGENT_HOST", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}},
    ]);
    let _webhook =
        webhook(&ns, 9441, &adding(&env, &json!({"name": "injected", "emptyDir": {}}), "/opt/datadog"));
    let monitor = ns.recorded(json!({}));
    assert_eq!(monitor.sh("echo $DD_AGENT_HOST"), "10.244.0.1\n");
    monitor.wait_condition("KernelReadings", "Streaming");
}

#[test]
fn a_host_path_or_another_variable_needs_its_setting_and_doctor_says_so() {
    let ns = TestNamespace::new("host-path");
    let volume =
        json!({"name": "injected", "hostPath": {"path": "/run/datadog", "type": "DirectoryOrCreate"}});
    let _webhook =
        webhook(&ns, 9442, &adding(&json!([{"name": "TEAM", "value": "a"}]), &volume, "/var/run/datadog"));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    assert_has!(monitor.wait_state("CollectorRejected"), "moreVariables");
    let doctor = || try_kubectl(&["pm", "doctor", "--namespace", &ns.name]);
    assert_has!(
        doctor().unwrap_err(),
        format!("FAIL  Collector a collector would be refused in {}", ns.name)
    );

    let _variable = allow("moreVariables", "TEAM");
    eventually("the volume is what is refused", || doctor().unwrap_err().contains("moreVolumes"));
    let _volume = allow("moreVolumes", "injected");
    monitor.wait_state("WaitingForPod");
    assert_has!(doctor().unwrap(), format!("a collector would be admitted in {}", ns.name));
}

#[test]
fn an_image_that_kyverno_pins_and_moves_to_a_mirror_is_not_upgraded() {
    let ns = TestNamespace::new("mirror");
    let pinned = format!("localhost/injected/podmonitor-collector@sha256:{}", "1".repeat(64));
    tag_image(COLLECTOR_IMAGE, &pinned);
    let _webhook = webhook(&ns, 9443, &format!(".containers[0].image = {}", json!(pinned)));
    ns.apply(&workload::idle("web"));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    assert_has!(monitor.wait_state("CollectorRejected"), format!("moreRepositories, and not {pinned}"));

    let _mirror = allow("moreRepositories", "localhost/injected/podmonitor-collector");
    monitor.wait_state("Recording");
    monitor.wait_samples(3);
    monitor.wait_condition("UpToDate", "UpToDate");
    assert_eq!(monitor.pod()["spec"]["containers"][0]["image"], pinned);
    assert!(ns.list("events?fieldSelector=reason=Upgrading").is_empty());
}

#[test]
fn one_line_of_the_kustomization_names_the_registry() {
    let copy = tempfile::tempdir().unwrap();
    run("cp", &["-R", "crds", "rbac", "deploy", copy.path().to_str().unwrap()], "").unwrap();
    let (deploy, file) = (copy.path().join("deploy"), copy.path().join("deploy/kustomization.yaml"));
    fs::write(
        &file,
        fs::read_to_string(&file).unwrap().replace("newName: localhost/", "newName: r:5000/team/"),
    )
    .unwrap();
    let manifests = kubectl(&["kustomize", deploy.to_str().unwrap()]);
    assert_eq!(
        (manifests.matches("r:5000/team/podmonitor-").count(), manifests.contains("localhost")),
        (3, false)
    );
}
