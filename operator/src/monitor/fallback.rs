//! A monitor without `spec.storage` gets a claim, unless it cannot have one. Then it falls back to an emptyDir, for good.
//!
//! A claim is given up only while nothing has been written to it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ResourceQuota;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::conditions::{PERSISTENT, condition};
use podmonitor_api::names::EMPTY_DIR;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_api::{PodMonitorStatus, State, StoredMonitor};
use podmonitor_client::{explain, status_code};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::shifted;

use super::observed::{Child, Observed};
use super::{claim, health, pod};
use crate::args::Collectors;
use crate::children::{Claim, CollectorPod};
use crate::controller::Requeue;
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
    pod: Option<&Arc<CollectorPod>>,
    collectors: &Collectors,
) -> Storage {
    let can_write = |pod| write_failure(&monitor.status, pod).is_none();
    let is_on_empty_dir = match pod {
        Some(pod) if !pod.is_on_claim() => true,
        // The claim may have come good just as it was given up.
        Some(pod) if pod.has_started() && !pod.is_terminating() && can_write(pod) => false,
        _ => monitor.status.storage.as_deref() == Some(EMPTY_DIR),
    };
    match &settings.storage {
        Storage::Default if is_on_empty_dir => Storage::EmptyDir,
        Storage::Default => claim::default(settings, monitor, collectors),
        written => written.clone(),
    }
}

/// The condition that says why a monitor gets an emptyDir in place of the default claim.
fn not_persistent(reason: &str, cause: &str) -> Condition {
    let message = format!(
        "the recording is on an emptyDir, and is lost with the collector pod, because {}. \
         To keep one, make a new monitor with spec.storage, or add spec.backups",
        printable(cause)
    );
    condition(PERSISTENT, false, reason, message)
}

fn is_on_default_claim(observed: &Observed<'_>) -> bool {
    observed.has_default_storage() && observed.settings.storage != Storage::EmptyDir
}

fn is_empty(claim: &Claim, monitor: &StoredMonitor) -> bool {
    claim::is_made_by(claim, monitor) && (!claim.is_bound() || monitor.status.recording_id.is_none())
}

/// Tries the claim, and a pod with it that was refused, as dry runs.
pub async fn ask_server(client: &Client, observed: &Observed<'_>) -> kube::Result<Option<Condition>> {
    let monitor = observed.monitor;
    let is_rejected = monitor.status.state() == Some(State::CollectorRejected);
    let answer = match observed.claim.as_ref().filter(|_| is_on_default_claim(observed)) {
        Some(Child::Missing(name)) => try_claim(client, observed, name).await,
        Some(Child::Exists(claim)) if is_empty(claim, monitor) && is_rejected => {
            try_pod(client, observed, &claim.name_any()).await.map(|()| None)
        }
        _ => Ok(None),
    };
    // A webhook that is down gives 500, but so does a passing fault of the server.
    let is_overdue = shifted(monitor.created(), BIND_TIMEOUT) <= observed.now;
    match answer {
        Err(error) if writes::was_refused(&error) || (status_code(&error) == Some(500) && is_overdue) => {
            Ok(Some(not_persistent("ClaimRefused", &format!("a claim is refused: {}", explain(&error)))))
        }
        Err(error) if writes::was_stale(&error) => Ok(None),
        answer => answer,
    }
}

