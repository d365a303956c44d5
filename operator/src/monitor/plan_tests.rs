//! Plans for situations that are slow or hard to bring about on a cluster.

use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use jiff::Timestamp;
use podmonitor_api::StoredMonitor;
use podmonitor_recording::Target;
use podmonitor_recording::time::shifted;
use serde_json::{Value, from_value, json};

use super::claim;
use super::context::Config;
use super::observe::validate;
use super::observed::{Child, Observed};
use super::plan::plan;
use super::rollout::{Failure, UpgradePermit};
use super::state::ReconcileState;
use super::step::{Plan, Step};
use crate::account;
use crate::args::{Collectors, Command};

const START: Timestamp = Timestamp::constant(1_798_192_800, 0);

struct Case {
    monitor: Value,
    pod: Option<Value>,
    collectors: Collectors,
    permit: UpgradePermit,
    is_openshift: bool,
    seconds: u64,
}

impl Case {
    fn new(mut spec: Value) -> Self {
        spec["podName"] = json!("web");
        let Command::Run(options) = Command::parse_from(["pm-operator", "run"]) else { unreachable!() };
        let monitor = json!({"metadata": {"name": "web", "namespace": "shop", "uid": "m1", "generation": 1}, "spec": spec});
        Self {
            monitor,
            pod: None,
            collectors: options.collectors,
            permit: UpgradePermit::Go,
            is_openshift: false,
            seconds: 0,
        }
    }

    /// With the pod that the operator would make, running, and its report in the status.
    fn recording(spec: Value) -> Self {
        let mut case = Self::new(spec);
        let mut pod = case.new_pod();
        (pod["metadata"]["uid"], pod["metadata"]["creationTimestamp"]) = (json!("p1"), json!(START));
        pod["status"] =
            json!({"containerStatuses": [{"name": "collector", "ready": true, "state": {"running": {}}}]});
        let report = json!({"type": "Recording", "status": "True", "reason": "Recording", "message": "", "lastTransitionTime": START});
        case.monitor["status"] = json!({"collectorInstance": "p1/a", "conditions": [report]});
        Self { pod: Some(pod), ..case }
    }

    fn plan(&self) -> Plan {
        let monitor: StoredMonitor = from_value(self.monitor.clone()).unwrap();
        let target = Target { namespace: "shop".into(), pod: "web".into() };
        let pod = self
            .pod
            .clone()
            .map_or(Child::Missing("pm-web".into()), |pod| Child::Exists(Arc::new(from_value(pod).unwrap())));
        let mut settings = validate(&monitor, &target, "podmonitor-system").unwrap();
        settings.storage = claim::storage(&settings, &monitor, pod.existing(), &self.collectors);
        let mut binding = account::binding("shop");
        binding.metadata.namespace = Some("shop".into());
        let (collectors, is_openshift) = (self.collectors.clone(), self.is_openshift);
        plan(&Observed {
            monitor: &monitor,
            target,
            settings: Ok(settings),
            pod,
            claim: Some(Child::Missing("pm-web".into())),
            account: Some(Arc::new(from_value(json!({"metadata": {"uid": "a1"}})).unwrap())),
            binding: Some(Arc::new(binding)),
            upgrade: self.permit.clone(),
            config: &Config { namespace: "podmonitor-system".into(), collectors, is_openshift },
            state: ReconcileState::reported_at(START),
            now: shifted(START, Duration::from_secs(self.seconds)),
        })
    }

    fn new_pod(&self) -> Value {
        let Some(Step::CreatePod(pod)) = self.plan().steps.pop() else { panic!("no pod is planned") };
        json!(pod)
    }

    fn state_at(&mut self, seconds: u64) -> String {
        self.seconds = seconds;
        self.plan().status.ready.reason
    }

    /// The container has exited cleanly, and the kubelet has not started another.
    fn stop(&mut self) {
        let (state, last) =
            (json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"terminated": {"exitCode": 0}}));
        self.pod.as_mut().unwrap()["status"]["containerStatuses"] =
            json!([{"name": "collector", "state": state, "lastState": last}]);
    }

    /// Applies the one planned patch, and gives the image.
    fn patch(&mut self) -> String {
        let [Step::BeginUpgrade(patch) | Step::RollBack(patch) | Step::PatchPod(patch)] =
            &self.plan().steps[..]
        else {
            panic!("no patch")
        };
        let pod = self.pod.as_mut().unwrap();
        let annotations = pod["metadata"]["annotations"].as_object_mut().unwrap();
        annotations.extend(patch["metadata"]["annotations"].as_object().unwrap().clone());
        annotations.retain(|_, value| !value.is_null());
        if let Some(image) = patch.pointer("/spec/containers/0/image") {
            pod["spec"]["containers"][0]["image"] = image.clone();
        }
        pod["spec"]["containers"][0]["image"].as_str().unwrap().to_owned()
    }
}

