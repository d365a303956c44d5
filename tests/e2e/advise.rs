//! `kubectl pm advise` on real workloads. Their profiles are planted, in namespaces that the agent leaves alone.

use podmonitor_tests::sizing::{containers, kustomized, of_kind, oversized, plant_profile};
use podmonitor_tests::workload::{self, IDLE};
use podmonitor_tests::{
    Finally, TestNamespace, User, assert_has, eventually, eventually_some, kubectl, try_kubectl,
};
use serde_json::{Value, json};

/// Its pods never get a node.
fn unscheduled(kind: &str, name: &str, change: impl FnOnce(&mut Value)) -> Value {
    let mut spec = workload::pod_spec(&[oversized("app", IDLE)]);
    (spec["schedulerName"], spec["containers"][0]["resources"]["requests"]["cpu"]) =
        (json!("none"), json!("500m"));
    change(&mut spec);
    of_kind(kind, name, spec)
}

fn row<'a>(answer: &'a Value, name: &str) -> &'a Value {
    &answer["workloads"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["containers"][0]
}

#[test]
fn kustomize_and_kubectl_take_the_patch_of_every_kind_and_keep_the_order_of_containers() {
    let ns = TestNamespace::without_incidents("patches");
    let kinds = [
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicaSet",
        "ReplicationController",
        "CronJob",
        "Job",
        "Pod",
    ];
    let workloads = kinds.map(|kind| {
        let name = kind.to_lowercase();
        let workload = unscheduled(kind, &name, |spec| {
            spec["initContainers"] =
                ["unread", "migrate", "proxy"].map(|name| oversized(name, "true")).into_iter().collect();
            spec["initContainers"][2]["restartPolicy"] = json!("Always");
        });
        ns.apply(&workload);
        plant_profile(&ns.name, kind, &name, &["app", "migrate", "proxy"], 200, 2);
        workload
    });
    let assert_patched = |mut object: Value| {
        let summary = |it: &mut Value| {
            json!([it["name"], it["resources"]["requests"], it["resources"]["limits"]["memory"], it["image"]])
        };
        let expected =
            |name, cpu, memory| json!([name, {"cpu": cpu, "memory": memory}, memory, "local/busybox:1"]);
        assert_eq!(
            containers(&mut object).into_iter().map(summary).collect::<Vec<_>>(),
            [
                expected("unread", "20m", "512Mi"),
                expected("migrate", "121m", "270Mi"),
                expected("proxy", "121m", "270Mi"),
                expected("app", "121m", "270Mi")
            ]
        );
    };
    let user = User::with(&ns, "--clusterrole=view");
    let (patches, remarks) = user.run("advise --lower-limits -o patch", 0);
    assert_has!(remarks, "2 workloads here can only go into a kustomization");
    let all = kustomized(&ns.name, &workloads, &patches);
    assert_eq!(all.len(), kinds.len());
    all.into_iter().for_each(assert_patched);

    let file = tempfile::NamedTempFile::new().unwrap();
    for kind in kinds[..6].iter().map(|kind| kind.to_lowercase()) {
        let subject = format!("{kind}/{kind}");
        std::fs::write(&file, user.run(&format!("advise -l app={kind} --lower-limits -o patch"), 0).0)
            .unwrap();
        let stored =
            ns.kubectl(&["patch", &subject, "--patch-file", file.path().to_str().unwrap(), "-o", "json"]);
        assert_patched(serde_json::from_str(&stored).unwrap());
    }
    // The file takes the place of the last one, so it must still hold what was applied.
    assert_eq!(user.run("advise --lower-limits -o patch", 0).0, patches);
    let (patch, remarks) =
        user.run("advise deployment/deployment --lower-limits -o patch --fail-on risk,waste", 0);
    assert!(patch.is_empty() && remarks.contains("nothing to patch"), "{patch}{remarks}");
}

