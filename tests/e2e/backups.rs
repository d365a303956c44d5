//! Backups, against a real S3 server with authentication on.

use podmonitor_tests::s3::{self, exported_rows, keys, schedule, secret};
use podmonitor_tests::workload::{WAIT_FOR_GO, container};
use podmonitor_tests::{
    Monitor, Recording, TestNamespace, api, assert_has, cluster, eventually, eventually_some, workload,
};
use serde_json::{Value, json};

const OFTEN: &str = "*/4 * * * * *";

fn never() -> String {
    // Half a year away, whenever the test runs.
    format!("0 0 1 {} *", (jiff::Zoned::now().month() + 5) % 12 + 1)
}

fn with_secret(topic: &str) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    secret(&ns, "s3", &json!({}));
    ns
}

fn folder(ns: &TestNamespace) -> String {
    format!("test/{}/web", ns.name)
}

fn url(ns: &TestNamespace) -> String {
    format!("s3://recordings/{}", folder(ns))
}

/// The folders that have a manifest.
fn finished(prefix: &str) -> Vec<String> {
    keys(prefix).iter().filter_map(|key| Some(key.strip_suffix("/manifest.json")?.to_owned())).collect()
}

/// The kubelet refreshes a pod's Secrets once a minute, and whenever the pod changes.
fn refresh(ns: &TestNamespace) {
    ns.patch(
        "pods/pm-web",
        &json!({"metadata": {"annotations": {"refresh": fastrand::u32(..).to_string()}}}),
    );
}

#[test]
fn after_the_monitor_is_deleted_the_export_equals_the_log_to_the_last_row() {
    let ns = with_secret("last-backup");
    ns.apply(&workload::pair("web"));
    ns.kubectl(&["apply", "-f", "samples/backup.yaml"]);
    let monitor = Monitor::existing(&ns, "web");
    monitor.wait_state("Recording");
    assert_has!(monitor.wait_condition("BackedUp", "NotYet"), "nightly");
    let log = std::thread::scope(|scope| {
        let follower = scope.spawn(|| ns.kubectl(&["logs", "-f", "pm-web"]));
        monitor.wait_samples(4);
        ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);
        follower.join().unwrap()
    });
    let url = format!("s3://recordings/pods/{}/web", ns.name);
    let rows = exported_rows(&url);
    let logged: Vec<_> = log.lines().filter(|line| line.contains("  cpu=")).map(|line| &line[..20]).collect();
    assert_eq!(rows.iter().map(|row| &row[..20]).collect::<Vec<_>>(), logged);
    assert_eq!(rows, Recording::rows_served(&ns.served("web"))[..rows.len()]);
    assert_has!(ns.wait_event("BackupSucceeded"), format!("holds {} rows", rows.len()));
    assert_has!(s3::plugin(&["report", "--from", &url]).unwrap(), "proxy");
}

#[test]
fn retention_prunes_its_own_and_spares_a_lost_recordings_only_copy() {
    let ns = with_secret("retention");
    let mut often = schedule("often", OFTEN, "s3");
    often["retention"] = json!("6s");
    let monitor = ns.recorded(json!({"backups": [often]}));
    monitor.wait_condition("BackedUp", "BackedUp");
    assert!(monitor.status()["lastBackupTimes"]["often"].is_string());
    let lost = format!("{}/{}/often", folder(&ns), monitor.status()["recordingID"].as_str().unwrap());
    let strangers = [format!("{lost}/20200101T000000Z/notes.txt"), format!("{lost}/README")];
    let unfinished = format!("{lost}/20200101T000000Z/usage.log.gz");
    for key in strangers.iter().chain([&unfinished]) {
        s3::request("PUT", &format!("recordings/{key}"), &["--data", "x"]);
    }
    let first = finished(&lost).remove(0);
    eventually("the first backup expires", || {
        !keys(&lost).iter().any(|key| key.starts_with(&first) || *key == unfinished)
    });
    assert!(strangers.iter().all(|key| keys(&lost).contains(key)));

    let (pod, old_rows) = (monitor.pod_uid(), monitor.recording().rows);
    ns.delete_and_wait("pods/pm-web");
    let kept = keys(&lost);
    monitor.wait_new_collector(&pod);
    let fresh = format!("{}/{}", folder(&ns), monitor.status()["recordingID"].as_str().unwrap());
    let first = eventually_some("the new recording is backed up", || finished(&fresh).first().cloned());
    eventually("it prunes too", || !finished(&fresh).contains(&first));
    assert_eq!(keys(&lost), kept);

    // Removing the schedule is live, and leaves its backups.
    monitor.set(&json!({"backups": null}));
    eventually("the status forgets it", || !monitor.status().to_string().contains("Back"));
    let copy = tempfile::tempdir().unwrap();
    s3::plugin(&["export", "--from", &url(&ns), "-o", copy.path().to_str().unwrap()]).unwrap();
    let joined = Recording::in_folder(copy.path());
    assert!(joined.rows.starts_with(&old_rows) && joined.of_type("RecordingStarted").len() == 2);
}

