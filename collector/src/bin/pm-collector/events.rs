//! The collector's Kubernetes Events, sent one after another in the background.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use podmonitor_api::names;
use podmonitor_client::events::Notice;
use podmonitor_client::{Backoff, explain};
use podmonitor_recording::{Event, EventKind, Record};
use tokio::sync::{mpsc, oneshot};

const QUEUED: usize = 32;
/// With the backoff, about five minutes.
const ATTEMPTS: u32 = 16;

#[derive(Clone)]
pub struct Notices(mpsc::Sender<Message>);

enum Message {
    Tell(Notice),
    Flush { _done: oneshot::Sender<()> },
}

pub fn spawn(client: Client, monitor: ObjectReference) -> Notices {
    let (sender, mut queue) = mpsc::channel(QUEUED);
    tokio::spawn(async move {
        while let Some(message) = queue.recv().await {
            // A `Flush` is answered by being dropped.
            let Message::Tell(notice) = message else { continue };
            let mut backoff = Backoff::default();
            while let Err(error) = notice.publish(&client, names::COLLECTOR, &monitor).await {
                if backoff.failures() == ATTEMPTS {
                    tracing::warn!("giving up on the {} Event: {}", notice.reason, explain(&error));
                    break;
                }
                tokio::time::sleep(backoff.next_wait(Duration::from_secs(30))).await;
            }
        }
    });
    Notices(sender)
}

impl Notices {
    /// Events are a courtesy, and the recording is the record: with the queue full, this one is dropped.
    pub fn tell(&self, notice: Notice) {
        let _ = self.0.try_send(Message::Tell(notice));
    }

    /// Gives the queue a moment to empty, before the process ends.
    pub async fn flush(&self) {
        let (done, emptied) = oneshot::channel();
        let _ = self.0.try_send(Message::Flush { _done: done });
        let _ = tokio::time::timeout(Duration::from_secs(1), emptied).await;
    }

    pub fn tell_of(&self, record: &Record) {
        if let Record::Event(Event {
            time,
            target,
            container: Some(container),
            kind: EventKind::ContainerTerminated(end),
        }) = record
            && end.is_oom_kill()
        {
            let limit = end
                .memory_limit_bytes
                .map_or("no memory limit".to_owned(), |limit| format!("a limit of {limit}"));
            let message =
                format!("Container {container} of pod {} was OOMKilled at {time}, with {limit}", target.pod);
            self.tell(Notice::warning("OOMKilled", message, ""));
        }
    }
}
