//! How the agent's cost grows with the containers on its node, and with those that came and went.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use podmonitor_tests::private_agent::{PrivateAgent, cgroup_root};
use podmonitor_tests::{Node, Running, TestNamespace, eventually};
use tempfile::TempDir;

use crate::figure::Figure;
use crate::figure::Unit::{Bytes, Count, Millicores, Ratio};
use crate::process::{Process, millicores_during};
use crate::simulated::{Pod, Tree, in_parallel, owner, without_controllers};

const CONTROLLERS: [&str; 3] = ["memory", "cpu", "cpuacct"];
const WINDOW: Duration = Duration::from_mins(1);
const CONTAINERS_IN_CHURN_POD: usize = 20;
/// The default ring holds 10,000 short runs. Weeks of churn fill it, and so this one is full at both measurements.
const CHURN_RING: &str = "--ring-size=4Mi";

pub fn measure(agent: &Path) -> Vec<Figure> {
    let ns = TestNamespace::new("growth");
    let (token, _stopped) = (ns.reader_token(), without_controllers());
    let mut figures = crowded(agent, &ns, &token);
    figures.extend(churn(agent, &ns, &token));
    figures
}

fn crowded(program: &Path, ns: &TestNamespace, token: &str) -> Vec<Figure> {
    let (credentials, sizes) = (PrivateAgent::credentials(), [100, 250, 1000]);
    let nodes = sizes.map(|containers| Cgroups::new(ns, containers));
    let agents =
        nodes.each_ref().map(|it| PrivateAgent::start_on(program, &it.name, &it.root(), &credentials, &[]));
    assert_eq!(
        agents.each_ref().map(|agent| agent.metric("containers", token)),
        sizes.map(|size| size as u64)
    );
    // Its start is not what is measured.
    sleep(Duration::from_secs(15));
    let processes = agents.each_ref().map(|agent| Process::of_child(&agent.process.child));
    let [few, some, many] = millicores_during(WINDOW, processes);
    // The sampler holds the store's lock while it reads, and this answer needs that lock.
    let wait = |_| {
        sleep(Duration::from_millis(1));
        let start = Instant::now();
        assert_eq!(agents[2].get("/readyz", None).0, 200);
        start.elapsed()
    };
    let longest_wait = (0..10_000).map(wait).max().unwrap();
    vec![
        Count.of("agent_longest_wait_millis_1000", longest_wait.as_secs_f64() * 1000.0),
        Ratio.of("agent_cpu_1000_vs_100", many / few).at_most(10.0),
        Millicores.of("agent_millicores_250", some),
        Millicores.of("agent_millicores_1000", many),
        Bytes.of("agent_rss_bytes_1000", processes[2].rss()),
    ]
}

/// Real cgroups for simulated pods of five containers, beside the first node's. Every tenth has a process that wakes
/// each second.
struct Cgroups {
    name: String,
    mount: TempDir,
    /// Parents first.
    folders: Vec<PathBuf>,
    processes: Vec<Running>,
}

impl Cgroups {
    fn new(ns: &TestNamespace, containers: usize) -> Self {
        let (name, mount) = (format!("node-of-{containers}"), TempDir::new().unwrap());
        let tops: BTreeSet<_> = CONTROLLERS.map(|controller| cgroup_root(controller).join(&name)).into();
        for controller in CONTROLLERS {
            symlink(cgroup_root(controller).join(&name), mount.path().join(controller)).unwrap();
        }
        let mut all = Self { name, mount, folders: Vec::new(), processes: Vec::new() };
        let pods: Vec<_> = (0..containers / 5)
            .map(|_| Pod::create(&ns.name, &all.name, &owner("StatefulSet", "web"), 5))
            .collect();
        for cgroup in ["".into(), "kubepods".into()].into_iter().chain(pods.iter().flat_map(Pod::cgroups)) {
            for folder in tops.iter().map(|top| top.join(&cgroup)) {
                // On v2 a cgroup has only the controllers that its parent hands down.
                let handed_down = folder.with_file_name("cgroup.subtree_control");
                if handed_down.exists() {
                    fs::write(handed_down, "+cpu +memory").unwrap();
                }
                fs::create_dir(&folder).unwrap();
                all.folders.push(folder);
            }
        }
        for cgroup in pods.iter().flat_map(|pod| pod.cgroups().skip(1)).step_by(10) {
            let mut waker = Command::new("bash");
            let waker =
                Running::start(waker.args(["-c", "while :; do read -t 0.9; done"]).stdin(Stdio::piped()));
            for top in &tops {
                fs::write(top.join(&cgroup).join("cgroup.procs"), waker.0.id().to_string()).unwrap();
            }
            all.processes.push(waker);
        }
        all
    }

    fn root(&self) -> PathBuf {
        if Node::V1.has_cgroup_v2() { self.mount.path().join("memory") } else { self.mount.path().to_owned() }
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        self.processes.clear();
        for folder in self.folders.iter().rev() {
            eventually("the cgroup is removed", || fs::remove_dir(folder).is_ok());
        }
    }
}

fn churn(program: &Path, ns: &TestNamespace, token: &str) -> Vec<Figure> {
    let (credentials, tree) = (PrivateAgent::credentials(), Tree::new());
    let agent = PrivateAgent::start_on(program, "churn", tree.path(), &credentials, &[CHURN_RING]);
    let process = Process::of_child(&agent.process.child);
    let [early, late] = [0..10_000, 10_000..100_000].map(|containers| {
        let pods = containers.start / CONTAINERS_IN_CHURN_POD..containers.end / CONTAINERS_IN_CHURN_POD;
        in_parallel(2, pods, |number| {
            let owner = owner("StatefulSet", &format!("batch-{}", number % 10));
            let pod = Pod::create(&ns.name, "churn", &owner, CONTAINERS_IN_CHURN_POD);
            tree.add(&pod);
            let (folder, start) = (tree.path().join(&pod.cgroup), Instant::now());
            // `eventually` looks too seldom for 5,000 pods.
            while !process.has_open(&folder) {
                assert!(start.elapsed() < WINDOW, "the agent does not read a new pod");
                sleep(Duration::from_millis(5));
            }
            tree.remove(&pod);
            pod.delete();
        });
        eventually("no container is left", || agent.metric("containers", token) == 0);
        process.rss()
    });
    assert!(agent.metric("evicted_runs_total", token) > 90_000, "the agent did not name and keep them all");
    vec![
        Ratio.of("agent_rss_after_churn", late / early).at_most(1.1),
        Bytes.of("agent_rss_bytes_after_churn", late),
    ]
}
