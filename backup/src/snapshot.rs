use std::fs::{self, File};
use std::io::{self, Read, Take};
use std::path::Path;

use podmonitor_recording::layout::is_recording_file;

use crate::manifest::{Manifest, is_kernel_file};

/// A recording's files at one moment. It holds them open, and they only ever grow, so neither a rotation nor a
/// drop changes what it reads.
pub struct Snapshot {
    pub(crate) files: Vec<(String, Take<File>)>,
}

impl Snapshot {
    /// Nothing may write to the folder during this call. That holds in the collector, which has one thread.
    pub fn take(folder: &Path) -> io::Result<Self> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            if let Some(name) = entry?.file_name().to_str().filter(|name| is_recording_file(name)) {
                let file = File::open(folder.join(name))?;
                let size = file.metadata()?.len();
                files.push((name.to_owned(), file.take(size)));
            }
        }
        // This is the order of `Manifest::all_files`.
        files.sort_by_key(|(name, _)| (is_kernel_file(name), name.clone()));
        Ok(Self { files })
    }

    /// Files that only grow are the same when their names and sizes are.
    pub(crate) fn is_in(&self, manifest: &Manifest) -> bool {
        let stored = manifest.all_files().map(|file| (&file.name, file.size));
        self.files.iter().map(|(name, file)| (name, file.limit())).eq(stored)
    }
}
