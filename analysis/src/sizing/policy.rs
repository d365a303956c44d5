//! The choices that a user has in the advice.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The percentile of CPU, over means of 15 s, that becomes the request.
    pub cpu_percentile: u8,
    /// What is added to the peak of memory.
    pub memory_margin_percent: u16,
    /// A memory limit may fall, or be set where there is none.
    pub lowers_limits: bool,
    /// Nothing falls before a container was seen for this long, or a Job for three runs. Zero lowers at once.
    pub min_history: Duration,
}

impl Default for Policy {
    /// The percentile and the margin are Robusta KRR's.
    fn default() -> Self {
        Self {
            cpu_percentile: 95,
            memory_margin_percent: 15,
            lowers_limits: false,
            min_history: Duration::ZERO,
        }
    }
}