#[test]
fn each_fault_of_the_secret_or_bucket_is_named_and_the_recording_goes_on() {
    let ns = TestNamespace::new("bad-keys");
    let monitor = ns.recorded(json!({"backups": [schedule("often", OFTEN, "s3")]}));
    let wait_failure = |cause: &str| {
        eventually(&format!("BackedUp says {cause}"), || {
            monitor.wait_condition("BackedUp", "BackupFailed").contains(cause)
        });
    };
    wait_failure("the Secret s3 is missing, or has no AWS_ACCESS_KEY_ID");
    assert_has!(ns.wait_event("BackupFailed"), "Backup often: the Secret s3");
    for (changes, cause) in [
        (json!({"AWS_SECRET_ACCESS_KEY": "wrong-secret", "unrelated": "private"}), "SignatureDoesNotMatch"),
        (json!({"AWS_ACCESS_KEY_ID": "wrong-key-id"}), "InvalidAccessKeyId"),
        (json!({"AWS_ENDPOINT_URL": "http://10.244.0.1:9"}), "Connection refused"),
    ] {
        secret(&ns, "s3", &changes);
        refresh(&ns);
        wait_failure(cause);
        assert_eq!(monitor.sh("ls /run/podmonitor/secrets/s3").lines().count(), 3);
    }
    secret(&ns, "s3", &json!({}));
    refresh(&ns);
    monitor.wait_condition("BackedUp", "BackedUp");

    let mut elsewhere = schedule("often", OFTEN, "s3");
    elsewhere["backupURL"] = json!("s3://no-such-bucket");
    monitor.set(&json!({"backups": [elsewhere, schedule("other", OFTEN, "other")]}));
    wait_failure("bucket");
    wait_failure("other: this pod does not mount the Secret other");
    assert_has!(monitor.wait_condition("UpToDate", "RestartRequired"), "names a Secret");

    monitor.recording().assert_matches_served(&ns.served("web"));
    assert!(!exported_rows(&url(&ns)).is_empty());
    let told = format!("{}{}{:?}", monitor.logs(), monitor.status(), ns.list("events"));
    assert!(
        ["wrong-secret", "wrong-key-id", "local-backup"].iter().all(|secret| !told.contains(secret)),
        "{told}"
    );
}

#[test]
fn a_finished_recording_is_backed_up_once_and_a_flipped_byte_is_found() {
    let ns = with_secret("flipped");
    let mut pod = workload::pod("web", &[container("app", WAIT_FOR_GO)]);
    pod["spec"]["restartPolicy"] = json!("Never");
    ns.apply(&pod);
    let monitor =
        ns.monitor("web", &json!({"podName": "web", "backups": [schedule("rare", &never(), "s3")]}));
    monitor.wait_state("Recording");
    let _ = ns.try_kubectl(&["exec", "web", "--", "touch", "/tmp/go"]);
    monitor.wait_condition("BackedUp", "BackedUp");
    eventually("the backup is the recording", || exported_rows(&url(&ns)) == monitor.recording().rows);
    let list = ["backups", "web", "-n", &ns.name, "--verify"];
    assert_has!(s3::plugin(&list).unwrap(), "Verified");

    let wait_run = || {
        let before = monitor.status()["lastBackupTimes"].take();
        eventually("it runs again", || monitor.status()["lastBackupTimes"] != before);
    };
    monitor.set(&json!({"backups": [schedule("rare", OFTEN, "s3")]}));
    wait_run();
    let backups = finished(&folder(&ns));
    wait_run();
    assert_eq!(finished(&folder(&ns)), backups);

    let (object, file) = (
        format!("recordings/{}/usage.log.gz", backups.last().unwrap()),
        tempfile::NamedTempFile::new().unwrap(),
    );
    s3::request("GET", &object, &["--output", file.path().to_str().unwrap()]);
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[40] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    s3::request("PUT", &object, &["--upload-file", file.path().to_str().unwrap()]);
    let damage = format!("s3://{object} is damaged");
    assert_has!(s3::plugin(&list).unwrap_err(), damage);
    let chosen = format!("s3://recordings/{}", backups.last().unwrap());
    assert_has!(s3::plugin(&["report", "--from", &chosen]).unwrap_err(), damage);
    assert_has!(ns.wait_event("BackupFailed"), damage);
    assert_eq!(exported_rows(&url(&ns)), monitor.recording().rows);
}

