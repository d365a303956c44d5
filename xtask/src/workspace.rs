//! Where the sources and the build products are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process::Run;

const WHEN_IDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/when-idle");

#[derive(Clone)]
pub struct Workspace {
    pub root: PathBuf,
    pub target: PathBuf,
    /// The programs for this machine are linted as they are built.
    pub uses_clippy: bool,
    /// Cargo gets only the CPU time that nothing else wants.
    is_idle: bool,
}

impl Workspace {
    /// Every member inherits it.
    pub const VERSION: &str = env!("CARGO_PKG_VERSION");

    pub fn locate() -> Result<Self> {
        let metadata = cargo(false).args(["metadata", "--no-deps", "--format-version=1"]).json()?;
        let path =
            |key| metadata[key].as_str().map(PathBuf::from).context(format!("cargo metadata has no {key}"));
        Ok(Self {
            root: path("workspace_root")?,
            target: path("target_directory")?,
            uses_clippy: false,
            is_idle: false,
        })
    }

    pub fn with_clippy(&self) -> Self {
        Self { uses_clippy: true, ..self.clone() }
    }

    pub fn when_idle(&self) -> Self {
        Self { is_idle: true, ..self.clone() }
    }

    pub fn cargo(&self) -> Command {
        let mut cargo = cargo(self.is_idle);
        cargo.current_dir(&self.root);
        cargo
    }

    /// Where the programs for this machine are built.
    pub fn programs(&self) -> PathBuf {
        self.target.join("debug")
    }

    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

/// In the order of their names.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).context(format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn cargo(is_idle: bool) -> Command {
    let program = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let mut cargo = Command::new(if is_idle { WHEN_IDLE.as_ref() } else { program.as_os_str() });
    cargo.args(is_idle.then_some(&program));
    // `cargo run` describes this package in the environment. ring's build script watches those variables,
    // so passing them on would rebuild it, and all above it, at each change between xtask and plain cargo.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}
