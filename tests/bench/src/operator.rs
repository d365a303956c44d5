//! The operator under measurement: in its pod, or as a process behind a proxy that sees its writes.

use std::path::Path;
use std::time::Duration;

use podmonitor_api::names::OPERATOR;
use podmonitor_tests::operator::{Operator, ScaledDown};
use podmonitor_tests::{Monitor, TestNamespace, api, eventually_some, eventually_within};
use serde_json::json;

use crate::process::Process;

/// The deployed operator, once it leads.
pub fn in_pod() -> Process {
    let system = TestNamespace::system();
    Process::of_pod(&eventually_some("the operator's pod leads", || {
        let lease = system.get(&format!("leases/{OPERATOR}"));
        let pod = system.get(&format!("pods/{}", lease["spec"]["holderIdentity"].as_str()?));
        (pod["status"]["phase"] == "Running").then_some(pod)
    }))
}

/// A new pod of the operator, once it has read the cluster.
pub fn restarted() -> Process {
    drop(ScaledDown::start());
    wait_caught_up();
    in_pod()
}

/// Waits until a new monitor is answered, which takes full caches. That one is invalid, so its status is all
/// that is written for it. Returns its namespace.
pub fn wait_caught_up() -> String {
    let ns = TestNamespace::new("probe");
    let manifest = Monitor::manifest("probe", &json!({"podName": "probe", "podNamespace": "default"}));
    api::send("POST", &api::path(&ns.name, "podmonitors"), &manifest).unwrap();
    Monitor::existing(&ns, "probe").wait_state("ValidationFailed");
    ns.name.clone()
}

/// Waits until what was measured before is gone, so that its removal is not measured too.
pub fn wait_for_deletions() {
    let is_gone = || api::list("/api/v1/namespaces?fieldSelector=status.phase=Terminating").is_empty();
    eventually_within(Duration::from_mins(10), "no namespace is terminating", || is_gone().then_some(()));
}

/// The image's program, in place of the pod.
pub struct Overheard {
    operator: Operator,
    _down: ScaledDown,
}

impl Overheard {
    pub fn start(program: &Path) -> Self {
        let (down, proxy) = (ScaledDown::start(), Operator::proxy());
        let process =
            podmonitor_tests::Process::spawn(program.to_str().unwrap(), &["run"], &proxy.credentials);
        process.wait_stderr("leading");
        Self { operator: Operator { process, proxy }, _down: down }
    }

    /// All so far, those of the Lease aside.
    pub fn writes(&mut self) -> Vec<String> {
        assert!(self.operator.process.is_running(), "the operator has ended");
        self.operator.proxy.traffic().writes
    }
}
