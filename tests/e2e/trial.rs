//! `kubectl pm try` on real pods, and the whole way from the advice into Helm's and kustomize's files.

use std::fs;

use podmonitor_tests::sizing::{containers, of_kind, oversized, plant_profile};
use podmonitor_tests::workload::{IDLE, pod_spec};
use podmonitor_tests::{TestNamespace, User, assert_has, eventually, helm, kubectl};
use serde_json::{Value, json};

/// It needs 60Mi at its start.
fn web(then: &str) -> Value {
    let script = format!("dd if=/dev/zero of=/dev/null bs=60M count=1 || exit 137; {then}");
    of_kind("Deployment", "web", pod_spec(&[oversized("app", &script)]))
}

fn deployed(topic: &str, deployment: &Value) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    ns.apply(deployment);
    ns.kubectl(&["rollout", "status", "deployment/web"]);
    ns
}

fn is_clean(ns: &TestNamespace) -> bool {
    ns.names("jobs").is_empty() && ns.names("pods").len() == 1
}

#[test]
fn a_limit_that_kills_is_harm_and_leaves_nothing_behind() {
    let ns = deployed("try-harm", &web(IDLE));
    let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    ns.apply(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "most"}, "spec": budget}));
    let (user, command) = (User::editor(&ns), "try deployment/web --set app.limits.memory=40Mi");
    let prompt = user.run(command, 2).1;
    for phrase in
        ["app requests.memory 512Mi → 40Mi", "about 50%", "most allows no eviction", "nothing was started"]
    {
        assert_has!(prompt, phrase);
    }
    let result = user.json(&format!("{command} --yes"), 1);
    assert!(result["verdict"] == "harm" && result["deaths"][0]["exit_code"] == 137, "{result:#}");
    assert!(is_clean(&ns) && ns.get("deployments/web")["metadata"]["generation"] == 1);
    eventually("the workload has a profile", || !ns.names("usageprofiles").is_empty());
    assert_eq!(
        (ns.names("usageprofiles"), ns.names("podincidents")),
        (vec!["deployment-web".to_owned()], vec![])
    );
}

#[test]
fn an_idle_pod_beside_a_busy_one_tells_nothing_and_an_interrupted_or_killed_trial_goes() {
    let mut deployment =
        web(&format!("case $(hostname) in pm-try-*) ;; *) while :; do :; done;; esac; {IDLE}"));
    containers(&mut deployment)[0]["resources"]["limits"]["cpu"] = json!("100m");
    let ns = deployed("try-idle", &deployment);
    let (user, command) = (User::editor(&ns), "try deployment/web --set app.requests.cpu=10m --yes --for");
    let result = user.run(&format!("{command} 45s -o markdown"), 3).0;
    for phrase in ["did not do as much work", "eviction was not tested"] {
        assert_has!(result, phrase);
    }
    for (signal, length) in [("INT", "1h"), ("KILL", "10s")] {
        let mut trial = user.start(&format!("{command} {length}"));
        eventually("its pod is there", || ns.names("pods").len() == 2);
        trial.signal(signal);
        trial.wait_exit();
        eventually("it is gone", || is_clean(&ns));
    }
}

#[test]
fn where_a_second_pod_is_not_safe_or_a_right_is_missing_nothing_starts() {
    let ns = TestNamespace::new("try-refused");
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "none", "resources": {"requests": {"storage": "1Mi"}}});
    ns.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}));
    let user = User::editor(&ns);
    let refusal = |subject: &str| user.run(&format!("try {subject} --yes --set=app.limits.memory=64Mi"), 2).1;
    for (name, strategy, volumes, phrase) in [
        ("recreate", json!({"type": "Recreate"}), json!([]), "its strategy is Recreate"),
        (
            "no-surge",
            json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}),
            json!([]),
            "its maxSurge is 0",
        ),
        (
            "claim",
            json!({}),
            json!([{"name": "db", "persistentVolumeClaim": {"claimName": "data"}}]),
            "only one may mount its volume db",
        ),
    ] {
        let mut deployment = of_kind("Deployment", name, pod_spec(&[oversized("app", IDLE)]));
        (deployment["spec"]["strategy"], deployment["spec"]["paused"]) = (strategy, json!(true));
        deployment["spec"]["template"]["spec"]["volumes"] = volumes;
        ns.apply(&deployment);
        assert_has!(refusal(&format!("deployment/{name}")), phrase);
    }
    assert_has!(refusal("statefulset/db"), "partition");
    let other = TestNamespace::new("try-viewer");
    assert_has!(
        User::with(&other, "--clusterrole=view").run("try deployment/web", 2).1,
        "you lack: create jobs.batch, delete jobs.batch"
    );
    assert_eq!(ns.names("jobs"), [""; 0]);
}

