//! `export`: a recording's files, or its samples as one stream.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use podmonitor_recording::Row;
use podmonitor_recording::sample::HEADER;

use crate::cluster::Cluster;
use crate::read::Recording;
use crate::source::members::Members;
use crate::source::{Origin, Source};
use crate::{terminal, wording};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    origin: Origin,

    /// The folder to copy the files to, which must be new or empty; a set gets a folder for each pod. With --format, the file to write
    #[arg(short, long, value_name = "DIR", required_unless_present = "format")]
    output: Option<PathBuf>,

    /// Write all samples as one stream, in the order of time, to stdout or --output
    #[arg(long, value_enum)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let (source, image) = (options.origin.source()?, options.origin.image.as_deref());
    let output = options.output.as_deref();
    let Some(format) = options.format else {
        return copy(cluster, &source, image, output.context("name a folder with -o, or choose a --format")?);
    };
    let recording = Recording::load(cluster, &source, image)?;
    match output.filter(|path| *path != Path::new("-")) {
        None => terminal::print(|out| write(&recording, format, out))?,
        Some(path) => fs::File::create(path)
            .and_then(|file| write(&recording, format, &mut io::BufWriter::new(file)))
            .with_context(|| format!("cannot write the file {}", path.display()))?,
    }
    for warning in recording.warnings.iter().chain(&recording.omissions) {
        terminal::warn(warning);
    }
    Ok(())
}

fn copy(cluster: &Cluster, source: &Source, image: Option<&str>, folder: &Path) -> Result<()> {
    let (members, place) = (Members::of(cluster, source)?, folder.display());
    let unwritable = || format!("cannot write to {place}");
    fs::create_dir_all(folder).with_context(unwritable)?;
    let is_empty = fs::read_dir(folder).with_context(unwritable)?.next().is_none();
    ensure!(is_empty, "{place} is not empty, and two recordings would mix; name a new folder");
    let Some(members) = members else {
        let files = copy_files(cluster, source, image, folder, folder)?;
        terminal::say(format!("Copied {} of {source} to {place}", wording::count(files, "file")));
        return Ok(());
    };
    ensure!(!members.sources.is_empty(), "{source} has no monitor yet; `kubectl describe {source}` says why");
    let failures = members
        .each(|pod, member| copy_files(cluster, member, image, folder, &folder.join(pod)).map(drop))?;
    let copied = wording::count(members.sources.len() - failures.len(), "recording");
    terminal::say(format!("Copied {copied} of {source} to {place}"));
    failures.iter().chain(&members.skipped).for_each(|omission| terminal::warn(omission));
    ensure!(
        failures.is_empty(),
        "the copy lacks {}; see the warnings",
        wording::count(failures.len(), "recording")
    );
    Ok(())
}

/// The files are gathered aside first, so that a copy that breaks off does not pass for a recording.
fn copy_files(
    cluster: &Cluster,
    source: &Source,
    image: Option<&str>,
    aside: &Path,
    folder: &Path,
) -> Result<usize> {
    let unwritable = || format!("cannot write to {}", folder.display());
    let draft = tempfile::Builder::new().prefix(".export").tempdir_in(aside).with_context(unwritable)?;
    let (mut names, progress) = (BTreeSet::new(), terminal::spinner("{spinner} Copying  {bytes}"));
    source.read(cluster, image, &mut |file| {
        let is_new = names.insert(file.name.to_owned());
        ensure!(is_new, "{source} holds more than one {}; use --format to join its recordings", file.name);
        let mut copy = fs::File::create_new(draft.path().join(file.name)).with_context(unwritable)?;
        io::copy(&mut progress.wrap_read(file.content), &mut copy)
            .with_context(|| format!("cannot copy {}", file.label))?;
        Ok(())
    })?;
    fs::create_dir_all(folder).with_context(unwritable)?;
    for name in &names {
        fs::rename(draft.path().join(name), folder.join(name)).with_context(unwritable)?;
    }
    Ok(names.len())
}

fn write(recording: &Recording, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Jsonl => rows(recording).try_for_each(|row| writeln!(out, "{}", row.to_json()))?,
        Format::Csv => {
            out.write_all(HEADER.as_bytes())?;
            let mut table = csv::Writer::from_writer(&mut *out);
            for row in rows(recording) {
                // csv's own conversion would hide that the error is a closed pipe.
                table.write_record(row.cells().map(inert)).map_err(|error| match error.kind() {
                    csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                    _ => error.into(),
                })?;
            }
            table.flush()?;
        }
    }
    out.flush()
}

/// Merges the containers' series, as a collector would have written them.
fn rows(recording: &Recording) -> impl Iterator<Item = Row<'_>> {
    let series: Vec<_> = recording.series.iter().collect();
    let firsts = series
        .iter()
        .enumerate()
        .filter_map(|(index, (_, points))| Some(Reverse((points.first()?.time, index, 0))));
    let mut next: BinaryHeap<_> = firsts.collect();
    iter::from_fn(move || {
        let Reverse((time, index, position)) = next.pop()?;
        let (key, points) = series[index];
        next.extend(points.get(position + 1).map(|point| Reverse((point.time, index, position + 1))));
        let (point, namespace, pod, container) =
            (&points[position], &key.namespace, &key.pod, &key.container);
        Some(Row {
            time,
            namespace,
            pod,
            container,
            cpu: point.cpu,
            memory: point.memory,
            window: point.window(),
        })
    })
}

/// A spreadsheet takes a cell that starts with one of these for a formula, and one that starts with an
/// apostrophe for text. Where it splits at semicolons, a cell starts after each of those too.
fn inert(cell: String) -> String {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_formula = |part: &str| {
        part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS)
    };
    if !cell.split(';').any(is_formula) {
        return cell;
    }
    let parts =
        cell.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() });
    parts.collect::<Vec<_>>().join(";")
}
