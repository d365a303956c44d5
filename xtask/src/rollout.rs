//! Applies the manifests, and waits until the operator runs.

use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;

const OPERATOR: [&str; 2] = ["deployment/podmonitor-operator", "--namespace=podmonitor-system"];

pub fn run(kubectl: impl Fn(&[&str]) -> Command, manifests: &str) -> Result<()> {
    apply(&kubectl, manifests, OPERATOR)?;
    kubectl(&["wait", "--for=condition=Established", "crd/podmonitors.lsalab.nthu"]).read()?;
    kubectl(&["rollout", "status", "--timeout=3m"]).args(OPERATOR).run().with_context(|| {
        let show = |args: &[&str]| kubectl(args).read().unwrap_or_else(|error| format!("{error}\n"));
        let pods = show(&["get", "pods", OPERATOR[1]]);
        format!(
            "the operator did not start\n{pods}{}",
            show(&["logs", "--tail=20", OPERATOR[0], OPERATOR[1]])
        )
    })
}

/// Also restarts the workload, given with its namespace's flag, unless the manifests change its pods.
pub fn apply(kubectl: &impl Fn(&[&str]) -> Command, manifests: &str, workload: [&str; 2]) -> Result<()> {
    let template = || kubectl(&["get", "--output=jsonpath={.spec.template}"]).args(workload).read().ok();
    let before = template();
    kubectl(&["apply", "--filename=-"]).feed(manifests)?;
    if before == template() {
        // The image may have a new content under its old name, which no rollout would notice.
        kubectl(&["rollout", "restart"]).args(workload).read()?;
    }
    Ok(())
}
