//! The operator killed between any two writes, or acting on a stale view: the faults that Sieve (OSDI '22)
//! found most bugs with.

use podmonitor_tests::operator::{Operator, ScaledDown, wait_until_no_monitors};
use podmonitor_tests::{Monitor, TestNamespace, eventually};
use serde_json::{Value, json};

fn spec(reclaim: &str, memory: &str) -> Value {
    let collector = json!({"resources": {"limits": {"memory": memory}}});
    json!({"podName": "web", "storage": {"size": "1Gi", "reclaimPolicy": reclaim}, "collector": collector})
}

fn is_settled(monitor: &Monitor<'_>, memory: &str) -> bool {
    let object = monitor.get();
    let conditions = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
    conditions.iter().any(|c| {
        c["type"] == "Ready"
            && c["status"] == "True"
            && c["observedGeneration"] == object["metadata"]["generation"]
    }) && monitor.pod()["spec"]["containers"][0]["resources"]["limits"]["memory"] == memory
}

/// All that the operator has made, without what differs from run to run.
fn end_state(ns: &TestNamespace) -> Value {
    let children = ["pods", "persistentvolumeclaims", "serviceaccounts", "rolebindings"].map(|kind| {
        let describe = |child: &Value| {
            json!([child["metadata"]["name"], child["metadata"]["ownerReferences"][0]["name"]])
        };
        ns.list(kind).iter().map(describe).collect::<Vec<_>>()
    });
    let status = ns.get("podmonitors/web")["status"].take();
    let mut reasons: Vec<_> = status["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|c| format!("{} {}", c["type"], c["reason"]))
        .collect();
    reasons.sort();
    json!([children, reasons, status["collectorPod"], status["storage"], status["observedGeneration"]])
}

/// A monitor's life: made, then changed so that both its claim and its pod must change. `tend` keeps an operator going.
fn live(mut tend: impl FnMut()) -> Value {
    let ns = TestNamespace::new("crashes");
    for (reclaim, memory) in [("Retain", "40Mi"), ("Delete", "48Mi")] {
        let monitor = ns.monitor("web", &spec(reclaim, memory));
        eventually("it settles", || {
            tend();
            is_settled(&monitor, memory)
        });
    }
    end_state(&ns)
}

#[test]
fn an_operator_killed_after_each_write_still_converges() {
    wait_until_no_monitors();
    let _down = ScaledDown::start();
    let undisturbed = Operator::start(&[]);
    let expected = live(|| {});
    let writes = undisturbed.proxy.traffic().writes.len();
    drop(undisturbed);

    let start = |write_limit| {
        let proxy = Operator::proxy();
        proxy.set(|traffic| traffic.write_limit = write_limit);
        Operator::behind(proxy, &["--identity=test"])
    };
    // First every operator dies of its first write, which is a kill after each write. The soak also gives each
    // write a run of its own, in which the operator dies there and only there.
    let soak = (1..=writes).take(podmonitor_tests::rounds(0, u32::MAX) as usize).map(|limit| (limit, None));
    for (first, later) in std::iter::once((1, Some(1))).chain(soak) {
        wait_until_no_monitors();
        let (mut operator, mut kills) = (start(Some(first)), 0);
        let reached = live(|| {
            if operator.proxy.traffic().is_dead() {
                operator.process.kill();
                (operator, kills) = (start(later), kills + 1);
            }
        });
        assert_eq!(reached, expected, "killed at write {first}");
        assert!(later.is_none() || kills >= 8, "only {kills} kills");
    }
}

fn assert_spares_the_new_monitor(
    ns: &TestNamespace,
    monitor: &Monitor<'_>,
    claim: &Value,
    operator: &Operator,
) {
    eventually("it settles", || is_settled(monitor, "48Mi"));
    assert_eq!(monitor.pod()["metadata"]["ownerReferences"][0]["uid"], monitor.get()["metadata"]["uid"]);
    assert_eq!(ns.names("pods"), ["pm-web"]);
    let now = ns.get("persistentvolumeclaims/pm-web")["metadata"].take();
    assert!(
        now["uid"] == *claim && now["deletionTimestamp"].is_null() && now["ownerReferences"].is_null(),
        "{now}"
    );
    let writes = operator.proxy.traffic().writes;
    assert!(
        !writes.iter().any(|write| write.starts_with("DELETE") && write.contains(&ns.name)),
        "{writes:?}"
    );
}

#[test]
fn a_monitor_recreated_behind_a_stale_cache_keeps_its_pod_and_claim() {
    let _down = ScaledDown::start();
    for held in [None, Some("podmonitors"), Some("pods"), Some("persistentvolumeclaims")] {
        let (ns, mut operator) = (TestNamespace::new("stale"), Operator::start(&[]));
        let monitor = ns.monitor("web", &spec("Retain", "40Mi"));
        eventually("it settles", || is_settled(&monitor, "40Mi"));
        let (claim, pod) =
            (ns.get("persistentvolumeclaims/pm-web")["metadata"]["uid"].take(), monitor.pod_uid());

        match held {
            Some(_) => operator.proxy.set(|traffic| traffic.held = held),
            None => operator.process.kill(),
        }
        ns.delete("podmonitors/web");
        let monitor = ns.monitor("web", &spec("Delete", "48Mi"));
        eventually("the old pod is gone", || ns.get("pods/pm-web")["metadata"]["uid"] != pod);
        match held {
            // It now acts on the old monitor, whose pod has vanished.
            Some("podmonitors") => eventually("it makes a pod for the dead", || {
                operator
                    .proxy
                    .traffic()
                    .writes
                    .iter()
                    .filter(|write| write.ends_with(&format!("{}/pods", ns.name)))
                    .count()
                    > 1
            }),
            Some(_) => {
                eventually("it has seen the new monitor", || monitor.status()["observedGeneration"] == 1);
            }
            None => operator = Operator::start(&[]),
        }
        operator.proxy.set(|traffic| traffic.held = None);
        assert_spares_the_new_monitor(&ns, &monitor, &claim, &operator);
    }
}
