//! Decides which of the agent's readings are recorded, and writes them once.

use std::collections::VecDeque;
use std::io;

use jiff::Timestamp;
use podmonitor_recording::kernel::{KernelFiles, KernelReading, KernelRow};
use podmonitor_recording::volume::Volume;
use podmonitor_recording::{Event, EventKind, Summary, Target};

use super::cursors::{Cursors, Gap};
use crate::writer::is_full;

/// With less room than this there are no kernel files.
pub const LEAST_SHARE: u64 = 64 << 10;

pub struct KernelLog {
    target: Target,
    files: KernelFiles,
    pub cursors: Cursors,
    /// Lines that are not on disk yet. The stream is not read while there are any, so the agent's ring is the buffer.
    pending: VecDeque<String>,
}

impl KernelLog {
    pub fn open(volume: &impl Volume, target: Target) -> io::Result<Self> {
        let (mut cursors, mut first) = (Cursors::default(), None);
        let files = KernelFiles::open(volume, |row| {
            first.get_or_insert(row.reading.millis);
            cursors.advance(row.container, row.reading);
        })?;
        cursors.floor_millis = first.filter(|_| files.has_rotated()).unwrap_or(0).max(cursors.floor_millis);
        Ok(Self { target, files, cursors, pending: VecDeque::new() })
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Queues the readings that are new and wanted. Returns the gaps before them, which must be recorded first.
    pub fn add(
        &mut self,
        readings: Vec<(String, KernelReading)>,
        wanted: &[String],
        summary: &Summary,
    ) -> Vec<Event> {
        let mut gaps = Vec::new();
        for (container, reading) in readings {
            if reading.run.is_none() || !self.cursors.is_new(&reading) {
                continue;
            }
            gaps.extend(self.cursors.advance(&container, reading));
            if is_wanted(&container, reading.time(), wanted, summary) {
                let Target { namespace, pod } = &self.target;
                self.pending
                    .push_back(format!("{}\n", KernelRow { namespace, pod, container: &container, reading }));
            }
        }
        self.events(gaps, wanted, summary)
    }

    /// Returns the gaps at the end of a pod whose last readings did not come.
    pub fn close(&mut self, now: Timestamp, wanted: &[String], summary: &Summary) -> Vec<Event> {
        let gaps = self.cursors.close(now);
        self.events(gaps, wanted, summary)
    }

    fn events(&self, gaps: Vec<Gap>, wanted: &[String], summary: &Summary) -> Vec<Event> {
        // An earlier collector may have recorded the gap, and been killed before the reading that ends it.
        let is_recorded = |gap: &Gap| {
            let known = summary.pod.as_ref().and_then(|pod| pod.containers.get(&gap.container));
            known.is_some_and(|container| container.kernel_gap_from == Some(gap.from))
        };
        let new = gaps
            .into_iter()
            .filter(|gap| is_wanted(&gap.container, gap.from, wanted, summary) && !is_recorded(gap));
        let event = |Gap { container, from, to, reason }| Event {
            time: to,
            target: self.target.clone(),
            container: Some(container),
            kind: EventKind::KernelGap { from, to, reason },
        };
        new.map(event).collect()
    }

    /// Writes the pending lines, and keeps the files within `share`.
    pub fn write(&mut self, volume: &impl Volume, share: u64) -> io::Result<()> {
        if share < LEAST_SHARE {
            self.pending.clear();
            return self.files.shrink_to(volume, 0);
        }
        self.files.shrink_to(volume, share)?;
        while self.has_pending() {
            let mut room = KernelFiles::largest_append(share);
            let fits =
                |line: &&String| room.checked_sub(line.len() as u64).inspect(|rest| room = *rest).is_some();
            let lines: Vec<_> = self.pending.iter().take_while(fits).map(String::as_str).collect();
            match self.files.append(volume, lines.concat().as_bytes(), share) {
                Ok(()) => drop(self.pending.drain(..lines.len())),
                Err(error) if is_full(&error) && self.files.drop_oldest(volume)? => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Makes room for the samples on a full volume. Returns whether there was a file to drop.
    pub fn give_way(&mut self, volume: &impl Volume) -> bool {
        self.files.drop_oldest(volume).unwrap_or(false)
    }
}

/// The agent also has the time in which the monitor was suspended, and that after its duration.
fn is_wanted(container: &str, time: Timestamp, wanted: &[String], summary: &Summary) -> bool {
    let is_after_end = summary.pacing.expired && Some(time) > summary.expected_since;
    (wanted.is_empty() || wanted.iter().any(|name| name == container))
        && Some(time) >= summary.resumed_at
        && !is_after_end
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::ops::Range;

    use podmonitor_recording::kernel::{Field, RunId};
    use podmonitor_recording::volume::Folder;

    use super::*;

    fn readings(container: &str, seconds: Range<i64>) -> Vec<(String, KernelReading)> {
        let reading = |second| {
            let mut reading = KernelReading::new(second * 1000, RunId::parse(&container.repeat(12)));
            reading.set(Field::Window, Some(1000));
            (container.to_owned(), reading)
        };
        seconds.map(reading).collect()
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
            let mut log = KernelLog::open(&volume, Target::default()).unwrap();
            now += rng.i64(1..200);
            assert_eq!(log.add(readings("a", (now - 900).max(1)..now), &[], &Summary::default()), []);
            log.write(&volume, LEAST_SHARE).unwrap();
            let (size, seconds) = on_disk(&dir);
            assert_eq!(seconds, (seconds[0]..now).collect::<Vec<_>>());
            assert!(size as u64 <= LEAST_SHARE + 300 && (seconds[0] == 1 || size > 48 << 10), "{size}");
            volume.append("kernel.log", b"1970-01-01T00:00:01.000Z,a torn ro").unwrap();
        }
        KernelLog::open(&volume, Target::default()).unwrap().write(&volume, 0).unwrap();
        assert_eq!(on_disk(&dir), (0, vec![]));
    }

    #[test]
    fn other_containers_and_suspended_time_are_left_out_and_are_no_gap() {
        let dir = tempfile::tempdir().unwrap();
        let volume = Folder::lock(dir.path()).unwrap();
        let (mut log, wanted) = (KernelLog::open(&volume, Target::default()).unwrap(), ["a".to_owned()]);
        let mut summary = Summary::default();
        assert_eq!(log.add([readings("a", 1..3), readings("b", 3..5)].concat(), &wanted, &summary), []);
        summary.resumed_at = Timestamp::from_second(2000).ok();
        assert_eq!(log.add(readings("a", 1990..2002), &wanted, &summary), []);
        assert_eq!(log.add(readings("a", 2010..2011), &wanted, &summary).len(), 1);
        log.write(&volume, LEAST_SHARE).unwrap();
        assert_eq!(on_disk(&dir).1, [1, 2, 2000, 2001, 2010]);
    }
}
