//! Finds backups by the names of their objects.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::layout::parse_stamp;

use crate::bucket::Bucket;
use crate::error::Error;
use crate::manifest::{self, Identity, NAME};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backup {
    /// `<prefix>/<namespace>/<monitor>/<recordingID>/<schedule>/<time>`.
    pub folder: String,
    pub identity: Identity,
    pub time: Timestamp,
    /// Whether it has a manifest. Without one it does not count.
    pub is_finished: bool,
}

impl Backup {
    /// Lists the backups below `folder`, oldest first. Objects that no collector would have written are ignored.
    pub async fn find(bucket: &Bucket, folder: &str) -> Result<Vec<Self>, Error> {
        let mut found = BTreeMap::new();
        let note = |key: &str| {
            if let Some(backup) = Self::of_object(key) {
                let is_finished = backup.is_finished;
                found.entry((backup.time, backup.folder.clone())).or_insert(backup).is_finished |=
                    is_finished;
            }
        };
        bucket.list(folder, note).await?;
        Ok(found.into_values().collect())
    }

    pub(crate) fn key(&self, object: &str) -> String {
        format!("{}/{object}", self.folder)
    }

    /// Deletes its own objects, and leaves whatever else is in its folder.
    pub(crate) async fn delete(&self, bucket: &Bucket) -> Result<(), Error> {
        // The manifest goes first, so that a half-deleted backup does not count.
        bucket.delete(&self.key(NAME)).await?;
        let mut keys = Vec::new();
        let is_own = |key: &str| Self::of_object(key).is_some_and(|backup| backup.folder == self.folder);
        bucket.list(&self.folder, |key| keys.extend(is_own(key).then(|| key.to_owned()))).await?;
        for key in keys {
            bucket.delete(&key).await?;
        }
        Ok(())
    }

    fn of_object(key: &str) -> Option<Self> {
        let (folder, name) =
            key.rsplit_once('/').filter(|(_, name)| *name == NAME || manifest::is_object(name))?;
        let mut parts = folder.rsplit('/').map(str::to_owned);
        let (time, schedule, recording_id) = (parse_stamp(&parts.next()?)?, parts.next()?, parts.next()?);
        let identity = Identity { schedule, recording_id, monitor: parts.next()?, namespace: parts.next()? };
        Some(Self { folder: folder.to_owned(), identity, time, is_finished: name == NAME })
    }
}
