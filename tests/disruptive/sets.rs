//! Sets across an operator restart, and with a kind that the operator has no code for.

use std::collections::BTreeSet;

use jiff::Timestamp;
use podmonitor_tests::operator::{Operator, ScaledDown};
use podmonitor_tests::set::{self, wait_counts};
use podmonitor_tests::workload::{IDLE, controller};
use podmonitor_tests::{Finally, Monitor, TestNamespace, api, assert_has, eventually, kubectl, try_kubectl};
use serde_json::json;

#[test]
fn every_pod_of_a_scaled_and_rolled_deployment_is_recorded_and_kept_ones_expire_across_a_restart() {
    let (_down, ns, operator) = (ScaledDown::start(), TestNamespace::new("rollout"), Operator::start(&[]));
    ns.apply(&controller("Deployment", "web", IDLE));
    ns.kubectl(&["label", "deployment", "web", "lsalab.nthu/monitor=true"]);
    let mut ever = BTreeSet::new();
    for (command, counts) in [
        ("scale --replicas=1", [1, 1, 0, 0, 0]),
        ("scale --replicas=3", [3, 3, 0, 0, 0]),
        ("scale --replicas=1", [1, 1, 2, 0, 0]),
        ("rollout restart", [1, 1, 3, 0, 0]),
    ] {
        ns.kubectl(&command.split(' ').chain(["deployment/web"]).collect::<Vec<_>>());
        wait_counts(&ns, "web", counts);
        ever.extend(ns.names("pods?labelSelector=app=web"));
    }
    assert_eq!(ns.names("podmonitors"), Vec::from_iter(ever.clone()));
    for pod in &ever {
        Monitor::existing(&ns, pod).recording().assert_matches_served(&ns.served(pod));
    }
    drop(operator);

    let (operator, live) = (Operator::start(&[]), ns.names("pods?labelSelector=app=web").remove(0));
    operator.process.wait_stderr("leading");
    ns.wait_scrapes(&live, 3);
    let writes = operator.proxy.traffic().writes;
    assert!(!writes.iter().any(|write| write.contains(&ns.name)), "{writes:?}");

    let kept_since = |monitor: &serde_json::Value| {
        monitor["metadata"]["annotations"]["lsalab.nthu/kept-since"].as_str()?.parse().ok()
    };
    let last: Timestamp = ns.list("podmonitors").iter().filter_map(kept_since).max().unwrap();
    let keep = Timestamp::now().duration_since(last).as_secs() + 6;
    ns.patch("podmonitorsets/web", &json!({"spec": {"keepDeletedFor": format!("{keep}s")}}));
    eventually("the kept ones expire", || ns.names("podmonitors") == [live.clone()]);
    assert!((keep..keep + 10).contains(&Timestamp::now().duration_since(last).as_secs()));
    eventually("they are counted", || ns.get("podmonitorsets/web")["status"]["removed"] == 3);
    assert_has!(ns.pm(&["report", "pms/web", "-o", "json"]), "no longer has the recordings of 3 pods");
}

#[test]
fn a_custom_resource_installed_later_is_recorded_through_the_label_alone() {
    let (_down, ns) = (ScaledDown::start(), TestNamespace::new("custom"));
    let operator = Operator::start(&["--watch-kind=example.com/v1/Database"]);
    operator.process.wait_stderr("no such namespaced kind");
    let _tidy = Finally(|| {
        drop(try_kubectl(&["delete", "crd/databases.example.com", "clusterrole/podmonitor-databases"]));
    });
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": {"kind": "Database", "plural": "databases"}, "versions": [version]});
    ns.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "databases.example.com"}, "spec": spec}));
    let database = json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "main"}});
    eventually("the kind is served", || ns.try_apply(&database).is_ok());
    let uid =
        api::get(&format!("/apis/example.com/v1/namespaces/{}/databases/main", ns.name))["metadata"]["uid"]
            .take();
    let mut owned = controller("StatefulSet", "db", IDLE);
    owned["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "example.com/v1", "kind": "Database", "name": "main", "uid": uid}]);
    ns.apply(&owned);

    ns.apply(&set::manifest(
        "above",
        &json!({"targetRef": {"apiVersion": "example.com/v1", "kind": "Fleet", "name": "all"}}),
    ));
    assert_has!(set::wait_state(&ns, "above", "MissingRight"), "may not get databases.example.com");

    kubectl(&["apply", "-f", "samples/database-kind.yaml"]);
    ns.kubectl(&["label", "database", "main", "lsalab.nthu/monitor=true"]);
    wait_counts(&ns, "main", [1, 1, 0, 0, 0]);
    kubectl(&["delete", "crd", "databases.example.com"]);
    set::wait_state(&ns, "main", "Released");
    Monitor::existing(&ns, "db-0").recording().assert_matches_served(&ns.served("db-0"));
}
