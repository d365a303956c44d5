//! The outcome of a budget.

use serde::Serialize;

use crate::readings::source::Source;
use crate::wording::count;

/// Ordered so that the maximum of several checks is the overall verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Within,
    CannotTell,
    Over,
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Within => "within",
            Self::CannotTell => "cannot tell",
            Self::Over => "over",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub subject: String,
    pub verdict: Verdict,
    pub detail: String,
    /// `None` for a check of a pod, or of the recording itself.
    pub source: Option<Source>,
}

/// A verdict, and the detail that explains it.
pub type Outcome = (Verdict, String);

pub fn too_few(samples: usize, source: Source, min_samples: usize) -> String {
    format!("{}, and --min-samples is {min_samples}", count(samples, source.noun()))
}
