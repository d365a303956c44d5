//! `advise --from`, with saved workloads and simulated profiles.

use std::fs;

use serde_json::{Value, json};

use crate::browser::browse;
use crate::fixture::{Fixture, MI, Run, run};
use crate::kernel_rows::heap;

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

pub fn deployment(name: &str, resources: &Value) -> Value {
    let template = json!({"spec": {"containers": [{"name": "app", "resources": resources}]}});
    object("apps/v1", "Deployment", name, &json!({"replicas": 2, "template": template}))
}

pub fn memory(request: &str, limit: &str) -> Value {
    json!({"requests": {"cpu": "10m", "memory": request}, "limits": {"memory": limit}})
}

/// Two idle days, with this peak in Mi.
pub fn profile(name: &str, peak: u64) -> Value {
    let day = |date| {
        json!({"date": date, "hours": 0xff_ffff, "seconds": 86_400, "runs": 0, "periods": 0, "throttled": 0, "cpu": "86400",
            "peak": peak * MI, "mark": peak * MI})
    };
    let app = json!({"name": "app", "firstSeen": "2026-12-24T00:00:00Z", "lastSeen": "2026-12-25T23:59:59Z",
        "days": [day("2026-12-24"), day("2026-12-25")]});
    let spec = json!({"workload": {"kind": "Deployment", "name": name}, "containers": [app]});
    object("lsalab.nthu/v1", "UsageProfile", &format!("deployment-{name}"), &spec)
}

pub fn advise(objects: &[Value], flags: &[&str]) -> Run {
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
    answer.assert(0, "deployment/orders app 2 10m 1Gi 1Gi request = limit");
    answer.assert(0, "--lower-limits frees 1.5Gi in requests");
    assert_eq!(patched(&jvm, &["deployment/orders"]), [Value::Null; 0]);
    assert_eq!(patched(&jvm, &["--lower-limits"]), [json!(["orders", memory("270Mi", "270Mi")])]);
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
    advise(&[web, profile("web", 200)], &[]).assert(0, "deployment/web app 2 10m 512Mi → 210Mi 1Gi");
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
        json!(["tight", memory("68Mi", "106Mi")]),
    ];
    assert_eq!(patched(&all, &[]), expected);
    all[0] = deployment("tight", &memory("68Mi", "106Mi"));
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
    answer.assert(0, "deployment/unsaved app 0 none → 10m none → 230Mi none no patch");
    let unseen = advise(&all, &["-o", "json"]).json()["without_data"].take();
    assert_eq!(unseen, json!([{"namespace": "shop", "kind": "Deployment", "name": "new"}]));
    assert_eq!(patched(&all, &[]), [json!(["new", memory("1024Mi", "1024Mi")])]);
}

