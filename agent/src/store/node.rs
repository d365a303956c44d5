//! All pods of the node, and what is dropped from them as time passes or memory runs short.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::pod::PodEntry;
use super::run::Run;
use crate::clock::{self, MINUTE, Now};

const KEPT: u64 = 15 * MINUTE;
/// What a run takes beside its readings.
const RUN_OVERHEAD: usize = 1024;
/// Its share of its pod's spec and status, which are kept only for its sake once it has ended.
const POD_SHARE: usize = 2048;

#[derive(Debug, Default)]
pub struct Store {
    /// By the UID that their cgroups are named after.
    pub pods: HashMap<String, PodEntry>,
    bound: usize,
    pub health: Health,
    pub is_rescuing: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Health {
    /// When the containers were last read.
    pub read_at: Option<Now>,
    pub has_listed_pods: bool,
    pub is_watching: bool,
    pub layout: Layout,
    pub containers: usize,
    /// Containers that are not read, because the node has too many.
    pub skipped_containers: usize,
    pub bytes: usize,
    pub evicted_runs: u64,
    pub unnamed_runs: u64,
}

/// Whether the agent finds the containers in this node's cgroups. Its own is no sandbox, so one must match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// No pod's status has a running container yet.
    #[default]
    Untried,
    UnmatchedSince(u64),
    Known,
}

impl Store {
    pub fn check_layout(&mut self, now: Now) {
        let mut statuses = self.pods.values().flat_map(|entry| &entry.pod).flat_map(|pod| pod.statuses());
        self.health.layout = match self.health.layout {
            known @ Layout::Known => known,
            _ if self.runs().any(|run| run.container.is_some()) => Layout::Known,
            Layout::Untried if statuses.any(|it| it.state.running.is_some()) => {
                Layout::UnmatchedSince(now.mono)
            }
            unchanged => unchanged,
        };
    }

    pub fn pod(&mut self, cgroup_uid: &str) -> &mut PodEntry {
        self.pods.entry(cgroup_uid.to_owned()).or_default()
    }

    /// A pod that a new list does not have was deleted while the watch was down.
    pub fn finish_listing(&mut self, listed: &HashSet<String>) {
        let missing = self.pods.iter_mut().filter(|(uid, _)| !listed.contains(*uid));
        missing.for_each(|(_, entry)| entry.is_deleted = true);
        (self.health.has_listed_pods, self.health.is_watching) = (true, true);
    }

    /// Drops what is too old, what was never named, and then what does not fit.
    pub fn prune(&mut self, now: Now) {
        for pod in self.pods.values_mut() {
            // Until its pod's last status, a name may still come: a watch can be silent through a long outage.
            let has_all_names = pod.has_final_status();
            let is_over = |run: &Run| {
                run.ended_at.is_some_and(|ended| {
                    now.mono >= ended + KEPT || (has_all_names && run.container.is_none())
                })
            };
            let unnamed = pod
                .drop_runs(is_over)
                .into_iter()
                .filter(|run| run.container.is_none() && !run.may_be_sandbox);
            self.health.unnamed_runs += unnamed.count() as u64;
            pod.runs.iter_mut().for_each(|run| run.ring.keep_last(KEPT.cast_signed()));
        }
        self.health.bytes = self.runs().map(size).sum();
        if self.health.bytes > self.bound {
            self.evict();
        }
        self.pods.retain(|_, entry| !entry.runs.is_empty() || (entry.pod.is_some() && !entry.is_deleted));
    }

    /// The runs that ended first go first. Only then do the running ones lose their oldest minutes.
    fn evict(&mut self) {
        let mut ended: Vec<_> =
            self.runs().filter_map(|run| Some((run.ended_at?, run.id, size(run)))).collect();
        ended.sort_unstable();
        let mut evicted = HashSet::new();
        for (_, id, size) in ended {
            if self.health.bytes > self.bound && evicted.insert(id) {
                self.health.bytes -= size;
            }
        }
        for pod in self.pods.values_mut() {
            self.health.evicted_runs += pod.drop_runs(|run| evicted.contains(&run.id)).len() as u64;
        }
        while self.health.bytes > self.bound {
            let runs = self.pods.values_mut().flat_map(|pod| &mut pod.runs);
            if runs.map(|run| run.ring.drop_oldest()).filter(|dropped| *dropped).count() == 0 {
                return;
            }
            self.health.bytes = self.runs().map(size).sum();
        }
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.pods.values().flat_map(|pod| &pod.runs)
    }
}

fn size(run: &Run) -> usize {
    let overhead = RUN_OVERHEAD + run.ended_at.map_or(0, |_| POD_SHARE);
    overhead + run.ring.bytes() + run.life.bytes() + run.processes.bytes()
}

/// The store, between the sampler's thread and the one that serves it.
#[derive(Debug)]
pub struct SharedStore {
    store: Mutex<Store>,
    /// The sum of the pods' versions.
    version: watch::Sender<u64>,
    has_risen: watch::Sender<bool>,
}

