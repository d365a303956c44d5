//! Python and Node grow from half of their limit to twice it, with and without the annotation.

use std::time::Duration;

use podmonitor_api::agent::CEILING_ANNOTATION;
use podmonitor_tests::sizing::mebibytes;
use podmonitor_tests::{Node, TestNamespace, cases, eventually_within, programs};
use serde_json::{Value, json};

use crate::figure::Figure;
use crate::figure::Unit::{Count, Ratio};

const LIMIT_MI: u32 = 200;

fn pod(name: &str, script: &str, is_annotated: bool) -> Value {
    let mut pod = cases::with_volume(cases::once(name, script), &json!({}));
    let (app, memory) = (&mut pod["spec"]["containers"][0], json!({"memory": format!("{LIMIT_MI}Mi")}));
    (app["image"], app["resources"]) =
        (json!(programs::image()), json!({"requests": memory, "limits": memory}));
    if is_annotated {
        pod["metadata"]["annotations"] = json!({CEILING_ANNOTATION: format!("{}Mi", 4 * LIMIT_MI)});
    }
    pod
}

/// Each begins a second after the one before, once all have started.
fn grower(number: u32, percent_a_second: u32, is_annotated: bool) -> Value {
    let program = ["python3 /opt/grow.py", "node /opt/grow.js"][number as usize % 2];
    let script = format!(
        "exec {program} {} {} {} {}",
        LIMIT_MI / 2,
        20 + number,
        LIMIT_MI * percent_a_second / 100,
        2 * LIMIT_MI
    );
    pod(&format!("{}-{number}", if is_annotated { "rescued" } else { "twin" }), &script, is_annotated)
}

/// Until all have ended.
fn run(pods: impl Iterator<Item = Value>) -> (TestNamespace, Vec<Value>) {
    let ns = TestNamespace::new("rescue");
    pods.for_each(|pod| ns.start_on(Node::V1, pod));
    let ended = eventually_within(Duration::from_mins(10), "all have ended", || {
        std::thread::sleep(Duration::from_secs(2));
        Some(ns.list("pods")).filter(|all| {
            all.iter().all(|pod| ["Succeeded", "Failed"].map(Value::from).contains(&pod["status"]["phase"]))
        })
    });
    (ns, ended)
}

fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap()
}

fn killed(pods: &[Value], prefix: &str) -> f64 {
    pods.iter().filter(|pod| name(pod).starts_with(prefix) && pod["status"]["phase"] == "Failed").count()
        as f64
}

pub fn measure() -> Vec<Figure> {
    let (ns, grown) = run((0..20).flat_map(|number| {
        [true, false].map(|is_annotated| grower(number, 10 - number / 4 * 2, is_annotated))
    }));
    let over_peak = grown.iter().filter(|pod| pod["status"]["phase"] == "Succeeded").map(|pod| {
        let peak: f64 = ns.kubectl(&["logs", name(pod)]).split_whitespace().next().unwrap().parse().unwrap();
        f64::from(mebibytes(&pod["spec"]["containers"][0]["resources"]["limits"]["memory"])) / peak
    });
    let limit_vs_peak = over_peak.reduce(f64::max).expect("none survived");

    let steady = format!("exec python3 /opt/grow.py 20 5 100 {}", LIMIT_MI * 77 / 100);
    let cached = "dd of=/scratch/a bs=1M seek=300 count=0; for n in 1 2 3; do cat /scratch/a >/dev/null; sleep 3; done";
    let (_ns, healthy) =
        run((0..20).map(|number| pod(&format!("healthy-{number}"), [&*steady, cached][number % 2], true)));
    assert!(killed(&healthy, "") < 1.0, "a healthy pod failed");
    let needless = healthy.iter().filter(|pod| pod["metadata"]["generation"] != 1).count();

    let is_survived = |percent: &u32| {
        let killed = killed(&run((0..10).map(|number| grower(number * 3, *percent, true))).1, "");
        eprintln!("At {percent}% of the limit a second, {killed} of 10 were killed");
        killed <= 1.0
    };
    let fastest = [10, 20, 40, 80, 160].into_iter().take_while(is_survived).last().unwrap_or(0);
    vec![
        Count.of("rescue_killed", killed(&grown, "rescued")).at_most(0.0),
        Count.of("rescue_twins_killed", killed(&grown, "twin")),
        Ratio.of("rescue_fastest_growth", f64::from(fastest) / 100.0),
        Count.of("rescue_needless", needless as f64).at_most(0.0),
        Ratio.of("rescue_limit_vs_peak", limit_vs_peak).at_most(1.5),
    ]
}
