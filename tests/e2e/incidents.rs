//! What a user with only `view` learns from the agent's incidents and warnings, with no monitor anywhere.

use std::time::Duration;

use podmonitor_tests::incident::assert_cause;
use podmonitor_tests::workload::{self, controller};
use podmonitor_tests::{
    Node, TestNamespace, User, assert_has, cases, eventually, eventually_some, eventually_within,
};
use serde_json::json;

/// Wherever the lines were wrapped.
fn words(answer: &(String, String)) -> String {
    answer.0.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_leak_is_announced_and_its_evidence_outlives_the_pod() {
    let ns = TestNamespace::new("leak");
    let user = User::with(&ns, "--clusterrole=view");
    ns.start_on(Node::V1, cases::leak("leak", 80));
    let mut busy = workload::once("busy", "while :; do :; done");
    busy["spec"]["containers"][0]["resources"]["limits"]["cpu"] = json!("20m");
    ns.apply(&busy);

    let warning = eventually_some("it is announced", || ns.pod_events("leak", "MemoryLeakSuspected").pop());
    assert_has!(warning, "At that rate it reaches its limit of 64Mi in about");
    assert_has!(words(&user.run("why leak", 0)), &warning);
    eventually("the throttling is announced", || !ns.pod_events("busy", "HeavyCPUThrottling").is_empty());
    assert_eq!(user.json("why busy", 0)["warnings"][0]["reason"], "HeavyCPUThrottling");

    let incident = ns.wait_incident(Node::V1, "leak/app");
    assert_cause(&incident, "Leak");
    let table = ns.kubectl(&["get", "pmi"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "POD", "CONTAINER", "CAUSE", "PEAK", "LIMIT", "AGE"]);
    assert_eq!([&rows[1][1..4], &rows[1][5..6]].concat(), ["leak", "app", "Leak", "64Mi"]);

    ns.kubectl(&["delete", "pod", "leak"]);
    let answer = user.run("why leak", 0);
    for phrase in ["leak/app ran out of memory", "Mi a minute", "▇▇", "A higher limit only delays it"] {
        assert_has!(words(&answer), phrase);
    }
    assert_eq!(answer.1, "");
    assert_has!(user.run("why leak -o html", 0).0, "<svg");
    let folder = tempfile::tempdir().unwrap();
    for (name, format) in
        [(incident["metadata"]["name"].as_str().unwrap(), "yaml"), ("--ignore-not-found", "json")]
    {
        let file = folder.path().join(format);
        std::fs::write(&file, ns.kubectl(&["get", "pmi", name, "-o", format])).unwrap();
        assert_eq!(user.json(&format!("why --from {}", file.display()), 0), user.json("why leak", 0));
    }
}

#[test]
fn the_history_tells_how_often_it_died_and_which_change_it_began_with() {
    let ns = TestNamespace::new("history");
    let user = User::with(&ns, "--clusterrole=view");
    let script = format!(
        "sleep 1; echo loading; dd if=/dev/zero of=/dev/null bs=40M count=1 || exit 137; {}",
        workload::IDLE
    );
    ns.apply(&controller("Deployment", "web", &script));
    ns.kubectl(&["rollout", "status", "deployment/web"]);
    ns.kubectl(&["set", "resources", "deployment/web", "--limits=memory=32Mi"]);
    eventually("it has died twice", || ns.incidents("web").len() >= 2);
    let answer = words(&user.run("why deployment/web", 0));
    for phrase in ["more time", "after revision 2, which changed the memory limit from 64Mi to 32Mi"] {
        assert_has!(answer, phrase);
    }
    eventually("the log is added", || words(&user.run("why deployment/web", 0)).contains("Its log loading"));
    ns.kubectl(&["delete", "deployment/web", "--cascade=foreground"]);
    assert_has!(words(&user.run("why deployment/web", 0)), "more time");
}

#[test]
fn repeats_are_counted_and_a_new_cause_or_version_has_its_incident() {
    let ns = TestNamespace::new("repeats");
    let user = User::with(&ns, "--clusterrole=view");
    // Pods with one `generateName` and no controller are one workload.
    let run = |name: &str, release: &str, memory: &str| {
        let mut pod = cases::once(name, "dd if=/dev/zero of=/dev/null bs=40M count=1 || exit 137; exit 3");
        pod["metadata"]["generateName"] = json!("web-");
        pod["spec"]["containers"][0]["env"] = json!([{"name": "RELEASE", "value": release}]);
        pod["spec"]["containers"][0]["resources"]["limits"]["memory"] = json!(memory);
        ns.start_on(Node::V1, pod);
        ns.wait_phase(name, "Failed");
    };
    for name in ["a", "b", "c", "d", "e", "f"] {
        run(name, "1", "64Mi");
    }
    eventually("all are counted", || ns.incidents("web").iter().any(|it| it["status"]["deaths"] == 6));
    assert_eq!(ns.incidents("web").len(), 3);
    ns.kubectl(&["delete", "pods", "--all"]);
    let answer = words(&user.run("why", 0));
    assert_has!(answer, "Its log is gone");
    assert!(answer.starts_with("f/app crashed") && answer.contains("5 more times"), "{answer}");

    run("new-version", "2", "64Mi");
    run("new-cause", "1", "32Mi");
    eventually("each has its incident", || ns.incidents("web").len() == 5);
}

#[test]
fn once_a_later_run_has_levelled_off_nothing_says_leak() {
    let ns = TestNamespace::new("level");
    let user = User::with(&ns, "--clusterrole=view");
    let fill = r#"exec awk 'BEGIN { s = sprintf("%1500000s", ""); while (i < 48) { a[i++] = s i; system("sleep 1") } system("sleep inf") }'"#;
    let run = |name: &str, limit: &str| {
        let mut pod = cases::once(name, fill);
        pod["metadata"]["generateName"] = json!("cache-");
        pod["spec"]["containers"][0]["resources"]["limits"]["memory"] = json!(limit);
        ns.start_on(Node::V1, pod);
    };
    run("small", "40Mi");
    run("large", "84Mi");
    assert_cause(&ns.wait_incident(Node::V1, "cache/app"), "Leak");
    eventually("the large one is warned of", || !ns.pod_events("large", "MemoryLeakSuspected").is_empty());
    eventually_within(Duration::from_mins(4), "that is taken back", || {
        let answers = ["why", "advise"].map(|command| user.json(command, 0).to_string().to_lowercase());
        (answers[0].contains("has levelled off at") && !answers.concat().contains("leak")).then_some(())
    });
}
