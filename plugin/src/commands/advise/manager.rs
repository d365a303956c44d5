//! Who manages a workload, by the marks that each tool leaves on it.

use kube::api::ObjectMeta;
use podmonitor_analysis::sizing::{Manager, Tool};
use podmonitor_client::owner::controller_name;
use podmonitor_recording::ObjectName;
use podmonitor_recording::text::printable;

pub fn owned_by(ObjectName { kind, name }: ObjectName) -> Manager {
    Manager { tool: Tool::Operator, kind, name }
}

/// Flux and Argo CD install charts too, so they come before Helm.
pub fn of(metadata: &ObjectMeta) -> Option<Manager> {
    let label = |key: &str| metadata.labels.as_ref()?.get(key).map(String::as_str);
    let annotation = |key: &str| metadata.annotations.as_ref()?.get(key).map(String::as_str);
    let by = |tool, kind: &str, name: &str| Manager { tool, kind: kind.to_owned(), name: printable(name) };
    let flux = |group: &str, kind| {
        let [namespace, name] =
            ["namespace", "name"].map(|key| label(&format!("{group}.toolkit.fluxcd.io/{key}")));
        Some(by(Tool::Flux, kind, [namespace.unwrap_or_default(), name?].join("/").trim_start_matches('/')))
    };
    let tracked = annotation("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    let is_of_chart = label("app.kubernetes.io/managed-by").or(label("heritage")) == Some("Helm");
    let instance = label("app.kubernetes.io/instance").or(label("release")).or(metadata.name.as_deref());
    let release = annotation("meta.helm.sh/release-name").or(instance.filter(|_| is_of_chart));
    (controller_name(metadata).map(owned_by))
        .or(flux("helm", "HelmRelease"))
        .or(flux("kustomize", "Kustomization"))
        .or(tracked
            .or(label("argocd.argoproj.io/instance"))
            .map(|name| by(Tool::ArgoCd, "Application", name)))
        .or(release.map(|name| by(Tool::Helm, "release", name)))
}
