//! `kubectl pm advise -A` over 2,000 Deployments, each with two containers and a profile of 14 days. The profiles are
//! simulated, and the Deployments have no pods; the API server that serves them is real.

use std::path::Path;

use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::sizing::{of_kind, oversized, plant_profile};
use podmonitor_tests::workload::{IDLE, pod_spec};
use podmonitor_tests::{Credentials, TestNamespace, api, run};
use serde_json::json;

use crate::figure::Unit::{Bytes, Count, Seconds};
use crate::figure::{Figure, median};

const NAMESPACES: usize = 4;
const WORKLOADS: usize = 2000;
const ROUNDS: usize = 5;

pub fn measure(plugin: &Path, gnu_time: &Path) -> Vec<Figure> {
    let namespaces = [(); NAMESPACES].map(|()| TestNamespace::new("fleet"));
    for number in 0..WORKLOADS {
        let (namespace, name) = (&namespaces[number % NAMESPACES].name, format!("web-{number}"));
        let mut deployment =
            of_kind("Deployment", &name, pod_spec(&[oversized("app", IDLE), oversized("proxy", IDLE)]));
        (deployment["spec"]["replicas"], deployment["spec"]["paused"]) = (json!(0), json!(true));
        api::send("POST", &api::path(namespace, "deployments"), &deployment).unwrap();
        plant_profile(namespace, "Deployment", &name, &["app", "proxy"], 200, 14);
    }
    let (output, plugin) = (tempfile::NamedTempFile::new().unwrap(), plugin.to_str().unwrap());
    let round = |_| {
        let args = [
            "--format=%e %M",
            "--output",
            output.path().to_str().unwrap(),
            plugin,
            "advise",
            "-A",
            "-o",
            "json",
        ];
        assert_eq!(
            run(gnu_time.to_str().unwrap(), &args, "").unwrap().matches(r#""name": "web-"#).count(),
            WORKLOADS
        );
        let figures = std::fs::read_to_string(&output).unwrap();
        figures.split_whitespace().map(|it| it.parse().unwrap()).collect::<Vec<f64>>()
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let proxy = Proxy::start(Credentials::administrator());
    run(plugin, &["advise", "-A", "--kubeconfig", proxy.credentials.path().to_str().unwrap()], "").unwrap();
    vec![
        Seconds.of("advise_seconds_2000_workloads", median(rounds.iter().map(|it| it[0]))).at_most(5.0),
        Bytes
            .of("advise_peak_rss_bytes", median(rounds.iter().map(|it| it[1] * 1024.0)))
            .at_most(150.0 * crate::figure::MIB),
        Count.of("advise_requests", proxy.traffic().requests as f64),
    ]
}
