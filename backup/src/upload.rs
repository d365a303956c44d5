//! Compresses a snapshot into objects.
//!
//! A large file becomes several objects, not a multipart upload: the parts of one that was interrupted show in
//! no listing, so nothing would ever clear them.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::bucket::Bucket;
use crate::catalog::Backup;
use crate::error::Error;
use crate::manifest::{self, Checksum, FileEntry, Manifest, ObjectEntry, is_kernel_file, object_name};
use crate::snapshot::Snapshot;

/// An object is held in memory whole, since S3 wants its length and hash first.
const OBJECT_SIZE: usize = 2 << 20;
/// The work between two turns of the collector's loop.
const BLOCK: usize = 32 << 10;

pub async fn upload(bucket: &Bucket, backup: &Backup, snapshot: Snapshot) -> Result<Manifest, Error> {
    let mut files = Vec::new();
    for (name, file) in snapshot.files {
        files.push(upload_file(bucket, backup, name, file).await?);
    }
    let (kernel_files, files) = files.into_iter().partition(|file| is_kernel_file(&file.name));
    let (identity, time) = (backup.identity.clone(), backup.time);
    let manifest = Manifest { format: manifest::FORMAT, identity, time, files, kernel_files };
    backup.check_objects(bucket, &manifest).await?;
    let key = backup.key(manifest::NAME);
    bucket.put(&key, serde_json::to_vec_pretty(&manifest).map_err(std::io::Error::from)?).await?;
    if backup.manifest(bucket).await? != manifest {
        return Err(bucket.damaged(&key, "it does not read back as it was written"));
    }
    Ok(manifest)
}

async fn upload_file(
    bucket: &Bucket,
    backup: &Backup,
    name: String,
    mut file: impl Read,
) -> Result<FileEntry, Error> {
    let (mut whole, mut objects, mut block, mut is_read) =
        (Checksum::default(), Vec::new(), vec![0; BLOCK], false);
    while !is_read {
        // The default level takes three times as long, which a last backup does not have.
        let mut encoder = GzEncoder::new(Vec::with_capacity(OBJECT_SIZE + 4 * BLOCK), Compression::new(2));
        while !is_read && encoder.get_ref().len() < OBJECT_SIZE {
            let length = file.read(&mut block)?;
            whole.add(&block[..length]);
            encoder.write_all(&block[..length])?;
            is_read = length == 0;
            tokio::task::yield_now().await;
        }
        let bytes = encoder.finish()?;
        let object = ObjectEntry::of(object_name(&name, objects.len()), &bytes);
        bucket.put(&backup.key(&object.name), bytes).await?;
        objects.push(object);
    }
    Ok(whole.file(name, objects))
}
