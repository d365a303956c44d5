//! What would undo a change made in the cluster, and where to make it instead.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Manager {
    pub tool: Tool,
    /// Of its release, application or custom resource.
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// It owns the workload, and sets its template anew at once.
    #[strum(to_string = "operator, no patch")]
    Operator,
    Helm,
    #[strum(to_string = "Argo CD")]
    ArgoCd,
    Flux,
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, kind, name } = self;
        match tool {
            Tool::Operator => write!(
                f,
                "The {kind} {name} makes its pods, so no patch is made. Change the values in that {kind}'s spec."
            ),
            Tool::Helm => write!(
                f,
                "Change the values of the release {name}. After a `kubectl patch`, its next upgrade may fail."
            ),
            Tool::ArgoCd | Tool::Flux => {
                write!(f, "Change it in the source of the {kind} {name}, which undoes a `kubectl patch`.")
            }
        }
    }
}
