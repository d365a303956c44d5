//! `advise --from`, with saved workloads and simulated profiles.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::{Fixture, MI, Run, run};
use crate::kernel_rows::heap;

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn deployment(name: &str, resources: &Value) -> Value {
    let template = json!({"spec": {"containers": [{"name": "app", "resources": resources}]}});
    object("apps/v1", "Deployment", name, &json!({"replicas": 2, "template": template}))
}

fn memory(request: &str, limit: &str) -> Value {
    json!({"requests": {"cpu": "10m", "memory": request}, "limits": {"memory": limit}})
}

/// Two idle days, with this peak in Mi.
fn profile(name: &str, peak: u64) -> Value {
    let day = |date| {
        json!({"date": date, "hours": 0xff_ffff, "seconds": 86_400, "runs": 0, "periods": 0, "throttled": 0, "cpu": "86400",
            "peak": peak * MI, "mark": peak * MI})
    };
    let app = json!({"name": "app", "firstSeen": "2026-12-24T00:00:00Z", "lastSeen": "2026-12-25T23:59:59Z",
        "days": [day("2026-12-24"), day("2026-12-25")]});
    let spec = json!({"workload": {"kind": "Deployment", "name": name}, "containers": [app]});
    object("lsalab.nthu/v1", "UsageProfile", &format!("deployment-{name}"), &spec)
}

fn advise(objects: &[Value], flags: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.json");
    fs::write(&path, json!({"kind": "List", "items": objects}).to_string()).unwrap();
    run(&[&["advise", "--from", path.to_str().unwrap()], flags].concat())
}

/// Each patch's name and resources.
fn patched(objects: &[Value], flags: &[&str]) -> Vec<Value> {
    let patches: Vec<Value> =
        serde_saphyr::from_multiple(&advise(objects, &[flags, &["-o", "patch"]].concat()).stdout).unwrap();
    let summary = |it: &Value| {
        json!([it["metadata"]["name"], it["spec"]["template"]["spec"]["containers"][0]["resources"]])
    };
    patches.iter().map(summary).collect()
}

#[test]
fn a_limit_falls_only_when_that_is_asked_for() {
    let jvm = [deployment("orders", &memory("1Gi", "1Gi")), profile("orders", 200)];
    let answer = advise(&jvm, &[]);
    answer.assert(0, "deployment/orders app 10m 1Gi 1Gi request = limit");
    answer.assert(0, "--lower-limits frees 1.6Gi in requests");
    assert_eq!(patched(&jvm, &["deployment/orders"]), [Value::Null; 0]);
    assert_eq!(patched(&jvm, &["--lower-limits"]), [json!(["orders", memory("230Mi", "230Mi")])]);
    advise(&jvm, &["--lower-limits"]).assert(0, "try it on one pod first");
}

#[test]
fn a_key_with_no_value_in_a_manifest_is_no_damage() {
    let mut web = deployment("web", &memory("512Mi", "1Gi"));
    let pod = &mut web["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "scratch", "emptyDir": null}]);
    for key in ["image", "lifecycle", "volumeMounts"] {
        pod["containers"][0][key] = Value::Null;
    }
    advise(&[web, profile("web", 200)], &[]).assert(0, "deployment/web app 10m 512Mi → 230Mi 1Gi");
}

#[test]
fn a_namespaces_patch_has_every_value_changed_or_not_in_an_order_that_stays() {
    let unseen =
        json!({"requests": {"cpu": "1000m", "memory": "0Mi"}, "limits": {"cpu": "2000m", "memory": "200M"}});
    let mut all = [
        deployment("tight", &memory("32Mi", "64Mi")),
        deployment("fitting", &memory("230Mi", "400Mi")),
        deployment(
            "asleep",
            &json!({"requests": {"cpu": 1, "memory": "0"}, "limits": {"cpu": "2", "memory": "200M"}}),
        ),
        profile("tight", 64),
        profile("fitting", 200),
    ];
    let expected = [
        json!(["asleep", unseen]),
        json!(["fitting", memory("230Mi", "400Mi")]),
        json!(["tight", memory("74Mi", "74Mi")]),
    ];
    assert_eq!(patched(&all, &[]), expected);
    all[0] = deployment("tight", &memory("74Mi", "74Mi"));
    assert_eq!(patched(&all, &[]), expected);
    advise(&all, &["-o", "patch"]).assert(0, "no value changes");
    advise(&all, &["-o", "patch", "-l", "app=none"]).assert(2, "kustomize refuses an empty file");
}

#[test]
fn workloads_without_a_profile_are_named_and_those_of_an_operator_get_no_patch() {
    let mut managed = deployment("db", &memory("512Mi", "1Gi"));
    managed["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Database", "name": "db", "uid": "1", "controller": true}]);
    let all =
        [deployment("new", &memory("1Gi", "1Gi")), managed, profile("db", 200), profile("unsaved", 200)];
    let answer = advise(&all, &[]);
    answer.assert(0, "Nothing was measured of 1 workload: deployment/new.");
    answer.assert(0, "Change the values in that Database's spec");
    answer.assert(0, "deployment/unsaved app none → 10m none → 230Mi none no patch");
    let unseen = advise(&all, &["-o", "json"]).json()["without_data"].take();
    assert_eq!(unseen, json!([{"namespace": "shop", "kind": "Deployment", "name": "new"}]));
    assert_eq!(patched(&all, &[]), [json!(["new", memory("1024Mi", "1024Mi")])]);
}

