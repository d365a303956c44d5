//! Runs kubectl and other programs against the local cluster.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::api::cluster_dir;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// Runs a program in the repository's root, against the local cluster. Returns its stdout, or on
/// failure its stdout and stderr.
pub fn run(program: &str, args: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new(program);
    command.args(args).current_dir(repository()).env("KUBECONFIG", cluster_dir().join("admin.conf"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

pub fn try_kubectl(args: &[&str]) -> Result<String, String> {
    run("kubectl", args, "")
}

#[track_caller]
pub fn kubectl(args: &[&str]) -> String {
    try_kubectl(args).map_err(|error| format!("kubectl {args:?}: {error}")).unwrap()
}

/// `values` is its stdin, for `--values=-`.
pub fn helm(namespace: &str, args: &[&str], values: &Value) -> Result<String, String> {
    run("helm", &[&["--namespace", namespace], args].concat(), &values.to_string())
}

/// The script that runs the local cluster, for faults.
#[track_caller]
pub fn cluster(args: &[&str]) -> String {
    run("tests/cluster/cluster", args, "").map_err(|error| format!("cluster {args:?}: {error}")).unwrap()
}

/// Gives an image on the node another name.
#[track_caller]
pub fn tag_image(old: &str, new: &str) {
    let socket = format!("--address={}", cluster_dir().join("containerd.sock").display());
    cluster(&["run", "ctr", &socket, "--namespace=k8s.io", "images", "tag", "--force", old, new]);
}
