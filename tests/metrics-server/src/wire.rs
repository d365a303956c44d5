//! The JSON of metrics.k8s.io, with quantities and durations spelt as Go spells them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::kubelet::PodName;
use crate::sample::Sample;

const GROUP_VERSION: &str = "metrics.k8s.io/v1beta1";

pub fn resources(version: &str) -> Value {
    json!({
        "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": format!("metrics.k8s.io/{version}"),
        "resources": [
            {"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get", "list"]},
        ],
    })
}

/// The containers are sorted by name, until [`shuffle_containers`].
pub fn pod_metrics(pod: &PodName, sample: &Sample) -> Value {
    let containers = sample.containers.iter().map(|(name, usage)| {
        json!({"name": name, "usage": {"cpu": cpu(usage.nanocores), "memory": memory(usage.memory_bytes)}})
    });
    json!({
        "kind": "PodMetrics", "apiVersion": GROUP_VERSION,
        "metadata": {"name": pod.name, "namespace": pod.namespace, "creationTimestamp": time(Timestamp::now())},
        "timestamp": time(sample.time), "window": duration(sample.window),
        "containers": containers.collect::<Value>(),
    })
}

/// metrics-server walks a Go map.
pub fn shuffle_containers(pod_metrics: &mut Value) {
    if let Some(Value::Array(containers)) = pod_metrics.get_mut("containers") {
        fastrand::shuffle(containers);
    }
}

pub fn list(items: &[Value]) -> Value {
    json!({"kind": "PodMetricsList", "apiVersion": GROUP_VERSION, "metadata": {}, "items": items})
}

/// For a pod that is absent or not Running.
pub fn no_pod(pod: &PodName) -> Value {
    not_found(&format!("pods \"{}\" not found", pod.name), &json!({"name": pod.name, "kind": "pods"}))
}

/// For a Running pod without a sample.
pub fn no_sample(pod: &PodName) -> Value {
    let name = format!("{}/{}", pod.namespace, pod.name);
    not_found(
        &format!("podmetrics.metrics.k8s.io \"{name}\" not found"),
        &json!({"name": name, "group": "metrics.k8s.io", "kind": "podmetrics"}),
    )
}

fn not_found(message: &str, details: &Value) -> Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": "NotFound", "details": details, "code": 404,
    })
}

fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

fn cpu(nanocores: u64) -> String {
    canonical(nanocores, 1000, &["n", "u", "m", "", "k"])
}

fn memory(bytes: u64) -> String {
    canonical(bytes, 1024, &["", "Ki", "Mi", "Gi", "Ti"])
}

/// With the largest suffix that leaves a whole number.
fn canonical(mut value: u64, step: u64, suffixes: &[&str]) -> String {
    if value == 0 {
        return "0".to_owned();
    }
    let mut suffix = 0;
    while value.is_multiple_of(step) && suffix + 1 < suffixes.len() {
        value /= step;
        suffix += 1;
    }
    format!("{value}{}", suffixes[suffix])
}

fn duration(duration: Duration) -> String {
    let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
    let decimal = |whole: u64, fraction: String| {
        format!("{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let last = decimal(seconds % 60, format!("{nanos:09}"));
    match seconds {
        0 => format!("{}ms", decimal(duration.subsec_millis().into(), format!("{:06}", nanos % 1_000_000))),
        1..60 => format!("{last}s"),
        60..3600 => format!("{}m{last}s", seconds / 60),
        _ => format!("{}h{}m{last}s", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suffix_follows_the_value() {
        let nanocores = [0, 608_000, 12_000_000, 1_000_000_000, 100_049_469];
        assert_eq!(nanocores.map(cpu), ["0", "608u", "12m", "1", "100049469n"]);
        assert_eq!([0, 1025, 274_432, 64 << 20].map(memory), ["0", "1025", "268Ki", "64Mi"]);
    }

    #[test]
    fn a_window_is_a_go_duration() {
        let milliseconds = [990, 10_000, 14_995, 60_000, 3_661_500].map(Duration::from_millis);
        assert_eq!(milliseconds.map(duration), ["990ms", "10s", "14.995s", "1m0s", "1h1m1.5s"]);
        assert_eq!(duration(Duration::new(12, 567_505_152)), "12.567505152s");
    }

    #[test]
    fn a_timestamp_is_cut_to_whole_seconds() {
        assert_eq!(time(Timestamp::from_millisecond(1999).unwrap()), "1970-01-01T00:00:01Z");
    }
}
