//! Fetches the files of a recording from wherever it is.

mod claim;
pub mod disk;
pub mod error;
pub mod exec;
mod image;
pub mod members;
pub mod monitor;
pub mod s3;

use anyhow::{Result, bail};

use crate::args::source::Source;
use crate::cluster::Cluster;
use crate::file::VisitFile;

/// Calls `visit` with each file.
pub fn files(cluster: &Cluster, source: &Source, visit: VisitFile<'_>) -> Result<()> {
    match source {
        Source::Disk(path) => disk::read(path, visit),
        Source::S3(url) => s3::read(cluster, url, visit),
        Source::Monitor(name) => monitor::read(cluster, name, visit),
        Source::Set(_) | Source::Workload(_) => {
            bail!("{source} is many recordings; name one of its monitors")
        }
        Source::Claim { name, folder } => claim::read(cluster, name, folder.as_deref(), visit),
    }
}