#[test]
fn fs_group_is_only_for_our_own_claim_and_not_on_openshift() {
    let group = |storage: Value, is_openshift| {
        Case { is_openshift, ..Case::new(json!({"storage": storage})) }.new_pod()["spec"]["securityContext"]["fsGroup"].take()
    };
    assert_eq!(group(json!({"size": "1Gi"}), false), 65532);
    assert!(
        group(json!({"size": "1Gi"}), true).is_null() && group(json!({"claimName": "mine"}), false).is_null()
    );
}

#[test]
fn a_default_request_or_limit_is_adjusted_to_a_written_one() {
    let resources = json!({"requests": {"memory": "1Gi"}, "limits": {"cpu": "2m"}});
    assert_eq!(
        Case::new(json!({"collector": {"resources": resources}})).new_pod()["spec"]["containers"][0]["resources"],
        json!({
            "requests": {"cpu": "2m", "memory": "1Gi", "ephemeral-storage": "241Mi"},
            "limits": {"cpu": "2m", "memory": "1Gi", "ephemeral-storage": "241Mi"},
        })
    );
}

#[test]
fn a_new_pod_has_room_for_kernel_readings_unless_they_go_to_a_claim() {
    let limit = |spec| {
        Case::new(spec).new_pod()["spec"]["containers"][0]["resources"]["limits"]["ephemeral-storage"].take()
    };
    assert_eq!(limit(json!({"output": {"maxKernelSize": "64Ki"}})), "210Mi");
    assert_eq!(limit(json!({"output": {"maxKernelSize": "1Gi"}})), "1233Mi");
    assert_eq!(limit(json!({"output": {"maxKernelSize": "1Gi"}, "storage": {"size": "2Gi"}})), "64Mi");
}

#[test]
fn neither_the_agents_token_nor_the_room_for_its_readings_makes_a_pod_outdated() {
    let earlier = include_str!("../../tests/pod-before-the-agent.json");
    let earlier: Value =
        serde_json::from_str(&earlier.replace("MONITOR_UID", "m1").replace("ACCOUNT_UID", "a1")).unwrap();
    let mut case = Case::recording(json!({}));
    let pod = case.pod.as_mut().unwrap();
    (pod["spec"], pod["metadata"]["annotations"]) =
        (earlier["spec"].clone(), earlier["metadata"]["annotations"].clone());
    pod["spec"]["containers"][0]["image"] = json!(case.collectors.image);
    for (output, reason) in [
        (json!({}), "UpToDate"),
        (json!({"maxKernelSize": "1Gi"}), "UpToDate"),
        (json!({"maxFileSize": "1Gi"}), "RestartRequired"),
    ] {
        case.monitor["spec"]["output"] = output;
        assert_eq!((case.plan().steps, case.plan().status.up_to_date.reason), (vec![], reason.into()));
    }
}

#[test]
fn the_default_storage_is_for_new_monitors_only() {
    let storage = |mut case: Case, default: Option<&str>, so_far: Option<&str>| {
        case.collectors.default_storage_size = default.map(Into::into);
        case.monitor["status"]["storage"] = json!(so_far);
        case.plan().status.storage.unwrap()
    };
    assert_eq!(storage(Case::new(json!({})), Some("1Gi"), None), "pvc/pm-web");
    assert_eq!(storage(Case::new(json!({})), Some("1Gi"), Some("emptyDir")), "emptyDir");
    assert_eq!(storage(Case::recording(json!({})), Some("1Gi"), None), "emptyDir");
    assert_eq!(storage(Case::new(json!({})), None, Some("pvc/somebody-elses")), "pvc/pm-web");
}

#[test]
fn a_settled_monitor_needs_no_write() {
    let case = Case::recording(json!({}));
    let mut monitor: StoredMonitor = from_value(case.monitor.clone()).unwrap();
    monitor.status = case.plan().status.changes(&monitor, START).unwrap();
    assert_eq!(case.plan().steps, []);
    assert_eq!(case.plan().status.changes(&monitor, Timestamp::MAX), None);
}

#[test]
fn a_silent_collector_stops_showing_as_recording() {
    for (spec, patience) in
        [(json!({}), 180), (json!({"interval": "1h"}), 7380), (json!({"schedule": "@hourly"}), 7380)]
    {
        let mut case = Case::recording(spec);
        assert_eq!([case.state_at(patience - 1), case.state_at(patience)], ["Recording", "CollectorFailed"]);
    }
}

