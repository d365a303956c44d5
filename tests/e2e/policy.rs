//! The admission policy, by dry runs under the operator's account. The other tests show that it admits the operator.

use podmonitor_api::names::{COLLECTOR, MANAGED_BY_LABEL, OPERATOR};
use podmonitor_tests::{Monitor, TestNamespace, assert_has, run, s3, workload};
use serde_json::{Value, json};

const REPOSITORY: &str = "localhost/podmonitor-collector";
const UNLABELLED: &str = "only what has the label";

fn as_operator(ns: &TestNamespace, args: &[&str], input: &str) -> Result<String, String> {
    let user = "--as=system:serviceaccount:podmonitor-system:podmonitor-operator";
    run("kubectl", &[&[user, "--dry-run=server", "--namespace", &ns.name], args].concat(), input)
}

fn create(ns: &TestNamespace, manifest: &Value) -> Result<String, String> {
    as_operator(ns, &["create", "--validate=false", "--filename=-"], &manifest.to_string())
}

fn patch(ns: &TestNamespace, object: &str, patch: &Value) -> Result<String, String> {
    as_operator(ns, &["patch", object, "--patch", &patch.to_string()], "")
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, reason: &str) {
    let said = outcome.expect_err(reason);
    assert_has!(said, "ValidatingAdmissionPolicy 'podmonitor-operator'");
    assert_has!(said, reason);
}

fn ours(name: &str) -> Value {
    json!({"name": name, "labels": {MANAGED_BY_LABEL: OPERATOR}})
}

/// Sets the field at a JSON pointer, whose parent exists.
fn with(manifest: &Value, pointer: &str, value: Value) -> Value {
    let (mut manifest, (parent, field)) = (manifest.clone(), pointer.rsplit_once('/').unwrap());
    match manifest.pointer_mut(parent).unwrap() {
        Value::Array(items) => items[field.parse::<usize>().unwrap()] = value,
        parent => parent[field] = value,
    }
    manifest
}

/// A monitor whose collector no node takes, since only its manifest matters.
fn unscheduled(ns: &TestNamespace) -> Monitor<'_> {
    let backups = [s3::schedule("nightly", "@daily", "s3")];
    let spec = json!({"podName": "web", "backups": backups, "collector": {"nodeSelector": {"pool": "none"}}});
    let monitor = ns.monitor("web", &spec);
    monitor.wait_state("CollectorPending");
    monitor
}