#[test]
fn https_works_with_a_private_ca_and_a_host_name() {
    let ns = TestNamespace::new("https");
    let authority = std::fs::read_to_string(api::cluster_dir().join("pki/ca.crt")).unwrap();
    secret(&ns, "trusting", &json!({"AWS_ENDPOINT_URL": "https://node:8443", "ca.crt": authority}));
    secret(&ns, "doubting", &json!({"AWS_ENDPOINT_URL": "https://node:8443"}));
    let monitor =
        ns.recorded(json!({"backups": [schedule("a", OFTEN, "trusting"), schedule("b", OFTEN, "doubting")]}));
    // The local cluster has no DNS, and a monitor cannot set hostAliases.
    let hosts = format!("/var/lib/kubelet/pods/{}/etc-hosts", monitor.pod_uid().as_str().unwrap());
    cluster(&["node", "sh", "-c", &format!("echo 10.244.0.1 node >>{hosts}")]);
    eventually("one succeeds", || monitor.status()["lastBackupTimes"]["a"].is_string());
    eventually("the other says why not", || {
        monitor.wait_condition("BackedUp", "BackupFailed").contains("give its CA as ca.crt")
    });
    assert!(monitor.status()["lastBackupTimes"]["b"].is_null());
}

#[test]
fn a_run_missed_while_the_collector_was_down_is_made_up_once() {
    let ns = with_secret("missed");
    // One firing, soon, and the collector is kept from starting until after it.
    let firing = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(8);
    let cron = firing.strftime("%-S %-M %-H * * *").to_string();
    ns.apply(&workload::idle("web"));
    let nowhere = json!({"nodeSelector": {"no": "such-node"}});
    let monitor = ns.monitor(
        "web",
        &json!({"podName": "web", "collector": nowhere, "backups": [schedule("daily", &cron, "s3")]}),
    );
    eventually("the firing has passed", || jiff::Timestamp::now() > firing);
    monitor.set(&json!({"collector": null}));
    monitor.wait_condition("BackedUp", "BackedUp");
    monitor.wait_samples(3);
    assert_eq!(finished(&folder(&ns)).len(), 1);
}

#[test]
fn a_bad_schedule_is_refused_or_reported_by_index_and_field() {
    let ns = TestNamespace::new("bad-backup");
    let with = |field: &str, value: &str| -> Value {
        let mut second = schedule("b", "@daily", "s3");
        second[field] = json!(value);
        json!({"podName": "web", "backups": [schedule("a", "@daily", "s3"), second]})
    };
    for (field, value, words) in [
        ("name", "a", "Duplicate"),
        ("backupURL", "gs://b", "s3://bucket/prefix"),
        ("retention", "1w", "30d"),
        ("cron", "nightly", "five fields"),
    ] {
        let refusal = ns.try_apply(&Monitor::manifest("web", &with(field, value))).unwrap_err();
        assert!(refusal.contains("spec.backups[1]") && refusal.contains(words), "{refusal}");
    }
    let monitor = ns.monitor("web", &with("cron", "0 0 30 2 *"));
    assert_has!(monitor.wait_state("ValidationFailed"), "spec.backups[1].cron: \"0 0 30 2 *\" never fires");
}

#[test]
fn a_bucket_with_object_lock_takes_backups_and_a_virtual_hosted_address_reads_them() {
    let ns = with_secret("locked");
    let bucket = &ns.name;
    s3::request("PUT", bucket, &["--header", "x-amz-bucket-object-lock-enabled: true"]);
    assert_has!(s3::request("GET", &format!("{bucket}?object-lock="), &[]), "<ObjectLockEnabled>Enabled<");
    let mut often = schedule("often", OFTEN, "s3");
    often["backupURL"] = json!(format!("s3://{bucket}"));
    ns.recorded(json!({"backups": [often]})).wait_condition("BackedUp", "BackedUp");

    // No name server knows this host, so the S3 server is named as the proxy too.
    let variables =
        ["AWS_ENDPOINT_URL=http://{bucket}.s3.test", "HTTP_PROXY=http://10.244.0.1:8333", "NO_PROXY="];
    let report = ["kubectl", "pm", "report", "--from", &format!("s3://{bucket}/{bucket}/web")];
    eventually("a backup with samples is read", || {
        let line = [&["run", "env"], &variables[..], &report].concat();
        podmonitor_tests::run("tests/cluster/s3", &line, "").unwrap().contains("proxy")
    });
}
