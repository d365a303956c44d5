//! Builds the collector pod, and tells whether an existing one is outdated.

use std::collections::BTreeSet;

use podmonitor_api::agent::{AGENT, TOKEN_DIR, TOKEN_FILE};
use podmonitor_api::backup::{SECRET_KEYS, SECRETS_DIR};
use podmonitor_api::names;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_client::collector_pod;
use serde_json::{Value, json};

use super::observed::Observed;
use super::resources::{self, ephemeral_mebibytes};
use crate::annotations::{
    ACCOUNT_UID, EPHEMERAL_MEBIBYTES, REQUESTED_IMAGE, SAFE_TO_EVICT, SECRETS, SPEC_HASH, STORAGE,
};
use crate::children::CollectorPod;
use crate::metadata::{Metadata, owned_by, strings};

/// Enough for the last backup of a full recording under the default CPU limit. The collector exits as soon as it can.
pub const BACKUP_GRACE_SECONDS: u32 = 120;
/// The image's group.
const GROUP: i64 = 65532;
/// The shortest that Kubernetes allows.
const TOKEN_SECONDS: i64 = 600;

pub fn storage_label(claim: Option<&str>) -> String {
    claim.map_or(names::EMPTY_DIR.to_owned(), |claim| format!("pvc/{claim}"))
}

pub fn manifest(observed: &Observed<'_>, name: &str, image: &str, claim: Option<&str>) -> Value {
    let Observed { monitor, settings, collectors, .. } = observed;
    let (own, defaults) = (&settings.collector, &collectors.defaults);
    let container = collector_pod::container(image, &monitor.target(), monitor.name(), monitor.uid());
    let mut spec = collector_pod::spec(container);
    let node_selector = own.node_selector.clone().or_else(|| defaults.node_selector.clone());
    spec.node_selector = Some(collector_pod::on_linux(node_selector.unwrap_or_default()));
    spec.tolerations = own.tolerations.clone().or_else(|| defaults.tolerations.clone());
    let grace = if settings.backups.is_empty() { 30 } else { BACKUP_GRACE_SECONDS };
    spec.termination_grace_period_seconds = Some(grace.into());
    // An fsGroup on a user's own claim would change the owner and mode of every file in the volume.
    if matches!(settings.storage, Storage::Made { .. }) && !observed.is_openshift {
        let security = spec.security_context.get_or_insert_default();
        security.fs_group = Some(GROUP);
        security.fs_group_change_policy = Some("OnRootMismatch".into());
    }
    let (volumes, mounts) = volumes(observed, claim).into_iter().unzip();
    let mut spec = json!(spec);
    spec["imagePullSecrets"] = collectors.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    spec["volumes"] = Value::Array(volumes);
    let container = &mut spec["containers"][0];
    container["volumeMounts"] = Value::Array(mounts);
    container["env"] = variables(settings);
    container["resources"] = resources::of_collector(defaults, settings);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata(observed, name, image, claim), "spec": spec})
}

fn metadata(observed: &Observed<'_>, name: &str, image: &str, claim: Option<&str>) -> Value {
    let Observed { monitor, settings, collectors, account, .. } = observed;
    let mut labels = collectors.labels.clone();
    labels.extend(strings(collector_pod::LABELS));
    labels.insert(names::MONITOR_UID_LABEL.into(), monitor.uid().into());
    let mut annotations = collectors.annotations.clone();
    annotations.extend(strings(collector_pod::ANNOTATIONS));
    annotations.extend(strings([
        (names::MONITOR_ANNOTATION, monitor.name()),
        (SPEC_HASH, &spec_hash(settings)),
        (ACCOUNT_UID, account.as_ref().and_then(|it| it.metadata.uid.as_deref()).unwrap_or_default()),
        (EPHEMERAL_MEBIBYTES, &ephemeral_mebibytes(settings).to_string()),
        (STORAGE, &storage_label(claim)),
        (SECRETS, &Vec::from_iter(secrets(settings)).join(",")),
        (REQUESTED_IMAGE, image),
    ]));
    if claim.is_some() {
        annotations.entry(SAFE_TO_EVICT.into()).or_insert_with(|| "true".into());
    }
    json!({
        "namespace": monitor.namespace(),
        "name": name,
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": owned_by(*monitor).as_slice(),
    })
}

