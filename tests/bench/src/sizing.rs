//! Ten real programs are sized from one run: by `kubectl pm advise`, and by KRR's and VPA's published rules. Then each
//! result runs as long.

use std::collections::BTreeSet;
use std::path::Path;

use podmonitor_tests::cases::with_volume;
use podmonitor_tests::sizing::{self, containers, killed, mebibytes, of_kind};
use podmonitor_tests::workload::pod_spec;
use podmonitor_tests::{TestNamespace, programs};
use serde_json::{Value, json};

use crate::figure::Unit::{Bytes, Count, Ratio};
use crate::figure::{Figure, MIB, median};
use crate::peers::Prometheus;

/// Each has a limit of 512Mi. These are its replicas, and its request in Mi.
const SERVICES: [(&str, u32, u32); 10] = [
    ("jvm", 1, 512),
    ("node", 1, 512),
    ("go", 2, 384),
    ("gunicorn", 2, 384),
    ("postgres", 1, 384),
    ("redis", 1, 384),
    ("memcached", 1, 384),
    ("reports", 1, 512),
    ("indexer", 1, 384),
    ("export", 1, 512),
];
/// What is allowed for the chance differences between two pods.
const QUERY_NOISE: f64 = 1.15;

fn workload((name, replicas, request): (&str, u32, u32)) -> Value {
    let mut app = programs::service(name);
    app["resources"]["requests"]["memory"] = json!(format!("{request}Mi"));
    let spec = with_volume(json!({"spec": pod_spec(&[app])}), &json!({}))["spec"].take();
    if name == "export" {
        return of_kind("CronJob", name, spec);
    }
    let mut deployment = of_kind("Deployment", name, spec);
    deployment["spec"]["replicas"] = json!(replicas);
    deployment
}

pub fn measure(prometheus: &Path) -> Vec<Figure> {
    let (workloads, prometheus) = (SERVICES.map(workload), Prometheus::start(prometheus));
    let first = sizing::start("sizing", &workloads);
    let time = sizing::wait_for_advice(&first, workloads.len());
    eprintln!("{}", sizing::advise(&first, &["--lower-limits"]));
    // Both take the highest working set × 1.15 from so short a history. VPA keeps the limit's ratio to the request.
    let by_rule = |floor: f64, keeps_ratio: bool| {
        let mut all = workloads.to_vec();
        for (workload, (name, _, request)) in all.iter_mut().zip(SERVICES) {
            // A container that Prometheus never saw keeps what it has.
            if let Some(highest) = prometheus.highest_working_set(&first.name, name, "app") {
                let new = (highest * 1.15 / MIB).max(floor);
                let limit = if keeps_ratio { new * 512.0 / f64::from(request) } else { new };
                for (list, value) in [("requests", new), ("limits", limit)] {
                    containers(workload)[0]["resources"][list]["memory"] =
                        json!(format!("{}Mi", value.ceil()));
                }
            }
        }
        all
    };
    let advised =
        |flags: &[&str]| sizing::kustomized(&first.name, &workloads, &sizing::advise(&first, flags));
    let candidates = [
        ("advise", advised(&["-opatch"])),
        ("advise_lower_limits", advised(&["-opatch", "--lower-limits"])),
        ("krr", by_rule(100.0, false)),
        ("vpa", by_rule(250.0, true)),
    ];
    drop(first);

    let unchanged = sizing::start("unchanged", &[workload(SERVICES[4])]);
    let runs = candidates.map(|(name, sized)| (name, sizing::start("sized", &sized), sized));
    // That it runs as long again is what is measured.
    std::thread::sleep(time / 2);
    for (_, ns, _) in &runs {
        // It fails where the cache is killed, which is counted below.
        let _ = ns.try_kubectl(&[
            "exec",
            "deployment/memcached",
            "--",
            "python3",
            "/opt/services.py",
            "fill_memcached",
        ]);
    }
    std::thread::sleep(time / 2);

    let mut figures = vec![reserved("before", workloads.into())];
    let usual_query = query_millis(&unchanged).unwrap();
    for (name, ns, sized) in runs {
        let is_ours = name.starts_with("advise");
        let at_most = |figure: Figure, target| if is_ours { figure.at_most(target) } else { figure };
        let dead: BTreeSet<_> =
            killed(&ns).iter().map(|it| it.split('/').next().unwrap().to_owned()).collect();
        eprintln!("{name} killed {dead:?}");
        figures.push(at_most(Count.of(&format!("sizing_workloads_killed_{name}"), dead.len() as f64), 0.0));
        figures.push(reserved(name, sized));
        let query = query_millis(&ns)
            .map(|it| Ratio.of(&format!("sizing_query_vs_unchanged_{name}"), it / usual_query));
        assert!(query.is_some() || !is_ours, "PostgreSQL answered no query");
        figures.extend(query.map(|it| at_most(it, QUERY_NOISE)));
    }
    figures
}

fn reserved(name: &str, mut workloads: Vec<Value>) -> Figure {
    let of_one = |(workload, (_, replicas, _)): (&mut Value, (&str, u32, u32))| {
        mebibytes(&containers(workload)[0]["resources"]["requests"]["memory"]) * replicas
    };
    let mebibytes: u32 = workloads.iter_mut().zip(SERVICES).map(of_one).sum();
    Bytes.of(&format!("sizing_reserved_bytes_{name}"), f64::from(mebibytes) * MIB)
}

/// The median, from PostgreSQL's client.
fn query_millis(ns: &TestNamespace) -> Option<f64> {
    let log = ns.kubectl(&["logs", "deployment/postgres"]);
    let times: Vec<f64> =
        log.lines().filter_map(|line| line.strip_prefix("Time: ")?.split(' ').next()?.parse().ok()).collect();
    (!times.is_empty()).then(|| median(times))
}
