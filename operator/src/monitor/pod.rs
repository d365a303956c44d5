//! Builds the collector pod, and tells whether an existing one is outdated.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{
    Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, KeyToPath, LocalObjectReference,
    ObjectFieldSelector, PersistentVolumeClaimVolumeSource, Pod, PodSecurityContext, PodSpec,
    ProjectedVolumeSource, ResourceFieldSelector, SecretVolumeSource, ServiceAccount,
    ServiceAccountTokenProjection, Volume, VolumeMount, VolumeProjection,
};
use kube::api::ObjectMeta;
use podmonitor_api::agent::{AGENT, TOKEN_DIR, TOKEN_FILE};
use podmonitor_api::backup::{SECRET_KEYS, SECRETS_DIR};
use podmonitor_api::names;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_client::collector_pod;
use serde_json::json;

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
const DATA_VOLUME: &str = "data";
const TOKEN_VOLUME: &str = "agent-token";
/// The shortest that Kubernetes allows.
const TOKEN_SECONDS: i64 = 600;

pub fn storage_label(claim: Option<&str>) -> String {
    claim.map_or(names::EMPTY_DIR.to_owned(), |claim| format!("pvc/{claim}"))
}

pub fn manifest(
    observed: &Observed<'_>,
    settings: &Settings,
    name: &str,
    image: &str,
    claim: Option<&str>,
    account: &ServiceAccount,
) -> Pod {
    let collectors = &observed.config.collectors;
    let (own, defaults) = (&settings.collector, &collectors.defaults);
    // An fsGroup on a user's own claim would change the owner and mode of every file in the volume.
    let needs_group = matches!(settings.storage, Storage::Made { .. }) && !observed.config.is_openshift;
    let data = Volume {
        name: DATA_VOLUME.into(),
        empty_dir: claim.is_none().then(EmptyDirVolumeSource::default),
        persistent_volume_claim: claim
            .map(|it| PersistentVolumeClaimVolumeSource { claim_name: it.into(), read_only: None }),
        ..Volume::default()
    };
    let pull_secrets = collectors.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    let node_selector = own.node_selector.clone().or_else(|| defaults.node_selector.clone());
    let spec = PodSpec {
        image_pull_secrets: Some(pull_secrets.collect()),
        node_selector: Some(collector_pod::on_linux(node_selector.unwrap_or_default())),
        tolerations: own.tolerations.clone().or_else(|| defaults.tolerations.clone()),
        security_context: Some(PodSecurityContext {
            fs_group: needs_group.then_some(GROUP),
            fs_group_change_policy: needs_group.then(|| "OnRootMismatch".into()),
            ..collector_pod::restricted_context()
        }),
        termination_grace_period_seconds: Some(if settings.backups.is_empty() {
            30
        } else {
            BACKUP_GRACE_SECONDS.into()
        }),
        volumes: Some(
            [data, agent_token()]
                .into_iter()
                .chain(secrets(settings).into_iter().enumerate().map(secret_volume))
                .collect(),
        ),
        ..collector_pod::spec(container(observed, settings, image))
    };
    let metadata =
        ObjectMeta { name: Some(name.into()), ..metadata(observed, settings, image, claim, account) };
    Pod { metadata, spec: Some(spec), status: None }
}

fn metadata(
    observed: &Observed<'_>,
    settings: &Settings,
    image: &str,
    claim: Option<&str>,
    account: &ServiceAccount,
) -> ObjectMeta {
    let (monitor, collectors) = (observed.monitor, &observed.config.collectors);
    let mut labels = collectors.labels.clone();
    labels.extend(strings(collector_pod::LABELS));
    labels.insert(names::MONITOR_UID_LABEL.into(), monitor.uid().into());
    let mut annotations = collectors.annotations.clone();
    annotations.extend(strings(collector_pod::ANNOTATIONS));
    annotations.extend(strings([
        (names::MONITOR_ANNOTATION, monitor.name()),
        (SPEC_HASH, &spec_hash(settings)),
        (ACCOUNT_UID, account.metadata.uid.as_deref().unwrap_or_default()),
        (EPHEMERAL_MEBIBYTES, &ephemeral_mebibytes(settings).to_string()),
        (STORAGE, &storage_label(claim)),
        (SECRETS, &Vec::from_iter(secrets(settings)).join(",")),
        (REQUESTED_IMAGE, image),
    ]));
    if claim.is_some() {
        annotations.entry(SAFE_TO_EVICT.into()).or_insert_with(|| "true".into());
    }
    let owner_references = owned_by(monitor).map(|owner| vec![owner]);
    ObjectMeta {
        labels: Some(labels),
        annotations: Some(annotations),
        owner_references,
        ..ObjectMeta::default()
    }
}

