//! The formatter and the linters. Clippy runs as part of the build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use walkdir::WalkDir;

use crate::process::Run;
use crate::progress::step;
use crate::workspace::{Workspace, files_in};
use crate::{conda, debian};

pub fn format(workspace: &Workspace) -> Result<()> {
    step("Checking the formatting", || workspace.cargo().args(["fmt", "--all", "--check"]).run())
}

/// Advisories need the internet, so the workflow checks those.
pub fn dependencies(workspace: &Workspace) -> Result<()> {
    let mut deny = Command::new(conda::program(workspace, "cargo-deny", "cargo-deny")?);
    step("Checking the dependencies' licenses and bans", || {
        deny.args(["check", "licenses", "bans"]).current_dir(&workspace.root).run()
    })
}

pub fn workflows(workspace: &Workspace) -> Result<()> {
    let mut actionlint = Command::new(conda::program(workspace, "actionlint", "actionlint")?);
    // The files are named, because actionlint finds them through `.git`, which an exported tree lacks.
    actionlint.args(files_in(&workspace.root.join(".github/workflows"))?);
    step("Running actionlint", || actionlint.run())
}

pub fn shellcheck(workspace: &Workspace) -> Result<()> {
    let program = which::which("shellcheck").or_else(|_| debian::program(workspace, "shellcheck"))?;
    let scripts = find_scripts(workspace)?;
    step(&format!("Running shellcheck on {} scripts", scripts.len()), || {
        Command::new(program).args(&scripts).run()
    })
}

fn find_scripts(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let is_source =
        |path: &Path| path != workspace.target && !path.ends_with("target") && !path.ends_with(".git");
    let entries = WalkDir::new(&workspace.root).into_iter().filter_entry(|entry| is_source(entry.path()));
    let mut paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| fs::read_to_string(path).is_ok_and(|text| is_shell(&text)));
    Ok(paths)
}

fn is_shell(start: &str) -> bool {
    let interpreter = start.lines().next().and_then(|line| line.strip_prefix("#!"));
    interpreter.is_some_and(|line| line.split(['/', ' ']).any(|word| matches!(word, "sh" | "bash")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_known_by_its_first_line() {
        let starts = ["#!/usr/bin/env bash\n", "#!/bin/sh -e\n", "#!/usr/bin/python3\n", "#![no_std]\n", ""];
        assert_eq!(starts.map(is_shell), [true, true, false, false, false]);
    }
}
