//! What else in the cluster has a say in a workload's resources: LimitRanges and autoscalers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscaler, MetricSpec};
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::metric::Metric;
use podmonitor_analysis::resources::Amounts;
use podmonitor_analysis::sizing::{Range, Values, Workload};
use podmonitor_client::explain;
use podmonitor_recording::Nanocores;
use serde_json::Value;

use super::list::Scope;

#[derive(Default)]
pub struct Guards {
    /// By namespace and type.
    ranges: BTreeMap<(String, String), Vec<Range>>,
    scaled_on: BTreeMap<WorkloadName, Vec<(Metric, Option<String>)>>,
    under_vpa: BTreeSet<WorkloadName>,
}

impl Guards {
    /// `view` may read all of these but the VPAs, so only those may be missing.
    pub fn read(scope: &Scope<'_>, is_needed: bool, warnings: &mut Vec<String>) -> Result<Self> {
        let mut guards = Self::default();
        if !is_needed {
            return Ok(guards);
        }
        scope.list(("v1", "limitranges"), |LimitRange { metadata, spec }| {
            for item in spec.into_iter().flat_map(|spec| spec.limits) {
                let key = (metadata.namespace.clone().unwrap_or_default(), item.type_.clone());
                guards.ranges.entry(key).or_default().push(range(item));
            }
        })?;
        scope.list(("autoscaling/v2", "horizontalpodautoscalers"), |hpa: HorizontalPodAutoscaler| {
            let (spec, namespace) =
                (hpa.spec.unwrap_or_default(), hpa.metadata.namespace.unwrap_or_default());
            let name = WorkloadName {
                namespace,
                name: spec.scale_target_ref.name,
                kind: Some(spec.scale_target_ref.kind),
            };
            guards
                .scaled_on
                .entry(name)
                .or_default()
                .extend(spec.metrics.into_iter().flatten().filter_map(share_of_request));
        })?;
        let vpas = scope.try_list(("autoscaling.k8s.io/v1", "verticalpodautoscalers"), |vpa: Value| {
            let text = |pointer| vpa.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
            // In this mode it only recommends.
            if text("/spec/updatePolicy/updateMode") != "Off" {
                let (namespace, name) = (text("/metadata/namespace"), text("/spec/targetRef/name"));
                guards.under_vpa.insert(WorkloadName {
                    namespace,
                    name,
                    kind: Some(text("/spec/targetRef/kind")),
                });
            }
        })?;
        warnings.extend(vpas.err().map(|error| {
            format!(
                "cannot list verticalpodautoscalers, so this may advise a workload that a VPA sizes: {}",
                explain(&error)
            )
        }));
        Ok(guards)
    }

    pub fn apply(&self, workload: &mut Workload) {
        let ranges = |kind: &str| {
            self.ranges.get(&(workload.name.namespace.clone(), kind.to_owned())).cloned().unwrap_or_default()
        };
        (workload.container_ranges, workload.pod_ranges) = (ranges("Container"), ranges("Pod"));
        workload.scaled_on = self.scaled_on.get(&workload.name).cloned().unwrap_or_default();
        workload.is_under_vpa = self.under_vpa.contains(&workload.name);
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
