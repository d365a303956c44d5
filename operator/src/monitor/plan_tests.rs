//! Plans for situations that are slow or hard to bring about on a cluster.

use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use jiff::Timestamp;
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::{PERSISTENT, READY, UP_TO_DATE};
use podmonitor_recording::time::shifted;
use serde_json::{Value, from_value, json};

use super::fallback;
use super::observed::{Child, Observed};
use super::plan::plan;
use super::rollout::{Failure, UpgradePermit};
use super::state::ReconcileState;
use super::step::{Plan, Step};
use crate::args::{Collectors, Command};

const START: Timestamp = Timestamp::constant(1_798_192_800, 0);

struct Case {
    monitor: Value,
    pod: Option<Value>,
    claim: Option<Value>,
    collectors: Collectors,
    permit: UpgradePermit,
    is_openshift: bool,
    seconds: u64,
}

fn child<K: serde::de::DeserializeOwned>(object: Option<&Value>) -> Child<K> {
    object.map_or(Child::Missing("pm-web".into()), |it| {
        Child::Exists(Arc::new(from_value(it.clone()).unwrap()))
    })
}

impl Case {
    /// On an emptyDir, unless the spec has `storage`, which is null for the default.
    fn new(mut spec: Value) -> Self {
        spec.as_object_mut().unwrap().entry("storage").or_insert(json!({"emptyDir": {}}));
        spec["podName"] = json!("web");
        let Command::Run(options) = Command::parse_from(["pm-operator", "run"]) else { unreachable!() };
        let monitor = json!({"metadata": {"name": "web", "namespace": "shop", "uid": "m1", "generation": 1, "creationTimestamp": START}, "spec": spec});
        Self {
            monitor,
            pod: None,
            claim: None,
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

    /// With the default claim and its pod, both just made.
    fn pending() -> Self {
        let case = Self::new(json!({"storage": null}));
        let (mut pod, mut claim) = (case.new_pod(), case.new_claim());
        pod["metadata"]["uid"] = json!("p1");
        for object in [&mut pod, &mut claim] {
            object["metadata"]["creationTimestamp"] = json!(START);
        }
        Self { pod: Some(pod), claim: Some(claim), ..case }
    }

    /// Just moved to the image `new`. It also gives the old one.
    fn upgrading(spec: Value) -> (Self, String) {
        let mut case = Self::recording(spec);
        let old = std::mem::replace(&mut case.collectors.image, "new".into());
        assert_eq!(case.patch(), "new");
        (case, old)
    }

    fn new_claim(&self) -> Value {
        let Step::CreateClaim(claim) = self.plan().steps.remove(0) else { panic!("no claim is planned") };
        claim
    }

    fn bind(&mut self) {
        self.claim.as_mut().unwrap()["spec"]["volumeName"] = json!("disk");
    }

    fn pod(&mut self) -> &mut Value {
        self.pod.as_mut().unwrap()
    }

    /// The reason for which the claim has been given up by then, or else an empty text.
    fn fallback_at(&mut self, seconds: u64) -> String {
        self.seconds = seconds;
        self.reason(PERSISTENT)
    }

    fn reason(&self, kind: &str) -> String {
        self.plan().status.condition(kind).map(|it| it.reason.clone()).unwrap_or_default()
    }

    fn write_status(&mut self) {
        let monitor = from_value(self.monitor.clone()).unwrap();
        self.monitor["status"] = json!(self.plan().status_change(&monitor, START).unwrap());
    }

    fn plan(&self) -> Plan {
        let monitor: StoredMonitor = from_value(self.monitor.clone()).unwrap();
        let pod = child(self.pod.as_ref());
        let mut settings = monitor.settings().unwrap();
        settings.storage = fallback::storage(&settings, &monitor, pod.existing(), &self.collectors);
        plan(&Observed {
            monitor: &monitor,
            settings,
            pod,
            claim: Some(child(self.claim.as_ref())),
            objection: None,
            account: Some(Arc::new(from_value(json!({"metadata": {"uid": "a1"}})).unwrap())),
            upgrade: self.permit.clone(),
            collectors: &self.collectors,
            is_openshift: self.is_openshift,
            state: ReconcileState { last_report: START, ..ReconcileState::default() },
            now: shifted(START, Duration::from_secs(self.seconds)),
        })
    }

    fn new_pod(&self) -> Value {
        let Some(Step::CreatePod(pod)) = self.plan().steps.pop() else { panic!("no pod is planned") };
        pod
    }

    fn state_at(&mut self, seconds: u64) -> String {
        self.seconds = seconds;
        self.reason(READY)
    }

    /// The container has exited cleanly, and the kubelet has not started another.
    fn stop(&mut self) {
        let (state, last) =
            (json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"terminated": {"exitCode": 0}}));
        self.pod()["status"]["containerStatuses"] =
            json!([{"name": "collector", "state": state, "lastState": last}]);
    }

