//! How far each run of a container has been recorded. That tells a new reading from a repeat, and shows the gaps.

use std::collections::VecDeque;

use jiff::Timestamp;
use podmonitor_recording::event::KernelGapReason::{self, AgentRestarted, AgentStalled, NotReceived};
use podmonitor_recording::kernel::KernelReading;

/// The agent keeps 15 minutes, in which a pod has far fewer runs.
const MOST_RUNS: usize = 128;
/// The agent reads each second. A window longer than this is a gap, since what memory did within it is unknown.
const LONGEST_WINDOW_MILLIS: i64 = 5000;
/// A window begins at the reading before it, unless the node's clock was adjusted.
const TOLERANCE_MILLIS: i64 = 900;

#[derive(Debug, PartialEq, Eq)]
pub struct Gap {
    pub container: String,
    pub from: Timestamp,
    pub to: Timestamp,
    pub reason: KernelGapReason,
}

/// The last reading of each run, the most recently read at the back.
#[derive(Debug, Default)]
pub struct Cursors {
    runs: VecDeque<Cursor>,
    /// Readings of other runs up to this time may be in files that were not read back.
    pub floor_millis: i64,
}

#[derive(Debug)]
struct Cursor {
    container: String,
    last: KernelReading,
    /// The run has ended, or a gap stands for the rest of it.
    is_closed: bool,
}

impl Cursors {
    pub fn is_new(&self, reading: &KernelReading) -> bool {
        match self.runs.iter().rfind(|cursor| cursor.last.run == reading.run) {
            Some(cursor) => reading.millis > cursor.last.millis && cursor.last.end.is_none(),
            None => reading.millis > self.floor_millis,
        }
    }

    /// Takes a new reading, and returns the gap before it, if there is one.
    pub fn advance(&mut self, container: &str, reading: KernelReading) -> Option<Gap> {
        let is_unmeasured = reading.window().is_none();
        let gap = if let Some(index) = self.runs.iter().rposition(|cursor| cursor.last.run == reading.run) {
            let last = self.runs.remove(index)?.last;
            let reason = match reading.millis - last.millis {
                _ if is_unmeasured => Some(AgentRestarted),
                _ if reading.start_millis() - last.millis > TOLERANCE_MILLIS => Some(NotReceived),
                distance => (distance > LONGEST_WINDOW_MILLIS).then_some(AgentStalled),
            };
            reason.map(|reason| (last, reason))
        } else {
            let is_earlier =
                |cursor: &&mut Cursor| cursor.container == container && cursor.last.millis <= reading.millis;
            let previous = self.runs.iter_mut().rfind(is_earlier);
            // A run that began while the agent was stalled has one long first window.
            let start = KernelReading::new(reading.start_millis(), reading.run);
            let stall =
                (reading.millis - start.millis > LONGEST_WINDOW_MILLIS).then_some((start, AgentStalled));
            let reason = if is_unmeasured { AgentRestarted } else { NotReceived };
            previous.filter(|it| !it.is_closed || is_unmeasured).map_or(stall, |previous| {
                previous.is_closed = true;
                Some((previous.last, reason))
            })
        };
        if self.runs.len() == MOST_RUNS {
            self.floor_millis =
                self.runs.pop_front().map_or(0, |oldest| oldest.last.millis).max(self.floor_millis);
        }
        let container = container.to_owned();
        self.runs.push_back(Cursor {
            container: container.clone(),
            last: reading,
            is_closed: reading.end.is_some(),
        });
        gap.map(|(last, reason)| Gap { container, from: last.time(), to: reading.time(), reason })
    }

    pub fn has_open_runs(&self) -> bool {
        self.runs.iter().any(|cursor| !cursor.is_closed)
    }

    /// The pod is over, and no more readings will come. Returns the gap at the end of each run that lacks its last.
    pub fn close(&mut self, now: Timestamp) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for Cursor { container, last, is_closed } in self.runs.iter_mut().filter(|it| !it.is_closed) {
            *is_closed = true;
            let from = last.time();
            gaps.push(Gap { container: container.clone(), from, to: now.max(from), reason: NotReceived });
        }
        gaps
    }

    /// The stream's parameter `after`.
    pub fn to_query(&self) -> String {
        let runs =
            self.runs.iter().filter_map(|Cursor { last, .. }| Some(format!("{}:{}", last.run?, last.millis)));
        runs.collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::kernel::{Field, RunEnd, RunId};

    use super::*;

    fn reading(run: u8, second: i64, window: Option<u64>) -> KernelReading {
        let mut reading = KernelReading::new(second * 1000, RunId::parse(&format!("{run:012}")));
        reading.set(Field::Window, window.map(|seconds| seconds * 1000));
        reading
    }

    fn gaps(readings: &[KernelReading]) -> Vec<(i64, i64, KernelGapReason)> {
        let mut cursors = Cursors::default();
        let mut gaps: Vec<_> =
            readings.iter().filter_map(|reading| cursors.advance("app", *reading)).collect();
        gaps.extend(cursors.close(Timestamp::from_second(999).unwrap()));
        gaps.iter().map(|gap| (gap.from.as_second(), gap.to.as_second(), gap.reason)).collect()
    }

    fn last(mut reading: KernelReading) -> KernelReading {
        reading.end = Some(RunEnd::Read);
        reading
    }

    #[test]
    fn each_hole_gets_its_reason_and_a_restart_is_none() {
        let one = Some(1);
        assert_eq!(gaps(&[reading(1, 1, None), last(reading(1, 2, one)), last(reading(2, 60, one))]), []);
        let holes = [reading(1, 1, one), reading(1, 3, one), reading(1, 13, Some(10)), reading(1, 15, None)];
        let expected =
            [(1, 3, NotReceived), (3, 13, AgentStalled), (13, 15, AgentRestarted), (15, 999, NotReceived)];
        assert_eq!(gaps(&holes), expected);
        assert_eq!(gaps(&[last(reading(1, 30, Some(20)))]), [(10, 30, AgentStalled)]);
        assert_eq!(gaps(&[reading(1, 1, one), last(reading(2, 60, one))]), [(1, 60, NotReceived)]);
        assert_eq!(gaps(&[last(reading(1, 1, one)), last(reading(3, 60, None))]), [(1, 60, AgentRestarted)]);
    }

    #[test]
    fn a_reading_is_new_once_even_if_its_run_is_named_late() {
        let mut cursors = Cursors { floor_millis: 2000, ..Cursors::default() };
        cursors.advance("app", reading(1, 10, None));
        cursors.advance("init", last(reading(2, 5, None)));
        let candidates =
            [(1, 10), (1, 11), (2, 6), (3, 3), (3, 2)].map(|(run, second)| reading(run, second, None));
        assert_eq!(candidates.map(|reading| cursors.is_new(&reading)), [false, true, false, true, false]);
        assert_eq!(cursors.to_query(), "id-000000000001:10000,id-000000000002:5000");
    }
}
