//! The two nodes are what the other tests take them for.

use std::path::Path;

use podmonitor_tests::private_agent::PrivateAgent;
use podmonitor_tests::{Node, TestNamespace, assert_has, eventually_within, workload};

#[test]
fn a_pod_on_each_node_runs_is_measured_and_has_the_expected_cgroup_version() {
    let (_turn, ns) = (Node::reserve_vm(), TestNamespace::new("nodes"));
    for node in Node::ALL {
        let mut pod = workload::idle(node.name());
        node.place(&mut pod["spec"]);
        ns.apply(&pod);
    }
    let machine_has_v2 = Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
    for node in Node::ALL {
        let name = node.name();
        eventually_within(node.timeout(), &format!("the pod on {name} is measured"), || {
            ns.try_kubectl(&["top", "pod", name]).ok()
        });
        let pod = ns.get(&format!("pods/{name}"));
        assert_eq!([&pod["spec"]["nodeName"], &pod["status"]["phase"]], [name, "Running"]);

        // Each version has its own name for the file of the memory limit.
        let file = if node == Node::V2 || machine_has_v2 { "memory.max" } else { "memory.limit_in_bytes" };
        let (_, id) =
            pod["status"]["containerStatuses"][0]["containerID"].as_str().unwrap().split_once("://").unwrap();
        let found = node.run(&format!("find /sys/fs/cgroup -ignore_readdir_race -path '*{id}*/{file}'"));
        assert_has!(
            found,
            if node == Node::V2 { "/kubepods-burstable.slice/" } else { "/kubepods/burstable/" }
        );
        assert_eq!(node.run(&format!("cat {found}")), format!("{}\n", 64 << 20));
    }
}

#[test]
fn a_command_on_a_node_gives_its_exact_output_and_its_failure() {
    for node in Node::ALL {
        assert_eq!(node.run("id -u\nprintf '%s' \"it's\""), "0\nit's");
        assert_eq!(node.try_run("echo out; echo error >&2; exit 3"), Err("out\nerror\n".to_owned()));
    }
}

#[test]
fn an_agent_that_finds_no_containers_cgroup_is_not_ready_and_says_why() {
    let (ns, tree) = (TestNamespace::new("layout"), tempfile::tempdir().unwrap());
    std::fs::create_dir_all(tree.path().join("memory/kubepods")).unwrap();
    let credentials = ns.read_only_agent();
    let agent = PrivateAgent::spawn("pm-agent".as_ref(), "node", tree.path(), &credentials, &[]);
    agent.process.wait_stderr("use the same cgroup driver");
    assert_eq!(["/healthz", "/readyz"].map(|path| agent.get(path, None).0), [200, 503]);
}
