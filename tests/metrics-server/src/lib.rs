//! What tests say to the test metrics server, and what it tells them.
//!
//! Both go through the API server, to subresources of one pod's metrics, so tests that script
//! different pods run side by side. The server keeps both in memory: a restart forgets them.

mod script;
mod served;

pub use script::{Reply, Script, Source};
pub use served::Served;

/// The API that the server provides.
pub const API_PATH: &str = "/apis/metrics.k8s.io/v1beta1";

/// Where to PUT a pod's [`Script`]. The pod need not exist yet.
pub fn script_path(namespace: &str, pod: &str) -> String {
    format!("{API_PATH}/namespaces/{namespace}/pods/{pod}/script")
}

/// Where to GET the list of what was [`Served`] for a pod.
pub fn served_path(namespace: &str, pod: &str) -> String {
    format!("{API_PATH}/namespaces/{namespace}/pods/{pod}/served")
}
