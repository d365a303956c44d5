//! The two choices that a user has in the advice.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factors {
    /// The percentile of CPU, over means of 15 s, that becomes the request.
    pub cpu_percentile: u8,
    /// What is added to the peak of memory.
    pub memory_margin_percent: u16,
}

impl Default for Factors {
    fn default() -> Self {
        Self { cpu_percentile: 95, memory_margin_percent: 15 }
    }
}

impl Factors {
    pub(super) fn memory_percent(self) -> u128 {
        100 + u128::from(self.memory_margin_percent)
    }

    /// Such as `× 1.15`.
    pub(super) fn times(self) -> String {
        format!("× {}.{:02}", self.memory_percent() / 100, self.memory_percent() % 100)
    }
}
