//! Writes records to the volume in order, and buffers them while it cannot be written.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use podmonitor_recording::volume::{Folder, is_full};
use podmonitor_recording::{Event, EventKind, GapReason, Limits, OpenError, Record, Store, Summary, Target};

/// An hour of a four-container pod at 15 s, in well under a megabyte.
const MOST_ROWS: usize = 1024;
const MOST_EVENTS: usize = 256;

#[derive(Debug, Default)]
pub struct BufferedWriter {
    path: PathBuf,
    target: Target,
    store: Option<Store<Folder>>,
    prepared: bool,
    backlog: Backlog,
    /// A file whose `FileDropped` is written or waiting.
    announced: Option<String>,
    /// Why the volume cannot be written, in the words of the first failure.
    failure: Option<String>,
    /// The last write failed for lack of space.
    pub is_full: bool,
}

impl BufferedWriter {
    pub fn new(path: PathBuf, target: Target) -> Self {
        Self { path, target, ..Self::default() }
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Of what is on disk, once the folder is open.
    pub fn summary(&self) -> Option<&Summary> {
        self.store.as_ref().map(Store::summary)
    }

    pub fn volume(&self) -> Option<&Folder> {
        self.store.as_ref().map(Store::volume)
    }

    pub fn open(&mut self) -> Result<(), OpenError> {
        let opened = Folder::lock(&self.path).and_then(Store::open);
        self.failure = opened.as_ref().err().map(|error| self.describe(error));
        opened.map(|store| self.store = Some(store))
    }

    pub fn forget_backlog(&mut self) {
        self.backlog = Backlog::default();
    }

    /// Writes the backlog and then `records`, as far as the volume allows. The events of dropped files are added
    /// to `records`.
    pub fn write(&mut self, records: &mut Vec<Record>, limits: Limits, now: Timestamp) {
        self.backlog.records.extend(records.iter().cloned());
        if self.store.is_some() {
            let written = self.flush(limits, now);
            // Even after a failure: with a lower `maxFiles` it is what makes room.
            let outcome = written.and(self.prune(records, limits, now));
            self.is_full = outcome.as_ref().is_err_and(is_full);
            match outcome {
                Ok(()) => self.failure = None,
                Err(error) if self.failure.is_none() => self.failure = Some(self.describe(&error.into())),
                Err(_) => {}
            }
        }
        self.backlog.trim();
    }

    fn flush(&mut self, limits: Limits, now: Timestamp) -> io::Result<()> {
        let Some(store) = &mut self.store else { return Ok(()) };
        if !self.prepared {
            store.prepare()?;
            self.prepared = true;
        }
        while let Some(record) = self.backlog.records.front() {
            store.append(record, limits)?;
            self.backlog.records.pop_front();
        }
        if let Some((from, to)) = self.backlog.lost {
            let kind = EventKind::Gap { from, to, reason: GapReason::StorageFailed };
            store.append(&event(&self.target, now, kind), limits)?;
            self.backlog.lost = None;
        }
        Ok(())
    }

    fn prune(&mut self, added: &mut Vec<Record>, limits: Limits, now: Timestamp) -> io::Result<()> {
        while let Some(file) = self.store.as_ref().and_then(|store| store.surplus(limits)) {
            let on_disk = self.summary().is_some_and(|summary| summary.told_of_drop(&file));
            if self.announced.replace(file.clone()).as_ref() != Some(&file) && !on_disk {
                let reason = format!("only {} files are kept", limits.files);
                let record = event(&self.target, now, EventKind::FileDropped { file: file.clone(), reason });
                self.backlog.records.push_back(record.clone());
                added.push(record);
                // If this fails the event waits, and the next flush reports the failure.
                let _ = self.flush(limits, now);
            }
            self.store.as_mut().map_or(Ok(()), |store| store.drop_file(&file))?;
        }
        Ok(())
    }

    fn describe(&self, error: &OpenError) -> String {
        let remedy = match error {
            OpenError::Io(error) if is_full(error) => "; grow the volume, or lower output.maxFiles",
            OpenError::Io(error) => match error.kind() {
                io::ErrorKind::PermissionDenied => "; let the collector's user write to that folder",
                io::ErrorKind::ReadOnlyFilesystem => "; make the volume writable",
                _ => "; check the volume",
            },
            _ => "",
        };
        format!("cannot write to {}: {error}{remedy}. Samples still go to the log", self.path.display())
    }
}

fn event(target: &Target, time: Timestamp, kind: EventKind) -> Record {
    Record::Event(Event { time, target: target.clone(), container: None, kind })
}

#[derive(Debug, Default)]
struct Backlog {
    records: VecDeque<Record>,
    /// The span of the records that did not fit.
    lost: Option<(Timestamp, Timestamp)>,
}

impl Backlog {
    /// Drops the oldest samples first, since the recent ones are worth more. Of the events it drops the newest,
    /// since later ones mean little without the pod and resources that the early ones name.
    fn trim(&mut self) {
        let rows =
            |record: &Record| if let Record::Sample(_, sample) = record { sample.readings.len() } else { 0 };
        let mut excess_rows = self.records.iter().map(rows).sum::<usize>().saturating_sub(MOST_ROWS);
        let mut events = 0;
        self.records.retain(|record| {
            let time = match record {
                Record::Sample(..) if excess_rows == 0 => return true,
                Record::Sample(_, sample) => {
                    excess_rows = excess_rows.saturating_sub(sample.readings.len());
                    sample.time
                }
                Record::Event(event) => {
                    events += 1;
                    if events <= MOST_EVENTS {
                        return true;
                    }
                    event.time
                }
            };
            self.lost = Some(self.lost.map_or((time, time), |(from, to)| (from.min(time), to.max(time))));
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use podmonitor_recording::{Bytes, Nanocores, Reading, Sample};

    use super::*;

    const ROOMY: Limits = Limits { file_size: 1 << 20, files: 8 };

    fn write(writer: &mut BufferedWriter, second: i64, limits: Limits) -> Vec<Record> {
        let readings = vec![Reading { container: "app".into(), cpu: Nanocores(1), memory: Bytes(1) }];
        let time = Timestamp::from_second(second).unwrap();
        let mut records = vec![Record::Sample(Target::default(), Sample { time, window: None, readings })];
        writer.write(&mut records, limits, time);
        records
    }

    #[test]
    fn what_outgrows_the_backlog_becomes_a_gap() {
        let dir = tempfile::tempdir().unwrap();
        let mut writer = BufferedWriter::new(dir.path().into(), Target::default());
        for second in 1..=1030 {
            write(&mut writer, second, ROOMY);
        }
        writer.open().unwrap();
        write(&mut writer, 1031, ROOMY);
        assert_eq!(writer.summary().unwrap().samples, 1025);
        let events = fs::read_to_string(dir.path().join("events.log")).unwrap();
        assert!(events.contains(
            r#""from":"1970-01-01T00:00:01Z","to":"1970-01-01T00:00:06Z","reason":"StorageFailed""#
        ));
    }

    #[test]
    fn each_dropped_file_is_recorded_once_and_its_samples_still_count() {
        let dir = tempfile::tempdir().unwrap();
        let mut writer = BufferedWriter::new(dir.path().into(), Target::default());
        writer.open().unwrap();
        let added: Vec<_> = (1..=100)
            .flat_map(|second| write(&mut writer, second, Limits { file_size: 1024, files: 2 }))
            .collect();
        // A file holds 23 of these rows.
        assert_eq!(added.len(), 100 + 3);
        drop(writer);
        assert_eq!(Store::open(Folder::lock(dir.path()).unwrap()).unwrap().summary().samples, 100);
    }
}
