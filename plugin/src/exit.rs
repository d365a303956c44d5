//! The exit codes, which scripts rely on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Over budget, a failed Job, a damaged backup, what `--fail-on` names, or a check of `doctor` failed.
    Failure = 1,
    Error = 2,
    CannotTell = 3,
}
