//! The input of the advice.

use podmonitor_recording::Bytes;

use super::factors::Factors;
use crate::growth::Growth;
use crate::history::Ending;
use crate::kernel::KernelUsage;
use crate::source::Source;
use crate::usage::Usage;
use crate::wording::count;

const FEWEST_SAMPLES: usize = 20;
pub const FEWEST_KERNEL_SECONDS: f64 = 60.0;

/// One container of one pod.
pub struct Observed<'a> {
    pub pod: &'a str,
    /// From the kernel readings if there are any, as are the figures below.
    pub usage: &'a Usage,
    /// Of the metrics API.
    pub samples: usize,
    pub kernel: Option<&'a KernelUsage<'a>>,
    /// From the kernel, it is that of the whole life of each run.
    pub peak: Option<Bytes>,
    pub factors: Factors,
    /// The chosen percentile of CPU, over means of 15 s.
    pub cpu_percentile: Option<u64>,
    /// Steady growth in the run that was still going at the last sample.
    pub growth: Option<Growth>,
    pub endings: Vec<&'a Ending>,
    pub covered_seconds: f64,
}

impl Observed<'_> {
    pub fn source(&self) -> Source {
        if self.kernel.is_some() { Source::Kernel } else { Source::Metrics }
    }

    /// Such as `20 samples`.
    pub fn rows(&self) -> String {
        count(self.usage.samples, self.source().noun())
    }

    pub fn has_enough_samples(&self) -> bool {
        let has_completed =
            |it: &KernelUsage<'_>| it.is_whole && self.endings.iter().all(|end| end.diagnosis.is_none());
        self.samples >= FEWEST_SAMPLES
            || self
                .kernel
                .is_some_and(|kernel| self.covered_seconds >= FEWEST_KERNEL_SECONDS || has_completed(kernel))
    }

    pub fn too_few_samples(&self) -> String {
        match self.source() {
            Source::Metrics => format!("{}, and advice needs {FEWEST_SAMPLES}", self.rows()),
            Source::Kernel => {
                format!("{}, and advice needs a minute of them, or a run that completed", self.rows())
            }
        }
    }
}
