//! What a pod that runs the collector's image needs to meet the `restricted` Pod Security level.

use k8s_openapi::api::core::v1::{
    Capabilities, Container, PodSecurityContext, SeccompProfile, SecurityContext,
};
use podmonitor_api::names::COLLECTOR_CONTAINER;

pub fn pod() -> PodSecurityContext {
    let seccomp_profile = Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None });
    PodSecurityContext { run_as_non_root: Some(true), seccomp_profile, ..PodSecurityContext::default() }
}

pub fn container(image: &str) -> Container {
    Container {
        name: COLLECTOR_CONTAINER.into(),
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
