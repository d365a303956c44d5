//! Ten oversized workloads, for trying what happens when advice is followed.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cases::with_volume;
use crate::command::kubectl;
use crate::namespace::TestNamespace;
use crate::wait::eventually_within;
use crate::workload::{self, IDLE};
use crate::{api, programs};

/// With requests of 20m and 512Mi, and a memory limit of as much.
pub fn oversized(name: &str, script: &str) -> Value {
    let mut container = workload::container(name, script);
    container["resources"] =
        json!({"requests": {"cpu": "20m", "memory": "512Mi"}, "limits": {"memory": "512Mi"}});
    container
}

/// Puts a pod's spec into a workload of any built-in kind.
pub fn of_kind(kind: &str, name: &str, mut pod_spec: Value) -> Value {
    let labels = json!({"app": name});
    if ["Job", "CronJob"].contains(&kind) {
        pod_spec["restartPolicy"] = json!("Never");
    }
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec});
    let (api_version, spec) = match kind {
        "Pod" => ("v1", pod_spec),
        "ReplicationController" => ("v1", json!({"template": template})),
        "Job" => ("batch/v1", json!({"template": template})),
        "CronJob" => (
            "batch/v1",
            json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"backoffLimit": 0, "template": template}}}),
        ),
        _ => ("apps/v1", json!({"selector": {"matchLabels": labels}, "template": template})),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// The containers of any workload, the init containers first.
pub fn containers(object: &mut Value) -> Vec<&mut Value> {
    let paths = ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec", "/spec"];
    let path = paths.into_iter().find(|path| object.pointer(path).is_some()).unwrap();
    let lists = object.pointer_mut(path).unwrap().as_object_mut().unwrap().iter_mut();
    let mut lists: Vec<_> =
        lists.filter(|(key, _)| ["initContainers", "containers"].contains(&key.as_str())).collect();
    lists.sort_by_key(|(key, _)| *key == "containers");
    lists.into_iter().flat_map(|(_, list)| list.as_array_mut().unwrap()).collect()
}

pub fn workloads() -> Vec<Value> {
    let take = |size: u32| format!("dd if=/dev/zero of=/dev/null bs={size}M count=1 || exit 137");
    let hold = |size: u32, seconds: &str| {
        format!("dd if=/dev/zero bs={size}M count=1 | {{ head -c1; sleep {seconds}; }}")
    };
    let app = |script: &str| workload::pod_spec(&[oversized("app", script)]);
    let with = |mut spec: Value, pointer: &str, key: &str, value: Value| {
        spec.pointer_mut(pointer).unwrap()[key] = value;
        spec
    };
    let on_volume =
        |script: &str, volume: Value| with_volume(json!({"spec": app(script)}), &volume)["spec"].take();
    let bursts = "while :; do timeout 1 sh -c 'while :; do :; done'; sleep 2; done";
    let read = "dd of=/scratch/a bs=1M seek=700 count=0; while :; do dd if=/scratch/a of=/dev/null bs=1M; sleep 20; done";
    let sidecar = with(oversized("proxy", &hold(60, "inf")), "", "restartPolicy", json!("Always"));
    let java = app(&format!("{} -XX:MaxRAMPercentage=70 Service 60", programs::JAVA));
    let services = [
        ("steady", app(&hold(80, "inf"))),
        ("hidden-spike", app(&format!("{} & while sleep 47; do {}; done", hold(20, "inf"), take(150)))),
        ("startup-spike", app(&format!("{}; {IDLE}", take(70)))),
        ("throttled", with(app(bursts), "/containers/0/resources/limits", "cpu", json!("50m"))),
        ("cache", on_volume(read, json!({}))),
        (
            "files",
            on_volume(
                &format!("dd if=/dev/zero of=/scratch/a bs=1M count=70; {IDLE}"),
                json!({"medium": "Memory", "sizeLimit": "1Gi"}),
            ),
        ),
        ("sidecar", with(app(&hold(90, "inf")), "", "initContainers", json!([sidecar]))),
        (
            "init",
            with(
                app(IDLE),
                "",
                "initContainers",
                json!([oversized("migrate", &format!("{}; sleep 1", take(100)))]),
            ),
        ),
        ("jvm", with(java, "/containers/0", "image", json!(programs::image()))),
    ];
    let job = of_kind("CronJob", "short-job", app(&hold(150, "8")));
    services.into_iter().map(|(name, spec)| of_kind("Deployment", name, spec)).chain([job]).collect()
}

