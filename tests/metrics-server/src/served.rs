use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One request for a pod's metrics, and its reply. Lists, as `kubectl top pod` asks for, are not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Served {
    /// When the request came.
    pub at: Timestamp,
    /// 0 for a hang.
    pub code: u16,
    /// The bytes that were sent; empty for a huge body.
    pub body: String,
    /// Who asked, such as `system:serviceaccount:default:podmonitor-collector`.
    pub user: String,
}

impl Served {
    /// How many of a pod's latest replies the server keeps.
    pub const KEPT: usize = 4096;

    /// The body, if this was a 200 with whole JSON.
    pub fn sample(&self) -> Option<Value> {
        serde_json::from_str(&self.body).ok().filter(|_| self.code == 200)
    }
}
