//! `manifest.json`, which says what a backup holds.

use jiff::Timestamp;
use podmonitor_recording::layout::{CHECKPOINT, Series};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::bucket::Bucket;
use crate::catalog::Backup;
use crate::error::Error;

pub const NAME: &str = "manifest.json";
pub const FORMAT: u32 = 1;
const LARGEST: usize = 4 << 20;

/// Whose backups these are: the four folders between the prefix and the time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub namespace: String,
    pub monitor: String,
    pub recording_id: String,
    pub schedule: String,
}

impl Identity {
    pub(crate) fn folder(&self, prefix: &str) -> String {
        let Self { namespace, monitor, recording_id, schedule } = self;
        format!("{prefix}/{namespace}/{monitor}/{recording_id}/{schedule}").trim_start_matches('/').to_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    #[serde(flatten)]
    pub identity: Identity,
    pub time: Timestamp,
    pub files: Vec<FileEntry>,
}

/// A file as it was on the volume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub size: u64,
    /// Its lines, without the header.
    pub rows: u64,
    pub sha256: String,
    /// Each is a whole gzip stream. Together they are the file.
    pub objects: Vec<ObjectEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectEntry {
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

impl Manifest {
    pub async fn fetch(bucket: &Bucket, backup: &Backup) -> Result<Self, Error> {
        let (key, mut bytes) = (backup.key(NAME), Vec::new());
        let damaged = |problem| Error::damaged(bucket.url(&key), problem);
        let gather = |piece: &[u8]| {
            bytes.extend(piece);
            if bytes.len() > LARGEST { Err(damaged("it is too large")) } else { Ok(()) }
        };
        bucket.get(&key, gather).await?;
        let format = serde_json::from_slice(&bytes).map(|Versioned { format }| format);
        if let Some(format) = format.ok().filter(|format| *format > FORMAT) {
            return Err(Error::NewerFormat(bucket.url(&key), format));
        }
        let manifest: Self = serde_json::from_slice(&bytes).map_err(|_| damaged("it is not a manifest"))?;
        let is_sound = |file: &FileEntry| {
            is_file(&file.name)
                && file
                    .objects
                    .iter()
                    .enumerate()
                    .all(|(n, object)| object.name == object_name(&file.name, n))
        };
        if manifest.identity != backup.identity
            || manifest.time != backup.time
            || !manifest.files.iter().all(is_sound)
        {
            return Err(damaged("it does not describe this backup"));
        }
        Ok(manifest)
    }

    /// The rows of samples.
    pub fn rows(&self) -> u64 {
        let usage = self.files.iter().filter(|file| Series::of(&file.name) == Some(Series::Usage));
        usage.fold(0, |sum, file| sum.saturating_add(file.rows))
    }

    /// In S3.
    pub fn stored_bytes(&self) -> u64 {
        self.files
            .iter()
            .flat_map(|file| &file.objects)
            .fold(0, |sum, object| sum.saturating_add(object.size))
    }
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

/// Whether a file of this name belongs in a backup.
pub(crate) fn is_file(name: &str) -> bool {
    Series::of(name).is_some() || name == CHECKPOINT
}

/// `usage.log.gz`, then `usage.log.gz.1` and so on.
pub(crate) fn object_name(file: &str, index: usize) -> String {
    if index == 0 { format!("{file}.gz") } else { format!("{file}.gz.{index}") }
}

pub(crate) fn is_object(name: &str) -> bool {
    name.split_once(".gz").is_some_and(|(file, rest)| {
        is_file(file)
            && (rest.is_empty() || rest.strip_prefix('.').is_some_and(|index| index.parse::<usize>().is_ok()))
    })
}

/// The size, lines and hash of what is written to it.
#[derive(Default)]
pub(crate) struct Tally {
    pub size: u64,
    lines: u64,
    hash: Sha256,
}

impl Tally {
    #[expect(clippy::naive_bytecount, reason = "hashing and compressing the same bytes take far longer")]
    pub fn add(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.lines += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        self.hash.update(bytes);
    }

    pub fn object(self, name: String) -> ObjectEntry {
        ObjectEntry { name, size: self.size, sha256: format!("{:x}", self.hash.finalize()) }
    }

    pub fn file(self, name: String, objects: Vec<ObjectEntry>) -> FileEntry {
        let header = u64::from(Series::of(&name) == Some(Series::Usage));
        let rows = if name == CHECKPOINT { 0 } else { self.lines.saturating_sub(header) };
        FileEntry { name, size: self.size, rows, sha256: format!("{:x}", self.hash.finalize()), objects }
    }
}