#[test]
fn readings_that_are_all_zero_are_no_data_and_do_not_hide_samples() {
    let sandboxed = [deployment("web", &memory("512Mi", "1Gi")), profile("web", 0)];
    advise(&sandboxed, &["--lower-limits"]).assert(0, "deployment/web app 2 10m 512Mi 1Gi no data");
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
    let hard = json!({"memory": "419Mi"});
    assert_eq!(request(json!({"hard": hard}), json!({})), "32Mi");
    assert_eq!(request(json!({"hard": {"requests.memory": "420Mi", "pods": "2"}}), json!({})), "210Mi");
    let twice = json!({"memory": "420Mi", "requests.memory": "420Mi"});
    assert_eq!(request(json!({"hard": twice}), json!({})), "210Mi");
    assert_eq!(request(json!({"hard": hard, "scopes": ["Terminating"]}), json!({})), "210Mi");
    let of_class = json!({"hard": hard, "scopeSelector": {"matchExpressions": [
        {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}});
    let requests =
        ["high", "low"].map(|class| request(of_class.clone(), json!({"priorityClassName": class})));
    assert_eq!(requests, ["32Mi", "210Mi"]);
}

#[test]
fn advise_and_report_agree_on_a_recording() {
    let resources =
        json!({"type": "Resources", "requests": {"memory": "512Mi"}, "limits": {"memory": "1Gi"}});
    let fixture = Fixture::steady(20.0, 90 * MI).pod_of(0, "Deployment/web").event(0, Some("app"), resources);
    let fixture = fixture.running(0..30, |_| heap(100));
    for (flags, limit) in [(&["-o", "json"][..], "1024Mi"), (&["-o", "json", "--lower-limits"], "200Mi")] {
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
    assert_eq!(answer["workloads"][0]["containers"][0]["advice"]["memory_limit"], "343Mi");
}

#[test]
fn the_image_of_a_debug_container_is_not_the_pods() {
    let spec = json!({"containers": [{"name": "app", "image": "shop:1"}],
        "ephemeralContainers": [{"name": "debugger", "image": "toolbox:1"}]});
    let page = advise(&[object("v1", "Pod", "web", &spec)], &["-o", "html"]);
    page.assert(0, "shop:1");
    page.assert_lacks("toolbox:1");
}

fn with(mut object: Value, pointer: &str, fields: &Value) -> Value {
    object.pointer_mut(pointer).unwrap().as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

#[test]
fn the_table_adds_up_keeps_risks_apart_and_sorts_by_what_is_freed() {
    let all = [("small", "300Mi", "1Gi"), ("tight", "32Mi", "1Gi"), ("large", "900Mi", "1Gi")]
        .map(|(name, request, limit)| [deployment(name, &memory(request, limit)), profile(name, 200)])
        .concat();
    let answer = advise(&all, &["--fail-on", "risk"]);
    answer.assert(1, "At risk: deployment/tight app 2 10m 32Mi → 210Mi 1Gi -356Mi low request Not at risk: \
        deployment/large app 2 10m 900Mi → 210Mi 1Gi 1380Mi deployment/small app 2 10m 300Mi → 210Mi 1Gi 180Mi total 1204Mi");
    answer.assert(1, "Mending the risks needs another 356Mi in requests. The rest frees 1.5Gi in requests.");
    advise(&all, &["--fail-on", "risk", "-o", "patch"]).assert(1, "At risk: deployment/tight (low request).");
    let sorted = advise(&all, &["--sort-by", "memory", "-o", "json"]).json();
    assert_eq!([0, 1, 2].map(|it| sorted["workloads"][it]["name"].clone()), ["large", "small", "tight"]);
}

#[test]
fn one_workload_is_shown_with_its_days_against_each_value_and_a_block_to_copy() {
    let peaks = json!({"peaks": format!("200 {}", "100 ".repeat(23))});
    let used = with(
        with(profile("web", 200), "/spec/containers/0/days/0", &peaks),
        "/spec/containers/0/days/1",
        &peaks,
    );
    let all = [deployment("web", &memory("512Mi", "1Gi")), used];
    let text = advise(&all, &["deployment/web", "--lower-limits"]);
    for phrase in [
        "below its peak in 2 of 48 h",
        "2026-12-25 200Mi ███",
        "above it in 2 of 48 hours",
        "advised limit 380Mi",
    ] {
        text.assert(0, phrase);
    }
    assert!(text.stdout.contains(
        "resources:\n  requests:\n    cpu: 10m\n    memory: 105Mi\n  limits:\n    memory: 380Mi\n"
    ));
    let page = advise(&all, &["deployment/web", "--lower-limits", "-o", "html"]);
    for phrase in
        [r#"class="advised limit""#, "above it in 2 of 48 hours", "<pre>resources: requests: cpu: 10m"]
    {
        page.assert(0, phrase);
    }
    let widths = browse(
        &page.stdout,
        r#"await open({ width: 900 });
        const widths = () => all("th").map((it) => box(it).width), closed = widths();
        one("td details").open = true;
        return [closed, widths(), box(one("td summary")).height];"#,
    );
    assert_eq!([&widths[0], &widths[2]], [&widths[1], &json!(21)]);
}

#[test]
fn what_manages_a_workload_is_named_with_where_to_change_it() {
    let helm = json!({"meta.helm.sh/release-name": "shop"});
    for (metadata, phrase) in [
        (json!({"annotations": helm}), "Helm: Change the values of the release shop."),
        (
            json!({"annotations": {"argocd.argoproj.io/tracking-id": "prod:apps/Deployment:shop/web"}}),
            "of the Application prod,",
        ),
        (
            json!({"annotations": helm, "labels": {"helm.toolkit.fluxcd.io/name": "shop"}}),
            "Flux: Change it in the source of the HelmRelease shop,",
        ),
        (
            json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"}}),
            "Kustomization flux/apps,",
        ),
    ] {
        let web = with(deployment("web", &memory("512Mi", "1Gi")), "/metadata", &metadata);
        advise(&[web, profile("web", 200)], &["-o", "patch"]).assert(0, phrase);
    }
}

#[test]
fn an_autoscaler_is_found_through_the_owner_and_through_keda() {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Shop", "name": "main", "uid": "1", "controller": true});
    let web =
        with(deployment("web", &memory("512Mi", "1Gi")), "/metadata", &json!({"ownerReferences": [owner]}));
    let on_memory = json!([{"type": "Resource", "resource": {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 80}}}]);
    let triggers = json!([{"type": "memory", "metricType": "Utilization"}]);
    for (api_version, kind, spec, tag) in [
        (
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            json!({"scaleTargetRef": owner, "metrics": on_memory}),
            "HPA",
        ),
        (
            "keda.sh/v1alpha1",
            "ScaledObject",
            json!({"scaleTargetRef": {"name": "web"}, "triggers": triggers}),
            "HPA",
        ),
        ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", json!({"targetRef": owner}), "VPA"),
    ] {
        let all = [web.clone(), profile("web", 200), object(api_version, kind, "scaler", &spec)];
        advise(&all, &[]).assert(0, &format!("app 2 10m 512Mi 1Gi {tag}"));
    }
}

#[test]
fn a_version_that_a_webhook_changes_counts_once_its_template_has_rolled_out() {
    let container = json!({"name": "app", "env": [{"name": "INJECTED"}]});
    let id =
        serde_json::from_value::<podmonitor_client::pod::Container>(container.clone()).unwrap().version();
    let versions = json!([{"id": id, "firstSeen": "2026-12-24T00:00:00Z", "lastSeen": "2026-12-25T23:59:59Z", "seconds": 172_800, "runs": 0}]);
    let used = with(profile("web", 200), "/spec/containers/0", &json!({"versions": versions}));
    let owners = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "uid": "1", "controller": true}]);
    let metadata = json!({"labels": {"pod-template-hash": "1"}, "ownerReferences": owners});
    let pod =
        with(object("v1", "Pod", "web-1-a", &json!({"containers": [container]})), "/metadata", &metadata);
    let is_provisional = |updated: u8| {
        let status = json!({"status": {"observedGeneration": 1, "updatedReplicas": updated}});
        let all = [with(deployment("web", &memory("512Mi", "1Gi")), "", &status), used.clone(), pod.clone()];
        advise(&all, &["-o", "json"]).json()["workloads"][0]["containers"][0]["provisional"].take()
    };
    assert_eq!([0, 1].map(is_provisional), [true, false]);
}

#[test]
fn only_a_job_has_runs_and_parallel_ones_each_take_their_own_time() {
    let ran = |name| {
        with(profile(name, 200), "/spec/containers/0/days/0", &json!({"runs": 10, "seconds": 1_641_600}))
    };
    let mut job = [deployment("batch", &memory("230Mi", "1Gi")), ran("batch")];
    (job[0]["apiVersion"], job[0]["kind"], job[1]["spec"]["workload"]["kind"]) =
        (json!("batch/v1"), json!("Job"), json!("Job"));
    advise(&job, &[]).assert(0, "10 runs, 2d each");
    advise(&[deployment("web", &memory("230Mi", "1Gi")), ran("web")], &[]).assert_lacks("runs");
}

#[test]
fn a_damaged_object_is_named() {
    let damaged = object("apps/v1", "Deployment", "web", &json!({"replicas": "many"}));
    advise(&[damaged], &[]).assert(2, "is damaged; save it again: spec.replicas");
    advise(&[json!({})], &[]).assert(2, "no workloads and profiles; save them with `kubectl get");
}
