//! The result of one check.

use podmonitor_client::explain;

pub enum Check {
    Pass(String),
    /// An optional part that is missing, and how to get it.
    Note(String, String),
    /// An optional part that the user may not look at, and another way to tell.
    Hidden(String, String),
    /// Why it could not be made, and another way to tell.
    Unchecked(String, String),
    /// What is wrong, and the remedy.
    Warn(String, String),
    Fail(String, String),
}

pub fn unchecked(error: &kube::Error, remedy: &str) -> Check {
    Check::Unchecked(format!("cannot be checked: {}", explain(error)), remedy.to_owned())
}
