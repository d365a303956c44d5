//! Requests to the metrics API, bounded in time and in size.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use http::header::RETRY_AFTER;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use k8s_metrics::v1beta1::PodMetrics;
use kube::client::Body;
use kube::{Client, Resource};
use podmonitor_client::{METRICS_GROUP, explain, status_code, versions};
use podmonitor_recording::Target;
use tokio::sync::Mutex;

use crate::metrics::{Failure, FailureKind, LARGEST_REPLY, PollResult};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Poller {
    client: Client,
    target: Target,
    /// The API's versions that have not failed yet, the one in use first. When none is left, discovery is asked again.
    versions: Mutex<VecDeque<String>>,
}

impl Poller {
    pub fn new(client: Client, target: Target) -> Arc<Self> {
        Arc::new(Self { client, target, versions: Mutex::default() })
    }

    pub async fn poll(self: Arc<Self>) -> PollResult {
        let mut untried = self.versions.lock().await;
        let result = tokio::time::timeout(TIMEOUT, self.ask(&mut untried))
            .await
            .unwrap_or_else(|_| PollResult::unavailable(format!("no answer in {}s", TIMEOUT.as_secs())));
        if matches!(result, PollResult::Failure(_)) {
            untried.pop_front();
        }
        result
    }

    async fn ask(&self, untried: &mut VecDeque<String>) -> PollResult {
        let failure = |kind, detail| PollResult::Failure(Failure { kind, detail, retry_after: None });
        if untried.is_empty() {
            match versions(&self.client, METRICS_GROUP).await {
                Ok(found) => untried.extend(found),
                Err(error) if matches!(status_code(&error), Some(401 | 403)) => {
                    return failure(FailureKind::Forbidden, explain(&error));
                }
                Err(error) => return PollResult::unavailable(explain(&error)),
            }
        }
        match untried.front() {
            Some(version) => {
                request(&self.client, version, &self.target).await.unwrap_or_else(PollResult::unavailable)
            }
            None => {
                failure(FailureKind::NotInstalled, format!("the API server has no group {METRICS_GROUP}"))
            }
        }
    }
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
