//! The result of one check.

use podmonitor_client::explain;

pub enum Check {
    Pass(String),
    /// An optional part that is missing, and how to get it.
    Note(String, String),
    /// What is wrong, and the remedy.
    Warn(String, String),
    Fail(String, String),
}

pub fn unchecked(error: &kube::Error, remedy: &str) -> Check {
    Check::Warn(format!("cannot be checked: {}", explain(error)), remedy.to_owned())
}
