//! Follow the advice, and nothing dies.

use std::collections::BTreeSet;

use podmonitor_tests::cases::with_volume;
use podmonitor_tests::sizing::{self, containers, killed, mebibytes, of_kind, oversized};
use podmonitor_tests::workload::{self, IDLE};
use podmonitor_tests::{TestNamespace, programs};
use serde_json::{Value, json};

/// Ten, of which the true peaks are known.
fn workloads() -> Vec<Value> {
    let take = |size: u32| format!("dd if=/dev/zero of=/dev/null bs={size}M count=1 || exit 137");
    let hold = |size: u32, seconds: &str| {
        format!("dd if=/dev/zero bs={size}M count=1 | {{ head -c1; sleep {seconds}; }}")
    };
    let app = |script: &str| workload::pod_spec(&[oversized("app", script)]);
    let with = |mut spec: Value, pointer: &str, key: &str, value: Value| {
        spec.pointer_mut(pointer).unwrap()[key] = value;
        spec
    };
    let on_volume =
        |script: &str, volume: Value| with_volume(json!({"spec": app(script)}), &volume)["spec"].take();
    let bursts = "while :; do timeout 1 sh -c 'while :; do :; done'; sleep 2; done";
    let read = "dd of=/scratch/a bs=1M seek=700 count=0; while :; do dd if=/scratch/a of=/dev/null bs=1M; sleep 20; done";
    let sidecar = with(oversized("proxy", &hold(60, "inf")), "", "restartPolicy", json!("Always"));
    let java = app(&format!("{} -XX:MaxRAMPercentage=70 Service 60", programs::JAVA));
    let services = [
        ("steady", app(&hold(80, "inf"))),
        ("hidden-spike", app(&format!("{} & while sleep 47; do {}; done", hold(20, "inf"), take(150)))),
        ("startup-spike", app(&format!("{}; {IDLE}", take(70)))),
        ("throttled", with(app(bursts), "/containers/0/resources/limits", "cpu", json!("50m"))),
        ("cache", on_volume(read, json!({}))),
        (
            "files",
            on_volume(
                &format!("dd if=/dev/zero of=/scratch/a bs=1M count=70; {IDLE}"),
                json!({"medium": "Memory", "sizeLimit": "1Gi"}),
            ),
        ),
        ("sidecar", with(app(&hold(90, "inf")), "", "initContainers", json!([sidecar]))),
        (
            "init",
            with(
                app(IDLE),
                "",
                "initContainers",
                json!([oversized("migrate", &format!("{}; sleep 1", take(100)))]),
            ),
        ),
        ("jvm", with(java, "/containers/0", "image", json!(programs::image()))),
    ];
    let job = of_kind("CronJob", "short-job", app(&hold(150, "8")));
    services.into_iter().map(|(name, spec)| of_kind("Deployment", name, spec)).chain([job]).collect()
}

/// With a margin so narrow that a wrong peak would show.
fn advise(ns: &TestNamespace, format: &str) -> String {
    sizing::advise(ns, &["--lower-limits", "--memory-margin=15%", "-o", format])
}

fn throttled(answer: &str) -> Vec<Value> {
    let answer: Value = serde_json::from_str(answer).unwrap();
    let all = answer["workloads"].as_array().unwrap().iter();
    all.filter(|it| it["containers"].to_string().contains("It was throttled"))
        .map(|it| it["name"].clone())
        .collect()
}

#[test]
fn with_the_patches_nothing_dies_and_with_a_third_less_everything_does() {
    let workloads = workloads();
    let first = sizing::start("sizing", &workloads);
    let time = sizing::wait_for_advice(&first, workloads.len());
    println!("{}", advise(&first, "text"));
    assert_eq!(throttled(&advise(&first, "json")), ["throttled"]);
    let advised = sizing::kustomized(&first.name, &workloads, &advise(&first, "patch"));
    drop(first);

    // If a limit divided by 1.3 is too little, then it is within 1.3 times the least that works.
    let (mut tighter, mut must_die) = (advised.clone(), BTreeSet::new());
    tighter.retain(|it| it["metadata"]["name"] != "jvm" && it["metadata"]["name"] != "cache");
    for workload in &mut tighter {
        let name = workload["metadata"]["name"].as_str().unwrap().to_owned();
        for container in containers(workload) {
            let limit = mebibytes(&container["resources"]["limits"]["memory"]);
            if limit > 16 {
                for list in ["requests", "limits"] {
                    container["resources"][list]["memory"] = json!(format!("{}Ki", limit * 10_240 / 13));
                }
                must_die.insert(format!("{name}/{}", container["name"].as_str().unwrap()));
            }
        }
    }
    assert_eq!(must_die.len(), 8, "{must_die:?}");
    let (second, tight) = (sizing::start("advised", &advised), sizing::start("tighter", &tighter));
    let again = sizing::wait_for_advice(&second, workloads.len());
    // That it runs as long again is what is tested.
    std::thread::sleep(time.saturating_sub(again));
    assert_eq!((killed(&second), killed(&tight)), (BTreeSet::new(), must_die));
    assert_eq!(throttled(&advise(&second, "json")), ["throttled"]);
}
