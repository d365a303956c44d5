//! A few deaths of real programs; the soak tests have them all. They are here since their speeds need CPU to spare.

use podmonitor_tests::real_deaths::{self, SECRET};
use podmonitor_tests::sizing::of_kind;
use podmonitor_tests::{TestNamespace, assert_has, eventually_some};
use podmonitor_tests::{User, programs, workload};
use serde_json::{Value, json};

const FEW: [&str; 7] = [
    "jvm-sized",
    "jvm-heap-small",
    "node-heap-leak",
    "python-worker",
    "python-shm",
    "gunicorn",
    "redis-sized",
];

#[test]
fn real_programs_get_their_cause_their_process_and_their_runtime_and_give_nothing_else_away() {
    let ns = TestNamespace::new("programs");
    let mut all = real_deaths::all(1);
    all.retain(|death| FEW.contains(&death.name));
    for death in &all {
        death.start(&ns);
    }
    let mistakes: Vec<_> = all.iter().filter_map(|death| death.mistake(&ns)).collect();
    assert!(all.len() == FEW.len() && mistakes.is_empty(), "{mistakes:#?}");

    let answer = |name| all.iter().find(|it| it.name == name).unwrap().answer(&ns, &[]);
    let heap = answer("jvm-heap-small");
    assert_eq!(json!([heap["cause"], heap["certain"]]), json!(["HeapExhausted", true]));
    assert!(!format!("{heap}{}", answer("gunicorn")).contains("Error"), "a log line needs --logs");
    assert!(!ns.pm(&["why", "gunicorn"]).contains("Booting worker"));
    assert_has!(ns.pm(&["why", "gunicorn", "--tail", "100"]), "Booting worker");
    assert_has!(ns.pod_events("python-worker", "MemoryLeakSuspected")[0], "did not grow");
    assert_eq!(ns.pod_events("redis-sized", "MemoryLeakSuspected"), [""; 0]);

    for (name, runtime) in [("jvm-sized", "jvm"), ("python-worker", "python"), ("redis-sized", "redis")] {
        let seen = eventually_some("its profile has its runtime", || {
            let advice: Value = serde_json::from_str(&ns.pm(&["advise", "-o", "json"])).unwrap();
            let workload = advice["workloads"].as_array()?.iter().find(|it| it["name"] == name)?;
            workload["containers"][0].get("runtime").filter(|it| **it != "other").cloned()
        });
        assert_eq!(seen, runtime);
    }
    let stored = ns.kubectl(&["get", "pmi,pmp,events", "-o", "json"]);
    assert!(!stored.contains(SECRET) && !stored.contains("workers.py"));
    for (name, strangers) in [("jvm-sized", ["python", "node"]), ("python-worker", ["java", "redis"])] {
        let spec = &ns.incidents(name)[0]["spec"];
        let said = json!([spec["evidence"], spec["program"]]).to_string();
        assert!(strangers.iter().all(|it| !said.contains(it)), "{said}");
    }
}

#[test]
fn a_trial_shows_that_a_jvms_heap_follows_its_limit_while_its_own_pod_serves_on() {
    let ns = TestNamespace::new("try-jvm");
    let mut app = programs::service("");
    app["command"] = json!(["sh", "-c", format!("{} Fault hold 500", programs::JAVA)]);
    app["resources"] = json!({"requests": {"cpu": "10m", "memory": "1Gi"}, "limits": {"memory": "1Gi"}});
    ns.apply(&of_kind("Deployment", "orders", workload::pod_spec(&[app])));
    ns.kubectl(&["rollout", "status", "deployment/orders"]);
    let user = User::editor(&ns);
    let result = user.json("try deployment/orders --set app.limits.memory=277Mi --yes", 1);
    assert_eq!(result["deaths"][0]["cause"], "HeapExhausted", "{result:#}");
    user.run("try deployment/orders --set app.limits.memory=900Mi --yes --for 25s", 0);
    let pods = ns.list("pods");
    assert!(pods.len() == 1 && pods[0]["status"]["containerStatuses"][0]["restartCount"] == 0);
}
