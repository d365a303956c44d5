//! The loop that gathers from every pod, and writes the profiles that are due.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use itertools::Itertools;
use podmonitor_analysis::WorkloadName;
use podmonitor_client::owner::workload_by_name;
use podmonitor_client::{jitter, status_code};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::outbox::{HurryAllowance, Outbox};
use super::write::{self, Outcome};
use super::{gather, lookup};
use crate::agent::Agent;
use crate::clock::{self, MINUTE, SECOND};

const PERIOD: Duration = Duration::from_secs(15);
/// For the pods that are [calm](gather::is_calm). A round costs about as much however few readings it takes.
const CALM_PERIOD: u64 = MINUTE;
/// Between two rounds, it looks this often at the pods whose memory has risen, while there are any.
const GLANCE: Duration = Duration::from_secs(1);
/// By then it shows whether a rise was page cache.
const RISE_SETTLED: u64 = 4 * SECOND;
/// Gathering goes on after this, however slow the API server is. It is also within the pod's grace period.
const LONGEST_WRITING: Duration = Duration::from_secs(20);
const WRITES_AT_ONCE: usize = 4;
const MOST_WORKLOADS: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    /// Only what has risen, and only what is in a hurry.
    Glance,
    Scheduled,
    Last,
}

pub struct Profiles {
    agent: &'static Agent,
    outboxes: BTreeMap<WorkloadName, Outbox>,
    allowance: HurryAllowance,
    calm_due: u64,
    /// About how many workloads were running when the agent started.
    found: usize,
}

impl Profiles {
    pub fn new(agent: &'static Agent) -> Self {
        Self { agent, outboxes: BTreeMap::new(), allowance: HurryAllowance::default(), calm_due: 0, found: 0 }
    }

    /// It may be dropped at any point, and loses nothing by that.
    pub async fn run(&mut self) {
        let agent = self.agent;
        while !agent.store.read(|store| store.health.has_listed_pods) {
            sleep(GLANCE).await;
        }
        self.found = agent.store.read(|store| {
            let running = store.pods.values().filter(|entry| !entry.runs.is_empty()).flat_map(|it| &it.pod);
            running.map(|pod| (pod.namespace(), workload_by_name(&pod.metadata).name)).unique().count()
        });
        tokio::join!(lookup::follow(agent), self.rounds());
    }

    async fn rounds(&mut self) {
        let (mut last, mut scheduled) = (Instant::now(), Instant::now() + jitter(PERIOD, 10, 100));
        loop {
            let glance = async {
                if !self.outboxes.values().any(Outbox::is_in_a_hurry) {
                    self.agent.store.until_risen().await;
                }
                sleep_until(last + GLANCE).await;
            };
            let round = tokio::select! {
                biased;
                () = sleep_until(scheduled) => Round::Scheduled,
                () = glance => Round::Glance,
            };
            self.gather(round);
            let _ = timeout(LONGEST_WRITING, self.write(round)).await;
            last = Instant::now();
            // It keeps its own beat, or a stall of the API server would bring all agents into step.
            while round == Round::Scheduled && scheduled <= last {
                scheduled += PERIOD;
            }
        }
    }

    /// Before the agent exits.
    pub async fn write_all(&mut self) {
        let all = async {
            lookup::finish(self.agent).await;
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

    fn gather(&mut self, round: Round) {
        let Self { agent, outboxes, calm_due, found, .. } = self;
        agent.store.update(|store, now| {
            let takes_all = round == Round::Last || (round == Round::Scheduled && now.mono >= *calm_due);
            if takes_all {
                *calm_due = now.mono + CALM_PERIOD;
            }
            let is_crowded = outboxes.len() >= MOST_WORKLOADS;
            outboxes.retain(|_, outbox| !(outbox.is_stale(now) || (is_crowded && outbox.is_empty())));
            for entry in store.pods.values_mut() {
                let has_risen = entry.rose_at.is_some();
                // A run that no status has named yet cannot be gathered. A pause container never gets a name.
                let is_named =
                    entry.workload.is_some() && entry.runs.last().is_none_or(|run| run.container.is_some());
                entry.rose_at.take_if(|time| now.mono >= *time + RISE_SETTLED * if is_named { 1 } else { 4 });
                let is_wanted =
                    has_risen || takes_all || (round == Round::Scheduled && !gather::is_calm(entry, now));
                // Its readings wait in the ring until there is room.
                let has_room =
                    |it: &WorkloadName| outboxes.len() < MOST_WORKLOADS || outboxes.contains_key(it);
                let Some(workload) = entry.workload.as_ref().filter(|it| is_wanted && has_room(it)).cloned()
                else {
                    continue;
                };
                let among = if entry.named_runs().any(|(_, run)| !run.has_start) { *found } else { 0 };
                for part in gather::news(entry, now) {
                    let outbox = outboxes.entry(workload.clone()).or_insert_with(|| Outbox::new(among, now));
                    outbox.add(&part, has_risen, now);
                }
            }
        });
    }

    async fn write(&mut self, round: Round) {
        let Self { agent, outboxes, allowance, .. } = self;
        let now = clock::now();
        let is_due = |outbox: &Outbox| match round {
            Round::Glance => false,
            Round::Scheduled => outbox.is_due(now),
            Round::Last => !outbox.is_empty(),
        };
        // The store is locked for one pod at a time, so that the sampler does not wait for all the summaries.
        let pods: Vec<_> = agent.store.read(|store| {
            let all = store.pods.iter().filter(|_| round != Round::Glance);
            all.filter_map(|(uid, entry)| Some((uid.clone(), entry.workload.clone()?))).collect()
        });
        for (uid, workload) in pods {
            let Some(outbox) = outboxes.get_mut(&workload).filter(|outbox| is_due(outbox)) else { continue };
            let add = |part| outbox.add(&part, false, now);
            agent
                .store
                .read(|store| store.pods.get(&uid).into_iter().flat_map(gather::summaries).for_each(add));
        }
        let due = outboxes.iter_mut().filter_map(|(workload, outbox)| {
            let is_due = is_due(outbox);
            (is_due || outbox.take_hurry(allowance, now)).then_some((workload, outbox, is_due))
        });
        let send = async |(workload, outbox, is_due): (&WorkloadName, &mut Outbox, bool)| {
            // One that hangs must not be first in line again.
            if is_due {
                outbox.retry_later(now);
            }
            let namespace = &workload.namespace;
            let outcome = write::deliver(&agent.client, namespace, &workload.object, outbox.delivery()).await;
            agent.log("profiles", namespace, &outcome);
            match outcome {
                Ok(Outcome::Stored(profile)) => outbox.delivered(&profile, is_due, now),
                Ok(Outcome::NotWanted) => outbox.discard(now),
                Err(error) if matches!(status_code(&error), Some(400 | 403 | 404 | 413 | 422)) => {
                    outbox.discard(now);
                }
                Ok(Outcome::Busy) | Err(_) => {}
            }
        };
        futures::stream::iter(due).for_each_concurrent(WRITES_AT_ONCE, send).await;
    }
}
