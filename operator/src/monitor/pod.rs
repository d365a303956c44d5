//! The collector pod.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ServiceAccount;

use podmonitor_api::backup::{SECRET_KEYS, SECRETS_DIR};
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_api::{ResourceList, Scalar, names};
use podmonitor_client::quantity;
use podmonitor_recording::{Limits, Nanocores};
use serde_json::{Map, Value, json};

use super::observe::Observed;
use crate::children::CollectorPod;
use crate::metadata::{Metadata, owned_by};

/// What the pod was made from, to tell later whether it still fits its monitor.
const SPEC_HASH: &str = "lsalab.nthu/collector-hash";
const ACCOUNT_UID: &str = "lsalab.nthu/account-uid";
const ROOM: &str = "lsalab.nthu/room-mebibytes";
const SECRETS: &str = "lsalab.nthu/backup-secrets";
pub const STORAGE: &str = "lsalab.nthu/storage";

pub const EMPTY_DIR: &str = "emptyDir";
/// For the last backup of a full recording under the default CPU limit. The collector exits as soon as it can.
const BACKUP_GRACE_SECONDS: u32 = 120;
/// The image's group.
const GROUP: u32 = 65532;
/// For the container's log, of which the kubelet keeps up to 50 MiB, and `collector.log`.
const LOG_MEBIBYTES: u64 = 64;
/// Request and limit. `docs/performance.md` has the measurements behind them.
const CPU: (&str, &str) = ("2m", "100m");
const MEMORY: (&str, &str) = ("16Mi", "32Mi");

pub fn storage_label(claim: Option<&str>) -> String {
    claim.map_or(EMPTY_DIR.to_owned(), |claim| format!("pvc/{claim}"))
}

pub fn manifest(
    observed: &Observed<'_>,
    settings: &Settings,
    name: &str,
    claim: Option<&str>,
    account: &ServiceAccount,
) -> Value {
    let (monitor, collectors) = (observed.monitor, observed.collectors);
    let (own, defaults) = (&settings.collector, &collectors.defaults);
    let mut labels = collectors.labels.clone();
    labels.extend(pairs([
        (names::MANAGED_BY_LABEL, names::OPERATOR),
        (names::MONITOR_UID_LABEL, monitor.uid()),
        ("app.kubernetes.io/name", names::COLLECTOR),
        ("sidecar.istio.io/inject", "false"),
        ("istio.io/dataplane-mode", "none"),
        ("kuma.io/sidecar-injection", "disabled"),
    ]));
    let mut annotations = collectors.annotations.clone();
    annotations.extend(pairs([
        (names::MONITOR_ANNOTATION, monitor.name()),
        (SPEC_HASH, &spec_hash(settings)),
        (ACCOUNT_UID, account.metadata.uid.as_deref().unwrap_or_default()),
        (ROOM, &room(settings).to_string()),
        (STORAGE, &storage_label(claim)),
        (SECRETS, &secrets(settings).join(",")),
        ("sidecar.istio.io/inject", "false"),
        ("linkerd.io/inject", "disabled"),
        ("consul.hashicorp.com/connect-inject", "false"),
    ]));
    let mut security = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    // On a user's claim it would change the owner and mode of every file in the volume.
    if matches!(settings.storage, Some(Storage::Made { .. })) && !observed.is_openshift {
        security["fsGroup"] = json!(GROUP);
        security["fsGroupChangePolicy"] = json!("OnRootMismatch");
    }
    let volume = match claim {
        Some(claim) => json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}}),
        None => json!({"name": "data", "emptyDir": {}}),
    };
    let volumes: Vec<_> =
        [volume].into_iter().chain(secrets(settings).into_iter().enumerate().map(secret_volume)).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels, "annotations": annotations, "ownerReferences": [owned_by(monitor)]},
        "spec": {
            "serviceAccountName": names::COLLECTOR,
            "automountServiceAccountToken": true,
            // A Service named podmonitor would set variables that the collector reads as flags.
            "enableServiceLinks": false,
            "imagePullSecrets": collectors.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "nodeSelector": own.node_selector.clone().or_else(|| defaults.node_selector.clone()).unwrap_or_default(),
            "tolerations": own.tolerations.clone().or_else(|| defaults.tolerations.clone()).unwrap_or_default(),
            "securityContext": security,
            "containers": [container(observed, settings)],
            "terminationGracePeriodSeconds": if settings.backups.is_empty() { 30 } else { BACKUP_GRACE_SECONDS },
            "volumes": volumes,
        },
    })
}

