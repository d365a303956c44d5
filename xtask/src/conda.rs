//! Programs from conda-forge, installed under `target/`, so the machine stays as it is.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;

/// The program `name` on the `PATH`, or else the one in `package`.
pub fn program(workspace: &Workspace, name: &str, package: &str) -> Result<PathBuf> {
    let prefix = workspace.target.join("conda").join(package);
    let program = which::which(name).unwrap_or(prefix.join("bin").join(name));
    if !program.exists() {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", package]);
        let title =
            format!("Installing conda-forge's {package} into {}", workspace.relative(&prefix).display());
        step(&title, || create.arg("--prefix").arg(&prefix).read())
            .context(format!("cannot install {name}; put it on the PATH, or micromamba to fetch it"))?;
    }
    Ok(program)
}
