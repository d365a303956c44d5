//! Every field of the spec has its effect, on the running collector where it can.

use jiff::Timestamp;
use podmonitor_tests::{TestNamespace, assert_has, eventually};
use serde_json::{Value, json};

fn spacings(times: &[Timestamp]) -> Vec<i64> {
    times.windows(2).map(|pair| pair[1].as_second() - pair[0].as_second()).collect()
}

#[test]
fn format_containers_and_suspension_change_live() {
    let ns = TestNamespace::new("live");
    let monitor = ns.recorded(json!({}));
    let pod = monitor.pod_uid();

    monitor.set(&json!({"output": {"logFormat": "CSV"}, "containers": ["proxy", "typo"]}));
    monitor.wait_log("\ntimestamp,namespace,pod,container,");
    eventually("the typo is named", || {
        monitor.wait_state("Recording").contains("no container typo, only app, proxy")
    });
    monitor.wait_samples(2);
    assert!(!monitor.logs().contains(",web,app,"));

    monitor.set(&json!({"suspend": true, "output": {"logFormat": "JSON"}}));
    monitor.wait_state("Suspended");
    let rows = monitor.recording().rows;
    ns.wait_scrapes("web", 3);
    assert_eq!(monitor.recording().rows, rows);
    monitor.set(&json!({"suspend": false}));
    monitor.wait_samples(2);
    let last: Value =
        serde_json::from_str(monitor.logs().lines().rfind(|line| line.contains("cpu_")).unwrap()).unwrap();
    assert_eq!(last["container"], "proxy");

    let recording = monitor.recording();
    let suspensions: Vec<_> =
        recording.of_type("SettingsChanged").iter().map(|event| &event["suspend"]).collect();
    assert_eq!(suspensions, [true, false]);
    let paused = rows.last().unwrap()[..20].to_owned();
    assert!(recording.of_type("Gap").iter().all(|gap| gap["from"] != paused), "{:?}", recording.events);
    assert_eq!((monitor.pod_uid(), monitor.collector_restarts()), (pod, json!(0)));
}

#[test]
fn an_interval_thins_the_samples_and_a_short_one_is_explained() {
    let ns = TestNamespace::new("interval");
    let monitor = ns.recorded(json!({"interval": "8s"}));
    monitor.wait_samples(3);
    let recording = monitor.recording();
    let spacings = spacings(&recording.times());
    assert!(spacings.iter().all(|seconds| (4..=12).contains(seconds)), "{spacings:?}");
    assert_eq!(recording.gap_reasons(), [""; 0]);

    monitor.set(&json!({"interval": "1s"}));
    monitor.wait_log("the API publishes every 2s, so interval 1s gives nothing more");
}

#[test]
fn a_schedule_samples_when_it_fires_in_its_time_zone() {
    let ns = TestNamespace::new("schedule");
    // These two hours in Taipei are never these two in UTC.
    let hour = Timestamp::now().in_tz("Asia/Taipei").unwrap().hour();
    let schedule = format!("*/10 * {hour},{} * * *", (hour + 1) % 24);
    let monitor = ns.recorded(json!({"schedule": schedule, "timeZone": "Asia/Taipei"}));
    monitor.wait_samples(3);
    let recording = monitor.recording();
    let spacings = spacings(&recording.times()[1..]);
    assert!(spacings.iter().all(|seconds| (6..=14).contains(seconds)), "{spacings:?}");
    assert_eq!(recording.gap_reasons(), [""; 0]);
}

#[test]
fn a_duration_is_counted_across_restarts_and_can_be_extended() {
    let ns = TestNamespace::new("duration");
    let monitor = ns.recorded(json!({"duration": "20s", "storage": {"size": "1Gi"}}));
    let start = monitor.status()["startTime"].clone();
    ns.delete_and_wait("pods/pm-web");
    assert_has!(monitor.wait_state("Finished"), "spec.duration");
    let times = monitor.recording().times();
    assert_eq!((json!(times[0]), &monitor.status()["startTime"]), (start.clone(), &start));
    assert!(spacings(&times).iter().sum::<i64>() <= 20, "{times:?}");

    monitor.set(&json!({"duration": "1d"}));
    monitor.wait_state("Recording");
}

#[test]
fn files_rotate_and_the_oldest_is_dropped_with_an_event() {
    let ns = TestNamespace::new("rotation");
    let monitor = ns.recorded(json!({}));
    monitor.set(&json!({"output": {"maxFileSize": "1Ki", "maxFiles": 2}}));
    monitor.wait_log("FileDropped  file=usage-");
    let recording = monitor.recording();
    let usage: Vec<_> = recording.files.iter().filter(|file| file.starts_with("usage")).collect();
    assert_eq!(usage, [&recording.times()[0].strftime("usage-%Y%m%dT%H%M%SZ.log").to_string(), "usage.log"]);
    monitor.wait_condition("UpToDate", "UpToDate");
}

#[test]
fn a_change_that_needs_a_new_pod_waits_on_an_empty_dir_and_not_on_a_claim() {
    let ns = TestNamespace::new("restart");
    let kept = ns.recorded(json!({}));
    let replaced = ns.monitor("claim", &json!({"podName": "web", "storage": {"size": "1Gi"}}));
    replaced.wait_state("Recording");
    let pods = [kept.pod_uid(), replaced.pod_uid()];
    let toleration = json!({"key": "tools", "operator": "Exists"});
    let change =
        json!({"collector": {"resources": {"limits": {"memory": "48Mi"}}, "tolerations": [toleration]}});
    kept.set(&change);
    replaced.set(&change);

    replaced.wait_new_collector(&pods[1]);
    let spec = &replaced.pod()["spec"];
    assert_eq!(spec["containers"][0]["resources"]["limits"]["memory"], "48Mi");
    assert_eq!(spec["tolerations"][0], toleration);
    assert_has!(ns.wait_event("SuccessfulDelete"), "spec.collector changed");
    assert_has!(kept.wait_condition("UpToDate", "RestartRequired"), "kubectl delete pod pm-web");
    kept.wait_state("Recording");
    assert_eq!(kept.pod_uid(), pods[0]);
}
