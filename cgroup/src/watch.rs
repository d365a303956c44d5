//! Learns of new and removed cgroups from inotify. It can miss some, so a caller also scans now and then.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::tree::{ContainerDir, PodDir, Tree, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    PodCreated(PodDir),
    PodRemoved(PodDir),
    ContainerCreated(PodDir, ContainerDir),
    /// Its first process started, or its last one ended. Only v2 reports that.
    ProcessesChanged(PodDir, ContainerDir),
    ContainerRemoved(PodDir, ContainerDir),
    /// Changes were lost, so only a scan shows how things stand.
    Overflow,
}

#[derive(Debug)]
pub struct Watcher {
    tree: Arc<Tree>,
    inotify: OwnedFd,
    /// The cgroup of each watch.
    watches: HashMap<i32, PathBuf>,
}

impl Watcher {
    pub fn new(tree: Arc<Tree>) -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { tree, inotify, watches: HashMap::new() })
    }

    /// Reports the pods or containers that are created or removed in this cgroup.
    pub fn watch_children(&mut self, path: &Path) -> io::Result<()> {
        self.add(path, "", WatchFlags::CREATE | WatchFlags::DELETE)
    }

    pub fn watch_processes(&mut self, container: &ContainerDir) -> io::Result<()> {
        match self.tree.version() {
            Version::V1 => Ok(()),
            Version::V2 => self.add(&container.path, "cgroup.events", WatchFlags::MODIFY),
        }
    }

    /// Removes the watches of a cgroup and of all below it. The kernel does not do that when a cgroup is removed.
    pub fn forget(&mut self, path: &Path) {
        for (watch, _) in self.watches.extract_if(|_, watched| watched.starts_with(path)) {
            // It fails only if the watch is gone already.
            let _ = inotify::remove_watch(&self.inotify, watch);
        }
    }

    /// Waits for changes, and returns none if there are none within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Vec<Change> {
        let mut changes = Vec::new();
        let timeout = Timespec::try_from(timeout).unwrap_or_default();
        if poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], Some(&timeout)) != Ok(1) {
            return changes;
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                changes.push(Change::Overflow);
            }
            let Some(watched) = self.watches.get(&event.wd()) else { continue };
            let child = event.file_name().and_then(|name| name.to_str().ok());
            changes.extend(change(
                &self.tree,
                child.map_or(watched.clone(), |name| watched.join(name)),
                event.events(),
            ));
        }
        changes
    }

    fn add(&mut self, path: &Path, file: &str, flags: WatchFlags) -> io::Result<()> {
        let watch = inotify::add_watch(&self.inotify, self.tree.folder("memory", path).join(file), flags)?;
        self.watches.insert(watch, path.to_owned());
        Ok(())
    }
}

fn change(tree: &Tree, path: PathBuf, flags: ReadFlags) -> Option<Change> {
    let Some(pod) = tree.pod_of(&path) else {
        let change = if flags.contains(ReadFlags::CREATE) { Change::PodCreated } else { Change::PodRemoved };
        return PodDir::at(path)
            .filter(|_| flags.intersects(ReadFlags::CREATE | ReadFlags::DELETE))
            .map(change);
    };
    let container = ContainerDir::at(path)?;
    if flags.contains(ReadFlags::CREATE) {
        Some(Change::ContainerCreated(pod, container))
    } else if flags.contains(ReadFlags::DELETE) {
        Some(Change::ContainerRemoved(pod, container))
    } else {
        flags.contains(ReadFlags::MODIFY).then_some(Change::ProcessesChanged(pod, container))
    }
}
