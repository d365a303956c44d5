//! Checks the two ways in which users get the plugin: from a release, and with `cargo install --git`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::compile::{self, Profile};
use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{dist, oci};

/// A name service module that ends any program that loads it, as one of a desktop may end a static program.
const TRAP: &str =
    "#include <unistd.h>\n__attribute__((constructor)) static void trap(void) { _exit(99); }\n";

/// The packages that `cargo install` cannot share with the release's plugin, as they come from another folder.
const OWN: [&str; 6] = ["analysis", "api", "backup", "client", "collector", "recording"];

pub fn check(workspace: &Workspace) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (scratch, release) = (scratch.path(), dist::quick(workspace)?);
    step("Running the release's plugin", || {
        Command::new("sha256sum").args(["--check", "--quiet", "SHA256SUMS"]).current_dir(&release).run()?;
        let archive = release.join(dist::programs_name("linux", &oci::architecture()));
        Command::new("tar").arg("--extract").arg("--file").arg(archive).current_dir(scratch).run()?;
        reports(workspace, &scratch.join("kubectl-pm"))?;
        resolves_without_modules(scratch)
    })?;
    step("Installing the last commit's plugin with cargo", || {
        let url = format!("file://{}", workspace.root.display());
        // Built as the release's plugin was, it finds all its dependencies compiled.
        let mut install = compile::for_static(workspace, "install", Profile::Quick);
        for package in OWN.iter().map(|name| format!("podmonitor-{name}")).chain(["kubectl-pm".to_owned()]) {
            install.arg(format!("--config=profile.quick.package.{package}.opt-level=0"));
        }
        install.args(["--locked", "--git", &url, "kubectl-pm", "--root"]).arg(scratch);
        install.arg("--target-dir").arg(&workspace.target).current_dir(scratch).run()?;
        reports(workspace, &scratch.join("bin/kubectl-pm"))
    })
}

fn reports(workspace: &Workspace, plugin: &Path) -> Result<()> {
    let recording = workspace.root.join("recording/tests/format-1");
    let page = Command::new(plugin).args(["report", "--output=html", "--from"]).arg(recording).read()?;
    ensure!(page.contains("<script"), "{} printed no report", plugin.display());
    Ok(())
}

fn resolves_without_modules(scratch: &Path) -> Result<()> {
    fs::write(scratch.join("trap.c"), TRAP)?;
    fs::write(scratch.join("nsswitch.conf"), "hosts: trap files\n")?;
    Command::new("cc")
        .args(["-shared", "-fPIC", "-o", "libnss_trap.so.2", "trap.c"])
        .current_dir(scratch)
        .run()?;
    let exit_code = |line: &str| {
        let script = format!("mount --bind nsswitch.conf /etc/nsswitch.conf && LD_LIBRARY_PATH=$PWD {line}");
        anyhow::Ok(
            Command::new("unshare").args(["--mount", "sh", "-c", &script]).current_dir(scratch).output()?,
        )
    };
    ensure!(exit_code("getent hosts localhost")?.status.code() == Some(99), "the trap does not work");
    let output = exit_code("KUBECONFIG=/dev/null ./kubectl-pm why --server=http://localhost:9")?;
    ensure!(
        String::from_utf8_lossy(&output.stderr).contains("Connection refused"),
        "the plugin did not resolve localhost by itself: {output:?}"
    );
    Ok(())
}
