//! Replaces and removes recordings in folders on this machine. Files that are not a recording's are never touched.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use podmonitor_analysis::Recording;
use podmonitor_recording::layout::{LOCK, Series};
use podmonitor_recording::volume::Folder;
use tempfile::TempDir;

use crate::args::source::Source;
use crate::fetch::disk;
use crate::fetch::members::Members;
use crate::render::samples::{self, Format};

/// Makes sure that `folder` can be written, and is not the `source` of the run.
pub fn prepare_to_save(folder: &Path, source: Option<&Path>) -> Result<()> {
    let resolve = |path: &Path| fs::canonicalize(path).or_else(|_| path::absolute(path));
    if let Some(source) = source {
        let (folder, source) = (resolve(folder)?, resolve(source)?);
        ensure!(
            !folder.starts_with(&source) && Some(&*folder) != source.parent().filter(|_| source.is_file()),
            "--save would overwrite the run's own recording at {}; name another folder",
            source.display()
        );
    }
    draft(folder).map(drop)
}

fn draft(folder: &Path) -> Result<TempDir> {
    let draft =
        fs::create_dir_all(folder).and_then(|()| tempfile::Builder::new().prefix(".save").tempdir_in(folder));
    draft.with_context(|| format!("cannot save to {}; name a folder that you can write", folder.display()))
}

/// The old files are removed only once the new ones are completely written.
pub fn save(recording: &Recording, folder: &Path) -> Result<()> {
    let draft = draft(folder)?;
    let write = || -> Result<()> {
        let create =
            |series: Series| fs::File::create(draft.path().join(series.open_name())).map(BufWriter::new);
        samples::write(recording, Format::Csv, &mut create(Series::Usage)?)?;
        let mut events = create(Series::Events)?;
        recording.events.iter().try_for_each(|event| writeln!(events, "{}", event.to_json()))?;
        events.flush()?;
        let mut names = Series::ALL.map(Series::open_name).to_vec();
        if !recording.kernel.is_empty() {
            samples::write_kernel_readings(recording, create(Series::Kernel)?)?;
            names.push(Series::Kernel.open_name());
        }
        remove_files(folder, &names)?;
        names.iter().try_for_each(|name| Ok(fs::rename(draft.path().join(name), folder.join(name))?))
    };
    write().with_context(|| format!("cannot save to {}", folder.display()))
}

/// Returns whether `folder` held a recording.
pub fn remove_recording(folder: &Path) -> Result<bool> {
    if !disk::list(folder).is_ok_and(|files| !files.is_empty()) {
        return Ok(false);
    }
    remove_files(folder, &[])
        .with_context(|| format!("cannot remove the earlier run from {}", folder.display()))?;
    Ok(true)
}

/// For a folder that has a folder for each pod. Returns whether it held any recording.
pub fn remove_pod_recordings(folder: &Path) -> Result<bool> {
    let Some(members) = Members::in_folder(folder) else { return Ok(false) };
    for member in members.sources.values().filter_map(Source::path) {
        remove_recording(member)?;
        // The folder stays if the user has put something else there.
        let _ = [fs::remove_file(member.join(LOCK)), fs::remove_dir(member)];
    }
    Ok(true)
}

/// It fails if a collector is writing there.
fn remove_files(folder: &Path, except: &[&str]) -> Result<()> {
    let _lock = folder.join(LOCK).exists().then(|| Folder::lock(folder)).transpose()?;
    for name in disk::list(folder)?.iter().filter(|name| !except.contains(&name.as_str())) {
        fs::remove_file(folder.join(name))?;
    }
    Ok(())
}
