//! Reads the user's YAML files, and replaces each whole or not at all.

use std::collections::HashSet;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use podmonitor_recording::Bytes;
use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};

use crate::terminal;
use crate::yaml::{Mistake, Tree};

const LARGEST: Bytes = Bytes(16 << 20);

pub struct File {
    pub path: PathBuf,
    /// Behind any links, which must stay links.
    target: PathBuf,
    pub tree: Tree,
}

pub struct Replacement {
    pub text: String,
    /// `None` in a dry run.
    written: Option<NamedTempFile>,
}

/// Of a folder it reads all `.yaml` and `.yml` files, and leaves out those that it cannot, such as a chart's templates.
pub fn read(paths: &[PathBuf]) -> Result<Vec<File>> {
    let (mut files, mut known) = (Vec::new(), HashSet::new());
    let is_shown = |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    for entry in paths
        .iter()
        .flat_map(|path| WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown))
    {
        let entry = entry.map_err(|error| anyhow!("{error}; --write takes YAML files and folders"))?;
        let (path, is_named) = (entry.path(), entry.depth() == 0);
        let is_yaml = path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
        if path.is_dir() || !(is_named || is_yaml) {
            continue;
        }
        match File::read(path) {
            Ok(file) => files.extend(known.insert(file.target.clone()).then_some(file)),
            Err(error) if is_named => return Err(error),
            Err(error) => terminal::warn(&format!("left out {error:#}")),
        }
    }
    ensure!(!files.is_empty(), "there is no YAML file to write to; name manifests, patches or Helm values");
    Ok(files)
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let (name, mut bytes) = (path.display(), Vec::new());
        ensure!(path.is_file(), "{name}: it is not an ordinary file");
        fs::File::open(path)
            .and_then(|file| file.take(LARGEST.0 + 1).read_to_end(&mut bytes))
            .with_context(|| name.to_string())?;
        ensure!(bytes.len() as u64 <= LARGEST.0, "{name}: it is larger than {LARGEST}; split it");
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.with_context(|| format!("{name}: it is not UTF-8; save it as that"))?;
        let remedy =
            if text.contains("{{") { "; for a chart's template, mark the block in its values" } else { "" };
        let tree = Tree::parse(text)
            .map_err(|Mistake { line, problem }| anyhow!("{name}:{line}: {problem}{remedy}"))?;
        Ok(Self { path: path.to_owned(), target: path.canonicalize()?, tree })
    }

    pub fn at(&self, line: usize) -> String {
        format!("{}:{line}", self.path.display())
    }

    /// Does all that may fail, so that no file is replaced unless all can be.
    pub fn prepare(&self, text: String, is_dry: bool) -> Result<Replacement> {
        let name = self.path.display();
        ensure!(
            Tree::parse(text.clone()).is_ok(),
            "{name} would no longer be YAML, so no file was changed; change it by hand"
        );
        if is_dry {
            return Ok(Replacement { text, written: None });
        }
        let write = || {
            let permissions = fs::metadata(&self.target)?.permissions();
            ensure!(!permissions.readonly(), "it is read-only");
            let mut file = NamedTempFile::new_in(self.target.parent().unwrap_or(&self.target))?;
            file.write_all(text.as_bytes())?;
            file.as_file().set_permissions(permissions)?;
            file.as_file().sync_all()?;
            Ok(file)
        };
        let written = write().with_context(|| format!("cannot replace {name}, so no file was changed"))?;
        Ok(Replacement { text, written: Some(written) })
    }
}

impl Replacement {
    pub fn commit(self, file: &File) -> Result<()> {
        let persisted = self.written.map(|it| it.persist(&file.target)).transpose();
        persisted.map(drop).with_context(|| format!("cannot replace {}", file.path.display()))
    }
}
