//! `kubectl pm why` from the pods' statuses and logs, mostly in namespaces that have opted out of incidents.

use podmonitor_tests::cases::{failing_hook, failing_probe, missing_command, once};
use podmonitor_tests::workload::{self, OUTGROW_THE_LIMIT, WAIT_FOR_GO, controller};
use podmonitor_tests::{Node, TestNamespace, User, assert_has, eventually};
use serde_json::{Value, json};

fn deaths(answer: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(answer).unwrap()["deaths"].as_array().unwrap().clone()
}

#[test]
fn each_death_gets_its_cause_with_nothing_armed() {
    let ns = TestNamespace::without_incidents("why");
    let user = User::with(&ns, "--clusterrole=view");
    assert_has!(user.run("why", 0).0, "No death is known");
    let cases = [
        (once("crash", r"printf 'no config \033[2J\n'; exit 3"), "Crashed", r"no config \\u{1b}[2J"),
        (once("oom", &format!("sleep 2; {OUTGROW_THE_LIMIT}")), "TooSmallAtStart", "64Mi"),
        (missing_command("nostart"), "StartError", "nope"),
        (failing_probe("probe"), "ProbeFailed", "Liveness probe failed"),
        (failing_hook("hook"), "HookFailed", "PostStartHook"),
    ];
    for (pod, ..) in &cases {
        ns.apply(pod);
    }
    ns.apply(&workload::idle("well"));
    ns.apply(&workload::once("done", "true"));
    ns.apply(&workload::once("late", "exec sleep inf"));
    ns.wait_phase("late", "Running");
    ns.patch("pods/late", &json!({"spec": {"activeDeadlineSeconds": 1}}));
    for (pod, ..) in &cases {
        ns.wait_phase(pod["metadata"]["name"].as_str().unwrap(), "Failed");
    }
    ns.wait_phase("done", "Succeeded");
    ns.wait_phase("late", "Failed");

    let all = deaths(&user.run("why -o json --logs", 0).0);
    assert_eq!(all.len(), cases.len() + 1, "{all:#?}");
    assert!(all.is_sorted_by(|a, b| a["time"].as_str() >= b["time"].as_str()), "{all:#?}");
    assert!(
        all.iter().any(|death| death["pod"] == "late" && death["cause"] == "DeadlineExceeded"),
        "{all:#?}"
    );
    for (pod, cause, phrase) in &cases {
        let death = all.iter().find(|death| death["pod"] == pod["metadata"]["name"]).unwrap();
        assert_eq!(death["cause"], *cause, "{death:#}");
        assert_eq!(death["certain"], *cause != "TooSmallAtStart", "{death:#}");
        assert_has!(death["evidence"], phrase);
    }
    let keys: Vec<_> = all[0].as_object().unwrap().keys().collect();
    let expected =
        ["cause", "certain", "container", "evidence", "exit_code", "namespace", "pod", "remedy", "time"];
    assert!(
        keys.len() == expected.len() && keys.iter().all(|key| expected.contains(&key.as_str())),
        "{keys:?}"
    );

    let overview = user.run("why", 0).0;
    assert!(overview.lines().nth(1).unwrap().contains("oom/app"), "{overview}");
    assert_has!(user.run("why crash", 0).0, r"no config \u{1b}[2J");
    assert_has!(user.run("why probe", 0).0, "key=hunter2");
    assert_has!(
        user.json("why probe", 0)["deaths"][0]["remedy"],
        "timeoutSeconds 30, failureThreshold 3, periodSeconds 1"
    );
    assert!(!user.run("why probe -o json", 0).0.contains("hunter2"));
    assert_has!(user.run("why pod/well", 0).0, "No death is known in pod well");
    assert_has!(user.run("why nobody", 2).1, "there is no pod nobody");
    assert_has!(user.run("why deployment/nobody", 2).1, "there is no deployment/nobody");
    assert_eq!(ns.names("podincidents"), [""; 0]);
}

