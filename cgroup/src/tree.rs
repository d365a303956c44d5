//! Finds the pods and containers below `/sys/fs/cgroup`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::names;

/// How far below the top the pods' root may be. It is `kubelet.slice/kubelet-kubepods.slice` in kind, and the
/// kubelet's `cgroupRoot` can put it lower still.
const DEEPEST_ROOT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

/// A node's cgroups. Every path that it takes or gives is relative to the top of a hierarchy.
#[derive(Clone, Debug)]
pub struct Tree {
    mount: PathBuf,
    version: Version,
    /// Docker Desktop has one inside another, and a change of the kubelet's driver leaves the old one behind.
    pods_roots: Vec<PathBuf>,
    /// Where a runtime whose driver is not the kubelet's puts the containers. The pods' own cgroups are then empty.
    stray_parents: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodDir {
    /// For a static pod this is its annotation `kubernetes.io/config.hash`, and not the UID of its mirror pod.
    pub uid: String,
    pub path: PathBuf,
}

/// It may also be a pod's pause container, which only the pod's status can tell from the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerDir {
    pub id: String,
    pub path: PathBuf,
}

#[derive(Debug, Default)]
pub struct Scan {
    /// The folders in which new pods appear, and containers that are not in their pods.
    pub parents: Vec<PathBuf>,
    pub pods: Vec<PodDir>,
}

impl Tree {
    pub fn open(mount: &Path) -> io::Result<Self> {
        let version = if mount.join("cgroup.controllers").exists() { Version::V2 } else { Version::V1 };
        let mut tree = Self { mount: mount.to_owned(), version, pods_roots: vec![], stray_parents: vec![] };
        let mut level = tree.folders(Path::new(""))?;
        for _ in 0..DEEPEST_ROOT {
            let is_own = |path: &Path| {
                tree.pods_roots.is_empty() || tree.pods_roots.iter().any(|root| path.starts_with(root))
            };
            let roots = level.iter().filter(|path| names::is_pods_root(name(path)) && is_own(path));
            tree.pods_roots.extend(roots.cloned().collect::<Vec<_>>());
            // The agent's own container is one of them, so there is one to find.
            let strays = level.iter().filter(|path| names::stray_container(name(path)).is_some());
            tree.stray_parents.extend(strays.filter_map(|path| Some(path.parent()?.to_owned())));
            level = level.iter().flat_map(|path| tree.folders(path).unwrap_or_default()).collect();
        }
        tree.stray_parents.dedup();
        if tree.pods_roots.is_empty() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "it has no cgroup named kubepods"));
        }
        Ok(tree)
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn scan(&self) -> io::Result<Scan> {
        let (mut parents, mut pods) = (self.stray_parents.clone(), Vec::new());
        for root in &self.pods_roots {
            let mut folders = match self.folders(root) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && self.pods_roots.len() > 1 => {
                    continue;
                }
                folders => folders?,
            };
            let classes: Vec<_> = folders.extract_if(.., |path| names::is_qos_class(name(path))).collect();
            for class in &classes {
                folders.extend(self.folders(class)?);
            }
            pods.extend(folders.into_iter().filter_map(PodDir::at));
            parents.extend(classes.into_iter().chain([root.clone()]));
        }
        if self.pods_roots.len() > 1 {
            // Of a pod's two cgroups, the one that was left behind has no containers.
            pods.sort_by_cached_key(|pod| {
                (pod.uid.clone(), self.containers(pod).unwrap_or_default().is_empty())
            });
            pods.dedup_by(|a, b| a.uid == b.uid);
        }
        Ok(Scan { parents, pods })
    }

    /// It is empty for a pod of gVisor or Kata, whose containers have no cgroups on the node.
    pub fn containers(&self, pod: &PodDir) -> io::Result<Vec<ContainerDir>> {
        let mut folders = self.folders(&pod.path)?;
        let strays = self.stray_parents.iter().flat_map(|parent| self.folders(parent).unwrap_or_default());
        folders.extend(strays.filter(|path| self.pod_of(path).as_ref() == Some(pod)));
        Ok(folders.into_iter().filter_map(ContainerDir::at).collect())
    }

    /// The pod of the container at this path.
    pub(crate) fn pod_of(&self, container: &Path) -> Option<PodDir> {
        let Some((slice, _)) = names::stray_container(name(container)) else {
            return PodDir::at(container.parent()?.to_owned());
        };
        let parent = format!("{}.slice", slice.rsplit_once('-')?.0);
        let root = self.pods_roots.iter().find(|root| root.extension().is_some_and(|it| it == "slice"))?;
        PodDir::at(if names::is_qos_class(&parent) { root.join(parent) } else { root.clone() }.join(slice))
    }

    /// Where a cgroup's files of this controller are.
    pub(crate) fn folder(&self, controller: &str, path: &Path) -> PathBuf {
        match self.version {
            Version::V1 => self.mount.join(controller).join(path),
            Version::V2 => self.mount.join(path),
        }
    }

    fn folders(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for entry in fs::read_dir(self.folder("memory", path))? {
            let entry = entry?;
            folders.extend(entry.file_type()?.is_dir().then(|| path.join(entry.file_name())));
        }
        folders.sort();
        Ok(folders)
    }
}

impl PodDir {
    pub(crate) fn at(path: PathBuf) -> Option<Self> {
        Some(Self { uid: names::pod_uid(name(&path))?, path })
    }
}

impl ContainerDir {
    pub(crate) fn at(path: PathBuf) -> Option<Self> {
        let stray = names::stray_container(name(&path)).map(|(_, id)| id);
        Some(Self { id: stray.or(names::container_id(name(&path)))?.to_owned(), path })
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