/// Why the pod no longer fits its monitor. The operator's own flags are left out, so that an upgrade of the
/// operator replaces no pod.
pub fn outdated(observed: &Observed<'_>, settings: &Settings, pod: &CollectorPod) -> Option<&'static str> {
    let limits = settings.collector.resources.as_ref().and_then(|resources| resources.limits.as_ref());
    let has_own_limit = limits.is_some_and(|limits| limits.ephemeral_storage.is_some());
    let had_room = pod.annotation(ROOM).and_then(|room| room.parse::<u64>().ok());
    let mounted: Vec<_> = pod.annotation(SECRETS).unwrap_or_default().split(',').collect();
    if has_lost_its_account(observed, pod) {
        Some("its ServiceAccount was made again, which voids its token")
    } else if pod.annotation(SPEC_HASH) != Some(&spec_hash(settings)) {
        Some("spec.collector changed")
    } else if !secrets(settings).iter().all(|secret| mounted.contains(secret)) {
        Some("spec.backups names a Secret that the pod does not mount")
    } else if !has_own_limit && had_room.is_some_and(|had| had < room(settings)) {
        Some("spec.output needs more ephemeral storage than the pod may use")
    } else {
        None
    }
}

pub fn has_lost_its_account(observed: &Observed<'_>, pod: &CollectorPod) -> bool {
    observed
        .account
        .as_ref()
        .is_some_and(|account| account.metadata.uid.as_deref() != pod.annotation(ACCOUNT_UID))
}

fn container(observed: &Observed<'_>, settings: &Settings) -> Value {
    let mut env =
        vec![json!({"name": "PODMONITOR_POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}})];
    let mut mount = json!({"name": "data", "mountPath": names::DATA_DIR});
    match settings.storage {
        None => env.push(json!({
            "name": "PODMONITOR_EPHEMERAL_LIMIT",
            "valueFrom": {"resourceFieldRef": {"resource": "limits.ephemeral-storage"}},
        })),
        Some(Storage::Given { .. }) => mount["subPath"] = json!(observed.monitor.name()),
        Some(Storage::Made { .. }) => {}
    }
    let secret_mounts = secrets(settings).into_iter().enumerate().map(|(index, secret)| {
        json!({"name": format!("backup-{index}"), "mountPath": format!("{SECRETS_DIR}/{secret}"), "readOnly": true})
    });
    json!({
        "name": names::COLLECTOR_CONTAINER,
        "image": observed.collectors.image,
        "imagePullPolicy": "IfNotPresent",
        "args": [
            format!("--pod={}", observed.target.pod),
            format!("--namespace={}", observed.target.namespace),
            format!("--monitor={}", observed.monitor.name()),
            format!("--monitor-uid={}", observed.monitor.uid()),
            format!("--data-dir={}", names::DATA_DIR),
        ],
        "env": env,
        "resources": resources(observed, settings),
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
        "volumeMounts": ([mount].into_iter().chain(secret_mounts).collect::<Vec<_>>()),
    })
}

fn secrets(settings: &Settings) -> Vec<&str> {
    settings
        .backups
        .iter()
        .map(|schedule| schedule.secret.as_str())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Mounted, so that no account needs to read Secrets. Optional, so that a missing one cannot stop the recording.
fn secret_volume((index, secret): (usize, &str)) -> Value {
    let items = SECRET_KEYS.map(|key| json!({"key": key, "path": key}));
    json!({"name": format!("backup-{index}"), "secret": {"secretName": secret, "optional": true, "items": items}})
}

/// All six are set: what a LimitRange filled in could get the pod evicted, and its emptyDir with it.
fn resources(observed: &Observed<'_>, settings: &Settings) -> Value {
    type Pick = fn(&ResourceList) -> &Option<Scalar>;
    let room = format!("{}Mi", room(settings));
    let kinds: [(&str, Pick, (&str, &str)); 3] = [
        ("cpu", |list| &list.cpu, CPU),
        ("memory", |list| &list.memory, MEMORY),
        ("ephemeral-storage", |list| &list.ephemeral_storage, (&room, &room)),
    ];
    let (mut requests, mut limits) = (Map::new(), Map::new());
    for (name, pick, mut pair) in kinds {
        for layer in
            [&observed.collectors.defaults.resources, &settings.collector.resources].into_iter().flatten()
        {
            let [request, limit] =
                [&layer.requests, &layer.limits].map(|list| Some(&*pick(list.as_ref()?).as_ref()?.0));
            // A default gives way to what was written, so that a request is never above its limit for its sake.
            pair = match (request, limit) {
                (Some(request), Some(limit)) => (request, limit),
                (Some(request), None) => {
                    (request, std::cmp::max_by_key(request, pair.1, |text| amount(text)))
                }
                (None, Some(limit)) => (std::cmp::min_by_key(pair.0, limit, |text| amount(text)), limit),
                (None, None) => pair,
            };
        }
        requests.insert(name.to_owned(), pair.0.into());
        limits.insert(name.to_owned(), pair.1.into());
    }
    json!({"requests": requests, "limits": limits})
}

/// A key that orders quantities, whether they are fractions of a core or gibibytes.
fn amount(text: &str) -> (Option<u64>, Option<Nanocores>) {
    (quantity(text), text.parse().ok())
}

/// The ephemeral storage that the pod needs, in mebibytes.
fn room(settings: &Settings) -> u64 {
    let files = Limits { file_size: settings.max_file_size, files: settings.max_files }.footprint();
    LOG_MEBIBYTES + if settings.storage.is_none() { files.div_ceil(1 << 20) } else { 0 }
}

fn spec_hash(settings: &Settings) -> String {
    names::stable_hash(&json!(settings.collector).to_string())
}

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> [(String, String); N] {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned()))
}