/// A stand-in for the VPA's own CRD, with its names and no schema.
fn install_vpa_crd() -> Finally<impl FnMut()> {
    const NAME: &str = "verticalpodautoscalers.autoscaling.k8s.io";
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    TestNamespace::system().apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": NAME, "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
        "spec": {"group": "autoscaling.k8s.io", "scope": "Namespaced", "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    }));
    Finally(|| drop(try_kubectl(&["delete", "crd", NAME])))
}

#[test]
fn what_autoscalers_a_limit_range_and_a_sizing_flag_decide_is_respected() {
    let (ns, _crd) = (TestNamespace::without_incidents("guards"), install_vpa_crd());
    let limits = json!([{"type": "Container", "min": {"memory": "300Mi"}}]);
    ns.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "floor"}, "spec": {"limits": limits}}));
    for name in ["hpa", "vpa", "watched", "java"] {
        let flags = json!([{"name": "JAVA_TOOL_OPTIONS", "value": "-XX:MaxRAMPercentage=70"}]);
        ns.apply(&unscheduled("Deployment", name, |spec| {
            spec["containers"][0]["env"] = if name == "java" { flags } else { json!([]) }
        }));
        plant_profile(&ns.name, "Deployment", name, &["app"], 200, 2);
    }
    ns.kubectl(&["autoscale", "deployment/hpa", "--max=1"]);
    for (name, mode) in [("vpa", "Recreate"), ("watched", "Off")] {
        let spec =
            json!({"targetRef": {"kind": "Deployment", "name": name}, "updatePolicy": {"updateMode": mode}});
        let vpa = json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler", "metadata": {"name": name}, "spec": spec});
        eventually("the VPA is stored", || ns.try_apply(&vpa).is_ok());
    }
    let answer: Value = serde_json::from_str(&ns.pm(&["advise", "--lower-limits", "-o", "json"])).unwrap();
    for (name, values, caution) in [
        ("hpa", ["500m", "300Mi", "300Mi"], "An HPA scales on"),
        ("vpa", ["500m", "512Mi", "512Mi"], "A VerticalPodAutoscaler sets"),
        ("watched", ["121m", "300Mi", "300Mi"], "LimitRange"),
        ("java", ["121m", "512Mi", "512Mi"], "by -XX:MaxRAMPercentage"),
    ] {
        let advice = &row(&answer, name)["advice"];
        assert_eq!(
            ["cpu_request", "memory_request", "memory_limit"].map(|key| advice[key].as_str().unwrap()),
            values,
            "{name}"
        );
        assert_has!(advice, caution);
    }
    assert_has!(
        User::with(&ns, "--clusterrole=view").run("advise", 0).1,
        "cannot list verticalpodautoscalers"
    );
}

