//! The result of one check.

use podmonitor_client::explain;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    /// An optional part is missing.
    Note,
    /// The user may not look at an optional part.
    Hidden,
    Unchecked,
    Warn,
    Fail,
}

pub struct Check {
    pub verdict: Verdict,
    pub what: String,
    /// Or another way to tell. It is empty for a check that passed.
    pub remedy: String,
}

impl Verdict {
    pub fn with(self, what: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { verdict: self, what: what.into(), remedy: remedy.into() }
    }
}

pub fn pass(what: impl Into<String>) -> Check {
    Verdict::Pass.with(what, "")
}

pub fn unchecked(error: &kube::Error, remedy: &str) -> Check {
    Verdict::Unchecked.with(format!("cannot be checked: {}", explain(error)), remedy)
}
