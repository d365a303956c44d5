//! Backups in S3, read with the user's own `AWS_*` variables. No cluster is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Seek};

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use podmonitor_api::backup::S3Url;
use podmonitor_backup::{Backup, Bucket};
use podmonitor_recording::layout::Series;
use podmonitor_recording::text::printable;

use super::error::NotFound;
use crate::cluster::Cluster;
use crate::file::{File, VisitFile};

pub fn find(cluster: &Cluster, url: &S3Url) -> Result<(Bucket, Vec<Backup>)> {
    let listing = async {
        let bucket = Bucket::with_environment(&url.bucket)?;
        let backups = Backup::find(&bucket, &url.prefix).await?;
        anyhow::Ok((bucket, backups))
    };
    cluster.wait(listing)?.with_context(|| format!("cannot list {url}"))
}

/// The newest backup of each recording below `url`, oldest recording first.
pub fn read(cluster: &Cluster, url: &S3Url, visit: VisitFile<'_>) -> Result<()> {
    let (bucket, backups) = find(cluster, url)?;
    let (chosen, mut names) = (newest_of_each(url, backups)?, BTreeSet::new());
    for (index, backup) in chosen.iter().enumerate() {
        let remedy =
            || format!("cannot use the backup; `kubectl pm backups {url} --verify` shows which are good");
        let manifest = cluster.wait(backup.manifest(&bucket))?.with_context(remedy)?;
        for file in manifest.all_files() {
            let is_last = index + 1 == chosen.len();
            let Some(name) = joined_name(&file.name, backup, is_last, &mut names) else { continue };
            // It goes through a temporary file, so that nothing is parsed before its hash is checked.
            let mut copy = tempfile::tempfile().context("cannot make a temporary file")?;
            cluster.wait(backup.restore(&bucket, file, BufWriter::new(&copy)))?.with_context(remedy)?;
            copy.rewind()?;
            let label = printable(&bucket.url(&format!("{}/{}", backup.folder, file.name)));
            visit(File { name: &name, label, content: &mut copy })?;
        }
    }
    Ok(())
}

fn newest_of_each(url: &S3Url, backups: Vec<Backup>) -> Result<Vec<Backup>> {
    let finished = backups.into_iter().filter(|backup| backup.is_finished);
    let newest: BTreeMap<_, _> =
        finished.map(|backup| (backup.identity.recording_id.clone(), backup)).collect();
    let monitor = |backup: &Backup| printable(backup.folder.rsplitn(4, '/').last().unwrap_or_default());
    let monitors = Vec::from_iter(newest.values().map(monitor).collect::<BTreeSet<_>>());
    if let [first, _, ..] = &monitors[..] {
        bail!(
            "{url} holds the backups of {} monitors; name one, such as s3://{}/{first}",
            monitors.len(),
            url.bucket
        );
    }
    ensure!(
        !newest.is_empty(),
        NotFound(format!("{url} holds no finished backup; write s3://BUCKET/PREFIX/NAMESPACE/MONITOR"))
    );
    let mut chosen: Vec<_> = newest.into_values().collect();
    chosen.sort_by_key(|backup| backup.time);
    Ok(chosen)
}

/// The file's name in the joined recording, where an earlier recording's open files are closed ones, and only the
/// last one's checkpoint has a place.
fn joined_name(name: &str, backup: &Backup, is_last: bool, taken: &mut BTreeSet<String>) -> Option<String> {
    if is_last && taken.insert(name.to_owned()) {
        return Some(name.to_owned());
    }
    let series = Series::of(name)?;
    let first = series.closed_time(name).unwrap_or(backup.time);
    let times =
        std::iter::successors(Some(first), |time| time.checked_add(SignedDuration::from_secs(1)).ok());
    times.map(|time| series.closed_name(time)).find(|name| taken.insert(name.clone()))
}
