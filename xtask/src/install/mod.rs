//! Installs PodMonitor on a user's own cluster. The images go first, so that no pod ends in `ErrImagePull`.

mod builder;
mod loader;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::compile::{self, COMPONENTS, Profile};
use crate::process::{Run, items};
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{conda, images, manifests, rollout};

#[derive(clap::Args)]
pub struct Options {
    /// The kubeconfig context of the cluster. The current one is never assumed
    #[arg(long, value_name = "NAME")]
    context: String,
    /// Push the images here, as HOST[:PORT][/PATH]. Without it they are loaded into kind, minikube or k3d
    #[arg(long, value_parser = manifests::registry)]
    registry: Option<String>,
    /// Build the Containerfiles with this [default: only where the images cannot be built without]
    #[arg(long, value_parser = builder::ENGINES)]
    engine: Option<String>,
    /// Skip link-time optimization, for larger images minutes sooner
    #[arg(long, conflicts_with = "engine")]
    quick: bool,
    /// Also install or upgrade the node agent. Without this, an agent that is installed stays as it is
    #[arg(long)]
    agent: bool,
    /// The same, with the right to raise the memory of annotated pods
    #[arg(long)]
    rescue: bool,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let program = conda::program(workspace, "kubectl", "kubernetes-client")?;
    let context = format!("--context={}", options.context);
    let kubectl = |args: &[&str]| {
        let mut kubectl = Command::new(&program);
        kubectl.arg(&context).args(args);
        kubectl
    };
    // Check the cluster and the flags first, because compiling takes minutes.
    let nodes = kubectl(&["get", "nodes", "--output=json"]).json()?;
    let loader = loader::command(&options.context, items(&nodes));
    ensure!(
        options.registry.is_some() || loader.is_some(),
        "{} is not a cluster of kind, minikube or k3d; add --registry with one that its nodes can pull from",
        options.context
    );
    let architecture = architecture(items(&nodes))?;
    let engine = if options.engine.is_some() {
        options.engine.as_deref()
    } else {
        builder::needed_engine(architecture)?
    };

    let has_agent = options.agent || options.rescue;
    let components: Vec<_> = COMPONENTS.into_iter().filter(|name| has_agent || *name != "agent").collect();
    if let Some(engine) = engine {
        components.iter().try_for_each(|name| builder::build(workspace, engine, architecture, name))?;
    } else {
        images::build(workspace, if options.quick { Profile::Quick } else { Profile::Release })?;
    }
    let registry = options.registry.as_deref().unwrap_or(manifests::LOCAL);
    let tag =
        if options.registry.is_some() { tag(workspace, &components)? } else { Workspace::VERSION.into() };
    for name in components {
        if let (None, Some([program, args @ ..])) = (&options.registry, loader) {
            let archive = images::archive(workspace, name);
            step(&format!("Loading the {name}'s image"), || {
                Command::new(program).args(args).arg(archive).run()
            })?;
        } else {
            let image = manifests::image(registry, name, &tag);
            step(&format!("Pushing {image}"), || builder::push(workspace, engine, name, &image))?;
        }
    }
    let render = |folder| manifests::render(workspace, folder, registry, &tag);
    rollout::operator(&kubectl, &render(manifests::OPERATOR)?)?;
    if has_agent {
        let folder = if options.rescue { manifests::AGENT_WITH_RESCUE } else { manifests::AGENT };
        rollout::agent(&kubectl, &render(folder)?, None)?;
    }

    compile::programs(workspace, "--bin=kubectl-pm")?;
    let mut doctor = Command::new(workspace.programs().join("kubectl-pm"));
    step("Running `kubectl pm doctor`", || doctor.args(["doctor", &context]).run())
        .context("PodMonitor is installed, but cannot record until the failures above are fixed")
}

/// It is a hash of the content, because a node does not pull a tag that it already has.
fn tag(workspace: &Workspace, components: &[&str]) -> Result<String> {
    let mut hash = Sha256::new();
    for name in components {
        hash.update(fs::read(images::archive(workspace, name))?);
    }
    Ok(format!("{}-{:.12}", Workspace::VERSION, format!("{:x}", hash.finalize())))
}

fn architecture(nodes: &[Value]) -> Result<&str> {
    let machines = nodes.iter().map(|node| &node["status"]["nodeInfo"]);
    let linux = machines.filter(|machine| machine["operatingSystem"] == "linux");
    let found: BTreeSet<_> = linux.filter_map(|machine| machine["architecture"].as_str()).collect();
    ensure!(
        found.len() < 2,
        "the nodes are of the architectures {found:?}, and this builds for one; use a release's install.yaml"
    );
    found.first().copied().context("the cluster has no Linux node")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_linux_nodes_must_share_an_architecture() {
        let node =
            |system, cpu| json!({"status": {"nodeInfo": {"operatingSystem": system, "architecture": cpu}}});
        assert_eq!(architecture(&[node("linux", "arm64"), node("windows", "amd64")]).unwrap(), "arm64");
        assert!(architecture(&[node("linux", "arm64"), node("linux", "amd64")]).is_err());
        assert!(architecture(&[]).is_err());
    }
}
