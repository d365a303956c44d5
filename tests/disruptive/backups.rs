//! Backups of a full recording, and an S3 server that stops.

use std::fmt::Write;

use jiff::Timestamp;
use podmonitor_tests::s3::{self, keys, schedule, secret};
use podmonitor_tests::{Finally, TestNamespace, api, assert_has, cluster, eventually, eventually_within};
use serde_json::json;

/// Seven closed files of 16 MiB, with readings as hard to compress as real ones. Gives their rows.
fn fill(data: &std::path::Path) -> usize {
    let (mut rng, mut rows) = (fastrand::Rng::with_seed(1), 0);
    for day in 1..=7 {
        let mut file =
            "timestamp,namespace,pod,container,cpu_millicores,memory_bytes,window_seconds\n".to_owned();
        while file.len() < (16 << 20) - 100 {
            let time = Timestamp::from_second(1_600_000_000 + 15 * i64::try_from(rows).unwrap()).unwrap();
            writeln!(
                file,
                "{time},shop,web,app,{}.{},{},15",
                rng.u8(..),
                rng.u32(100_000..999_999),
                4096 * rng.u32(..99_999)
            )
            .unwrap();
            rows += 1;
        }
        std::fs::write(data.join(format!("usage-2020010{day}T000000Z.log")), file).unwrap();
    }
    rows
}

#[test]
fn a_full_recording_is_backed_up_within_the_limits_even_after_a_kill_in_mid_upload() {
    let ns = TestNamespace::new("full-backup");
    secret(&ns, "s3", &json!({}));
    let monitor = ns.recorded(json!({"backups": [schedule("s", "0 0 29 2 *", "s3")]}));
    let uid = monitor.pod_uid();
    let volume =
        format!("root/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir/data", uid.as_str().unwrap());
    let rows = fill(&api::cluster_dir().join(volume));
    // It fires once, so what follows the kill is the making up of a missed run.
    let firing = Timestamp::now() + jiff::SignedDuration::from_secs(5);
    monitor
        .set(&json!({"backups": [schedule("s", &firing.strftime("%-S %-M %-H * * *").to_string(), "s3")]}));
    let folder = format!("test/{}", ns.name);
    eventually("the upload is under way", || keys(&folder).iter().any(|key| key.contains("usage-")));
    let abandoned = keys(&folder).remove(0);
    let process = cluster(&["node", "pgrep", "-f", &format!("^/pm-collector .*--namespace={}", ns.name)]);
    cluster(&["node", "sh", "-c", &format!("kill -KILL {process}")]);
    eventually("it is back", || monitor.collector_restarts() == 1 && monitor.samples() > 0);
    let gaps = monitor.logs().matches("Gap").count();

    let timeout = std::time::Duration::from_mins(5);
    eventually_within(timeout, "it is backed up", || {
        monitor.status()["lastBackupTimes"]["s"].as_str().map(drop)
    });
    assert_eq!((monitor.collector_restarts(), monitor.logs().matches("Gap").count()), (json!(1), gaps));
    assert!(!keys(&folder).contains(&abandoned));
    let listing = s3::plugin(&["backups", "web", "-n", &ns.name, "--verify"]).unwrap();
    let cells: Vec<_> = listing.lines().nth(1).unwrap().split_whitespace().collect();
    assert!(cells[1] == "Verified" && (rows..rows + 200).contains(&cells[2].parse().unwrap()), "{listing}");
    monitor.set(&json!({"backups": null}));
}

#[test]
fn a_server_that_is_down_or_hangs_is_reported_and_the_recording_goes_on() {
    let ns = TestNamespace::new("s3-down");
    secret(&ns, "s3", &json!({}));
    let monitor = ns.recorded(json!({"backups": [schedule("s", "*/4 * * * * *", "s3")]}));
    for (stop, start, cause) in [
        (&["signal", "s3", "STOP"][..], &["signal", "s3", "CONT"][..], "timed out"),
        (&["hold", "s3"], &["release", "s3"], "Connection refused"),
    ] {
        monitor.wait_condition("BackedUp", "BackedUp");
        let _stopped = Finally(|| drop(cluster(start)));
        cluster(stop);
        eventually("it says why", || monitor.wait_condition("BackedUp", "BackupFailed").contains(cause));
    }
    monitor.wait_condition("BackedUp", "BackedUp");
    monitor.recording().assert_matches_served(&ns.served("web"));
    assert_has!(s3::plugin(&["backups", "web", "-n", &ns.name]).unwrap(), "Stored");
}
