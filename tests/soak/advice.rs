//! Follow the advice, and nothing dies.

use std::collections::BTreeSet;

use podmonitor_tests::sizing::{self, containers, killed, mebibytes};
use serde_json::{Value, json};

fn throttled(answer: &str) -> Vec<Value> {
    let answer: Value = serde_json::from_str(answer).unwrap();
    let all = answer["workloads"].as_array().unwrap().iter();
    all.filter(|it| it["containers"].to_string().contains("It was throttled"))
        .map(|it| it["name"].clone())
        .collect()
}

#[test]
fn with_the_patches_nothing_dies_and_with_a_third_less_everything_does() {
    let workloads = sizing::workloads();
    let first = sizing::start("sizing", &workloads);
    let time = sizing::wait_for_advice(&first, workloads.len());
    println!("{}", sizing::advise(&first, "text"));
    assert_eq!(throttled(&sizing::advise(&first, "json")), ["throttled"]);
    let advised = sizing::kustomized(&first.name, &workloads, &sizing::advise(&first, "patch"));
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
    assert_eq!(throttled(&sizing::advise(&second, "json")), ["throttled"]);
}
