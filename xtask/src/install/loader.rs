//! Loads an image archive straight into the nodes of kind, k3d or minikube.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Each variant holds the cluster's name in that tool.
pub enum Loader {
    Kind(String),
    K3d(String),
    Minikube(String),
}

impl Loader {
    pub fn of(context: &str, nodes: &[Value]) -> Option<Self> {
        // minikube's context is its profile, which may have any name.
        let profile =
            nodes.iter().find_map(|node| node["metadata"]["labels"]["minikube.k8s.io/name"].as_str());
        match (profile, context.split_once('-')) {
            (Some(profile), _) => Some(Self::Minikube(profile.to_owned())),
            (None, Some(("kind", name))) => Some(Self::Kind(name.to_owned())),
            (None, Some(("k3d", name))) => Some(Self::K3d(name.to_owned())),
            _ => None,
        }
    }

    pub fn command(&self, archive: &Path) -> Command {
        let (program, verbs, flag, name) = match self {
            Self::Kind(name) => ("kind", ["load", "image-archive"], "--name", name),
            Self::K3d(name) => ("k3d", ["image", "import"], "--cluster", name),
            Self::Minikube(name) => ("minikube", ["image", "load"], "--profile", name),
        };
        let mut command = Command::new(program);
        command.args(verbs).arg(archive).args([flag, name]);
        command
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(context: &str, nodes: &[Value]) -> Option<String> {
        Loader::of(context, nodes)
            .map(|loader| format!("{:?}", loader.command(Path::new("a.tar"))).replace('"', ""))
    }

    #[test]
    fn a_cluster_is_known_by_its_context_or_its_nodes() {
        let minikube = [json!({"metadata": {"labels": {"minikube.k8s.io/name": "kind-of"}}})];
        assert_eq!(line("kind-my-dev", &[]).unwrap(), "kind load image-archive a.tar --name my-dev");
        assert_eq!(line("k3d-dev", &[]).unwrap(), "k3d image import a.tar --cluster dev");
        assert_eq!(line("kind-of", &minikube).unwrap(), "minikube image load a.tar --profile kind-of");
        assert_eq!(line("prod-eu", &[]), None);
    }
}
