//! Whether one more pod of a workload is safe, and what it will do to the others.

use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Volume};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};
use podmonitor_analysis::wording::count;
use podmonitor_recording::ObjectName;

use crate::args::subject::Subject;
use crate::cluster::Cluster;

const IN_STAGING: &str = "Try the values on a copy in a staging namespace";

/// A running pod is never resized for a trial: a JVM would keep its heap, and pass falsely.
pub fn deployment(subject: &Subject) -> Result<ObjectName> {
    let Subject::Workload(target) = subject else {
        bail!("a pod has no template to try; name its Deployment, as deployment/NAME")
    };
    let (reason, remedy) = match &*target.kind {
        "Deployment" => return Ok(target.clone()),
        "StatefulSet" => (
            "each of its pods has an identity and volumes of its own",
            "Roll the values out to its last pod alone, with updateStrategy.rollingUpdate.partition",
        ),
        "DaemonSet" => (
            "it is meant to run once on a node",
            "Roll the values out to one node, with updateStrategy OnDelete and by deleting one pod",
        ),
        _ => (
            "it would do its work twice",
            "Give its next run the values, and check that with `kubectl pm record job/NAME --wait --no-oom`",
        ),
    };
    Err(refusal(target, reason, remedy))
}

fn refusal(target: impl std::fmt::Display, reason: &str, remedy: &str) -> anyhow::Error {
    anyhow!("a second pod of {target} is not safe, as {reason}. {remedy}")
}

/// Sentences for the prompt.
pub fn effects_of_one_more(cluster: &Cluster, deployment: &Deployment) -> Result<Vec<String>> {
    let (name, spec) =
        (format!("deployment/{}", deployment.name_any()), deployment.spec.clone().unwrap_or_default());
    let strategy = spec.strategy.unwrap_or_default();
    ensure!(
        strategy.type_.as_deref() != Some("Recreate"),
        refusal(name, "its strategy is Recreate, which never runs old and new side by side", IN_STAGING)
    );
    let surge = strategy.rolling_update.and_then(|it| it.max_surge);
    let is_none = [IntOrString::Int(0), IntOrString::String("0%".to_owned())].map(Some).contains(&surge);
    ensure!(!is_none, refusal(name, "its maxSurge is 0, so its rollouts never add one", IN_STAGING));
    ensure!(
        spec.replicas != Some(0),
        "{name} is scaled to zero, so a pod would start what is meant to be off; scale it up first"
    );
    for volume in spec.template.spec.iter().flat_map(|it| &it.volumes).flatten() {
        let reason = format!("only one may mount its volume {}", volume.name);
        ensure!(may_be_shared(cluster, volume)?, refusal(name, &reason, IN_STAGING));
    }

    let ready = deployment.status.as_ref().and_then(|it| it.ready_replicas).unwrap_or(0);
    let mut effects = vec![format!(
        "Once it is ready it gets real traffic: about {}%, beside {}. The Deployment is not changed.",
        100 / ready.max(0).saturating_add(1),
        count(ready, "ready pod")
    )];
    // A budget cannot count a Job's pod, unless it is a plain number of pods that must stay.
    let labels = spec.template.metadata.and_then(|it| it.labels).unwrap_or_default();
    let blocks = |budget: &&PodDisruptionBudget| {
        let spec = budget.spec.clone().unwrap_or_default();
        let selects =
            spec.selector.and_then(|it| Selector::try_from(it).ok()).is_some_and(|it| it.matches(&labels));
        selects && !matches!(spec.min_available, Some(IntOrString::Int(_)))
    };
    effects
        .extend(match cluster.wait(cluster.api::<PodDisruptionBudget>()?.list(&ListParams::default()))? {
        Ok(all) => all.iter().find(blocks).map(|it| {
            format!(
                "While it runs, the PodDisruptionBudget {} allows no eviction, which may hold up a drain.",
                it.name_any()
            )
        }),
        Err(_) => Some(
            "You may not list PodDisruptionBudgets. If one covers these pods, this may hold up a drain."
                .to_owned(),
        ),
    });
    Ok(effects)
}

fn may_be_shared(cluster: &Cluster, volume: &Volume) -> Result<bool> {
    let Some(source) = &volume.persistent_volume_claim else {
        let Volume {
            aws_elastic_block_store: aws,
            azure_disk,
            cinder,
            fc,
            gce_persistent_disk: gce,
            iscsi,
            rbd,
            vsphere_volume,
            ..
        } = volume;
        let disks = [
            aws.is_some(),
            azure_disk.is_some(),
            cinder.is_some(),
            fc.is_some(),
            gce.is_some(),
            iscsi.is_some(),
            rbd.is_some(),
            vsphere_volume.is_some(),
        ];
        return Ok(!disks.contains(&true));
    };
    let modes =
        cluster.get::<PersistentVolumeClaim>(&source.claim_name)?.and_then(|claim| claim.spec?.access_modes);
    let is_shared =
        |mode: &String| mode == "ReadWriteMany" || (mode == "ReadOnlyMany" && source.read_only == Some(true));
    Ok(modes.is_some_and(|modes| modes.iter().any(is_shared) || modes == ["ReadOnlyMany"]))
}
