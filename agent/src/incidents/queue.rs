//! The deaths that wait for their evidence or for the API server. Each has a task, so none holds up another.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use podmonitor_api::incident::KindAndName;

use super::death::Death;
use super::write::{Outcome, Writer};
use super::{examine, spec};
use crate::allowance::{Allowance, Subject};
use crate::quota::Quota;
use crate::store::{Failure, SharedStore, Store};
use crate::workload::Workloads;

/// All containers of a drained node may end at once. Only those within the allowance wait for more than seconds.
const MOST_WAITING: usize = 900;
const MOST_COUNTS: usize = 1000;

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
    /// The deaths that got no incident, which the next one tells of.
    skipped: Mutex<HashMap<Subject, u32>>,
}

/// The future adds the kills that the sampler finds.
pub fn start(client: Client, node: String, store: Arc<SharedStore>) -> (Queue, impl Future<Output = ()>) {
    let (writer, (workloads, allowance, skipped)) = (Writer::new(client.clone()), Default::default());
    let shared = Arc::new(Shared { client, node, store, workloads, writer, allowance, skipped });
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
                        let (written, run) = (Timestamp::now(), Some(kill.run));
                        Some(Death { cgroup_uid, pod, written, container, run, kill: Some(kill) })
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
        let examined = if death.kill.is_some() {
            tokio::time::sleep(examine::AFTER_KILL).await;
            examine::with_events(&self.store, death, None)?
        } else {
            examine::end(&self.client, &self.store, death).await?
        };
        let ending = &examined.ending;
        let failure = Failure {
            container: death.container.clone(),
            time: ending.time,
            cause: ending.cause()?,
            own_limit: ending.own_limit_hit(),
            leak_per_hour: ending.leak_per_hour(),
        };
        self.store.update(|store, _| store.pod(&death.cgroup_uid).note_failure(failure));
        let workload = self.workloads.of(&self.client, &death.pod).await;
        let subject = subject(death, &workload);
        let mut incident = spec::incident(death, examined, &workload, &self.node)?;
        if !self.allowance.lock().take(&subject, self.store.clock.now().mono) {
            self.skip(subject, 0);
            return None;
        }
        incident.spec.skipped = self.skipped.lock().remove(&subject);
        let outcome = self.writer.write(death, &incident).await;
        if outcome != Outcome::Stored {
            self.allowance.lock().give_back(&subject);
        }
        match outcome {
            Outcome::Stored => self.store.update(|store, _| store.health.incidents += 1),
            Outcome::Refused => self.skip(subject, incident.spec.skipped.unwrap_or(0)),
            Outcome::NotWanted => {}
        }
        Some(())
    }

    /// `earlier` is the count that this death's incident would have told of.
    fn skip(&self, subject: Subject, earlier: u32) {
        self.store.update(|store, _| store.health.skipped_incidents += 1);
        let mut skipped = self.skipped.lock();
        if skipped.len() >= MOST_COUNTS && !skipped.contains_key(&subject) {
            skipped.clear();
        }
        let count = skipped.entry(subject).or_default();
        *count = count.saturating_add(earlier).saturating_add(1);
    }
}

fn subject(death: &Death, workload: &KindAndName) -> Subject {
    let owner = format!("{}/{}", workload.kind, workload.name);
    Subject { namespace: death.namespace().to_owned(), owner, container: death.container.clone() }
}