#[test]
fn only_the_terminal_shows_the_log_unless_it_is_asked_for() {
    let ns = TestNamespace::new("why-secret");
    let mut pod = workload::once("web", &format!("{WAIT_FOR_GO}; echo password=hunter2; exit 3"));
    pod["spec"]["containers"][0]["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
    ns.apply(&pod);
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    monitor.wait_samples(1);
    ns.go("web");
    monitor.wait_state("Finished");
    assert_has!(ns.get("pods/web")["status"], "hunter2");

    let user = User::editor(&ns);
    let asked = ["why web", "why web -o json --logs", "why web -o html --logs"];
    for command in asked {
        assert_has!(user.run(command, 0).0, "password=hunter2");
    }
    let commands =
        ["why web -o json", "why web -o html", "report web", "report web -o json", "report web -o html"];
    let mut outputs = Vec::from(commands.map(|command| user.run(command, 0).0));
    outputs.push(ns.wait_incident(Node::V1, "web/app").to_string());
    outputs.push(ns.kubectl(&["logs", "pm-web"]));
    // Exports and backups are copies of these files.
    outputs.push(ns.kubectl(&["exec", "pm-web", "--", "sh", "-c", "cat /data/*"]));
    for output in outputs {
        let tells_of_it =
            ["exit code 3", "exit_code=3", r#""exit_code":3"#].iter().any(|it| output.contains(it));
        assert!(tells_of_it && !output.contains("hunter2"), "{output}");
    }

    // The status has the lines too, for a user who may not read logs.
    ns.delete("rolebindings/user");
    eventually("the right is gone", || {
        let user = format!("--as=system:serviceaccount:{}:default", ns.name);
        ns.try_kubectl(&["auth", "can-i", "list", "pods", &user]).is_err()
    });
    ns.kubectl(&["create", "role", "reader", "--verb=get,list", "--resource=pods"]);
    assert_has!(User::with(&ns, "--role=reader").run("why web", 0).0, "password=hunter2");
}

#[test]
fn the_deaths_of_a_workload_are_grouped() {
    let ns = TestNamespace::without_incidents("why-group");
    let user = User::with(&ns, "--clusterrole=view");
    for (name, replicas) in [("web", 2), ("web-admin", 1)] {
        let mut deployment = controller("Deployment", name, "echo last words; exit 1");
        deployment["spec"]["replicas"] = json!(replicas);
        ns.apply(&deployment);
    }
    eventually("each pod has restarted", || {
        let restarts =
            |pod: &&Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(0);
        ns.list("pods").iter().filter(restarts).count() == 3
    });
    let answer = user.run("why deploy/web", 0).0;
    assert_eq!(answer.matches("/app crashed").count(), 1, "{answer}");
    assert_has!(answer, "in 2 pods in all");
    assert!(!answer.contains("web-admin"), "{answer}");
    assert_eq!(user.run("why", 0).0.matches("/app  ").count(), 2);
}

#[test]
fn a_missing_right_costs_only_its_evidence_and_is_named() {
    let ns = TestNamespace::without_incidents("why-rights");
    ns.kubectl(&["create", "role", "reader", "--verb=get,list", "--resource=pods"]);
    let user = User::with(&ns, "--role=reader");
    ns.apply(&failing_probe("probe"));
    ns.wait_phase("probe", "Failed");
    let (answer, warnings) = user.run("why probe -o json --logs", 0);
    let [death] = &deaths(&answer)[..] else { panic!("{answer}") };
    assert_eq!([&death["cause"], &death["certain"]], [&json!("Unknown"), &json!(false)]);
    assert_has!(death["evidence"], "It has a liveness probe");
    for right in
        ["cannot list events", "cannot get pods/log", "cannot list podmonitors", "cannot list podincidents"]
    {
        assert_has!(warnings, right);
    }
}
