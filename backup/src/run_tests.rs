//! What a run decides, on `object_store`'s store in memory. The end-to-end tests have a real S3 server.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use tempfile::{TempDir, tempdir};

use crate::bucket::Bucket;
use crate::catalog::Backup;
use crate::error::Error;
use crate::manifest::{Identity, Manifest};
use crate::run::{Outcome, back_up};
use crate::snapshot::Snapshot;

const RETENTION: Duration = Duration::from_secs(100);

struct Case {
    bucket: Bucket,
    dir: TempDir,
}

impl Case {
    fn new() -> Self {
        Self { bucket: Bucket::in_memory(), dir: tempdir().unwrap() }
    }

    fn write(&self, rows: usize) {
        fs::write(self.dir.path().join("usage.log"), "line\n".repeat(rows + 1)).unwrap();
    }

    async fn run(&self, recording: &str, second: i64) -> Outcome {
        self.run_on(Snapshot::take(self.dir.path()).unwrap(), recording, second).await
    }

    async fn run_on(&self, snapshot: Snapshot, recording: &str, second: i64) -> Outcome {
        let [namespace, monitor, recording_id, schedule] = ["ns", "m", recording, "s"].map(String::from);
        let identity = Identity { namespace, monitor, recording_id, schedule };
        let now = Timestamp::from_second(second).unwrap();
        back_up(&self.bucket, "p", &identity, snapshot, RETENTION, now).await.unwrap()
    }

    async fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        self.bucket
            .list("p", |key| keys.push(key.replace("p/ns/m/", "").replace("19700101T00", "")))
            .await
            .unwrap();
        keys
    }
}

#[tokio::test]
async fn a_large_file_comes_back_whole_as_it_was_at_the_snapshot() {
    let (case, mut content) = (Case::new(), vec![0; 5 << 20]);
    fastrand::Rng::with_seed(1).fill(&mut content);
    let path = case.dir.path().join("events.log");
    fs::write(&path, &content).unwrap();
    let snapshot = Snapshot::take(case.dir.path()).unwrap();
    std::io::Write::write_all(&mut fs::File::options().append(true).open(&path).unwrap(), b"later").unwrap();
    fs::remove_file(path).unwrap();

    let Outcome { backup, manifest, .. } = case.run_on(snapshot, "a", 0).await;
    let mut restored = Vec::new();
    backup.restore(&case.bucket, &manifest.files[0], &mut restored).await.unwrap();
    assert_eq!(manifest.files[0].objects.len(), 3);
    assert!(restored == content);
}

#[tokio::test]
async fn an_unchanged_recording_is_not_sent_again_and_its_only_backup_never_expires() {
    let case = Case::new();
    case.write(2);
    assert_eq!(case.run("a", 0).await.manifest.rows(), 2);
    assert!(!case.run("a", 1000).await.is_new);
    assert_eq!(case.keys().await, ["a/s/0000Z/manifest.json", "a/s/0000Z/usage.log.gz"]);
}

#[tokio::test]
async fn retention_takes_only_its_own_expired_and_unfinished_backups() {
    let case = Case::new();
    for (rows, recording, second) in [(1, "lost", 0), (2, "a", 1), (3, "a", 60)] {
        case.write(rows);
        case.run(recording, second).await;
    }
    for key in [
        "a/s/19700101T000001Z/notes.txt",
        "a/s/19700101T000130Z/usage.log.gz",
        "a/s/w/x/y/z/19700101T000000Z/usage.log.gz",
    ] {
        case.bucket.put(&format!("p/ns/m/{key}"), Vec::new()).await.unwrap();
    }
    case.write(4);
    case.run("a", 120).await;
    let mut keys = case.keys().await;
    keys.retain(|key| !key.contains("manifest"));
    assert_eq!(
        keys,
        [
            "a/s/0001Z/notes.txt",
            "a/s/0100Z/usage.log.gz",
            "a/s/0200Z/usage.log.gz",
            "a/s/w/x/y/z/0000Z/usage.log.gz",
            "lost/s/0000Z/usage.log.gz"
        ]
    );
}

