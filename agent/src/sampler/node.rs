//! The sampler's loop: it reads all containers each second, and learns of new ones at once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use podmonitor_cgroup::{Change, ContainerDir, PodDir, Tree, Watcher};
use podmonitor_client::LogOnce;

use super::pod::Pod;
use crate::clock::{self, Now, SECOND};
use crate::store::{Layout, SharedStore, Store};

/// Containers that are new or close to their limits are checked this often.
const AT_RISK_PERIOD: u64 = SECOND / 10;
/// A scan finds what inotify missed. Without inotify it comes with every reading.
const SCAN_PERIOD: u64 = 30 * SECOND;
/// Without new or removed cgroups, the store grows by little in this time.
const PRUNING_PERIOD: u64 = 5 * SECOND;
/// How long no container may match a cgroup before that is logged.
const LAYOUT_PATIENCE: u64 = 5 * SECOND;
const UNKNOWN_LAYOUT: &str = "no running container of this node has a cgroup where the agent looks, so it reads nothing \
    and is not ready. Check that --cgroup-root is the node's /sys/fs/cgroup, and that the kubelet and the runtime use the \
    same cgroup driver. If both hold, report this node's layout: `cat /proc/PID/cgroup` there, for a container's process";
const MOST_CONTAINERS: usize = 2000;

pub struct Sampler {
    tree: Arc<Tree>,
    /// `None` where inotify is denied, as SELinux may do.
    watcher: Option<Watcher>,
    pods: BTreeMap<String, Pod>,
    last_step: Option<Now>,
    last_scan: Option<Now>,
    /// When the next reading of all containers is due.
    next_reading: u64,
    next_pruning: u64,
    /// The IDs of the containers past [`MOST_CONTAINERS`].
    skipped: HashSet<String>,
    warning: LogOnce,
    layout_warning: LogOnce,
}

impl Sampler {
    pub fn new(tree: Tree) -> Self {
        let tree = Arc::new(tree);
        Self {
            watcher: Watcher::new(Arc::clone(&tree)).inspect_err(warn_of_inotify).ok(),
            tree,
            pods: BTreeMap::new(),
            last_step: None,
            last_scan: None,
            next_reading: 0,
            next_pruning: 0,
            skipped: HashSet::new(),
            warning: LogOnce::default(),
            layout_warning: LogOnce::default(),
        }
    }

    /// `after_reading` is called each second, while the store is locked. Waking costs more than a look at the store
    /// does, so other tasks look here for whether they have work.
    pub fn run(mut self, store: &SharedStore, mut after_reading: impl FnMut(&mut Store, Now)) {
        let mut changes = Vec::new();
        loop {
            let wake_at = store.update(|store, now| {
                let is_reading = now.mono >= self.next_reading;
                let wake_at = self.step(changes, store, now);
                if is_reading {
                    after_reading(store, now);
                }
                wake_at
            });
            changes = self.wait(Duration::from_millis(wake_at.saturating_sub(clock::now().mono)));
        }
    }

    pub(super) fn wait(&mut self, timeout: Duration) -> Vec<Change> {
        let Some(watcher) = &mut self.watcher else {
            std::thread::sleep(timeout);
            return Vec::new();
        };
        watcher.wait(timeout)
    }

    /// Returns when the next step is due.
    pub(super) fn step(&mut self, mut changes: Vec<Change>, store: &mut Store, now: Now) -> u64 {
        // After a stall, what was created meanwhile may be as old as the last step.
        let created =
            self.last_step.replace(now).filter(|last| now.mono > last.mono + 2 * SECOND).unwrap_or(now);
        // New containers come first, so that what they use is not taken for that of one which has just ended.
        changes.sort_by_key(|change| !matches!(change, Change::PodCreated(_) | Change::ContainerCreated(..)));
        for change in changes {
            self.apply(change, created, store, now);
            self.next_pruning = 0;
        }
        if now.mono >= self.next_reading {
            if self.watcher.is_none() || self.last_scan.is_none_or(|last| now.mono >= last.mono + SCAN_PERIOD)
            {
                self.scan(self.watcher.is_none() || !self.skipped.is_empty(), store, now);
            }
            self.pods.iter_mut().for_each(|(uid, pod)| pod.read_all(store.pod(uid), now));
            self.next_reading = (now.mono / SECOND + 1) * SECOND;
            (store.health.read_at, store.health.containers) = (Some(now), self.containers());
            store.health.skipped_containers = self.skipped.len();
            store.check_layout(now);
            let is_unknown = matches!(store.health.layout, Layout::UnmatchedSince(since) if now.mono >= since + LAYOUT_PATIENCE);
            self.layout_warning.update(is_unknown.then(|| UNKNOWN_LAYOUT.to_owned()));
            if now.mono >= self.next_pruning {
                store.prune(now);
                self.next_pruning = (now.mono / PRUNING_PERIOD + 1) * PRUNING_PERIOD;
            }
        } else {
            let at_risk = self.pods.iter_mut().filter(|(_, pod)| pod.is_at_risk(now));
            at_risk.for_each(|(uid, pod)| pod.read_those_at_risk(store.pod(uid), now));
        }
        let has_risk = self.pods.values().any(|pod| pod.is_at_risk(now));
        self.next_reading.min(if has_risk { now.mono + AT_RISK_PERIOD } else { u64::MAX })
    }

