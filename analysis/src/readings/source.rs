//! Where a figure comes from.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The samples of the metrics API.
    #[default]
    Metrics,
    /// The node agent's readings. Samples fill in where it has none.
    Kernel,
}

impl Source {
    /// What one of its rows is called.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Metrics => "sample",
            Self::Kernel => "kernel reading",
        }
    }
}
