//! Requests to the metrics API, bounded in time and in size.

use std::collections::VecDeque;
use std::time::Duration;

use http::header::RETRY_AFTER;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use k8s_metrics::v1beta1::PodMetrics;
use kube::client::Body;
use kube::{Client, Resource};
use podmonitor_client::{METRICS_GROUP, explain, status_code, versions};
use podmonitor_recording::{GapReason, Target};

use crate::metrics::{LARGEST_REPLY, PollResult};

const TIMEOUT: Duration = Duration::from_secs(10);

/// The API's versions that have not failed yet, the one in use first. When none is left, discovery is asked again.
pub type Versions = VecDeque<String>;

/// It gives the versions back, for the next poll.
pub async fn poll(client: Client, target: Target, mut untried: Versions) -> (PollResult, Versions) {
    let result = tokio::time::timeout(TIMEOUT, ask(&client, &target, &mut untried))
        .await
        .unwrap_or_else(|_| PollResult::unavailable(format!("no answer in {}s", TIMEOUT.as_secs())));
    if matches!(result, PollResult::Failure(_)) {
        untried.pop_front();
    }
    (result, untried)
}

async fn ask(client: &Client, target: &Target, untried: &mut Versions) -> PollResult {
    if untried.is_empty() {
        match versions(client, METRICS_GROUP).await {
            Ok(found) => untried.extend(found),
            Err(error) if matches!(status_code(&error), Some(401 | 403)) => {
                return PollResult::failure(GapReason::Forbidden, explain(&error));
            }
            Err(error) => return PollResult::unavailable(explain(&error)),
        }
    }
    let Some(version) = untried.front() else {
        let detail = format!("the API server has no group {METRICS_GROUP}");
        return PollResult::failure(GapReason::MetricsNotInstalled, detail);
    };
    request(client, version, target).await.unwrap_or_else(PollResult::unavailable)
}

async fn request(client: &Client, version: &str, target: &Target) -> Result<PollResult, String> {
    let url =
        format!("/apis/{version}/namespaces/{}/{}/{}", target.namespace, PodMetrics::plural(&()), target.pod);
    let request = http::Request::get(url).body(Body::empty()).map_err(|error| explain(&error))?;
    let (head, body) = client.send(request).await.map_err(|error| explain(&error))?.into_parts();
    let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|error| {
        if error.is::<LengthLimitError>() {
            "the reply is larger than 1 MiB".to_owned()
        } else {
            explain(&*error)
        }
    })?;
    let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Ok(PollResult::from_http(head.status.as_u16(), &body.to_bytes(), retry_after.map(Duration::from_secs)))
}
