//! Makes samples and events of a recording's files. Any number of sources can be read into one recording:
//! what they share counts once.

mod cells;
mod columns;
mod line_ends;
mod loader;
mod numbers;
mod rows;
mod table;
mod times;

use anyhow::Result;
use podmonitor_analysis::Recording;
use podmonitor_recording::text::printable;

use self::loader::Loader;
pub use self::times::parse as parse_time;
use crate::cluster::Cluster;
use crate::source::members::Members;
use crate::source::{File, Snapshot, Source};
use crate::terminal;

/// `image` is for the pod that reads a claim.
pub fn load(cluster: &Cluster, source: &Source, image: Option<&str>) -> Result<Recording> {
    if let Some(members) = Members::of(cluster, source)? {
        return load_members(cluster, &members);
    }
    let mut loader = Loader::default();
    read(cluster, source, image, &mut loader)?;
    Ok(loader.finish())
}

pub fn load_snapshots(snapshots: &[Snapshot]) -> Result<Recording> {
    let mut loader = Loader::default();
    snapshots.iter().try_for_each(|snapshot| snapshot.read(&mut |file| loader.add(file)))?;
    Ok(loader.finish())
}

fn load_members(cluster: &Cluster, members: &Members) -> Result<Recording> {
    let mut loader = Loader::default();
    let failures = members.each(|_, source| read(cluster, source, None, &mut loader))?;
    let failures = failures.iter().map(|failure| printable(failure).into());
    let omissions = failures.chain(members.missing.iter().cloned()).collect();
    Ok(Recording { is_of_set: true, omissions, ..loader.finish() })
}

fn read(cluster: &Cluster, source: &Source, image: Option<&str>, loader: &mut Loader) -> Result<()> {
    let progress = terminal::spinner("{spinner} Reading {msg}  {bytes}");
    progress.set_message(printable(&source.to_string()));
    source.read(cluster, image, &mut |file| {
        let content = &mut progress.wrap_read(file.content);
        loader.add(File { content, name: file.name, label: file.label, kind: file.kind })
    })
}
