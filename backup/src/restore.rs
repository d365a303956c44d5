//! Reads a backup back, and checks it against its manifest.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;

use crate::bucket::Bucket;
use crate::catalog::Backup;
use crate::error::Error;
use crate::manifest::{Checksum, FileEntry, Manifest, ObjectEntry};

const MISMATCH: &str = "its size or SHA-256 is not the manifest's";

/// Checks that S3 holds the bytes that were sent, without the work of unpacking them.
pub(crate) async fn check_objects(
    bucket: &Bucket,
    backup: &Backup,
    manifest: &Manifest,
) -> Result<(), Error> {
    for object in manifest.all_files().flat_map(|file| &file.objects) {
        fetch(bucket, backup, object, |_| {}).await?;
    }
    Ok(())
}

async fn fetch(
    bucket: &Bucket,
    backup: &Backup,
    object: &ObjectEntry,
    mut sink: impl FnMut(&[u8]),
) -> Result<(), Error> {
    let (key, mut checksum) = (backup.key(&object.name), Checksum::default());
    let mismatch = || Error::damaged(bucket.url(&key), MISMATCH);
    let count = |piece: &[u8]| {
        checksum.add(piece);
        (checksum.size <= object.size).then(|| sink(piece)).ok_or_else(mismatch)
    };
    bucket.get(&key, count).await?;
    if checksum.object(object.name.clone()) == *object { Ok(()) } else { Err(mismatch()) }
}

impl Backup {
    /// Writes one file to `output`. After an error, what was written must not be used.
    pub async fn restore(&self, bucket: &Bucket, file: &FileEntry, output: impl Write) -> Result<(), Error> {
        let mut decoder = MultiGzDecoder::new(CheckedWriter {
            output,
            checksum: Checksum::default(),
            most: file.size,
            fault: None,
        });
        let mut unpacked = Ok(());
        for object in &file.objects {
            // A wrong hash says more than what gzip makes of the same damage, so each object is read to its end.
            let unpack = |piece: &[u8]| {
                if unpacked.is_ok() {
                    unpacked = decoder.write_all(piece);
                }
            };
            fetch(bucket, self, object, unpack).await?;
        }
        let is_unpacked = unpacked.and_then(|()| decoder.try_finish()).is_ok();
        let counted = decoder.get_mut();
        counted.fault.take().map_or_else(|| counted.output.flush(), Err)?;
        if !is_unpacked
            || std::mem::take(&mut counted.checksum).file(file.name.clone(), file.objects.clone()) != *file
        {
            return Err(Error::damaged(bucket.url(&self.key(&file.name)), MISMATCH));
        }
        Ok(())
    }

    /// Unpacks every file and checks it.
    pub async fn verify(&self, bucket: &Bucket, manifest: &Manifest) -> Result<(), Error> {
        for file in manifest.all_files() {
            self.restore(bucket, file, io::sink()).await?;
        }
        Ok(())
    }
}

struct CheckedWriter<W> {
    output: W,
    checksum: Checksum,
    /// An object that unpacks to more than its manifest says must not fill the disk.
    most: u64,
    /// An error of the output, which does not mean that the backup is damaged.
    fault: Option<io::Error>,
}

impl<W: Write> Write for CheckedWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.checksum.add(bytes);
        if self.checksum.size <= self.most && self.fault.is_none() {
            self.fault = self.output.write_all(bytes).err();
            return Ok(bytes.len());
        }
        Err(io::ErrorKind::InvalidData.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
