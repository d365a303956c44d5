//! The loop that gathers from every pod, and writes the profiles that are due.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use podmonitor_client::owner::Workloads;
use podmonitor_client::{LogOnce, jitter, status_code};
use podmonitor_recording::ObjectName;
use tokio::time::{Instant, sleep, timeout};

use super::gather::{self, Gatherer};
use super::outbox::{HurryAllowance, Outbox};
use super::write::{self, Outcome};
use crate::clock::SECOND;
use crate::publish::Failures;
use crate::store::SharedStore;
use crate::workload;

const PERIOD: Duration = Duration::from_secs(15);
/// Between two rounds, it looks this often for pods whose memory has risen.
const GLANCE: Duration = Duration::from_secs(1);
/// By then it shows whether a rise was page cache.
const RISE_SETTLED: u64 = 4 * SECOND;
/// Gathering goes on after this, however slow the API server is. It is also within the pod's grace period.
const LONGEST_WRITING: Duration = Duration::from_secs(20);
/// Between the lookups for the pods that the agent finds when it starts, since all agents may start at once.
const LOOKUP_PAUSE: Duration = Duration::from_millis(500);
const WRITES_AT_ONCE: usize = 4;
const MOST_WORKLOADS: usize = 2000;

/// A namespace and a workload.
type Key = (String, ObjectName);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    /// Only what has risen, and only what is in a hurry.
    Glance,
    Scheduled,
    Last,
}

pub struct Profiles {
    client: Client,
    store: Arc<SharedStore>,
    workloads: Workloads,
    /// By the UID that their cgroups are named after.
    pods: HashMap<String, (Key, Gatherer)>,
    outboxes: HashMap<Key, Outbox>,
    allowance: HurryAllowance,
    failures: Mutex<Failures>,
    full: Mutex<LogOnce>,
}

impl Profiles {
    pub fn new(client: Client, store: Arc<SharedStore>) -> Self {
        let (workloads, pods, outboxes, allowance, failures, full) = Default::default();
        Self { client, store, workloads, pods, outboxes, allowance, failures, full }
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
        self.gather(Round::Scheduled);
        let workloads = self.outboxes.len();
        self.outboxes.values_mut().for_each(|outbox| outbox.spread_among(workloads));
        let mut last_round = Instant::now();
        loop {
            sleep(GLANCE).await;
            let round = if last_round.elapsed() >= PERIOD { Round::Scheduled } else { Round::Glance };
            if round == Round::Scheduled
                || self.store.read(|store| store.pods().any(|it| it.rose_at.is_some()))
            {
                self.find_workloads(Duration::ZERO).await;
                self.gather(round);
            }
            let _ = timeout(LONGEST_WRITING, self.write(round)).await;
            if round == Round::Scheduled {
                last_round = Instant::now();
            }
        }
    }

    /// Before the agent exits.
    pub async fn write_all(&mut self) {
        let all = async {
            self.find_workloads(Duration::ZERO).await;
            self.gather(Round::Last);
            // The first round may be taken up by a delivery from before.
            for _ in 0..2 {
                self.write(Round::Last).await;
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
            // A guess would split its workload's history. Its readings wait in the ring for the next round.
            let Some(workload) = workload::of(&pod.metadata, &self.workloads, &self.client).await else {
                return;
            };
            let key = (pod.metadata.namespace.clone().unwrap_or_default(), workload);
            self.pods.insert(uid, (key, Gatherer::default()));
        }
    }

    fn gather(&mut self, round: Round) {
        self.store.update(|store, now| {
            let is_crowded = self.outboxes.len() >= MOST_WORKLOADS;
            self.outboxes.retain(|_, outbox| !(outbox.is_stale(now) || (is_crowded && outbox.is_empty())));
            for (uid, entry) in store.pods_mut() {
                let has_risen = entry.rose_at.is_some();
                // A run that no status has named yet cannot be gathered. A pause container never gets a name.
                let is_named = entry.runs.last().is_none_or(|run| run.name.is_some());
                entry.rose_at.take_if(|time| now.mono >= *time + RISE_SETTLED * if is_named { 1 } else { 4 });
                let Some((key, gatherer)) =
                    self.pods.get_mut(uid).filter(|_| has_risen || round != Round::Glance)
                else {
                    continue;
                };
                // Its readings wait in the ring until there is room.
                if self.outboxes.len() < MOST_WORKLOADS || self.outboxes.contains_key(key) {
                    for part in gatherer.gather(entry) {
                        self.outboxes
                            .entry(key.clone())
                            .or_insert_with(|| Outbox::new(now))
                            .add(&part, has_risen, now);
                    }
                }
            }
        });
    }

    async fn write(&mut self, round: Round) {
        let now = self.store.clock.now();
        let is_due = |outbox: &Outbox| match round {
            Round::Glance => false,
            Round::Scheduled => outbox.is_due(now),
            Round::Last => !outbox.is_empty(),
        };
        for (uid, (key, _)) in self.pods.iter().filter(|_| round != Round::Glance) {
            let Some(outbox) = self.outboxes.get_mut(key).filter(|outbox| is_due(outbox)) else { continue };
            let time = gather::whole_second(Timestamp::now());
            let trends: Vec<_> = self
                .store
                .read(|store| store.get(uid).into_iter().flat_map(|it| gather::trends(it, time)).collect());
            for part in &trends {
                outbox.add(part, false, now);
            }
        }
        let Self { client, outboxes, allowance, failures, full, .. } = self;
        let (client, failures, full) = (&*client, &*failures, &*full);
        let due = futures::stream::iter(outboxes.iter_mut().filter_map(|(key, outbox)| {
            let is_due = is_due(outbox);
            (is_due || outbox.take_hurry(allowance, now)).then_some((key, outbox, is_due))
        }));
        let writes = due.for_each_concurrent(WRITES_AT_ONCE, async |((namespace, workload), outbox, is_due)| {
            // One that hangs must not be first in line again.
            if is_due {
 outbox.retry_later(now);
}
            match write::deliver(client, namespace, workload, outbox.delivery()).await {
                Ok(Outcome::Stored(profile)) => {
                    failures.lock().clear(namespace);
                    outbox.delivered(&profile);
 if is_due { outbox.schedule_next(&profile, now); }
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