/// Runs them in a new namespace.
pub fn start(topic: &str, workloads: &[Value]) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    for mut workload in workloads.iter().cloned() {
        workload["metadata"]["namespace"] = json!(ns.name);
        ns.apply(&workload);
    }
    ns
}

/// `kubectl pm advise --lower-limits`, for which two minutes are enough history.
pub fn advise(ns: &TestNamespace, format: &str) -> String {
    ns.pm(&["advise", "--lower-limits", "--min-history=2m", "-o", format])
}

/// Waits until no advice is provisional, and gives the time that this took.
pub fn wait_for_advice(ns: &TestNamespace, workloads: usize) -> Duration {
    let start = Instant::now();
    eventually_within(Duration::from_mins(10), "all advice is final", || {
        std::thread::sleep(Duration::from_secs(5));
        let answer: Value = serde_json::from_str(&advise(ns, "json")).unwrap();
        let all = answer["workloads"].as_array().unwrap();
        let mut rows = all.iter().flat_map(|it| it["containers"].as_array().unwrap());
        let is_final =
            |row: &Value| row["provisional"] == false && row["advice"]["memory_request"].is_string();
        (all.len() == workloads && rows.all(is_final)).then(|| start.elapsed())
    })
}

/// What kustomize makes of the workloads and these patches, in the order of the workloads.
pub fn kustomized(namespace: &str, workloads: &[Value], patches: &str) -> Vec<Value> {
    let (folder, mut items) = (tempfile::tempdir().unwrap(), workloads.to_vec());
    for item in &mut items {
        item["metadata"]["namespace"] = json!(namespace);
    }
    let kustomization = json!({"resources": ["all.yaml"], "patches": [{"path": "advice.yaml"}], "sortOptions": {"order": "fifo"}});
    let all = items.iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n");
    for (name, content) in
        [("all.yaml", &*all), ("advice.yaml", patches), ("kustomization.yaml", &kustomization.to_string())]
    {
        fs::write(folder.path().join(name), content).unwrap();
    }
    serde_saphyr::from_multiple(&kubectl(&["kustomize", folder.path().to_str().unwrap()])).unwrap()
}

/// Each `WORKLOAD/CONTAINER` that the kernel has killed in, or that its runtime could not start.
pub fn killed(ns: &TestNamespace) -> BTreeSet<String> {
    let name = |it: &Value| {
        format!(
            "{}/{}",
            it["spec"]["workload"]["name"].as_str().unwrap(),
            it["spec"]["container"].as_str().unwrap()
        )
    };
    ns.list("podincidents").iter().map(name).collect()
}

/// The number in a quantity such as `96Mi`.
pub fn mebibytes(quantity: &Value) -> u32 {
    quantity
        .as_str()
        .and_then(|it| it.strip_suffix("Mi")?.parse().ok())
        .unwrap_or_else(|| panic!("{quantity}"))
}

/// Plants the profile of a workload whose containers each took 121m and `peak` Mi, on each of the last `days`.
pub fn plant_profile(namespace: &str, kind: &str, name: &str, containers: &[&str], peak: u64, days: i64) {
    let ago = |days: i64| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
    let day = |back| {
        json!({"date": ago(back).strftime("%F").to_string(), "hours": 0xff_ffff, "seconds": 86_400, "runs": 5, "periods": 0, "throttled": 0,
            "cpu": format!("20:{} 51:9000", ["1500"; 30].join(" ")), "peak": peak << 20, "mark": peak << 20})
    };
    let container = |name| json!({"name": name, "firstSeen": ago(days), "lastSeen": ago(0), "days": (0..days).rev().map(day).collect::<Value>()});
    let spec = json!({"workload": {"kind": kind, "name": name}, "containers": containers.iter().map(container).collect::<Value>()});
    let metadata = json!({"name": format!("{}-{name}", kind.to_lowercase())});
    let profile =
        json!({"apiVersion": "lsalab.nthu/v1", "kind": "UsageProfile", "metadata": metadata, "spec": spec});
    api::send("POST", &api::path(namespace, "usageprofiles"), &profile).unwrap();
}
