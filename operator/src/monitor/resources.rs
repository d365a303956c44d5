//! The collector's requests and limits: the built-in ones, under the operator's defaults, under the monitor's own.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_api::settings::{Settings, Storage, quantity};
use podmonitor_api::{CollectorSpec, ResourceList, Scalar};
use podmonitor_recording::{Limits, Nanocores};

/// For the container's log, of which the kubelet keeps up to 50 MiB, and `collector.log`.
const LOG_MEBIBYTES: u64 = 64;
/// Request and limit. `docs/performance.md` has the measurements behind them.
const CPU: (&str, &str) = ("2m", "100m");
const MEMORY: (&str, &str) = ("16Mi", "32Mi");

/// Every request and limit is set. Otherwise a LimitRange could fill in one that gets the pod evicted, which would
/// lose its emptyDir.
pub fn of_collector(defaults: &CollectorSpec, settings: &Settings) -> ResourceRequirements {
    type Pick = fn(&ResourceList) -> &Option<Scalar>;
    let recording = if settings.storage == Storage::EmptyDir { recording_mebibytes(settings) } else { 0 };
    let storage = format!("{}Mi", LOG_MEBIBYTES + recording);
    let kinds: [(&str, Pick, (&str, &str)); 3] = [
        ("cpu", |list| &list.cpu, CPU),
        ("memory", |list| &list.memory, MEMORY),
        ("ephemeral-storage", |list| &list.ephemeral_storage, (&storage, &storage)),
    ];
    let (mut requests, mut limits) = (BTreeMap::new(), BTreeMap::new());
    for (name, pick, mut pair) in kinds {
        for layer in [&defaults.resources, &settings.collector.resources].into_iter().flatten() {
            let [request, limit] =
                [&layer.requests, &layer.limits].map(|list| Some(&*pick(list.as_ref()?).as_ref()?.0));
            // If only one of the two was written, the default of the other moves so that request ≤ limit.
            pair = match (request, limit) {
                (Some(request), Some(limit)) => (request, limit),
                (Some(request), None) => {
                    (request, std::cmp::max_by_key(request, pair.1, |text| amount(text)))
                }
                (None, Some(limit)) => (std::cmp::min_by_key(pair.0, limit, |text| amount(text)), limit),
                (None, None) => pair,
            };
        }
        requests.insert(name.to_owned(), Quantity(pair.0.into()));
        limits.insert(name.to_owned(), Quantity(pair.1.into()));
    }
    ResourceRequirements { requests: Some(requests), limits: Some(limits), claims: None }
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
    Limits { file_size: settings.max_file_size, files: settings.max_files }.footprint().div_ceil(1 << 20)
}
