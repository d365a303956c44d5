//! Every cause has its incident in time, with nothing armed. Other tests beside it would slow the kubelet.

use podmonitor_tests::incident::{assert_cause, delay};
use podmonitor_tests::workload::{IDLE, controller};
use podmonitor_tests::{Node, TestNamespace, api, cases, eventually, runtime};
use serde_json::{Value, json};

/// It prints a secret from its environment, and the kubelet copies that into its status.
fn crash() -> Value {
    let mut pod = cases::once("crash", "echo $PASSWORD; exit 3");
    pod["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter2"}]);
    pod["spec"]["containers"][0]["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
    pod
}

/// A rollout, a scale-down, a drain and a Job that completes. The Deployment's pods ignore SIGTERM.
fn stop_pods_on_purpose(ns: &TestNamespace) {
    let mut deployment = controller("Deployment", "web", "exec sleep inf");
    deployment["spec"]["replicas"] = json!(2);
    ns.apply(&deployment);
    ns.apply(&controller("Job", "done", "true"));
    for change in ["rollout restart deployment/web", "scale deployment/web --replicas=1"] {
        ns.kubectl(&["rollout", "status", "deployment/web"]);
        ns.kubectl(&change.split(' ').collect::<Vec<_>>());
    }
    eventually("one pod is left", || ns.names("pods?labelSelector=app=web").len() == 1);
    let pod = ns.names("pods?labelSelector=app=web").remove(0);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    api::send("POST", &api::path(&ns.name, &format!("pods/{pod}/eviction")), &eviction).unwrap();
    ns.wait_gone(&format!("pods/{pod}"));
    ns.kubectl(&["wait", "--for=condition=Complete", "job/done"]);
}

#[test]
fn each_death_has_its_incident_within_ten_seconds_and_a_stop_has_none() {
    let (ns, calm) = (TestNamespace::new("every-cause"), TestNamespace::new("other-tenant"));
    stop_pods_on_purpose(&calm);
    let child = if Node::V1.has_cgroup_v2() { "Spike" } else { "ChildKilled" };
    let mut all = vec![
        (cases::leak("leak", 45), "Leak"),
        (cases::spike("spike"), "Spike"),
        (cases::full("full"), "OutOfMemory"),
        (cases::tmpfs("tmpfs"), "Tmpfs"),
        (cases::child("child"), child),
        (cases::evicted("evicted"), "Evicted"),
        (cases::once("late", IDLE), "DeadlineExceeded"),
        (cases::failing_probe("probe"), "ProbeFailed"),
        (cases::failing_hook("hook"), "HookFailed"),
        (cases::missing_command("nostart"), "StartError"),
        (crash(), "Crashed"),
        (cases::init("init"), "TooSmallAtStart"),
        (cases::once("killed", IDLE), "Unknown"),
    ];
    all.extend((api::minor_version() >= 34).then(|| (cases::pod_limit("shared"), "PodLimit")));
    for (pod, _) in &all {
        ns.start_on(Node::V1, pod.clone());
        // A burst of starts keeps the kubelet from reporting the first deaths.
        let path = format!("pods/{}", pod["metadata"]["name"].as_str().unwrap());
        eventually("it has started", || ns.get(&path).to_string().contains("containerID"));
    }
    ns.wait_phase("killed", "Running");
    runtime::signal(&ns.get("pods/killed"), "SIGKILL");
    ns.patch("pods/late", &json!({"spec": {"activeDeadlineSeconds": 1}}));
    let mut job = controller("Job", "slow", "exec sleep inf");
    job["spec"]["activeDeadlineSeconds"] = json!(10);
    ns.apply(&job);
    all.push((job, "DeadlineExceeded"));

    for (object, cause) in &all {
        let name = object["metadata"]["name"].as_str().unwrap();
        let incident =
            ns.wait_incident(Node::V1, &format!("{name}/{}", if name == "init" { "migrate" } else { "app" }));
        if *cause == "Unknown" {
            assert_eq!(incident["spec"]["cause"], *cause, "{incident:#}");
        } else {
            assert_cause(&incident, cause);
        }
        println!("{name}: {cause} after {:#}", delay(&incident));
        assert!(delay(&incident).as_secs() <= 10, "{incident:#}");
        let text = incident.to_string();
        assert!(text.len() < 24 << 10 && !text.contains("hunter2") && !text.contains(&calm.name), "{text}");
        let pod = incident["spec"]["podName"].as_str().unwrap();
        eventually("the pod has an Event", || {
            ns.pod_events(pod, "IncidentRecorded").concat().contains(cause)
        });
        assert!(name == "tmpfs" || ns.incidents(name).len() == 1, "{:#?}", ns.incidents(name));
    }
    assert_eq!(calm.names("podincidents"), [""; 0]);
}
