//! From `kubectl apply` to a monitor's first row, beside a bare pod's first line: on an emptyDir, and on the default claim.

use jiff::Timestamp;
use podmonitor_tests::workload::{IDLE, container, idle, pod};
use podmonitor_tests::{Monitor, TestNamespace, api, eventually_some};
use serde_json::{Value, json};

use crate::figure::Unit::Seconds;
use crate::figure::{Figure, median};

const ROUNDS: usize = 7;

pub fn measure() -> Vec<Figure> {
    // A namespace a round, since the first monitor in one also has to wait for its account and rights.
    let scenes: Vec<_> = (0..ROUNDS).map(|_| TestNamespace::new("startup")).collect();
    for ns in &scenes {
        ns.apply(&idle("web"));
        ns.apply(&idle("db"));
    }
    for ns in &scenes {
        ns.wait_scrapes("web", 0);
        ns.wait_scrapes("db", 0);
    }
    let bare = pod("bare", &[container("app", &format!("echo started; {IDLE}"))]);
    let monitor = Monitor::manifest("web", &json!({"podName": "web"}));
    let round =
        |ns| (until_printed(ns, &bare, "bare", "started"), until_printed(ns, &monitor, "pm-web", " cpu="));
    let (bare, first_row): (Vec<_>, Vec<_>) = scenes.iter().map(round).unzip();
    let (bare, first_row) = (median(bare), median(first_row));
    let on_claim = Monitor::manifest("claim", &json!({"podName": "db", "storage": null}));
    let on_claim = median(scenes.iter().map(|ns| until_printed(ns, &on_claim, "pm-db", " cpu=")));
    vec![
        Seconds.of("first_row_on_claim_seconds", on_claim),
        Seconds.of("first_row_extra_seconds", first_row - bare).at_most(1.0),
        Seconds.of("first_row_seconds", first_row),
        Seconds.of("bare_pod_seconds", bare),
    ]
}

/// By the time that containerd stamps on the line. The log itself can be read only a second or so later.
fn until_printed(ns: &TestNamespace, manifest: &Value, pod: &str, text: &str) -> f64 {
    let log = api::path(&ns.name, &format!("pods/{pod}/log?timestamps=true"));
    let start = Timestamp::now();
    ns.apply(manifest);
    let printed: Timestamp = eventually_some(&format!("{pod} prints {text:?}"), || {
        let log = api::send("GET", &log, &Value::Null).ok()?;
        log.lines().find(|line| line.contains(text))?.split(' ').next()?.parse().ok()
    });
    printed.duration_since(start).as_secs_f64()
}
