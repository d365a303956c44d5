//! Builds the images without a container engine. `images/*/Containerfile` build the same with Docker or Podman.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use oci_spec::image::ConfigBuilder;

use crate::compile::{self, COMPONENTS, Profile};
use crate::layer::{Layer, ROOT};
use crate::process::Run;
use crate::progress::step;
use crate::workspace::{Workspace, files_in};
use crate::{debian, manifests, oci};

/// Numeric, so that the kubelet can check `runAsNonRoot`.
const USER: u64 = 65532;
const FOLDER: &str = "images";

/// Returns the paths of the archives.
pub fn build(workspace: &Workspace, profile: Profile) -> Result<Vec<PathBuf>> {
    let programs = compile::static_programs(workspace, profile)?;
    let busybox = debian::unpack(workspace, "busybox-static")?;
    // This machine's own bundle is not used, because it may hold private roots.
    let certificates = debian::unpack(workspace, "ca-certificates")?;
    step("Packing the images", || {
        fs::create_dir_all(workspace.target.join(FOLDER))?;
        let write = |name: &str| {
            let base = (name == "collector").then(|| collector_base(&busybox, &certificates)).transpose()?;
            let path = archive(workspace, name);
            // Renamed into place, since another cluster may be loading the old one.
            let partial = path.with_extension(std::process::id().to_string());
            fs::write(&partial, image(name, &programs, base)?)?;
            fs::rename(partial, &path)?;
            Ok(path)
        };
        COMPONENTS.into_iter().map(write).collect()
    })
}

/// Where [`build`] puts the image of one of the [`COMPONENTS`].
pub fn archive(workspace: &Workspace, name: &str) -> PathBuf {
    workspace.target.join(FOLDER).join(format!("podmonitor-{name}.tar"))
}

fn image(name: &str, programs: &Path, base: Option<Layer>) -> Result<Vec<u8>> {
    let program = format!("pm-{name}");
    let mut layer = Layer::new();
    layer.program(&program, &read(&programs.join(&program))?)?;
    // With one heap for all of its threads, what one has freed is of use to the others.
    let one_heap = (name == "agent").then(|| "MALLOC_ARENA_MAX=1".to_owned());
    let config = ConfigBuilder::default()
        .entrypoint([format!("/{program}")])
        .user(format!("{USER}:{USER}"))
        .env(["PATH=/bin".to_owned()].into_iter().chain(one_heap).collect::<Vec<_>>());
    oci::archive(&manifests::local_image(name), config.build()?, base.into_iter().chain([layer]).collect())
}

/// busybox is for `kubectl exec … cat` and `kubectl cp`.
fn collector_base(busybox: &Path, certificates: &Path) -> Result<Layer> {
    let mut layer = Layer::new();
    for folder in ["bin", "etc", "etc/ssl", "etc/ssl/certs"] {
        layer.folder(folder, ROOT)?;
    }
    layer.folder("data", USER)?;
    let roots = files_in(&certificates.join("usr/share/ca-certificates/mozilla"))?;
    let bundle = roots.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?.concat();
    layer.file("etc/ssl/certs/ca-certificates.crt", &bundle)?;

    // Debian 13 moved busybox from /bin to /usr/bin.
    let places = ["usr/bin/busybox", "bin/busybox"].map(|place| busybox.join(place));
    let busybox = places.iter().find(|place| place.exists()).context("busybox-static holds no busybox")?;
    layer.program("bin/busybox", &read(busybox)?)?;
    for applet in Command::new(busybox).arg("--list").read()?.lines().filter(|applet| *applet != "busybox") {
        layer.symlink(&format!("bin/{applet}"), "busybox")?;
    }
    Ok(layer)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