    /// Applies the one planned patch, and gives the image.
    fn patch(&mut self) -> String {
        let [Step::BeginUpgrade(patch) | Step::RollBack(patch) | Step::PatchPod(patch)] =
            &self.plan().steps[..]
        else {
            panic!("no patch")
        };
        let pod = self.pod();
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
    let pod = case.pod();
    (pod["spec"], pod["metadata"]["annotations"]) =
        (earlier["spec"].clone(), earlier["metadata"]["annotations"].clone());
    case.pod()["spec"]["containers"][0]["image"] = json!(case.collectors.image);
    for (output, reason) in [
        (json!({}), "UpToDate"),
        (json!({"maxKernelSize": "1Gi"}), "UpToDate"),
        (json!({"maxFileSize": "1Gi"}), "RestartRequired"),
    ] {
        case.monitor["spec"]["output"] = output;
        assert_eq!((case.plan().steps, case.reason(UP_TO_DATE)), (vec![], reason.into()));
    }
}

#[test]
fn the_default_storage_is_for_new_monitors_only() {
    for flag in [None, Some("1Gi")] {
        let storage = |mut case: Case, so_far: Option<&str>| {
            case.collectors.default_storage_size = flag.map(Into::into);
            (case.monitor["spec"]["storage"], case.monitor["status"]["storage"]) =
                (json!(null), json!(so_far));
            case.plan().status.storage.unwrap()
        };
        assert_eq!(storage(Case::new(json!({})), None), "pvc/pm-web");
        assert_eq!(storage(Case::new(json!({})), Some("emptyDir")), "emptyDir");
        assert_eq!(storage(Case::recording(json!({})), None), "emptyDir");
        assert_eq!(storage(Case::new(json!({})), Some("pvc/somebody-elses")), "pvc/pm-web");
    }
}

#[test]
fn the_default_claim_goes_with_its_monitor_and_that_of_the_flag_stays_whatever_the_flag_becomes() {
    for (then, now, size, owner) in
        [(None, Some("5Gi"), "1Gi", json!("m1")), (Some("500Mi"), None, "500Mi", json!(null))]
    {
        let mut case = Case::new(json!({"storage": null}));
        case.collectors.default_storage_size = then.map(Into::into);
        let claim = case.new_claim();
        assert_eq!(claim["spec"]["resources"]["requests"]["storage"], size);
        assert_eq!(claim["metadata"]["ownerReferences"][0]["uid"], owner);
        (case.claim, case.collectors.default_storage_size) = (Some(claim), now.map(Into::into));
        assert!(matches!(case.plan().steps[..], [Step::CreatePod(_)]));
    }
}

#[test]
fn the_default_claim_has_room_for_the_files_that_the_spec_keeps() {
    let output = json!({"maxFileSize": "1Gi", "maxFiles": 4});
    let claim = Case::new(json!({"storage": null, "output": output})).new_claim();
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "5Gi");
    let mut case = Case::pending();
    case.monitor["spec"]["output"] = output;
    assert!(matches!(case.plan().steps[..], [Step::GrowClaim(_)]));
}

