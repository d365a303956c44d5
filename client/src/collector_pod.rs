//! What every collector pod has. The operator adds its monitor's settings, and `doctor` tries whether it is admitted.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, PodSecurityContext, PodSpec, ResourceRequirements, SeccompProfile,
    SecurityContext,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_api::names;
use podmonitor_recording::Target;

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
    Container { args: Some(args), ..restricted_container(image) }
}

pub fn spec(container: Container) -> PodSpec {
    PodSpec {
        service_account_name: Some(names::COLLECTOR.into()),
        automount_service_account_token: Some(true),
        // A Service named podmonitor would set variables that the collector reads as flags.
        enable_service_links: Some(false),
        node_selector: Some(on_linux(BTreeMap::new())),
        security_context: Some(restricted_context()),
        containers: vec![container],
        ..PodSpec::default()
    }
}

/// Keeps a node selector off Windows nodes, which cannot run the image.
pub fn on_linux(mut selector: BTreeMap<String, String>) -> BTreeMap<String, String> {
    selector.entry("kubernetes.io/os".into()).or_insert_with(|| "linux".into());
    selector
}

/// With [`restricted_container`], it meets the `restricted` Pod Security level.
pub fn restricted_context() -> PodSecurityContext {
    let seccomp_profile = Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None });
    PodSecurityContext { run_as_non_root: Some(true), seccomp_profile, ..PodSecurityContext::default() }
}

pub fn restricted_container(image: &str) -> Container {
    Container {
        name: names::COLLECTOR_CONTAINER.into(),
        image: Some(image.into()),
        image_pull_policy: Some("IfNotPresent".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            read_only_root_filesystem: Some(true),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

/// A quota refuses a pod that has no limits. The requests are the same.
pub fn limited_to(amounts: [(&str, &str); 3]) -> ResourceRequirements {
    let limits = Some(amounts.map(|(name, amount)| (name.into(), Quantity(amount.into()))).into());
    ResourceRequirements { requests: Option::clone(&limits), limits, claims: None }
}