    fn apply(&mut self, change: Change, created: Now, store: &mut Store, now: Now) {
        match change {
            Change::PodCreated(pod) | Change::PodRemoved(pod) => {
                self.scan_pod(&pod, Some(created), store, now);
            }
            Change::ContainerCreated(pod, container) => {
                self.add(&pod, vec![container], Some(created), store, now);
            }
            Change::ProcessesChanged(PodDir { uid, .. }, container) => {
                if let Some(pod) = self.pods.get_mut(&uid) {
                    pod.processes_changed(&container, store.pod(&uid), now);
                }
            }
            Change::ContainerRemoved(pod, container) => self.remove(&pod, &container, store, now),
            Change::Overflow => self.scan(true, store, now),
        }
    }

    /// Unless `lists_all`, it looks into a known pod only after news of it, which the status of any new container is.
    fn scan(&mut self, lists_all: bool, store: &mut Store, now: Now) {
        let found = self.tree.scan();
        self.warning
            .update(found.as_ref().err().map(|error| format!("cannot list the pods' cgroups: {error}")));
        let Ok(found) = found else { return };
        for parent in &found.parents {
            self.watch(|watcher| watcher.watch_children(parent));
        }
        // A skipped container may be of any age, so what its counters hold is not put into its first reading.
        let created = self.last_scan.replace(now).filter(|_| std::mem::take(&mut self.skipped).is_empty());
        let present: HashSet<_> = found.pods.iter().map(|pod| &pod.uid).collect();
        let gone: Vec<_> =
            self.pods.values().map(|pod| pod.dir.clone()).filter(|it| !present.contains(&it.uid)).collect();
        for dir in &found.pods {
            let version = store.pods.get(&dir.uid).map(|entry| entry.version);
            let before = self
                .pods
                .get_mut(&dir.uid)
                .and_then(|pod| std::mem::replace(&mut pod.scanned_version, version));
            if lists_all || before.is_none() || before != version {
                self.scan_pod(dir, created, store, now);
            }
        }
        for dir in &gone {
            self.scan_pod(dir, created, store, now);
        }
    }

    fn scan_pod(&mut self, dir: &PodDir, created: Option<Now>, store: &mut Store, now: Now) {
        // The watch comes before the listing, so that a container which is made in between is in one or the other.
        if !self.pods.contains_key(&dir.uid) {
            self.pods.insert(dir.uid.clone(), Pod::new(Arc::clone(&self.tree), dir.clone()));
            self.watch(|watcher| watcher.watch_children(&dir.path));
        }
        let (present, is_gone) = match self.tree.containers(dir) {
            Ok(present) => (present, false),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => (Vec::new(), true),
            Err(_) => return,
        };
        let known: Vec<_> = self.pods[&dir.uid].containers().cloned().collect();
        let new = present.iter().filter(|container| !known.contains(container)).cloned().collect();
        self.add(dir, new, created, store, now);
        for container in known.iter().filter(|container| !present.contains(container)) {
            self.remove(dir, container, store, now);
        }
        if is_gone {
            self.pods.remove(&dir.uid);
            self.watcher.iter_mut().for_each(|watcher| watcher.forget(&dir.path));
        }
    }

    fn add(
        &mut self,
        pod: &PodDir,
        mut new: Vec<ContainerDir>,
        created: Option<Now>,
        store: &mut Store,
        now: Now,
    ) {
        if new.is_empty() {
            return;
        }
        let room = MOST_CONTAINERS.saturating_sub(self.containers()).min(new.len());
        if room < new.len() && self.skipped.is_empty() && store.health.skipped_containers == 0 {
            tracing::warn!(
                "this node has more than {MOST_CONTAINERS} containers, so the newest are not read"
            );
        }
        self.skipped.extend(new.drain(room..).map(|container| container.id));
        for container in &new {
            self.watch(|watcher| watcher.watch_processes(container));
        }
        if let Some(known) = self.pods.get_mut(&pod.uid) {
            known.add(new, created, store.pod(&pod.uid), now);
        }
    }

    fn remove(&mut self, pod: &PodDir, container: &ContainerDir, store: &mut Store, now: Now) {
        if let Some(known) = self.pods.get_mut(&pod.uid) {
            known.remove(container, store.pod(&pod.uid), now);
        }
        self.watcher.iter_mut().for_each(|watcher| watcher.forget(&container.path));
    }

    fn watch(&mut self, add: impl FnOnce(&mut Watcher) -> std::io::Result<()>) {
        // A cgroup may be gone before it is watched. Any other failure would repeat, so scans take over.
        let failure = self.watcher.as_mut().and_then(|watcher| add(watcher).err());
        if let Some(error) = failure.filter(|error| error.kind() != std::io::ErrorKind::NotFound) {
            warn_of_inotify(&error);
            self.watcher = None;
        }
    }

    fn containers(&self) -> usize {
        self.pods.values().map(Pod::containers_being_read).sum()
    }
}

fn warn_of_inotify(error: &std::io::Error) {
    tracing::warn!("cannot use inotify, so a container that lives for under a second may be missed: {error}");
}
