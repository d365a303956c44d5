//! Builds the files of a release.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::compile::{self, COMPONENTS, Profile};
use crate::layer::Layer;
use crate::process::Run;
use crate::progress::step;
use crate::workspace::{Workspace, files_in};
use crate::{conda, images, manifests, oci};

const VERSION: &str = Workspace::VERSION;
/// As Go and krew name them.
const SYSTEMS: [&str; 3] = ["linux", "darwin", "windows"];

#[derive(clap::Args)]
pub struct Options {
    /// Where the images will be published, for the manifests and the chart
    #[arg(long, default_value = manifests::LOCAL, value_parser = manifests::registry)]
    registry: String,
    /// The URL of the folder where these files will be published, for the krew manifest
    #[arg(long, default_value = ".")]
    url: String,
    /// Include the archives of programs and images that were made on other machines
    #[arg(long, value_name = "FOLDER")]
    with: Option<PathBuf>,
    /// Skip link-time optimization, for larger programs minutes sooner
    #[arg(long)]
    quick: bool,
}

/// Builds it as `dist --quick` does, and returns its folder.
pub fn quick(workspace: &Workspace) -> Result<PathBuf> {
    build(workspace, &Options { registry: manifests::LOCAL.into(), url: ".".into(), with: None, quick: true })
}

pub fn build(workspace: &Workspace, options: &Options) -> Result<PathBuf> {
    let profile = if options.quick { Profile::Quick } else { Profile::Release };
    let folder = workspace.target.join("dist");
    let other = options.with.as_ref().and_then(|path| path.canonicalize().ok());
    anyhow::ensure!(
        other.is_none_or(|path| !path.starts_with(&folder)),
        "--with must name a folder outside target/dist, which is emptied first"
    );
    images::build(workspace, profile)?;
    // All static programs of a profile are built into one folder.
    let programs = compile::static_plugin(workspace, profile)?.with_file_name("");
    step("Packing the release", || {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        for path in options.with.as_deref().map(files_in).transpose()?.unwrap_or_default() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if SYSTEMS.iter().any(|os| name.contains(&format!("-{os}-"))) {
                fs::copy(&path, folder.join(&*name))?;
            }
        }
        let architecture = oci::architecture();
        fs::write(folder.join(programs_name("linux", &architecture)), pack_programs(workspace, &programs)?)?;
        for name in COMPONENTS {
            let copy = format!("podmonitor-{name}-{VERSION}-linux-{architecture}.tar");
            fs::copy(images::archive(workspace, name), folder.join(copy))?;
        }
        for (name, source) in
            [("install.yaml", manifests::OPERATOR), ("install-agent.yaml", manifests::AGENT)]
        {
            fs::write(folder.join(name), manifests::render(workspace, source, &options.registry, VERSION)?)?;
        }
        pack_chart(workspace, &options.registry, &folder)?;
        fs::write(folder.join("pm.yaml"), krew_manifest(&folder, &options.url)?)?;
        let files = files_in(&folder)?;
        let names = files.iter().filter_map(|path| path.file_name());
        Ok(fs::write(
            folder.join("SHA256SUMS"),
            Command::new("sha256sum").args(names).current_dir(&folder).read()?,
        )?)
    })?;
    Ok(folder)
}

pub fn programs_name(os: &str, architecture: &str) -> String {
    format!("podmonitor-{VERSION}-{os}-{architecture}.tar.gz")
}

fn pack_programs(workspace: &Workspace, programs: &Path) -> Result<Vec<u8>> {
    let mut archive = Layer::new();
    archive.file("LICENSE", &fs::read(workspace.root.join("LICENSE"))?)?;
    for name in COMPONENTS.map(|name| format!("pm-{name}")).into_iter().chain(["kubectl-pm".to_owned()]) {
        archive.program(&name, &fs::read(programs.join(&name))?)?;
    }
    oci::gzip(&archive.into_tar()?)
}

/// Packs a copy of the chart, whose default registry is the release's.
fn pack_chart(workspace: &Workspace, registry: &str, folder: &Path) -> Result<()> {
    let helm = conda::program(workspace, "helm", "kubernetes-helm")?;
    let copy = folder.join("chart");
    Command::new("cp").arg("-R").arg(workspace.root.join("deploy/chart")).arg(&copy).run()?;
    let values = copy.join("values.yaml");
    let line = |registry| format!("registry: {registry}\n");
    fs::write(&values, fs::read_to_string(&values)?.replace(&line(manifests::LOCAL), &line(registry)))?;
    Command::new(helm).arg("package").arg(&copy).arg("--destination").arg(folder).read()?;
    Ok(fs::remove_dir_all(copy)?)
}

fn krew_manifest(folder: &Path, url: &str) -> Result<String> {
    let mut platforms = Vec::new();
    for (os, architecture) in SYSTEMS.into_iter().flat_map(|os| [(os, "amd64"), (os, "arm64")]) {
        let name = programs_name(os, architecture);
        let program = if os == "windows" { "kubectl-pm.exe" } else { "kubectl-pm" };
        if folder.join(&name).exists() {
            platforms.push(json!({
                "selector": {"matchLabels": {"os": os, "arch": architecture}},
                "uri": format!("{}/{name}", url.trim_end_matches('/')),
                "sha256": format!("{:x}", Sha256::digest(fs::read(folder.join(name))?)),
                "files": [{"from": program, "to": "."}, {"from": "LICENSE", "to": "."}],
                "bin": program,
            }));
        }
    }
    Ok(serde_saphyr::to_string(&json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "pm"},
        "spec": {
            "version": format!("v{VERSION}"),
            "shortDescription": "Record a pod's CPU and memory, and report on it",
            "platforms": platforms,
        },
    }))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_krew_manifest_has_each_system_that_has_an_archive() {
        let folder = tempfile::tempdir().unwrap();
        for (os, architecture) in [("darwin", "arm64"), ("windows", "amd64")] {
            fs::write(folder.path().join(programs_name(os, architecture)), os).unwrap();
        }
        let manifest: serde_json::Value =
            serde_saphyr::from_str(&krew_manifest(folder.path(), ".").unwrap()).unwrap();
        let platforms = manifest["spec"]["platforms"].as_array().unwrap().iter();
        let found: Vec<_> = platforms.map(|it| [&it["selector"]["matchLabels"]["os"], &it["bin"]]).collect();
        assert_eq!(json!(found), json!([["darwin", "kubectl-pm"], ["windows", "kubectl-pm.exe"]]));
    }
}
