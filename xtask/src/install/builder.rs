//! Builds and pushes the images: without a container engine where this machine can, and otherwise with one.

use std::fs;
use std::net::IpAddr;
use std::process::Command;

use anyhow::{Context, Result};

use crate::manifests::local_image;
use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{debian, images, oci};

pub const ENGINES: [&str; 2] = ["docker", "podman"];

/// The engine that is needed for images of this architecture, if any is.
pub fn needed_engine(architecture: &str) -> Result<Option<&'static str>> {
    let is_installed = |program: &&str| Command::new(program).arg("--version").succeeds();
    // The collector's busybox and CA roots come from Debian's packages.
    if cfg!(target_os = "linux") && is_installed(&"apt-get") && architecture == oci::architecture() {
        return Ok(None);
    }
    let engine = ENGINES.into_iter().find(is_installed);
    engine
        .map(Some)
        .context(format!("building for linux/{architecture} on this machine needs Docker or Podman"))
}

/// Leaves the component's image in its [`images::archive`].
pub fn build(workspace: &Workspace, engine: &str, architecture: &str, name: &str) -> Result<()> {
    let (image, archive) = (local_image(name), images::archive(workspace, name));
    let platform = format!("linux/{architecture}");
    step(&format!("Building {image} for {platform}"), || {
        let file = format!("images/{name}/Containerfile");
        let args = ["build", "--platform", &platform, "--file", &file, "--tag", &image, "."];
        Command::new(engine).args(args).current_dir(&workspace.root).run()?;
        fs::create_dir_all(archive.parent().context("an archive has no folder")?)?;
        // Podman does not write over an archive.
        if archive.exists() {
            fs::remove_file(&archive)?;
        }
        Command::new(engine).args(["save", "--output"]).arg(&archive).arg(&image).run()
    })
}

/// Uses the credentials of `docker login`, which skopeo reads too.
pub fn push(workspace: &Workspace, engine: Option<&str>, name: &str, image: &str) -> Result<()> {
    let no_tls = is_on_loopback(image);
    if let Some(engine) = engine {
        Command::new(engine).args(["tag", &local_image(name), image]).run()?;
        let flag = (no_tls && engine == "podman").then_some("--tls-verify=false");
        return Command::new(engine).arg("push").args(flag).arg(image).run();
    }
    debian::install_skopeo()?;
    Command::new("skopeo")
        .args(["copy", "--quiet"])
        .args(no_tls.then_some("--dest-tls-verify=false"))
        .arg(format!("oci-archive:{}", images::archive(workspace, name).display()))
        .arg(format!("docker://{image}"))
        .run()
        .context("if the registry asks for credentials, run `skopeo login` or `docker login` first")
}

/// Docker and containerd use plain HTTP only for a registry on loopback.
fn is_on_loopback(image: &str) -> bool {
    let host = image.split(['/', ':']).next().unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        let images = ["localhost:5000/a:1", "127.0.0.1/a:1", "localhost.test/a:1", "10.0.0.1:5000/a:1"];
        assert_eq!(images.map(is_on_loopback), [true, true, false, false]);
    }
}
