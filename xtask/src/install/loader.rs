//! Loads an image archive straight into the nodes of kind, k3d or minikube.

use serde_json::Value;

/// The command line, to which the archive is added.
pub fn command<'a>(context: &'a str, nodes: &'a [Value]) -> Option<[&'a str; 5]> {
    // minikube's context is its profile, which may have any name.
    let profile = nodes.iter().find_map(|node| node["metadata"]["labels"]["minikube.k8s.io/name"].as_str());
    match (profile, context.split_once('-')) {
        (Some(profile), _) => Some(["minikube", "image", "load", "--profile", profile]),
        (None, Some(("kind", name))) => Some(["kind", "load", "image-archive", "--name", name]),
        (None, Some(("k3d", name))) => Some(["k3d", "image", "import", "--cluster", name]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_known_by_its_context_or_its_nodes() {
        let minikube = [serde_json::json!({"metadata": {"labels": {"minikube.k8s.io/name": "kind-of"}}})];
        assert_eq!(command("kind-my-dev", &[]).unwrap().join(" "), "kind load image-archive --name my-dev");
        assert_eq!(command("k3d-dev", &[]).unwrap().join(" "), "k3d image import --cluster dev");
        assert_eq!(command("kind-of", &minikube).unwrap().join(" "), "minikube image load --profile kind-of");
        assert_eq!(command("prod-eu", &[]), None);
    }
}
