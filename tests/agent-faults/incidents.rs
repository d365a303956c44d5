//! Incidents while the agent is killed, its replies are lost, or the operator is down.

use std::collections::BTreeSet;

use podmonitor_api::agent::AGENT;
use podmonitor_tests::operator::{Operator, ScaledDown};
use podmonitor_tests::private_agent::PrivateAgent;
use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::workload::{self, WAIT_FOR_GO, controller};
use podmonitor_tests::{Credentials, Finally, Node, TestNamespace, api, eventually, incident};
use serde_json::{Value, json};

use crate::daemon_set::{remove_agent, wait_for_agent};

#[test]
fn a_death_has_one_incident_and_one_event_whenever_the_agent_is_killed_or_a_reply_is_lost() {
    // A new agent looks back at every pod of the node, and their writes would be counted as this test's.
    eventually("earlier tests' pods are gone", || {
        api::list("/api/v1/namespaces?fieldSelector=status.phase=Terminating").is_empty()
    });
    let (ns, removed) = (TestNamespace::new("once"), remove_agent());
    // An agent's token must name its node, which takes a pod there.
    let (mut holder, pods) = (workload::idle("holder"), api::path(AGENT, "pods"));
    (holder["spec"]["serviceAccountName"], holder["spec"]["nodeName"]) = (json!(AGENT), json!("node"));
    let holder: Value = serde_json::from_str(&api::send("POST", &pods, &holder).unwrap()).unwrap();
    let _holder = Finally(|| drop(api::send("DELETE", &format!("{pods}/holder"), &Value::Null)));
    let start = || {
        let proxy = Proxy::start(Credentials::of_pod(&holder));
        (PrivateAgent::start(&proxy.credentials, &[]), proxy)
    };
    let crash = |pod: &str| {
        ns.apply(&workload::once(pod, "exit 3"));
        ns.wait_phase(pod, "Failed");
    };
    let wait_told =
        |pod: &str| eventually("it has an Event", || !ns.pod_events(pod, "IncidentRecorded").is_empty());

    let events = |proxy: &Proxy| proxy.traffic().writes.iter().filter(|it| it.ends_with("/events")).count();

    // The first write is the incident, and the second its Event. The last one that passes gets no reply.
    let (mut agent, mut proxy) = start();
    let cases = [
        ("unwritten", 0, true),
        ("half", 1, true),
        ("whole", 2, true),
        ("outage", 0, false),
        ("lost", 1, false),
        ("lost-event", 2, false),
    ];
    for (pod, writes, is_killed) in cases {
        proxy.set(|traffic| traffic.write_limit = Some(traffic.writes.len() + writes));
        crash(pod);
        eventually("the writes are made", || proxy.traffic().is_dead());
        if is_killed {
            agent.process.kill();
            (agent, proxy) = start();
            let known = ns.names("pods").len();
            eventually("it has gone through all deaths again", || events(&proxy) >= known);
        } else {
            let before = events(&proxy);
            proxy.set(|traffic| traffic.reset = true);
            eventually("the connections are closed", || proxy.traffic().connections == 0);
            proxy.set(|traffic| (traffic.reset, traffic.write_limit) = (false, None));
            eventually("it has tried again", || events(&proxy) > before);
        }
        wait_told(pod);
    }
    for (pod, ..) in cases {
        assert_eq!([ns.incidents(pod).len(), ns.pod_events(pod, "IncidentRecorded").len()], [1, 1], "{pod}");
    }
    drop(removed);
    wait_for_agent(0);
}

#[test]
fn a_crash_loop_stays_within_the_bounds_without_the_operator_which_then_prunes() {
    let (ns, _down) = (TestNamespace::new("bounds"), ScaledDown::start());
    // These stand in for what the agents of other nodes have made.
    for number in 10..30 {
        api::send(
            "POST",
            &api::path(&ns.name, "podincidents"),
            &incident::manifest(&format!("old-{number}"), "full"),
        )
        .unwrap();
    }
    ns.apply(&controller("Deployment", "full", "exit 1"));
    ns.apply(&workload::once("rare", &format!("{WAIT_FOR_GO}; sleep 1; exit 3")));
    let mut crowd = controller("Deployment", "crowd", "exit 1");
    crowd["spec"]["replicas"] = json!(50);
    ns.apply(&crowd);
    // How long 50 starts take depends on the CPU that is left, and a busy kubelet drops an end from a status again.
    let mut crashed = BTreeSet::new();
    while let before @ ..50 = crashed.len() {
        eventually("another replica has crashed", || {
            let pods = ns.list("pods?labelSelector=app=crowd");
            let ended = pods.iter().filter(|pod| pod["status"].to_string().contains("exitCode"));
            crashed.extend(ended.map(|pod| pod["metadata"]["name"].to_string()));
            crashed.len() > before
        });
    }
    ns.go("rare");
    ns.wait_incident(Node::V1, "rare/app");
    assert_eq!(["crowd", "full", "rare"].map(|workload| ns.incidents(workload).len()), [3, 20, 1]);
    // The other deaths come from the statuses, of which a busy kubelet leaves a few without their last end.
    let answer = ns.pm(&["why", "deployment/crowd"]);
    assert!((25..=50).any(|count| answer.contains(&format!("in {count} pods"))), "{answer}");
    ns.delete("deployments/crowd");
    ns.delete("deployments/full");

    let operator = Operator::start(&[]);
    let kept = || ns.names("podincidents?labelSelector=lsalab.nthu/workload=full");
    eventually("ten are left", || kept().len() == 10);
    assert_eq!(
        kept(),
        [10].into_iter().chain(21..30).map(|number| format!("old-{number}")).collect::<Vec<_>>()
    );
    drop(operator);
    let operator = Operator::start(&["--incidents-per-namespace=3"]);
    eventually("each workload keeps one", || {
        ["crowd", "full", "rare"].map(|it| ns.incidents(it).len()) == [1; 3]
    });
    drop(operator);
    let _operator = Operator::start(&["--incident-max-age=5s"]);
    eventually("all have expired", || ns.names("podincidents").is_empty());
}
