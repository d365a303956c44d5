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
    pods_root: PathBuf,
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
    /// The folders in which new pods appear.
    pub parents: Vec<PathBuf>,
    pub pods: Vec<PodDir>,
}

impl Tree {
    pub fn open(mount: &Path) -> io::Result<Self> {
        let version = if mount.join("cgroup.controllers").exists() { Version::V2 } else { Version::V1 };
        let mut tree = Self { mount: mount.to_owned(), version, pods_root: PathBuf::new() };
        let mut level = tree.folders(Path::new(""))?;
        for _ in 0..DEEPEST_ROOT {
            if let Some(root) = level.iter().find(|path| names::is_pods_root(name(path))) {
                tree.pods_root.clone_from(root);
                return Ok(tree);
            }
            level = level.iter().flat_map(|path| tree.folders(path).unwrap_or_default()).collect();
        }
        Err(io::Error::new(io::ErrorKind::NotFound, "it has no cgroup named kubepods"))
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn scan(&self) -> io::Result<Scan> {
        let mut folders = self.folders(&self.pods_root)?;
        let classes: Vec<_> = folders.extract_if(.., |path| names::is_qos_class(name(path))).collect();
        for class in &classes {
            folders.extend(self.folders(class)?);
        }
        let pods = folders.into_iter().filter_map(PodDir::at).collect();
        Ok(Scan { parents: [vec![self.pods_root.clone()], classes].concat(), pods })
    }

    /// It is empty for a pod of gVisor or Kata, whose containers have no cgroups on the node.
    pub fn containers(&self, pod: &PodDir) -> io::Result<Vec<ContainerDir>> {
        Ok(self.folders(&pod.path)?.into_iter().filter_map(ContainerDir::at).collect())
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
        Some(Self { id: names::container_id(name(&path))?.to_owned(), path })
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
