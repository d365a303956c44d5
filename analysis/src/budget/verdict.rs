//! A budget, and its outcome.

use serde::Serialize;

use crate::readings::{Amounts, Key, Source};
use crate::wording::count;

#[derive(Debug, Default)]
pub struct Budget {
    pub max: Amounts,
    /// In millionths, so that exactly 10% more is within 10%.
    pub max_increase: Amounts,
    pub ignore_noise: bool,
    /// A container that has no baseline yet passes.
    pub allow_missing_baseline: bool,
    pub no_oom: bool,
    /// The container of each OOM kill that an incident holds. The recording may have it too.
    pub incident_kills: Vec<Key>,
    pub min_samples: usize,
}

/// Ordered so that the maximum of several checks is the overall verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Within,
    #[strum(to_string = "cannot tell")]
    CannotTell,
    Over,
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

impl Check {
    pub(crate) fn new(subject: &str, source: Option<Source>, (verdict, detail): Outcome) -> Self {
        Self { subject: subject.to_owned(), verdict, detail, source }
    }
}

pub fn too_few(samples: usize, source: Source, min_samples: usize) -> String {
    format!("{}, and --min-samples is {min_samples}", count(samples, source.noun()))
}
