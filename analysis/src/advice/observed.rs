//! What advice is drawn from.

use crate::growth::Growth;
use crate::history::Ending;
use crate::usage::Usage;
use crate::wording::count;

const FEWEST_SAMPLES: usize = 20;

/// One container of one pod.
pub struct Observed<'a> {
    pub pod: &'a str,
    pub usage: &'a Usage,
    /// Over means of 15 s.
    pub smoothed_cpu_p95: Option<u64>,
    /// Of the run that had not ended by the last sample.
    pub growth: Option<Growth>,
    pub endings: &'a [Ending],
    pub covered_seconds: f64,
}

impl Observed<'_> {
    pub fn has_enough_samples(&self) -> bool {
        self.usage.samples >= FEWEST_SAMPLES
    }

    pub fn too_few_samples(&self) -> String {
        format!("{}, and advice takes {FEWEST_SAMPLES}", count(self.usage.samples, "sample"))
    }
}
