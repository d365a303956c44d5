//! The collector's Kubernetes Events, sent one after another in the background.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use podmonitor_api::names;
use podmonitor_client::event::NewEvent;
use podmonitor_client::explain;
use podmonitor_recording::Event;
use tokio::sync::{mpsc, oneshot};

const QUEUED: usize = 32;
/// With the backoff, about five minutes.
const RETRIES: usize = 16;
/// The jitter adds up to as much again.
const RETRY_CEILING: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct EventQueue(mpsc::Sender<Message>);

enum Message {
    Publish(NewEvent),
    Flush { _done: oneshot::Sender<()> },
}

pub fn spawn(client: Client, monitor: ObjectReference) -> EventQueue {
    let (sender, mut queue) = mpsc::channel(QUEUED);
    tokio::spawn(async move {
        while let Some(message) = queue.recv().await {
            // A `Flush` is answered by being dropped.
            let Message::Publish(event) = message else { continue };
            let backoff =
                ExponentialBuilder::new().with_max_delay(RETRY_CEILING).with_jitter().with_max_times(RETRIES);
            if let Err(error) = (|| event.publish(&client, names::COLLECTOR, &monitor)).retry(backoff).await {
                tracing::warn!("giving up on the {} Event: {}", event.reason, explain(&error));
            }
        }
    });
    EventQueue(sender)
}

impl EventQueue {
    /// If the queue is full, the Event is dropped. The recording does not depend on it.
    pub fn publish(&self, event: NewEvent) {
        let _ = self.0.try_send(Message::Publish(event));
    }

    /// Gives the queue a moment to empty, before the process ends.
    pub async fn flush(&self) {
        let (done, emptied) = oneshot::channel();
        let _ = self.0.try_send(Message::Flush { _done: done });
        let _ = tokio::time::timeout(Duration::from_secs(1), emptied).await;
    }

    pub fn publish_if_oom_kill(&self, event: &Event) {
        let Event { time, target, container: Some(container), .. } = event else { return };
        let Some(end) = event.termination().filter(|end| end.is_oom_kill()) else { return };
        let limit = end.memory_limit_bytes.map_or("no memory limit".into(), |it| format!("a limit of {it}"));
        let message =
            format!("Container {container} of pod {} was OOMKilled at {time}, with {limit}", target.pod);
        self.publish(NewEvent::warning("OOMKilled", message, ""));
    }
}
