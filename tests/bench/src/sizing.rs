//! Ten workloads are sized by `kubectl pm advise` and by KRR's published rule, from one run. Then each result runs as long.

use std::collections::BTreeSet;
use std::path::Path;

use podmonitor_tests::sizing::{self, containers, killed, mebibytes};
use serde_json::{Value, json};

use crate::figure::Unit::{Bytes, Count};
use crate::figure::{Figure, MIB};
use crate::peers::Prometheus;

/// KRR's default for the least memory that it advises.
const KRR_FLOOR_MEBIBYTES: f64 = 100.0;

pub fn measure(prometheus: &Path) -> Vec<Figure> {
    let (workloads, prometheus) = (sizing::workloads(), Prometheus::start(prometheus));
    let first = sizing::start("sizing", &workloads);
    let time = sizing::wait_for_advice(&first, workloads.len());
    let by_rule = |floor: f64| {
        let mut all = workloads.clone();
        for workload in &mut all {
            let name = workload["metadata"]["name"].as_str().unwrap().to_owned();
            for container in containers(workload) {
                // A container that Prometheus never saw keeps what it has.
                let Some(highest) =
                    prometheus.highest_working_set(&first.name, &name, container["name"].as_str().unwrap())
                else {
                    continue;
                };
                let quantity = json!(format!("{}Mi", (highest * 1.15 / MIB).ceil().max(floor)));
                (container["resources"]["requests"]["memory"], container["resources"]["limits"]["memory"]) =
                    (quantity.clone(), quantity);
            }
        }
        all
    };
    let advised = sizing::kustomized(&first.name, &workloads, &sizing::advise(&first, "patch"));
    let candidates =
        [("advise", advised), ("krr", by_rule(16.0)), ("krr_with_floor", by_rule(KRR_FLOOR_MEBIBYTES))];
    drop(first);

    let runs = candidates.map(|(name, sized)| (name, sizing::start("sized", &sized), sized));
    std::thread::sleep(time);
    let figures = runs.into_iter().flat_map(|(name, ns, mut sized)| {
        let dead: BTreeSet<_> =
            killed(&ns).iter().map(|it| it.split('/').next().unwrap().to_owned()).collect();
        eprintln!("{name} killed {dead:?}");
        let count = Count.of(&format!("sizing_workloads_killed_{name}"), dead.len() as f64);
        let reserved = sized.iter_mut().map(reserved_mebibytes).sum::<u32>();
        [
            if name == "advise" { count.at_most(0.0) } else { count },
            Bytes.of(&format!("sizing_reserved_bytes_{name}"), f64::from(reserved) * MIB),
        ]
    });
    figures.collect()
}

/// As the scheduler counts one pod: all that runs side by side, or its init container if that is more.
fn reserved_mebibytes(workload: &mut Value) -> u32 {
    let (init, running): (Vec<_>, Vec<_>) =
        containers(workload).into_iter().partition(|it| it["name"] == "migrate");
    let sum = |all: Vec<&mut Value>| {
        all.iter().map(|it| mebibytes(&it["resources"]["requests"]["memory"])).sum::<u32>()
    };
    sum(init).max(sum(running))
}
