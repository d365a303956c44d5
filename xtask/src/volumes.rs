//! The local cluster's storage. It has no provisioner, so its default StorageClass has volumes that are created in advance.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::process::{Run, items};

const CLASS: &str = "standard";
/// A volume serves one claim between two runs of `up`, so there are enough for a run of all the tests.
const COUNT: usize = 160;
/// A volume is a folder, so nothing enforces this size.
const CAPACITY: &str = "10Gi";

/// Creates the volumes that are missing, and replaces each released volume with an empty one.
pub fn provide(cluster: &Cluster) -> Result<()> {
    let listed = cluster.kubectl(&["get", "pv", "--output=json"]).json()?;
    let mut objects = vec![class()];
    let mut released = Vec::new();
    for name in (0..COUNT).map(|number| format!("{CLASS}-{number:02}")) {
        match items(&listed).iter().find(|volume| volume["metadata"]["name"] == name) {
            Some(volume) if volume["status"]["phase"] == "Released" => released.push(name.clone()),
            Some(_) => continue,
            None => {}
        }
        let folder = cluster.dir.join("volumes").join(&name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        // Open to every user, as kind's and minikube's provisioners make them.
        Command::new("mkdir").args(["-p", "-m", "777"]).arg(&folder).read()?;
        objects.push(volume(&name, &folder));
    }
    if !released.is_empty() {
        cluster.kubectl(&["delete", "pv"]).args(released).read()?;
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    cluster.kubectl(&["apply", "--server-side", "--filename=-"]).feed(&list.to_string())
}

fn class() -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": CLASS, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
    })
}

fn volume(name: &str, folder: &Path) -> Value {
    let on_the_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]});
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "storageClassName": CLASS,
            "capacity": {"storage": CAPACITY},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": folder.display().to_string()},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_the_node]}]}},
        },
    })
}
