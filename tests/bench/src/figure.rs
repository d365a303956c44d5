//! A measured value, and the target that it is held to.

use std::time::Duration;

use serde_json::{Value, json};

pub const MIB: f64 = 1_048_576.0;

#[derive(Clone, Copy)]
pub enum Unit {
    Bytes,
    Count,
    Millicores,
    Ratio,
    Seconds,
}

impl Unit {
    pub fn of(self, key: &str, value: f64) -> Figure {
        assert!(value.is_finite(), "{key} is {value}");
        Figure { key: key.to_owned(), unit: self, value, limit: None }
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::Bytes if value < MIB => format!("{:.1} KiB", value / 1024.0),
            Self::Bytes => format!("{:.2} MiB", value / MIB),
            Self::Count => format!("{value:.0}"),
            Self::Millicores => format!("{value:.3}m"),
            Self::Ratio if value < 0.1 => format!("{value:.4}"),
            Self::Ratio => format!("{value:.3}"),
            Self::Seconds => format!("{value:.2} s"),
        }
    }
}

pub struct Figure {
    key: String,
    unit: Unit,
    value: f64,
    limit: Option<f64>,
}

impl Figure {
    pub fn at_most(self, limit: f64) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub fn with_suffix(self, suffix: &str) -> Self {
        Self { key: self.key + suffix, ..self }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "key": self.key,
            "value": self.value,
            "shown": self.unit.show(self.value),
            "limit": self.limit.map(|limit| self.unit.show(limit)),
            "met": self.limit.map(|limit| self.value <= limit),
        })
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn millicores(used: Duration, window: Duration) -> f64 {
    used.div_duration_f64(window) * 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_met_up_to_its_limit() {
        let met = |value| Unit::Ratio.of("ratio", value).at_most(0.5).to_json()["met"].take();
        assert_eq!([met(0.5), met(0.5001)], [true, false]);
    }
}
