//! Reads a backup back, and checks it against its manifest.

use std::io::{self, Read, Write};

use flate2::read::MultiGzDecoder;
use podmonitor_recording::layout::is_recording_file;
use serde::Deserialize;

use crate::bucket::Bucket;
use crate::catalog::Backup;
use crate::error::Error;
use crate::manifest::{Checksum, FORMAT, FileEntry, Manifest, NAME, ObjectEntry, object_name};

const MISMATCH: &str = "its size or SHA-256 is not the manifest's";

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Backup {
    pub async fn manifest(&self, bucket: &Bucket) -> Result<Manifest, Error> {
        let key = self.key(NAME);
        let bytes = bucket.get(&key).await?;
        if let Ok(Versioned { format }) = serde_json::from_slice(&bytes)
            && format > FORMAT
        {
            return Err(Error::NewerFormat(bucket.url(&key), format));
        }
        let manifest: Manifest =
            serde_json::from_slice(&bytes).map_err(|_| bucket.damaged(&key, "it is not a manifest"))?;
        let is_sound = |FileEntry { name, objects, .. }: &FileEntry| {
            is_recording_file(name)
                && objects.iter().enumerate().all(|(n, it)| it.name == object_name(name, n))
        };
        let is_own = manifest.identity == self.identity && manifest.time == self.time;
        if !is_own || !manifest.all_files().all(is_sound) {
            return Err(bucket.damaged(&key, "it does not describe this backup"));
        }
        Ok(manifest)
    }

    /// Writes one file to `output`. After an error, what was written must not be used.
    pub async fn restore(
        &self,
        bucket: &Bucket,
        file: &FileEntry,
        mut output: impl Write,
    ) -> Result<(), Error> {
        let mismatch = || bucket.damaged(&self.key(&file.name), MISMATCH);
        let (mut checksum, mut block) = (Checksum::default(), vec![0; 64 << 10]);
        for object in &file.objects {
            let packed = self.fetch(bucket, object).await?;
            let mut decoder = MultiGzDecoder::new(&packed[..]);
            while let length @ 1.. = decoder.read(&mut block).map_err(|_| mismatch())? {
                checksum.add(&block[..length]);
                // An object that unpacks to more than its manifest says must not fill the disk.
                if checksum.size > file.size {
                    return Err(mismatch());
                }
                output.write_all(&block[..length])?;
            }
        }
        output.flush()?;
        if checksum.file(file.name.clone(), file.objects.clone()) == *file { Ok(()) } else { Err(mismatch()) }
    }

    /// Unpacks every file and checks it.
    pub async fn verify(&self, bucket: &Bucket, manifest: &Manifest) -> Result<(), Error> {
        for file in manifest.all_files() {
            self.restore(bucket, file, io::sink()).await?;
        }
        Ok(())
    }

    /// Checks that S3 holds the bytes that were sent, without the work of unpacking them.
    pub(crate) async fn check_objects(&self, bucket: &Bucket, manifest: &Manifest) -> Result<(), Error> {
        for object in manifest.all_files().flat_map(|file| &file.objects) {
            self.fetch(bucket, object).await?;
        }
        Ok(())
    }

    async fn fetch(&self, bucket: &Bucket, object: &ObjectEntry) -> Result<Vec<u8>, Error> {
        let key = self.key(&object.name);
        let bytes = bucket.get(&key).await?;
        let is_whole = ObjectEntry::of(object.name.clone(), &bytes) == *object;
        is_whole.then_some(bytes).ok_or_else(|| bucket.damaged(&key, MISMATCH))
    }
}
