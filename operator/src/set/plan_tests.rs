use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use podmonitor_api::set::{SetSettings, StoredSet};
use serde_json::{Value, from_value, json};

use super::owners::Match;
use super::plan::{Plan, Step, plan};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn own(pod: &str, kept_since: Option<i64>) -> Value {
    let owner = json!({"apiVersion": "lsalab.nthu/v1", "kind": "PodMonitorSet", "name": "s", "uid": "s1"});
    let labels = json!({"app.kubernetes.io/managed-by": "podmonitor-operator", "lsalab.nthu/set-uid": "s1"});
    let annotations = kept_since.map(|since| json!({"lsalab.nthu/kept-since": at(since)}));
    json!({"metadata": {"name": pod, "ownerReferences": [owner], "labels": labels, "annotations": annotations}, "spec": {"podName": pod}})
}

/// At second 1000. The pods whose names begin with `done` have ended.
fn planned(mut spec: Value, pods: &[(&str, Match)], monitors: &[Value]) -> Plan {
    spec["selector"] = json!({});
    let set: StoredSet = from_value(json!({"metadata": {"name": "s", "uid": "s1"}, "spec": spec})).unwrap();
    let seen = |(name, matches): &(&str, Match)| {
        let phase = if name.starts_with("done") { "Succeeded" } else { "Running" };
        let pod = from_value(json!({"metadata": {"name": name}, "status": {"phase": phase}})).unwrap();
        (Arc::new(pod), matches.clone())
    };
    let pods: Vec<_> = pods.iter().map(seen).collect();
    let monitors: Vec<_> = monitors.iter().map(|it| Arc::new(from_value(it.clone()).unwrap())).collect();
    plan(&set, &SetSettings::new(set.spec.as_ref().unwrap()).unwrap(), &pods, &monitors, at(1000))
}

fn steps(plan: &Plan) -> Vec<String> {
    let describe = |step: &Step| match step {
        Step::Create(monitor) => format!("create {}", monitor.name_any()),
        Step::Update(monitor) => format!("update {}", json!(monitor.spec)),
        Step::Expire(monitor) => format!("expire {}", monitor.name()),
        Step::Evict(monitor) => format!("evict {}", monitor.name()),
        Step::DeleteSet => "delete".to_owned(),
    };
    plan.steps.iter().map(describe).collect()
}

#[test]
fn the_oldest_kept_monitors_make_room_and_then_pods_are_skipped() {
    let monitors = [own("a", None), own("newer", Some(900)), own("older", Some(800))];
    let pods = ["a", "b", "c", "d"].map(|name| (name, Match::Yes));
    assert_eq!(
        steps(&planned(json!({"maxMonitors": 3}), &pods[..2], &monitors)),
        ["evict older", "create b"]
    );
    let full = planned(json!({"maxMonitors": 3}), &pods, &monitors);
    assert_eq!(steps(&full), ["evict older", "evict newer", "create b", "create c"]);
    assert_eq!((full.status.matched, full.status.kept, full.status.skipped), (Some(4), Some(0), Some(1)));
}

#[test]
fn a_kept_monitor_expires_on_time() {
    let plan = planned(json!({"keepDeletedFor": "100s"}), &[], &[own("a", Some(900)), own("b", Some(930))]);
    assert_eq!((steps(&plan), plan.requeue.after.unwrap().as_secs()), (vec!["expire a".to_owned()], 30));
}

#[test]
fn a_pod_that_stops_matching_is_no_longer_recorded_but_a_lost_right_stops_nothing() {
    assert_eq!(
        steps(&planned(json!({}), &[("a", Match::No)], &[own("a", None)])),
        [r#"update {"podName":"a","suspend":true}"#]
    );
    let hidden = planned(json!({}), &[("a", Match::Unknown("dbs.example.com".into()))], &[own("a", None)]);
    assert!(hidden.steps.is_empty() && hidden.status.conditions[0].reason == "MissingRight");
}

#[test]
fn a_monitor_of_the_same_name_for_another_pod_is_not_in_the_way() {
    let stranger = json!({"metadata": {"name": "a"}, "spec": {"podName": "b"}});
    let plan = planned(json!({}), &[("a", Match::Yes), ("b", Match::Yes)], &[stranger]);
    assert!(matches!(&steps(&plan)[..], [step] if step.starts_with("create a-")));
    assert_eq!(
        (plan.status.monitored_elsewhere, plan.status.other_monitors),
        (Some(1), vec!["a".to_owned()])
    );
}

#[test]
fn of_the_templates_storage_only_what_may_change_reaches_a_monitor() {
    let mut monitor = own("a", None);
    monitor["spec"]["storage"] = json!({"size": "2Gi", "reclaimPolicy": "Delete"});
    let with = |storage: Value| {
        steps(&planned(json!({"template": {"storage": storage}}), &[("a", Match::Yes)], &[monitor.clone()]))
    };
    for unchangeable in
        [json!(null), json!({"claimName": "c"}), json!({"size": "1Gi", "storageClassName": "fast"})]
    {
        assert_eq!(with(unchangeable), [""; 0]);
    }
    assert_eq!(
        with(json!({"size": "3Gi"})),
        [r#"update {"podName":"a","storage":{"reclaimPolicy":"Delete","size":"3Gi"}}"#]
    );
}

#[test]
fn live_pods_come_before_those_that_have_ended() {
    let plan = |most: u8, pods: &[&str], monitors: &[Value]| {
        let pods: Vec<_> = pods.iter().map(|name| (*name, Match::Yes)).collect();
        steps(&planned(json!({"maxMonitors": most}), &pods, monitors))
    };
    let monitors = [own("done-1", None), own("done-2", None), own("gone", Some(900))];
    assert_eq!(
        plan(3, &["done-1", "done-2", "done-3", "x", "y"], &monitors),
        ["evict gone", "evict done-1", "create x", "create y"]
    );
    // The pod whose monitor made room does not take the place back.
    assert_eq!(plan(2, &["done-1", "done-2", "x"], &[own("done-2", None), own("x", None)]), [""; 0]);
    assert_eq!(plan(1, &["done-1", "done-2"], &monitors[..2]), [""; 0]);
    assert_eq!(plan(1, &["done-1", "x"], &[]), ["create x"]);
}
