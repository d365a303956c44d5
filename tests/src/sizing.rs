//! Oversized workloads, for trying what happens when advice is followed.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::command::kubectl;
use crate::namespace::TestNamespace;
use crate::wait::eventually_within;
use crate::{api, workload};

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

/// Runs workloads in a new namespace.
pub fn start(topic: &str, workloads: &[Value]) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    for mut workload in workloads.iter().cloned() {
        workload["metadata"]["namespace"] = json!(ns.name);
        ns.apply(&workload);
    }
    ns
}

/// `kubectl pm advise`, for which two minutes are enough history.
pub fn advise(ns: &TestNamespace, flags: &[&str]) -> String {
    ns.pm(&[&["advise", "--min-history=2m"], flags].concat())
}

/// Waits until no advice is provisional, and gives the time that this took.
pub fn wait_for_advice(ns: &TestNamespace, workloads: usize) -> Duration {
    let start = Instant::now();
    eventually_within(Duration::from_mins(10), "all advice is final", || {
        std::thread::sleep(Duration::from_secs(5));
        let answer: Value = serde_json::from_str(&advise(ns, &["--lower-limits", "-ojson"])).unwrap();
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
