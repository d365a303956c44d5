//! What else in the cluster has a say in a workload's resources: LimitRanges, quotas and autoscalers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscaler, MetricSpec};
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, ResourceQuota};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::readings::{ByMetric, Metric, Pair, Values};
use podmonitor_analysis::sizing::{Range, Workload};
use podmonitor_client::pod::Spec;
use podmonitor_recording::{Nanocores, ObjectName};
use serde_json::Value;

use super::containers;
use super::quota;
use crate::objects::{Kind, Objects};

const HPAS: Kind = ("autoscaling/v2", "HorizontalPodAutoscaler");
const SCALED_OBJECTS: Kind = ("keda.sh/v1alpha1", "ScaledObject");
const VPAS: Kind = ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler");

#[derive(Default)]
pub struct Constraints {
    /// By namespace and type.
    ranges: BTreeMap<(String, String), Vec<ByMetric<Range>>>,
    /// By namespace.
    quotas: BTreeMap<String, Vec<ResourceQuota>>,
    scaled_on: BTreeMap<WorkloadName, Vec<(Metric, Option<String>)>>,
    under_vpa: BTreeSet<WorkloadName>,
}

impl Constraints {
    /// `view` may read all of these but the VPAs and KEDA's, so only those may be missing.
    pub fn read(objects: &Objects<'_>) -> Result<Self> {
        let mut all = Self::default();
        objects.list(("v1", "LimitRange"), "", |LimitRange { metadata, spec }| {
            for item in spec.into_iter().flat_map(|spec| spec.limits) {
                let key = (metadata.namespace.clone().unwrap_or_default(), item.type_.clone());
                all.ranges.entry(key).or_default().push(ByMetric::from_fn(|metric| range(&item, metric)));
            }
        })?;
        objects.list(("v1", "ResourceQuota"), "", |quota: ResourceQuota| {
            all.quotas.entry(quota.metadata.namespace.clone().unwrap_or_default()).or_default().push(quota);
        })?;
        objects.list(HPAS, "", |HorizontalPodAutoscaler { metadata, spec, .. }| {
            let spec = spec.unwrap_or_default();
            let target = spec.scale_target_ref;
            let target = ObjectName::new(&target.api_version.unwrap_or_default(), &target.kind, &target.name);
            let name = WorkloadName::new(&metadata.namespace.unwrap_or_default(), &target);
            let by_default = spec.metrics.is_none().then_some((Metric::Cpu, None));
            let shares = spec.metrics.into_iter().flatten().filter_map(share_of_request);
            all.scaled_on.entry(name).or_default().extend(shares.chain(by_default));
        })?;
        // KEDA makes an HPA too, but not while it is paused.
        objects
            .try_list(SCALED_OBJECTS, "", |keda: Value| {
                let triggers = keda["spec"]["triggers"].as_array().into_iter().flatten();
                all.scaled_on
                    .entry(target(&keda, "scaleTargetRef"))
                    .or_default()
                    .extend(triggers.filter_map(share_by_trigger));
            })?
            .ok();
        let loss = "cannot list verticalpodautoscalers, so this may advise a workload that a VPA sizes";
        objects.list_or_warn(VPAS, "", loss, |vpa: Value| {
            let only_recommends = vpa["spec"]["updatePolicy"]["updateMode"] == "Off";
            all.under_vpa.extend((!only_recommends).then(|| target(&vpa, "targetRef")));
        })?;
        Ok(all)
    }

    /// The workload that has this template. An autoscaler may target its `owner` in its place.
    pub fn workload(&self, name: &WorkloadName, owner: Option<&ObjectName>, pod: &Spec) -> Workload {
        let mut workload = Workload::new(name.clone());
        workload.containers.extend(containers::of(pod));
        workload.pod = pod.resources.as_ref().map(Values::declared).unwrap_or_default();
        let constraints = &mut workload.constraints;
        let ranges = |kind: &str| self.ranges.get(&(name.namespace.clone(), kind.to_owned())).cloned();
        constraints.container_ranges = ranges("Container").unwrap_or_default();
        constraints.pod_ranges = ranges("Pod").unwrap_or_default();
        let quotas = self.quotas.get(&name.namespace).into_iter().flatten();
        constraints.quotas = quotas.flat_map(|it| quota::entries(it, pod)).collect();
        let owner = owner.map(|owner| WorkloadName::new(&name.namespace, owner));
        let targets = || owner.iter().chain([name]);
        constraints.scaled_on =
            targets().filter_map(|it| self.scaled_on.get(it)).flatten().cloned().collect();
        constraints.is_under_vpa = targets().any(|it| self.under_vpa.contains(it));
        workload.apply_defaults();
        workload
    }
}

/// By the reference in this field of its spec. KEDA's defaults to a Deployment.
fn target(autoscaler: &Value, field: &str) -> WorkloadName {
    let text = |key: &str, default| autoscaler["spec"][field][key].as_str().unwrap_or(default);
    let object = ObjectName::new(text("apiVersion", "apps/v1"), text("kind", "Deployment"), text("name", ""));
    WorkloadName::new(autoscaler["metadata"]["namespace"].as_str().unwrap_or_default(), &object)
}

fn share_by_trigger(trigger: &Value) -> Option<(Metric, Option<String>)> {
    let metric = Metric::ALL.into_iter().find(|it| trigger["type"] == it.resource())?;
    let is_share =
        [&trigger["metricType"], &trigger["metadata"]["type"]].iter().any(|it| *it == "Utilization");
    is_share.then(|| (metric, trigger["metadata"]["containerName"].as_str().map(str::to_owned)))
}

/// A target that is an absolute value does not depend on the request.
fn share_of_request(metric: MetricSpec) -> Option<(Metric, Option<String>)> {
    let of_pod = metric.resource.map(|it| (it.name, it.target, None));
    let of_container = metric.container_resource.map(|it| (it.name, it.target, Some(it.container)));
    let (resource, target, container) = of_pod.or(of_container)?;
    let metric = Metric::ALL.into_iter().find(|it| it.resource() == resource)?;
    target.average_utilization.map(|_| (metric, container))
}

fn range(item: &LimitRangeItem, metric: Metric) -> Range {
    let text =
        |all: &Option<BTreeMap<String, Quantity>>| Some(all.as_ref()?.get(metric.resource())?.0.clone());
    let amount = |all| metric.parse(&text(all)?).filter(|it| *it > 0);
    let ratio = text(&item.max_limit_request_ratio).and_then(|it| it.parse().ok());
    Range {
        min: amount(&item.min),
        max: amount(&item.max),
        defaults: Pair { request: amount(&item.default_request), limit: amount(&item.default) },
        ratio: ratio.map(|Nanocores(billionths)| billionths / 1_000_000).filter(|it| *it >= 1000),
    }
}
