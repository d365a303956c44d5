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
    let packages = COMPONENTS.map(|name| format!("--package=podmonitor-{name}"));
    build_static(
        workspace,
        profile,
        "the images' programs",
        ("build", &[&packages[..], &["--bins".into()]].concat()),
    )
}

/// Builds `kubectl-pm`, and returns its path. It is built on its own, because the
/// components would otherwise get the features that only the plugin needs.
pub fn static_plugin(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    // The linker is a C compiler, so it takes the source.
    let resolver = format!("-Clink-arg={}", workspace.root.join("xtask/src/own_resolver.c").display());
    let args = ["--package=kubectl-pm", "--bin=kubectl-pm", "--", &resolver].map(String::from);
    Ok(build_static(workspace, profile, "kubectl-pm", ("rustc", &args))?.join("kubectl-pm"))
}

/// Runs one of cargo's commands, and returns the folder of the programs.
fn build_static(
    workspace: &Workspace,
    profile: Profile,
    what: &str,
    (command, args): (&str, &[String]),
) -> Result<PathBuf> {
    let profile = match profile {
        Profile::Quick => "quick",
        Profile::Release => "release",
    };
    // Naming the target keeps the flags away from build scripts and macros, which cannot be static.
    let triple = format!("{ARCH}-unknown-linux-gnu");
    step(&format!("Building {what} (static, profile {profile})"), || {
        workspace
            .cargo()
            .env("RUSTFLAGS", STATIC)
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .args([command, "--profile", profile, "--target", &triple])
            .args(args)
            .run()
    })?;
    Ok(workspace.target.join(triple).join(profile))
}
