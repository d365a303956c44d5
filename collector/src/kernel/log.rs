//! Decides which of the agent's readings are recorded, and writes them once.

use std::collections::VecDeque;
use std::io;

use jiff::Timestamp;
use podmonitor_recording::kernel::{KernelFiles, KernelReading, KernelRow};
use podmonitor_recording::volume::{Volume, is_full};
use podmonitor_recording::{Event, EventKind, Summary, Target};

use super::cursors::{Cursors, Gap};

/// With less room than this there are no kernel files.
pub const LEAST_SHARE: u64 = 64 << 10;
/// A volume that has no room for a whole batch is given this much at a time.
const SMALL_APPEND: u64 = 4 << 10;

#[derive(Default)]
pub struct KernelLog {
    target: Target,
    /// They are opened once the volume can be read.
    files: Option<KernelFiles>,
    pub cursors: Cursors,
    /// Lines that are not on disk yet. The stream is not read while there are any, so the agent's ring is the buffer.
    pending: VecDeque<String>,
}

impl KernelLog {
    pub fn new(target: Target) -> Self {
        Self { target, ..Self::default() }
    }

    fn open(&mut self, volume: &impl Volume) -> io::Result<()> {
        let (mut cursors, mut first) = (Cursors::default(), None);
        let files = KernelFiles::open(volume, |row| {
            first.get_or_insert(row.reading.millis);
            cursors.advance(row.container, row.reading);
        })?;
        cursors.floor_millis = first.filter(|_| files.has_rotated()).unwrap_or(0).max(cursors.floor_millis);
        (self.files, self.cursors) = (Some(files), cursors);
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.files.is_some()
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
        // Of a gap that began while the monitor was suspended, only the rest counts.
        let since_resumed =
            |gap: Gap| Gap { from: gap.from.max(summary.resumed_at.unwrap_or(gap.from)), ..gap };
        let new = gaps.into_iter().map(since_resumed).filter(|gap| {
            gap.from <= gap.to && is_wanted(&gap.container, gap.from, wanted, summary) && !is_recorded(gap)
        });
        let event = |Gap { container, from, to, reason }| Event {
            time: to,
            target: self.target.clone(),
            container: Some(container),
            kind: EventKind::KernelGap { from, to, reason },
        };
        new.map(event).collect()
    }

    /// Writes the pending lines, and keeps the files within `share`. Until they are open, it only opens them.
    pub fn write(&mut self, volume: &impl Volume, share: u64) -> io::Result<()> {
        let Some(files) = &mut self.files else { return self.open(volume) };
        if share < LEAST_SHARE {
            self.pending.clear();
            return files.shrink_to(volume, 0);
        }
        files.shrink_to(volume, share)?;
        let mut largest = KernelFiles::largest_append(share);
        while !self.pending.is_empty() {
            let mut room = largest;
            let fits =
                |line: &&String| room.checked_sub(line.len() as u64).inspect(|rest| room = *rest).is_some();
            let lines: Vec<_> = self.pending.iter().take_while(fits).map(String::as_str).collect();
            match files.append(volume, lines.concat().as_bytes(), share) {
                Ok(()) => drop(self.pending.drain(..lines.len())),
                Err(error) if is_full(&error) && largest > SMALL_APPEND => largest = SMALL_APPEND,
                Err(error) if is_full(&error) && files.drop_oldest(volume)? => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Makes room for the samples on a full volume. Returns whether there was a file to drop.
    pub fn drop_oldest_file(&mut self, volume: &impl Volume) -> bool {
        self.files.as_mut().is_some_and(|files| files.drop_oldest(volume).unwrap_or(false))
    }
}

pub fn is_stopped(summary: &Summary) -> bool {
    summary.pacing.suspend || summary.pacing.expired
}

/// The agent also has the time in which the monitor was suspended, and that after its duration.
fn is_wanted(container: &str, time: Timestamp, wanted: &[String], summary: &Summary) -> bool {
    let is_after_end = is_stopped(summary) && Some(time) > summary.expected_since;
    (wanted.is_empty() || wanted.iter().any(|name| name == container))
        && Some(time) >= summary.resumed_at
        && !is_after_end
}
