//! What may be stored as an incident and by whom, and what happens when one is refused.

use podmonitor_api::agent::AGENT;
use podmonitor_tests::prometheus::{curl, operator_address, promtool};
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::workload::{self, OUTGROW_THE_LIMIT};
use podmonitor_tests::{
    Credentials, Finally, Node, TestNamespace, User, api, assert_has, cases, eventually, incident, kubectl,
    run,
};
use serde_json::{Value, json};

#[test]
fn an_agent_makes_incidents_only_for_the_node_in_its_token() {
    let ns = TestNamespace::new("own-node");
    let create = |credentials: &Credentials, node: &str, finalizers: Value| {
        let mut incident = incident::manifest("web", "web");
        (incident["spec"]["nodeName"], incident["metadata"]["finalizers"]) = (json!(node), finalizers);
        let kubeconfig = format!("--kubeconfig={}", credentials.path().display());
        run(
            "kubectl",
            &[&kubeconfig, "-n", &ns.name, "create", "--validate=false", "-f", "-"],
            &incident.to_string(),
        )
    };
    let (own, unbound) = (Credentials::of_pod(&agent_pod()), Credentials::of(AGENT, AGENT));
    assert_has!(create(&own, "vm", Value::Null).unwrap_err(), "only for its own node");
    assert_has!(create(&unbound, "node", Value::Null).unwrap_err(), "only for its own node");
    assert_has!(create(&own, "node", json!(["example.com/stay"])).unwrap_err(), "no finalizer");
    create(&own, "node", Value::Null).unwrap();

    ns.apply(&incident::manifest("other-node", "web"));
    let count = |name: &str| {
        let status =
            json!({"status": {"deaths": 9, "latest": {"podName": "web", "time": "2026-01-01T00:00:00Z"}}});
        let path = api::path(&ns.name, &format!("podincidents/{name}/status"));
        api::send_as(own.path(), "PATCH", &path, &status).map_err(|error| error.to_string())
    };
    assert_has!(count("other-node").unwrap_err(), "only for its own node");
    count("web").unwrap();
}

#[test]
fn an_incident_is_bounded_and_never_changes() {
    let ns = TestNamespace::new("incident-schema");
    let with = |field: &str, value: Value| {
        let mut incident = incident::manifest("web", "web");
        incident["spec"][field] = value;
        ns.try_apply(&incident)
    };
    let curve = json!({"container": "app", "span": "Recent", "start": "2026-01-01T00:00:00Z", "stepSeconds": 1, "memoryKi": "1 ".repeat(2000)});
    for (field, value, reason) in [
        ("timeline", json!([curve, curve, curve]), "the timeline is too long"),
        ("evidence", json!(vec!["a"; 9]), "at most 8 items"),
        ("evidence", json!(["€".repeat(700)]), "a sentence is too long"),
        ("podName", json!("<b>"), "spec.podName"),
    ] {
        assert_has!(with(field, value).unwrap_err(), reason);
    }
    with("timeline", json!([curve])).unwrap();
    assert_has!(with("cause", json!("Leak")).unwrap_err(), "an incident cannot be changed");
    // The sample that was saved from a released agent can still be stored.
    let sample =
        kubectl(&["create", "--dry-run=client", "-o=json", "-f", "api/tests/format-1/podincident.yaml"]);
    let mut sample: Value = serde_json::from_str(&sample).unwrap();
    sample["metadata"] = json!({"name": "sample"});
    ns.apply(&sample);
    assert_eq!(ns.get("podincidents/sample")["spec"], sample["spec"]);
}