fn unschedulable(message: &str) -> Value {
    json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]})
}

fn waiting(reason: &str) -> Value {
    json!({"startTime": START, "containerStatuses": [{"name": "collector", "state": {"waiting": {"reason": reason}}}]})
}

#[test]
fn an_empty_claim_is_given_up_only_if_it_is_what_holds_the_pod() {
    for (status, is_bound, seconds, reason) in [
        (json!({}), false, 60, "ClaimNotBound"),
        (unschedulable("pod has unbound immediate PersistentVolumeClaims"), false, 60, "ClaimNotBound"),
        (unschedulable("2 node(s) exceed max volume count"), true, 60, "ClaimNotBound"),
        (unschedulable("1 node(s) did not have enough free storage"), false, 60, "ClaimNotBound"),
        (waiting("ContainerCreating"), true, 300, "ClaimUnusable"),
        (unschedulable("1 Insufficient ephemeral-storage, 2 Too many pods"), false, 9999, ""),
        (waiting("ImagePullBackOff"), true, 9999, ""),
    ] {
        let mut case = Case::pending();
        case.pod()["status"] = status.clone();
        if is_bound {
            case.bind();
        }
        assert_eq!([case.fallback_at(seconds - 1), case.fallback_at(seconds)], ["", reason], "{status}");
    }
}

#[test]
fn a_claim_that_was_written_or_asked_for_is_never_given_up() {
    let mut case = Case::pending();
    case.monitor["spec"]["storage"] = json!({"size": "1Gi"});
    assert_eq!(case.fallback_at(9999), "");

    let mut case = Case::pending();
    case.bind();
    case.pod()["status"] = unschedulable("1 node(s) had volume node affinity conflict.");
    case.monitor["status"]["recordingID"] = json!("r1");
    assert_eq!(case.fallback_at(9999), "");
    assert!(
        case.plan().status.conditions[0].message.contains("conflict. The recording is kept on claim pm-web")
    );
    assert!(matches!(&case.plan().steps[..], [Step::Publish(event)] if event.reason == "ClaimKept"));

    // An earlier monitor left it, and this one has not seen what it holds.
    case.monitor["status"] = json!({});
    case.monitor["metadata"]["uid"] = json!("m2");
    assert_eq!(case.fallback_at(9999), "");
}

#[test]
fn a_claim_that_never_took_a_write_is_given_up_and_one_that_filled_up_is_not() {
    for (recording, reason) in [(json!(null), "ClaimUnusable"), (json!("r1"), "")] {
        let mut case = Case { claim: Case::pending().claim, ..Case::recording(json!({"storage": null})) };
        case.bind();
        case.monitor["status"]["conditions"][0]["reason"] = json!("StorageFailed");
        case.monitor["status"]["recordingID"] = recording;
        assert_eq!(case.fallback_at(0), reason);
    }
}

#[test]
fn a_fallback_is_stored_before_it_is_acted_on_and_undone_if_the_pod_starts_after_all() {
    let mut case = Case { seconds: 60, ..Case::pending() };
    assert_eq!(case.plan().steps, []);
    case.write_status();
    assert!(matches!(case.plan().steps[..], [Step::ReplacePod(_)]));

    let pod = case.pod.take();
    assert!(matches!(case.plan().steps[..], [Step::DeleteClaim, Step::Publish(_), Step::CreatePod(_)]));
    assert!(case.new_pod()["spec"]["volumes"][0]["emptyDir"].is_object());
    case.bind();
    assert!(matches!(case.plan().steps[..], [Step::Publish(_), Step::CreatePod(_)]));
    assert_eq!(case.fallback_at(9999), "ClaimNotBound");

    case.pod = pod;
    case.pod()["status"] = json!({"containerStatuses": [{"name": "collector", "state": {"running": {}}}]});
    assert_eq!((case.plan().steps, case.reason(PERSISTENT)), (vec![], String::new()));
    assert_eq!(case.plan().status.storage.unwrap(), "pvc/pm-web");
}

