//! A monitor without `spec.storage` gets a claim, unless it cannot have one. Then it falls back to an emptyDir, for good.
//!
//! A claim is given up only while nothing has been written to it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ResourceQuota;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::conditions::RECORDING;
use podmonitor_api::names::EMPTY_DIR;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_api::{PodMonitorStatus, State, StoredMonitor};
use podmonitor_client::{explain, status_code};
use podmonitor_recording::time::shifted;

use super::observed::{Child, Observed};
use super::status::Fallback;
use super::step::Plan;
use super::{claim, health, pod};
use crate::args::Collectors;
use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::writes;

/// A cloud makes a disk in well under this.
const BIND_TIMEOUT: Duration = Duration::from_mins(1);
/// For what is slow even when all is well: attaching a disk and pulling an image, or an earlier collector's last backup.
const LONG_TIMEOUT: Duration = Duration::from_mins(5);

/// The spec's storage, or else the kind of volume that the monitor has had so far.
pub fn storage(
    settings: &Settings,
    monitor: &StoredMonitor,
    pod: Option<&CollectorPod>,
    collectors: &Collectors,
) -> Storage {
    let is_on_empty_dir = match pod {
        Some(pod) if !pod.is_on_claim() => true,
        // The claim may have come good just as it was given up.
        Some(pod)
            if pod.has_started()
                && !pod.is_terminating()
                && write_failure(&monitor.status, pod).is_none() =>
        {
            false
        }
        _ => monitor.status.storage.as_deref() == Some(EMPTY_DIR),
    };
    match &settings.storage {
        Storage::Default if is_on_empty_dir => Storage::EmptyDir,
        Storage::Default => claim::default(settings, monitor, collectors),
        written => written.clone(),
    }
}

/// The settings of a monitor that is to have the default claim.
fn on_default_claim<'a>(observed: &'a Observed<'_>) -> Option<&'a Settings> {
    let settings = observed.settings.as_ref().ok()?;
    (observed.has_default_storage() && settings.storage != Storage::EmptyDir).then_some(settings)
}

fn is_empty(claim: &Claim, monitor: &StoredMonitor) -> bool {
    claim::is_made_by(claim, monitor) && (!claim.is_bound() || monitor.status.recording_id.is_none())
}

/// Tries the claim, and a pod with it that was refused, as dry runs.
pub async fn ask_server(client: &Client, observed: &Observed<'_>) -> kube::Result<Option<Fallback>> {
    let (Some(settings), monitor) = (on_default_claim(observed), observed.monitor) else { return Ok(None) };
    let answer = match &observed.claim {
        Some(Child::Missing(name)) => try_claim(client, observed, settings, name).await,
        Some(Child::Exists(claim))
            if is_empty(claim, monitor) && monitor.status.state() == Some(State::CollectorRejected) =>
        {
            try_pod(client, observed, settings, &claim.name_any()).await
        }
        _ => Ok(None),
    };
    let is_overdue = shifted(monitor.created(), BIND_TIMEOUT) <= observed.now;
    answer.or_else(|error| match status_code(&error) {
        // A webhook that is down gives 500, but so does a passing fault of the server.
        Some(500) if !is_overdue => Err(error),
        Some(400 | 403 | 422 | 500) => Ok(Some(Fallback {
            reason: "ClaimRefused",
            cause: format!("a claim is refused: {}", explain(&error)),
        })),
        Some(404 | 409) => Ok(None),
        _ => Err(error),
    })
}

async fn try_claim(
    client: &Client,
    observed: &Observed<'_>,
    settings: &Settings,
    name: &str,
) -> kube::Result<Option<Fallback>> {
    let Storage::Made { size, reclaim, .. } = &settings.storage else { return Ok(None) };
    let namespace = observed.monitor.namespace();
    let claim: Claim =
        writes::dry_run(client, namespace, &claim::manifest(observed, name, size, None, *reclaim)).await?;
    // With that flag an administrator has asked for claims, whatever they bind to or use up.
    if observed.config.collectors.default_storage_size.is_some() {
        return Ok(None);
    }
    // A claim without a class would take any volume that somebody has made by hand.
    let Some(class) = claim.class() else {
        let cause = "the cluster has no default StorageClass".to_owned();
        return Ok(Some(Fallback { reason: "NoDefaultStorageClass", cause }));
    };
    // Even if there is room, it is meant for the namespace's own claims.
    let quotas =
        Api::<ResourceQuota>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
    Ok(quotas.iter().find(|quota| limits_claims(quota, class)).map(|quota| Fallback {
        reason: "QuotaLimitsClaims",
        cause: format!("the ResourceQuota {} limits this namespace's claims", quota.name_any()),
    }))
}

