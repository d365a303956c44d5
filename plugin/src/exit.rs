//! The exit codes, which scripts rely on.

use podmonitor_analysis::budget::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Over budget, a failed Job, a trial that did harm, a damaged backup, what `--fail-on` names, or a check of `doctor` failed.
    Failure = 1,
    Error = 2,
    CannotTell = 3,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Within => Self::Success,
            Verdict::Over => Self::Failure,
            Verdict::CannotTell => Self::CannotTell,
        }
    }
}
