//! A simulation of 100 nodes: real agents and the real API server, with made-up cgroups and pods that no kubelet runs.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use podmonitor_tests::private_agent::PrivateAgent;
use podmonitor_tests::prometheus::{curl, operator_address};
use podmonitor_tests::proxy::{Proxy, Traffic};
use podmonitor_tests::sizing::{of_kind, plant_profile};
use podmonitor_tests::{
    TestNamespace, api, cluster, eventually, eventually_within, incident, try_kubectl, workload,
};
use serde_json::json;

use crate::figure::Unit::{Bytes, Count, Ratio};
use crate::figure::{Figure, MIB};
use crate::operator;
use crate::simulated::{Pod, Tree, in_parallel, owner, without_controllers};

const NODES: usize = 100;
const NAMESPACES: usize = 25;
const WORKLOADS: usize = 2000;
const PODS: usize = 10_000;
const INCIDENTS: usize = 5000;
const THREADS: usize = 8;
/// By then each agent has looked up its pods' workloads, and has begun to write.
const START: Duration = Duration::from_secs(210);
const WINDOW: Duration = Duration::from_mins(2);
const AFTER_RESTART: Duration = Duration::from_secs(90);
/// In step, every agent would write in the same second.
const MOST_IN_A_SECOND: f64 = NODES as f64 / 2.0;

pub fn measure(agent: &Path) -> Vec<Figure> {
    let namespaces = [(); NAMESPACES].map(|()| TestNamespace::new("fleet"));
    let (operator, _stopped) = (operator::in_pod(), without_controllers());
    let trees = [(); NODES].map(|()| Tree::new());
    populate(&namespaces, &trees);
    eventually("the operator has every incident", || {
        let page = curl(&[&format!("http://{}/metrics", operator_address())]).unwrap();
        let counts = page.lines().filter(|line| line.starts_with("podmonitor_incidents{"));
        counts.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum::<usize>()
            == INCIDENTS
    });
    let operator_rss = operator.rss();
    let profile = namespaces[0].get("usageprofiles/deployment-web-0").to_string();

    let proxy = Proxy::start(PrivateAgent::credentials());
    let start = |(node, tree): (usize, &Tree)| {
        PrivateAgent::spawn(agent, &format!("node-{node}"), tree.path(), &proxy.credentials, &[])
    };
    let mut agents: Vec<_> = trees.iter().enumerate().map(start).collect();
    let (starting, settled) = (each_second(&proxy, START), each_second(&proxy, WINDOW));
    cluster(&["signal", "kube-apiserver"]);
    let restarting = each_second(&proxy, AFTER_RESTART);
    eventually_within(WINDOW, "the API server is back", || try_kubectl(&["get", "--raw=/readyz"]).ok());
    assert!(agents.iter_mut().all(|agent| agent.process.is_running()), "an agent has ended");

    let rises = |all: &[Traffic], count: fn(&Traffic) -> usize| -> Vec<usize> {
        all.windows(2).map(|pair| count(&pair[1]) - count(&pair[0])).collect()
    };
    let writes = |all: &[Traffic]| rises(all, |it| it.profile_writes + it.writes.len());
    let busiest = |rises: Vec<usize>| rises.into_iter().max().unwrap() as f64;
    let rate = |rises: Vec<usize>| rises.iter().sum::<usize>() as f64 / WINDOW.as_secs_f64();
    eprintln!("Writes in each second from the agents' start: {:?}", writes(&starting));
    eprintln!("Writes in each second from the API server's restart: {:?}", writes(&restarting));
    assert!(busiest(writes(&starting)) > 0.0, "the agents' first writes came too late to be counted");
    assert!(writes(&restarting).iter().rev().take(10).sum::<usize>() > 0, "the agents do not write again");
    assert!(rate(writes(&settled)) > 4.0, "too few writes for each profile to get one each half hour");
    vec![
        Ratio.of("fleet_writes_per_second", rate(writes(&settled))).at_most(8.0),
        Count
            .of("fleet_writes_in_busiest_second_at_start", busiest(writes(&starting)))
            .at_most(MOST_IN_A_SECOND),
        Count
            .of("fleet_writes_in_busiest_second_at_restart", busiest(writes(&restarting)))
            .at_most(MOST_IN_A_SECOND),
        Bytes.of("operator_rss_bytes_fleet", operator_rss).at_most(40.0 * MIB),
        Ratio.of("fleet_requests_per_second", rate(rises(&settled, |it| it.requests))),
        Count.of("fleet_requests_in_busiest_second_at_start", busiest(rises(&starting, |it| it.requests))),
        Count
            .of("fleet_requests_in_busiest_second_at_restart", busiest(rises(&restarting, |it| it.requests))),
        Bytes.of("profile_json_bytes", profile.len() as f64),
    ]
}

/// Each workload has a profile of 14 days, and five pods on five nodes.
fn populate(namespaces: &[TestNamespace], trees: &[Tree]) {
    let place = |workload: usize| (&namespaces[workload % NAMESPACES].name, format!("web-{workload}"));
    in_parallel(THREADS, 0..WORKLOADS, |number| {
        let (namespace, name) = place(number);
        let mut replicas = of_kind("ReplicaSet", &name, workload::idle(&name)["spec"].take());
        replicas["metadata"]["ownerReferences"] = json!([owner("Deployment", &name)]);
        api::send("POST", &format!("/apis/apps/v1/namespaces/{namespace}/replicasets"), &replicas).unwrap();
        plant_profile(namespace, "Deployment", &name, &["c0"], 200, 14);
    });
    in_parallel(THREADS, 0..PODS, |number| {
        let ((namespace, name), node) = (place(number / (PODS / WORKLOADS)), number % NODES);
        trees[node].add(&Pod::create(namespace, &format!("node-{node}"), &owner("ReplicaSet", &name), 1));
    });
    in_parallel(THREADS, 0..INCIDENTS, |number| {
        let (namespace, name) = place(number % WORKLOADS);
        let manifest = incident::manifest(&format!("death-{number}"), &name);
        api::send("POST", &api::path(namespace, "podincidents"), &manifest).unwrap();
    });
}

fn each_second(proxy: &Proxy, span: Duration) -> Vec<Traffic> {
    let start = Instant::now();
    let at = |second| {
        sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        proxy.traffic()
    };
    (0..=span.as_secs()).map(at).collect()
}
