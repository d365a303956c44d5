//! `manifest.json`, which says what a backup holds.

use jiff::Timestamp;
use podmonitor_recording::layout::{CHECKPOINT, Series, is_recording_file};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const NAME: &str = "manifest.json";
pub const FORMAT: u32 = 1;

/// Whose backups these are: the four folders between the prefix and the time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub namespace: String,
    pub monitor: String,
    pub recording_id: String,
    pub schedule: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    #[serde(flatten)]
    pub identity: Identity,
    pub time: Timestamp,
    pub files: Vec<FileEntry>,
    /// Format 1 lists them apart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_files: Vec<FileEntry>,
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

impl ObjectEntry {
    pub(crate) fn of(name: String, bytes: &[u8]) -> Self {
        Self { name, size: bytes.len() as u64, sha256: format!("{:x}", Sha256::digest(bytes)) }
    }
}

impl Manifest {
    pub fn all_files(&self) -> impl Iterator<Item = &FileEntry> {
        self.files.iter().chain(&self.kernel_files)
    }

    /// How many rows of samples it holds.
    pub fn rows(&self) -> u64 {
        let usage = self.files.iter().filter(|file| Series::of(&file.name) == Some(Series::Usage));
        usage.fold(0, |sum, file| sum.saturating_add(file.rows))
    }

    /// The compressed size in S3.
    pub fn stored_bytes(&self) -> u64 {
        self.all_files().flat_map(|file| &file.objects).fold(0, |sum, object| sum.saturating_add(object.size))
    }
}

pub(crate) fn is_kernel_file(name: &str) -> bool {
    Series::of(name) == Some(Series::Kernel)
}

/// `usage.log.gz`, then `usage.log.gz.1` and so on.
pub(crate) fn object_name(file: &str, index: usize) -> String {
    if index == 0 { format!("{file}.gz") } else { format!("{file}.gz.{index}") }
}

pub(crate) fn is_object(name: &str) -> bool {
    name.split_once(".gz").is_some_and(|(file, rest)| {
        is_recording_file(file)
            && (rest.is_empty() || rest.strip_prefix('.').is_some_and(|index| index.parse::<usize>().is_ok()))
    })
}

/// The size, lines and hash of what is written to it.
#[derive(Default)]
pub(crate) struct Checksum {
    pub size: u64,
    lines: u64,
    hash: Sha256,
}

impl Checksum {
    #[expect(clippy::naive_bytecount, reason = "hashing and compressing the same bytes take far longer")]
    pub fn add(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.lines += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        self.hash.update(bytes);
    }

    pub fn file(self, name: String, objects: Vec<ObjectEntry>) -> FileEntry {
        let header = u64::from(Series::of(&name).is_some_and(|series| !series.header().is_empty()));
        let rows = if name == CHECKPOINT { 0 } else { self.lines.saturating_sub(header) };
        FileEntry { name, size: self.size, rows, sha256: format!("{:x}", self.hash.finalize()), objects }
    }
}
