//! One run of a schedule: back up unless nothing changed, then prune.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_recording::layout::stamp;

use crate::bucket::Bucket;
use crate::catalog::Backup;
use crate::error::Error;
use crate::manifest::{Identity, Manifest};
use crate::snapshot::Snapshot;
use crate::upload::upload;

/// S3 holds a checked copy of the snapshot.
#[derive(Debug)]
pub struct Outcome {
    pub backup: Backup,
    pub manifest: Manifest,
    /// False if the newest backup already held it.
    pub is_new: bool,
    /// What was wrong with the newest backup, which this one replaces.
    pub damage: Option<Error>,
    /// Why older backups could not be removed.
    pub unpruned: Option<Error>,
}

pub async fn back_up(
    bucket: &Bucket,
    prefix: &str,
    identity: &Identity,
    snapshot: Snapshot,
    retention: Duration,
    now: Timestamp,
) -> Result<Outcome, Error> {
    let Identity { namespace, monitor, recording_id, schedule } = identity;
    let folder = format!("{prefix}/{namespace}/{monitor}/{recording_id}/{schedule}");
    let folder = folder.trim_start_matches('/');
    let mut earlier = Backup::find(bucket, folder).await?;
    // Another monitor's prefix may be a folder below this one.
    earlier.retain(|backup| backup.folder.rsplit_once('/').is_some_and(|(parent, _)| parent == folder));

    let (current, damage) = match still_current(bucket, &earlier, &snapshot).await {
        Err(damage @ Error::Damaged { .. }) => (None, Some(damage)),
        Err(Error::NewerFormat(..)) => (None, None),
        other => (other?, None),
    };
    let is_new = current.is_none();
    let (backup, manifest) = if let Some(current) = current {
        current
    } else {
        // The new backup must sort after every other, even if the clock was set back.
        let after_last =
            earlier.last().and_then(|last| last.time.checked_add(SignedDuration::from_secs(1)).ok());
        let time = Timestamp::from_second(now.as_second()).ok().max(after_last).unwrap_or(now);
        let folder = format!("{folder}/{}", stamp(time));
        let backup = Backup { folder, identity: identity.clone(), time, is_finished: true };
        let manifest = upload(bucket, &backup, snapshot).await?;
        (backup, manifest)
    };
    let horizon = now.checked_sub(retention).unwrap_or(Timestamp::MIN).min(backup.time);
    let unpruned = prune(bucket, &earlier, horizon).await.err();
    Ok(Outcome { backup, manifest, is_new, damage, unpruned })
}

/// The newest backup, if it holds the snapshot. It is checked again, because older ones are about to be deleted.
async fn still_current(
    bucket: &Bucket,
    earlier: &[Backup],
    snapshot: &Snapshot,
) -> Result<Option<(Backup, Manifest)>, Error> {
    let Some(newest) = earlier.iter().rfind(|backup| backup.is_finished) else { return Ok(None) };
    let manifest = newest.manifest(bucket).await?;
    if !snapshot.is_in(&manifest) {
        return Ok(None);
    }
    newest.check_objects(bucket, &manifest).await?;
    Ok(Some((newest.clone(), manifest)))
}

/// Runs of a schedule never overlap, so an unfinished backup is one that was abandoned.
async fn prune(bucket: &Bucket, earlier: &[Backup], horizon: Timestamp) -> Result<(), Error> {
    for backup in earlier.iter().filter(|backup| !backup.is_finished || backup.time < horizon) {
        backup.delete(bucket).await?;
    }
    Ok(())
}
