//! A tree of ordinary folders for each way in which nodes lay out their cgroups. The tests on real kernels are in
//! `tests/agent`.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use podmonitor_cgroup::{Change, Counters, Gone, Reader, Tree, Version, Watcher};
use tempfile::TempDir;

const UID: &str = "0a1b2c3d-0000-4000-8000-123456789abc";
const HASH: &str = "0123456789abcdef0123456789abcdef";
const ID: &str = "5f3a9c0123456789abcdef0123456789abcdef0123456789abcdef0123456789";

fn expand(path: &str) -> String {
    path.replace("_UID", &UID.replace('-', "_")).replace("UID", UID).replace("HASH", HASH).replace("ID", ID)
}

fn mount(version: Version, paths: &[&str]) -> TempDir {
    let mount = TempDir::new().unwrap();
    if version == Version::V2 {
        fs::write(mount.path().join("cgroup.controllers"), "cpu memory\n").unwrap();
    }
    let hierarchy = mount.path().join(if version == Version::V1 { "memory" } else { "" });
    for path in paths.iter().chain(&["system.slice/docker-ID.scope"]) {
        fs::create_dir_all(hierarchy.join(expand(path))).unwrap();
    }
    mount
}

fn write(mount: &TempDir, files: &[(&str, &str)]) {
    for (path, text) in files {
        let path = mount.path().join(expand(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

fn reader(mount: &TempDir) -> Reader {
    Reader::new(Arc::new(Tree::open(mount.path()).unwrap()), expand("kubepods/podUID/ID").into())
}

#[test]
fn each_layout_gives_its_pod_and_its_one_container() {
    for (paths, uid, containers) in [
        (&["kubepods/podUID/ID"][..], UID, 1),
        (&["kubepods/besteffort/podUID/ID"], UID, 1),
        (&["kubepods/burstable/podHASH/ID"], HASH, 1),
        (&["kubepods/burstable/podUID/crio-ID", "kubepods/burstable/podUID/crio-conmon-ID"], UID, 1),
        (&["kubepods.slice/kubepods-pod_UID.slice/cri-containerd-ID.scope"], UID, 1),
        (
            &["kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod_UID.slice/docker-ID.scope"],
            UID,
            1,
        ),
        (
            &[
                "kubepods.slice/kubepods-pod_UID.slice/crio-ID.scope/container",
                "kubepods.slice/kubepods-pod_UID.slice/crio-conmon-ID.scope",
            ],
            UID,
            1,
        ),
        (
            &[
                "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-pod_UID.slice/cri-containerd-ID.scope",
            ],
            UID,
            1,
        ),
        (&["kubelet/kubepods/podUID/ID"], UID, 1),
        (&["kubepods/kubepods/burstable/podUID/ID"], UID, 1),
        (&["kubepods/podUID", "kubepods.slice/kubepods-pod_UID.slice/cri-containerd-ID.scope"], UID, 1),
        (
            &[
                "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod_UID.slice",
                "system.slice/containerd.service/kubepods-burstable-pod_UID.slice:cri-containerd:ID",
                "system.slice/containerd.service/kubepods-podHASH.slice:cri-containerd:ID",
            ],
            UID,
            1,
        ),
        (
            &[
                "kubepods.slice/kubepods-pod_UID.slice",
                "system.slice/kubepods-pod_UID.slice:cri-containerd:ID",
            ],
            UID,
            1,
        ),
        (&["kubepods/podUID"], UID, 0),
        (&["kubepods/podUID/kata_ID"], UID, 0),
    ] {
        for version in [Version::V1, Version::V2] {
            let mount = mount(version, paths);
            let tree = Tree::open(mount.path()).unwrap();
            let pods = tree.scan().unwrap().pods;
            assert_eq!((tree.version(), pods.len(), &*pods[0].uid), (version, 1, uid), "{paths:?}");
            let ids: Vec<_> = tree.containers(&pods[0]).unwrap().into_iter().map(|it| it.id).collect();
            assert_eq!(ids, vec![ID; containers], "{paths:?}");
        }
    }
}

#[test]
fn a_new_container_outside_its_pod_is_reported_with_that_pod() {
    let stray = |slice| format!("system.slice/containerd.service/kubepods-{slice}.slice:cri-containerd:ID");
    let mount = mount(Version::V2, &["kubepods.slice/kubepods-pod_UID.slice", &stray("podHASH")]);
    let tree = Arc::new(Tree::open(mount.path()).unwrap());
    let (scan, mut watcher) = (tree.scan().unwrap(), Watcher::new(Arc::clone(&tree)).unwrap());
    scan.parents.iter().for_each(|parent| watcher.watch_children(parent).unwrap());
    fs::create_dir(mount.path().join(expand(&stray("pod_UID")))).unwrap();
    let container = tree.containers(&scan.pods[0]).unwrap().remove(0);
    assert_eq!(watcher.wait(Duration::ZERO), [Change::ContainerCreated(scan.pods[0].clone(), container)]);
}

#[test]
fn a_tree_without_pods_is_refused() {
    let error = Tree::open(mount(Version::V2, &[]).path()).unwrap_err();
    assert_eq!(error.to_string(), "it has no cgroup named kubepods");
}

#[test]
fn both_versions_give_the_same_counters() {
    let v1 = mount(Version::V1, &[]);
    write(
        &v1,
        &[
            ("memory/kubepods/podUID/ID/memory.usage_in_bytes", "1000\n"),
            ("memory/kubepods/podUID/ID/memory.max_usage_in_bytes", "2000\n"),
            ("memory/kubepods/podUID/ID/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/kubepods/podUID/ID/memory.kmem.usage_in_bytes", "70\n"),
            ("memory/kubepods/podUID/ID/memory.failcnt", "1\n"),
            ("memory/kubepods/podUID/ID/memory.memsw.failcnt", "2\n"),
            ("memory/kubepods/podUID/ID/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 0\n"),
            (
                "memory/kubepods/podUID/ID/container/memory.oom_control",
                "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n",
            ),
            (
                "memory/kubepods/podUID/ID/memory.stat",
                "cache 1\nrss 1\ntotal_cache 400\ntotal_rss 500\ntotal_shmem 100\ntotal_mapped_file 50\ntotal_inactive_file 200\n",
            ),
            ("cpu/kubepods/podUID/ID/cpu.stat", "nr_periods 10\nnr_throttled 3\nthrottled_time 5\n"),
            ("cpuacct/kubepods/podUID/ID/cpuacct.usage", "7000\n"),
        ],
    );
    let v2 = mount(Version::V2, &[]);
    write(
        &v2,
        &[
            ("kubepods/podUID/ID/memory.current", "1000\n"),
            ("kubepods/podUID/ID/memory.peak", "2000\n"),
            ("kubepods/podUID/ID/memory.max", "max\n"),
            ("kubepods/podUID/ID/memory.events", "max 9\noom 5\noom_kill 4\noom_group_kill 1\n"),
            ("kubepods/podUID/ID/memory.events.local", "max 9\noom 3\noom_kill 0\n"),
            (
                "kubepods/podUID/ID/memory.stat",
                "anon 500\nfile 400\nshmem 100\nfile_mapped 50\ninactive_file 200\nslab_reclaimable 70\nslab 90\n",
            ),
            ("kubepods/podUID/ID/cpu.stat", "usage_usec 7\nnr_periods 10\nnr_throttled 3\n"),
            ("kubepods/podUID/ID/cpu.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=11\n"),
        ],
    );
    let shared = Counters {
        cpu_nanos: Some(7000),
        periods: Some(10),
        throttled_periods: Some(3),
        usage: Some(1000),
        inactive_file: Some(200),
        anon: Some(500),
        shmem: Some(100),
        cache: Some(370),
        mapped: Some(50),
        peak: Some(2000),
        killed_processes: Some(4),
        ..Counters::default()
    };
    assert_eq!(reader(&v1).counters(), Ok(shared));
    assert_eq!(reader(&v2).counters(), Ok(Counters { ooms: Some(5), cpu_stall_micros: Some(11), ..shared }));
    for mount in [v1, v2] {
        assert_eq!(reader(&mount).with_limit(shared), Counters { limit: None, hits: Some(3), ..shared });
        assert_eq!(reader(&mount).cpu_nanos(), Ok(Some(7000)));
    }
}

#[test]
fn files_that_are_missing_empty_or_cut_give_unknown_values_until_they_are_whole() {
    let mount = mount(Version::V2, &["kubepods/podUID/ID"]);
    write(
        &mount,
        &[("kubepods/podUID/ID/memory.current", ""), ("kubepods/podUID/ID/memory.stat", "anon 12")],
    );
    let mut reader = reader(&mount);
    assert_eq!(reader.counters(), Ok(Counters::default()));

    write(&mount, &[("kubepods/podUID/ID/memory.current", "1\n"), ("kubepods/podUID/ID/memory.peak", "2\n")]);
    reader.retry_missing();
    assert_eq!(reader.counters(), Ok(Counters { usage: Some(1), peak: Some(2), ..Counters::default() }));

    fs::remove_dir_all(mount.path().join(expand("kubepods/podUID/ID"))).unwrap();
    reader.close();
    assert_eq!(reader.counters(), Err(Gone));
}

#[test]
fn the_watcher_reports_a_pod_and_a_container_that_came_and_went() {
    let mount = mount(Version::V2, &["kubepods"]);
    let tree = Arc::new(Tree::open(mount.path()).unwrap());
    let mut watcher = Watcher::new(Arc::clone(&tree)).unwrap();
    watcher.watch_children(Path::new("kubepods")).unwrap();
    fs::create_dir(mount.path().join(expand("kubepods/podUID"))).unwrap();
    let pod = tree.scan().unwrap().pods.remove(0);
    assert_eq!(watcher.wait(Duration::ZERO), [Change::PodCreated(pod.clone())]);

    watcher.watch_children(&pod.path).unwrap();
    let folder = mount.path().join(expand("kubepods/podUID/ID"));
    fs::create_dir(&folder).unwrap();
    let container = tree.containers(&pod).unwrap().remove(0);
    fs::remove_dir(&folder).unwrap();
    let expected = [
        Change::ContainerCreated(pod.clone(), container.clone()),
        Change::ContainerRemoved(pod.clone(), container),
    ];
    assert_eq!(watcher.wait(Duration::ZERO), expected);

    watcher.forget(&pod.path);
    fs::create_dir(&folder).unwrap();
    assert_eq!(watcher.wait(Duration::ZERO), []);
    fs::remove_dir_all(folder.parent().unwrap()).unwrap();
    assert_eq!(watcher.wait(Duration::ZERO), [Change::PodRemoved(pod)]);
}

#[test]
fn what_is_swapped_out_still_counts_and_counts_once() {
    let v1 = mount(Version::V1, &["kubepods/podUID/ID"]);
    write(&v1, &[("memory/kubepods/podUID/ID/memory.stat", "total_rss 100\ntotal_swap 50\n")]);
    let v2 = mount(Version::V2, &["kubepods/podUID/ID"]);
    let stat = ("kubepods/podUID/ID/memory.stat", "anon 100\nswapcached 20\n");
    write(&v2, &[stat, ("kubepods/podUID/ID/memory.swap.current", "70\n")]);
    assert_eq!([v1, v2].map(|it| reader(&it).counters().unwrap().anon), [Some(150); 2]);
}