/// Why the pod no longer fits its monitor. The operator's own flags are left out, so that an upgrade of the
/// operator replaces no pod.
pub fn outdated(observed: &Observed<'_>, pod: &CollectorPod) -> Option<&'static str> {
    let settings = &observed.settings;
    let has_own_limit = [&settings.collector, &observed.collectors.defaults].iter().any(|it| {
        it.resources.as_ref().and_then(|it| it.limits.as_ref()?.ephemeral_storage.as_ref()).is_some()
    });
    let storage_then = pod.annotation(EPHEMERAL_MEBIBYTES).and_then(|text| text.parse::<u64>().ok());
    let mounted: Vec<_> = pod.annotation(SECRETS).unwrap_or_default().split(',').collect();
    if settings.storage == Storage::EmptyDir && pod.is_on_claim() {
        Some("its claim cannot be used")
    } else if has_lost_its_account(observed, pod) {
        Some("its ServiceAccount was made again, which voids its token")
    } else if pod.annotation(SPEC_HASH) != Some(&spec_hash(settings)) {
        Some("spec.collector changed")
    } else if !secrets(settings).iter().all(|secret| mounted.contains(secret)) {
        Some("spec.backups names a Secret that the pod does not mount")
    } else if !has_own_limit && storage_then.is_some_and(|had| had < ephemeral_mebibytes(settings)) {
        Some("spec.output needs more ephemeral storage than the pod may use")
    } else {
        None
    }
}

pub fn has_lost_its_account(observed: &Observed<'_>, pod: &CollectorPod) -> bool {
    observed.account.as_ref().is_some_and(|it| it.metadata.uid.as_deref() != pod.annotation(ACCOUNT_UID))
}

fn variables(settings: &Settings) -> Value {
    let uid = json!({"fieldRef": {"fieldPath": "metadata.uid"}});
    let mut all = vec![json!({"name": "PODMONITOR_POD_UID", "valueFrom": uid})];
    if settings.storage == Storage::EmptyDir {
        let limit = json!({"resourceFieldRef": {"resource": "limits.ephemeral-storage"}});
        all.push(json!({"name": "PODMONITOR_EPHEMERAL_LIMIT", "valueFrom": limit}));
    }
    Value::Array(all)
}

/// Each volume, with its mount.
fn volumes(Observed { monitor, settings, .. }: &Observed<'_>, claim: Option<&str>) -> Vec<(Value, Value)> {
    let data = match claim {
        Some(claim) => json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}}),
        None => json!({"name": "data", "emptyDir": {}}),
    };
    let mut data_mount = json!({"name": "data", "mountPath": names::DATA_DIR});
    if matches!(settings.storage, Storage::Given { .. }) {
        data_mount["subPath"] = json!(monitor.name());
    }
    let read_only = |name: &str, path: &str, kind: &str, source: Value| {
        (json!({"name": name, kind: source}), json!({"name": name, "mountPath": path, "readOnly": true}))
    };
    // A token that only the node agent accepts. It travels unencrypted, so it must be of no use at the API server.
    let token = json!({"audience": AGENT, "expirationSeconds": TOKEN_SECONDS, "path": TOKEN_FILE});
    let projection = json!({"sources": [{"serviceAccountToken": token}]});
    let mut all = vec![(data, data_mount), read_only("agent-token", TOKEN_DIR, "projected", projection)];
    // A Secret is mounted so that no account needs to read Secrets. It is optional so that a missing one cannot stop
    // the recording.
    for (index, secret) in secrets(settings).into_iter().enumerate() {
        let items = SECRET_KEYS.map(|key| json!({"key": key, "path": key}));
        let source = json!({"secretName": secret, "optional": true, "items": items});
        all.push(read_only(&format!("backup-{index}"), &format!("{SECRETS_DIR}/{secret}"), "secret", source));
    }
    all
}

fn secrets(settings: &Settings) -> BTreeSet<&str> {
    settings.backups.iter().map(|schedule| schedule.secret.as_str()).collect()
}

fn spec_hash(settings: &Settings) -> String {
    names::stable_hash(&json!(settings.collector).to_string())
}
