//! Reads a ResourceQuota.

use k8s_openapi::api::core::v1::{ResourceQuota, ResourceQuotaSpec};
use podmonitor_analysis::readings::metric::Metric;
use podmonitor_analysis::sizing::Quota;
use podmonitor_recording::text::printable;

use super::pod_spec::PodSpec;

/// With whether each counts limits.
const RESOURCES: [(&str, Metric, bool); 6] = [
    ("cpu", Metric::Cpu, false),
    ("requests.cpu", Metric::Cpu, false),
    ("limits.cpu", Metric::Cpu, true),
    ("memory", Metric::Memory, false),
    ("requests.memory", Metric::Memory, false),
    ("limits.memory", Metric::Memory, true),
];

/// Its entries that count this pod, the tightest first.
pub fn entries(quota: &ResourceQuota, pod: &PodSpec) -> Vec<Quota> {
    let Some(spec) = quota.spec.as_ref().filter(|spec| may_count(spec, pod)) else { return Vec::new() };
    let used = quota.status.as_ref().and_then(|status| status.used.as_ref());
    let entry = |(resource, metric, is_of_limits): (&str, Metric, bool)| {
        Some(Quota {
            name: printable(quota.metadata.name.as_deref()?),
            metric,
            is_of_limits,
            hard: metric.parse(&spec.hard.as_ref()?.get(resource)?.0)?,
            used: used.and_then(|used| metric.parse(&used.get(resource)?.0)).unwrap_or(0),
            spare: 0,
        })
    };
    let mut entries: Vec<_> = RESOURCES.into_iter().filter_map(entry).collect();
    entries.sort_by_key(|it| it.hard);
    entries
}

/// A scope that the template cannot decide, such as the cluster's default PriorityClass, is taken to match.
fn may_count(spec: &ResourceQuotaSpec, pod: &PodSpec) -> bool {
    let plain = spec.scopes.iter().flatten().map(|scope| (scope, "Exists", &None));
    let expressions = spec.scope_selector.iter().flat_map(|it| it.match_expressions.iter().flatten());
    plain.chain(expressions.map(|it| (&it.scope_name, &*it.operator, &it.values))).all(
        |(scope, operator, values)| {
            let is_listed = |class: &String| values.iter().flatten().any(|value| value == class);
            match (scope.as_str(), operator, &pod.priority_class_name) {
                ("Terminating", ..) => pod.active_deadline_seconds.is_some(),
                ("NotTerminating", ..) => pod.active_deadline_seconds.is_none(),
                ("PriorityClass", "In", Some(class)) => is_listed(class),
                ("PriorityClass", "NotIn", Some(class)) => !is_listed(class),
                ("PriorityClass", "DoesNotExist", Some(_)) => false,
                _ => true,
            }
        },
    )
}