/// Why the pod no longer fits its monitor. The operator's own flags are left out, so that an upgrade of the
/// operator replaces no pod.
pub fn outdated(observed: &Observed<'_>, settings: &Settings, pod: &CollectorPod) -> Option<&'static str> {
    let has_own_limit = [&settings.collector, &observed.config.collectors.defaults].iter().any(|it| {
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
    observed
        .account
        .as_ref()
        .is_some_and(|account| account.metadata.uid.as_deref() != pod.annotation(ACCOUNT_UID))
}

fn container(observed: &Observed<'_>, settings: &Settings, image: &str) -> Container {
    let (monitor, collectors) = (observed.monitor, &observed.config.collectors);
    let variable = |name: &str, source| EnvVar { name: name.into(), value: None, value_from: Some(source) };
    let field_ref = Some(ObjectFieldSelector { field_path: "metadata.uid".into(), api_version: None });
    let mut env = vec![variable("PODMONITOR_POD_UID", EnvVarSource { field_ref, ..EnvVarSource::default() })];
    if settings.storage == Storage::EmptyDir {
        let limit =
            ResourceFieldSelector { resource: "limits.ephemeral-storage".into(), ..Default::default() };
        let source = EnvVarSource { resource_field_ref: Some(limit), ..EnvVarSource::default() };
        env.push(variable("PODMONITOR_EPHEMERAL_LIMIT", source));
    }
    let data = VolumeMount {
        name: DATA_VOLUME.into(),
        mount_path: names::DATA_DIR.into(),
        sub_path: matches!(settings.storage, Storage::Given { .. }).then(|| monitor.name().into()),
        ..VolumeMount::default()
    };
    let token = VolumeMount {
        name: TOKEN_VOLUME.into(),
        mount_path: TOKEN_DIR.into(),
        read_only: Some(true),
        ..VolumeMount::default()
    };
    let secret_mounts = secrets(settings).into_iter().enumerate().map(|(index, secret)| VolumeMount {
        name: format!("backup-{index}"),
        mount_path: format!("{SECRETS_DIR}/{secret}"),
        read_only: Some(true),
        ..VolumeMount::default()
    });
    Container {
        env: Some(env),
        resources: Some(resources::of_collector(&collectors.defaults, settings)),
        volume_mounts: Some([data, token].into_iter().chain(secret_mounts).collect()),
        ..collector_pod::container(image, &observed.target, monitor.name(), monitor.uid())
    }
}

/// A token that only the node agent accepts. It travels unencrypted, so it must be of no use at the API server.
fn agent_token() -> Volume {
    let token = ServiceAccountTokenProjection {
        audience: Some(AGENT.into()),
        expiration_seconds: Some(TOKEN_SECONDS),
        path: TOKEN_FILE.into(),
    };
    let source = VolumeProjection { service_account_token: Some(token), ..VolumeProjection::default() };
    let projected = ProjectedVolumeSource { sources: Some(vec![source]), default_mode: None };
    Volume { name: TOKEN_VOLUME.into(), projected: Some(projected), ..Volume::default() }
}

fn secrets(settings: &Settings) -> BTreeSet<&str> {
    settings.backups.iter().map(|schedule| schedule.secret.as_str()).collect()
}

/// A Secret is mounted so that no account needs to read Secrets. It is optional so that a missing one cannot stop
/// the recording.
fn secret_volume((index, secret): (usize, &str)) -> Volume {
    let items =
        Some(SECRET_KEYS.map(|key| KeyToPath { key: key.into(), path: key.into(), mode: None }).into());
    let source = SecretVolumeSource {
        secret_name: Some(secret.into()),
        optional: Some(true),
        items,
        default_mode: None,
    };
    Volume { name: format!("backup-{index}"), secret: Some(source), ..Volume::default() }
}

fn spec_hash(settings: &Settings) -> String {
    names::stable_hash(&json!(settings.collector).to_string())
}
