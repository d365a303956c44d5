//! Writes the generated files: the CRDs and the API reference from the Rust types, and the manifests from the chart.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::process::Run;
use crate::workspace::Workspace;
use crate::{compile, conda, reference};

const NOTICE: &str = "Generated from api/ by `cargo xtask generate`. Do not edit.";
/// Each template of the chart, and the manifest that is made of it.
const MANIFESTS: [(&str, &str); 10] = [
    ("operator-rbac", "rbac/operator.yaml"),
    ("collector-rbac", "rbac/collector.yaml"),
    ("users-rbac", "rbac/users.yaml"),
    ("agent-rbac", "rbac/agent/agent.yaml"),
    ("operator", "deploy/operator.yaml"),
    ("policy", "deploy/policy.yaml"),
    ("network-policy", "deploy/network-policy.yaml"),
    ("agent", "deploy/agent/daemonset.yaml"),
    ("agent-policy", "deploy/agent/policy.yaml"),
    ("agent-rescue", "deploy/rescue/rights.yaml"),
];

/// Contents by their path in the workspace.
type Files = BTreeMap<PathBuf, String>;

pub fn write(workspace: &Workspace) -> Result<()> {
    for (path, content) in outdated(workspace)? {
        let full = workspace.root.join(&path);
        fs::create_dir_all(full.parent().context("a generated file has no folder")?)?;
        fs::write(full, content)?;
        eprintln!("wrote {}", path.display());
    }
    Ok(())
}

pub fn check(workspace: &Workspace) -> Result<()> {
    let paths: Vec<_> = outdated(workspace)?.keys().map(|path| path.display().to_string()).collect();
    ensure!(paths.is_empty(), "out of date: {}; run `cargo xtask generate`", paths.join(", "));
    Ok(())
}

fn outdated(workspace: &Workspace) -> Result<Files> {
    compile::programs(workspace, "--bin=pm-operator")?;
    let crds = Command::new(workspace.programs().join("pm-operator")).arg("crds").json()?;
    let mut files = render(crds.as_array().context("`pm-operator crds` printed no JSON array")?)?;
    files.extend(manifests(workspace)?);
    // Git may have checked them out with other line ends.
    files.retain(|path, content| {
        !fs::read_to_string(workspace.root.join(path)).is_ok_and(|found| found.lines().eq(content.lines()))
    });
    Ok(files)
}

/// The chart with its optional parts on, and otherwise with its defaults.
fn manifests(workspace: &Workspace) -> Result<Files> {
    let helm = conda::program(workspace, "helm", "kubernetes-helm")?;
    let render = |(template, path): (&str, &str)| {
        let text = Command::new(&helm)
            .args(["template", "deploy/chart", "--namespace=podmonitor-system"])
            .arg("--set=agent.enabled=true,networkPolicy.enabled=true,keepMonitors=false")
            .arg(format!("--set=agent.rescue={}", template == "agent-rescue"))
            .arg(format!("--show-only=templates/{template}.yaml"))
            .current_dir(&workspace.root)
            .read()?;
        // Helm heads each object with its source, and its versions leave different blank lines between them.
        let lines = text.lines().filter(|line| !line.starts_with("# Source:") && !line.trim().is_empty());
        let notice =
            format!("# Generated from deploy/chart/templates/{template}.yaml by `cargo xtask generate`.\n");
        Ok((path.into(), lines.fold(notice, |text, line| text + line + "\n")))
    };
    MANIFESTS.into_iter().map(render).collect()
}

fn render(crds: &[Value]) -> Result<Files> {
    let yaml = |value: &Value| anyhow::Ok(format!("# {NOTICE}\n{}", serde_saphyr::to_string(value)?));
    let mut files = Files::new();
    let mut resources = Vec::new();
    for crd in crds {
        let name = format!("{}.yaml", crd["metadata"]["name"].as_str().context("a CRD has no name")?);
        // Helm reads no file outside a chart, so the chart gets a copy.
        for folder in ["crds", "deploy/chart/files"] {
            files.insert([folder, &name].iter().collect(), yaml(crd)?);
        }
        resources.push(name);
    }
    let kustomization = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
    // Without an extension, so that `kubectl apply -f crds` skips it.
    files.insert("crds/Kustomization".into(), yaml(&kustomization)?);
    files.insert("docs/api.md".into(), format!("<!-- {NOTICE} -->\n\n{}", reference::page(crds)));
    Ok(files)
}
