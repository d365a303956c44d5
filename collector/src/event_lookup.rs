//! After a container has ended, asks the cluster's Events whether the kubelet killed it.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use kube::Client;
use podmonitor_client::pod::{ClusterEvents, Pod};
use podmonitor_client::{explain, status_code};
use podmonitor_recording::event::Termination;
use podmonitor_recording::{Event, Record};
use tokio::time::{sleep, timeout};

/// `kubectl pm record --wait` gives the collector 10 s after a pod's deletion.
const LONGEST: Duration = Duration::from_secs(6);
const RETRY: Duration = Duration::from_secs(1);

/// `None` if no record is an end that needs explaining. The future gives nothing if the Events cannot be listed.
pub fn start(client: &Client, pod: &Pod, records: &[Record]) -> Option<BoxFuture<'static, Vec<Event>>> {
    let events = records.iter().filter_map(Record::event);
    let ends: Vec<_> = events.filter(|event| may_be_a_kill(event, pod)).cloned().collect();
    if ends.is_empty() {
        return None;
    }
    let (client, pod) = (client.clone(), pod.clone());
    let lookup = async move {
        let is_oom = |event: &Event| event.termination().is_some_and(Termination::is_oom_kill);
        let mut found = None::<ClusterEvents>;
        // What was found by the time limit still counts.
        let _ = timeout(LONGEST, list(&client, &pod, ends.iter().any(is_oom), &mut found)).await;
        let listed = |end| found.as_ref()?.listed_for(end, &pod, Timestamp::now());
        ends.iter().filter_map(listed).collect()
    };
    Some(lookup.boxed())
}

/// False for a container that simply ran to completion, so that no Events are listed for it.
fn may_be_a_kill(event: &Event, pod: &Pod) -> bool {
    let Some(end) = event.termination() else { return false };
    end.exit_code != 0
        || pod.metadata.deletion_timestamp.is_some()
        || event.container.as_deref().is_some_and(|name| pod.may_kill(name))
}

async fn list(client: &Client, pod: &Pod, with_node: bool, found: &mut Option<ClusterEvents>) {
    loop {
        match ClusterEvents::of_pod(client, pod).await {
            Ok(events) if !events.awaits_job(pod) => {
                let events = found.insert(events);
                if with_node {
                    // Only a collector that is bound cluster-wide may read these.
                    let _ = events.add_system_ooms(client).await;
                }
                return;
            }
            Ok(events) => *found = Some(events),
            Err(error) if matches!(status_code(&error), Some(401 | 403)) => {
                let cause = explain(&error);
                return tracing::warn!(
                    "{cause}; without the right to list Events, this end's cause is less certain"
                );
            }
            Err(error) => tracing::debug!("cannot list Events: {}", explain(&error)),
        }
        sleep(RETRY).await;
    }
}
