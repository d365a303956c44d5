//! A recording on this machine: a folder, an archive or a single CSV file.

use std::fs;
use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::MultiGzDecoder;
use podmonitor_recording::layout::{Series, is_recording_file};

use super::error::NotFound;
use crate::file::{File, VisitFile};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const TAR_MAGIC: (usize, &[u8]) = (257, b"ustar");
const ATTEMPTS: usize = 20;

pub fn read(path: &Path, visit: VisitFile<'_>) -> Result<()> {
    if path.is_dir() {
        return folder(path, visit);
    }
    let label = path.display().to_string();
    let file = fs::File::open(path).map_err(|error| {
        let sources =
            "a folder, a .tar.gz, a CSV file, pm/NAME, pms/NAME, deployment/NAME, pvc/NAME or s3://…";
        let text = format!("cannot open {label} (a source is {sources}): {error}");
        if error.kind() == io::ErrorKind::NotFound { NotFound(text).into() } else { anyhow!(text) }
    })?;
    let unreadable = || format!("cannot read {label}; copy it again");
    let (mut start, mut content) = peek(file).with_context(unreadable)?;
    if start.starts_with(GZIP_MAGIC) {
        (start, content) = peek(MultiGzDecoder::new(content)).with_context(unreadable)?;
    }
    ensure!(!start.is_empty(), "{label} is empty; export the recording again");
    ensure!(
        !start.starts_with(ZIP_MAGIC),
        "{label} is a zip file or a workbook; unpack it, or save it as CSV"
    );
    if start.get(TAR_MAGIC.0..).is_some_and(|rest| rest.starts_with(TAR_MAGIC.1)) {
        return archive(&label, content, visit);
    }
    visit(File { name: Series::Usage.open_name(), label, content: &mut content })
}

/// The first bytes, and the whole. It does not seek, so a pipe works too.
fn peek(mut content: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut start = Vec::new();
    content.by_ref().take(512).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(content))))
}

/// An entry's path only says what it holds. Nothing is unpacked, and links are not followed.
fn archive(label: &str, content: impl Read, visit: VisitFile<'_>) -> Result<()> {
    let damaged = || format!("the archive {label} is damaged or cut short; copy it again");
    let (mut archive, mut found) = (tar::Archive::new(content), false);
    for entry in archive.entries().with_context(damaged)? {
        let mut entry = entry.with_context(damaged)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let name = path.rsplit('/').next().unwrap_or_default();
        if is_recording_file(name) && entry.header().entry_type().is_file() {
            found = true;
            let file = File { name, label: format!("{label}/{path}"), content: &mut entry };
            visit(file).map_err(|error| if is_corrupt(&error) { error.context(damaged()) } else { error })?;
        }
    }
    // gzip's checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).with_context(damaged)?;
    ensure!(found, "{label} holds no usage.log and no events.log; pack the recording's folder");
    Ok(())
}

/// Whether the decompressor is what failed.
fn is_corrupt(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput))
}

/// A collector may be writing here. Its open files are held first, so that a rotation cannot hide one.
fn folder(path: &Path, visit: VisitFile<'_>) -> Result<()> {
    let open = |name: &str| {
        let file = path.join(name);
        fs::File::open(&file).with_context(|| format!("cannot open {}", file.display()))
    };
    let list = || list(path).with_context(|| format!("cannot list {}", path.display()));
    for _ in 0..ATTEMPTS {
        let names = list()?;
        let may_rotate = |name: &str| Series::of(name).is_some_and(|series| series.open_name() == name);
        let held: Vec<_> = names.iter().map(|name| may_rotate(name).then(|| open(name))).collect();
        if names != list()? {
            continue;
        }
        ensure!(
            !names.is_empty(),
            NotFound(format!(
                "{} holds no usage.log and no events.log; name a recording's folder, or the CSV file itself",
                path.display()
            ))
        );
        for (name, held) in names.iter().zip(held) {
            let content = &mut held.unwrap_or_else(|| open(name))?;
            visit(File { name, label: path.join(name).display().to_string(), content })?;
        }
        return Ok(());
    }
    bail!("the files in {} rotate faster than they can be opened; try again", path.display())
}

/// Each series sorts oldest first, with its open file last.
pub fn list(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| is_recording_file(name));
    names.sort();
    Ok(names)
}
