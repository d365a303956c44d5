//! The last release's manifests and images, for the test that upgrades from them.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;

const COMMIT: &str = "a989f7a";

/// Checks it out into `target/last-release`, and builds its images there with its own `cargo xtask`.
pub fn build(workspace: &Workspace) -> Result<()> {
    let (folder, archive) =
        (workspace.target.join("last-release"), workspace.target.join("last-release.tar"));
    step(&format!("Building the images of the release {COMMIT}"), || {
        fs::create_dir_all(&folder)?;
        let mut git = Command::new("git");
        git.args(["archive", COMMIT, "--output"]).arg(&archive).current_dir(&workspace.root);
        git.run().context("this needs the repository's history; run `git fetch --unshallow`")?;
        Command::new("tar").arg("--extract").arg("--file").arg(&archive).current_dir(&folder).run()?;
        let mut cargo = workspace.cargo();
        cargo.args(["xtask", "images"]).current_dir(&folder).env("CARGO_TARGET_DIR", folder.join("target"));
        // Optimizing would take minutes, and change nothing that the test looks at.
        for (setting, value) in [("OPT_LEVEL", "0"), ("LTO", "off"), ("CODEGEN_UNITS", "16")] {
            cargo.env(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
        }
        cargo.run()
    })
}
