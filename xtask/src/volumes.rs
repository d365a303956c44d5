//! The local cluster's storage. It has no provisioner, so its default StorageClass has volumes that are created in advance.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::process::Run;

const CLASS: &str = "standard";
/// A volume serves one claim between two runs of `up`, so there are enough for a run of all the tests.
const COUNT: usize = 160;
/// A volume is a folder, so nothing enforces this size.
const CAPACITY: &str = "10Gi";

/// Creates the volumes that are missing, and replaces each released volume with an empty one.
pub fn provide(cluster: &Cluster) -> Result<()> {
    let names: Vec<_> = (0..COUNT).map(|number| format!("{CLASS}-{number:02}")).collect();
    let folder = |name: &str| cluster.dir.join("volumes").join(name);
    let listed: Value = serde_json::from_str(&cluster.kubectl(&["get", "pv", "--output=json"]).read()?)?;
    let phase = |name: &str| {
        let volume = listed["items"].as_array()?.iter().find(|volume| volume["metadata"]["name"] == name)?;
        volume["status"]["phase"].as_str()
    };

    let released: Vec<_> = names.iter().filter(|name| phase(name) == Some("Released")).collect();
    if !released.is_empty() {
        cluster.kubectl(&["delete", "pv"]).args(released).read()?;
    }
    let mut items = vec![class()];
    for name in names.iter().filter(|name| matches!(phase(name), None | Some("Released"))) {
        let folder = folder(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        // Open to every user, as kind's and minikube's provisioners make them.
        Command::new("mkdir").args(["-p", "-m", "777"]).arg(&folder).read()?;
        items.push(volume(name, &folder));
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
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