#[test]
fn every_format_has_the_risks_first_and_the_total_over_the_replicas() {
    let (ns, long) = (TestNamespace::without_incidents("formats"), "a-very-long-name".repeat(3));
    let user = User::with(&ns, "--clusterrole=view");
    assert_has!(user.run("advise --fail-on risk", 3).0, "deploy/agent");
    for (name, replicas, peak) in [("api", 3, 200), ("tight", 1, 500), (&long, 1, 200)] {
        let mut deployment = unscheduled("Deployment", name, |_| {});
        deployment["spec"]["replicas"] = json!(replicas);
        ns.apply(&deployment);
        plant_profile(&ns.name, "Deployment", name, &["app"], peak, 2);
    }
    for name in ["gone", "damaged"] {
        plant_profile(&ns.name, "Deployment", name, &["=cmd<b>\u{1b}"], 200, 2);
    }
    ns.kubectl(&[
        "patch",
        "pmp/deployment-damaged",
        "--type=json",
        "-p",
        r#"[{"op": "replace", "path": "/spec/containers/0/days/0/cpu", "value": "x"}]"#,
    ]);

    let (text, warnings) =
        user.run("advise --lower-limits --cpu-price 20 --memory-price 4 --fail-on risk", 1);
    assert_has!(warnings, "left out 1 damaged profile");
    let lines: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_has!(
        lines.join(" "),
        "At risk: deployment/tight app 1 500m → 121m 512Mi → 675Mi 512Mi → 675Mi 379m -163Mi near its limit, request = limit \
         Not at risk: deployment/api app 3 500m → 121m 512Mi → 270Mi 512Mi → 270Mi 1137m 726Mi"
    );
    assert_has!(text, "This frees 1.9 cores and 805Mi in requests, which saves 41.04 a month.");
    assert!(text.lines().all(|line| line.chars().count() <= 100) && text.contains(&long), "{text}");
    user.run("advise deployment/api --fail-on risk", 0);
    user.run("advise deployment/api --fail-on waste", 1);
    user.run("advise deployment/api --fail-on waste --min-history 3d", 0);
    assert_has!(user.run("advise deployment/nobody", 2).1, "nothing is known of deployment/nobody");

    let answer = user.json("advise deployment/api --lower-limits --memory-margin 50% --cpu-percentile 50", 0);
    let api = row(&answer, "api");
    assert_eq!(
        json!([api["peak_bytes"], api["seconds_seen"], api["current"]["memory_limit"]]),
        json!([200 << 20, 172_800, "512Mi"])
    );
    assert_eq!([&api["advice"]["memory_limit"], &api["advice"]["cpu_request"]], ["300Mi", "61m"]);
    assert_has!(
        user.run("advise --lower-limits -o csv", 0).0,
        ",Deployment,api,app,3,172800,209715200,500m,512Mi,512Mi,121m,270Mi,270Mi,false,"
    );
    assert_has!(kubectl(&["pm", "advise", "-A"]), format!("{}/deployment/api", ns.name));
    for (format, escaped) in
        [("text", r"=cmd<b>\u{1b}"), ("csv", "'=cmd"), ("markdown", r"cmd\<b\>"), ("html", "cmd&#60;b&#62;")]
    {
        let output = user.run(&format!("advise deployment/gone -o {format}"), 0).0;
        assert!(output.contains(escaped) && !output.contains('\u{1b}'), "{output}");
    }
}

#[test]
fn an_injected_container_and_a_kind_without_a_template_are_shown_and_not_patched() {
    let ns = TestNamespace::without_incidents("injected");
    let mut job = unscheduled("Job", "web", |_| {});
    job["spec"]["suspend"] = json!(true);
    ns.apply(&job);
    // These stand in for what a webhook and another operator would make.
    for (api_version, kind, name) in [
        ("batch/v1", "Job", "web"),
        ("example.com/v1", "Database", "db"),
        ("example.com/v1", "StatefulSet", "namesake"),
    ] {
        let mut pod = unscheduled("Pod", name, |spec| {
            spec["containers"].as_array_mut().unwrap().push(oversized("mesh", IDLE));
        });
        // The garbage collector leaves a pod alone while it cannot look up one of its owners.
        pod["metadata"]["ownerReferences"] = json!([
            {"apiVersion": "example.com/v1", "kind": "Unknown", "name": name, "uid": "2"},
            {"apiVersion": api_version, "kind": kind, "name": name, "uid": "1", "controller": true},
        ]);
        let kind = if kind == "StatefulSet" { "StatefulSet.example.com" } else { kind };
        ns.apply(&pod);
        plant_profile(&ns.name, kind, name, &["app", "mesh"], 200, 2);
    }
    let (text, patch) = (ns.pm(&["advise", "--lower-limits"]), ns.pm(&["advise", "-o", "patch"]));
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has!(
        words,
        "mesh 1 20m → 121m 512Mi → 270Mi 512Mi → 270Mi low request, request = limit, injected"
    );
    assert_has!(words, "The Database db makes its pods, so no patch is made");
    assert!(text.contains("statefulset.example.com/namesake") && !text.contains("deleted"), "{text}");
    assert!(patch.contains("name: app") && !patch.contains("mesh") && !patch.contains("Database"), "{patch}");
}

