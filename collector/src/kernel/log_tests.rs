//! `kernel.log` through restarts and rotations, and on a volume that is too small.

use std::ops::Range;
use std::{fs, io};

use jiff::Timestamp;
use podmonitor_recording::kernel::{Field, KernelReading, KernelRow, RunEnd, RunId};
use podmonitor_recording::volume::{Folder, Volume};
use podmonitor_recording::{EventKind, Summary};

use super::log::{KernelLog, LEAST_SHARE};

fn readings(container: &str, seconds: Range<i64>) -> Vec<(String, KernelReading)> {
    let reading = |second| {
        let mut reading = KernelReading::new(second * 1000, RunId::parse(&container.repeat(12)));
        reading.set(Field::Window, Some(1000));
        (container.to_owned(), reading)
    };
    seconds.map(reading).collect()
}

fn open(volume: &impl Volume) -> KernelLog {
    let mut log = KernelLog::default();
    log.write(volume, LEAST_SHARE).unwrap();
    log
}

/// The size of all kernel files, and the seconds of their rows.
fn on_disk(dir: &tempfile::TempDir) -> (usize, Vec<i64>) {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let text: String = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let rows = text.lines().filter_map(|line| KernelRow::parse(line.as_bytes()));
    (text.len(), rows.map(|row| row.reading.millis / 1000).collect())
}

#[test]
fn restarts_and_rotations_repeat_no_row_and_keep_within_the_share() {
    let dir = tempfile::tempdir().unwrap();
    let (volume, mut rng) = (Folder::lock(dir.path()).unwrap(), fastrand::Rng::with_seed(1));
    let mut now = 1;
    for _ in 0..40 {
        let mut log = open(&volume);
        now += rng.i64(1..200);
        assert_eq!(log.add(readings("a", (now - 900).max(1)..now), &[], &Summary::default()), []);
        log.write(&volume, LEAST_SHARE).unwrap();
        let (size, seconds) = on_disk(&dir);
        assert_eq!(seconds, (seconds[0]..now).collect::<Vec<_>>());
        assert!(size as u64 <= LEAST_SHARE + 300 && (seconds[0] == 1 || size > 48 << 10), "{size}");
        volume.append("kernel.log", b"1970-01-01T00:00:01.000Z,a torn ro").unwrap();
    }
    open(&volume).write(&volume, 0).unwrap();
    assert_eq!(on_disk(&dir), (0, vec![]));
}

#[test]
fn other_containers_and_suspended_time_are_left_out_and_are_no_gap() {
    let dir = tempfile::tempdir().unwrap();
    let volume = Folder::lock(dir.path()).unwrap();
    let (mut log, wanted) = (open(&volume), ["a".to_owned()]);
    let mut summary = Summary::default();
    assert_eq!(log.add([readings("a", 1..3), readings("b", 3..5)].concat(), &wanted, &summary), []);
    summary.resumed_at = Timestamp::from_second(2000).ok();
    assert_eq!(log.add(readings("a", 1990..2002), &wanted, &summary), []);
    assert_eq!(log.add(readings("a", 2010..2011), &wanted, &summary).len(), 1);
    log.write(&volume, LEAST_SHARE).unwrap();
    assert_eq!(on_disk(&dir).1, [1, 2, 2000, 2001, 2010]);
}

#[test]
fn a_gap_that_began_while_suspended_counts_from_the_resumption() {
    let dir = tempfile::tempdir().unwrap();
    let mut log = open(&Folder::lock(dir.path()).unwrap());
    let mut summary = Summary::default();
    summary.resumed_at = Timestamp::from_second(100).ok();
    let gaps = log.add([readings("a", 1..3), readings("a", 110..111)].concat(), &[], &summary);
    let [EventKind::KernelGap { from, to, .. }] = gaps.iter().map(|it| &it.kind).collect::<Vec<_>>()[..]
    else {
        panic!("{gaps:?}");
    };
    assert_eq!((from.as_second(), to.as_second()), (100, 110));
}

#[test]
fn a_run_that_is_only_in_the_older_files_is_not_written_again() {
    let dir = tempfile::tempdir().unwrap();
    let volume = Folder::lock(dir.path()).unwrap();
    // What the ring holds comes run by run, so a later file can begin with an earlier time.
    let mut ring = [readings("a", 1..300), readings("b", 1..400)].concat();
    ring[298].1.end = Some(RunEnd::Read);
    for _ in 0..2 {
        let mut log = open(&volume);
        assert_eq!(log.add(ring.clone(), &[], &Summary::default()), []);
        log.write(&volume, LEAST_SHARE).unwrap();
        assert_eq!(on_disk(&dir).1, (1..300).chain(1..400).collect::<Vec<_>>());
    }
}

/// A stand-in for a small volume: a folder whose files may take this many bytes.
struct Small(Folder, u64);

impl Volume for Small {
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let used: u64 = self.list()?.iter().map(|name| self.size(name).unwrap()).sum();
        let fitting = bytes.len().min(usize::try_from(self.1 - used).unwrap());
        self.0.append(name, &bytes[..fitting])?;
        if fitting == bytes.len() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.0.list()
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        self.0.size(name)
    }

    fn read(&self, name: &str, offset: u64) -> io::Result<impl io::Read> {
        self.0.read(name, offset)
    }

    fn truncate(&self, name: &str, size: u64) -> io::Result<()> {
        self.0.truncate(name, size)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(name)
    }
}

#[test]
fn a_volume_smaller_than_a_batch_keeps_the_newest_rows_and_a_full_one_keeps_them_waiting() {
    let dir = tempfile::tempdir().unwrap();
    let mut volume = Small(Folder::lock(dir.path()).unwrap(), 20 << 10);
    let mut log = open(&volume);
    log.add(readings("a", 1..900), &[], &Summary::default());
    log.write(&volume, 32 << 20).unwrap();
    let seconds = on_disk(&dir).1;
    assert_eq!(seconds, (seconds[0]..900).collect::<Vec<_>>());

    assert_eq!([log.drop_oldest_file(&volume), log.drop_oldest_file(&volume)], [true, false]);
    volume.1 = 0;
    log.add(readings("a", 900..905), &[], &Summary::default());
    assert!(log.write(&volume, 32 << 20).is_err() && log.has_pending());
    volume.1 = 20 << 10;
    log.write(&volume, 32 << 20).unwrap();
    assert_eq!(on_disk(&dir).1, [900, 901, 902, 903, 904]);
}
