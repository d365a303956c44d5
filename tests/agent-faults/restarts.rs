//! The DaemonSet's agent is removed, replaced, frozen and killed while monitors record.

use std::time::Duration;

use podmonitor_tests::runtime::{agent_pod, signal};
use podmonitor_tests::{
    Finally, Monitor, TestNamespace, assert_has, eventually, eventually_within, workload,
};
use serde_json::json;

use crate::daemon_set::{remove_agent, wait_for_agent};

/// Without an agent, a monitor is all that it was before there was one.
fn assert_records_without_agent(ns: &TestNamespace, monitor: &Monitor<'_>) {
    assert_has!(monitor.wait_condition("KernelReadings", "NoAgent"), "node node has no agent");
    monitor.wait_state("Recording");
    monitor.wait_samples(1);
    let recording = monitor.recording();
    recording.assert_matches_served(&ns.served("web"));
    assert_eq!(recording.of_type("KernelGap").len(), 0);
    assert!(!monitor.sh("ls /data").contains("kernel"));
}

#[test]
fn whatever_stops_the_agent_or_the_collector_each_row_is_written_once_and_each_hole_is_a_gap() {
    let (ns, late_ns) = (TestNamespace::new("agent-restarts"), TestNamespace::new("no-agent"));
    ns.apply(&workload::once("job", workload::WAIT_FOR_GO));
    let job = ns.monitor("job", &json!({"podName": "job"}));
    let monitor = ns.recorded(json!({}));
    monitor.wait_kernel_row("app");
    monitor.wait_samples(1);
    eventually("the job has a row", || !job.kernel_log().rows.is_empty());

    let removed = remove_agent();
    // The agent writes its profiles when it is told to stop, though none was due yet.
    let profile = || ns.get("usageprofiles/pod-web")["spec"].take();
    let before = profile();
    assert_eq!(before["containers"][0]["name"], "app");
    ns.go("job");
    let late = late_ns.recorded(json!({}));
    assert_records_without_agent(&late_ns, &late);
    job.wait_condition("Finished", "PodSucceeded");
    drop(removed);
    wait_for_agent(0);
    monitor.wait_kernel_row("app");
    let ending = job.recording();
    assert_eq!(
        ending.of_type("KernelGap").iter().map(|gap| &gap["reason"]).collect::<Vec<_>>(),
        ["NotReceived"]
    );

    let agent = agent_pod();
    let frozen = Finally(|| signal(&agent, "SIGCONT"));
    signal(&agent, "SIGSTOP");
    monitor.wait_samples(5);
    drop(frozen);
    monitor.wait_kernel_row("app");

    // The agent's ring has what the collector misses meanwhile, so this leaves no hole.
    signal(&monitor.pod(), "SIGKILL");
    eventually("the collector runs again", || {
        let status = &monitor.pod()["status"]["containerStatuses"][0];
        status["restartCount"] == 1 && status["state"]["running"].is_object()
    });
    monitor.wait_kernel_row("app");

    signal(&agent, "SIGKILL");
    wait_for_agent(1);
    monitor.wait_kernel_row("app");

    for container in ["app", "proxy"] {
        assert_eq!(monitor.kernel_gaps(container), ["AgentRestarted", "AgentStalled", "AgentRestarted"]);
    }
    monitor.wait_condition("KernelReadings", "Streaming");
    let recording = monitor.recording();
    recording.assert_holes_have_gaps();
    assert_only_served_rows(&ns, &recording.rows);
    eventually("a later agent has added to the profile", || {
        profile()["writes"].as_u64() > before["writes"].as_u64()
    });
    assert_eq!(profile()["containers"][0]["firstSeen"], before["containers"][0]["firstSeen"]);
    // It has found the agent by itself.
    late.wait_condition("KernelReadings", "Streaming");
    late.recording().assert_matches_served(&late_ns.served("web"));
}

/// The killed collector may have been served one sample, of two rows, that it did not live to write.
fn assert_only_served_rows(ns: &TestNamespace, rows: &[String]) {
    let mut served = podmonitor_tests::Recording::rows_served(&ns.served("web"));
    served.retain(|row| Some(row) <= rows.last());
    let all = served.len();
    served.retain(|row| rows.contains(row));
    assert!(rows == served && all <= rows.len() + 2, "{rows:#?} of {all}");
}

#[test]
fn a_new_peak_is_in_the_profile_long_before_its_first_scheduled_write() {
    let ns = TestNamespace::new("new-peak");
    let spike = "dd if=/dev/zero of=/dev/null bs=40M count=1";
    ns.apply(&workload::once("web", &format!("{}; {spike}; {}", workload::WAIT_FOR_GO, workload::IDLE)));
    ns.wait_phase("web", "Running");
    ns.go("web");
    // The schedule's first write comes after 65 s.
    eventually_within(Duration::from_secs(30), "the profile has the peak", || {
        let profile = ns.get("usageprofiles/pod-web");
        let days = profile["spec"]["containers"][0]["days"].as_array()?;
        days.iter().any(|day| day["peak"].as_u64() >= Some(40 << 20)).then_some(())
    });
}
