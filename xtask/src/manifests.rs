//! Renders a kustomization of `deploy/` as one document, for images in any registry.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::compile::COMPONENTS;
use crate::conda;
use crate::process::Run;
use crate::workspace::Workspace;

/// The registry that the manifests and the archives name. No node pulls from it.
pub const LOCAL: &str = "localhost";
/// The folders of the kustomizations.
pub const OPERATOR: &str = "deploy";
pub const AGENT: &str = "deploy/agent";
pub const AGENT_WITH_RESCUE: &str = "deploy/rescue";

/// Parses a registry, with or without a path below its host.
pub fn registry(text: &str) -> Result<String> {
    let registry = text.trim_end_matches('/');
    let is_plain =
        |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || "./:_-".contains(letter);
    ensure!(
        !registry.is_empty() && !registry.contains("//") && registry.chars().all(is_plain),
        "write HOST[:PORT][/PATH] in lower case, with no scheme"
    );
    Ok(registry.to_owned())
}

pub fn image(registry: &str, name: &str, tag: &str) -> String {
    format!("{registry}/podmonitor-{name}:{tag}")
}

pub fn local_image(name: &str) -> String {
    image(LOCAL, name, Workspace::VERSION)
}

pub fn render(workspace: &Workspace, folder: &str, registry: &str, tag: &str) -> Result<String> {
    let kubectl = conda::program(workspace, "kubectl", "kubernetes-client")?;
    let text = Command::new(kubectl).arg("kustomize").arg(workspace.root.join(folder)).read()?;
    Ok(relocate(text, registry, tag))
}

/// Replaces the registry and the tag as text, because the admission policy names the collectors' repository inside an expression.
fn relocate(mut text: String, registry: &str, tag: &str) -> String {
    for name in COMPONENTS {
        text = text.replace(&local_image(name), &image(LOCAL, name, tag));
    }
    text.replace(&format!("{LOCAL}/podmonitor-"), &format!("{registry}/podmonitor-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_images_and_the_policy_move_to_the_registry() {
        let sources = [
            include_str!("../../deploy/operator.yaml"),
            include_str!("../../deploy/policy.yaml"),
            include_str!("../../deploy/agent/daemonset.yaml"),
        ];
        let text = relocate(sources.concat(), "r:5000/a", "next");
        for part in [
            "r:5000/a/podmonitor-operator:next",
            "r:5000/a/podmonitor-collector:next",
            "r:5000/a/podmonitor-agent:next",
            "'r:5000/a/podmonitor-collector:next'",
        ] {
            assert!(text.contains(part), "{part}");
        }
        assert!(!text.contains(LOCAL));
    }

    #[test]
    fn a_registry_has_no_scheme() {
        let parsed = ["r:5000/team/", "https://r", "r/Team", ""].map(|text| registry(text).ok());
        assert_eq!(parsed, [Some("r:5000/team".to_owned()), None, None, None]);
    }
}
