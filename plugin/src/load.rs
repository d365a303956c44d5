//! Fetches and parses a source. If it has many recordings, they become one, in which what they share counts once.

use anyhow::Result;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Recording, Span};
use podmonitor_recording::text::printable;

use crate::args::source::Source;
use crate::cluster::{Cluster, Interrupted};
use crate::fetch::exec::Snapshot;
use crate::fetch::members::Members;
use crate::file::File;
use crate::parse::builder::RecordingBuilder;
use crate::{fetch, parse, terminal};

/// For a report on all of a recording.
pub const WHOLE: Option<&[Span]> = Some(&[]);

/// `reported` is as in [`RecordingBuilder::finish`].
pub fn recording(cluster: &Cluster, source: &Source, reported: Option<&[Span]>) -> Result<Recording> {
    let mut builder = RecordingBuilder::default();
    let Some(members) = Members::of(cluster, source)? else {
        read(cluster, source, &mut builder)?;
        return Ok(builder.finish(reported));
    };
    let failures = members.each(|_, source| read(cluster, source, &mut builder))?;
    let omissions = failures.iter().map(|failure| printable(failure).into()).chain(members.missing).collect();
    Ok(Recording { is_of_set: true, omissions, ..builder.finish(reported) })
}

pub fn snapshots(snapshots: &[Snapshot]) -> Result<Recording> {
    let mut builder = RecordingBuilder::default();
    snapshots.iter().try_for_each(|snapshot| snapshot.read(&mut |file| parse::file(file, &mut builder)))?;
    Ok(builder.finish(WHOLE))
}

/// The recordings of these monitors as one. Its warnings name those that cannot be read.
pub fn monitors(cluster: &Cluster, names: &[&str]) -> Result<Recording> {
    let (mut builder, mut failures) = (RecordingBuilder::default(), Vec::new());
    for name in names {
        match read(cluster, &Source::Monitor((*name).to_owned()), &mut builder) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            outcome => failures.extend(outcome.err()),
        }
    }
    let mut recording = builder.finish(WHOLE);
    let failure =
        failures.first().map(|first| format!("left out {}: {first:#}", count(failures.len(), "recording")));
    recording.warnings.extend(failure);
    Ok(recording)
}

fn read(cluster: &Cluster, source: &Source, builder: &mut RecordingBuilder) -> Result<()> {
    let progress = terminal::spinner("{spinner} Reading {msg}  {bytes}");
    progress.set_message(printable(&source.to_string()));
    fetch::files(cluster, source, &mut |file| {
        let content = &mut progress.wrap_read(file.content);
        parse::file(File { content, ..file }, builder)
    })
}
