//! Volumes that are full, read-only or closed to the collector: a small tmpfs on the node, as the user's claim.

use podmonitor_tests::{Monitor, TestNamespace, api, assert_has, cluster, eventually, workload};
use serde_json::json;

struct Volume(String);

impl Volume {
    /// Makes the claim `mine`.
    fn new(ns: &TestNamespace) -> Self {
        let volume = Self(format!("{}/{}", api::cluster_dir().display(), ns.name));
        cluster(&[
            "node",
            "sh",
            "-c",
            &format!("mkdir {0} && mount -t tmpfs -o size=128k,mode=777 tmpfs {0}", volume.0),
        ]);
        let node = json!({"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]});
        let spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Mi"},
            "claimRef": {"namespace": ns.name, "name": "mine"},
            "local": {"path": volume.0},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [node]}]}},
        });
        ns.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": ns.name}, "spec": spec}));
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Mi"}}});
        ns.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "mine"}, "spec": spec}));
        volume
    }

    fn sh(&self, script: &str) -> String {
        cluster(&["node", "sh", "-ec", &format!("cd {}; {script}", self.0)])
    }
}

/// The state names the cause and stdout goes on; once `repair` has run, the file has every sample.
fn assert_recovers(ns: &TestNamespace, monitor: &Monitor<'_>, cause: &str, repair: impl FnOnce()) {
    assert_has!(monitor.wait_state("StorageFailed"), cause);
    monitor.wait_samples(2);
    repair();
    monitor.wait_state("Recording");
    monitor.wait_samples(1);
    monitor.recording().assert_matches_served(&ns.served("web"));
    assert_eq!(monitor.collector_restarts(), 0);
}

/// Records a pod on the claim. Its rows are long, and so soon need more pages.
fn with_long_rows(ns: &TestNamespace) -> Monitor<'_> {
    let containers =
        ["a", "b", "c", "d"].map(|letter| workload::container(&letter.repeat(60), workload::IDLE));
    ns.apply(&workload::pod("web", &containers));
    let monitor = ns.monitor("web", &json!({"podName": "web", "storage": {"claimName": "mine"}}));
    monitor.wait_state("Recording");
    monitor
}

#[test]
fn a_full_volume_and_then_a_read_only_file_lose_nothing() {
    let ns = TestNamespace::new("full");
    let volume = Volume::new(&ns);
    volume.sh("echo theirs >file; chown 7:7 file; chmod 640 file; mkdir -m 700 folder");
    let others = "stat -c '%n %u %g %a' . file folder";
    let before = volume.sh(others);
    let monitor = with_long_rows(&ns);
    assert_eq!(volume.sh(others), before);
    assert_has!(volume.sh("ls web"), "usage.log");

    // The file's last page still has room, so the write that fails is a short one.
    eventually("the ballast has taken even the room of kernel.log", || {
        volume.sh("cat /dev/zero >>ballast 2>/dev/null || true");
        monitor.status().to_string().contains("StorageFailed")
    });
    assert_recovers(&ns, &monitor, "No space left on device", || drop(volume.sh("rm ballast")));

    // A file system with a file open for writing, such as the lock, cannot be made read-only from outside.
    volume.sh("chmod a-w web/usage.log");
    assert_recovers(&ns, &monitor, "Permission denied", || drop(volume.sh("chmod u+w web/usage.log")));

    ns.kubectl(&["delete", "pm", "web", "--cascade=foreground"]);
    assert_eq!(ns.names("persistentvolumeclaims"), ["mine"]);
}

#[test]
fn on_a_full_volume_kernel_log_gives_way_to_usage_log() {
    let ns = TestNamespace::new("give-way");
    let volume = Volume::new(&ns);
    let monitor = with_long_rows(&ns);
    let size =
        |file| volume.sh(&format!("cat web/{file} 2>/dev/null | wc -c")).trim().parse::<u64>().unwrap();
    eventually("kernel.log has five pages", || size("kernel.log") > 20 << 10);

    volume.sh("cat /dev/zero >ballast 2>/dev/null || true");
    let when_full = size("usage.log");
    eventually("usage.log has taken a page", || size("usage.log") > when_full + (4 << 10));
    assert!(!monitor.logs().contains("Samples still go to the log"));
    volume.sh("rm ballast");
    monitor.recording().assert_matches_served(&ns.served("web"));
    monitor.wait_kernel_row(&"a".repeat(60));
    assert_eq!(monitor.kernel_gaps(&"a".repeat(60)), [""; 0]);
}

fn starts_on(topic: &str, spoil: &str, cause: &str, repair: &str) {
    let ns = TestNamespace::new(topic);
    let volume = Volume::new(&ns);
    volume.sh(spoil);
    ns.apply(&workload::idle("web"));
    let monitor = ns.monitor("web", &json!({"podName": "web", "storage": {"claimName": "mine"}}));
    assert_recovers(&ns, &monitor, cause, || drop(volume.sh(repair)));
}

#[test]
fn a_volume_that_is_read_only_from_the_start_is_written_once_it_can_be() {
    starts_on(
        "read-only",
        "mkdir -m 777 web; mount -o remount,ro $PWD",
        "Read-only file system",
        // The container's mount copied the flag when it was made, so it is cleared there too.
        r#"mount -o remount,rw $PWD; collector=$(pgrep -f "^/pm-collector .*--namespace=$(basename $PWD)")
        nsenter --target "$collector" --mount --pid /bin/mount -o remount,bind,rw /data"#,
    );
}

#[test]
fn a_folder_that_is_not_the_collectors_is_written_once_it_is() {
    starts_on("unwritable", "mkdir -m 755 web", "Permission denied", "chown 65532 web");
}

#[test]
fn the_files_are_kept_within_the_pods_ephemeral_storage() {
    let ns = TestNamespace::new("ephemeral");
    let limits = json!([{"type": "Container", "default": {"ephemeral-storage": "8Mi"}}]);
    ns.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": {"limits": limits}}));
    let monitor = ns.recorded(json!({"output": {"maxFileSize": "1Mi", "maxFiles": 4}}));
    assert_eq!(monitor.pod()["spec"]["containers"][0]["resources"]["limits"]["ephemeral-storage"], "105Mi");

    monitor.set(&json!({"output": {"maxFiles": 100}}));
    assert_has!(monitor.wait_condition("UpToDate", "RestartRequired"), "ephemeral storage");
    // They take the room of kernel.log too.
    eventually("it holds back", || {
        monitor.wait_state("Recording").ends_with("leaves room for 26 files of 1Mi")
    });
}