#[test]
fn a_report_from_an_earlier_pod_or_a_lost_node_is_ignored() {
    let mut case = Case::recording(json!({}));
    case.monitor["status"]["collectorInstance"] = json!("p0/a");
    assert_eq!([case.state_at(0), case.state_at(120)], ["Starting", "CollectorFailed"]);

    let mut case = Case::recording(json!({}));
    case.pod.as_mut().unwrap()["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
    assert_eq!(case.state_at(0), "CollectorFailed");
}

#[test]
fn an_empty_dir_that_was_never_written_is_replaced_at_once() {
    let mut case = Case::recording(json!({}));
    case.monitor["spec"]["collector"] = json!({"nodeSelector": {"pool": "tools"}});
    assert_eq!((case.plan().steps, case.plan().status.up_to_date.reason), (vec![], "RestartRequired".into()));
    case.pod.as_mut().unwrap()["status"] = json!({});
    assert!(matches!(case.plan().steps[..], [Step::ReplacePod(_)]));
}

#[test]
fn an_image_that_does_not_report_in_two_minutes_is_rolled_back() {
    let mut case = Case::recording(json!({}));
    let old = std::mem::replace(&mut case.collectors.image, "new".into());
    assert_eq!(case.patch(), "new");
    case.seconds = 119;
    assert_eq!(case.plan().steps, []);
    case.seconds = 120;
    assert_eq!(case.patch(), old);
    // Even before the rollout has counted it.
    assert_eq!((case.plan().steps, case.plan().status.up_to_date.reason), (vec![], "UpgradeFailed".into()));
}

#[test]
fn a_report_right_after_the_patch_may_be_the_old_images_and_proves_nothing_yet() {
    for keeps_running in [true, false] {
        let mut case = Case::recording(json!({}));
        let old = std::mem::replace(&mut case.collectors.image, "new".into());
        case.patch();
        (case.seconds, case.monitor["status"]["collectorInstance"]) = (1, json!("p1/b"));
        assert_eq!(case.plan().steps, []);
        if keeps_running {
            case.seconds = 10;
            assert_eq!(
                (case.patch(), case.plan().status.up_to_date.reason),
                ("new".into(), "UpToDate".into())
            );
        } else {
            case.stop();
            assert_eq!((case.state_at(120), case.patch()), ("CollectorPending".into(), old));
        }
    }
}

#[test]
fn a_second_bad_image_is_rolled_back_too_though_the_pod_was_still_down_from_the_first() {
    let mut case = Case::recording(json!({}));
    let old = std::mem::replace(&mut case.collectors.image, "first".into());
    case.patch();
    case.stop();
    case.collectors.image = "second".into();
    assert_eq!([case.patch(), case.patch()], [&old, "second"]);
    case.seconds = 120;
    assert_eq!(case.patch(), old);
}

#[test]
fn the_last_backup_does_not_take_from_the_new_images_time() {
    let backup = json!({"name": "a", "cron": "@daily", "backupURL": "s3://bucket", "backupSecretName": "s3"});
    let mut case = Case::recording(json!({"backups": [backup]}));
    let old = std::mem::replace(&mut case.collectors.image, "new".into());
    case.patch();
    case.seconds = 239;
    assert_eq!(case.plan().steps, []);
    case.seconds = 240;
    assert_eq!(case.patch(), old);
}

#[test]
fn a_new_pod_does_not_get_the_tag_that_failed() {
    for (wanted, image) in
        [("r/collector:bad", "r/collector:good"), ("private/collector:2", "private/collector:2")]
    {
        let failure = Failure { pod: "pm-db".into(), working_image: "r/collector:good".into() };
        let mut case = Case { permit: UpgradePermit::Halted(failure), ..Case::new(json!({})) };
        case.collectors.image = wanted.into();
        assert_eq!(case.new_pod()["spec"]["containers"][0]["image"], image);
    }
}

#[test]
fn a_collector_runs_on_linux_and_may_be_evicted_only_from_a_claim() {
    let pod = Case::new(json!({"collector": {"nodeSelector": {"pool": "a"}}})).new_pod();
    assert_eq!(pod["spec"]["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "a"}));
    let key = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    assert!(pod["metadata"]["annotations"][key].is_null());

    let mut case = Case::recording(json!({"storage": {"claimName": "mine"}}));
    let annotations = case.pod.as_mut().unwrap()["metadata"]["annotations"].as_object_mut().unwrap();
    assert_eq!(annotations.remove(key).unwrap(), "true");
    case.patch();
    assert_eq!(case.pod.unwrap()["metadata"]["annotations"][key], "true");
}

#[test]
fn a_deletion_is_forced_only_when_overdue_on_a_silent_node() {
    let mut case = Case::recording(json!({}));
    case.pod.as_mut().unwrap()["metadata"]["deletionTimestamp"] = json!(START);
    assert_eq!((case.state_at(600), case.plan().steps), ("Starting".into(), vec![]));
    case.pod.as_mut().unwrap()["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
    assert_eq!((case.state_at(14), case.plan().steps), ("CollectorFailed".into(), vec![]));
    assert_eq!((case.state_at(15), case.plan().steps), ("CollectorFailed".into(), vec![Step::AbandonPod]));
}
