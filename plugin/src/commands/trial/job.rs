//! The Job that runs the trial's pod. It has a deadline and a TTL, so it goes even if this process is killed.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, PostParams};
use kube::{Api, ResourceExt};
use podmonitor_analysis::wording::duration;
use podmonitor_api::agent::{CEILING_ANNOTATION, TRIAL_LABEL};
use podmonitor_client::pod::Pod;
use podmonitor_client::{allowing, explain};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::commands::advise::{Change, Difference};
use crate::terminal;

/// After the trial's time, for its last readings.
const SLACK: Duration = Duration::from_secs(15);
/// After its end, for its log.
const KEPT: Duration = Duration::from_secs(20);
/// Beyond its pod's usual grace period.
const LONGEST_REMOVAL: Duration = Duration::from_secs(45);
const LISTS: [&str; 2] = ["initContainers", "containers"];

pub struct TrialJob {
    pub name: String,
    api: Api<DynamicObject>,
    pods: Api<Pod>,
    lifetime: Duration,
}

pub fn has_container(deployment: &DynamicObject, name: &str) -> bool {
    let pod = &deployment.data["spec"]["template"]["spec"];
    LISTS.iter().filter_map(|list| pod[list].as_array()).flatten().any(|it| it["name"] == name)
}

/// For its pods.
pub fn selector(job: &str) -> ListParams {
    ListParams::default().labels(&format!("{TRIAL_LABEL}={job}"))
}

impl TrialJob {
    pub fn start(
        cluster: &Cluster,
        deployment: &DynamicObject,
        changes: &[Change],
        length: Duration,
    ) -> Result<Self> {
        let stem: String = deployment.name_any().replace('.', "-").chars().take(40).collect();
        let name = format!("pm-try-{stem}-{:05x}", fastrand::u32(..1 << 20));
        let api =
            Api::namespaced_with(cluster.client()?, &cluster.namespace()?, &ApiResource::erase::<Job>(&()));
        let manifest = serde_json::from_value(manifest(&name, &deployment.data["spec"], changes, length))?;
        let job = Self { name, api, pods: cluster.api()?, lifetime: length + SLACK + KEPT };
        let created =
            cluster.request("create the trial's Job", job.api.create(&PostParams::default(), &manifest));
        // It may have been made though no answer came.
        if let Err(error) = created {
            job.remove(cluster);
            return Err(error);
        }
        Ok(job)
    }

    pub fn remove(&self, cluster: &Cluster) {
        let _progress = terminal::spinner("{spinner} Removing the trial's pod");
        let removal = async {
            allowing(404, self.api.delete(&self.name, &DeleteParams::background()).await)?;
            while !self.pods.list_metadata(&selector(&self.name)).await?.items.is_empty() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            Ok::<_, kube::Error>(())
        };
        let problem = match cluster.finish(LONGEST_REMOVAL, removal) {
            Some(Ok(())) => return,
            Some(Err(error)) => explain(&error),
            None => "its pod is still there".to_owned(),
        };
        let (name, lifetime) = (&self.name, duration(self.lifetime));
        terminal::warn(&format!(
            "job/{name} may not be gone: {problem}. It goes by itself {lifetime} after its start, with its pod's grace period"
        ));
    }
}

/// The pod has the template's labels, so that Services find it. It lacks `pod-template-hash`, so no ReplicaSet does.
fn manifest(name: &str, deployment: &Value, changes: &[Change], length: Duration) -> Value {
    let mut template = deployment["template"].clone();
    // It must get no monitor, and no rescue that would hide a kill.
    let selected = |key: &String| deployment["selector"]["matchLabels"].get(key).is_some();
    if let Some(labels) = template["metadata"]["labels"].as_object_mut() {
        labels.retain(|key, _| {
            key != "pod-template-hash" && (!key.starts_with("lsalab.nthu/") || selected(key))
        });
    }
    if let Some(annotations) = template.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.remove(CEILING_ANNOTATION);
    }
    template["metadata"]["labels"][TRIAL_LABEL] = name.into();
    template["spec"]["restartPolicy"] = "Never".into();
    for list in LISTS {
        for container in template["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let change = changes.iter().find(|it| container["name"] == it.container);
            for Difference { list, metric, new, .. } in change.into_iter().flat_map(Change::differences) {
                container["resources"][list][metric.resource()] = metric.written(new).into();
            }
        }
    }
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": {TRIAL_LABEL: name}},
        "spec": {
            "activeDeadlineSeconds": (length + SLACK).as_secs(),
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": KEPT.as_secs(),
            "template": template,
        },
    })
}