#[test]
fn a_settled_monitor_needs_no_write() {
    let case = Case::recording(json!({}));
    let mut monitor: StoredMonitor = from_value(case.monitor.clone()).unwrap();
    monitor.status = case.plan().status_change(&monitor, START).unwrap();
    assert_eq!(case.plan().steps, []);
    assert_eq!(case.plan().status_change(&monitor, Timestamp::MAX), None);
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
    case.pod()["status"]["conditions"] =
        json!([{"type": "Ready", "status": "False", "lastTransitionTime": START}]);
    assert_eq!(case.state_at(0), "CollectorFailed");
    case.pod()["status"]["conditions"][0]["reason"] = json!("ReadinessGatesNotReady");
    assert_eq!(case.state_at(0), "Recording", "a kubelet that gives a reason is not silent");
}

#[test]
fn an_empty_dir_that_was_never_written_is_replaced_at_once() {
    let mut case = Case::recording(json!({}));
    case.monitor["spec"]["collector"] = json!({"nodeSelector": {"pool": "tools"}});
    assert_eq!((case.plan().steps, case.reason(UP_TO_DATE)), (vec![], "RestartRequired".into()));
    case.pod()["status"] = json!({});
    assert!(matches!(case.plan().steps[..], [Step::ReplacePod(_)]));
}

#[test]
fn an_image_that_does_not_report_in_two_minutes_after_the_last_backup_is_rolled_back() {
    let backup = json!({"name": "a", "cron": "@daily", "backupURL": "s3://bucket", "backupSecretName": "s3"});
    for (spec, patience) in [(json!({}), 120), (json!({"backups": [backup]}), 240)] {
        let (mut case, old) = Case::upgrading(spec);
        case.seconds = patience - 1;
        assert_eq!(case.plan().steps, []);
        case.seconds = patience;
        assert_eq!(case.patch(), old);
        // Even before the rollout has counted it.
        assert_eq!((case.plan().steps, case.reason(UP_TO_DATE)), (vec![], "UpgradeFailed".into()));
    }
}

#[test]
fn a_report_right_after_the_patch_may_be_the_old_images_and_proves_nothing_yet() {
    for keeps_running in [true, false] {
        let (mut case, old) = Case::upgrading(json!({}));
        (case.seconds, case.monitor["status"]["collectorInstance"]) = (1, json!("p1/b"));
        assert_eq!(case.plan().steps, []);
        if keeps_running {
            case.seconds = 10;
            assert_eq!((case.patch(), case.reason(UP_TO_DATE)), ("new".into(), "UpToDate".into()));
        } else {
            case.stop();
            assert_eq!((case.state_at(120), case.patch()), ("CollectorPending".into(), old));
        }
    }
}

#[test]
fn a_second_bad_image_is_rolled_back_too_though_the_pod_was_still_down_from_the_first() {
    let (mut case, old) = Case::upgrading(json!({}));
    case.stop();
    case.collectors.image = "second".into();
    assert_eq!([case.patch(), case.patch()], [&old, "second"]);
    case.seconds = 120;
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
    let on_claim = Case::new(json!({"storage": {"claimName": "mine"}})).new_pod();
    assert_eq!(on_claim["metadata"]["annotations"][key], "true");
}

#[test]
fn a_deletion_is_forced_only_when_overdue_on_a_silent_node() {
    let mut case = Case::recording(json!({}));
    case.pod()["metadata"]["deletionTimestamp"] = json!(START);
    assert_eq!((case.state_at(600), case.plan().steps), ("Starting".into(), vec![]));
    case.pod()["status"]["conditions"] =
        json!([{"type": "Ready", "status": "False", "lastTransitionTime": START}]);
    assert_eq!((case.state_at(14), case.plan().steps), ("CollectorFailed".into(), vec![]));
    assert_eq!((case.state_at(15), case.plan().steps), ("CollectorFailed".into(), vec![Step::AbandonPod]));
}