fn limits_claims(quota: &ResourceQuota, class: &str) -> bool {
    let of_class = format!("{class}.storageclass.storage.k8s.io/");
    quota.spec.iter().flat_map(|spec| spec.hard.iter().flatten()).any(|(resource, _)| {
        matches!(&**resource, "persistentvolumeclaims" | "count/persistentvolumeclaims" | "requests.storage")
            || resource.starts_with(&of_class)
    })
}

/// Fails if a policy refuses the pod for its claim alone, as one on volume types or on `fsGroup` does.
async fn try_pod(
    client: &Client,
    observed: &Observed<'_>,
    settings: &Settings,
    claim: &str,
) -> kube::Result<Option<Fallback>> {
    let (Child::Missing(name), Some(account)) = (&observed.pod, &observed.account) else { return Ok(None) };
    let attempt = async |settings: &Settings, claim| {
        let pod = pod::manifest(observed, settings, name, &observed.config.collectors.image, claim, account);
        writes::dry_run::<CollectorPod>(client, observed.monitor.namespace(), &pod).await
    };
    if attempt(&Settings { storage: Storage::EmptyDir, ..settings.clone() }, None).await.is_ok() {
        attempt(settings, Some(claim)).await?;
    }
    Ok(None)
}

/// Why to give up the claim now. If that may be so later, the plan is made again then.
pub fn due(observed: &Observed<'_>, plan: &mut Plan) -> Option<Fallback> {
    on_default_claim(observed)?;
    if observed.objection.is_some() {
        return observed.objection.clone();
    }
    let (time, fallback) = obstacle(observed)?;
    plan.requeue.has_come(time, observed.now).then_some(fallback)
}

/// What keeps the collector from its claim, and until when to wait for it.
fn obstacle(observed: &Observed<'_>) -> Option<(Timestamp, Fallback)> {
    let (monitor, pod) = (observed.monitor, observed.pod.existing());
    let until = |time, reason, cause| Some((time, Fallback { reason, cause }));
    let claim = match observed.claim.as_ref()? {
        Child::Exists(claim) if is_empty(claim, monitor) => claim,
        Child::NameTerminating(name) if pod.is_none() && monitor.status.recording_id.is_none() => {
            let cause = format!("the previous claim {name} is still being deleted");
            return until(shifted(monitor.created(), LONG_TIMEOUT), "ClaimRefused", cause);
        }
        Child::NamesTaken(names) if pod.is_none() => {
            return until(
                observed.now,
                "ClaimRefused",
                format!("other claims have the names {}", names.join(", ")),
            );
        }
        _ => return None,
    };
    let (name, pod) = (claim.name_any(), pod.filter(|pod| !pod.is_terminating())?);
    if let Some(failure) = write_failure(&monitor.status, pod) {
        return until(observed.now, "ClaimUnusable", format!("claim {name} cannot be written ({failure})"));
    }
    if pod.has_started() {
        return None;
    }
    if let Some(taken) = pod.status.start_time {
        // A kubelet mounts the volumes before it pulls the image, so any other reason is not the claim's.
        pod.container()?.state.waiting.as_ref().filter(|waiting| waiting.reason == "ContainerCreating")?;
        return until(
            shifted(taken, LONG_TIMEOUT),
            "ClaimUnusable",
            format!("claim {name} was not mounted in 5 minutes"),
        );
    }
    // Most claims bind only once the pod has a node, so a full cluster is not their fault. While the scheduler waits
    // for a volume to be made it says nothing. Otherwise only its words tell whether it is the volume that no node suits.
    let is_about_volumes =
        |words: &str| ["volume", "free storage"].iter().any(|it| words.to_lowercase().contains(it));
    let is_to_blame = pod.why_unscheduled().map_or(!claim.is_bound(), is_about_volumes);
    let time = shifted(pod.created().max(claim.created()), BIND_TIMEOUT);
    until(time, "ClaimNotBound", format!("claim {name} got no volume that a node can use in a minute"))
        .filter(|_| is_to_blame)
}

/// The collector's words, if it has never been able to write.
fn write_failure<'a>(status: &'a PodMonitorStatus, pod: &CollectorPod) -> Option<&'a str> {
    let report = status.condition(RECORDING).filter(|_| health::has_reported(status, pod))?;
    let has_failed = State::from_reason(&report.reason) == Some(State::StorageFailed);
    (has_failed && status.recording_id.is_none()).then_some(&report.message)
}

/// Whether the claim that was given up is still Pending. One that has a volume is left to its reclaim policy.
pub fn leaves_claim_unused(observed: &Observed<'_>) -> bool {
    let is_unused = |claim: &Claim| claim::is_made_by(claim, observed.monitor) && !claim.is_bound();
    observed.existing_claim().is_some_and(is_unused)
        && observed.pod.existing().is_none_or(|pod| !pod.is_on_claim())
}
