//! The kernel readings of one container while they are read. Those that come in the order of time are compressed.

use std::collections::HashSet;

use anyhow::Result;
use podmonitor_analysis::Span;
use podmonitor_analysis::kernel::{merge, sort_by_run};
use podmonitor_recording::kernel::{KernelReading, Ring, RunId};

use super::rows::Rows;

#[derive(Debug, Default)]
pub struct Readings {
    /// Its times rise, and each run's readings are together.
    ordered: Ring,
    count: usize,
    last: Option<(i64, Option<RunId>)>,
    runs: HashSet<Option<RunId>>,
    /// Repeats, and rows that a spreadsheet has sorted.
    others: Rows<KernelReading>,
}

impl Readings {
    pub fn add(&mut self, reading: &KernelReading) -> Result<()> {
        let is_later = self.last.is_none_or(|(millis, _)| millis < reading.millis);
        if !(is_later
            && (self.last.is_some_and(|(_, run)| run == reading.run) || self.runs.insert(reading.run)))
        {
            return self.others.add(*reading);
        }
        self.ordered.push(reading);
        (self.last, self.count) = (Some((reading.millis, reading.run)), self.count + 1);
        Ok(())
    }

    /// It may count a repeat twice.
    pub fn count(&self) -> usize {
        self.count + self.others.count()
    }

    /// Each reading once, in the order of runs. With `merge_for`, calm stretches are merged for reports on those spans.
    pub fn finish(self, merge_for: Option<&[Span]>) -> Vec<KernelReading> {
        let ordered = self.ordered.after(i64::MIN);
        let Some(mut all) = self.others.finish() else {
            return match merge_for {
                Some(spans) => merge(ordered, spans),
                None => ordered.collect(),
            };
        };
        all.extend(ordered);
        sort_by_run(&mut all);
        match merge_for {
            Some(spans) => merge(all.iter().copied(), spans),
            None => all,
        }
    }
}
