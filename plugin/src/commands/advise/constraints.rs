//! What else in the cluster has a say in a workload's resources: LimitRanges, quotas and autoscalers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscaler, MetricSpec};
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, ResourceQuota};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::readings::metric::Metric;
use podmonitor_analysis::readings::resources::Amounts;
use podmonitor_analysis::sizing::{Range, Values, Workload};
use podmonitor_client::explain;
use podmonitor_recording::{Nanocores, ObjectName};
use serde_json::Value;

use super::objects::{Kind, Objects};
use super::pod_spec::PodSpec;
use super::quota;

#[derive(Default)]
pub struct Constraints {
    /// By namespace and type.
    ranges: BTreeMap<(String, String), Vec<Range>>,
    /// By namespace.
    quotas: BTreeMap<String, Vec<ResourceQuota>>,
    scaled_on: BTreeMap<WorkloadName, Vec<(Metric, Option<String>)>>,
    under_vpa: BTreeSet<WorkloadName>,
}

impl Constraints {
    /// `view` may read all of these but the VPAs, so only those may be missing.
    pub fn read(objects: &Objects<'_>, warnings: &mut Vec<String>) -> Result<Self> {
        let mut all = Self::default();
        objects.list(Kind::new("v1", "LimitRange"), |LimitRange { metadata, spec }| {
            for item in spec.into_iter().flat_map(|spec| spec.limits) {
                let key = (metadata.namespace.clone().unwrap_or_default(), item.type_.clone());
                all.ranges.entry(key).or_default().push(range(item));
            }
        })?;
        objects.list(Kind::new("v1", "ResourceQuota"), |quota: ResourceQuota| {
            all.quotas.entry(quota.metadata.namespace.clone().unwrap_or_default()).or_default().push(quota);
        })?;
        objects.list(
            Kind::new("autoscaling/v2", "HorizontalPodAutoscaler"),
            |hpa: HorizontalPodAutoscaler| {
                let spec = hpa.spec.unwrap_or_default();
                let target = spec.scale_target_ref;
                let target =
                    ObjectName::new(&target.api_version.unwrap_or_default(), &target.kind, &target.name);
                let name = WorkloadName::new(&hpa.metadata.namespace.unwrap_or_default(), &target);
                all.scaled_on
                    .entry(name)
                    .or_default()
                    .extend(spec.metrics.into_iter().flatten().filter_map(share_of_request));
            },
        )?;
        let vpas = objects.try_list(
            Kind::new("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
            "",
            |vpa: Value| {
                let text = |pointer: &str| {
                    vpa.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
                };
                // In this mode it only recommends.
                if text("/spec/updatePolicy/updateMode") != "Off" {
                    let [api_version, kind, name] =
                        ["apiVersion", "kind", "name"].map(|key| text(&format!("/spec/targetRef/{key}")));
                    let target = ObjectName::new(&api_version, &kind, &name);
                    all.under_vpa.insert(WorkloadName::new(&text("/metadata/namespace"), &target));
                }
            },
        )?;
        warnings.extend(vpas.err().map(|error| {
            format!(
                "cannot list verticalpodautoscalers, so this may advise a workload that a VPA sizes: {}",
                explain(&error)
            )
        }));
        Ok(all)
    }

    /// It also gives the containers their defaults. `pod` is the workload's template.
    pub fn apply(&self, workload: &mut Workload, pod: &PodSpec) {
        let Workload { name, constraints, containers, .. } = workload;
        let ranges = |kind: &str| {
            self.ranges.get(&(name.namespace.clone(), kind.to_owned())).cloned().unwrap_or_default()
        };
        constraints.container_ranges = ranges("Container");
        constraints.pod_ranges = ranges("Pod");
        let quotas = self.quotas.get(&name.namespace).into_iter().flatten();
        constraints.quotas = quotas.flat_map(|it| quota::entries(it, pod)).collect();
        constraints.scaled_on = self.scaled_on.get(name).cloned().unwrap_or_default();
        constraints.is_under_vpa = self.under_vpa.contains(name);
        let defaults: Vec<_> = constraints.container_ranges.iter().map(|it| it.defaults).collect();
        for container in containers {
            container.present = container.declared.with_defaults(&defaults);
        }
    }
}

/// A target that is an absolute value does not depend on the request.
fn share_of_request(metric: MetricSpec) -> Option<(Metric, Option<String>)> {
    let of_pod = metric.resource.map(|it| (it.name, it.target, None));
    let (resource, target, container) =
        of_pod.or(metric.container_resource.map(|it| (it.name, it.target, Some(it.container))))?;
    let metric =
        [("cpu", Metric::Cpu), ("memory", Metric::Memory)].into_iter().find(|(name, _)| *name == resource)?.1;
    target.average_utilization.map(|_| (metric, container))
}

fn range(item: LimitRangeItem) -> Range {
    let texts = |all: Option<BTreeMap<String, Quantity>>| -> BTreeMap<_, _> {
        all.into_iter().flatten().map(|(name, it)| (name, it.0)).collect()
    };
    let [min, max, requests, limits] =
        [item.min, item.max, item.default_request, item.default].map(|all| Amounts::new(&texts(all)));
    let ratios = texts(item.max_limit_request_ratio);
    let ratio = |name| ratios.get(name)?.parse().ok().map(|Nanocores(billionths)| billionths / 1_000_000);
    Range { min, max, defaults: Values { requests, limits }, ratios: ["cpu", "memory"].map(ratio) }
}
