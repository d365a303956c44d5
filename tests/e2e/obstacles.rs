//! What `why` says of pods that were never made, never started or never became ready.

use podmonitor_tests::workload::{self, IDLE, controller};
use podmonitor_tests::{TestNamespace, User, assert_has, eventually, eventually_some};
use serde_json::{Value, json};

fn reasons(answer: &Value) -> Vec<String> {
    let all = answer["obstacles"].as_array().into_iter().flatten();
    all.map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["reason"].as_str().unwrap())).collect()
}

#[test]
fn what_holds_a_pod_up_comes_before_the_deaths() {
    let ns = TestNamespace::without_incidents("obstacles");
    let user = User::with(&ns, "--clusterrole=view");
    let probe = json!({"exec": {"command": ["sh", "-c", "echo key=hunter2; false"]}, "periodSeconds": 2, "timeoutSeconds": 30});
    for (name, field, value) in [
        ("huge", "resources", json!({"requests": {"memory": "900Gi"}})),
        ("no-config", "envFrom", json!([{"configMapRef": {"name": "absent"}}])),
        ("no-image", "image", json!("Not An Image")),
        ("unready", "readinessProbe", probe),
        ("well", "name", json!("app")),
    ] {
        let mut pod = workload::idle(name);
        pod["spec"]["containers"][0][field] = value;
        ns.apply(&pod);
    }
    let mut pod = workload::idle("no-volume");
    pod["spec"]["volumes"] = json!([{"name": "settings", "configMap": {"name": "absent"}}]);
    pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "settings", "mountPath": "/settings"}]);
    ns.apply(&pod);
    ns.apply(&workload::once("crash", "exit 3"));
    ns.wait_phase("crash", "Failed");

    let expected = [
        "huge Unschedulable",
        "no-config CreateContainerConfigError",
        "no-image InvalidImageName",
        "no-volume FailedMount",
        "unready NotReady",
    ];
    let answer =
        eventually_some("all are listed", || Some(user.json("why", 0)).filter(|it| reasons(it) == expected));
    assert_has!(answer["obstacles"][4]["remedy"], "timeoutSeconds 30, failureThreshold 3, periodSeconds 2");
    assert!(!answer.to_string().contains("hunter2"));
    let text = user.run("why", 0).0;
    assert!(text.starts_with("pod/huge is not started") && text.contains("crash/app crashed"), "{text}");
    assert!(!user.run("why no-config", 0).0.contains("No death"));
    assert_has!(user.run("why -o html", 0).0, "Insufficient memory");

    let everywhere: Value = serde_json::from_str(&ns.pm(&["why", "-A", "-o", "json"])).unwrap();
    for list in ["obstacles", "deaths"] {
        assert!(everywhere[list].as_array().unwrap().iter().any(|it| it["namespace"] == *ns.name), "{list}");
    }
    assert_has!(user.run("why -A", 2).1, "cannot list pods");
}

#[test]
fn a_refusal_by_a_quota_is_told_for_as_long_as_it_holds() {
    let ns = TestNamespace::new("refused");
    let user = User::with(&ns, "--clusterrole=view");
    ns.kubectl(&["create", "quota", "none", "--hard=pods=0"]);
    eventually("the quota counts", || !ns.get("resourcequotas/none")["status"]["used"].is_null());
    ns.apply(&controller("Deployment", "web", IDLE));
    ns.apply(&controller("StatefulSet", "db", IDLE));
    eventually("both are listed", || {
        reasons(&user.json("why", 0)) == ["db FailedCreate", "web FailedCreate"]
    });
    let answer = user.json("why deployment/web", 0);
    assert_eq!(reasons(&answer), ["web FailedCreate"]);
    assert_has!(answer["obstacles"][0]["message"], "exceeded quota: none");
    ns.kubectl(&["scale", "deployment/web", "statefulset/db", "--replicas=0"]);
    assert_eq!(reasons(&user.json("why", 0)), [""; 0]);
}
