//! CPU and memory, and how their values are shown.

use std::ops::{Index, IndexMut};

use podmonitor_recording::{Bytes, Nanocores};
use serde::Serialize;

pub(crate) const MILLICORE: u64 = 1_000_000;
pub(crate) const MEBIBYTE: u64 = 1 << 20;

/// One of the two things that are measured. Values are in nanocores or in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    #[serde(rename = "CPU")]
    Cpu,
    Memory,
}

/// One of something for each [`Metric`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByMetric<T> {
    pub cpu: T,
    pub memory: T,
}

impl<T> ByMetric<T> {
    pub fn from_fn(mut of: impl FnMut(Metric) -> T) -> Self {
        Self { cpu: of(Metric::Cpu), memory: of(Metric::Memory) }
    }
}

impl<T> Index<Metric> for ByMetric<T> {
    type Output = T;

    fn index(&self, metric: Metric) -> &T {
        if metric == Metric::Cpu { &self.cpu } else { &self.memory }
    }
}

impl<T> IndexMut<Metric> for ByMetric<T> {
    fn index_mut(&mut self, metric: Metric) -> &mut T {
        if metric == Metric::Cpu { &mut self.cpu } else { &mut self.memory }
    }
}

impl Metric {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> &'static str {
        if self == Self::Cpu { "CPU" } else { "memory" }
    }

    /// Its name in Kubernetes.
    pub fn resource(self) -> &'static str {
        if self == Self::Cpu { "cpu" } else { "memory" }
    }

    /// Of a Kubernetes quantity.
    pub fn parse(self, quantity: &str) -> Option<u64> {
        match self {
            Self::Cpu => quantity.parse().ok().map(|Nanocores(cpu)| cpu),
            Self::Memory => quantity.parse().ok().map(|Bytes(memory)| memory),
        }
    }

    pub fn show(self, value: u64) -> String {
        match self {
            Self::Cpu => Nanocores(value).to_string(),
            Self::Memory => Bytes(value).to_string(),
        }
    }

    /// With every digit, for two values that would otherwise look the same.
    pub(crate) fn show_exactly(self, value: u64) -> String {
        if self == Self::Cpu { self.quantity(value) } else { format!("{value} bytes") }
    }

    /// As an exact Kubernetes quantity.
    pub(crate) fn quantity(self, value: u64) -> String {
        match self {
            Self::Cpu => format!("{}m", Nanocores(value).millicores()),
            Self::Memory if value.is_multiple_of(MEBIBYTE) => format!("{}Mi", value / MEBIBYTE),
            Self::Memory if value.is_multiple_of(1_000_000) => format!("{}M", value / 1_000_000),
            Self::Memory => value.to_string(),
        }
    }

    /// The same, as people write it: whole Gi are not in Mi.
    pub fn written(self, value: u64) -> String {
        let is_round = self == Self::Memory && value > 0 && value.is_multiple_of(1 << 30);
        if is_round { format!("{}Gi", value >> 30) } else { self.quantity(value) }
    }

    /// What advice is rounded to.
    pub(crate) fn unit(self) -> u64 {
        if self == Self::Cpu { MILLICORE } else { MEBIBYTE }
    }
}

#[expect(clippy::cast_precision_loss, reason = "shares and charts need no more than 15 digits")]
pub fn float(value: u64) -> f64 {
    value as f64
}

/// The nearest whole number. A negative value gives zero.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
pub fn whole(value: f64) -> u64 {
    value.round() as u64
}

pub fn millicores(nanocores: u64) -> f64 {
    float(nanocores) / 1e6
}
