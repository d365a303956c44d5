//! Builds and pushes the images: without a container engine where this machine can, and otherwise with one.

use std::fs;
use std::net::IpAddr;
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::compile::Profile;
use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{debian, images, manifests, oci};

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Docker,
    Podman,
}

impl Engine {
    fn command(self) -> Command {
        Command::new(match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
        })
    }
}

pub enum Builder {
    Native(Profile),
    Engine { engine: Engine, platform: String },
}

impl Builder {
    pub fn choose(architecture: &str, engine: Option<Engine>, profile: Profile) -> Result<Self> {
        // The collector's busybox and CA roots come from Debian's packages.
        let is_debian = cfg!(target_os = "linux") && Command::new("apt-get").arg("--version").succeeds();
        if engine.is_none() && is_debian && architecture == oci::architecture() {
            return Ok(Self::Native(profile));
        }
        let platform = format!("linux/{architecture}");
        let is_installed = |engine: &Engine| engine.command().arg("--version").succeeds();
        let engine = engine.or_else(|| Engine::value_variants().iter().copied().find(is_installed));
        let engine =
            engine.context(format!("building for {platform} on this machine needs Docker or Podman"))?;
        Ok(Self::Engine { engine, platform })
    }

    /// Leaves the image of each of the `components` in its [`images::archive`].
    pub fn build(&self, workspace: &Workspace, components: &[&str]) -> Result<()> {
        let (engine, platform) = match self {
            Self::Native(profile) => return images::build(workspace, *profile).map(drop),
            Self::Engine { engine, platform } => (engine, platform),
        };
        for name in components {
            let (image, archive) = (local_image(name), images::archive(workspace, name));
            step(&format!("Building {image} for {platform}"), || {
                let file = format!("images/{name}/Containerfile");
                let args = ["build", "--platform", platform, "--file", &file, "--tag", &image, "."];
                engine.command().args(args).current_dir(&workspace.root).run()?;
                fs::create_dir_all(archive.parent().context("an archive has no folder")?)?;
                // Podman does not write over an archive.
                if archive.exists() {
                    fs::remove_file(&archive)?;
                }
                engine.command().args(["save", "--output"]).arg(&archive).arg(&image).run()
            })?;
        }
        Ok(())
    }

    /// Uses the credentials of `docker login`, which skopeo reads too.
    pub fn push(&self, workspace: &Workspace, name: &str, image: &str) -> Result<()> {
        let no_tls = is_on_loopback(image);
        if let Self::Engine { engine, .. } = self {
            engine.command().args(["tag", &local_image(name), image]).run()?;
            let flag = (no_tls && matches!(engine, Engine::Podman)).then_some("--tls-verify=false");
            return engine.command().arg("push").args(flag).arg(image).run();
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
}

fn local_image(name: &str) -> String {
    manifests::image(manifests::LOCAL, name, Workspace::VERSION)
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