#[tokio::test]
async fn any_flipped_byte_of_an_object_is_found_and_made_up_for() {
    let case = Case::new();
    case.write(50);
    let Outcome { backup, manifest, .. } = case.run("a", 0).await;
    let key = backup.key("usage.log.gz");
    let bytes = case.bucket.get(&key).await.unwrap();
    backup.verify(&case.bucket, &manifest).await.unwrap();
    for index in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[index] ^= 1;
        case.bucket.put(&key, flipped).await.unwrap();
        assert!(
            matches!(backup.verify(&case.bucket, &manifest).await, Err(Error::Damaged { .. })),
            "{index}"
        );
    }
    let outcome = case.run("a", 0).await;
    assert!(outcome.is_new && outcome.damage.is_some() && outcome.backup.time > backup.time);
}

#[tokio::test]
async fn a_manifest_cannot_name_a_path_of_its_choosing() {
    let case = Case::new();
    case.write(1);
    let Outcome { backup, manifest, .. } = case.run("a", 0).await;
    let forged = serde_json::to_string(&manifest).unwrap().replace("usage.log", "../usage.log");
    case.bucket.put(&backup.key("manifest.json"), forged.into()).await.unwrap();
    let found = Backup::find(&case.bucket, "p").await.unwrap();
    assert!(matches!(found[0].manifest(&case.bucket).await, Err(Error::Damaged { .. })));
}

#[tokio::test]
async fn backups_of_format_1_are_read_whole() {
    for (sample, folder, counts) in [
        (
            "format-1",
            "default/spike/2340bcf5-cdba-478a-953d-674d10690f6f/nightly/20261225T131119Z",
            (5, 0, 19),
        ),
        (
            "format-1-kernel",
            "cases/child-killed/0a8304e7-3e3e-4995-a298-c20b84e9dadf/nightly/20261227T055320Z",
            (2, 1, 1),
        ),
    ] {
        let bucket = Bucket::in_memory();
        for file in fs::read_dir(format!("tests/{sample}")).unwrap().map(Result::unwrap) {
            let key = format!("pods/{folder}/{}", file.file_name().display());
            bucket.put(&key, fs::read(file.path()).unwrap()).await.unwrap();
        }
        let backup = Backup::find(&bucket, "pods").await.unwrap().remove(0);
        let manifest = backup.manifest(&bucket).await.unwrap();
        backup.verify(&bucket, &manifest).await.unwrap();
        assert_eq!((manifest.files.len(), manifest.kernel_files.len(), manifest.rows()), counts);
    }
}

#[tokio::test]
async fn kernel_files_are_listed_apart_and_come_back_whole() {
    let (case, names) = (Case::new(), ["kernel-20261225T131054Z.log", "kernel.log"]);
    let listed = |manifest: &Manifest, key: &str| {
        let files = serde_json::to_value(manifest).unwrap().get(key)?.as_array()?.clone();
        Some(files.iter().map(|file| file["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>())
    };
    case.write(2);
    assert_eq!(listed(&case.run("a", 0).await.manifest, "kernel_files"), None);

    for name in names {
        fs::write(case.dir.path().join(name), format!("header\n{name}\n")).unwrap();
    }
    let Outcome { backup, manifest, is_new, .. } = case.run("a", 1).await;
    assert!(is_new && !case.run("a", 2).await.is_new);
    assert_eq!(listed(&manifest, "files").unwrap(), ["usage.log"]);
    assert_eq!(
        (listed(&manifest, "kernel_files").unwrap(), manifest.rows()),
        (names.map(String::from).into(), 2)
    );
    for file in &manifest.kernel_files {
        let mut restored = Vec::new();
        backup.restore(&case.bucket, file, &mut restored).await.unwrap();
        assert_eq!((restored, file.rows), (fs::read(case.dir.path().join(&file.name)).unwrap(), 1));
    }
    case.bucket.put(&backup.key("kernel.log.gz"), b"damaged".to_vec()).await.unwrap();
    assert!(matches!(backup.verify(&case.bucket, &manifest).await, Err(Error::Damaged { .. })));

    // Retention takes them with their backup.
    case.run("a", 1000).await;
    assert_eq!(case.keys().await.iter().filter(|key| key.contains("kernel")).count(), 2);
}

#[tokio::test]
async fn an_object_that_would_fill_the_memory_is_damage() {
    let bucket = Bucket::in_memory();
    bucket.put("a", vec![0; 5 << 20]).await.unwrap();
    assert!(matches!(bucket.get("a").await, Err(Error::Damaged { problem: "it is too large", .. })));
}
