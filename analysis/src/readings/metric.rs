//! CPU and memory, and how their values are shown.

use podmonitor_recording::{Bytes, Nanocores};
use serde::{Serialize, Serializer};

/// One of the two things that are measured. Values are in nanocores or in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Cpu,
    Memory,
}

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Memory => "memory",
        }
    }

    /// The figure that budgets and comparisons use.
    pub fn figure_name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU p95",
            Self::Memory => "peak memory",
        }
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
        match self {
            Self::Cpu => format!("{}m", Nanocores(value).millicores()),
            Self::Memory => format!("{value} bytes"),
        }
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

#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
pub(crate) fn as_millicores<S: Serializer>(
    cpu: &Option<Nanocores>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    cpu.map(|cpu| millicores(cpu.0)).serialize(serializer)
}