/// Advise, try, write, upgrade, and advise again.
fn the_whole_way(ns: &TestNamespace, file: &str, upgrade: impl Fn()) {
    upgrade();
    ns.kubectl(&["rollout", "status", "deployment/web"]);
    plant_profile(&ns.name, "Deployment", "web", &["app"], 60, 2);
    let result: Value = serde_json::from_str(&ns.pm(&[
        "try",
        "deployment/web",
        "--lower-limits",
        "--for=45s",
        "--yes",
        "-ojson",
    ]))
    .unwrap();
    let command = result["write"].as_str().unwrap().replace("PATH", file);
    assert_has!(kubectl(&command.split(' ').skip(1).collect::<Vec<_>>()), "81Mi");
    upgrade();
    assert_eq!(
        containers(&mut ns.get("deployments/web"))[0]["resources"],
        json!({"requests": {"cpu": "121m", "memory": "81Mi"}, "limits": {"memory": "81Mi"}})
    );
    assert_eq!(ns.pm(&["advise", "--lower-limits", "--fail-on=risk,waste", "-opatch", "deployment/web"]), "");
    assert_eq!(ns.pm(&["advise", "--lower-limits", "--write", file]), "");
}

#[test]
fn the_advice_goes_through_a_trial_into_helms_values() {
    let (ns, chart) = (TestNamespace::without_incidents("try-helm"), tempfile::tempdir().unwrap());
    let mut template = web(IDLE);
    containers(&mut template)[0]["resources"] = json!("RESOURCES");
    fs::create_dir(chart.path().join("templates")).unwrap();
    for (name, text) in [
        ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}".to_owned()),
        ("templates/web.yaml", template.to_string().replace("\"RESOURCES\"", " {{ toJson .Values.resources }} ")),
        ("values.yaml", "resources: # podmonitor: deployment/web/app\n  requests:\n    cpu: 20m\n  limits:\n    memory: 512Mi\n".to_owned()),
    ] {
        fs::write(chart.path().join(name), text).unwrap();
    }
    let folder = chart.path().to_str().unwrap();
    the_whole_way(&ns, folder, || {
        drop(helm(&ns.name, &["upgrade", "--install", "shop", folder], &Value::Null).unwrap());
    });
    assert_has!(ns.pm(&["advise"]), "the release shop");
}

#[test]
fn the_advice_goes_through_a_trial_into_an_overlay_and_not_into_its_base() {
    let (ns, folder) = (TestNamespace::without_incidents("try-kustomize"), tempfile::tempdir().unwrap());
    let overlay = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      containers:\n      - name: app\n        resources:\n          requests: {cpu: 30m}\n";
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    for (name, text) in [
        ("base.yaml", &*web(IDLE).to_string()),
        ("size.yaml", overlay),
        ("kustomization.yaml", "{resources: [base.yaml], patches: [{path: size.yaml}]}"),
    ] {
        fs::write(path(name), text).unwrap();
    }
    the_whole_way(&ns, &path("size.yaml"), || drop(ns.kubectl(&["apply", "-k", &path("")])));
    let into_base =
        format!("advise deployment/web --set=app.limits.memory=99Mi --write {}", path("base.yaml"));
    assert_has!(User::editor(&ns).run(&into_base, 2).1, "requests.cpu is 20m here and 121m in the cluster");
}
