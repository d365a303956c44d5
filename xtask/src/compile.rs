//! Compiles the programs, for this machine and for the images.

use std::env::consts::ARCH;
use std::path::PathBuf;
use std::process::Command;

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

impl Profile {
    fn name(self) -> &'static str {
        match self {
            Self::Quick => "quick",
            Self::Release => "release",
        }
    }
}

/// One of cargo's commands, on the whole workspace.
pub fn for_this_machine(workspace: &Workspace, command: &str) -> Command {
    let mut cargo = workspace.cargo();
    cargo.args([command, "--workspace"]);
    if workspace.uses_clippy {
        cargo.env("RUSTC_WORKSPACE_WRAPPER", workspace.root.join("xtask/src/clippy-rustc"));
    }
    cargo
}

/// Builds the binaries that `selection` names, such as `--bins`, into [`Workspace::programs`].
pub fn programs(workspace: &Workspace, selection: &str) -> Result<()> {
    // With --workspace and --examples, features resolve as for the tests, so nothing is compiled twice.
    step("Building the programs", || {
        for_this_machine(workspace, "build").args(["--examples", selection]).run()
    })
}

/// Builds the [`COMPONENTS`] to run in an empty image, and returns their folder.
pub fn static_programs(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    ensure!(
        cfg!(target_os = "linux"),
        "the images hold Linux programs; on this system, build images/*/Containerfile with Docker or Podman"
    );
    let title = format!("Building the images' programs (static, profile {})", profile.name());
    let packages = COMPONENTS.map(|name| format!("--package=podmonitor-{name}"));
    step(&title, || for_static(workspace, "build", profile).args(packages).arg("--bins").run())?;
    Ok(static_folder(workspace, profile))
}

/// Builds `kubectl-pm`, and returns its path. It is built on its own, because the
/// components would otherwise get the features that only the plugin needs.
pub fn static_plugin(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    // The linker is a C compiler, so it takes the source.
    let resolver = format!("-Clink-arg={}", workspace.root.join("xtask/src/own_resolver.c").display());
    let args = ["--package=kubectl-pm", "--bin=kubectl-pm", "--", &resolver];
    let title = format!("Building kubectl-pm (static, profile {})", profile.name());
    step(&title, || for_static(workspace, "rustc", profile).args(args).run())?;
    Ok(static_folder(workspace, profile).join("kubectl-pm"))
}

/// One of cargo's commands, for static programs. All of one profile share their dependencies.
pub fn for_static(workspace: &Workspace, command: &str, profile: Profile) -> Command {
    let mut cargo = workspace.cargo();
    cargo.env("RUSTFLAGS", STATIC).env_remove("CARGO_ENCODED_RUSTFLAGS");
    // Naming the target keeps the flags away from build scripts and macros, which cannot be static.
    cargo.args([command, "--profile", profile.name(), "--target", &triple()]);
    cargo
}

fn static_folder(workspace: &Workspace, profile: Profile) -> PathBuf {
    workspace.target.join(triple()).join(profile.name())
}

fn triple() -> String {
    format!("{ARCH}-unknown-linux-gnu")
}
