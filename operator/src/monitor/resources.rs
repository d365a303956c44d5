//! The collector's requests and limits: the built-in ones, under the operator's defaults, under the monitor's own.

use std::cmp::{max_by_key, min_by_key};

use podmonitor_api::CollectorSpec;
use podmonitor_api::settings::{Settings, Storage, quantity};
use podmonitor_recording::Nanocores;
use serde_json::{Value, json};

/// For the container's log, of which the kubelet keeps up to 50 MiB, and `collector.log`.
const LOG_MEBIBYTES: u64 = 64;
/// Request and limit. `docs/performance.md` has the measurements behind them.
const CPU: (&str, &str) = ("2m", "100m");
const MEMORY: (&str, &str) = ("16Mi", "32Mi");

/// Every request and limit is set. Otherwise a LimitRange could fill in one that gets the pod evicted, which would
/// lose its emptyDir.
pub fn of_collector(defaults: &CollectorSpec, settings: &Settings) -> Value {
    let recording = if settings.storage == Storage::EmptyDir { recording_mebibytes(settings) } else { 0 };
    let storage = format!("{}Mi", LOG_MEBIBYTES + recording);
    let layers = [json!(defaults.resources), json!(settings.collector.resources)];
    let mut resources = json!({});
    for (name, mut pair) in [("cpu", CPU), ("memory", MEMORY), ("ephemeral-storage", (&*storage, &*storage))]
    {
        for layer in &layers {
            // If only one of the two was written, the default of the other moves so that request ≤ limit.
            pair = match (layer["requests"][name].as_str(), layer["limits"][name].as_str()) {
                (Some(request), Some(limit)) => (request, limit),
                (Some(request), None) => (request, max_by_key(request, pair.1, |text| amount(text))),
                (None, Some(limit)) => (min_by_key(pair.0, limit, |text| amount(text)), limit),
                (None, None) => pair,
            };
        }
        resources["requests"][name] = json!(pair.0);
        resources["limits"][name] = json!(pair.1);
    }
    resources
}

/// A key that orders quantities, whether they are fractions of a core or gibibytes.
fn amount(text: &str) -> (Option<u64>, Option<Nanocores>) {
    (quantity(text), text.parse().ok())
}

/// The ephemeral storage that the pod needs, in mebibytes. The kernel's readings are left out, because they give way
/// when there is no room, and so never make a pod outdated.
pub fn ephemeral_mebibytes(settings: &Settings) -> u64 {
    LOG_MEBIBYTES + if settings.storage == Storage::EmptyDir { file_mebibytes(settings) } else { 0 }
}

/// The most that a recording takes.
pub fn recording_mebibytes(settings: &Settings) -> u64 {
    file_mebibytes(settings) + settings.max_kernel_size.div_ceil(1 << 20)
}

fn file_mebibytes(settings: &Settings) -> u64 {
    settings.limits.footprint().div_ceil(1 << 20)
}
