//! Reads a ResourceQuota.

use itertools::{Itertools, iproduct};
use k8s_openapi::api::core::v1::{ResourceQuota, ResourceQuotaSpec};
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::sizing::Quota;
use podmonitor_client::pod::Spec;
use podmonitor_recording::text::printable;

/// Its entries that count this pod, the tightest first.
pub fn entries(quota: &ResourceQuota, pod: &Spec) -> Vec<Quota> {
    let Some(spec) = quota.spec.as_ref().filter(|spec| may_count(spec, pod)) else { return Vec::new() };
    let used = quota.status.as_ref().and_then(|status| status.used.as_ref());
    let entry = |(metric, is_of_limits): (Metric, bool)| {
        // `memory` is another name of `requests.memory`, and a quota may have both.
        let prefixes: &[_] = if is_of_limits { &["limits."] } else { &["", "requests."] };
        let keys = prefixes.iter().map(|prefix| format!("{prefix}{}", metric.resource()));
        let (hard, key) =
            keys.filter_map(|key| Some((metric.parse(&spec.hard.as_ref()?.get(&key)?.0)?, key))).min()?;
        let used = used.and_then(|used| metric.parse(&used.get(&key)?.0)).unwrap_or(0);
        Some(Quota {
            name: printable(quota.metadata.name.as_deref()?),
            metric,
            is_of_limits,
            hard,
            used,
            spare: 0,
        })
    };
    iproduct!(Metric::ALL, [false, true]).filter_map(entry).sorted_by_key(|it| it.hard).collect()
}

/// A scope that the template cannot decide, such as the cluster's default PriorityClass, is taken to match.
fn may_count(spec: &ResourceQuotaSpec, pod: &Spec) -> bool {
    let plain = spec.scopes.iter().flatten().map(|scope| (scope, "Exists", &None));
    let expressions = spec.scope_selector.iter().flat_map(|it| it.match_expressions.iter().flatten());
    let mut scopes = plain.chain(expressions.map(|it| (&it.scope_name, &*it.operator, &it.values)));
    scopes.all(|(scope, operator, values)| {
        let is_listed = |class: &String| values.iter().flatten().any(|value| value == class);
        match (scope.as_str(), operator, &pod.priority_class_name) {
            ("Terminating", ..) => pod.active_deadline_seconds.is_some(),
            ("NotTerminating", ..) => pod.active_deadline_seconds.is_none(),
            ("PriorityClass", "In", Some(class)) => is_listed(class),
            ("PriorityClass", "NotIn", Some(class)) => !is_listed(class),
            ("PriorityClass", "DoesNotExist", Some(_)) => false,
            _ => true,
        }
    })
}