#[test]
fn readings_that_are_all_zero_are_no_data_and_do_not_hide_samples() {
    let sandboxed = [deployment("web", &memory("512Mi", "1Gi")), profile("web", 0)];
    advise(&sandboxed, &["--lower-limits"]).assert(0, "deployment/web app 10m 512Mi 1Gi no data");
    let recorded =
        |memory| Fixture::steady(0.0, memory * MI).limits(0, "1", "1Gi").running(0..30, |_| heap(0));
    assert_eq!(
        [0, 100].map(|it| recorded(it).first()["advice"]["memory_request"].take()),
        [json!(null), json!("115Mi")]
    );
    recorded(0).report(&[]).assert(0, "all its readings are zero");
}

#[test]
fn only_a_quota_that_counts_the_pod_holds_a_raise_back() {
    let request = |quota: Value, pod: Value| {
        let mut web = deployment("web", &memory("32Mi", "400Mi"));
        web["spec"]["template"]["spec"].as_object_mut().unwrap().extend(pod.as_object().unwrap().clone());
        let all = [web, profile("web", 200), object("v1", "ResourceQuota", "team", &quota)];
        patched(&all, &[])[0][1]["requests"]["memory"].take()
    };
    let hard = json!({"memory": "459Mi"});
    assert_eq!(request(json!({"hard": hard}), json!({})), "32Mi");
    assert_eq!(request(json!({"hard": {"requests.memory": "460Mi", "pods": "2"}}), json!({})), "230Mi");
    let twice = json!({"memory": "460Mi", "requests.memory": "460Mi"});
    assert_eq!(request(json!({"hard": twice}), json!({})), "230Mi");
    assert_eq!(request(json!({"hard": hard, "scopes": ["Terminating"]}), json!({})), "230Mi");
    let of_class = json!({"hard": hard, "scopeSelector": {"matchExpressions": [
        {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}});
    let requests =
        ["high", "low"].map(|class| request(of_class.clone(), json!({"priorityClassName": class})));
    assert_eq!(requests, ["32Mi", "230Mi"]);
}

#[test]
fn advise_and_report_agree_on_a_recording() {
    let resources =
        json!({"type": "Resources", "requests": {"memory": "512Mi"}, "limits": {"memory": "1Gi"}});
    let fixture = Fixture::steady(20.0, 90 * MI).pod_of(0, "Deployment/web").event(0, Some("app"), resources);
    let fixture = fixture.running(0..30, |_| heap(100));
    for (flags, limit) in [(&["-o", "json"][..], "1024Mi"), (&["-o", "json", "--lower-limits"], "115Mi")] {
        let answer = run(&[&["advise", "--from", fixture.path(), "--min-history=0s"], flags].concat()).json();
        let advice = &answer["workloads"][0]["containers"][0]["advice"];
        let reported = &fixture.report(flags).json()["workloads"][0]["advice"]["app"];
        for key in ["cpu_request", "memory_request", "memory_limit", "cpu_basis", "memory_basis"] {
            assert_eq!(advice[key], reported[key]);
        }
        assert_eq!([&advice["memory_request"], &advice["memory_limit"]], ["115Mi", limit]);
    }
}

#[test]
fn a_profile_of_format_1_still_advises() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../api/tests/format-1/usageprofile.yaml");
    let answer = run(&["advise", "--from", sample, "--lower-limits", "-o", "json"]).json();
    assert_eq!(answer["workloads"][0]["containers"][0]["advice"]["memory_limit"], "197Mi");
}

#[test]
fn the_image_of_a_debug_container_is_not_the_pods() {
    let spec = json!({"containers": [{"name": "app", "image": "shop:1"}],
        "ephemeralContainers": [{"name": "debugger", "image": "toolbox:1"}]});
    let page = advise(&[object("v1", "Pod", "web", &spec)], &["-o", "html"]);
    page.assert(0, "shop:1");
    page.assert_lacks("toolbox:1");
}

#[test]
fn a_damaged_object_is_named() {
    let damaged = object("apps/v1", "Deployment", "web", &json!({"replicas": "many"}));
    advise(&[damaged], &[]).assert(2, "is damaged; save it again: spec.replicas");
    advise(&[json!({})], &[]).assert(2, "no workloads and profiles; save them with `kubectl get");
}
