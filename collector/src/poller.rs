//! One request to the metrics API, bounded in time and in size.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use k8s_metrics::v1beta1::PodMetrics;
use kube::client::Body;
use kube::{Client, Resource};
use podmonitor_client::explain;
use podmonitor_recording::Target;

use crate::metrics::{LARGEST_REPLY, PollResult};

const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn poll(client: Client, target: Target) -> PollResult {
    match tokio::time::timeout(TIMEOUT, request(&client, &target)).await {
        Ok(answer) => answer.unwrap_or_else(PollResult::unavailable),
        Err(_) => PollResult::unavailable(format!("no answer in {}s", TIMEOUT.as_secs())),
    }
}

async fn request(client: &Client, target: &Target) -> Result<PollResult, String> {
    let url = format!("{}/{}", PodMetrics::url_path(&(), Some(&target.namespace)), target.pod);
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
