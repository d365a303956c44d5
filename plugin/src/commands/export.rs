//! `export`: a recording's files, or its samples as one stream.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use podmonitor_analysis::Omission;
use podmonitor_analysis::wording::count;

use crate::args::source::{Source, SourceArgs};
use crate::cluster::Cluster;
use crate::fetch::members::Members;
use crate::file::File;
use crate::render::samples::{self, Format};
use crate::{fetch, load, terminal};

const ONLY_SAMPLES: &str = "this holds only the samples, without OOM kills, restarts, limits or kernel readings. To keep those, \
    export to a folder: -o DIR, without --format";

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub origin: SourceArgs,

    /// The folder to copy the files to, which must be new or empty; a set gets a folder for each pod. With --format, the file to write
    #[arg(short, long, value_name = "DIR", required_unless_present = "format")]
    output: Option<PathBuf>,

    /// Write all samples as one stream, in the order of time, to stdout or --output
    #[arg(long, value_enum)]
    format: Option<Format>,
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let source = options.origin.source()?;
    let output = options.output.as_deref();
    let Some(format) = options.format else {
        return copy(cluster, &source, output.context("name a folder with -o, or choose a --format")?);
    };
    let recording = load::recording(cluster, &source, None)?;
    // A reader that stops early, such as `head`, keeps nothing, so it gets no warning.
    let write = |out: &mut dyn io::Write| {
        samples::write(&recording, format, out).map(|()| terminal::warn(ONLY_SAMPLES))
    };
    match output.filter(|path| *path != Path::new("-")) {
        None => terminal::print(write)?,
        Some(path) => fs::File::create(path)
            .and_then(|file| write(&mut io::BufWriter::new(file)))
            .with_context(|| format!("cannot write the file {}", path.display()))?,
    }
    warn_of(&recording.warnings, &recording.omissions);
    Ok(())
}

fn copy(cluster: &Cluster, source: &Source, folder: &Path) -> Result<()> {
    let (members, place) = (Members::of(cluster, source)?, folder.display());
    let unwritable = || format!("cannot write to {place}");
    fs::create_dir_all(folder).with_context(unwritable)?;
    let is_empty = fs::read_dir(folder).with_context(unwritable)?.next().is_none();
    ensure!(is_empty, "{place} is not empty, and two recordings would mix; name a new folder");
    // The files go to a temporary folder first, so that an interrupted copy does not look like a whole recording.
    let copy_files = |source: &Source, to: &Path| {
        let draft = tempfile::Builder::new().prefix(".export").tempdir_in(folder).with_context(unwritable)?;
        let (mut names, progress) = (BTreeSet::new(), terminal::spinner("{spinner} Copying  {bytes}"));
        fetch::files(cluster, source, &mut |File { name, label, content }| {
            let is_new = names.insert(name.to_owned());
            ensure!(is_new, "{source} holds more than one {name}; use --format to join its recordings");
            let mut copy = fs::File::create_new(draft.path().join(name)).with_context(unwritable)?;
            io::copy(&mut progress.wrap_read(content), &mut copy).context(format!("cannot copy {label}"))?;
            Ok(())
        })?;
        fs::create_dir_all(to).with_context(unwritable)?;
        for name in &names {
            fs::rename(draft.path().join(name), to.join(name)).with_context(unwritable)?;
        }
        anyhow::Ok(names.len())
    };
    let Some(members) = members else {
        terminal::say(format!(
            "Copied {} of {source} to {place}",
            count(copy_files(source, folder)?, "file")
        ));
        return Ok(());
    };
    ensure!(!members.sources.is_empty(), "{source} has no monitor yet; `kubectl describe pms` says why");
    let failures = members.each(|pod, member| copy_files(member, &folder.join(pod)).map(drop))?;
    let copied = count(members.sources.len() - failures.len(), "recording");
    terminal::say(format!("Copied {copied} of {source} to {place}"));
    warn_of(&failures, &members.missing);
    ensure!(failures.is_empty(), "the copy lacks {}; see the warnings", count(failures.len(), "recording"));
    Ok(())
}

fn warn_of(problems: &[String], omissions: &[Omission]) {
    problems.iter().chain(omissions.iter().map(|omission| &omission.text)).for_each(|it| terminal::warn(it));
}
