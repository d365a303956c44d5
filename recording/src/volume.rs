//! The few things that a recording asks of a file system, so that tests can make each of them fail.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::error::OpenError;
use crate::layout;

/// A flat folder. A change that returns `Ok` survives a power cut; one that fails may have happened in part.
pub trait Volume {
    fn list(&self) -> io::Result<Vec<String>>;
    /// Zero for a file that does not exist.
    fn size(&self, name: &str) -> io::Result<u64>;
    fn read(&self, name: &str, offset: u64) -> io::Result<impl Read>;
    /// Creates the file if need be.
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&self, name: &str, size: u64) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Succeeds for a file that does not exist.
    fn remove(&self, name: &str) -> io::Result<()>;
}

/// A real folder, locked against other collectors for as long as this value lives.
///
/// Files are opened for each write. That costs microseconds beside the sync, and it means that a file which
/// someone deleted or replaced is never written to in vain.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        fs::create_dir_all(path)?;
        let lock = OpenOptions::new().create(true).append(true).open(path.join(layout::LOCK))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn sync_names(&self) -> io::Result<()> {
        if cfg!(windows) {
            return Ok(());
        }
        match File::open(&self.path)?.sync_all() {
            // Some network file systems cannot sync a folder, and keep its names safe by themselves.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) =>
            {
                Ok(())
            }
            other => other,
        }
    }
}

impl Volume for Folder {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        or_absent(fs::metadata(self.path.join(name)).map(|metadata| metadata.len()))
    }

    fn read(&self, name: &str, offset: u64) -> io::Result<impl Read> {
        let mut file = File::open(self.path.join(name))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path.join(name))?;
        let is_new = file.metadata()?.len() == 0;
        file.write_all(bytes)?;
        file.sync_data()?;
        if is_new { self.sync_names() } else { Ok(()) }
    }

    fn truncate(&self, name: &str, size: u64) -> io::Result<()> {
        let file = OpenOptions::new().write(true).open(self.path.join(name))?;
        file.set_len(size)?;
        file.sync_data()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))?;
        self.sync_names()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        or_absent(fs::remove_file(self.path.join(name)))
    }
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn or_absent<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_writer_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let first = Folder::lock(dir.path()).unwrap();
        assert!(matches!(Folder::lock(dir.path()), Err(OpenError::Locked)));
        drop(first);
        assert!(Folder::lock(dir.path()).is_ok());
    }
}
