//! Debian packages, where possible unpacked under `target/` rather than installed, so the machine stays as it is.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;

/// Returns the folder that holds the package's files.
pub fn unpack(workspace: &Workspace, package: &str) -> Result<PathBuf> {
    let folder = workspace.target.join("debian").join(package);
    if folder.exists() {
        return Ok(folder);
    }
    step(&format!("Unpacking Debian's {package} into {}", workspace.relative(&folder).display()), || {
        let scratch = folder.with_extension(std::process::id().to_string());
        fs::create_dir_all(&scratch)?;
        let download = || {
            let options = ["download", "-qq", "-o", "APT::Sandbox::User=root", package];
            Command::new("apt-get").args(options).current_dir(&scratch).read()
        };
        // Package lists that are missing or stale are the usual cause.
        download()
            .or_else(|_| Command::new("apt-get").args(["update", "-qq"]).read().and_then(|_| download()))
            .with_context(|| {
                format!("cannot download {package}; this needs Debian or Ubuntu, after `apt-get update`")
            })?;
        let archive = fs::read_dir(&scratch)?.next().context("apt-get downloaded nothing")??.path();
        let files = scratch.join("files");
        Command::new("dpkg").arg("--extract").args([&archive, &files]).run()?;
        fs::rename(files, &folder)?;
        Ok(fs::remove_dir_all(scratch)?)
    })?;
    Ok(folder)
}

/// The program that has its package's name.
pub fn program(workspace: &Workspace, package: &str) -> Result<PathBuf> {
    Ok(unpack(workspace, package)?.join("usr/bin").join(package))
}

/// The tests of the HTML report use Chromium. It needs dozens of libraries, so it is installed rather than unpacked.
pub fn install_chromium() -> Result<()> {
    let program = std::env::var("CHROMIUM").unwrap_or("chromium".into());
    install(&program, "--version", "chromium")
        .context("cannot install Chromium; install it yourself, or set CHROMIUM to Chrome's path")
}

/// `kubectl pm top` is tested in a real terminal.
pub fn install_tmux() -> Result<()> {
    install("tmux", "-V", "tmux").context("cannot install tmux; install it yourself")
}

/// skopeo pushes the images. It needs its libraries and its files in `/etc`.
pub fn install_skopeo() -> Result<()> {
    install("skopeo", "--version", "skopeo")
        .context("pushing needs skopeo; run `sudo apt-get install skopeo`, or add --engine")
}

fn install(program: &str, version_flag: &str, package: &str) -> Result<()> {
    if Command::new(program).arg(version_flag).succeeds() {
        return Ok(());
    }
    step(&format!("Installing Debian's {package}"), || {
        let apt = |args: &[&str]| {
            Command::new("apt-get").args(args).env("DEBIAN_FRONTEND", "noninteractive").read()
        };
        apt(&["update", "-qq"])?;
        apt(&["install", "-qq", "--yes", "--no-install-recommends", package]).map(drop)
    })
}
