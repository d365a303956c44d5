//! What Helm and kustomize render. It takes those two programs, and no cluster.

use std::collections::BTreeMap;
use std::fs;

use podmonitor_api::agent::AGENT;
use podmonitor_tests::{assert_has, helm, kubectl, repository};
use serde_json::{Value, json};

/// The objects in `manifests`, by kind and name.
fn objects(manifests: &str) -> BTreeMap<String, Value> {
    let objects = serde_saphyr::from_multiple::<Value>(manifests).unwrap().into_iter();
    objects.map(|object| (format!("{}/{}", object["kind"], object["metadata"]["name"]), object)).collect()
}

#[test]
fn the_chart_renders_the_same_objects_as_kustomize() {
    let network_policy = fs::read_to_string(repository().join("deploy/network-policy.yaml")).unwrap();
    let mut expected = objects(&[kubectl(&["kustomize", "deploy"]), network_policy].join("---\n"));
    // With Helm, `--create-namespace` makes the operator's namespace.
    expected.retain(|_, object| object["kind"] != "Namespace");
    let render = |agent: Value| {
        let values = json!({"keepMonitors": false, "networkPolicy": {"enabled": true}, "agent": agent});
        objects(&helm("podmonitor-system", &["template", "deploy/chart", "--values=-"], &values).unwrap())
    };
    assert_eq!(render(json!({})).keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
    for (folder, rescue) in [("deploy/agent", false), ("deploy/rescue", true)] {
        expected.extend(objects(&kubectl(&["kustomize", folder])));
        let rendered = render(json!({"enabled": true, "rescue": rescue}));
        assert_eq!(rendered.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
        assert_eq!(json!(rendered).to_string().contains("pods/resize"), rescue);
        for (name, object) in &rendered {
            // kustomize doubles some line breaks within the policy's expressions.
            let text = |object: &Value| object.to_string().replace(r"\n", "");
            assert_eq!(text(object), text(&expected[name]), "{name}");
        }
    }
    let chart = fs::read_to_string(repository().join("deploy/chart/Chart.yaml")).unwrap();
    assert_has!(chart, format!("\nversion: {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_chart_refuses_a_value_that_it_does_not_know() {
    let template = |values| helm("default", &["template", "deploy/chart", "--values=-"], &values);
    assert_has!(template(json!({"replicas": 3})).unwrap(), "replicas: 3");
    assert_has!(template(json!({"env": {"PODMONITOR_LISTEN": "[::]:9090"}})).unwrap(), "containerPort: 9090");
    assert_has!(
        template(json!({"collector": {"labels": {"team": "s r e"}}})).unwrap_err(),
        "/collector/labels/team"
    );
    assert_has!(
        template(json!({"resources": {"limits": {"memory": "lots"}}})).unwrap_err(),
        "/resources/limits/memory"
    );
    assert_has!(template(json!({"replica": 3})).unwrap_err(), "'replica'");
    assert_has!(template(json!({"collector": {"defaults": {"image": "x"}}})).unwrap_err(), "'image'");
}

#[test]
fn the_chart_refuses_an_agent_that_could_not_work() {
    let template = |namespace, mut agent: Value| {
        agent["enabled"] = json!(true);
        helm(namespace, &["template", "deploy/chart", "--values=-"], &json!({"agent": agent}))
    };
    let larger = json!({"ringSize": "512Mi", "resources": {"limits": {"memory": "1Gi"}}});
    assert_has!(template("default", larger).unwrap(), "value: 512Mi");
    assert!(!template("default", json!({"priorityClassName": ""})).unwrap().contains("ResourceQuota"));
    for (agent, reason) in [
        (json!({"ringSize": "1Gi"}), "raise the limit"),
        (json!({"ringSize": "lots"}), "/agent/ringSize"),
        (json!({"env": {"PODMONITOR_PORT": "9090"}}), "PODMONITOR_PORT"),
        (json!({"hostNetwork": true}), "'hostNetwork'"),
    ] {
        assert_has!(template("default", agent).unwrap_err(), reason);
    }
    let unguarded =
        json!({"agent": {"enabled": true, "rescue": true}, "admissionPolicy": {"enabled": false}});
    assert_has!(
        helm("default", &["template", "deploy/chart", "--values=-"], &unguarded).unwrap_err(),
        "agent.rescue needs"
    );
    assert_has!(template(AGENT, json!({})).unwrap_err(), "install the chart in another");
}

#[test]
fn the_agent_mounts_proc_unless_that_is_turned_off_and_has_a_user_of_its_own() {
    let template = |processes: Value| {
        let values = json!({"agent": {"enabled": true, "processes": processes}});
        helm("default", &["template", "deploy/chart", "--values=-"], &values).unwrap()
    };
    // An upgrade with --reuse-values has no value.
    assert_has!(template(Value::Null), "path: /proc");
    assert_has!(template(json!(true)), "runAsUser: 58213");
    let without = template(json!(false));
    assert!(!without.contains("path: /proc") && !without.contains("/host/proc"));
}
