//! What every collector pod has. The operator adds its monitor's settings, and `doctor` tries whether it is admitted.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec};
use podmonitor_api::names;
use podmonitor_recording::Target;

use crate::restricted;

/// Besides the operator's own, they ask the common webhooks to add nothing.
pub const LABELS: [(&str, &str); 6] = [
    (names::MANAGED_BY_LABEL, names::OPERATOR),
    ("app.kubernetes.io/name", names::COLLECTOR),
    ("admission.datadoghq.com/enabled", "false"),
    ("istio.io/dataplane-mode", "none"),
    ("kuma.io/sidecar-injection", "disabled"),
    ("sidecar.istio.io/inject", "false"),
];

pub const ANNOTATIONS: [(&str, &str); 3] = [
    ("consul.hashicorp.com/connect-inject", "false"),
    ("linkerd.io/inject", "disabled"),
    ("sidecar.istio.io/inject", "false"),
];

pub fn container(image: &str, target: &Target, monitor: &str, monitor_uid: &str) -> Container {
    let args = vec![
        format!("--pod={}", target.pod),
        format!("--namespace={}", target.namespace),
        format!("--monitor={monitor}"),
        format!("--monitor-uid={monitor_uid}"),
        format!("--data-dir={}", names::DATA_DIR),
    ];
    Container { args: Some(args), ..restricted::container(image) }
}

pub fn spec(container: Container) -> PodSpec {
    PodSpec {
        service_account_name: Some(names::COLLECTOR.into()),
        automount_service_account_token: Some(true),
        // A Service named podmonitor would set variables that the collector reads as flags.
        enable_service_links: Some(false),
        node_selector: Some(on_linux(BTreeMap::new())),
        security_context: Some(restricted::pod()),
        containers: vec![container],
        ..PodSpec::default()
    }
}

/// Keeps a node selector off Windows nodes, which cannot run the image.
pub fn on_linux(mut selector: BTreeMap<String, String>) -> BTreeMap<String, String> {
    selector.entry("kubernetes.io/os".into()).or_insert_with(|| "linux".into());
    selector
}
