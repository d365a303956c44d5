//! Finds a pod's workload, without waiting long for the API server.

use std::time::Duration;

use kube::Client;
use kube::api::ObjectMeta;
use podmonitor_client::owner::{Workloads, workload_by_name};
use podmonitor_client::status_code;
use podmonitor_recording::ObjectName;

const TIMEOUT: Duration = Duration::from_secs(2);

/// `None` if a later try may succeed. Where its controller may not be read, the pod's name decides.
pub async fn of(pod: &ObjectMeta, workloads: &Workloads, client: &Client) -> Option<ObjectName> {
    match tokio::time::timeout(TIMEOUT, workloads.look_up(client, pod)).await.ok()? {
        Ok(workload) => Some(workload),
        Err(error) => matches!(status_code(&error), Some(400 | 403)).then(|| workload_by_name(pod)),
    }
}