#[test]
fn a_hostile_or_damaged_incident_harms_neither_the_operator_nor_why() {
    const HOSTILE: &str = "\u{1b}[2J<script>\"\n";
    let ns = TestNamespace::new("hostile");
    let (mut hostile, mut damaged) =
        (incident::manifest("hostile", "web"), incident::manifest("damaged", "web"));
    for field in ["cause", "remedy", "image", "peak", "memoryLimit", "podUID"] {
        hostile["spec"][field] = json!(HOSTILE);
    }
    (hostile["spec"]["evidence"], hostile["spec"]["workload"]) =
        (json!([HOSTILE]), json!({"kind": HOSTILE, "name": HOSTILE}));
    // The schema lets this number through, though it is too large for the field.
    (damaged["spec"]["skipped"], damaged["metadata"]["labels"]) = (json!(1_u64 << 40), Value::Null);
    ns.apply(&hostile);
    ns.apply(&damaged);
    let user = User::with(&ns, "--clusterrole=view");
    let ((text, warnings), page) = (user.run("why", 0), user.run("why -o html", 0).0);
    assert_has!(warnings, "left out 1 damaged incident; damaged");
    assert_has!(text, r"\u{1b}[2J<script>");
    assert!(!text.contains('\u{1b}'), "{text}");
    assert_has!(page, "hostile/app");
    assert_eq!(page.matches("<script").count(), 1, "only the page's own script: {page}");

    let metrics = || curl(&[&format!("http://{}/metrics", operator_address())]).unwrap();
    let is_own = |line: &&str| line.starts_with("podmonitor_incidents{") && line.contains(&ns.name);
    eventually("the operator counts both", || metrics().lines().filter(is_own).count() == 2);
    promtool(&["check", "metrics"], &metrics());
}

#[test]
fn a_refusal_is_logged_once_and_holds_up_no_other_namespace() {
    let [quota, webhook, ending, other] =
        ["quota", "webhook", "ending", "unaffected"].map(TestNamespace::new);
    quota.kubectl(&["create", "quota", "none", "--hard=count/podincidents.lsalab.nthu=0"]);
    // Nothing listens there, so the API server fails each request, and the agent keeps trying.
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let hook = json!({
        "name": "down.example.com", "clientConfig": {"url": "https://127.0.0.1:1/"}, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": webhook.name}},
        "rules": [{"apiGroups": ["lsalab.nthu"], "apiVersions": ["v1"], "resources": ["podincidents"], "operations": ["CREATE"]}],
    });
    api::send("POST", hooks, &json!({"metadata": {"name": webhook.name}, "webhooks": [hook]})).unwrap();
    let hook = Finally(|| drop(api::send("DELETE", &format!("{hooks}/{}", webhook.name), &Value::Null)));
    for name in ["a", "b"] {
        let mut pod = cases::once(
            name,
            &format!("trap '{OUTGROW_THE_LIMIT}' TERM; touch /tmp/ready; sleep inf & wait"),
        );
        pod["spec"]["terminationGracePeriodSeconds"] = json!(60);
        ending.apply(&pod);
        eventually("it is ready", || {
            ending.try_kubectl(&["exec", name, "--", "test", "-e", "/tmp/ready"]).is_ok()
        });
    }
    // A finalizer keeps the namespace until its pods' deaths have been dealt with.
    ending.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stay", "finalizers": ["example.com/stay"]}}));
    let _release = Finally(|| ending.patch("configmaps/stay", &json!({"metadata": {"finalizers": null}})));
    kubectl(&["delete", "namespace", &ending.name, "--wait=false"]);
    for (ns, name) in [(&quota, "a"), (&quota, "b"), (&webhook, "a"), (&webhook, "b")] {
        ns.apply(&workload::once(name, "exit 3"));
        ns.wait_phase(name, "Failed");
    }

    let lines = |ns: &TestNamespace| {
        let log = kubectl(&["logs", "--namespace", AGENT, agent_pod()["metadata"]["name"].as_str().unwrap()]);
        log.lines()
            .filter(|line| line.contains(&format!("incidents in namespace {}", ns.name)))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let refusals = [(&quota, "quota"), (&webhook, "down.example.com"), (&ending, "being terminated")];
    for (ns, words) in refusals {
        eventually(&format!("the log tells of {words}"), || lines(ns).concat().contains(words));
    }
    other.apply(&workload::once("web", "exit 3"));
    other.wait_incident(Node::V1, "web/app");
    assert_eq!(refusals.map(|(ns, _)| lines(ns).len()), [1; 3]);

    drop(hook);
    eventually("those that waited are stored", || webhook.names("podincidents").len() == 2);
}
