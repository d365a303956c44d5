//! The formatter and the linters.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{conda, debian};

pub fn format(workspace: &Workspace) -> Result<()> {
    step("Checking the formatting", || workspace.cargo().args(["fmt", "--all", "--check"]).run())
}

pub fn clippy(workspace: &Workspace) -> Result<()> {
    let clippy =
        |targets| workspace.cargo().args(["clippy", "--workspace", targets, "--", "-D", "warnings"]).run();
    // --all-targets leaves out the cluster tests, which are marked `test = false`.
    step("Running clippy", || ["--all-targets", "--test=*"].into_iter().try_for_each(clippy))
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
    let files = fs::read_dir(workspace.root.join(".github/workflows"))?;
    // The files are named, because actionlint finds them through `.git`, which an exported tree lacks.
    actionlint.args(files.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?);
    step("Running actionlint", || actionlint.run())
}

pub fn shellcheck(workspace: &Workspace) -> Result<()> {
    let program = if Command::new("shellcheck").arg("--version").succeeds() {
        PathBuf::from("shellcheck")
    } else {
        debian::unpack(workspace, "shellcheck")?.join("usr/bin/shellcheck")
    };
    let mut scripts = Vec::new();
    find_scripts(workspace, &workspace.root, &mut scripts)?;
    step(&format!("Running shellcheck on {} scripts", scripts.len()), || {
        Command::new(program).args(&scripts).run()
    })
}

fn find_scripts(workspace: &Workspace, folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() && path != workspace.target && !path.ends_with("target") && !path.ends_with(".git") {
            find_scripts(workspace, &path, found)?;
        } else if kind.is_file() {
            let mut start = Vec::new();
            File::open(&path)?.take(80).read_to_end(&mut start)?;
            if is_shell(&String::from_utf8_lossy(&start)) {
                found.push(path);
            }
        }
    }
    Ok(())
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
