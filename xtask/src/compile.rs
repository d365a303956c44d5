//! Compiles the programs, for this machine and for the images.

use std::env::consts::ARCH;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;

/// The programs that run in the cluster. Each `NAME` is the package `podmonitor-NAME`, the program `pm-NAME`, and the
/// image `podmonitor-NAME`, which `images/NAME/Containerfile` also builds.
pub const COMPONENTS: [&str; 3] = ["operator", "collector", "agent"];
const STATIC: &str = "-C target-feature=+crt-static -C relocation-model=static";

#[derive(Clone, Copy)]
pub enum Profile {
    Quick,
    Release,
}

/// Builds the binaries that `selection` names, such as `--bins`, into [`Workspace::programs`].
pub fn programs(workspace: &Workspace, selection: &str) -> Result<()> {
    // With --workspace and --examples, features resolve as for the tests, so nothing is compiled twice.
    step("Building the programs", || {
        workspace.cargo().args(["build", "--workspace", "--examples", selection]).run()
    })
}

/// Builds the [`COMPONENTS`] to run in an empty image, and returns their folder.
pub fn static_programs(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    ensure!(
        cfg!(target_os = "linux"),
        "the images hold Linux programs; on this system, build images/*/Containerfile with Docker or Podman"
    );
    build_static(workspace, profile, &COMPONENTS.map(|name| format!("podmonitor-{name}")))
}

/// Builds `kubectl-pm`, and returns its path. It is built on its own, because the
/// components would otherwise get the features that only the plugin needs.
pub fn static_plugin(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    Ok(build_static(workspace, profile, &["kubectl-pm".to_owned()])?.join("kubectl-pm"))
}

/// Returns the folder of the programs.
fn build_static(workspace: &Workspace, profile: Profile, packages: &[String]) -> Result<PathBuf> {
    let profile = match profile {
        Profile::Quick => "quick",
        Profile::Release => "release",
    };
    // Naming the target keeps the flags away from build scripts and macros, which cannot be static.
    let triple = format!("{ARCH}-unknown-linux-gnu");
    step(&format!("Building {} (static, profile {profile})", packages.join(", ")), || {
        workspace
            .cargo()
            .env("RUSTFLAGS", STATIC)
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .args(["build", "--profile", profile, "--target", &triple, "--bins"])
            .args(packages.iter().flat_map(|package| ["--package", package]))
            .run()
    })?;
    Ok(workspace.target.join(triple).join(profile))
}
