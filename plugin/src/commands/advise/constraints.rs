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
    /// `view` may read all of these but the VPAs, so only those may be missing.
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
            let shares = spec.metrics.into_iter().flatten().filter_map(share_of_request);
            all.scaled_on.entry(name).or_default().extend(shares);
        })?;
        let loss = "cannot list verticalpodautoscalers, so this may advise a workload that a VPA sizes";
        objects.list_or_warn(VPAS, "", loss, |vpa: Value| all.under_vpa.extend(updated_by(&vpa)))?;
        Ok(all)
    }

    /// The workload that has this template.
    pub fn workload(&self, name: &WorkloadName, pod: &Spec) -> Workload {
        let mut workload = Workload::new(name.clone());
        workload.containers.extend(containers::of(pod));
        workload.pod = pod.resources.as_ref().map(Values::declared).unwrap_or_default();
        let constraints = &mut workload.constraints;
        let ranges = |kind: &str| self.ranges.get(&(name.namespace.clone(), kind.to_owned())).cloned();
        constraints.container_ranges = ranges("Container").unwrap_or_default();
        constraints.pod_ranges = ranges("Pod").unwrap_or_default();
        let quotas = self.quotas.get(&name.namespace).into_iter().flatten();
        constraints.quotas = quotas.flat_map(|it| quota::entries(it, pod)).collect();
        constraints.scaled_on = self.scaled_on.get(name).cloned().unwrap_or_default();
        constraints.is_under_vpa = self.under_vpa.contains(name);
        workload.apply_defaults();
        workload
    }
}

/// `None` for a VPA that only recommends.
fn updated_by(vpa: &Value) -> Option<WorkloadName> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let [version, kind, name] =
        ["apiVersion", "kind", "name"].map(|key| text(&vpa["spec"]["targetRef"][key]));
    let name =
        WorkloadName::new(&text(&vpa["metadata"]["namespace"]), &ObjectName::new(&version, &kind, &name));
    (vpa["spec"]["updatePolicy"]["updateMode"] != "Off").then_some(name)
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
