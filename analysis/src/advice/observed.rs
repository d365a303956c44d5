//! The input of the advice.

use crate::growth::Growth;
use crate::history::Ending;
use crate::usage::Usage;
use crate::wording::count;

const FEWEST_SAMPLES: usize = 20;

/// One container of one pod.
pub struct Observed<'a> {
    pub pod: &'a str,
    pub usage: &'a Usage,
    /// The p95 of CPU, over means of 15 s.
    pub smoothed_cpu_p95: Option<u64>,
    /// Steady growth in the run that was still going at the last sample.
    pub growth: Option<Growth>,
    pub endings: &'a [Ending],
    pub covered_seconds: f64,
}

impl Observed<'_> {
    pub fn has_enough_samples(&self) -> bool {
        self.usage.samples >= FEWEST_SAMPLES
    }

    pub fn too_few_samples(&self) -> String {
        format!("{}, and advice needs {FEWEST_SAMPLES}", count(self.usage.samples, "sample"))
    }
}
