//! A kill by a cgroup above the pod. That cgroup holds other pods too, so no other test may run meanwhile.

use podmonitor_tests::incident::assert_cause;
use podmonitor_tests::workload::{self, WAIT_FOR_GO};
use podmonitor_tests::{Node, TestNamespace, User, eventually_within};
use serde_json::{Value, json};

/// A memory limit on all burstable pods of a node, a little above what they use, until it is dropped.
struct Shortage(Node);

impl Shortage {
    fn begin(node: Node) -> Self {
        let shortage = Self(node);
        shortage
            .set_limit("$(($(cat memory.current 2>/dev/null || cat memory.usage_in_bytes) + (60 << 20)))");
        shortage
    }

    fn set_limit(&self, limit: &str) {
        let find = "find /sys/fs/cgroup -maxdepth 6 -ignore_readdir_race -path '*burstable*' ! -path '*burstable*/*/*' \
            '(' -name memory.max -o -name memory.limit_in_bytes ')'";
        self.0.run(&format!("set -e; file=$({find}); cd ${{file%/*}}; echo {limit} >$file"));
    }
}

impl Drop for Shortage {
    fn drop(&mut self) {
        self.set_limit("$([ -e memory.max ] && echo max || echo -1)");
    }
}

fn a_kill_by_a_cgroup_above_the_pod_is_node_memory(node: Node) {
    let ns = TestNamespace::new("node-memory");
    let mut pod = workload::once(
        "web",
        &format!("{WAIT_FOR_GO}; sleep 1; exec dd if=/dev/zero of=/dev/null bs=3000M count=1"),
    );
    pod["spec"]["containers"][0]["resources"] =
        json!({"limits": {"memory": "4Gi"}, "requests": {"memory": "1Mi"}});
    node.place(&mut pod["spec"]);
    ns.apply(&pod);
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    eventually_within(node.timeout(), "it runs", || {
        (ns.get("pods/web")["status"]["phase"] == "Running").then_some(())
    });
    monitor.wait_kernel_row("app");
    let shortage = Shortage::begin(node);
    ns.go("web");
    ns.wait_phase("web", "Failed");
    drop(shortage);
    assert_cause(&ns.wait_incident(node, "web/app"), "NodeMemory");
    monitor.wait_state("Finished");
    let app = User::editor(&ns).json("report web", 0)["containers"][0].take();
    let end = &app["terminations"][0];
    assert_eq!(json!([end["cause"], end["certain"]]), json!(["NodeMemory", true]), "{app:#}");
    assert!([json!("4096Mi"), Value::Null].contains(&app["advice"]["memory_limit"]), "{app:#}");
}

#[test]
fn a_kill_from_above_is_node_memory_on_both_nodes() {
    std::thread::scope(|scope| {
        for node in Node::ALL {
            scope.spawn(move || a_kill_by_a_cgroup_above_the_pod_is_node_memory(node));
        }
    });
}
