//! Runs a pod on either node, and waits for what its report should come to say.

use podmonitor_tests::{Node, TestNamespace, eventually_within};
use serde_json::{Value, json};

pub const MI: f64 = 1_048_576.0;

/// Makes two tests of each function that takes a [`Node`].
macro_rules! on_both_nodes {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn on_v1() {
                super::$test(podmonitor_tests::Node::V1);
            }

            #[test]
            fn on_v2() {
                let _turn = podmonitor_tests::Node::reserve_vm();
                super::$test(podmonitor_tests::Node::V2);
            }
        }
    )+};
}
pub(crate) use on_both_nodes;

/// Starts the pod on the node, and then a monitor of the same name.
pub fn record(ns: &TestNamespace, node: Node, pod: Value) {
    let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
    ns.start_on(node, pod);
    ns.monitor(&name, &json!({"podName": name}));
}

/// One container of the monitor's report, once `is_ready` holds for it.
#[track_caller]
pub fn reported(ns: &TestNamespace, node: Node, subject: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
    let ((monitor, container), mut last) = (subject.split_once('/').unwrap(), LastSeen(Value::Null));
    eventually_within(node.timeout(), &format!("the report of {subject} is complete"), || {
        // Each report takes an exec, and the tests share two cores.
        std::thread::sleep(std::time::Duration::from_secs(2));
        let args = ["pm", "--namespace", &ns.name, "report", monitor, "-c", container, "-o", "json"];
        let report: Value = serde_json::from_str(&podmonitor_tests::try_kubectl(&args).ok()?).ok()?;
        last.0 = report["containers"][0].clone();
        is_ready(&last.0).then(|| last.0.clone())
    })
}

/// It is printed if the wait fails.
struct LastSeen(Value);

impl Drop for LastSeen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:#}", self.0);
        }
    }
}

pub fn kernel(container: &Value, key: &str) -> f64 {
    container["kernel"][key].as_f64().unwrap_or(f64::NAN)
}