#[test]
fn a_raise_is_in_the_patch_only_once_the_quota_admits_its_pod() {
    let ns = TestNamespace::without_incidents("quota");
    let set_quota = |hard: &str| {
        let spec = json!({"hard": {"requests.memory": hard}});
        ns.apply(
            &json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec}),
        );
        eventually("the quota holds", || ns.get("resourcequotas/team")["status"]["hard"] == spec["hard"]);
    };
    set_quota("229Mi");
    let mut db = unscheduled("StatefulSet", "db", |spec| {
        spec["containers"][0]["resources"]["requests"] = json!({"cpu": "121m", "memory": "32Mi"});
    });
    db["spec"]["podManagementPolicy"] = json!("Parallel");
    ns.apply(&db);
    plant_profile(&ns.name, "StatefulSet", "db", &["app"], 200, 2);
    eventually("its pod counts", || {
        ns.get("resourcequotas/team")["status"]["used"]["requests.memory"] == "32Mi"
    });
    let user = User::with(&ns, "--clusterrole=view");
    let (patch, remarks) = user.run("advise statefulset/db -o patch", 0);
    assert_eq!(patch, "");
    assert_has!(remarks, "the ResourceQuota team lacks 1Mi of requests.memory");

    set_quota("230Mi");
    ns.kubectl(&["patch", "statefulset/db", "--patch", &user.run("advise statefulset/db -o patch", 0).0]);
    eventually("it has a pod with the raise", || {
        ns.list("pods")
            .iter()
            .any(|pod| pod["spec"]["containers"][0]["resources"]["requests"]["memory"] == "230Mi")
    });
}

#[test]
fn beside_workloads_with_a_profile_one_without_is_advised_by_its_recordings_or_named() {
    let ns = TestNamespace::without_incidents("no-profile");
    let mut app = oversized("app", IDLE);
    app["resources"]["requests"]["memory"] = json!("256Mi");
    ns.apply(&of_kind("Deployment", "web", workload::pod_spec(&[app])));
    for name in ["profiled", "unknown"] {
        ns.apply(&unscheduled("Deployment", name, |_| {}));
    }
    plant_profile(&ns.name, "Deployment", "profiled", &["app"], 200, 2);
    ns.pm(&["record", "deployment/web"]);
    ns.kubectl(&["rollout", "status", "deployment/web"]);
    let advice = eventually_some("there are enough samples", || {
        ns.wait_scrapes(&ns.names("pods?labelSelector=app=web").pop().unwrap_or_default(), 2);
        let answer: Value =
            serde_json::from_str(&ns.pm(&["advise", "--min-history=0s", "-o", "json"])).unwrap();
        let web = answer["workloads"].as_array().unwrap().iter().find(|it| it["name"] == "web")?;
        Some(web["containers"][0]["advice"].clone()).filter(|advice| advice["memory_request"].is_string())
    });
    assert_eq!([&advice["memory_request"], &advice["memory_limit"]], ["16Mi", "512Mi"]);
    let text = ns.pm(&["advise"]).replace('\n', " ");
    assert_has!(text, "For 1 workload without a profile, this is from the monitors' recordings");
    assert_has!(text, "Nothing was measured of 1 workload: deployment/unknown");
}

#[test]
fn a_profile_of_format_1_still_advises_and_expires_14_days_after_its_last_write() {
    let ns = TestNamespace::without_incidents("expiry");
    let sample =
        kubectl(&["create", "--dry-run=client", "-o=json", "-f", "api/tests/format-1/usageprofile.yaml"]);
    let mut sample: Value = serde_json::from_str(&sample).unwrap();
    sample["metadata"] = json!({"name": "kept"});
    ns.apply(&sample);
    let answer: Value =
        serde_json::from_str(&ns.pm(&["advise", "deployment/hidden-spike", "--lower-limits", "-o", "json"]))
            .unwrap();
    assert_eq!(row(&answer, "hidden-spike")["advice"]["memory_limit"], "343Mi");
    sample["metadata"] =
        json!({"name": "old", "annotations": {"lsalab.nthu/last-write": "2026-01-01T00:00:00Z"}});
    ns.apply(&sample);
    ns.wait_gone("usageprofiles/old");
    assert_eq!(ns.names("usageprofiles"), ["kept"]);
}
