//! The deaths that wait for their evidence or for the API server. Each has a task, so none holds up another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use podmonitor_api::incident::{PodIncident, Repeat, series};
use podmonitor_client::owner::{Workloads, workload_by_name};

use super::death::Death;
use super::write::{Outcome, Writer};
use super::{examine, spec};
use crate::allowance::{Allowance, Subject};
use crate::quota::Quota;
use crate::store::{SharedStore, Store};
use crate::workload;

/// All containers of a drained node may end at once. Only those within the allowance wait for more than seconds.
const MOST_WAITING: usize = 900;
const MOST_COUNTS: usize = 1000;
/// The deaths of one series that get no incident are counted together, at most this often.
const COUNT_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Queue {
    waiting: Arc<Quota<String>>,
    shared: Arc<Shared>,
}

struct Shared {
    client: Client,
    node: String,
    store: Arc<SharedStore>,
    workloads: Workloads,
    writer: Writer,
    allowance: Mutex<Allowance>,
    skipped: Mutex<HashMap<Subject, Skipped>>,
    started: Timestamp,
}

/// The deaths of one series that got no incident, and that no incident counts yet.
struct Skipped {
    count: u32,
    latest: Repeat,
    /// A task is adding them to an incident's status.
    is_being_written: bool,
}

/// The future adds the kills that the sampler finds.
pub fn start(client: Client, node: String, store: Arc<SharedStore>) -> (Queue, impl Future<Output = ()>) {
    let (writer, (workloads, allowance, skipped)) = (Writer::new(client.clone()), Default::default());
    let shared = Arc::new(Shared {
        client,
        node,
        store,
        workloads,
        writer,
        allowance,
        skipped,
        started: Timestamp::now(),
    });
    let queue = Queue { waiting: Quota::new(MOST_WAITING, MOST_WAITING / 3), shared };
    (queue.clone(), queue.add_kills())
}

impl Queue {
    pub fn add(&self, death: Death, store: &mut Store) {
        let Some(permit) = self.waiting.admit(death.namespace().to_owned()) else {
            store.health.skipped_incidents += 1;
            return;
        };
        let shared = Arc::clone(&self.shared);
        tokio::spawn(async move {
            Box::pin(shared.handle(&death)).await;
            drop(permit);
        });
    }

    async fn add_kills(self) {
        let mut changes = self.shared.store.subscribe();
        while changes.changed().await.is_ok() {
            self.shared.store.update(|store, _| {
                let mut deaths = Vec::new();
                for (uid, entry) in store.pods_mut() {
                    let kills = entry.take_kills().into_iter().zip(std::iter::repeat(&entry.names));
                    deaths.extend(kills.filter_map(|((kill, container), names)| {
                        let (cgroup_uid, pod) = (uid.clone(), Arc::clone(&names.as_ref()?.pod));
                        let time = Timestamp::from_millisecond(kill.millis).ok()?;
                        Some(Death {
                            cgroup_uid,
                            pod,
                            time,
                            container,
                            run: Some(kill.run),
                            kill: Some(kill.number),
                        })
                    }));
                }
                for death in deaths {
                    self.add(death, store);
                }
            });
        }
    }
}

impl Shared {
    async fn handle(&self, death: &Death) -> Option<()> {
        let (ending, timeline) = examine::death(&self.client, &self.store, death).await?;
        self.store.update(|store, _| store.pod(&death.cgroup_uid).note_failure(&death.container, &ending));
        let workload = workload::of(&death.pod.metadata, &self.workloads, &self.client).await;
        let workload = workload.unwrap_or_else(|| workload_by_name(&death.pod.metadata));
        let mut incident = spec::incident(death, ending, timeline, &workload, &self.node)?;
        let subject =
            Subject { namespace: death.namespace().to_owned(), name: series(&incident.metadata).join("/") };
        if !self.allowance.lock().take(&subject, self.store.clock.now().mono) {
            return self.skip(death, &incident, &subject).await;
        }
        incident.spec.skipped = {
            let mut skipped = self.skipped.lock();
            let is_left = skipped.get(&subject).is_some_and(|it| !it.is_being_written);
            is_left.then(|| skipped.remove(&subject)).flatten().map(|it| it.count)
        };
        let outcome = self.writer.write(death, &incident).await;
        if outcome != Outcome::Stored {
            self.allowance.lock().give_back(&subject);
        }
        match outcome {
            Outcome::Stored => self.store.update(|store, _| store.health.incidents += 1),
            Outcome::Refused => self.skip(death, &incident, &subject).await?,
            Outcome::NotWanted => {}
        }
        Some(())
    }

    /// Counts a death whose `incident` is not stored. If no incident can take the count, the next that is made does.
    async fn skip(&self, death: &Death, incident: &PodIncident, subject: &Subject) -> Option<()> {
        self.store.update(|store, _| store.health.skipped_incidents += 1);
        let spec = &incident.spec;
        // An earlier agent has probably counted it.
        if spec.time.0.as_second() < self.started.as_second() {
            return None;
        }
        let (pod_name, time, started_at) =
            (spec.pod_name.clone(), spec.time.clone(), spec.started_at.clone());
        let latest = Repeat { pod_name, time, started_at, exit_code: spec.exit_code };
        if !self.add_skipped(subject, spec.skipped.unwrap_or(0).saturating_add(1), latest) {
            return None;
        }
        loop {
            tokio::time::sleep(COUNT_EVERY).await;
            let (count, latest) = self.skipped.lock().get(subject).map(|it| (it.count, it.latest.clone()))?;
            let is_counted = self.writer.count(death, &incident.metadata, count, latest).await;
            if is_counted == Some(false) {
                self.allowance.lock().forget(subject);
            }
            let mut all = self.skipped.lock();
            let skipped = all.get_mut(subject)?;
            if is_counted != Some(true) {
                skipped.is_being_written = false;
                return None;
            }
            skipped.count -= count;
            if skipped.count == 0 {
                return all.remove(subject).map(drop);
            }
        }
    }

    /// Returns whether the caller is the one to write them.
    fn add_skipped(&self, subject: &Subject, count: u32, latest: Repeat) -> bool {
        let mut all = self.skipped.lock();
        if all.len() >= MOST_COUNTS {
            all.retain(|_, it| it.is_being_written);
        }
        let first = Skipped { count: 0, latest: latest.clone(), is_being_written: false };
        let skipped = all.entry(subject.clone()).or_insert(first);
        skipped.count = skipped.count.saturating_add(count);
        if latest.time.0 >= skipped.latest.time.0 {
            skipped.latest = latest;
        }
        !std::mem::replace(&mut skipped.is_being_written, true)
    }
}
