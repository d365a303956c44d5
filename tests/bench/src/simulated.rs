//! Pods that no kubelet runs, on the real API server, and made-up cgroup folders for them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::thread;

use podmonitor_tests::{Finally, api, cluster};
use serde_json::{Value, json};
use tempfile::TempDir;

const FILES: [(&str, &str); 6] = [
    ("cpu.stat", "usage_usec 1000\nnr_periods 0\nnr_throttled 0\n"),
    ("memory.stat", "anon 52428800\nfile 0\nshmem 0\nfile_mapped 0\ninactive_file 0\n"),
    ("memory.events", "oom 0\noom_kill 0\n"),
    ("memory.current", "52428800\n"),
    ("memory.peak", "52428800\n"),
    ("memory.max", "max\n"),
];

/// Stops the controller manager, which would delete the pods of a node that does not exist.
pub fn without_controllers() -> impl Sized {
    cluster(&["hold", "kube-controller-manager"]);
    Finally(|| drop(cluster(&["release", "kube-controller-manager"])))
}

/// Calls `work` with each number, from several threads.
pub fn in_parallel(threads: usize, numbers: Range<usize>, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for first in 0..threads {
            let (share, work) = (numbers.clone().skip(first).step_by(threads), &work);
            scope.spawn(move || share.for_each(work));
        }
    });
}

pub struct Pod {
    pub path: String,
    /// Of its cgroup, below the top of a hierarchy.
    pub cgroup: PathBuf,
    pub container_ids: Vec<String>,
}

impl Pod {
    /// A running pod of `owner`, whose containers are named `c0`, `c1` and so on.
    pub fn create(namespace: &str, node: &str, owner: &Value, containers: usize) -> Self {
        let names: Vec<_> = (0..containers).map(|number| format!("c{number}")).collect();
        let specs: Value = names.iter().map(|name| json!({"name": name, "image": "none"})).collect();
        let name = format!("pod-{:016x}", fastrand::u64(..));
        let pod = json!({
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "containers": specs, "automountServiceAccountToken": false},
        });
        let pod: Value =
            serde_json::from_str(&api::send("POST", &api::path(namespace, "pods"), &pod).unwrap()).unwrap();
        let container_ids: Vec<_> =
            names.iter().map(|_| format!("{:032x}{:032x}", fastrand::u128(..), 0)).collect();
        let status = |(name, id)| {
            let state = json!({"running": {"startedAt": pod["metadata"]["creationTimestamp"]}});
            json!({"name": name, "containerID": format!("containerd://{id}"), "state": state})
        };
        let statuses: Value = names.iter().zip(&container_ids).map(status).collect();
        let path = api::path(namespace, &format!("pods/{name}"));
        let status = json!({"status": {"phase": "Running", "containerStatuses": statuses}});
        api::send("PATCH", &format!("{path}/status"), &status).unwrap();
        Self {
            path,
            cgroup: format!("kubepods/pod{}", pod["metadata"]["uid"].as_str().unwrap()).into(),
            container_ids,
        }
    }

    pub fn delete(&self) {
        api::send("DELETE", &format!("{}?gracePeriodSeconds=0", self.path), &Value::Null).unwrap();
    }

    /// The pod's cgroup, and then its containers'.
    pub fn cgroups(&self) -> impl Iterator<Item = PathBuf> {
        [self.cgroup.clone()].into_iter().chain(self.container_ids.iter().map(|id| self.cgroup.join(id)))
    }
}

pub fn owner(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true})
}

/// Plain files in memory, laid out as a node's cgroups are on v2. Their figures never change.
pub struct Tree(TempDir);

impl Tree {
    pub fn new() -> Self {
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        fs::write(folder.path().join("cgroup.controllers"), "").unwrap();
        fs::create_dir(folder.path().join("kubepods")).unwrap();
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Unlike a cgroup's, the files come a moment after their folder. The agent looks for them again.
    pub fn add(&self, pod: &Pod) {
        for folder in pod.cgroups().map(|cgroup| self.path().join(cgroup)) {
            fs::create_dir(&folder).unwrap();
            for (name, content) in FILES {
                fs::write(folder.join(name), content).unwrap();
            }
        }
    }

    pub fn remove(&self, pod: &Pod) {
        fs::remove_dir_all(self.path().join(&pod.cgroup)).unwrap();
    }
}
