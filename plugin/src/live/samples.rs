//! The metrics API's latest samples of many pods.

use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use podmonitor_analysis::{Key, Point};
use podmonitor_client::{METRICS_GROUP, explain, versions};
use podmonitor_collector::metrics::PollResult;
use podmonitor_recording::Target;
use serde_json::Value;

/// With no namespace, of all. The error is in words.
pub async fn list(
    client: &Client,
    namespace: Option<&str>,
    labels: &str,
) -> Result<Vec<(Key, Point)>, String> {
    let mut failure = "the cluster has no metrics API".to_owned();
    let within = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    for version in versions(client, METRICS_GROUP).await.map_err(|error| explain(&error))? {
        let request =
            Request::new(format!("/apis/{version}{within}/pods")).list(&ListParams::default().labels(labels));
        match client.request::<Value>(request.map_err(|error| explain(&error))?).await {
            Ok(list) => return Ok(list["items"].as_array().into_iter().flatten().flat_map(points).collect()),
            Err(error) => failure = explain(&error),
        }
    }
    Err(failure)
}

fn points(pod: &Value) -> Vec<(Key, Point)> {
    let PollResult::Sample(sample) = PollResult::from_http(200, pod.to_string().as_bytes(), None) else {
        return Vec::new();
    };
    let [namespace, pod] =
        ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap_or_default().to_owned());
    let target = Target { namespace, pod };
    let usage = sample.containers.into_iter().filter_map(|(name, usage)| Some((name, usage.ok()?)));
    usage
        .map(|(name, (cpu, memory))| {
            (Key::new(&target, &name), Point::new(sample.time, cpu, memory, sample.window))
        })
        .collect()
}