async fn try_claim(client: &Client, observed: &Observed<'_>, name: &str) -> kube::Result<Option<Condition>> {
    let Some(manifest) = claim::manifest(observed, name) else { return Ok(None) };
    let claim: Claim = writes::dry_run(client, &manifest).await?;
    // With that flag an administrator has asked for claims, whatever they bind to or use up.
    if observed.collectors.default_storage_size.is_some() {
        return Ok(None);
    }
    // A claim without a class would take any volume that somebody has made by hand.
    let Some(class) = claim.class() else {
        return Ok(Some(not_persistent("NoDefaultStorageClass", "the cluster has no default StorageClass")));
    };
    // Even if there is room, it is meant for the namespace's own claims.
    let api = Api::<ResourceQuota>::namespaced(client.clone(), observed.monitor.namespace());
    let quotas = api.list(&ListParams::default()).await?;
    Ok(quotas.iter().find(|quota| limits_claims(quota, class)).map(|quota| {
        let cause = format!("the ResourceQuota {} limits this namespace's claims", quota.name_any());
        not_persistent("QuotaLimitsClaims", &cause)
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
async fn try_pod(client: &Client, observed: &Observed<'_>, claim: &str) -> kube::Result<()> {
    let (Child::Missing(name), Some(_)) = (&observed.pod, &observed.account) else { return Ok(()) };
    let attempt = async |observed: &Observed<'_>, claim| {
        let pod = pod::manifest(observed, name, &observed.collectors.image, claim);
        writes::dry_run::<CollectorPod>(client, &pod).await
    };
    let mut on_empty_dir = observed.clone();
    on_empty_dir.settings.storage = Storage::EmptyDir;
    if attempt(&on_empty_dir, None).await.is_ok() {
        attempt(observed, Some(claim)).await?;
    }
    Ok(())
}

/// Why to give up the claim now. If that may be so later, the plan is made again then.
pub fn due(observed: &Observed<'_>, requeue: &mut Requeue) -> Option<Condition> {
    observed.objection.clone().or_else(|| {
        let (time, reason, cause) = obstacle(observed).filter(|_| is_on_default_claim(observed))?;
        requeue.has_come(time, observed.now).then(|| not_persistent(reason, &cause))
    })
}

/// Until when to wait for what keeps the collector from its claim, then the reason and the cause.
fn obstacle(observed: &Observed<'_>) -> Option<(Timestamp, &'static str, String)> {
    let (monitor, pod) = (observed.monitor, observed.pod.existing());
    let claim = match observed.claim.as_ref()? {
        Child::Exists(claim) if is_empty(claim, monitor) => claim,
        Child::NameTerminating(name) if pod.is_none() && monitor.status.recording_id.is_none() => {
            let cause = format!("the previous claim {name} is still being deleted");
            return Some((shifted(monitor.created(), LONG_TIMEOUT), "ClaimRefused", cause));
        }
        Child::NamesTaken(names) if pod.is_none() => {
            let cause = format!("other claims have the names {}", names.join(", "));
            return Some((observed.now, "ClaimRefused", cause));
        }
        _ => return None,
    };
    let (name, pod) = (claim.name_any(), pod.filter(|pod| !pod.is_terminating())?);
    if let Some(failure) = write_failure(&monitor.status, pod) {
        return Some((observed.now, "ClaimUnusable", format!("claim {name} cannot be written ({failure})")));
    }
    if pod.has_started() {
        return None;
    }
    if let Some(taken) = pod.status.start_time {
        // A kubelet mounts the volumes before it pulls the image, so any other reason is not the claim's.
        pod.why_waiting().filter(|(reason, _)| *reason == "ContainerCreating")?;
        let cause = format!("claim {name} was not mounted in 5 minutes");
        return Some((shifted(taken, LONG_TIMEOUT), "ClaimUnusable", cause));
    }
    // Most claims bind only once the pod has a node, so a full cluster is not their fault. While the scheduler waits
    // for a volume to be made it says nothing. Otherwise only its words tell whether it is the volume that no node suits.
    let is_about_volumes =
        |words: &str| ["volume", "free storage"].iter().any(|it| words.to_lowercase().contains(it));
    let is_to_blame = pod.why_unscheduled().map_or(!claim.is_bound(), is_about_volumes);
    let time = shifted(pod.created().max(claim.created()), BIND_TIMEOUT);
    let cause = format!("claim {name} got no volume that a node can use in a minute");
    is_to_blame.then_some((time, "ClaimNotBound", cause))
}

/// The collector's words, if it has never been able to write.
fn write_failure<'a>(status: &'a PodMonitorStatus, pod: &CollectorPod) -> Option<&'a str> {
    let (state, message) = health::report(status, pod)?;
    (state == State::StorageFailed && status.recording_id.is_none()).then_some(message)
}

/// Whether the claim that was given up is still Pending. One that has a volume is left to its reclaim policy.
pub fn leaves_claim_unused(observed: &Observed<'_>) -> bool {
    let is_unused = |claim: &Arc<Claim>| claim::is_made_by(claim, observed.monitor) && !claim.is_bound();
    observed.existing_claim().is_some_and(is_unused)
        && observed.pod.existing().is_none_or(|pod| !pod.is_on_claim())
}
