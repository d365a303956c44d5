//! What the Helm chart takes from the plain manifests. Helm reads no file outside a chart, so it gets copies.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::workspace::Workspace;

pub const FOLDER: &str = "deploy/chart";
const FROM_DEPLOY: [&str; 3] = ["deploy/network-policy.yaml", "deploy/operator.yaml", "deploy/policy.yaml"];
/// Helm has `--create-namespace`, and never deletes a namespace that it made so.
const LEFT_OUT: [&str; 2] = ["Kustomization", "0-namespace.yaml"];

/// The copies, by their path in the workspace. The CRDs are taken from `generated`, since those on disk may be old.
pub fn copies(
    workspace: &Workspace,
    generated: &BTreeMap<PathBuf, String>,
) -> Result<Vec<(PathBuf, String)>> {
    let mut sources = Vec::from(FROM_DEPLOY.map(PathBuf::from));
    sources.extend(generated.keys().filter(|path| path.starts_with("crds")).cloned());
    for entry in fs::read_dir(workspace.root.join("rbac"))? {
        sources.push(Path::new("rbac").join(entry?.file_name()));
    }
    sources.retain(|path| !LEFT_OUT.iter().any(|name| path.ends_with(name)));
    let copy = |source: PathBuf| {
        let content = if let Some(content) = generated.get(&source) {
            content.clone()
        } else {
            let name = source.display();
            let text =
                fs::read_to_string(workspace.root.join(&source)).context(format!("cannot read {name}"))?;
            format!("# Copied from {name} by `cargo xtask generate`. Do not edit.\n{text}")
        };
        Ok((Path::new(FOLDER).join("generated").join(source), content))
    };
    sources.into_iter().map(copy).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_chart_has_the_version_of_the_programs() {
        let chart: Value = serde_saphyr::from_str(include_str!("../../deploy/chart/Chart.yaml")).unwrap();
        assert_eq!([&chart["version"], &chart["appVersion"]], [Workspace::VERSION; 2]);
    }
}
