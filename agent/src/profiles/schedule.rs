//! The loop that gathers from every pod, and writes the profiles that are due.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use podmonitor_api::incident::KindAndName;
use podmonitor_client::{LogOnce, jitter, status_code};
use tokio::time::{sleep, timeout};

use super::gather::{self, Gatherer};
use super::outbox::Outbox;
use super::write::{self, Outcome};
use crate::publish::Failures;
use crate::store::SharedStore;
use crate::workload::Workloads;

const PERIOD: Duration = Duration::from_secs(15);
/// Gathering goes on after this, however slow the API server is. It is also within the pod's grace period.
const LONGEST_WRITING: Duration = Duration::from_secs(20);
/// Between the lookups for the pods that the agent finds when it starts, since all agents may start at once.
const LOOKUP_PAUSE: Duration = Duration::from_millis(500);
const WRITES_AT_ONCE: usize = 4;
const MOST_WORKLOADS: usize = 2000;

/// A namespace and a workload.
type Key = (String, KindAndName);

pub struct Profiles {
    client: Client,
    store: Arc<SharedStore>,
    workloads: Workloads,
    /// By the UID that their cgroups are named after.
    pods: HashMap<String, (Key, Gatherer)>,
    outboxes: HashMap<Key, Outbox>,
    failures: Mutex<Failures>,
    full: Mutex<LogOnce>,
}

impl Profiles {
    pub fn new(client: Client, store: Arc<SharedStore>) -> Self {
        let (workloads, pods, outboxes, failures, full) = Default::default();
        Self { client, store, workloads, pods, outboxes, failures, full }
    }

    /// It may be dropped at any point, and loses nothing by that.
    pub async fn run(&mut self) {
        loop {
            sleep(jitter(PERIOD, 10, 100)).await;
            if self.store.read(|store| store.health.has_listed_pods) {
                break;
            }
        }
        self.find_workloads(LOOKUP_PAUSE).await;
        self.gather();
        let workloads = self.outboxes.len();
        self.outboxes.values_mut().for_each(|outbox| outbox.spread_among(workloads));
        loop {
            sleep(PERIOD).await;
            self.find_workloads(Duration::ZERO).await;
            self.gather();
            let _ = timeout(LONGEST_WRITING, self.write(false)).await;
        }
    }

    /// Before the agent exits.
    pub async fn write_all(&mut self) {
        let all = async {
            self.find_workloads(Duration::ZERO).await;
            self.gather();
            // The first round may be taken up by a delivery from before.
            for _ in 0..2 {
                self.write(true).await;
            }
        };
        if timeout(LONGEST_WRITING, all).await.is_err() {
            tracing::warn!("the API server is too slow, so some profiles lack this agent's last minutes");
        }
    }

    async fn find_workloads(&mut self, pause: Duration) {
        let new: Vec<_> = self.store.update(|store, _| {
            self.pods.retain(|uid, _| store.get(uid).is_some());
            let new = store.pods_mut().filter(|(uid, _)| !self.pods.contains_key(*uid));
            new.filter_map(|(uid, entry)| Some((uid.clone(), Arc::clone(&entry.names.as_ref()?.pod))))
                .collect()
        });
        for (uid, pod) in new {
            if pod.controller().is_some() {
                sleep(jitter(pause, 50, 150)).await;
            }
            let key = (
                pod.metadata.namespace.clone().unwrap_or_default(),
                self.workloads.of(&self.client, &pod).await,
            );
            self.pods.insert(uid, (key, Gatherer::default()));
        }
    }

    fn gather(&mut self) {
        self.store.update(|store, now| {
            let is_crowded = self.outboxes.len() >= MOST_WORKLOADS;
            self.outboxes.retain(|_, outbox| !(outbox.is_stale(now) || (is_crowded && outbox.is_empty())));
            for (uid, entry) in store.pods_mut() {
                let Some((key, gatherer)) = self.pods.get_mut(uid) else { continue };
                // Its readings wait in the ring until there is room.
                if self.outboxes.len() < MOST_WORKLOADS || self.outboxes.contains_key(key) {
                    for part in gatherer.gather(entry) {
                        self.outboxes.entry(key.clone()).or_insert_with(|| Outbox::new(now)).add(&part, now);
                    }
                }
            }
        });
    }

    async fn write(&mut self, is_last: bool) {
        let now = self.store.clock.now();
        let is_due = |outbox: &Outbox| outbox.is_due(now) || (is_last && !outbox.is_empty());
        for (uid, (key, _)) in &self.pods {
            let Some(outbox) = self.outboxes.get_mut(key).filter(|outbox| is_due(outbox)) else { continue };
            let time = gather::whole_second(Timestamp::now());
            let trends: Vec<_> = self
                .store
                .read(|store| store.get(uid).into_iter().flat_map(|it| gather::trends(it, time)).collect());
            for part in &trends {
                outbox.add(part, now);
            }
        }
        let Self { client, outboxes, failures, full, .. } = self;
        let (client, failures, full) = (&*client, &*failures, &*full);
        let due = futures::stream::iter(outboxes.iter_mut().filter(|(_, outbox)| is_due(outbox)));
        let writes = due.for_each_concurrent(WRITES_AT_ONCE, async |((namespace, workload), outbox)| {
            // One that hangs must not be first in line again.
            outbox.retry_later(now);
            match write::deliver(client, namespace, workload, outbox.delivery()).await {
                Ok(Outcome::Stored(profile)) => {
                    failures.lock().clear(namespace);
                    outbox.delivered(&profile, now);
                }
                Ok(Outcome::Busy) => {}
                Ok(Outcome::NotWanted) => outbox.discard(now),
                Ok(Outcome::Full) => {
                    full.lock().update(Some(format!("namespace {namespace} has too many profiles for a new one; see whether the operator runs")));
                    outbox.discard(now);
                }
                Err(error) => {
                    failures.lock().log("profiles", namespace, &error);
                    if matches!(status_code(&error), Some(400 | 403 | 404 | 413 | 422)) {
                        outbox.discard(now);
                    }
                }
            }
        });
        writes.await;
    }
}