impl SharedStore {
    pub fn new(bound: usize) -> Self {
        let store = Mutex::new(Store { bound, ..Store::default() });
        Self { store, version: watch::Sender::new(0), has_risen: watch::Sender::new(false) }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Store) -> T) -> T {
        look(&self.store.lock())
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Store, Now) -> T) -> T {
        let mut store = self.store.lock();
        let outcome = change(&mut store, clock::now());
        let add = |(version, has_risen), pod: &PodEntry| {
            (version + pod.version, has_risen || pod.rose_at.is_some())
        };
        let (version, has_risen) = store.pods.values().fold((0, false), add);
        self.version.send_if_modified(|old| std::mem::replace(old, version) != version);
        self.has_risen.send_if_modified(|old| std::mem::replace(old, has_risen) != has_risen);
        outcome
    }

    /// It changes when some pod has news that should not wait for the next batch.
    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.version.subscribe()
    }

    /// Waits until some pod's memory has risen, and its profile has not taken that in.
    pub async fn until_risen(&self) {
        let _ = self.has_risen.subscribe().wait_for(|it| *it).await;
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::kernel::{Field, KernelReading, RunEnd, RunId};

    use super::*;
    use crate::clock::SECOND;

    fn at(second: u64) -> Now {
        Now { mono: second * SECOND, wall: (second * SECOND).cast_signed() }
    }

    fn read(store: &mut Store, pod: &str, run: u64, second: u64, is_last: bool) {
        let (pod, id) = (store.pod(pod), RunId::parse(&format!("{run:012}")).unwrap());
        if !pod.has_run(id) {
            pod.begin_run(id, true, at(second));
        }
        let mut reading = KernelReading::new(at(second).wall, Some(id)).with(Field::Periods, second % 2 * 10);
        reading.end = is_last.then_some(RunEnd::Read);
        pod.add(&reading, None, at(second));
    }

    #[test]
    fn under_any_churn_the_oldest_ended_runs_go_first_and_are_counted() {
        let mut store = Store { bound: 200 << 10, ..Store::default() };
        for second in 1..=2000 {
            read(&mut store, "service", 0, second, false);
            (0..5).for_each(|job| {
                read(&mut store, &format!("{second}-{job}"), second * 10 + job, second, true);
            });
            store.prune(at(second));
            assert!(store.health.bytes <= store.bound && store.pods.len() <= 67);
        }
        assert!(store.pod("service").runs[0].ring.after(0).count() >= 900);
        assert!(store.runs().all(|run| run.ended_at.is_none_or(|ended| ended > 1985 * SECOND)));
        assert_eq!(store.health.evicted_runs + store.runs().count() as u64, 10_001);

        store.bound = 4 << 10;
        store.prune(at(2000));
        let newest = store.pod("service").runs[0].ring.after(0).last().unwrap();
        assert!(store.health.bytes <= store.bound && newest.millis == at(2000).wall);
    }

    #[test]
    fn a_layout_is_unknown_only_while_containers_run_and_none_has_ever_had_a_cgroup() {
        let mut store = Store { bound: 1 << 20, ..Store::default() };
        let layout = |store: &mut Store, second| {
            store.check_layout(at(second));
            store.health.layout
        };
        read(&mut store, "just started", 1, 1, false);
        assert_eq!(layout(&mut store, 1), Layout::Untried);
        store.pod("sandboxed").name(&[2]);
        assert_eq!([2, 3].map(|second| layout(&mut store, second)), [Layout::UnmatchedSince(2000); 2]);
        store.pod("just started").name(&[1]);
        assert_eq!(layout(&mut store, 4), Layout::Known);
        store.pods.remove("just started");
        assert_eq!(layout(&mut store, 5), Layout::Known);
    }

    #[test]
    fn a_run_waits_out_an_outage_for_its_name_and_is_counted_if_none_comes() {
        let mut store = Store { bound: 1 << 20, ..Store::default() };
        (1..=3).for_each(|run| read(&mut store, "pod", run, run, true));
        (4..=5).for_each(|run| read(&mut store, "other", run, 3, true));
        store.finish_listing(&["pod".to_owned()].into());
        store.pod("pod").name(&[3]);
        store.prune(at(600));
        assert_eq!((store.runs().count(), store.health.unnamed_runs), (5, 0));
        // The first of each pod is its pause container, which no status names.
        store.finish_listing(&HashSet::new());
        store.prune(at(601));
        assert_eq!((store.runs().count(), store.health.unnamed_runs), (3, 1));
        store.pod("pod").name(&[3]);
        store.prune(at(903));
        assert_eq!((store.runs().count(), store.health.unnamed_runs), (0, 2));
        assert_eq!(store.pod("pod").totals("app").periods, 10);
    }
}
