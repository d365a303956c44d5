//! Simulated kernel readings for a [`Fixture`], one a second.

use std::fmt::Write;
use std::ops::Range;

use jiff::Timestamp;
use podmonitor_recording::layout::KERNEL_HEADER;

use crate::fixture::{Fixture, MI, PERIOD, START};

/// One second of a container. Memory is in Mi.
#[derive(Clone, Copy, Default)]
pub struct Second {
    pub millicores: u32,
    /// Of ten periods.
    pub throttled: u32,
    pub heap: u64,
    pub files: u64,
    /// Shared anonymous memory, all of it mapped.
    pub shared: u64,
    pub cache: u64,
    pub leftover: u64,
    /// What it reached since the reading before, which only the high-water mark shows.
    pub spike: u64,
    /// The cell `limit_hit` of an OOM kill.
    pub kill: Option<&'static str>,
}

pub fn heap(heap: u64) -> Second {
    Second { millicores: 20, heap, ..Second::default() }
}

impl Fixture {
    /// A run of `app` that is still going. `life` counts in samples, and `usage` gets the seconds since its start.
    pub fn running(self, life: Range<i64>, usage: impl Fn(u64) -> Second) -> Self {
        self.restart(life.start, 0).readings("app", life, "", usage)
    }

    /// `end` is the cell `end` of the last row.
    pub fn readings(
        self,
        container: &str,
        life: Range<i64>,
        end: &str,
        usage: impl Fn(u64) -> Second,
    ) -> Self {
        let (mut text, mut peak, seconds) = (KERNEL_HEADER.to_owned(), 0, (life.end - life.start) * PERIOD);
        for second in 1..=seconds {
            let Second { millicores, throttled, heap, files, shared, cache, leftover, spike, kill } =
                usage(second.unsigned_abs());
            let files = files + shared;
            peak = peak.max(spike).max(heap + files + cache);
            let time =
                Timestamp::from_millisecond((START + life.start * PERIOD + second) * 1000 + 250).unwrap();
            let memory = [heap + files + cache / 2, heap, files, cache, peak]
                .map(|it| (it * MI).to_string())
                .join(",");
            let (kills, hit, end) =
                (u8::from(kill.is_some()), kill.unwrap_or(""), if second == seconds { end } else { "" });
            write!(text, "{time},default,{},{container},1,{millicores}.5,10,{throttled},{memory},", self.pod)
                .unwrap();
            writeln!(text, "{kills},{},{},,,id-{:012},{hit},{end}", shared * MI, leftover * MI, life.start)
                .unwrap();
        }
        self.append("kernel.log", &text);
        self
    }
}
