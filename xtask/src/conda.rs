//! Programs from conda-forge, installed under `target/`, so the machine stays as it is.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;

/// The program `name` on the `PATH`, or else the one in `package`.
pub fn program(workspace: &Workspace, name: &str, package: &str) -> Result<PathBuf> {
    let prefix = workspace.target.join("conda").join(package);
    let (path, own) = (env::var_os("PATH").unwrap_or_default(), prefix.join("bin").join(name));
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    if let Some(found) = env::split_paths(&path).map(|folder| folder.join(&file)).find(|path| path.is_file())
    {
        return Ok(found);
    }
    if !own.exists() {
        step(
            &format!("Installing conda-forge's {package} into {}", workspace.relative(&prefix).display()),
            || {
                Command::new("micromamba")
                    .args([
                        "create",
                        "--yes",
                        "--quiet",
                        "--override-channels",
                        "--channel=conda-forge",
                        "--prefix",
                    ])
                    .arg(&prefix)
                    .arg(package)
                    .read()
                    .context(format!("cannot install {name}; put it on the PATH, or micromamba to fetch it"))
            },
        )?;
    }
    Ok(own)
}