#[test]
fn the_operator_may_create_a_collector_and_no_other_pod() {
    let ns = TestNamespace::new("policy-pods");
    let spec = unscheduled(&ns).pod()["spec"].take();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": ours("copy"), "spec": spec});
    create(&ns, &pod).unwrap();

    let exec = json!({"exec": {"command": ["id"]}});
    let from_secret = json!({"secretKeyRef": {"name": "db", "key": "password"}});
    let in_container = [
        ("image", json!("local/busybox:1"), "repository"),
        ("image", json!(format!("{REPOSITORY}-other:1")), "repository"),
        ("image", json!(format!("{REPOSITORY}/other:1")), "repository"),
        ("command", json!(["sh"]), "no command"),
        ("livenessProbe", exec.clone(), "no command"),
        ("lifecycle", json!({"postStart": exec}), "no command"),
        ("envFrom", json!([{"secretRef": {"name": "db"}}]), "no command"),
        ("terminationMessagePath", json!("/run/podmonitor/secrets/s3/ca.crt"), "no command"),
        ("args/0", json!("--kubeconfig=/data/config"), "arguments"),
        ("args/4", json!("--data-dir=/run"), "arguments"),
        ("env/0", json!({"name": "KUBECONFIG", "value": "/data/config"}), "environment"),
        ("env/0", json!({"name": "SSL_CERT_FILE", "value": "/data/ca.crt"}), "environment"),
        ("env/0", json!({"name": "PODMONITOR_KUBECONFIG", "value": "/data/config"}), "environment"),
        ("env/0", json!({"name": "HTTPS_PROXY", "valueFrom": from_secret}), "environment"),
        ("env/0/valueFrom", from_secret, "environment"),
        ("securityContext/allowPrivilegeEscalation", json!(true), "unprivileged"),
        ("securityContext/capabilities/add", json!(["SYS_ADMIN"]), "unprivileged"),
        ("securityContext/runAsNonRoot", json!(false), "unprivileged"),
        ("volumeMounts/0/mountPath", json!("/pm-collector"), "its own place"),
        ("volumeMounts/1/mountPath", json!("/etc/ssl/certs"), "its own place"),
        ("volumeMounts/2/mountPath", json!("/etc/ssl/certs"), "its own place"),
    ];
    for (field, value, reason) in in_container {
        assert_refused(create(&ns, &with(&pod, &format!("/spec/containers/0/{field}"), value)), reason);
    }
    let in_spec = [
        ("serviceAccountName", json!("default"), "under the account"),
        ("initContainers", json!([{"name": "first", "image": REPOSITORY}]), "one container"),
        ("hostNetwork", json!(true), "no host access"),
        ("hostPID", json!(true), "no host access"),
        ("nodeName", json!("node"), "no host access"),
        ("securityContext/runAsNonRoot", json!(false), "unprivileged"),
        ("volumes/0", json!({"name": "data", "hostPath": {"path": "/"}}), "volumes are"),
        ("volumes/2/secret/items", json!([]), "volumes are"),
        ("volumes/2/secret/items/0", json!({"key": "token", "path": "ca.crt"}), "volumes are"),
        ("volumes/3/projected/sources/1", json!({"secret": {"name": "db"}}), "volumes are"),
    ];
    for (field, value, reason) in in_spec {
        assert_refused(create(&ns, &with(&pod, &format!("/spec/{field}"), value)), reason);
    }
    assert_refused(create(&ns, &with(&pod, "/metadata/labels", json!({}))), UNLABELLED);

    let adding = |mut volume: Value, place: &str| {
        volume["name"] = json!("added");
        let mut pod = pod.clone();
        pod["spec"]["volumes"].as_array_mut().unwrap().push(volume);
        let mounts = pod["spec"]["containers"][0]["volumeMounts"].as_array_mut().unwrap();
        mounts.push(json!({"name": "added", "mountPath": place}));
        create(&ns, &pod)
    };
    adding(json!({"emptyDir": {}}), "/var/run/added").unwrap();
    for volume in [json!({"secret": {"secretName": "db"}}), json!({"configMap": {"name": "db"}})] {
        assert_refused(adding(volume, "/var/run/added"), "volumes are");
    }
    for place in [
        "/bin",
        "/.kube",
        "/etc/ssl",
        "/var/run",
        "/opt/../bin",
        "/run/podmonitor/secrets/a",
        "/var/run/secrets/a",
    ] {
        assert_refused(adding(json!({"downwardAPI": {}}), place), "its own place");
    }
}

#[test]
fn the_token_for_the_agent_has_one_audience_a_short_life_and_nothing_beside_it() {
    let ns = TestNamespace::new("policy-token");
    let spec = unscheduled(&ns).pod()["spec"].take();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": ours("copy"), "spec": spec});
    let token = json!({"audience": "podmonitor-agent", "expirationSeconds": 600, "path": "agent-token"});
    let (own, secret) = (json!({"serviceAccountToken": token}), json!({"secret": {"name": "db"}}));
    assert_eq!(pod["spec"]["volumes"][1]["projected"]["sources"], json!([own]));
    create(&ns, &pod).unwrap();

    let token_with = |field, value| json!({"serviceAccountToken": with(&token, field, value)});
    for sources in [
        json!([token_with("/audience", json!("vault"))]),
        json!([token_with("/audience", Value::Null)]),
        json!([token_with("/expirationSeconds", json!(601))]),
        json!([token_with("/expirationSeconds", Value::Null)]),
        json!([own, token_with("/path", json!("second"))]),
        json!([own, secret]),
        json!([secret]),
        json!([{"configMap": {"name": "db"}}]),
    ] {
        assert_refused(create(&ns, &with(&pod, "/spec/volumes/1/projected/sources", sources)), "volumes are");
    }
    for (field, value) in [
        ("1", json!({"name": "agent-token", "secret": {"secretName": "db"}})),
        ("1", json!({"name": "agent-token", "hostPath": {"path": "/"}})),
        ("3/projected/sources/0", own),
    ] {
        assert_refused(create(&ns, &with(&pod, &format!("/spec/volumes/{field}"), value)), "volumes are");
    }
    let over_the_api_token =
        with(&pod, "/spec/containers/0/volumeMounts/1/mountPath", json!("/var/run/secrets"));
    assert_refused(create(&ns, &over_the_api_token), "its own place");
}

