//! A monitor's settings bind `kernel.log` as they bind `usage.log`.

use jiff::{SignedDuration, Timestamp};
use podmonitor_tests::{Monitor, TestNamespace, eventually, workload};
use serde_json::{Value, json};

const SECOND: SignedDuration = SignedDuration::from_secs(1);

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn last_change(monitor: &Monitor<'_>) -> Timestamp {
    time(&monitor.recording().of_type("SettingsChanged").last().unwrap()["time"])
}

/// The rows go up to the moment at which the monitor stopped, and no further. The time of that is cut to whole seconds.
#[track_caller]
fn assert_ends_at(monitor: &Monitor<'_>, stop: Timestamp) {
    let last = monitor.kernel_log().rows.last().unwrap().time;
    assert!(
        stop - 3 * SECOND < last && last < stop + SECOND,
        "the last row is of {last}, and it stopped at {stop}"
    );
}

#[test]
fn a_late_monitor_starts_at_the_pods_start_and_keeps_to_containers_suspend_and_duration() {
    let ns = TestNamespace::new("kernel-settings");
    ns.apply(&workload::pair("web"));
    ns.wait_scrapes("web", 3);
    let monitor = ns.monitor("web", &json!({"podName": "web", "containers": ["app"]}));
    monitor.wait_condition("KernelReadings", "Streaming");
    let started =
        time(&ns.get("pods/web")["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]);
    let first = monitor.kernel_log().rows.remove(0);
    assert!(first.window.is_some() && first.time < started + 3 * SECOND, "{first:?}, started at {started}");

    // The next batch is not due for 5 s, so these rows are there only if the stream is drained.
    monitor.wait_kernel_row("app");
    monitor.wait_samples(2);
    monitor.set(&json!({"suspend": true}));
    monitor.wait_state("Suspended");
    let suspended = last_change(&monitor);
    assert_ends_at(&monitor, suspended);
    ns.wait_scrapes("web", 3);
    monitor.set(&json!({"suspend": false}));
    monitor.wait_kernel_row("app");
    let resumed = last_change(&monitor);

    let age = Timestamp::now().duration_since(time(&monitor.status()["startTime"])).as_secs();
    monitor.set(&json!({"duration": format!("{}s", age + 4)}));
    monitor.wait_condition("Finished", "DurationReached");
    ns.wait_scrapes("web", 3);
    assert_ends_at(&monitor, last_change(&monitor));
    let log = monitor.kernel_log();
    assert!(
        log.rows
            .iter()
            .all(|row| row.container == "app" && (row.time < suspended + SECOND || row.time >= resumed))
    );
    assert_eq!((log.holes("app").len(), monitor.recording().of_type("KernelGap").len()), (1, 0));
}

#[test]
fn a_monitor_is_finished_only_once_it_has_the_last_row() {
    let ns = TestNamespace::new("drain");
    for pod in ["ends", "deleted"] {
        ns.apply(&workload::once(pod, workload::WAIT_FOR_GO));
    }
    let [ends, deleted] = ["ends", "deleted"].map(|pod| ns.monitor(pod, &json!({"podName": pod})));
    for monitor in [&ends, &deleted] {
        monitor.wait_condition("KernelReadings", "Streaming");
        eventually("it has a row", || !monitor.kernel_log().rows.is_empty());
    }
    ns.go("ends");
    ends.wait_condition("Finished", "PodSucceeded");
    assert!(ends.kernel_log().rows.last().unwrap().is_last);
    ns.delete("pods/deleted");
    deleted.wait_state("WaitingForPod");
    assert!(deleted.kernel_log().rows.last().unwrap().is_last);
    assert_eq!([ends, deleted].map(|monitor| monitor.kernel_gaps("app").len()), [0, 0]);
}