#[test]
fn an_image_moves_within_the_repository_or_back_to_what_it_was() {
    let ns = TestNamespace::new("policy-images");
    unscheduled(&ns);
    let image = |image: &str| json!({"spec": {"containers": [{"name": "collector", "image": image}]}});
    let digest = format!("@sha256:{}", "0".repeat(64));
    for version in [":next", &digest, &format!(":next{digest}")] {
        patch(&ns, "pod/pm-web", &image(&format!("{REPOSITORY}{version}"))).unwrap();
    }
    let earlier = "earlier/collector:1";
    assert_refused(patch(&ns, "pod/pm-web", &image(earlier)), "repository");

    let trial = json!({"previousImage": earlier, "since": "2026-01-01T00:00:00Z"}).to_string();
    let on_trial = json!({"metadata": {"annotations": {"lsalab.nthu/upgrade": trial}}});
    assert_refused(patch(&ns, "pod/pm-web", &on_trial), "the image that the pod had");
    // A pod of no monitor, so that the real operator leaves its trial alone.
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": ours("trial"), "spec": image(REPOSITORY)["spec"]});
    pod["metadata"]["annotations"] = on_trial["metadata"]["annotations"].clone();
    pod["spec"]["schedulerName"] = json!("none");
    ns.apply(&pod);
    patch(&ns, "pod/trial", &image(earlier)).unwrap();
}

#[test]
fn the_operator_changes_and_deletes_only_what_has_its_label() {
    let ns = TestNamespace::new("policy-label");
    ns.apply(&workload::idle("web"));
    unscheduled(&ns);
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "db"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    ns.apply(&claim);
    let label = format!("{MANAGED_BY_LABEL}={OPERATOR}");
    for object in ["pod/web", "pvc/db", "pm/web"] {
        assert_refused(as_operator(&ns, &["label", object, &label], ""), UNLABELLED);
        assert_refused(as_operator(&ns, &["delete", object], ""), UNLABELLED);
        ns.kubectl(&["label", object, &label]);
        as_operator(&ns, &["delete", object], "").unwrap();
    }
    let claim = with(&claim, "/metadata", ours("new"));
    create(&ns, &claim).unwrap();
    assert_refused(create(&ns, &with(&claim, "/spec/volumeName", json!("theirs"))), "new and empty");
    assert_refused(patch(&ns, "pvc/db", &json!({"spec": {"volumeName": "theirs"}})), "point a claim");

    let monitor = Monitor::manifest("new", &json!({"podName": "web"}));
    assert_refused(create(&ns, &monitor), UNLABELLED);
    create(&ns, &with(&monitor, "/metadata", ours("new"))).unwrap();
}

#[test]
fn the_operator_makes_and_binds_only_the_collectors_account() {
    let ns = TestNamespace::new("policy-account");
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": ours(COLLECTOR)});
    create(&ns, &account).unwrap();
    for (field, value) in
        [("/metadata/name", json!("other")), ("/metadata/annotations", json!({"role": "admin"}))]
    {
        assert_refused(create(&ns, &with(&account, field, value)), "only the account");
    }
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": ours(COLLECTOR),
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": COLLECTOR},
        "subjects": [{"kind": "ServiceAccount", "name": COLLECTOR, "namespace": ns.name}],
    });
    create(&ns, &binding).unwrap();
    for (field, value) in [
        ("/roleRef/name", json!("system:basic-user")),
        ("/subjects/0/name", json!("default")),
        ("/subjects/0/namespace", json!("default")),
        ("/subjects/0", json!({"kind": "Group", "name": "system:authenticated"})),
    ] {
        assert_refused(create(&ns, &with(&binding, field, value)), "may bind only");
    }
}
